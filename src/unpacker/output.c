#include "unpacker/output.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/erofs.h"
#include "base/quantity.h"
#include "base/zeros.h"
#include "wire/unpacker.h"

/* Holes count, so this is far above what any disk would hold. */
#define MAX_IMAGE_BYTES (1024 * GIB)

static struct {
	uint64_t size, room, written;
} output;

void output_init(uint64_t room)
{
	/* The first block has the superblock. */
	output = (typeof(output)){.size = EROFS_BLOCK_BYTES, .room = room};
}

uint64_t output_size(void)
{
	return output.size;
}

int output_reserve(uint64_t size, uint64_t *start, struct error *error)
{
	if (size > MAX_IMAGE_BYTES - output.size)
		return error_set(error, -EFBIG, "the image's files would be larger than %s",
				 format_size(MAX_IMAGE_BYTES).text);
	*start = size ? output.size : 0;
	output.size += ALIGN_UP(size, EROFS_BLOCK_BYTES);
	return 0;
}

int output_write(int fd, uint64_t offset, const void *bytes, size_t size, struct error *error)
{
	if (all_zeros(bytes, size))
		return 0;
	/* A block is counted by the write that reaches into it first. */
	output.written +=
		ALIGN_UP(offset + size, EROFS_BLOCK_BYTES) - ALIGN_UP(offset, EROFS_BLOCK_BYTES);
	if (output.written > output.room)
		return error_set(error, -ENOSPC,
				 "it would fill the disk of the state directory; make room with "
				 "'sentry image prune', or set SENTRY_HOME");
	for (size_t done = 0; done < size;) {
		ssize_t written =
			pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));

		if (written < 0)
			return error_from_errno(error, "cannot write to the state directory");
		done += written;
	}
	return 0;
}

void output_erase(uint64_t start, uint64_t size)
{
	/* Where the filesystem has no holes the bytes stay, in blocks that no file leads to. */
	if (size > 0)
		fallocate(UNPACKER_OUTPUT_FD, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			  (off_t)start, (off_t)ALIGN_UP(size, EROFS_BLOCK_BYTES));
}
