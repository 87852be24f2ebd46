#include "host/supervise/stub_list.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/string_list.h"
#include "host/state/listing.h"

void stub_list_cleanup(struct stub_list *list)
{
	free(list->pids);
}

bool is_stub(pid_t sentry, pid_t id)
{
	return id > 0 && id != sentry && getsid(id) == sentry;
}

void stub_list_offer(struct stub_list *list, pid_t sentry, pid_t id)
{
	if (!is_stub(sentry, id))
		return;
	if (list->count == list->capacity) {
		list->capacity = 2 * list->capacity + 1;
		list->pids = must_have(reallocarray(list->pids, list->capacity, sizeof(id)));
	}
	list->pids[list->count++] = id;
}

void stub_list_read_directory(struct stub_list *list, pid_t sentry, const char *directory)
{
	AUTO(listing) DIR *listing = opendir(directory);

	LISTING_EACH(name, listing)
		stub_list_offer(list, sentry, (pid_t)strtol(name, NULL, 10));
}

/* Every stub is a child of the sentry's first thread. False on a kernel that does not list them. */
static bool read_children(struct stub_list *list, pid_t sentry)
{
	AUTO(string) char *path = string_format("/proc/%d/task/%d/children", sentry, sentry);
	AUTO(string) char *word = NULL;
	FILE *children = fopen(path, "re");

	if (!children)
		return false;
	for (size_t size = 0; getdelim(&word, &size, ' ', children) > 0;)
		stub_list_offer(list, sentry, (pid_t)strtol(word, NULL, 10));
	fclose(children);
	return true;
}

static int compare_pids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

void stub_list_find(struct stub_list *list, pid_t sentry)
{
	size_t kept = 0;

	/* Going through all of /proc takes time for each process of every other sandbox too. */
	if (!read_children(list, sentry))
		stub_list_read_directory(list, sentry, "/proc");
	if (list->count == 0)
		return;
	qsort(list->pids, list->count, sizeof(*list->pids), compare_pids);
	for (size_t i = 0; i < list->count; i++) {
		if (kept == 0 || list->pids[kept - 1] != list->pids[i])
			list->pids[kept++] = list->pids[i];
	}
	list->count = kept;
}
