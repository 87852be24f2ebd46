/* Reads and writes of stored files that are so long that other threads should run meanwhile. */
#pragma once

#include "vfs/files/file.h"

/* As file_read() and file_write(). */
MAY_BLOCK ssize_t file_read_in_turns(struct file *file, struct io *io, const off_t *offset);
MAY_BLOCK ssize_t file_write_in_turns(struct file *file, struct io *io, const off_t *offset);
