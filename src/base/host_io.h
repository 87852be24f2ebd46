/* Whole reads and writes of the host's descriptors. Each blocks the thread, and not just a fiber.
 */
#pragma once

#include <sys/types.h>

#include "base/text.h"

/* Also waits for a descriptor that someone else has made non-blocking. Uses no heap. */
int host_write_all(int fd, const void *bytes, size_t length);

/* Appends all that is left to read. Gives -EFBIG once `text` is past `limit`, or cannot grow. */
int host_read_all(int fd, size_t limit, struct text *text);

/*
 * One read, as suits a file of /proc. Returns the length, or a negative errno. `content` always
 * ends in a NUL.
 */
ssize_t host_read_small_file(const char *path, char *content, size_t capacity);
