/*
 * How the overlay works.
 *
 * An inode that stands for a lower file holds that file's dentry, wherever it is later moved or
 * linked. So a lower directory is renamed without copying anything, and a file keeps its inode and
 * number when it is changed. Attributes, extended attributes and data come up separately, each when
 * it is first changed. A directory's own entries lie over the lower ones: each is a file or a
 * whiteout. A directory made here has no lower side, which is all that "opaque" takes.
 *
 * An unchanged inode is only a cache. One that is new or changed is kept, on `kept`, for as long as
 * it has a link. That list, and the entries of the directories on it, are all the changes.
 *
 * Where the lower filesystem follows the host, so does the overlay (following.c). A name without an
 * entry leads to whatever the lower directory has now. An entry is the guest's and stays (pins.c).
 */
#pragma once

#include "base/tree.h"
#include "vfs/events/watch.h"
#include "vfs/inodes/xattr_store.h"
#include "vfs/overlay/origins.h"
#include "vfs/overlay/overlay.h"
#include "vfs/tmpfs/content.h"
#include "vfs/tree/mount.h"

struct overlay {
	struct filesystem base;
	struct mount *lower; /* detached; lower files are opened on it */
	bool follows;	     /* the lower filesystem shows the host's changes */
	struct tmpfs_budget *budget;
	struct hash_table stand_ins; /* struct overlay_inode, by lower inode */
	struct list kept;
	struct origins origins;
	struct mutex copying; /* held while a large file is copied in turns */
	uint64_t last_entry_serial;
	uint64_t stamp; /* 0 since the last change; see overlay_stamp() */
};

struct overlay_entry {
	struct hash_node node;
	struct tree_node order;	     /* by serial */
	struct overlay_inode *inode; /* a reference; NULL for a whiteout */
	bool covers_lower;	     /* the lower directory had this name when the entry was made */
	bool accepted;
	size_t name_length;
	char name[];
};

/* Belongs to settle.c, while a comparison exists. */
enum settling {
	SETTLING_NOT_BEGUN,
	SETTLING_BLOCKED,
	SETTLING_DONE,
};

struct overlay_inode {
	struct inode base;
	struct dentry *lower; /* or NULL */
	struct hash_node node;
	struct list kept_link;
	struct origin *origin; /* once it is kept, if it has a lower side */
	bool changed;	       /* in its data or attributes, since changes were last accepted */

	bool diverged; /* it has been kept or removed, so not all its attributes are the lower's */
	bool has_own_name;		/* the guest has renamed or linked the lower file */
	struct timespec lower_modified; /* these two are as they were when last taken */
	uint32_t lower_links;
	bool keeps_owner; /* and set-id and sticky bits, which an apply cannot give the host's file
			   */
	enum settling settling;
	struct watch relay; /* its `dentry` is set while it is attached */
	bool relay_ending;

	bool has_xattrs, has_content; /* the lower file's are no longer used */
	struct xattr_store xattrs;

	/* Of a regular file. */
	struct content content;
	struct early_copy *early_copy; /* for a moment: see file.c */
	struct file *lower_file;       /* while it is open, and has no content of its own */
	unsigned opens;
	bool content_is_applied; /* the lower file has the same, unless it is `changed` again */
	bool lower_is_mapped;	 /* or may be: it has been since `opens` was last 0 */
	struct file_version last_read; /* of the lower files that had its name; zero if none was */

	/* Of a directory. */
	struct hash_table entries;
	struct tree entry_order;
	bool lower_gone; /* the lower filesystem no longer has a directory of its name */
	/* Where a listing can start, since all before has been removed. See directory.c. */
	struct {
		uint64_t lower_listing;
		off_t lower_position;
		uint64_t own_serial;
	} first_shown;
};

static inline struct overlay_inode *overlay_inode_of(const struct inode *inode)
{
	return CONTAINER_OF(inode, struct overlay_inode, base);
}

static inline struct overlay *overlay_of(const struct filesystem *fs)
{
	return CONTAINER_OF(fs, struct overlay, base);
}

/* Its lower side, or NULL if it has none now. */
static inline struct dentry *overlay_lower_of(const struct overlay_inode *inode)
{
	return inode->lower_gone ? NULL : inode->lower;
}

/* A moved directory that has entries for all that its lower side held, and no more use for it. */
static inline bool overlay_is_detached(const struct overlay_inode *inode)
{
	return inode->lower_gone && inode->has_own_name;
}

/* inode.c. The first two give a new reference. */
int overlay_inode_for(struct overlay *overlay, struct dentry *lower, struct overlay_inode **found);
int overlay_inode_create(struct overlay *overlay, const struct new_inode *spec,
			 struct overlay_inode **created);
/* Makes an inode that has a lower side stand for another, of the same type. */
void overlay_set_lower(struct overlay_inode *inode, struct dentry *lower);
/* Call before an inode's first change, and when it gets a link again. */
void overlay_keep(struct overlay_inode *inode);
void overlay_let_go(struct overlay_inode *inode);
/* Keeps it, and counts it as changed. */
void overlay_mark_changed(struct overlay_inode *inode);
/* It is a regular file or a directory, and opening those never blocks. */
BLOCKING_RULED_OUT int overlay_open_lower(struct overlay_inode *inode, struct caller *caller,
					  struct file **opened);

/* Its key in `stand_ins`. */
uint64_t overlay_stand_in_hash(const void *item);

/* entries.c */
struct overlay_entry *overlay_find_entry(const struct overlay_inode *directory, struct name name);
/* For a name that has none. It does not change what the name leads to. NULL without memory. */
struct overlay_entry *overlay_add_entry(struct dentry *child);
/* The same, where there is no dentry. `inode` is what the lower name leads to, or NULL. */
struct overlay_entry *overlay_new_entry(struct overlay_inode *directory, struct name name,
					struct overlay_inode *inode);
void overlay_free_entry(struct overlay_inode *directory, struct overlay_entry *entry);
/* The entry for `child`'s name, added if need be. Fails as overlay_pin() does. */
int overlay_require_entry(struct dentry *child, struct overlay_entry **entry);
/* Cannot fail. A NULL `inode` removes the name, and may free `entry`. */
void overlay_set_entry(struct overlay_inode *directory, struct overlay_entry *entry,
		       struct overlay_inode *inode);
void overlay_clear_entries(struct overlay_inode *directory);

/* pins.c */
/* Gives it and all above it entries. -ENOENT if the host has moved or removed one of them. */
int overlay_pin(struct dentry *dentry);
/* As overlay_find_entry(), but first compares a pin with the lower name, and may remove it. */
struct overlay_entry *overlay_find_current_entry(struct overlay_inode *directory, struct name name,
						 const struct lookup_hint *hint);
/* Whether the guest cannot see this IN_ event, of the lower name that the entry lies over. */
bool overlay_entry_hides(const struct overlay_entry *entry, uint32_t event);
/* Whether it keeps a name when its lower side loses its own. */
bool overlay_outlasts_lower(const struct overlay_inode *inode);

/* following.c */
bool overlay_revalidate(struct dentry *child, const struct lookup_hint *hint);
int overlay_refresh(struct dentry *dentry, struct caller *caller);
/* Copies what the lower inode says, except where the guest has changed it. */
void overlay_take_attributes(struct overlay_inode *inode);
/* Gives a new reference, or leaves `found` NULL if the lower side has no such name. */
int overlay_find_lower(const struct overlay_inode *directory, struct name name,
		       const struct lookup_hint *hint, struct dentry **found);
/* `lower` may be NULL. */
bool overlay_stands_for(const struct overlay_inode *inode, const struct dentry *lower);
/* `lower` is what the inode's name leads to now. For a directory, that may be anything or NULL. */
void overlay_follow(struct overlay_inode *inode, struct dentry *lower);

/* relay.c */
void overlay_watched(struct dentry *dentry);
/* Call when an inode's lower side has changed, or has stopped mattering. */
void overlay_settle_relay(struct overlay_inode *inode);

/* names.c */
int overlay_lookup(struct dentry *child, const struct lookup_hint *hint);
int overlay_make(struct dentry *child, const struct new_inode *spec);
int overlay_make_unlinked(struct dentry *child, const struct new_inode *spec);
int overlay_link(struct dentry *child, struct dentry *existing);
int overlay_remove(struct dentry *child);
int overlay_rename(struct dentry *from, struct dentry *to, unsigned flags);

/* directory.c */
int overlay_open_directory(struct file *file, struct caller *caller);
/* 0 or -ENOTEMPTY, unless the lower directory cannot be read. */
int overlay_check_empty(struct overlay_inode *directory);

/* file.c */
int overlay_open_file(struct file *file, struct caller *caller);
int overlay_resize(struct dentry *dentry, off_t size);
/* Gives a file that has an entry, and no content yet, a copy of the lower file's. */
int overlay_copy_up(struct overlay_inode *inode);
/* Goes back to reading the lower file, if that has the same bytes and this one is not open. */
void overlay_drop_applied_content(struct overlay_inode *inode);
/* The guest has given it a name, by which it must stay readable whatever the host removes. */
void overlay_hold_lower(struct overlay_inode *inode);
