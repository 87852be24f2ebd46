/*
 * --strace: one line for each call, written when it returns.
 *
 *	[2] openat(AT_FDCWD, "/etc/motd", O_RDONLY|O_CLOEXEC, 0) = -1 ENOENT (No such file...)
 *
 * A call that sleeps for long is also written, ending in "<blocked>", while it sleeps.
 */
#pragma once

#include "base/text.h"
#include "base/timer.h"
#include "syscalls/table.h"

struct trace {
	struct task *task;
	pid_t task_id; /* execve can change it */
	long number;
	const uint64_t *arguments;
	/* What the call reads is decoded before it runs, since it may change or unmap it. */
	struct text shown[SYSCALL_ARGUMENTS];
	struct timer blocked;
};

void trace_begin(struct trace *trace, struct task *task, long number, const uint64_t *arguments);
void trace_end(struct trace *trace, long result, bool was_unsupported);
