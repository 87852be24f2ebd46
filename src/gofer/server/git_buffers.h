/* Room for git's files in the gofer, which cannot allocate once it is confined. */
#pragma once

#include "gofer/git_index.h"

struct node;
struct server;

/* Only the pages that are touched take memory. */
struct git_buffers {
	size_t file_bytes; /* the size of the first two */
	uint8_t *file, *other_file;
	uint8_t *result; /* git_index_room() of that size */
};

/* It makes do with less where the host counts untouched pages, as under `ulimit -d`. */
bool git_buffers_reserve(struct git_buffers *buffers, size_t file_bytes);

/* Reads a whole file into one of the first two. Returns its length; -ENOMEM if it does not fit. */
long git_buffers_read(const struct git_buffers *buffers, int fd, uint8_t *buffer);

/*
 * For a split index that was opened on `buffer`: opens it anew in one piece, with the other part
 * from `directory`. It spoils `result`. Returns 0 or a negative errno.
 */
int git_buffers_join(const struct server *server, const struct node *directory, uint8_t *buffer,
		     struct git_index *index);

/* Replaces the bytes of a file, unless it is protected. Returns 0 or a negative errno. */
int git_buffers_write(const struct node *file, const void *bytes, size_t length);
