/*
 * An apply from a running sandbox that was killed, or met a full disk. The host is then half way
 * between two states, perhaps with a renamed file set aside, and a new save would take that for the
 * user's own edits. So the save that is being applied stays in applying/ of the sandbox's directory
 * until all of it is made, with the paths that were skipped and unprotected.
 */
#pragma once

#include "host/changes/apply.h"
#include "host/changes/live.h"

/* `sandbox` is its directory, here and below. Call it before the first write to the host. */
int unfinished_apply_begin(const char *sandbox, struct live_changes *live,
			   const struct apply_choices *choices, struct error *error);
/* `result` is that of changes_apply(). */
void unfinished_apply_end(struct live_changes *live, long result);

/* Makes the rest, if there is one, but for what is `skipped` now. Returns as changes_apply(). */
long unfinished_apply_finish(const char *sandbox, const struct string_list *skipped,
			     size_t *applied, struct error *error);
