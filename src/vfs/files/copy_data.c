#include "vfs/files/copy_data.h"

#include "base/heap.h"
#include "base/zeros.h"

#define BLOCK_BYTES (64 * KIB)

BLOCKING_RULED_OUT int file_copy_data(struct file *source, struct caller *caller, off_t start,
				      off_t limit, data_writer write, void *copy)
{
	AUTO(heap) char *buffer = heap_alloc_uninitialized(BLOCK_BYTES);

	if (!buffer)
		return -ENOMEM;
	for (off_t done = start; done < limit;) {
		off_t data = source->ops->seek(source, done, SEEK_DATA);

		if (data == -ENXIO || data >= limit)
			break;
		done = MAX(done, data);

		struct io in =
			io_for_buffer(caller, buffer, MIN(BLOCK_BYTES, (uint64_t)(limit - done)));
		in.offset = done;

		size_t length = TRY((int)source->ops->read(source, &in));
		if (length == 0)
			break;

		struct io out =
			io_for_buffer(caller, buffer, all_zeros(buffer, length) ? 0 : length);
		out.offset = done;
		while (out.remaining > 0) {
			if (TRY((int)write(copy, &out)) == 0)
				return -EIO;
		}
		done += (off_t)length;
	}
	return 0;
}
