/* Reading a directory of the host. `AUTO(listing) DIR *listing = opendir(path);` */
#pragma once

#include <dirent.h>

#include "base/macros.h"

DEFINE_AUTO(listing, DIR *, closedir);

/* As opendir(), from `directory`, and it follows no symlink at the end of `path`. */
DIR *listing_open_at(int directory, const char *path);
/* The next name other than "." and "..". NULL at the end, or if `listing` is NULL. */
const char *listing_next(DIR *listing);

#define LISTING_EACH(name, listing) for (const char *(name); ((name) = listing_next(listing));)
