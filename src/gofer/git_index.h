/*
 * Git's index, in versions 2 to 4 of gitformat-index(5). It may be a guest's, and so hostile.
 * Nothing here allocates.
 */
#pragma once

#include <limits.h>

#include "base/macros.h"

#define GIT_INDEX_NAME "index"
#define GIT_INDEX_SIGNATURE "DIRC"
#define GIT_INDEX_MAX_BYTES (256 * MIB)
#define GIT_SUBMODULE_MODE 0160000

/* Stands at one entry after each git_index_next() that returns true. */
struct git_index {
	const uint8_t *bytes;
	size_t length, hash_length;
	uint32_t version, count;
	/* If it is split: the hash of the file with its other entries, and what becomes of those.
	 */
	const uint8_t *shared;
	size_t shared_length;

	uint32_t taken;
	size_t start, name_start, end; /* of the entry */
	const uint8_t *hash;
	uint32_t mode;
	bool is_skipped; /* git takes the file in the work tree to be as this entry says */
	size_t path_length;
	char path[PATH_MAX];
};

/* False if it is damaged, or split in two files. */
bool git_index_open(struct git_index *index, const void *bytes, size_t length);
/* The same, but it takes either part of one that is split. */
bool git_index_open_part(struct git_index *index, const void *bytes, size_t length);
bool git_index_next(struct git_index *index);
void git_index_rewind(struct git_index *index);

/* Part of what git saw of a file in the work tree. It keeps 32 bits of each. */
struct git_file_status {
	uint32_t inode, changed_seconds, changed_nanoseconds, size;
};

/* Of the current entry. */
struct git_file_status git_index_status(const struct git_index *index);

/* Of the file beside a split index that has its other entries; empty if there is none. */
struct shared_index_name {
	char text[80];
};

struct shared_index_name git_index_shared_name(const struct git_index *index);
/* Makes one index of two parts that were just opened. Returns its length, or 0 if that fails. */
size_t git_index_join(struct git_index *split, struct git_index *shared, uint8_t *joined,
		      size_t room);

/* Enough for the result of git_index_set_skipped(). */
static inline size_t git_index_room(size_t length)
{
	return length + length / 4;
}

/*
 * Copies an index that was just opened, and sets or clears skip-worktree on the entries that
 * `is_chosen` accepts. Returns the length.
 */
size_t git_index_set_skipped(struct git_index *index, bool skipped,
			     bool (*is_chosen)(const void *context, const char *path),
			     const void *context, uint8_t *copy);

/*
 * Copies an index that was just opened, without the entries that `is_left_out` accepts. Returns the
 * length, or 0 if there is no room.
 */
size_t git_index_leave_out(struct git_index *index,
			   bool (*is_left_out)(void *context, const struct git_index *index),
			   void *context, uint8_t *copy, size_t room);
