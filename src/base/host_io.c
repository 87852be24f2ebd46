#include "base/host_io.h"

#include <fcntl.h>
#include <poll.h>

#include "base/host_fd.h"

int host_write_all(int fd, const void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		long written = host_result(write(fd, (const char *)bytes + done, length - done));

		if (written > 0)
			done += written;
		else if (written == -EAGAIN)
			ppoll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, NULL, NULL);
		else if (written != -EINTR)
			return written < 0 ? (int)written : -EIO;
	}
	return 0;
}

int host_read_all(int fd, size_t limit, struct text *text)
{
	char block[16 * KIB];

	for (long count; (count = TRY(host_result(read(fd, block, sizeof(block))))) > 0;) {
		text_append(text, block, count);
		if (text->failed || text->length > limit)
			return -EFBIG;
	}
	return 0;
}

ssize_t host_read_small_file(const char *path, char *content, size_t capacity)
{
	AUTO(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	long length = host_result(fd < 0 ? -1 : read(fd, content, capacity - 1));

	content[MAX(length, 0)] = '\0';
	return length;
}
