/* What the tests of pipes, sockets and readiness share. */
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>

#include "helpers.h"

/* The two descriptors of a pipe, or of a socket pair. */
struct ends {
	int in, out;
};

static inline struct ends make_pipe(int flags)
{
	int fds[2];

	CHECK_OK(pipe2(fds, flags));
	return (struct ends){fds[0], fds[1]};
}

static inline void put(int fd, const char *text)
{
	CHECK_EQ(write(fd, text, strlen(text)), strlen(text));
}

/* What one read gives. It lasts until the next call. */
static inline const char *get(int fd)
{
	static char text[256];

	text[CHECK_OK(read(fd, text, sizeof(text) - 1))] = '\0';
	return text;
}

static inline int readiness(int fd)
{
	struct pollfd entry = {fd, POLLIN | POLLOUT | POLLPRI | POLLRDHUP};

	CHECK_OK(poll(&entry, 1, 0));
	return entry.revents;
}

static inline int unread(int fd)
{
	int count = -1;

	CHECK_OK(ioctl(fd, FIONREAD, &count));
	return count;
}

/* Writes until it would block, and returns how much went. */
static inline long fill(int fd)
{
	static const char page[4096];
	int flags = CHECK_OK(fcntl(fd, F_GETFL));
	long total = 0;

	CHECK_OK(fcntl(fd, F_SETFL, flags | O_NONBLOCK));
	for (ssize_t count; (count = write(fd, page, sizeof(page))) > 0;)
		total += count;
	CHECK_EQ(errno, EAGAIN);
	CHECK_OK(fcntl(fd, F_SETFL, flags));
	return total;
}

static inline volatile sig_atomic_t *signals_handled(void)
{
	static volatile sig_atomic_t count;

	return &count;
}

static inline void count_signal(int signal)
{
	++*signals_handled();
}

static inline void handle(int signal, int flags)
{
	struct sigaction action = {.sa_handler = count_signal, .sa_flags = flags};

	CHECK_OK(sigaction(signal, &action, NULL));
}

/* Forks a child that runs the block once this process is blocked. */
#define ONCE_BLOCKED(...)                                                                          \
	IN_CHILD({                                                                                 \
		wait_until_asleep(getppid());                                                      \
		__VA_ARGS__;                                                                       \
	})

/* The next call that blocks is interrupted by a handler with these SA_ flags. */
static inline void interrupt_next_wait(int flags)
{
	handle(SIGUSR1, flags);
	ONCE_BLOCKED(kill(getppid(), SIGUSR1));
}

static inline unsigned char pattern_at(size_t offset)
{
	return offset % 251;
}

/* Writes the pattern in pieces of many sizes. */
static inline void send_pattern(int fd, size_t size)
{
	static unsigned char piece[300000];

	for (size_t done = 0, length = 1; done < size; done += length) {
		length = (length * 31 + 7) % sizeof(piece) + 1;
		if (length > size - done)
			length = size - done;
		for (size_t i = 0; i < length; i++)
			piece[i] = pattern_at(done + i);
		CHECK_EQ(write(fd, piece, length), length);
	}
}

/* Reads to the end, checking every byte, and returns how many there were. */
static inline size_t receive_pattern(int fd)
{
	static unsigned char piece[70001];
	size_t done = 0;

	for (ssize_t length; (length = CHECK_OK(read(fd, piece, sizeof(piece)))) > 0;
	     done += length) {
		for (ssize_t i = 0; i < length; i++) {
			if (piece[i] != pattern_at(done + i))
				FAIL("byte %zu is wrong", done + i);
		}
	}
	return done;
}
