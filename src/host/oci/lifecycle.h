/* The steps that `run` shares with `start` and `delete`. The state is locked. */
#pragma once

#include "host/oci/state.h"

/* Of `checkpoint` and `restore`, as runc has it. */
#define DEFAULT_IMAGE_PATH "checkpoint"
/* The rows of both for flags that ask CRIU for what a sandbox always does, or has no need of. */
/* clang-format off */
#define CRIU_FLAGS                                                                                 \
	{"--work-path", "DIR"}, {"--tcp-established"}, {"--ext-unix-sk"}, {"--file-locks"},        \
	{"--shell-job"}, {"--empty-ns", "KIND"}, {"--manage-cgroups-mode", "MODE"}
/* clang-format on */

int container_start(struct container_state *state, struct error *error);
/* Ends its processes, and removes all that it has on the host. */
int container_destroy(struct container_state *state, struct error *error);
/* Waits for the lock itself. */
int container_delete(const char *root, const char *id, bool force, struct error *error);
