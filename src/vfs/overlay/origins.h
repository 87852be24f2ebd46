/*
 * What the guest saw of the lower filesystem when it first changed a name or a file. The lower
 * filesystem may change afterwards, so this record, and no later lookup, says what a change
 * replaces. It is a tree of the lower names that were touched, and of the directories above them.
 */
#pragma once

#include "base/clock.h"
#include "base/hash.h"
#include "base/list.h"
#include "vfs/tree/dentry.h"

struct overlay;
struct overlay_inode;

/* One version of a lower file. */
struct file_version {
	mode_t mode;
	uint32_t links;
	uint64_t number, size;
	nanos modified, changed;
};

struct origin {
	struct hash_node node; /* by parent and name */
	struct list link;      /* in struct origins */
	struct origins *origins;
	struct origin *parent; /* NULL for the root */
	struct list children, sibling_link;

	struct file_version seen; /* zero if the name only leads to others */
	struct file *seen_bytes;  /* only of git's index: the version that was seen, open */
	/* A reference to the file, until the guest takes the name from it. */
	struct overlay_inode *inode;
	bool vacated;	    /* the guest has removed, renamed or replaced what had the name */
	bool has_successor; /* the host gave the name to another file, which the guest changed too
			     */
	/* These belong to a comparison: whether it or a directory above is vacated, and its number.
	 */
	bool has_gone;
	uint32_t number;
	bool is_in_use; /* belongs to origins_prune() */
	size_t name_length;
	char name[];
};

struct origins {
	struct hash_table table;
	struct list all;
	struct origin *root;
	/* Of the moved files whose old names the host has done with. Its path is empty. */
	struct origin *nowhere;
	unsigned open_files;
	bool incomplete; /* the host ran out of memory */
};

void origins_init(struct origins *origins);
void origins_clear(struct origins *origins);
/* NULL without memory. */
struct origin *origin_nowhere(struct origins *origins);
/* From now on it only leads to others. */
void origin_forget(struct origin *origin);
/* Frees those that lead to nothing. */
void origins_prune(struct overlay *overlay);
/* One that has seen a file, if there is such. NULL if there is none, or `parent` is NULL. */
struct origin *origin_find(const struct origins *origins, const struct origin *parent,
			   struct name name);
struct file_version file_version_now(const struct inode *lower);
/* The same, and it waits until a later change would give the file another ctime. */
struct file_version file_version_of(const struct inode *lower);

/* Call before a file's first change. It does nothing after that, or for a new file. */
void origin_note_change(struct overlay_inode *inode);
/* For a file with an origin, whose data is still the lower file's: its version now counts. */
void origin_note_current(struct overlay_inode *inode);
/* Call before the first `wanted` bytes of the lower file's data are copied. */
void origin_note_copy(struct overlay_inode *inode, off_t wanted);
/* Call before `inode` loses a name that it has in the lower side of `directory`. */
void origin_note_vacated(struct overlay_inode *directory, struct name name,
			 struct overlay_inode *inode);
/* For another hard link to a file that has been noted. */
void origin_note_link(struct overlay_inode *inode, const struct dentry *lower);
