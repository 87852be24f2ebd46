/* Copying a regular file's data, and leaving holes where it can. */
#pragma once

#include "vfs/files/file.h"

/* Takes some of `data`, which belongs at its offset. Returns how much, or a negative errno. */
typedef ssize_t (*data_writer)(void *copy, struct io *data);

/*
 * Gives `write` what `source` holds from `start` up to `limit`, but for holes and blocks of zeros.
 * The source's access time stays as it is. Regular files never block.
 */
BLOCKING_RULED_OUT int file_copy_data(struct file *source, struct caller *caller, off_t start,
				      off_t limit, data_writer write, void *copy);
