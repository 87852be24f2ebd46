/* A process's interval timers and POSIX timers. */
#pragma once

#include "base/tree.h"

struct process;

struct process_timers {
	struct tree posix_timers;
};

/* Hooks. */
void timers_init_process(struct process *process);
void timers_exec(struct process *process);
void timers_exit_process(struct process *process);
