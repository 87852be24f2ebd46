/* Seccomp notifications: doorbells, hellos, and the approval of ordered calls. */
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "platform/seccomp/internal.h"

/* Linux 6.6. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

/* The host walks the list of unanswered notifications on every call, so it must stay short. */
#define MAX_PARKED 16

void listener_probe(struct platform *platform)
{
	platform->has_same_core_wake = ioctl(platform->listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS,
					     SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP) == 0;
	platform->same_core_wake = platform->has_same_core_wake;
}

void listener_set_same_core_wake(struct platform *platform, bool enabled)
{
	if (!platform->has_same_core_wake || platform->same_core_wake == enabled)
		return;
	ioctl(platform->listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS,
	      enabled ? SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP : 0UL);
	platform->same_core_wake = enabled;
}

/* It fails only if a signal has cancelled the notification, and then the stub sends another. */
static void respond(struct platform *platform, struct seccomp_notif_resp response)
{
	ioctl(platform->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static void unpark(struct thread *thread)
{
	if (list_linked(&thread->parked_link))
		thread->space->platform->parked_count--;
	list_remove(&thread->parked_link);
}

void listener_forget(struct thread *thread)
{
	struct platform *platform = thread->space->platform;

	unpark(thread);
	list_remove(&thread->wake_link);
	if (platform->worker.caller == thread)
		platform->worker.caller = NULL;
}

static void answer_soon(struct thread *thread, bool approve)
{
	thread->approve = approve;
	list_append(&thread->space->platform->to_wake, &thread->wake_link);
}

void listener_release(struct thread *thread)
{
	if (!list_linked(&thread->parked_link))
		return;
	unpark(thread);
	answer_soon(thread, false);
}

void listener_answer(struct thread *thread, bool on_this_core)
{
	struct platform *platform = thread->space->platform;

	list_remove(&thread->wake_link);
	listener_set_same_core_wake(platform, on_this_core);
	respond(platform, (struct seccomp_notif_resp){
				  .id = thread->notification,
				  .flags = thread->approve ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0,
			  });
}

static void send_oldest_to_sleep(struct platform *platform)
{
	struct thread *oldest = CONTAINER_OF(platform->parked.next, struct thread, parked_link);

	unpark(oldest);
	oldest->on_futex = true;
	respond(platform,
		(struct seccomp_notif_resp){.id = oldest->notification, .val = DOORBELL_SLEEP});
}

static void on_doorbell(struct thread *thread)
{
	struct platform *platform = thread->space->platform;

	channel_collect(thread);
	if (list_linked(&thread->busy_link)) {
		/* Its command was published while it was on its way here. */
		answer_soon(thread, false);
		return;
	}
	list_append(&platform->parked, &thread->parked_link);
	if (++platform->parked_count > MAX_PARKED)
		send_oldest_to_sleep(platform);
}

static bool same_call(const struct order *order, const struct seccomp_data *call)
{
	return order->number == call->nr &&
	       memcmp(order->arguments, call->args, sizeof(order->arguments)) == 0;
}

static bool maps_own_slots(const struct thread *thread, const struct seccomp_data *call)
{
	const struct platform *platform = thread->space->platform;
	const struct order order = {SYS_mmap,
				    {platform->window + SLOT_BYTES, STUB_WINDOW_BYTES - SLOT_BYTES,
				     PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
				     platform->slots_fd, thread->space->slots_offset}};

	return same_call(&order, call);
}

/* True, once, for the next host call among the orders of the command in progress. */
static bool was_ordered(struct thread *thread, const struct seccomp_data *call)
{
	if (thread->must_map_slots) {
		thread->must_map_slots = false;
		return maps_own_slots(thread, call);
	}
	if (!list_linked(&thread->busy_link))
		return false;
	while (thread->next_order < thread->order_count) {
		struct pending_order *pending = &thread->orders[thread->next_order++];

		if (pending->order.number < 0)
			continue;
		thread->approved_file = TAKE(pending->file);
		return same_call(&pending->order, call);
	}
	return false;
}

static void on_notification(struct thread *thread, const struct seccomp_notif *notification,
			    bool first)
{
	struct platform *platform = thread->space->platform;

	/* Whatever this thread was doing in the host before, it has finished. */
	host_fd_cleanup(&thread->approved_file);
	thread->approved_file = NULL;
	listener_forget(thread);
	thread->on_futex = false;
	thread->notification = notification->id;
	platform->worker.caller = thread;

	if (first) {
		answer_soon(thread, false);
	} else if (notification->data.nr == CALL_DOORBELL) {
		on_doorbell(thread);
	} else if (was_ordered(thread, &notification->data)) {
		answer_soon(thread, true);
		worker_note_block(platform);
	} else {
		space_kill(thread->space);
	}
}

void listener_receive(struct platform *platform)
{
	struct seccomp_notif notification = {0};

	if (ioctl(platform->listener, SECCOMP_IOCTL_NOTIF_RECV, &notification) < 0)
		return;

	pid_t id = (pid_t)notification.pid;
	bool known = thread_find(platform, id);
	if (!known && (notification.data.nr != CALL_HELLO ||
		       !space_accept_hello(platform, id, notification.data.args[0]))) {
		respond(platform,
			(struct seccomp_notif_resp){.id = notification.id, .error = -EPERM});
		return;
	}

	/* A dead space's notification needs no answer: SIGKILL is on its way. */
	struct thread *thread = thread_find(platform, id);
	if (!thread->space->dead)
		on_notification(thread, &notification, !known);
}
