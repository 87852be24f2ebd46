#include "host/changes/sparse.h"

#include <string.h>
#include <sys/stat.h>

#include "base/host_fd.h"
#include "base/zeros.h"

#define BLOCK_BYTES (256 * KIB)

int sparse_write(int fd, const char *bytes, size_t length, off_t offset)
{
	if (length > 0 && all_zeros(bytes, length))
		return 0;
	while (length > 0) {
		long written = TRY(host_result(pwrite(fd, bytes, length, offset)));

		bytes += written;
		length -= written;
		offset += written;
	}
	return 0;
}

static uint64_t next_data(int fd, uint64_t offset, uint64_t size)
{
	off_t found = lseek(fd, (off_t)offset, SEEK_DATA);

	if (found < 0)
		return errno == ENXIO ? size : offset;
	return MIN((uint64_t)found, size);
}

static long read_block(int fd, char *block, uint64_t offset, uint64_t size)
{
	return host_result(pread(fd, block, MIN(BLOCK_BYTES, size - offset), (off_t)offset));
}

int sparse_copy(int from, int to, uint64_t size, bool (*should_stop)(void))
{
	static char block[BLOCK_BYTES];
	struct stat status;

	TRY((int)host_result(fstat(from, &status)));
	if ((uint64_t)status.st_size < size)
		return -ENODATA;
	TRY((int)host_result(ftruncate(to, (off_t)size)));
	for (uint64_t at = 0; at < size && (at = next_data(from, at, size)) < size;) {
		long length = TRY(read_block(from, block, at, size));

		if (length == 0)
			return -ENODATA;
		if (should_stop && should_stop())
			return -EINTR;
		TRY(sparse_write(to, block, length, (off_t)at));
		at += length;
	}
	return 0;
}

int sparse_equal(int first, int second, uint64_t size)
{
	static char a[BLOCK_BYTES], b[BLOCK_BYTES];

	for (uint64_t at = 0; at < size;) {
		uint64_t in_first = next_data(first, at, size);
		uint64_t in_second = next_data(second, at, size);

		at = MIN(in_first, in_second);
		if (at == size)
			break;

		long length = TRY(read_block(first, a, at, size));
		if (length == 0 || TRY(read_block(second, b, at, size)) != length ||
		    memcmp(a, b, length) != 0)
			return 0;
		at += length;
	}
	return 1;
}
