#include "host/cli/out_of_memory.h"

#include <dirent.h>
#include <stdio.h>

#include "base/string_list.h"
#include "base/text_insistence.h"
#include "host/text/json_reader.h"

/* The sentry and the gofer are this program too, and go on without memory. */
static bool insists;

void insist_on_memory(void)
{
	insists = true;
	json_insist_on_memory();
	text_insist_on_memory();
}

#define INSIST(type, name, failure, parameters, arguments)                                         \
	type __real_##name parameters;                                                             \
	type __wrap_##name parameters;                                                             \
	type __wrap_##name parameters                                                              \
	{                                                                                          \
		type result = __real_##name arguments;                                             \
                                                                                                   \
		if (result == (failure) && errno == ENOMEM && insists)                             \
			must_have(NULL);                                                           \
		return result;                                                                     \
	}

typedef int entry_filter(const struct dirent *);
typedef int entry_order(const struct dirent **, const struct dirent **);

INSIST(char *, realpath, NULL, (const char *path, char *buffer), (path, buffer))
INSIST(char *, getcwd, NULL, (char *buffer, size_t size), (buffer, size))
INSIST(FILE *, fopen, NULL, (const char *path, const char *mode), (path, mode))
INSIST(DIR *, opendir, NULL, (const char *path), (path))
INSIST(int, scandir, -1,
       (const char *path, struct dirent ***entries, entry_filter *filter, entry_order *order),
       (path, entries, filter, order))
INSIST(int, scandirat, -1,
       (int at, const char *path, struct dirent ***entries, entry_filter *filter,
	entry_order *order),
       (at, path, entries, filter, order))
