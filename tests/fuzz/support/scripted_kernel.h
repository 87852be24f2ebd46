/* A whole kernel for one input, and the owner of its sandbox. */
#pragma once

#include "support/script.h"

struct error;
struct filesystem;

enum scripted_mode {
	MODE_OVERLAY = 1 << 0, /* the working directory is copy-on-write */
	MODE_STRACE = 1 << 1,
	MODE_ORDINARY_USER = 1 << 2,
	MODE_LITTLE_MEMORY = 1 << 3,
	MODE_SHORTCUTS = 1 << 4, /* threads get grants, and there is a name cache */
	/*
	 * The working directory is the host's (host_project.h), which is mounted at /rw and /cow.
	 * There is an image at /image, a link, limits, and standard streams of the host's.
	 */
	MODE_HOST = 1 << 5,
	/* These two are as failures.h tells. */
	MODE_FAILING_ALLOCATIONS = 1 << 6,
	MODE_FAILING_COPIES = 1 << 7,
};

struct scenario {
	unsigned mode;
	struct input program, script;
};

/* Takes a byte of enum scripted_mode and then a script, for the smallest program that loads. */
struct scenario scenario_from(const uint8_t *data, size_t size);

/*
 * Runs the program, whose tasks follow the script. Aborts unless every byte and descriptor is then
 * given back.
 */
void scripted_kernel_run(const struct scenario *scenario);

/* What a sandbox's owner can do to it. The script goes on meanwhile. */
enum owner_request {
	OWNER_IDLE,
	OWNER_STARTS_COMMAND,
	OWNER_ENDS_COMMAND,
	OWNER_PAUSES,
	OWNER_SIGNALS,
	OWNER_FREEZES,
	OWNER_SAVES,
	/* The rest of the script is for the restored sandbox, or for a copy. */
	OWNER_SUSPENDS,
	OWNER_FORKS,
};

/* It takes the place of a request that the owner has not begun. */
void scripted_kernel_ask_owner(enum owner_request request);
/* That at /cow, or NULL. */
struct filesystem *scripted_kernel_overlay(void);

/* Aborts with the message if the result is a failure. */
void require_success(int result, const struct error *error);
