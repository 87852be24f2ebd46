/* Process groups, sessions and their controlling terminals. */
#pragma once

#include "base/list.h"

struct job_control_ops;
struct process;
struct process_group;

struct process_job {
	struct process_group *group;
	struct list group_link;
};

extern const struct job_control_ops job_control_for_tasks;

pid_t process_group_id(const struct process *process);
pid_t process_session_id(const struct process *process);
bool process_group_orphaned(const struct process *process);

/* Hooks. */

/* Joins the group of `creator`; with NULL, leads a new session. `process->pid` is set. */
int job_control_init_process(struct process *process, struct process *creator);
/* The last task has exited, and the children are still its own: hang-ups and orphaned groups. */
void job_control_exit_process(struct process *process);
/* The process is being freed. It may never have joined a group. */
void job_control_release_process(struct process *process);
