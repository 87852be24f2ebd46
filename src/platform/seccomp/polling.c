/*
 * When a lane's calls are worth a core that polls for them. A lane earns credit with each call that
 * polling would have sped up, and a spell of polling that does not pay makes the next one dearer.
 */
#include "platform/seccomp/listener.h"

/* A call that comes later than this after the last answer gains too little to be worth a core. */
#define POLL_WINDOW (100 * MICROSECOND)
/* About the same, by the stub's count. */
#define LATE_CALL_CYCLES 250000
/* The first call after the move has to wait for an idle core to wake. */
#define FIRST_POLL_WINDOW (300 * MICROSECOND)

#define MIN_CREDIT_TO_POLL 12
#define MAX_SURCHARGE 4096
#define MAX_SPARE_CREDIT 64
#define CREDIT_PER_SLEEP 1
#define CREDIT_PER_LATE_CALL 6
/* A spell that served fewer calls than this did not repay the move. */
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

/* A spell that paid keeps its credit, so a guest that takes turns with another resumes at once. */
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
