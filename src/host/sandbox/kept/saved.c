#include "host/sandbox/kept/saved.h"

#include <stdio.h>
#include <string.h>

#include "base/host_fd.h"
#include "host/sandbox/named/snapshots.h"
#include "host/state/files.h"

#define SAVED_VERSION 1
#define ABOUT_FILE "about.json"

char *saved_snapshot(const char *path)
{
	return string_format("%s/snapshot", path);
}

static int fill(const struct named_state *state, const char *path, json_t *about,
		struct error *error)
{
	AUTO(string)
	char *snapshot = saved_snapshot(path), *file = string_format("%s/" ABOUT_FILE, path);
	bool is_whole;

	json_object_set_new(about, "version", json_integer(SAVED_VERSION));
	json_object_set_new(about, "kept", kept_inventory(state, &is_whole));
	TRY(named_snapshot(state->name, snapshot, error));

	int result = write_json_atomically(AT_FDCWD, file, about);
	return result < 0
		       ? error_set(error, result, "cannot write %s: %s", file, errno_text(result))
		       : 0;
}

int saved_make(const struct named_state *state, const char *path, json_t *about,
	       struct error *error)
{
	AUTO(string)
	char *draft = string_format("%s.%d", path, getpid()), *inside = string_format("%s/", draft);

	saved_remove(draft);

	int result = make_directories(inside, S_IRWXU);
	if (result < 0)
		return error_set(error, result, "cannot make %s: %s", path, errno_text(result));
	result = fill(state, draft, about, error);
	/* It takes the place of an earlier one at a stroke. */
	if (result == 0 && renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_EXCHANGE) < 0 &&
	    rename(draft, path) < 0)
		result = error_from_errno(error, "cannot make %s", path);
	saved_remove(draft);
	return result;
}

int saved_read(const char *path, json_t **about, struct error *error)
{
	AUTO(string) char *file = string_format("%s/" ABOUT_FILE, path);

	TRY(json_read_file(file, about, error));
	return json_check_version(*about, SAVED_VERSION, error);
}

void saved_remove(const char *path)
{
	AUTO(fd) int directory = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	/* Without this file it is no longer found. */
	unlinkat(directory, ABOUT_FILE, 0);
	remove_own_directory(path);
}
