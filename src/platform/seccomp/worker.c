/*
 * Where the worker and the stubs run, and when the worker sleeps.
 *
 * Waking an idle core costs ten times as much as a trip through the host's scheduler on one core,
 * which costs thirty times as much as two running cores sharing a cache line. So by default a call
 * and its answer hand one core back and forth. When calls come in a long run and a core is spare,
 * the guest is sent to that core and the worker polls; it stops as soon as the calls do.
 */
#include <poll.h>
#include <sched.h>

#include "platform/seccomp/listener.h"

/* Calls further apart than this gain too little from polling to be worth a core. */
#define POLL_WINDOW (100 * MICROSECOND)
/* The first call after the move has to wait for an idle core to wake. */
#define FIRST_POLL_WINDOW (300 * MICROSECOND)
#define MIN_STREAK 24
#define MAX_STREAK 4096
/* A spell of polling that served fewer calls than this did not repay the move. */
#define CALLS_TO_BREAK_EVEN 16
#define MAX_MAILBOXES_SCANNED 16
/* While polling, how often to look for notifications and host events. */
#define LISTEN_INTERVAL (20 * MICROSECOND)

void worker_init(struct platform *platform)
{
	platform->listener->worker.streak_needed = MIN_STREAK;
}

static void stop_polling(struct platform *platform)
{
	__auto_type worker = &platform->listener->worker;

	if (worker->polling && worker->polled_calls < CALLS_TO_BREAK_EVEN)
		worker->streak_needed = MIN(worker->streak_needed * 2, MAX_STREAK);
	else if (worker->polling)
		worker->streak_needed = MAX(worker->streak_needed / 2, MIN_STREAK);
	worker->polling = false;
	worker->streak = 0;
}

void worker_note_call(struct thread *thread)
{
	__auto_type worker = &thread->space->platform->listener->worker;
	nanos now = clock_now();

	worker->streak = now - worker->last_call < POLL_WINDOW ? worker->streak + 1 : 0;
	worker->last_call = now;
	if (list_linked(&thread->spinning_link))
		worker->polled_calls++;
}

void worker_note_block(struct platform *platform)
{
	stop_polling(platform);
}

static bool core_is_spare(const struct platform *platform)
{
	return platform->busy_count > 0 && platform->busy_count < (size_t)platform->cpu_count;
}

static void choose_mode(struct platform *platform)
{
	__auto_type worker = &platform->listener->worker;

	if (!core_is_spare(platform)) {
		stop_polling(platform);
	} else if (!worker->polling && worker->streak >= worker->streak_needed) {
		worker->polling = true;
		worker->polled_calls = 0;
	}
}

/* The one thread, if any, that should take over this core when the worker sleeps. */
static struct thread *choose_heir(struct platform *platform)
{
	struct thread *caller = platform->last_caller;
	struct thread *first = LIST_FIRST_ITEM(&platform->to_wake, struct thread, wake_link);
	size_t elsewhere = platform->busy_count;

	if (platform->listener->worker.polling || !first)
		return NULL;
	LIST_EACH(thread, &platform->to_wake, struct thread, wake_link)
		elsewhere -= list_linked(&thread->busy_link);

	/* A caller that rang from this core has left it free; a newborn has not said where it is.
	 */
	bool core_is_free =
		elsewhere == 0 ||
		(caller && (!caller->command_number || caller->must_map_slots ||
			    SHARED_LOAD(caller->box->cpu) == platform->listener->worker.cpu));
	if (!core_is_free)
		return NULL;
	return caller && list_linked(&caller->wake_link) ? caller : first;
}

static void wake_threads(struct platform *platform)
{
	struct thread *heir = choose_heir(platform);

	LIST_EACH_SAFE(thread, &platform->to_wake, struct thread, wake_link) {
		if (thread != heir)
			listener_answer(thread, false);
	}
	if (heir)
		listener_answer(heir, true);
	platform->last_caller = NULL;

	/* Those still here have had their turn, and have blocked. */
	LIST_EACH_SAFE(thread, &platform->spinning, struct thread, spinning_link) {
		SHARED_STORE(thread->box->deferred, true);
		list_remove(&thread->spinning_link);
	}
}

static bool scan_mailboxes(struct platform *platform)
{
	size_t scanned = 0;
	bool found = false;

	LIST_EACH_SAFE(thread, &platform->busy, struct thread, busy_link) {
		if (scanned++ == MAX_MAILBOXES_SCANNED)
			break;
		if (channel_collect(thread)) {
			list_append(&platform->spinning, &thread->spinning_link);
			found = true;
		}
	}
	return found;
}

static void publish_cpu(struct platform *platform, int cpu)
{
	if (platform->status->cpu != cpu)
		SHARED_STORE(platform->status->cpu, cpu);
}

/* Waits for a notification or a host event until `deadline`. True if one came. */
static bool listen_until(struct platform *platform, nanos now, nanos deadline)
{
	struct pollfd sources[] = {
		{.fd = platform->listener->fd, .events = POLLIN},
		{.fd = loop_fd(), .events = POLLIN},
	};
	struct timespec timeout = nanos_to_timespec(MAX(deadline - now, 0));

	if (deadline > now) {
		listener_set_same_core_wake(platform, true);
		publish_cpu(platform, WORKER_ASLEEP);
	}
	int ready = ppoll(sources, ARRAY_SIZE(sources), deadline == NO_DEADLINE ? NULL : &timeout,
			  NULL);
	platform->listener->worker.last_listen = now;
	platform->listener->worker.cpu = sched_getcpu();
	publish_cpu(platform, platform->listener->worker.cpu);

	if (sources[0].revents & POLLIN)
		listener_receive(platform);
	if (sources[1].revents)
		loop_dispatch();
	return ready > 0;
}

/* Looks once at everything, without sleeping. True if there is work. */
static bool look(struct platform *platform, nanos now)
{
	bool found = scan_mailboxes(platform);

	if (now - platform->listener->worker.last_listen >= LISTEN_INTERVAL &&
	    (found || platform->listener->worker.polling))
		found |= listen_until(platform, now, now);
	return found;
}

void worker_wait(struct platform *platform, nanos deadline)
{
	__auto_type worker = &platform->listener->worker;

	choose_mode(platform);
	wake_threads(platform);
	for (;;) {
		nanos now = clock_now();
		nanos window = worker->polled_calls ? POLL_WINDOW : FIRST_POLL_WINDOW;

		if (look(platform, now))
			return;
		if (worker->polling && now - worker->last_call > window)
			stop_polling(platform);
		if (!worker->polling || now >= deadline) {
			listen_until(platform, now, deadline);
			return;
		}
		__builtin_ia32_pause();
	}
}
