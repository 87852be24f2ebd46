#include "host/held/versions.h"

#include <inttypes.h>
#include <string.h>

/* A waiting file's content has a random number, which no other version gets. */
static char *version_of(const struct change *change)
{
	const struct file_state *after = &change->after;
	const char *target = after->target ?: "";

	return string_format("%o %" PRIu64 " %zu %s%s", after->mode, after->content, strlen(target),
			     target, change->path);
}

static int compare_versions(const void *first, const void *second)
{
	return strcmp(*(char *const *)first, *(char *const *)second);
}

void versions_add(struct string_list *versions, const struct change *change)
{
	string_list_add(versions, version_of(change));
}

void versions_sort(struct string_list *versions)
{
	if (versions->count > 0)
		qsort(versions->items, versions->count, sizeof(char *), compare_versions);
}

bool versions_have(const struct string_list *versions, const struct change *change)
{
	if (versions->count == 0)
		return false;

	AUTO(string) char *version = version_of(change);
	return bsearch(&version, versions->items, versions->count, sizeof(char *),
		       compare_versions);
}

void versions_keep_only(struct string_list *versions, const struct change_set *set)
{
	struct string_list kept = {0};

	for (size_t i = 0; i < set->count; i++) {
		if (versions_have(versions, &set->changes[i]))
			versions_add(&kept, &set->changes[i]);
	}
	versions_sort(&kept);
	string_list_cleanup(versions);
	*versions = kept;
}
