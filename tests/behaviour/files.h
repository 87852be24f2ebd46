/* What the tests of files share. */
#pragma once

#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "helpers.h"

#define PAGE 4096L
#define CLOSED_FD 999

/* Of the name itself, if it is a symbolic link. */
static inline struct stat status_of(const char *path)
{
	struct stat status;

	CHECK_OK(lstat(path, &status));
	return status;
}

static inline struct stat status_of_fd(int fd)
{
	struct stat status;

	CHECK_OK(fstat(fd, &status));
	return status;
}

static inline mode_t permissions_of(const char *path)
{
	return status_of(path).st_mode & ALLPERMS;
}

static inline bool exists(const char *path)
{
	return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Returns a descriptor for reading and writing, at position 0. */
static inline int open_new(const char *path, const char *contents)
{
	write_file(path, contents);
	return CHECK_OK(open(path, O_RDWR));
}

/* Valid until the next call. */
static inline const char *proc_fd_path(int fd)
{
	static char path[sizeof("/proc/self/fd/2147483647")];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

/* Valid until the next call. */
static inline const char *link_target(const char *path)
{
	static char target[PAGE];

	target[CHECK_OK(readlink(path, target, sizeof(target) - 1))] = '\0';
	return target;
}
