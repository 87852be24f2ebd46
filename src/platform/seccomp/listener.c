/* Seccomp notifications, which bring us the calls that a stub's filter holds. */
#include "platform/seccomp/listener.h"

#include <poll.h>
#include <sys/syscall.h>

/* The host walks the list of unanswered notifications on every call, so it must stay short. */
#define MAX_PARKED 16

static const struct host_call calls[] = {
	ALLOW_CALL_IF(ioctl, "receive a stub's notification",
		      INT_ARGUMENT_IS(1, SECCOMP_IOCTL_NOTIF_RECV)),
	ALLOW_CALL_IF(ioctl, "answer a stub's notification",
		      INT_ARGUMENT_IS(1, SECCOMP_IOCTL_NOTIF_SEND)),
	ALLOW_CALL_IF(ioctl, "check that a new stub's notification still waits",
		      INT_ARGUMENT_IS(1, SECCOMP_IOCTL_NOTIF_ID_VALID)),
	ALLOW_CALL_IF(ioctl, "turn same-core wake-ups on and off",
		      INT_ARGUMENT_IS(1, SECCOMP_IOCTL_NOTIF_SET_FLAGS)),
	ALLOW_CALL(timerfd_settime, "be woken for the next timer"),
};

const struct seccomp_policy listener_policy = {.calls = calls, .count = ARRAY_SIZE(calls)};

/* Runners never exit, so what they use outlives the platform. */
static struct listener listeners[MAX_LANES];

struct listener *listener_of(const struct lane *lane)
{
	return &listeners[lane - lane->platform->lanes];
}

void listener_send_last_answer(struct last_answer *answer)
{
	if (answer->listener)
		bare_call(SYS_ioctl, answer->listener, (long)SECCOMP_IOCTL_NOTIF_SEND,
			  (long)&answer->response, 0);
	answer->listener = 0;
}

static void receive(struct listener *listener)
{
	listener->received = (struct seccomp_notif){0};
	listener->has_received = bare_call(SYS_ioctl, listener->fd, (long)SECCOMP_IOCTL_NOTIF_RECV,
					   (long)&listener->received, 0) == 0;
}

static short poll_now(const struct listener *listener)
{
	struct pollfd source = {.fd = listener->fd, .events = POLLIN};

	bare_call(SYS_ppoll, (long)&source, 1, (long)&(struct timespec){0}, 0);
	return source.revents;
}

void listener_wait(struct listener *listener)
{
	receive(listener);
	/* Once all its processes have died, a listener fails at once, and for ever. */
	while (!listener->has_received && (poll_now(listener) & (POLLHUP | POLLNVAL)))
		bare_call(SYS_ppoll, 0, 0, 0, 0);
}

int listener_start(struct platform *platform, const struct platform_options *options,
		   struct error *error)
{
	TRY(template_start(platform, options, error));
	for (size_t i = 0; i < platform->lane_count; i++) {
		struct lane *lane = &platform->lanes[i];
		bool same_core = ioctl(lane->listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS,
				       SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP) == 0;

		listeners[i] = (struct listener){
			.lane = lane,
			.has_same_core_wake = same_core,
			.same_core_wake = same_core,
			.fd = lane->listener,
		};
	}
	return 0;
}

/*
 * This one flag controls both directions: the core on which an answered thread wakes, and the core
 * on which the runner does.
 */
static void set_same_core_wake(struct listener *listener, bool enabled)
{
	if (!listener->has_same_core_wake || listener->same_core_wake == enabled)
		return;
	ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_SET_FLAGS,
	      enabled ? SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP : 0UL);
	listener->same_core_wake = enabled;
}

/* It fails only if a signal has cancelled the notification, and then the stub sends another. */
static void respond(const struct lane *lane, struct seccomp_notif_resp response)
{
	ioctl(lane->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void listener_answer(struct thread *thread, bool on_this_core)
{
	struct lane *lane = thread->space->lane;

	if (thread->approve && thread->has_guess)
		polling_note_guess(lane);
	list_remove(&thread->wake_link);
	thread->cpu = on_this_core ? baton_cpu(false) : UNKNOWN_CPU;
	set_same_core_wake(listener_of(lane), on_this_core);
	respond(lane, (struct seccomp_notif_resp){
			      .id = thread->notification,
			      .flags = thread->approve ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0,
		      });
}

void listener_answer_now(struct thread *thread)
{
	listener_answer(thread, false);
}

void listener_prepare_sleep(struct platform *platform, struct thread *successor,
			    struct last_answer *answer)
{
	for (size_t i = 0; i < platform->lane_count; i++)
		set_same_core_wake(&listeners[i], true);
	if (!successor)
		return;
	/*
	 * These answers must be sent now. If an interrupt reached the stub first, it would repeat
	 * its call.
	 */
	if (successor->approve || successor->must_map_slots || successor->command_number <= 1) {
		listener_answer(successor, true);
		return;
	}
	list_remove(&successor->wake_link);
	successor->cpu = baton_cpu(false);
	*answer = (struct last_answer){successor->space->lane->listener,
				       {.id = successor->notification}};
}

static void send_oldest_to_sleep(struct lane *lane)
{
	struct thread *oldest = CONTAINER_OF(lane->parked.next, struct thread, parked_link);

	held_call_forget(oldest);
	oldest->on_futex = true;
	respond(lane,
		(struct seccomp_notif_resp){.id = oldest->notification, .val = DOORBELL_SLEEP});
}

/*
 * The sender may have died, and been reaped, while the runner waited for the baton. Nothing is
 * reaped while we hold the baton, so after this check the process id still belongs to the sender.
 */
static bool is_stale_hello(const struct listener *listener)
{
	return listener->received.data.nr == CALL_HELLO &&
	       ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_ID_VALID, &listener->received.id) < 0;
}

struct thread *listener_take_in(struct listener *listener)
{
	const struct seccomp_notif *notification = &listener->received;
	struct lane *lane = listener->lane;
	bool received = listener->has_received;

	listener->has_received = false;
	if (!received || is_stale_hello(listener))
		return NULL;

	struct thread *thread = held_call_receive(lane, (pid_t)notification->pid,
						  &notification->data, notification->id);
	if (!thread)
		respond(lane, (struct seccomp_notif_resp){.id = notification->id, .error = -EPERM});
	else if (lane->parked_count > MAX_PARKED)
		send_oldest_to_sleep(lane);
	return thread;
}

bool listener_receive_if_ready(struct listener *listener)
{
	if (poll_now(listener) & POLLIN)
		receive(listener);
	return listener->has_received;
}
