/* What a sandbox, a process and a task are called and entitled to: names, credentials, priority. */
#pragma once

#include <sched.h>

#include "vfs/creds.h"

struct file;
struct kernel;
struct process;
struct task;

struct kernel_identity {
	char hostname[65];
};

struct process_identity {
	bool dumpable;
};

struct task_identity {
	bool no_new_privs;
	unsigned personality;
	int nice;
	cpu_set_t affinity;
};

/* Whether `task` may look into `target`, by the rules of ptrace(2)'s access modes. */
bool task_may_inspect(const struct task *task, const struct task *target, bool by_fs_ids);

/* What exec does to credentials. */
struct exec_identity {
	struct creds *creds;
	bool secure; /* AT_SECURE */
	bool dumpable;
};

/* Hooks. */

void identity_init_kernel(struct kernel *kernel);
/* `parent` is NULL for init. `child->process` is new unless `clone_flags` has CLONE_THREAD. */
void identity_clone(struct task *child, const struct task *parent, uint64_t clone_flags);
/* Changes nothing yet. The caller owns `next->creds`. */
int identity_prepare_exec(struct task *task, struct file *program, struct exec_identity *next);
/* Takes its own reference. */
void identity_commit_exec(struct task *task, const struct exec_identity *next);
