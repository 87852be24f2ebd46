/*
 * Making saved changes on the host. All are checked before the first is made, and each file appears
 * whole or not at all. What is as it should be already is left alone, so an interrupted apply can
 * be run again.
 */
#pragma once

#include <signal.h>

#include "host/changes/change.h"

struct apply_choices {
	struct string_list skipped, unprotected; /* host paths, with all beneath them */
	bool dry_run;
	bool runs_to_the_end; /* even when a signal waits */
	bool keeps_old_files; /* puts those whose contents were not saved in CHANGES_REPLACED */
	/* If set, it is called once there is something to write and no conflict. */
	int (*before_writing)(void *context, struct error *error);
	void *context;
};

/*
 * Returns the number of conflicts, each of which it has explained; if there is one, it has changed
 * nothing. `applied` is how many changes were made, or in a dry run would be. It sets `is_made`.
 */
long changes_apply(struct change_set *set, const struct apply_choices *choices, size_t *applied,
		   struct error *error);

/*
 * Blocks the signals that end or stop a program, and gives the mask to restore. While one of the
 * former waits, changes_apply() gives up at the next point where no temporary file exists.
 */
void changes_hold_signals(sigset_t *previous);
bool changes_are_interrupted(void);
