#include "host/changes/unfinished.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/host_fd.h"
#include "host/changes/scratch.h"
#include "host/state/files.h"
#include "host/state/path_json.h"

#define APPLYING "applying"
#define CHOICES "choices.json"
#define CHOICES_VERSION 1

static void add_paths(struct string_list *paths, const json_t *array)
{
	for (size_t i = 0; i < json_array_size(array); i++) {
		char *path = path_from_json(json_array_get(array, i));

		if (path)
			string_list_add(paths, path);
	}
}

int unfinished_apply_begin(const char *sandbox, struct live_changes *live,
			   const struct apply_choices *choices, struct error *error)
{
	AUTO(json)
	json_t *root = json_pack("{si so so}", "version", CHOICES_VERSION, "skipped",
				 paths_to_json(&choices->skipped), "unprotected",
				 paths_to_json(&choices->unprotected));
	AUTO(string) char *path = string_format("%s/" APPLYING, sandbox);
	int result = write_json_atomically(live->lock, CHOICES, root)
			     ?: (int)host_result(rename(live->directory, path));

	if (result < 0)
		return error_set(error, result, "cannot make %s: %s; nothing was applied", path,
				 errno_text(result));
	free(live->directory);
	live->directory = TAKE(path);
	return 0;
}

/* After any other failure it would only fail again, and stand in the way of a new save. */
static bool can_be_finished_later(long result)
{
	return result == -ENOSPC || result == -EDQUOT;
}

static void discard(int directory, char **path)
{
	/* First, so that half of it is none. */
	unlinkat(directory, CHOICES, 0);
	scratch_cleanup(path);
}

void unfinished_apply_end(struct live_changes *live, long result)
{
	if (can_be_finished_later(result) && faccessat(live->lock, CHOICES, F_OK, 0) == 0)
		free(TAKE(live->directory));
	else
		discard(live->lock, &live->directory);
}

static long make_the_rest(const char *path, int file, const struct string_list *skipped_now,
			  size_t *applied, struct error *error)
{
	AUTO(string_list) struct string_list skipped = {0}, unprotected = {0};
	AUTO(change_set) struct change_set set = NO_CHANGE_SET;
	AUTO(json) json_t *root = NULL;

	/* It is not synced, so a loss of power may have torn it. */
	if (json_read_fd(file, CHOICES, &root, error) < 0 ||
	    json_check_version(root, CHOICES_VERSION, error) < 0 ||
	    change_set_load(path, &set, error) < 0)
		return error_prefix(error, -EIO, "cannot finish an apply that was cut short: ");
	add_paths(&skipped, json_object_get(root, "skipped"));
	add_paths(&unprotected, json_object_get(root, "unprotected"));
	for (size_t i = 0; i < skipped_now->count; i++)
		string_list_add(&skipped, string_copy(skipped_now->items[i]));
	return changes_apply(&set,
			     &(struct apply_choices){skipped, unprotected, .runs_to_the_end = true},
			     applied, error);
}

long unfinished_apply_finish(const char *sandbox, const struct string_list *skipped,
			     size_t *applied, struct error *error)
{
	AUTO(string) char *path = string_format("%s/" APPLYING, sandbox);
	AUTO(fd) int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	/* An apply that is still at work holds the lock, and then removes the directory. */
	if (directory < 0 || flock(directory, LOCK_EX) < 0 || fstat(directory, &status) < 0 ||
	    status.st_nlink == 0)
		return 0;

	AUTO(fd) int file = openat(directory, CHOICES, O_RDONLY | O_CLOEXEC);
	long result = file < 0 ? 0 : make_the_rest(path, file, skipped, applied, error);
	if (result <= 0 && !can_be_finished_later(result))
		discard(directory, &path);
	return result;
}
