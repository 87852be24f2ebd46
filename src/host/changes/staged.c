#include "host/changes/staged.h"

#include <string.h>

#include "base/text.h"
#include "host/protection/whole_index.h"

/* Version 4 stores only the end of each path, so a small file could stand for far more. */
#define MAX_FACT_BYTES (2 * GIT_INDEX_MAX_BYTES)

bool staged_read(int fd, int directory, struct staged *staged)
{
	AUTO(text) struct text bytes = {0};
	struct git_index index;

	if (!whole_index_read(fd, directory, &bytes) ||
	    !git_index_open(&index, bytes.data, bytes.length))
		return false;
	while (git_index_next(&index)) {
		const uint8_t *flags_end = index.bytes + index.name_start;

		text_append(&staged->facts, &index.mode, sizeof(index.mode));
		text_append(&staged->facts, index.hash, flags_end - index.hash);
		text_append(&staged->facts, index.path, index.path_length + 1);
		string_list_add(&staged->paths, string_copy(index.path));
		if (staged->facts.failed || staged->facts.length > MAX_FACT_BYTES)
			return false;
	}
	return true;
}

void staged_cleanup(struct staged *staged)
{
	string_list_cleanup(&staged->paths);
	text_cleanup(&staged->facts);
}

bool git_indexes_agree(int first, int second, int directory)
{
	AUTO(staged) struct staged a = {0};
	AUTO(staged) struct staged b = {0};

	return staged_read(first, directory, &a) && staged_read(second, directory, &b) &&
	       a.facts.length == b.facts.length &&
	       memcmp(text_string(&a.facts), text_string(&b.facts), a.facts.length) == 0;
}

/* The first path that does not sort before `key`, or "". */
static const char *path_from(const struct staged *staged, const char *key)
{
	size_t low = 0, high = staged->paths.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(staged->paths.items[middle], key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low < staged->paths.count ? staged->paths.items[low] : "";
}

bool staged_has(const struct staged *staged, const char *path)
{
	AUTO(string) char *directory = string_format("%s/", path);

	return strcmp(path_from(staged, path), path) == 0 ||
	       has_prefix(path_from(staged, directory), directory);
}
