/*
 * What the worker does between calls: it wakes the threads that have their answers, and then polls
 * or sleeps. Each lane has a runner (base/baton.h) that sleeps on its listener, and one more sleeps
 * on the host's events and the next timer.
 *
 * Waking an idle core costs ten times as much as a trip through the host's scheduler on one core,
 * which costs ten times as much as two running cores sharing a cache line. So by default a call
 * and its answer hand one core back and forth. When calls come in a long run and a core is spare,
 * the guest is sent to that core and the worker polls; it stops as soon as the calls do.
 */
#include <poll.h>
#include <sys/syscall.h>

#include "platform/seccomp/listener.h"

/* A call that comes later than this after the last answer gains too little to be worth a core. */
#define POLL_WINDOW (100 * MICROSECOND)
/* The first call after the move has to wait for an idle core to wake. */
#define FIRST_POLL_WINDOW (300 * MICROSECOND)
/* Credit is counted in calls that polling would have sped up. A guest that sleeps costs some. */
#define MIN_CREDIT_TO_POLL 24
#define MAX_CREDIT_TO_POLL 4096
#define MAX_CREDIT_WHILE_POLLING 64
#define CREDIT_PER_SLEEP 4
#define CREDIT_PER_LATE_CALL 16
/* A spell of polling that served fewer calls than this did not repay the move. */
#define CALLS_TO_BREAK_EVEN 16
#define MAX_MAILBOXES_SCANNED 16
/* While the worker stays awake, how often it looks at what it would be sleeping on. */
#define GLANCE_INTERVAL (30 * MICROSECOND)

struct polling {
	bool on;
	unsigned credit, surcharge; /* the latter grows when polling does not pay */
	unsigned calls;		    /* in this spell */
	nanos last_answer;
};

static struct {
	bool has_runners;
	struct lane *attended; /* whose runner has the baton; NULL for `events_runner` */
	nanos woke_at, last_glance;
	struct polling polling[MAX_LANES];

	struct runner events_runner;
	struct last_answer last_answer; /* that runner's */
} worker;

static void wait_for_host_events(struct runner *runner)
{
	struct pollfd events = {.fd = loop_fd(), .events = POLLIN};

	listener_send_last_answer(&worker.last_answer);
	bare_call(SYS_ppoll, (long)&events, 1, 0, 0);
}

int worker_start_threads(struct platform *platform)
{
	worker.events_runner.wait = wait_for_host_events;
	TRY(baton_init(&worker.events_runner));
	for (size_t i = 0; i < platform->lane_count; i++)
		TRY(baton_add_runner(&listener_of(&platform->lanes[i])->runner));
	worker.has_runners = true;
	return 0;
}

static struct polling *polling_of(const struct lane *lane)
{
	return &worker.polling[lane - lane->platform->lanes];
}

static void stop_polling(struct lane *lane)
{
	struct polling *polling = polling_of(lane);

	if (!polling->on)
		return;
	if (polling->calls < CALLS_TO_BREAK_EVEN)
		polling->surcharge = MIN(polling->surcharge * 2 + 1, MAX_CREDIT_TO_POLL);
	else
		polling->surcharge /= 2;
	polling->on = false;
	polling->credit = 0;
}

void worker_note_call(struct thread *thread)
{
	struct polling *polling = polling_of(thread->space->lane);

	placement_note_call(thread);
	if (worker.woke_at - polling->last_answer < POLL_WINDOW)
		polling->credit++;
	else
		polling->credit -= MIN(polling->credit, CREDIT_PER_LATE_CALL);
	if (polling->on)
		polling->credit = MIN(polling->credit, MAX_CREDIT_WHILE_POLLING);
	if (list_linked(&thread->spinning_link))
		polling->calls++;
}

static void note_sleep(struct lane *lane)
{
	polling_of(lane)->credit -= MIN(polling_of(lane)->credit, CREDIT_PER_SLEEP);
}

static bool core_is_spare(const struct lane *lane)
{
	return lane->busy_count > 0 &&
	       lane->platform->busy_count < (size_t)lane->platform->cpu_count;
}

static void choose_mode(struct lane *lane)
{
	struct polling *polling = polling_of(lane);

	if (!core_is_spare(lane)) {
		stop_polling(lane);
		polling->credit = MIN(polling->credit, MIN_CREDIT_TO_POLL / 2);
	} else if (polling->credit == 0) {
		stop_polling(lane);
	} else if (!polling->on && polling->credit >= MIN_CREDIT_TO_POLL + polling->surcharge) {
		polling->on = true;
		polling->calls = 0;
	}
}

static bool scan_mailboxes(struct lane *lane)
{
	size_t scanned = 0;
	bool found = false;

	LIST_EACH_SAFE(thread, &lane->busy, struct thread, busy_link) {
		if (scanned++ == MAX_MAILBOXES_SCANNED)
			break;
		if (channel_collect(thread)) {
			list_append(&lane->platform->spinning, &thread->spinning_link);
			found = true;
		}
	}
	return found;
}

/* Those still here have had their turn, and have blocked. */
static void release_spinners(struct platform *platform)
{
	LIST_EACH_SAFE(thread, &platform->spinning, struct thread, spinning_link) {
		SHARED_STORE(thread->box->deferred, true);
		list_remove(&thread->spinning_link);
		note_sleep(thread->space->lane);
	}
}

static void publish_cpu(struct lane *lane, int cpu)
{
	if (lane && lane->status->cpu != cpu)
		SHARED_STORE(lane->status->cpu, cpu);
}

static void take_in(struct lane *lane)
{
	const struct thread *caller = listener_take_in(listener_of(lane));

	if (caller && caller->approve && list_linked(&caller->wake_link))
		note_sleep(lane);
}

/* Lets another runner be the worker, and takes in what it was woken for. */
static void change_runner(struct runner *(*leave)(void))
{
	publish_cpu(worker.attended, WORKER_ASLEEP);
	struct runner *runner = leave();

	worker.attended = runner == &worker.events_runner
				  ? NULL
				  : CONTAINER_OF(runner, struct listener, runner)->lane;
	worker.woke_at = worker.last_glance = clock_now();
	publish_cpu(worker.attended, baton_cpu(false));
	if (worker.attended)
		take_in(worker.attended);
	else
		loop_dispatch();
}

/* For a worker that is not going to sleep. True if there is something new to do. */
static bool glance(nanos now)
{
	struct lane *lane = worker.attended;

	worker.last_glance = now;
	publish_cpu(lane, baton_cpu(true));
	if (!lane)
		loop_dispatch();
	else if (listener_receive_if_ready(listener_of(lane)))
		take_in(lane);
	else
		return false;
	return true;
}

static bool awaits_approval(const struct lane *lane)
{
	const struct thread *latest = LIST_FIRST_ITEM(&lane->busy, struct thread, busy_link);

	return latest && channel_awaits_approval(latest);
}

/* Returns false when the calls have stopped. */
static bool poll_for_work(struct lane *lane, nanos deadline)
{
	nanos window = polling_of(lane)->calls ? POLL_WINDOW : FIRST_POLL_WINDOW;
	bool notification_due = awaits_approval(lane);

	for (nanos now = polling_of(lane)->last_answer;; now = clock_now()) {
		worker.woke_at = now;
		if (baton_wanted()) {
			change_runner(baton_offer);
			return true;
		}
		/* Now, while the guest is busy with its answer, this costs it the least. */
		if ((notification_due || now - worker.last_glance >= GLANCE_INTERVAL) &&
		    glance(now))
			return true;
		if (scan_mailboxes(lane) || now >= deadline)
			return true;
		if (now - polling_of(lane)->last_answer > window)
			return false;
		__builtin_ia32_pause();
	}
}

/* Work that never lets up must not keep the rest waiting. */
static void stay_awake(nanos now)
{
	if (now - worker.last_glance < GLANCE_INTERVAL)
		return;
	glance(now);
	if (baton_wanted())
		change_runner(baton_offer);
}

/* A platform that tests itself does so before the runners exist, and in its first lane. */
static void wait_without_runners(struct platform *platform, nanos deadline)
{
	struct pollfd sources[] = {{platform->lanes->listener, POLLIN}, {loop_fd(), POLLIN}};

	placement_wake_all_but_heir(platform, false);
	loop_wake_by(deadline);
	ppoll(sources, ARRAY_SIZE(sources), NULL, NULL);
	loop_dispatch();
	if (listener_receive_if_ready(listener_of(platform->lanes)))
		take_in(platform->lanes);
}

void worker_wait(struct platform *platform, nanos deadline)
{
	struct lane *lane = worker.attended;

	if (!worker.has_runners) {
		wait_without_runners(platform, deadline);
		return;
	}
	release_spinners(platform);
	if (lane)
		choose_mode(lane);

	bool polls = lane && polling_of(lane)->on;
	struct thread *heir = placement_wake_all_but_heir(platform, !polls);
	nanos now = clock_now();

	if (lane)
		polling_of(lane)->last_answer = now;
	if (polls && poll_for_work(lane, deadline))
		return;
	if (polls)
		stop_polling(lane);

	if ((lane && scan_mailboxes(lane)) || now >= deadline) {
		if (heir)
			listener_answer(heir, true);
		worker.woke_at = now;
		stay_awake(now);
		return;
	}
	loop_wake_by(deadline);
	listener_prepare_sleep(platform, heir,
			       lane ? &listener_of(lane)->last_answer : &worker.last_answer);
	change_runner(baton_pass);
}
