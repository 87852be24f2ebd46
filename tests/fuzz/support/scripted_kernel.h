/* A whole kernel for one input. It has no host file in it, unless the target mounts some. */
#pragma once

#include "support/script.h"

struct caller;

enum scripted_mode {
	MODE_OVERLAY = 1 << 0, /* the working directory is copy-on-write, not a plain tmpfs */
	MODE_STRACE = 1 << 1,
	MODE_ORDINARY_USER = 1 << 2,
	MODE_LITTLE_MEMORY = 1 << 3,
	MODE_SHORTCUTS = 1 << 4, /* threads get grants, and there is a name cache */
};

struct scenario {
	unsigned mode;
	struct input program, script;
	/* Both are optional. The first adds to the tree, and the second runs once that has gone. */
	void (*furnish)(struct caller *root, unsigned mode);
	void (*clear_up)(void);
};

/* Takes a byte of enum scripted_mode and then a script, for the smallest program that loads. */
struct scenario scenario_from(const uint8_t *data, size_t size);

/* Runs the program, whose tasks follow the script. Aborts unless every byte is then given back. */
void scripted_kernel_run(const struct scenario *scenario);
