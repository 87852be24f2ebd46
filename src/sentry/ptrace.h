/* Tracing of one guest task by another. */
#pragma once

struct task;

struct task_ptrace {
	struct task *tracer;
};
