/*
 * Which changes git would ignore. The rules are the host's, as they were before the changes, so no
 * file of the guest's can hide anything. A path that the host's index or the guest's tracks is not
 * ignored. No git is run.
 */
#pragma once

#include "host/changes/change.h"

struct ignore_walk;

/* Nothing at or above `here`, which may be NULL, counts as ignored. */
struct ignore_walk *ignore_walk_create(const struct change_set *set, const char *here);
void ignore_walk_destroy(struct ignore_walk *walk);
DEFINE_AUTO(ignore_walk, struct ignore_walk *, ignore_walk_destroy);

/*
 * The length of the start of the path that is ignored: its topmost ignored directory, or the whole.
 * 0 if it is not ignored. It is fastest for changes in their order.
 */
size_t ignore_walk_judge(struct ignore_walk *walk, const struct change *change);
/* The top of the work tree that holds the path last judged, or NULL. */
const char *ignore_walk_repository(const struct ignore_walk *walk);
