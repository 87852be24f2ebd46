/*
 * Keeps the cache of a writable export true to the host.
 *
 * The gofer watches each directory before it reports on it. A dentry is trusted from the time it is
 * looked up in a watched directory until an event names it, and pending events are read at the
 * start of each walk. Where there is no watch nothing is trusted, so the gofer is asked every time.
 * On a read-only export all is trusted, and these functions do nothing.
 */
#pragma once

#include "vfs/goferfs/internal.h"

/* NULL without memory. */
struct changes *changes_create(struct gofer_client *client);
void changes_destroy(struct changes *changes);

/* Reads pending events, unless it has done so for this walk. 0 is no walk. */
void changes_catch_up(const struct filesystem *fs, uint64_t walk);
/* From now on also reads them as they come, for a guest that waits for them. */
void changes_follow(struct dentry *watched);

/* An event that the guest's own operation has caused, and that the cache already reflects. */
struct own_change {
	const struct dentry *dentry; /* the entry that the event names */
	uint32_t mask;		     /* one event of each kind is expected */
};
/* Reads pending events, passing over those that are expected. */
void changes_skip_own(const struct filesystem *fs, struct own_change *own, size_t count);

/* The gofer has just confirmed the dentry. `watch` is on the dentry's own directory, or 0. */
void changes_confirm(struct dentry *dentry, int watch);
void changes_set_watch(struct dentry *directory, int watch);
bool changes_trusted(const struct dentry *dentry);
/* Whether a change in the directory would be noticed. */
bool changes_watched(const struct dentry *directory);
void changes_release_dentry(struct dentry *dentry);
