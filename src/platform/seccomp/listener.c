/* Seccomp notifications, which bring us the calls that a stub's filter holds. */
#include "platform/seccomp/listener.h"

#include "base/heap.h"

/* The host walks the list of unanswered notifications on every call, so it must stay short. */
#define MAX_PARKED 16

static const struct host_call calls[] = {
	ALLOW_CALL_IF(ioctl, "receive a stub's notification",
		      INT_ARGUMENT_IS(1, SECCOMP_IOCTL_NOTIF_RECV)),
	ALLOW_CALL_IF(ioctl, "answer a stub's notification",
		      INT_ARGUMENT_IS(1, SECCOMP_IOCTL_NOTIF_SEND)),
	ALLOW_CALL_IF(ioctl, "turn same-core wake-ups on and off",
		      INT_ARGUMENT_IS(1, SECCOMP_IOCTL_NOTIF_SET_FLAGS)),
};

const struct seccomp_policy listener_policy = {.calls = calls, .count = ARRAY_SIZE(calls)};

int listener_start(struct platform *platform, const struct platform_options *options,
		   struct error *error)
{
	struct listener *listener = NEW(struct listener);

	if (!listener)
		return error_set(error, -ENOMEM, "out of memory while starting the platform");
	platform->listener = listener;
	worker_init(platform);
	listener->fd = template_start(platform, options, error);
	if (listener->fd < 0)
		return listener->fd;
	listener->has_same_core_wake = ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_SET_FLAGS,
					     SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP) == 0;
	listener->same_core_wake = listener->has_same_core_wake;
	return 0;
}

void listener_stop(struct platform *platform)
{
	if (platform->listener)
		fd_cleanup(&platform->listener->fd);
	heap_free(platform->listener);
}

void listener_set_same_core_wake(struct platform *platform, bool enabled)
{
	if (!platform->listener->has_same_core_wake ||
	    platform->listener->same_core_wake == enabled)
		return;
	ioctl(platform->listener->fd, SECCOMP_IOCTL_NOTIF_SET_FLAGS,
	      enabled ? SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP : 0UL);
	platform->listener->same_core_wake = enabled;
}

/* It fails only if a signal has cancelled the notification, and then the stub sends another. */
static void respond(struct platform *platform, struct seccomp_notif_resp response)
{
	ioctl(platform->listener->fd, SECCOMP_IOCTL_NOTIF_SEND, &response);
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

void listener_answer_now(struct thread *thread)
{
	listener_answer(thread, false);
}

static void send_oldest_to_sleep(struct platform *platform)
{
	struct thread *oldest = CONTAINER_OF(platform->parked.next, struct thread, parked_link);

	held_call_forget(oldest);
	oldest->on_futex = true;
	respond(platform,
		(struct seccomp_notif_resp){.id = oldest->notification, .val = DOORBELL_SLEEP});
}

void listener_receive(struct platform *platform)
{
	struct seccomp_notif notification = {0};

	if (ioctl(platform->listener->fd, SECCOMP_IOCTL_NOTIF_RECV, &notification) < 0)
		return;

	struct thread *thread = held_call_receive(platform, (pid_t)notification.pid,
						  &notification.data, notification.id);
	if (!thread)
		respond(platform,
			(struct seccomp_notif_resp){.id = notification.id, .error = -EPERM});
	else if (thread->approve && list_linked(&thread->wake_link))
		worker_note_block(platform);
	else if (platform->parked_count > MAX_PARKED)
		send_oldest_to_sleep(platform);
}
