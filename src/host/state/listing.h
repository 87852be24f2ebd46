/* Reading a directory of the host. `AUTO(listing) DIR *listing = opendir(path);` */
#pragma once

#include <dirent.h>

#include "base/string_list.h"

DEFINE_AUTO(listing, DIR *, closedir);

/* As opendir(), from `directory`, and it follows no symlink at the end of `path`. */
DIR *listing_open_at(int directory, const char *path);
/* The next name other than "." and "..". NULL at the end, or if `listing` is NULL. */
const char *listing_next(DIR *listing);

/* These two return 0 or a negative errno. */

/* Adds all those names, in the order of alphasort() or versionsort(). */
int listing_read_sorted(int directory, const char *path,
			int (*order)(const struct dirent **, const struct dirent **),
			struct string_list *names);
/* -ENOTEMPTY if it has any. */
int listing_check_empty(const char *path);

#define LISTING_EACH(name, listing) for (const char *(name); ((name) = listing_next(listing));)
