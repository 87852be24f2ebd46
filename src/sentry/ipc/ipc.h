/* System V IPC and POSIX message queues, as the rest of the kernel sees them. */
#pragma once

#include "base/macros.h"

struct ipc_namespace;
struct semaphore_undo_list;
struct task;

/* Both start zeroed. The kernel has a scope, and a container may have one of its own. */
struct ipc_scope {
	struct ipc_namespace *objects;
	uint64_t id; /* 0 for the kernel's */
};

struct task_ipc {
	struct semaphore_undo_list *undo;
};

struct ipc_scope *ipc_scope_of(const struct task *task);
/* Once no task is left in it. */
void ipc_scope_destroy(struct ipc_scope *scope);

/* Hooks. */
int ipc_clone(struct task *child, struct task *parent, uint64_t clone_flags);
/* Also called when a clone fails half-way. */
void ipc_exit_task(struct task *task);
