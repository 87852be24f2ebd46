#include "gofer/server/git_buffers.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/host_fd.h"
#include "base/host_io.h"
#include "gofer/server/node.h"

#define LEAST_FILE_BYTES MIB

/* It asks for twice the size and gives half back, so as not to take the last of a host's limit. */
static uint8_t *reserve(size_t size)
{
	size_t kept = ALIGN_UP(size, PAGE_BYTES);
	uint8_t *memory = mmap(NULL, 2 * kept, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	munmap(memory + kept, kept);
	return memory;
}

bool git_buffers_reserve(struct git_buffers *buffers, size_t file_bytes)
{
	uint8_t *memory;

	while (!(memory = reserve(2 * file_bytes + git_index_room(file_bytes)))) {
		if (file_bytes <= LEAST_FILE_BYTES)
			return false;
		file_bytes /= 2;
	}
	*buffers = (struct git_buffers){file_bytes, memory, memory + file_bytes,
					memory + 2 * file_bytes};
	return true;
}

long git_buffers_read(const struct git_buffers *buffers, int fd, uint8_t *buffer)
{
	size_t length = 0;

	if ((size_t)TRY(host_result(lseek(fd, 0, SEEK_END))) > buffers->file_bytes)
		return -ENOMEM;
	TRY(host_result(lseek(fd, 0, SEEK_SET)));
	for (long got = 1; got > 0; length += got)
		got = TRY(host_result(read(fd, buffer + length, buffers->file_bytes - length)));
	return (long)length;
}

/* The whole index goes after the split part. */
int git_buffers_join(const struct server *server, const struct node *directory, uint8_t *buffer,
		     struct git_index *index)
{
	const struct git_buffers *buffers = &server->masks.git_buffers;
	uint8_t *joined = buffer + index->length;
	AUTO(node) struct node file = {0};
	struct gofer_attributes attributes;
	struct git_index shared;

	if (!directory->export)
		return -EIO;
	TRY(node_step(server, directory, git_index_shared_name(index).text, &file, &attributes));
	if (file.type != S_IFREG || mask_is_on_file(file.mask))
		return -EIO;

	AUTO(fd) int fd = node_open(&file, O_RDONLY);
	if (!git_index_open(&shared, buffers->result,
			    TRY(git_buffers_read(buffers, TRY(fd), buffers->result))))
		return -EIO;

	size_t length = git_index_join(index, &shared, joined, buffers->file_bytes - index->length);
	return git_index_open(index, joined, length) ? 0 : -EIO;
}

int git_buffers_write(const struct node *file, const void *bytes, size_t length)
{
	if (node_is_protected(file))
		return -EXDEV;

	AUTO(fd) int fd = node_open(file, O_WRONLY | O_TRUNC);
	return host_write_all(TRY(fd), bytes, length);
}
