/*
 * How a union works.
 *
 * A name leads to the file of the highest layer that has it. Directories of one name are merged,
 * down to one that is marked opaque. A character device 0:0, a "whiteout", hides a lower name.
 * Before its first change a lower file is copied up: the copy is built in the work directory, and
 * then renamed into place, so a failure leaves nothing half done.
 *
 * Each name has an inode of its own, which holds its files in the layers and repeats the highest
 * one's attributes. The layers are used through the ordinary functions of the VFS, with the
 * mounter's credentials, on copies of the mounts where they were found. So a union can do nothing
 * that its mounter could not, and limits, protected paths and the audit log apply as to any write.
 */
#pragma once

#include "base/heap.h"
#include "vfs/tree/fs_context.h"
#include "vfs/tree/path.h"

#define WHITEOUT_DEVICE 0

struct unionfs {
	struct filesystem base;
	struct caller mounter;
	struct fs_context context; /* the mounter's; it has no umask, and is in no namespace */
	struct path work;	   /* zero if there is no upper layer */
	bool marks_in_user_xattrs;
	unsigned depth; /* 1, or more if a layer is a union too */
	char *options;	/* as /proc/mounts shows them */
};

struct union_inode {
	struct inode base;
	/*
	 * Only the root has references to the layers' mounts. A snapshot leaves out the inodes that
	 * are merely cached, so theirs would never be given back in a copy.
	 */
	bool holds_mounts;
	struct path upper;    /* zero until it has one */
	bool lower_is_mapped; /* or has been */
	size_t lower_count;
	struct path lowers[]; /* the highest first; several only for a directory */
};

static inline struct unionfs *unionfs_of(const struct filesystem *fs)
{
	return CONTAINER_OF(fs, struct unionfs, base);
}

static inline struct union_inode *union_inode_of(const struct inode *inode)
{
	return CONTAINER_OF(inode, struct union_inode, base);
}

static inline struct caller *union_mounter(const struct filesystem *fs)
{
	return &unionfs_of(fs)->mounter;
}

/* Its files in the layers, the highest at index 0. NULL past the last. */
static inline const struct path *union_layer(const struct inode *inode, size_t index)
{
	const struct union_inode *node = union_inode_of(inode);

	if (node->upper.dentry && index-- == 0)
		return &node->upper;
	return index < node->lower_count ? &node->lowers[index] : NULL;
}

static inline bool is_whiteout(const struct inode *inode)
{
	return S_ISCHR(inode->mode) && inode->device == WHITEOUT_DEVICE;
}

/* inode.c */

/* Takes its own references. `upper` may be zero. NULL without memory. */
struct inode *union_inode_create(struct filesystem *fs, const struct path *upper,
				 const struct path *lowers, size_t lower_count);
/* Copies the attributes of its highest file. */
void union_take_attributes(struct inode *inode);
/* The number that the union gives to a file of a layer. */
uint64_t union_number_for(const struct filesystem *fs, const struct filesystem *layer,
			  uint64_t number);
/* The extended attributes that hold the union's own marks, and which it does not show. */
const char *union_mark_prefix(const struct filesystem *fs);
bool union_is_mark(const struct filesystem *fs, const char *xattr_name);

/* lookup.c */

/* One step in a layer, past no mount. Leaves `found` zero if there is no such name. */
int union_find_in(const struct filesystem *fs, const struct path *directory, const char *name,
		  struct path *found);
int union_lookup(struct dentry *child, const struct lookup_hint *hint);
/* 1 if a lower layer would show something under this name, else 0; or a negative errno. */
int union_covers_lower(const struct dentry *child);
int union_make_opaque(const struct filesystem *fs, const struct path *directory);

/* copy_up.c */

#define WHOLE_FILE INT64_MAX

/* A name in the work directory. Whatever still has it is removed at the end of its scope. */
struct temporary {
	struct filesystem *fs;
	char name[sizeof("#ffffffffffffffff")];
};
struct temporary temporary_in(struct filesystem *fs);
void temporary_cleanup(struct temporary *temporary);

/* Makes an empty file of any type in a layer, as `caller`. Gives new references. */
int union_make_in(struct caller *caller, const struct path *directory, const char *name,
		  const struct new_inode *spec, struct path *made);
/* Gives it, and the directories above it, upper files. At most `bytes` of its data are kept. */
int union_copy_up(struct dentry *dentry, off_t bytes);
/* For a regular file or a directory. With O_NONBLOCK, a lease makes it fail instead of wait. */
BLOCKING_RULED_OUT int union_open_in(const struct filesystem *fs, const struct path *path,
				     int flags, struct file **opened);

/* names.c */

int union_make(struct dentry *child, const struct new_inode *spec);
int union_link(struct dentry *child, struct dentry *existing);
int union_remove(struct dentry *child);
int union_rename(struct dentry *from, struct dentry *to, unsigned flags);

/* directory.c */

int union_open_directory(struct file *file);
/* 0 or -ENOTEMPTY, unless a layer cannot be read. */
int union_check_empty(const struct inode *directory);
/* Removes the whiteouts from a directory of the upper layer. */
int union_clear_whiteouts(struct filesystem *fs, const struct path *directory);

/* file.c */

int union_open_file(struct file *file);
