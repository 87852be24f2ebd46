/*
 * Held calls by seccomp user notification, and the worker that waits for them.
 *
 *	listener.c	notifications and their answers
 *	runners.c	which thread sleeps on what
 *	worker.c	polling, sleeping, waking
 *	polling.c	when polling pays
 *	placement.c	when and on which core a thread wakes
 */
#pragma once

#include <linux/seccomp.h>
#include <sys/ioctl.h>

#include "base/baton.h"
#include "platform/spaces/internal.h"

/* Linux 6.6. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

/* An answer that a runner sends on its way to sleep, when it no longer holds the baton. */
struct last_answer {
	int listener; /* 0 if there is none */
	struct seccomp_notif_resp response;
};

struct listener {
	struct lane *lane;
	bool has_same_core_wake, same_core_wake;

	/* The runner that sleeps on it uses these without the baton. */
	_Alignas(64) int fd;
	bool has_received;
	struct seccomp_notif received;
};

/* The sentry's host calls for all this. */
extern const struct seccomp_policy listener_policy;

/* listener.c. The first two suit a struct platform_kind. */
int listener_start(struct platform *platform, const struct platform_options *options,
		   struct error *error);
void listener_answer_now(struct thread *thread);
struct listener *listener_of(const struct lane *lane);
/*
 * Handles the notification that the runner has received, if any. Returns the thread that sent it,
 * or NULL.
 */
struct thread *listener_take_in(struct listener *listener);
/* Only for the listener's own runner. */
bool listener_receive_if_ready(struct listener *listener);
void listener_answer(struct thread *thread, bool on_this_core);
/*
 * Call last before the worker sleeps. `successor`, if not NULL, is the thread to wake on the
 * worker's core.
 */
void listener_prepare_sleep(struct platform *platform, struct thread *successor,
			    struct last_answer *answer);
/* For a runner's wait. */
void listener_wait(struct listener *listener);
void listener_send_last_answer(struct last_answer *answer);

/* runners.c. "Own" is that of the runner that holds the baton. */
int runners_start(struct platform *platform);
struct lane *runners_own_lane(void); /* NULL if it does not sleep on a listener */
struct last_answer *runners_own_answer(void);
/* Whether there is a host job, which the next baton_pass() then runs. */
bool runners_take_job(void);
/* Calls `leave`. False if the new holder comes from a host job, and not from its wait. */
bool runners_change(struct runner *(*leave)(void));

/* polling.c */
void polling_note_call(const struct thread *thread);
void polling_note_sleep(const struct lane *lane);
void polling_note_guess(const struct lane *lane);
/* Starts or ends a period of polling, if either is due. Returns polling_is_on(). */
bool polling_decide(const struct lane *lane);
bool polling_is_on(const struct lane *lane);
/* Whether the latest period of polling has found any call. */
bool polling_has_served(const struct lane *lane);
/* How long to wait for the next call. */
nanos polling_window(const struct lane *lane);
void polling_stop(const struct lane *lane);
/* Stops polling, and delays the next attempt, because something else wants the core. */
void polling_give_way(const struct lane *lane);

/* placement.c */
void placement_note_call(struct thread *thread);
/*
 * Answers the threads that are due to wake, except the one that should take over this core. Returns
 * that thread, or NULL.
 */
struct thread *placement_wake_all_but_successor(struct platform *platform, bool core_will_be_free);
/* How long a polling worker may keep those threads waiting before it gives them its core. */
nanos placement_patience(const struct lane *lane);
/* Whether the host is likely to wake the next thread on the worker's core. */
bool placement_next_may_wake_here(const struct platform *platform);
/* Moves the worker to a core that has none of the guest's threads. False if it cannot. */
bool placement_leave_core(const struct platform *platform);

/* worker.c. The first two suit a struct platform_kind. */
int worker_start_threads(struct platform *platform);
void worker_wait(struct platform *platform, nanos deadline);
/* Feeds the choices of polling.c and placement.c. */
void worker_note_call(struct thread *thread);
