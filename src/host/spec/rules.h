/* What a sandbox may use and do, and what is recorded of it. A zeroed value asks for nothing. */
#pragma once

#include "base/clock.h"
#include "base/string_list.h"
#include "gofer/credentials.h"
#include "gofer/guard.h"
#include "wire/limits.h"

struct rules {
	struct limits limits;
	/* What a sandbox had used of --timeout and --max-output when it was last suspended. */
	nanos time_used;
	uint64_t output_used;
	struct string_list own_held_writes; /* and which of the waiting changes it saw then */
	/* For `sentry run`. A container is limited by its engine, and its volumes are its own. */
	bool has_safe_defaults;
	bool unfiltered_terminal;
	nanos idle_timeout; /* of a named sandbox; 0 for the default, or NO_DEADLINE */

	struct string_list allow_exec; /* as the guest would name them */
	struct string_list deny_syscall;
	struct string_list protect, unprotect; /* host paths */
	struct guard guard; /* of the writable mounts, from those two and from a survey */
	struct mask_rules masks;
	struct string_list repositories; /* the directories in the project that may be git's own */
	const char *held_layer;		 /* set by held_open(), which owns it */

	char *audit, *report, *changes; /* host paths, or NULL */
};

void rules_cleanup(struct rules *rules);

uint64_t host_memory_bytes(void);
