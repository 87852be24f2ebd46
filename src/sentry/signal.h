/* Signals: their state, sending, and delivery on the way back to the guest. */
#pragma once

#include <signal.h>

#include "base/wait.h"
#include "platform/platform.h"

struct kernel;
struct process;
struct task;

typedef uint64_t signal_set;
#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))

struct kernel_signals {
	size_t queued;
};

struct process_signals {
	bool stopped;
	/* What wait() has yet to report. It clears them. */
	int unreported_stop; /* the signal, or 0 */
	bool unreported_continue;
};

struct task_signals {
	signal_set blocked;
};

/* Sending. None of these checks permission. They return 0, or -EAGAIN if the queue is full. */

int signal_send_to_task(struct task *task, const siginfo_t *info);
int signal_send_to_process(struct process *process, const siginfo_t *info);
/* A signal from the kernel itself (SI_KERNEL). */
void signal_process(struct process *process, int signal);
/* As if the task had sent it to itself: SIGPIPE, SIGXFSZ. */
void signal_raise(struct task *task, int signal);
/* A CPU exception: it cannot be blocked or ignored. */
void signal_fault(struct task *task, const struct fault *fault);

bool signal_blocked_or_ignored(const struct task *task, int signal);
/* Tells the parent of a new zombie. True if the parent has asked not to have to wait for it. */
bool signal_child_exited(struct process *child);

/*
 * The mask of ppoll() and its kind: reads it from the guest (0 means none) and puts it in force.
 * Pass the call's result through signal_end_temporary_mask(), which puts the old mask back at once,
 * or after the handler's frame is built if the call was interrupted.
 */
int signal_begin_temporary_mask(struct task *task, guest_addr mask, size_t mask_size);
long signal_end_temporary_mask(struct task *task, long result);

/*
 * Called before a task runs guest code, if its fiber is marked interrupted or its call returned an
 * ERESTART code. Clears the mark, stops, builds frames, calls process_kill() for a fatal signal,
 * and settles the restart of `task->syscall_number`. Returns early once task_must_exit().
 */
MAY_BLOCK void signals_deliver(struct task *task);

/* Hooks. A release hook also runs on a zeroed struct, when a clone fails half-way. */

void signals_init_kernel(struct kernel *kernel);
/* `parent` is NULL for init. `child->process` is new unless `clone_flags` has CLONE_THREAD. */
int signals_clone(struct task *child, struct task *parent, uint64_t clone_flags);
/* The task is by now the only one in its process. */
int signals_exec(struct task *task);
void signals_exit_task(struct task *task);
void signals_release_task(struct task *task);
void signals_release_process(struct process *process);
