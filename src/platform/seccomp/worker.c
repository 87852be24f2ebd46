/*
 * What the worker does between calls: it wakes the threads that have their answers, and then polls
 * or sleeps. runners.c says which thread sleeps on what.
 *
 * Waking an idle core costs ten times as much as a trip through the host's scheduler on one core,
 * which costs ten times as much as two running cores sharing a cache line. So by default a call
 * and its answer hand one core back and forth. When calls come in a long run and a core is spare,
 * the two move apart and the worker polls; it stops as soon as the calls do.
 */
#include <poll.h>

#include "arch/base/cpu.h"
#include "platform/seccomp/listener.h"

#define MAX_MAILBOXES_SCANNED 16
/* While the worker stays awake, how often it checks the events that it would otherwise sleep on. */
#define GLANCE_INTERVAL (30 * MICROSECOND)
/* If the host keeps the worker off its core for this long, another process is using that core. */
#define CROWDED_DELAY MILLISECOND

static struct {
	bool has_runners;
	nanos last_glance;
	nanos holding_since; /* since when threads that are due to wake have waited; or 0 */
	/*
	 * To get the guest and the worker onto different cores, the worker normally lets the host
	 * wake the guest on an idle one. In many virtual machines the host skips halted cores, and
	 * there the worker moves itself instead.
	 */
	bool moves_itself;
} worker;

int worker_start_threads(struct platform *platform)
{
	TRY(runners_start(platform));
	worker.has_runners = true;
	return 0;
}

void worker_note_call(struct thread *thread)
{
	placement_note_call(thread);
	polling_note_call(thread);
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

/*
 * A thread that is still on this list has had its fiber run, and its call has blocked, so it should
 * stop spinning.
 */
static void release_spinners(struct platform *platform)
{
	LIST_EACH_SAFE(thread, &platform->spinning, struct thread, spinning_link) {
		SHARED_STORE(thread->box->deferred, true);
		list_remove(&thread->spinning_link);
		polling_note_sleep(thread->space->lane);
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
		polling_note_sleep(lane);
}

/* Passes the baton to another runner, and handles the work that woke that runner. */
static void pass_baton(struct runner *(*leave)(void))
{
	bool has_waited = runners_change(leave);
	struct lane *lane = runners_own_lane();

	publish_cpu(lane, baton_cpu(false));
	if (!has_waited)
		return;
	worker.last_glance = clock_now();
	if (lane)
		take_in(lane);
	else
		loop_dispatch();
}

static void change_runner(struct runner *(*leave)(void))
{
	publish_cpu(runners_own_lane(), WORKER_ASLEEP);
	pass_baton(leave);
}

/*
 * Checks for notifications and host events without sleeping. True if there is something new to do.
 */
static bool glance(nanos now)
{
	struct lane *lane = runners_own_lane();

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

/* Polls for the next call. Returns false, and stops polling, when no call comes in time. */
static bool poll_for_work(struct lane *lane, nanos start, nanos deadline)
{
	nanos give_up_at = start + polling_window(lane);
	bool notification_due = awaits_approval(lane);

	for (nanos now = start, before = start;; before = now, now = clock_now()) {
		if (now - before > CROWDED_DELAY) {
			polling_give_way(lane);
			return false;
		}
		if (baton_wanted()) {
			change_runner(baton_offer);
			return true;
		}
		/* The guest is busy with its answer, so checking now delays it the least. */
		if ((notification_due || now - worker.last_glance >= GLANCE_INTERVAL) &&
		    glance(now))
			return true;
		if (scan_mailboxes(lane) || now >= deadline)
			return true;
		if (now > give_up_at) {
			worker.moves_itself |= !polling_has_served(lane);
			polling_stop(lane);
			return false;
		}
		spin_pause();
	}
}

/*
 * Keeps polling for a while, although other threads are due to wake and would take this core. False
 * when that time is over.
 */
static bool poll_while_others_wait(struct lane *lane, nanos deadline)
{
	nanos patience = polling_is_on(lane) ? placement_patience(lane) : 0;

	if (patience == 0)
		return false;

	nanos now = clock_now();
	if (!worker.holding_since)
		worker.holding_since = now;

	nanos until = worker.holding_since + patience;
	return now < until && poll_for_work(lane, now, MIN(deadline, until));
}

/* Wakes the threads that are due, so that none shares the worker's core. */
static void move_apart(struct lane *lane)
{
	bool moves = worker.moves_itself && placement_next_may_wake_here(lane->platform);
	struct thread *successor = placement_wake_all_but_successor(lane->platform, moves);

	if (!successor)
		return;
	listener_answer(successor, true);
	/*
	 * Publish this only now: if the woken thread preempts the worker, it must not spin waiting
	 * for an answer.
	 */
	publish_cpu(lane, WORKER_MOVING);

	nanos start = clock_now();
	if (!placement_leave_core(lane->platform) || clock_now() - start > CROWDED_DELAY) {
		worker.moves_itself = false;
		polling_give_way(lane);
	}
	publish_cpu(lane, baton_cpu(true));
}

/*
 * Even when there is always a call to serve, check for other runners and host events from time to
 * time.
 */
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

	placement_wake_all_but_successor(platform, false);
	loop_wake_by(deadline);
	ppoll(sources, ARRAY_SIZE(sources), NULL, NULL);
	loop_dispatch();
	if (listener_receive_if_ready(listener_of(platform->lanes)))
		take_in(platform->lanes);
}

void worker_wait(struct platform *platform, nanos deadline)
{
	if (!worker.has_runners) {
		wait_without_runners(platform, deadline);
		return;
	}

	struct lane *lane = runners_own_lane();
	/* Most jobs are short, so a stub that spins for its answer may go on. */
	if (runners_take_job()) {
		placement_wake_all_but_successor(platform, false);
		loop_wake_by(deadline);
		listener_prepare_sleep(platform, NULL, runners_own_answer());
		pass_baton(baton_pass);
		return;
	}
	release_spinners(platform);
	if (lane && poll_while_others_wait(lane, deadline))
		return;
	worker.holding_since = 0;
	if (lane && polling_decide(lane)) {
		move_apart(lane);
		if (polling_is_on(lane) && poll_for_work(lane, clock_now(), deadline))
			return;
	}

	struct thread *successor = placement_wake_all_but_successor(platform, true);
	nanos now = clock_now();

	if ((lane && scan_mailboxes(lane)) || now >= deadline) {
		if (successor)
			listener_answer(successor, true);
		stay_awake(now);
		return;
	}
	loop_wake_by(deadline);
	listener_prepare_sleep(platform, successor, runners_own_answer());
	change_runner(baton_pass);
}
