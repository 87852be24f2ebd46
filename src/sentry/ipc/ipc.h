/* System V IPC and POSIX message queues, as the rest of the kernel sees them. */
#pragma once

#include "base/macros.h"

struct ipc_namespace;
struct kernel;
struct semaphore_undo_list;
struct task;

/* Both start zeroed. */
struct kernel_ipc {
	struct ipc_namespace *objects;
};

struct task_ipc {
	struct semaphore_undo_list *undo;
};

/* Hooks. */
int ipc_clone(struct task *child, struct task *parent, uint64_t clone_flags);
/* Also called when a clone fails half-way. */
void ipc_exit_task(struct task *task);
void ipc_destroy_kernel(struct kernel *kernel);
