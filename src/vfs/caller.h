/*
 * What the VFS knows of the task that calls it. Each task embeds one, and layers above the VFS get
 * the task back with task_of().
 */
#pragma once

#include "gofer/deferred.h"
#include "vfs/creds.h"

struct caller;
struct fs_context;
struct job_control_ops;
struct walk_trail;

struct caller_ops {
	/* Return the bytes copied, which are fewer than `size` after a fault. They never block. */
	size_t (*copy_in)(struct caller *caller, void *to, guest_addr from, size_t size);
	size_t (*copy_out)(struct caller *caller, guest_addr to, const void *from, size_t size);
	/* Sends the calling thread a signal, such as SIGPIPE or SIGXFSZ. */
	void (*raise)(struct caller *caller, int signal);
	/* In its outermost PID namespace. */
	pid_t (*process_id)(const struct caller *caller);
	/* The soft limit for an RLIMIT_ resource. */
	uint64_t (*limit)(const struct caller *caller, int resource);
	/* Optional: counts nanoseconds of the sentry's CPU time as the caller's system time. */
	void (*charge)(struct caller *caller, int64_t time);
	/* Sessions and process groups, as terminals need them. */
	const struct job_control_ops *job_control;
};

struct caller {
	const struct caller_ops *ops;
	struct creds *creds;
	struct fs_context *fs;	  /* root, working directory and umask */
	struct walk_trail *trail; /* NULL, unless its next walk is to be recorded */
	/* While a call goes on after a freeze: how many of its bytes it had moved before. */
	uint64_t resumed_bytes;
	struct gofer_deferral deferral; /* of the call that is being served */
};

/* All or nothing: 0 or -EFAULT. */
static inline int caller_copy_in(struct caller *caller, void *to, guest_addr from, size_t size)
{
	return caller->ops->copy_in(caller, to, from, size) == size ? 0 : -EFAULT;
}

static inline int caller_copy_out(struct caller *caller, guest_addr to, const void *from,
				  size_t size)
{
	return caller->ops->copy_out(caller, to, from, size) == size ? 0 : -EFAULT;
}

static inline struct gofer_deferral *deferral_of(struct caller *caller)
{
	return caller ? &caller->deferral : NULL;
}
