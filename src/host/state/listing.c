#include "host/state/listing.h"

#include <fcntl.h>
#include <string.h>

#include "base/host_fd.h"

static int is_proper(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

DIR *listing_open_at(int directory, const char *path)
{
	int fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? NULL : must_have(fdopendir(fd));
}

const char *listing_next(DIR *listing)
{
	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		if (is_proper(entry))
			return entry->d_name;
	}
	return NULL;
}

int listing_read_sorted(int directory, const char *path,
			int (*order)(const struct dirent **, const struct dirent **),
			struct string_list *names)
{
	struct dirent **entries;
	long count = TRY(host_result(scandirat(directory, path, &entries, is_proper, order)));

	for (long i = 0; i < count; i++) {
		string_list_add(names, string_copy(entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
	return 0;
}

int listing_check_empty(const char *path)
{
	AUTO(listing) DIR *listing = opendir(path);

	if (!listing)
		return -errno;
	return listing_next(listing) ? -ENOTEMPTY : 0;
}
