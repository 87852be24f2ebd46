/* What git tracks in a work tree. It is read without running git, and may be a guest's work. */
#pragma once

#include "base/string_list.h"
#include "base/text.h"
#include "gofer/git_index.h"

/* The nearest directory at or above `path` that has a .git, or NULL. */
char *work_tree_top(const char *path);
/* The directory that its .git is or names, with no symlink in it; or NULL. */
char *work_tree_repository(const char *top);
/* The other way round, for a .git directory or a linked worktree's record; or NULL. */
char *work_tree_of_repository(const char *repository);

struct work_tree {
	char *index_path; /* with no symlink in it; NULL if there is no index */
	struct text bytes;
	struct git_index index;
};

/* Fills in a zeroed `tree`. Returns whether its index is open, and before its first entry. */
bool work_tree_open(struct work_tree *tree, const char *top);
void work_tree_cleanup(struct work_tree *tree);

/* Reads a regular file, and puts a NUL after it. NULL if that fails, or it is longer than `limit`.
 */
char *read_whole_file(const char *path, size_t limit, size_t *length);
/* Whether the current entry has these contents, as they are or with LF for each CRLF. */
bool git_entry_has_contents(const struct git_index *index, const char *bytes, size_t length);
