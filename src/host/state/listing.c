#include "host/state/listing.h"

#include <fcntl.h>
#include <string.h>

#include "base/string_list.h"

DIR *listing_open_at(int directory, const char *path)
{
	int fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? NULL : must_have(fdopendir(fd));
}

const char *listing_next(DIR *listing)
{
	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return entry->d_name;
	}
	return NULL;
}
