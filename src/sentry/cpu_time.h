/*
 * The host counts CPU time by address space, and a process changes or shares its address space. So
 * its time is that of its present space, plus an offset that these two keep.
 */
#pragma once

#include "sentry/task.h"

/* For a process that joins an address space with a past. */
void cpu_time_enter_mm(struct process *process, struct mm *mm);
/* The process's last task is about to leave `mm`. */
void cpu_time_leave_mm(struct process *process, struct mm *mm);

static inline struct cpu_time cpu_time_sum(struct cpu_time a, struct cpu_time b)
{
	return (struct cpu_time){a.user + b.user, a.system + b.system};
}
