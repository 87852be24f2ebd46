/*
 * Held writes, as docs/held.md describes them. A sandbox's writes to protected paths go to a layer
 * in the state directory (gofer/held_layer.h). When that is settled, the harmless ones land on the
 * host (harmless.h), and the others wait for the user (waiting.h).
 */
#pragma once

#include "base/log.h"
#include "host/changes/change.h"
#include "host/spec/spec.h"

struct held;

/*
 * Settles the layers of launchers that were killed. Call it before a view is surveyed, since it can
 * add to the host's repositories.
 */
void held_recover(void);

/*
 * Before the gofer starts. If the sandbox needs a layer, it makes one and names it in `spec`;
 * otherwise `*opened` is NULL, which the functions below accept. So it is, too, where the state
 * directory cannot be made: protected writes are then refused.
 */
int held_open(struct sandbox_spec *spec, struct held **opened, struct error *error);
/* For a sandbox that lives across commands: call it before and after each. */
int held_settle(struct held *held, struct error *error);
/* Borrowed: what it saw of the waiting changes at the last settling, for the rules of a spec. */
struct string_list held_own_writes(const struct held *held);
/* Once the gofer has ended. After a failure the layer stays, and the next command tries again. */
int held_close(struct held *held, struct error *error);

/* For `sentry diff --held` and `sentry apply --held`. */

/* Loads the changes that wait for the current project. */
int held_load(struct change_set *set, struct error *error);
/* Stops keeping those of such a set whose `is_made` is set. */
int held_forget(const struct change_set *set, struct error *error);
/* The same for all but those at, beneath or above the `kept` paths. Returns how many. */
long held_discard(struct change_set *set, const struct string_list *kept, bool dry_run,
		  struct error *error);
