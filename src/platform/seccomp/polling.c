/*
 * Decides when a lane's calls are frequent enough to spend a core on polling for them. A lane earns
 * credit with each call that polling would have sped up. A period of polling that serves too few
 * calls raises the credit that the next one needs.
 */
#include "platform/seccomp/listener.h"

/*
 * If a call comes later than this after the last answer, polling for it saves too little to be
 * worth a core.
 */
#define POLL_WINDOW (100 * MICROSECOND)
/* About the same time, in the cycles that the stub counts. */
#define LATE_CALL_CYCLES 250000
/*
 * When polling starts, the guest moves to an idle core, so its first call must also wait for that
 * core to wake.
 */
#define FIRST_POLL_WINDOW (300 * MICROSECOND)

#define MIN_CREDIT_TO_POLL 12
#define MAX_SURCHARGE 4096
#define MAX_SPARE_CREDIT 64
#define CREDIT_PER_SLEEP 1
/* A stub that guesses its order always sleeps, and polling makes it wake on an idle core. */
#define CREDIT_PER_GUESS 3
#define CREDIT_PER_LATE_CALL 6
/*
 * A period of polling that served fewer calls than this cost more, in moving cores, than it saved.
 */
#define CALLS_TO_BREAK_EVEN 6
#define SURCHARGE_FOR_CROWDING 64

struct polling {
	bool on;
	unsigned credit, surcharge;
	unsigned calls; /* in this spell */
};

static struct polling lanes[MAX_LANES];

static struct polling *polling_of(const struct lane *lane)
{
	return &lanes[lane - lane->platform->lanes];
}

static void spend(struct polling *polling, unsigned amount)
{
	polling->credit -= MIN(polling->credit, amount);
}

void polling_note_call(const struct thread *thread)
{
	struct polling *polling = polling_of(thread->space->lane);
	unsigned most = MAX_SPARE_CREDIT + (polling->on ? 0 : polling->surcharge);

	if (SHARED_LOAD(thread->box->run_cycles) < LATE_CALL_CYCLES)
		polling->credit = MIN(polling->credit + 1, most);
	else
		spend(polling, CREDIT_PER_LATE_CALL);
	if (list_linked(&thread->spinning_link))
		polling->calls++;
}

void polling_note_sleep(const struct lane *lane)
{
	spend(polling_of(lane), CREDIT_PER_SLEEP);
}

void polling_note_guess(const struct lane *lane)
{
	spend(polling_of(lane), CREDIT_PER_GUESS);
}

bool polling_is_on(const struct lane *lane)
{
	return polling_of(lane)->on;
}

bool polling_has_served(const struct lane *lane)
{
	return polling_of(lane)->calls > 0;
}

nanos polling_window(const struct lane *lane)
{
	return polling_has_served(lane) ? POLL_WINDOW : FIRST_POLL_WINDOW;
}

/*
 * After a worthwhile period of polling the lane keeps its credit, so polling resumes at once for a
 * guest that alternates with another.
 */
void polling_stop(const struct lane *lane)
{
	struct polling *polling = polling_of(lane);

	if (!polling->on)
		return;
	polling->on = false;
	if (polling->calls >= CALLS_TO_BREAK_EVEN) {
		polling->surcharge /= 2;
		return;
	}
	polling->surcharge = MIN(polling->surcharge * 2 + 1, MAX_SURCHARGE);
	polling->credit = 0;
}

void polling_give_way(const struct lane *lane)
{
	struct polling *polling = polling_of(lane);

	*polling = (struct polling){
		.surcharge = MIN(polling->surcharge * 4 + SURCHARGE_FOR_CROWDING, MAX_SURCHARGE),
	};
}

static bool core_is_spare(const struct lane *lane)
{
	return lane->busy_count > 0 &&
	       lane->platform->busy_count < (size_t)lane->platform->cpu_count;
}

bool polling_decide(const struct lane *lane)
{
	struct polling *polling = polling_of(lane);

	if (!core_is_spare(lane) || polling->credit == 0) {
		polling_stop(lane);
	} else if (!polling->on && polling->credit >= MIN_CREDIT_TO_POLL + polling->surcharge) {
		polling->on = true;
		polling->calls = 0;
	}
	return polling->on;
}
