/* Resource limits. */
#pragma once

#include <sys/resource.h>

struct process;

struct process_limits {
	struct rlimit of[RLIM_NLIMITS];
};

/* Copies those of `creator`; with NULL, sets the defaults. */
void rlimits_init_process(struct process *process, const struct process *creator);
