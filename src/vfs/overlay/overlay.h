/* Copy-on-write: changes to a read-only filesystem are kept by the sentry. */
#pragma once

#include "base/macros.h"

struct dentry;
struct filesystem;
struct tmpfs_budget;
struct vfs;

/*
 * Gives a new reference, and takes its own on `lower` and `budget`. The root of `lower` may be a
 * regular file. New files and written data count against `budget`; NULL means vfs->memory_budget.
 */
int overlay_create(struct vfs *vfs, struct filesystem *lower, struct tmpfs_budget *budget,
		   struct filesystem **created);

/* No new reference. NULL for a filesystem of another kind. */
struct filesystem *overlay_lower(const struct filesystem *fs);

/* Whether anything in it differs from the lower filesystem, timestamps of directories aside. */
bool overlay_has_changes(const struct filesystem *overlay);
/* A random number that stays the same only while nothing in it changes. */
uint64_t overlay_stamp(struct filesystem *fs);
/* Makes what has been done so far, such as making mount points, not count as a change. */
void overlay_accept_changes(struct filesystem *overlay);
/*
 * Copies the lower files that the guest has renamed or linked, also those in a renamed directory,
 * so that it keeps them whatever becomes of their old paths.
 */
int overlay_take_over_moved_files(struct filesystem *fs);
/* The lower file whose data or entries this one began with; NULL if it is new, or was written. */
const struct dentry *overlay_original(const struct dentry *dentry);
