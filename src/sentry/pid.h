/* Process ids. A number stays taken while a task, a group or a session goes by it. */
#pragma once

#include "base/ref.h"
#include "base/tree.h"

struct kernel;
struct process;
struct process_group;
struct task;

struct pid {
	struct ref ref;
	struct kernel *kernel;
	struct tree_node node;
	pid_t number;
	/* What goes by this number now. Each clears its pointer when it is gone. */
	struct task *task;
	struct process *process;
	struct process_group *group;
};

/* Returns 0, -EAGAIN or -ENOMEM. */
int pid_allocate(struct kernel *kernel, struct pid **allocated);
struct pid *pid_get(struct pid *pid);
void pid_put(struct pid *pid);

/* These give what `viewer` knows by that number, zombies included, or NULL. No new reference. */
struct pid *pid_find(const struct task *viewer, pid_t number);
struct task *task_find(const struct task *viewer, pid_t tid);
struct process *process_find(const struct task *viewer, pid_t pid);
