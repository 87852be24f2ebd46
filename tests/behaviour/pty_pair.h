/* A pseudo-terminal for tests. Linux moves its bytes in the background, so these wait for them. */
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "helpers.h"

#define PATIENCE_MS 5000

struct pty_pair {
	int master, slave;
};

static inline struct pty_pair open_pty(void)
{
	struct pty_pair pty = {.master = CHECK_OK(posix_openpt(O_RDWR | O_NOCTTY))};

	CHECK_OK(unlockpt(pty.master));
	pty.slave = CHECK_OK(open(ptsname(pty.master), O_RDWR | O_NOCTTY));
	return pty;
}

static inline void put(int fd, const char *text)
{
	CHECK_EQ(write(fd, text, strlen(text)), strlen(text));
}

static inline int poll_one(int fd, short events, int timeout_ms)
{
	struct pollfd query = {.fd = fd, .events = events};

	CHECK_OK(poll(&query, 1, timeout_ms));
	return query.revents;
}

/* What one read gives. The next call overwrites it. */
static inline const char *read_once(int fd)
{
	static char text[8192];

	CHECK(poll_one(fd, POLLIN, PATIENCE_MS));
	text[CHECK_OK(read(fd, text, sizeof(text) - 1))] = '\0';
	return text;
}

/* Reads exactly as many bytes as `expected` has. */
static inline void expect(int fd, const char *expected)
{
	char text[256] = {0};
	size_t length = 0;

	while (length < strlen(expected) && (poll_one(fd, POLLIN, PATIENCE_MS) & POLLIN))
		length += CHECK_OK(read(fd, text + length, strlen(expected) - length));
	CHECK_STREQ(text, expected);
}

#define CHANGE_TERMIOS(fd, ...)                                                                    \
	do {                                                                                       \
		struct termios settings;                                                           \
		CHECK_OK(tcgetattr(fd, &settings));                                                \
		__VA_ARGS__;                                                                       \
		CHECK_OK(tcsetattr(fd, TCSANOW, &settings));                                       \
	} while (0)
