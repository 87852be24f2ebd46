/*
 * The changes of a snapshot, once an apply of them has begun to write. Of a masked file that the
 * guest renamed, a snapshot has only the old path, and after that apply the host has nothing
 * there, or another file. So a second save can fail, and the first is kept in applies/ of the
 * state directory. It is saved changes like any others.
 */
#pragma once

#include "host/changes/live.h"

/* Its directory, or NULL if there is none. `snapshot` is the snapshot's, here and below. */
char *snapshot_save_find(const char *snapshot);
/* Takes the save out of `live`. It also removes those whose snapshots are gone. */
int snapshot_save_keep(const char *snapshot, struct live_changes *live, struct error *error);
/* After an apply of `set`: removes it, if all is made and a new save would show that too. */
void snapshot_save_release(const char *snapshot, const struct change_set *set);
