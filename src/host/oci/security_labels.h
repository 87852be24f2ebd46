/* What becomes of the AppArmor profile and the SELinux label of a configuration's `process`. */
#pragma once

#include "host/text/json_reader.h"

/* Refuses any but an engine's stock ones, and any SELinux label on a host that enforces them. */
int security_labels_check(const json_t *process, struct error *error);
/* Returns the AppArmor profile for our host processes, or NULL. Warns of what will not hold. */
const char *security_labels_choose_profile(const json_t *process, bool joins_pod);
/* For `exec`, which runs under whatever confines the container's `first` process. */
void security_labels_warn_of_change(const json_t *process, const json_t *first);
