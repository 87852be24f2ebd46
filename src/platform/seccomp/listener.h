/*
 * Held calls by seccomp user notification, and the worker that waits for them.
 *
 *	listener.c	notifications and their answers
 *	worker.c	polling, sleeping, waking
 */
#pragma once

#include <linux/seccomp.h>
#include <sys/ioctl.h>

#include "platform/spaces/internal.h"

/* Linux 6.6. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

struct listener {
	int fd;
	bool has_same_core_wake, same_core_wake;

	struct {
		int cpu;
		unsigned streak; /* calls in a row that polling would have sped up */
		unsigned streak_needed;
		unsigned polled_calls;
		bool polling;
		nanos last_call, last_listen;
	} worker;
};

/* The sentry's host calls for all this. */
extern const struct seccomp_policy listener_policy;

/* listener.c. The first three suit a struct platform_kind. */
int listener_start(struct platform *platform, const struct platform_options *options,
		   struct error *error);
void listener_stop(struct platform *platform);
void listener_answer_now(struct thread *thread);
void listener_receive(struct platform *platform);
void listener_answer(struct thread *thread, bool on_this_core);
void listener_set_same_core_wake(struct platform *platform, bool enabled);

/* worker.c */
void worker_init(struct platform *platform);
void worker_wait(struct platform *platform, nanos deadline);
/* Feeds the choice between polling and sleeping. */
void worker_note_call(struct thread *thread);
void worker_note_block(struct platform *platform);
