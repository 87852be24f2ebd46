/* A whole kernel for one input, with no host file in it. */
#pragma once

#include "support/input.h"

enum scripted_mode {
	MODE_OVERLAY = 1 << 0, /* the working directory is copy-on-write, not a plain tmpfs */
	MODE_STRACE = 1 << 1,
	MODE_ORDINARY_USER = 1 << 2,
	MODE_LITTLE_MEMORY = 1 << 3,
};

/* The smallest file that loads. */
struct input minimal_program(void);

/* Runs `program`, whose tasks follow `script`. Aborts unless every byte is then given back. */
void scripted_kernel_run(unsigned mode, struct input program, struct input script);
