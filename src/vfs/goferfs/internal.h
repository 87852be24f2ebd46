/*
 * How host files are cached.
 *
 * The dentry cache is the record of where a file is: a request names the nearest directory above it
 * for which the gofer holds a handle, and the names from there. So handles, descriptors and
 * listings are only caches, each with a bound, and any of them can be dropped and fetched again.
 * changes.c keeps a live export current. The names that any other has shown are believed for the
 * whole run, but a file's size always comes from the descriptor that its bytes come from.
 */
#pragma once

#include "base/timer.h"
#include "vfs/goferfs/goferfs.h"
#include "vfs/goferfs/listing.h"
#include "vfs/tree/dentry.h"

#define REQUEST_PATH_BYTES (32 * KIB)

/* A list, least recently used first. */
struct recency {
	struct list items;
	size_t total, limit;
};

struct goferfs_cache {
	struct gofer_client *client;
	char *path; /* room to build a request's path in */

	struct recency idle_handles;
	uint32_t *free_handles;
	size_t free_handle_count;
	uint32_t next_handle;
	/* The slots that the next request offers to the gofer. */
	uint32_t spare_directory_handle, spare_file_handle;

	struct recency idle_files; /* inodes that hold descriptors, though nothing has them open */
	struct recency listings;   /* counted in bytes */

	int64_t last_listing_serial;
	size_t holds_left; /* see goferfs_hold() */

	struct changes *changes; /* NULL without a live export */
	struct list rescans;	 /* see rescan.h */
	size_t rescan_count;
	struct timer rescan_timer;
};

struct goferfs {
	struct filesystem base;
	struct goferfs_cache *cache;
	bool live;	/* it follows the host's changes */
	bool shared;	/* it is writable, or a volume: an open file has a handle */
	bool volume;	/* its inodes have twins */
	bool is_absent; /* see goferfs_restore_as_absent() */
	uint64_t root_device;
	struct hash_table inodes;
	unsigned trips_until_watching;
};

enum freshness {
	FRESH,
	DATA_CHANGED, /* the size, times and links may differ, which a descriptor can tell */
	UNKNOWN,
};

struct gofer_inode {
	struct inode base;
	struct hash_node node;
	bool hashed;
	uint64_t host_device, host_number;
	int64_t host_birth;
	enum freshness freshness;
	uint32_t flags; /* enum gofer_file_flag */
	bool held;	/* it then counts as open */
	bool followed;	/* a guest watches it */
	struct rescan *rescan;

	uint32_t handle;	 /* or GOFER_NO_HANDLE */
	struct list handle_link; /* not linked while the handle must stay */

	/* Of a regular file. One that is open for both purposes stands in both places. */
	struct host_fd *readable, *writable;
	unsigned opens, opens_for_writing;
	struct list idle_link;

	/* Of a directory. */
	struct listing *listing;
	struct list listing_link;
	unsigned lookups; /* trips that a listing would have saved */
	/* Its change time when it was listed without a watch, and whether readers stop early. */
	struct timespec listed_version;
	bool read_in_part;
};

static inline bool same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static inline struct gofer_inode *gofer_inode_of(const struct inode *inode)
{
	return CONTAINER_OF(inode, struct gofer_inode, base);
}

static inline struct goferfs *goferfs_of(const struct filesystem *fs)
{
	return CONTAINER_OF(fs, struct goferfs, base);
}

static inline struct goferfs_cache *cache_of(const struct gofer_inode *inode)
{
	return goferfs_of(inode->base.fs)->cache;
}

/* inode.c */

/* Finds or makes the inode of a host file, and gives it to a negative dentry. */
int goferfs_instantiate(struct dentry *dentry, const struct gofer_attributes *attributes);
/* A new reference, or NULL without memory. */
struct gofer_inode *goferfs_inode_for(struct goferfs *fs,
				      const struct gofer_attributes *attributes);
bool goferfs_inode_is(const struct gofer_inode *inode, const struct gofer_attributes *attributes);
/* Call before its attributes are replaced by those that the host has now. */
void goferfs_note_version(struct gofer_inode *inode, off_t size, struct timespec changed);
void goferfs_inode_update(struct gofer_inode *inode, const struct gofer_attributes *attributes);
/* For a file that the host replaced between a lookup and an open: the open is of the new one. */
void goferfs_inode_rebind(struct gofer_inode *inode, const struct gofer_attributes *attributes);
/* The file is gone, and the host may give its number to another. */
void goferfs_inode_unhash(struct gofer_inode *inode);
uint64_t goferfs_inode_number(const struct goferfs *fs, const struct gofer_attributes *attributes);

/* trip.c */

/* Addresses `call` to the file, makes it, and takes in what the reply says about that file. */
int goferfs_call(struct dentry *subject, struct gofer_call *call);
/* The same, and the file that is reached or made stays in the spare file handle. */
int goferfs_call_keeping(struct dentry *subject, struct gofer_call *call);
struct gofer_call goferfs_call_for(enum gofer_operation operation, const char *names,
				   size_t names_length);
/* Gives the inode the slot that the last call filled. */
void goferfs_adopt_handle(struct gofer_inode *inode, uint32_t *spare);
/* The handle lasts for the next call. Returns it, or a negative errno. */
long goferfs_require_handle(struct dentry *dentry);
/* An open file's handle is pinned, so that it can be reached whatever happens to its name. */
void goferfs_pin_handle(struct gofer_inode *inode, bool pinned);
void goferfs_drop_handle(struct gofer_inode *inode);

/* lookup.c */
int goferfs_lookup(struct dentry *child, const struct lookup_hint *hint);
bool goferfs_revalidate(struct dentry *child, const struct lookup_hint *hint);

/* directory.c */
int goferfs_open_directory(struct file *file, struct caller *caller);
/* Gives a new reference to the directory's whole listing. */
int goferfs_list(struct dentry *directory, struct gofer_deferral *deferral,
		 struct listing **listed);
/* The same, from the host and not from the cache. */
int goferfs_fetch_listing(struct dentry *directory, struct listing **listed);
void goferfs_drop_listing(struct gofer_inode *directory);

/* names.c */
int goferfs_make(struct dentry *child, const struct new_inode *spec);
int goferfs_make_unlinked(struct dentry *child, const struct new_inode *spec);
int goferfs_link(struct dentry *child, struct dentry *existing);
int goferfs_remove(struct dentry *child);
int goferfs_rename(struct dentry *from, struct dentry *to, unsigned flags);

/* descriptors.c */

/* Whether its descriptor for reading may be of a copy that the gofer has made for a mask. */
bool goferfs_may_read_a_copy(const struct gofer_inode *inode);
/* Makes sure that the inode has a descriptor for an O_ access mode. */
int goferfs_require_descriptor(struct dentry *dentry, int access_mode);
/* The same, and it may give GOFER_EDEFERRED. */
int goferfs_descriptor_for_open(struct dentry *dentry, int access_mode,
				struct gofer_deferral *deferral);
/* Takes ownership of `number`. */
int goferfs_adopt_descriptor(struct gofer_inode *inode, int number, int access_mode);
/* Call when a use of the descriptors has begun or ended. */
void goferfs_settle_descriptors(struct gofer_inode *inode);
/* The file goes on as the one whose attributes `call` has brought. */
void goferfs_follow_replacement(struct gofer_inode *inode, struct gofer_call *call);
void goferfs_drop_descriptors(struct gofer_inode *inode);

/* file.c */
int goferfs_open_file(struct file *file, struct caller *caller);
MAY_BLOCK int goferfs_sync(struct file *file, bool data_only);
/* `flags` are those of GOFER_SYNC. */
MAY_BLOCK int goferfs_sync_dentry(struct dentry *dentry, uint32_t flags);
int goferfs_truncate(struct dentry *dentry, off_t size);

/* attributes.c */
/* Always a trip. -ENOENT if the file can no longer be reached. */
int goferfs_ask_attributes(struct dentry *dentry, struct gofer_deferral *deferral);
/* From its descriptor, if it has one. */
void goferfs_read_attributes(struct gofer_inode *inode);
int goferfs_refresh(struct dentry *dentry, struct caller *caller);
int goferfs_set_attributes(struct dentry *dentry, const struct attribute_change *change);
int goferfs_read_link(struct dentry *dentry, struct caller *caller, struct text *target);
ssize_t goferfs_get_xattr(struct dentry *dentry, const char *name, void *value, size_t size);
ssize_t goferfs_list_xattrs(struct dentry *dentry, char *names, size_t size);
int goferfs_set_xattr(struct dentry *dentry, const char *name, const void *value, size_t size,
		      int flags);
