/*
 * The stubs hold copies of some of what the VFS knows (sentry/shortcuts/). These functions tell
 * their keeper when a copy is about to be wrong. None of them blocks.
 */
#pragma once

#include "vfs/files/delegation.h"
#include "vfs/tree/dentry.h"

/* The file's attributes or data change. */
void recall_inode(struct inode *inode);
/* Another file is opened on it, through which it could be locked or mapped. */
void recall_sole_use(struct inode *inode);
/* The name comes, goes or leads to another file. This covers its directory and its file too. */
void recall_name(const struct dentry *dentry);
/* Any path may now lead elsewhere, or be refused. */
void recall_all_names(struct vfs *vfs);

/* The counters that recall_inode() and recall_name() advance, out of `vfs->published.count`. */
size_t version_of_inode(const struct inode *inode);
size_t version_of_name(const struct dentry *dentry);

#define TRAIL_STEPS 23

/* The names that a walk has passed. A caller that has one can walk only where nothing is live. */
struct walk_trail {
	size_t count;
	uint16_t versions[TRAIL_STEPS];
	bool missed; /* the last of them does not exist */
};
