#include "host/changes/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "base/host_fd.h"
#include "base/string_list.h"
#include "host/state/files.h"

#define OPEN_DIRECTORIES 8
#define UNIQUE "XXXXXX"

int scratch_create(const char *parent, char **directory, struct error *error)
{
	AUTO(string) char *path = string_format("%s/sentry-XXXXXX", parent);

	if (!mkdtemp(path))
		return error_from_errno(error, "cannot make a directory in %s", parent);
	*directory = realpath(path, NULL) ?: TAKE(path);
	return 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
	remove(path);
	return 0;
}

void scratch_cleanup(char **directory)
{
	if (*directory)
		nftw(*directory, remove_one, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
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
	const char *name = basename(prefix);
	AUTO(string) char *parent = must_have(strndup(prefix, name - prefix));
	DIR *listing = opendir(parent);

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		if (strncmp(entry->d_name, name, strlen(name)) != 0 ||
		    strlen(entry->d_name) != strlen(name) + strlen(UNIQUE))
			continue;

		AUTO(string) char *path = string_format("%s%s", parent, entry->d_name);
		AUTO(fd) int lock = open_locked(path, LOCK_EX | LOCK_NB);
		/* By descriptor, since a guest may be able to write here. */
		if (lock >= 0 && remove_contents(lock, "") == 0)
			rmdir(path);
	}
	if (listing)
		closedir(listing);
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
