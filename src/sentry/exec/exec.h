/* Replacing a task's program. */
#pragma once

#include "sentry/exec/arguments.h"
#include "sentry/task.h"

struct exec_request {
	struct file *program;  /* from vfs_open_exec() */
	const char *path;      /* as the new program and its interpreter are told it */
	bool path_will_vanish; /* it is /dev/fd/N, and N closes on exec */
	struct exec_arguments *arguments;
	struct error *error; /* optional: explains a failure */
};

/* On failure the task is as it was. */
MAY_BLOCK int task_exec(struct task *task, const struct exec_request *request);

/* Finds the program as a shell would, and explains a failure. */
MAY_BLOCK int exec_first_program(struct task *task, const struct program_spec *spec,
				 struct error *error);
