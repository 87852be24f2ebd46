/*
 * Masks. For a file that holds credentials (gofer/credentials.h), the sentry gets a copy in memory
 * that lacks them, and never a descriptor of the file. Such a file cannot be changed, renamed or
 * linked. What the guest has written itself is shown as it is.
 *
 * Git would take a masked or hidden file that it tracks for a change, and commit that. So its index
 * is masked too: the guest's copy has skip-worktree set on those paths, and an index that the guest
 * writes loses the bits on its way to the host. Likewise its info/exclude names the masked files,
 * so that git adds none of them. staging.h covers what that cannot.
 */
#pragma once

#include "gofer/protocol.h"
#include "gofer/server/git_buffers.h"
#include "gofer/server/hidden.h"
#include "gofer/server/staging.h"

struct node;

/* Part of each node. A zeroed one masks nothing. */
struct mask {
	bool applies; /* to the entries of this directory */
	enum credential_kind kind;
	const struct git_file *git_file;
};

struct masks {
	struct file_id_set trees;
	struct hidden_name *revealed; /* sorted */
	struct masked_alias *aliases;
	struct git_file *git_files;
	size_t revealed_count, alias_count, git_file_count;
	struct git_buffers git_buffers;
	struct shown_files *shown;
	struct file_id *guests_own; /* a hash table that forgets when it is crowded */
	struct timespec start;
};

/* Works on the host's tree. `rules` must outlast `masks`. */
int masks_prepare(struct masks *masks, const struct mask_rules *rules, bool has_writable_export,
		  struct error *error);

struct mask mask_of_root(const struct masks *masks, const struct file_id *id);
/* Of the entry `name` of a directory, whose S_IF type and identity are given. */
struct mask mask_step(const struct masks *masks, const struct node *directory, const char *name,
		      mode_t type, const struct file_id *id);
static inline bool mask_is_on_file(struct mask mask)
{
	return mask.kind != CREDENTIAL_NONE || mask.git_file;
}

/* Sets the size and the flags that the sentry is to see. */
void mask_present(const struct masks *masks, const struct node *node,
		  struct gofer_attributes *attributes);
/* As node_open() for reading, but gives a copy of a file that is masked. Its offset is any. */
int mask_open(const struct masks *masks, const struct node *node);

/* Whether a file may be written, or get another name. */
bool mask_permits_change(const struct masks *masks, const struct gofer_attributes *attributes);
/* The guest has made or written this file, or given it its name. */
void masks_note_guests_own(const struct masks *masks, const struct file_id *id);
/* Takes out what we have added, from a file that is about to replace a masked one of git's. */
int mask_restore_git_file(const struct masks *masks, struct mask target, const struct node *file);
