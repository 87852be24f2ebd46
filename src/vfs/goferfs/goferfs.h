/* Host files, through the gofer. */
#pragma once

#include "gofer/client.h"

struct caller;
struct dentry;
struct file;
struct filesystem;
struct vfs;

/* What the filesystems of one gofer share: its handles, host descriptors and change events. */
struct goferfs_cache;

/*
 * `descriptor_limit` is the sentry's RLIMIT_NOFILE, of which idle files take a small part. Returns
 * NULL without memory. Destroy the cache after its filesystems, and before the client.
 */
struct goferfs_cache *goferfs_cache_create(struct gofer_client *client, size_t descriptor_limit);
void goferfs_cache_destroy(struct goferfs_cache *cache);

/* Gives a new reference. The root is a regular file if the export is. It costs no trip. */
int goferfs_create(struct vfs *vfs, struct goferfs_cache *cache, unsigned export_index,
		   struct filesystem **created);

/*
 * Gives a filesystem from a snapshot its export. What is in use is found again by its name, and is
 * whatever has that name now. -EINVAL if the export is of another kind than it had.
 */
int goferfs_restore(struct filesystem *base, struct goferfs_cache *cache, unsigned export_index);
/* The same without an export: the host seems to have none of its files. */
int goferfs_restore_as_absent(struct filesystem *base, struct goferfs_cache *cache);
/* The index of the export that a filesystem shows, or -1 if it is of another kind. */
int goferfs_export_of(const struct filesystem *fs);

/* These are for the overlay, and take files of any kind of filesystem. */

/* Whether the guest is shown it without its credentials. */
bool goferfs_is_masked(const struct dentry *dentry);

/*
 * While a file is held, it can be read whatever the host does to its name. Only so many can be.
 * Returns whether the file is now as asked.
 */
bool goferfs_hold(struct dentry *dentry, bool held);
/*
 * Of an open directory: a number that differs between two readers unless their positions stand for
 * the same entries. 0 if that is not known, or a negative errno.
 */
int64_t goferfs_listing_serial(struct file *directory, struct caller *caller);
