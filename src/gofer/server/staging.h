/*
 * Keeps masked files out of an index that the guest's git writes on the host. Once the masked form
 * is committed, a checkout on the host puts it in the place of the real file. An info/exclude
 * (masks.h) cannot prevent that for a repository or a file that is made after the start.
 *
 * An index does not say where its work tree is. But each entry has the inode number, change time
 * and size that git saw, and the gofer knows those of the masked files that it has shown.
 */
#pragma once

#include "gofer/git_index.h"
#include "gofer/protocol.h"

#define SHOWN_FILE_SLOTS 4096

struct node;
struct server;

/* A hash table of the masked files that were shown. It forgets when it is crowded. */
struct shown_files {
	bool has_any;
	struct git_file_status slots[SHOWN_FILE_SLOTS];
};

void shown_files_add(struct shown_files *shown, const struct gofer_attributes *attributes);

/*
 * `file` is about to become the index in `directory`, in place of `old`, which may be empty. Takes
 * out the masked files that `old` does not have. Returns whether it did, or a negative errno.
 */
int staging_leave_out_masked(const struct server *server, const struct node *directory,
			     const struct node *old, const struct node *file);
