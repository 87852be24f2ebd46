#include "host/changes/scratch.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/host_fd.h"
#include "base/string_list.h"
#include "base/text.h"
#include "host/state/files.h"
#include "host/state/listing.h"

#define UNIQUE "XXXXXX"

int scratch_create(const char *parent, char **directory, struct error *error)
{
	AUTO(string) char *path = string_format("%s/sentry-XXXXXX", parent);

	if (!mkdtemp(path))
		return error_from_errno(error, "cannot make a directory in %s", parent);
	*directory = realpath(path, NULL) ?: TAKE(path);
	return 0;
}

void scratch_cleanup(char **directory)
{
	if (*directory)
		remove_own_directory(*directory);
	free(TAKE(*directory));
}

/* -ENOENT if it was removed before we had the lock. */
static int open_locked(const char *path, int operation)
{
	AUTO(fd)
	int fd = (int)TRY(host_result(open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)));
	struct stat status;

	/* Where directories take no locks, as on NFS, one can be used, but none can be removed. */
	if (flock(fd, operation) < 0 && (operation & LOCK_NB))
		return -errno;
	TRY((int)host_result(fstat(fd, &status)));
	if (status.st_uid != geteuid() && (operation & LOCK_NB))
		return -EPERM;
	return status.st_nlink == 0 ? -ENOENT : fd_take(&fd);
}

static void remove_abandoned(const char *prefix)
{
	const char *start = basename(prefix);
	AUTO(string) char *parent = must_have(strndup(prefix, start - prefix));
	AUTO(listing) DIR *listing = opendir(parent);

	LISTING_EACH(name, listing) {
		if (!has_prefix(name, start) || strlen(name) != strlen(start) + strlen(UNIQUE))
			continue;

		AUTO(string) char *path = string_format("%s%s", parent, name);
		AUTO(fd) int lock = open_locked(path, LOCK_EX | LOCK_NB);
		/* By descriptor, since a guest may be able to write here. */
		if (lock >= 0 && remove_contents(lock, "") == 0)
			rmdir(path);
	}
}

int scratch_create_locked(const char *prefix, char **directory)
{
	remove_abandoned(prefix);
	for (;;) {
		AUTO(string) char *path = string_format("%s" UNIQUE, prefix);

		if (!mkdtemp(path))
			return -errno;
		chmod(path, S_IRWXU); /* whatever the umask */

		int lock = open_locked(path, LOCK_EX);
		/* Another command may have taken it for an abandoned one. */
		if (lock == -ENOENT)
			continue;
		*directory = TAKE(path);
		return lock;
	}
}
