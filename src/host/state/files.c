#include "host/state/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/host_fd.h"
#include "base/string_list.h"
#include "host/state/listing.h"

int make_directories(const char *path, mode_t mode)
{
	AUTO(string) char *prefix = string_copy(path);
	int result = 0;

	for (char *end = prefix; (end = strchr(end + 1, '/')); *end = '/') {
		*end = '\0';
		if (mkdir(prefix, mode) == 0 || errno == EEXIST)
			result = 0;
		else if (result == 0) /* the later ones fail only for lack of this one */
			result = -errno;
	}
	return result;
}

int write_file_atomically(int directory, const char *path, const char *content, mode_t mode)
{
	const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	AUTO(string) char *temporary = string_format("%.*s.%s.new", (int)(name - path), path, name);

	unlinkat(directory, temporary, 0);

	AUTO(fd)
	int fd = openat(directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd >= 0 && dprintf(fd, "%s", content) >= 0 &&
	    renameat(directory, temporary, directory, path) == 0)
		return 0;

	int cause = errno;
	unlinkat(directory, temporary, 0);
	return -cause;
}

int write_json_atomically(int directory, const char *path, const json_t *value)
{
	AUTO(string) char *text = must_have(json_dumps(value, JSON_COMPACT));

	return write_file_atomically(directory, path, text, 0600);
}

/* NOLINTNEXTLINE(misc-no-recursion): our own directories are only a few levels deep */
static int remove_entry(int directory, const char *name)
{
	if (unlinkat(directory, name, 0) == 0 || errno == ENOENT)
		return 0;
	if (errno != EISDIR)
		return -errno;

	AUTO(fd)
	int inner = (int)TRY(host_result(
		openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)));
	TRY(remove_contents(inner, ""));
	return (int)host_result(unlinkat(directory, name, AT_REMOVEDIR));
}

/* NOLINTNEXTLINE(misc-no-recursion) */
int remove_contents(int directory, const char *kept)
{
	AUTO(string_list) struct string_list names = {0};

	TRY(listing_read_sorted(directory, ".", alphasort, &names));
	for (size_t i = 0; i < names.count; i++) {
		if (strcmp(names.items[i], kept) != 0)
			TRY(remove_entry(directory, names.items[i]));
	}
	return 0;
}

void remove_own_directory(const char *path)
{
	AUTO(fd) int directory = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (directory >= 0)
		remove_contents(directory, "");
	rmdir(path);
}
