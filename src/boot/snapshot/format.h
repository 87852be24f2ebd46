/* The state file of a snapshot: a struct saved_machine, then the graph from a struct saved_sandbox.
 */
#pragma once

#include "arch/sentry/snapshot/cpu.h"
#include "boot/commands/timeouts.h"
#include "boot/guest_tree.h"
#include "gofer/credentials.h"
#include "sentry/kernel.h"

#define MACHINE_MAGIC SAVED_STATE_START "1"
#define SAVED_CLOCKS 3

static const clockid_t saved_clocks[SAVED_CLOCKS] = {CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW,
						     CLOCK_BOOTTIME};

/* What a sentry must know before it makes its platform. A change to it needs another magic. */
struct saved_machine {
	char magic[16];
	struct cpu_features cpu;
	nanos clocks[SAVED_CLOCKS];
	struct platform_places places;
};

struct saved_sandbox {
	struct kernel *kernel;
	struct container *container;
	struct saved_tree tree;
	struct saved_timeouts timeouts;
	uint64_t host_growth; /* see file_limits_host_growth() */
};
