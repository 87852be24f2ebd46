/* A path as a client gives it, with no shell to read it first. */
#pragma once

#include <string.h>

#include "base/path_text.h"

/* Makes it absolute. It may start at `directory`, or at "~" for `home`. Free the result. */
static inline char *path_from_user(const char *directory, const char *home, const char *path)
{
	if (path[0] == '~' && (!path[1] || path[1] == '/'))
		return path_normalized(home, path + 1 + strspn(path + 1, "/"));
	return path_normalized(directory, path);
}
