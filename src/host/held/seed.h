/*
 * What a new sandbox sees of the waiting changes: only those that equal git's index. So a checkout
 * stays whole, but a hook that one guest has planted does not run beside the next one's secrets.
 * A sandbox that wakes also sees those that it saw when it was suspended.
 */
#pragma once

#include "host/held/manifest.h"
#include "host/held/waiting.h"

/* These give a value for each change of the set. The caller frees it. */

/* Whether git's index has the file that it leads to. */
bool *waiting_compare_with_index(const struct waiting *waiting);
/* Whether a sandbox is to see it. `own` is a list of versions.h. */
bool *waiting_choose_seeds(const struct waiting *waiting, const struct string_list *own);

/* Puts the chosen changes in a new layer, and lists them as known. Returns 0 or -errno. */
int layer_seed(int layer, const struct waiting *waiting, const bool *chosen,
	       struct manifest *manifest);
