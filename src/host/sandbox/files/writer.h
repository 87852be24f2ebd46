/*
 * Giving a file new contents, so that a full disk or a broken upload leaves it as it was. It stays
 * the same file, with its owner, links and watches, as after a program's own write.
 */
#pragma once

#include "host/sandbox/files/files.h"

/* `AUTO(file_writer) struct file_writer writer = NO_FILE_WRITER;` */
struct file_writer {
	const char *path;
	struct open_file target;
	struct open_file draft; /* nameless: it collects the bytes while the target has others */
	off_t old_size, length;
	bool has_holes;
	bool is_unfinished, has_made_target;
};

#define NO_FILE_WRITER ((struct file_writer){.target.number = NO_HANDLE, .draft.number = NO_HANDLE})

/* Makes the file and its parents if they are missing. `path` is absolute, and must outlive it. */
int file_writer_begin(struct file_writer *writer, struct files *files, const char *path);
int file_writer_add(struct file_writer *writer, const void *bytes, size_t length);
int file_writer_finish(struct file_writer *writer);
/* Unless it has finished, this takes back what it wrote. */
void file_writer_cleanup(struct file_writer *writer);

/* All of that in one step. */
int files_write_whole(struct files *files, const char *path, const void *bytes, size_t length);
