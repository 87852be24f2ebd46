/* Ending a named sandbox's processes, and starting it again under its name from a snapshot. */
#pragma once

#include "host/sandbox/named/snapshots.h"
#include "host/sandbox/named/state.h"

/* Returns once no process of it is left. It may be suspended already. */
int named_suspend(const char *name, struct error *error);
/* Does nothing unless it is suspended. The values of secrets come from the environment. */
int named_wake(const char *name, struct error *error);
/* If the sandbox cannot be saved, or the snapshot cannot be restored, it goes on as it was. */
int named_rollback(const char *name, const char *path, const struct restore_choices *choices,
		   struct error *error);

/* For a fork or a rollback. */
int refuse_writable_mounts(const char *name, const struct sandbox_spec *spec,
			   const struct restore_choices *choices, struct error *error);
