/* Jobs that take several calls of files.h. Paths are absolute and normalized. */
#pragma once

#include "base/text.h"
#include "host/sandbox/files/files.h"

#define MAX_TREE_DEPTH 256

/* Makes the directories above `path` that are missing. */
int files_make_parents(struct files *files, const char *path);
/* As rm -r. */
int files_remove_tree(struct files *files, const char *path);
/* Appends up to `limit` bytes from `offset` on. `*size` receives the size of the whole. */
int files_read_part(struct files *files, const char *path, off_t offset, size_t limit,
		    struct text *content, off_t *size);
/* As files_list(), by path. */
int files_list_path(struct files *files, const char *path, struct string_list *entries,
		    size_t *budget);

/* Passes `result` on, and records a failure as "cannot VERB PATH: CAUSE". */
int files_explain(int result, const char *verb, const char *path, struct error *error);
