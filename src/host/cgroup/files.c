#include "host/cgroup/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/host_fd.h"

#define LONGEST_PAUSE_MS 50

char *cgroup_directory(const struct cgroup *group, const char *controller)
{
	if (group->v2)
		return string_format("%s%s", group->root, group->path);
	return string_format("%s/%.*s%s", group->root, (int)strcspn(controller, "."), controller,
			     group->path);
}

char *cgroup_file(const struct cgroup *group, const char *name)
{
	AUTO(string) char *directory = cgroup_directory(group, name);

	return string_format("%s/%s", directory, name);
}

char *cgroup_read(const char *directory, const char *name)
{
	AUTO(string) char *path = string_format("%s/%s", directory, name);
	AUTO(string) char *text = NULL;
	FILE *file = fopen(path, "re");
	size_t capacity = 0;

	if (!file)
		return NULL;
	ssize_t length = getdelim(&text, &capacity, '\0', file);
	(void)fclose(file);
	if (length <= 0)
		return string_copy("");
	if (text[length - 1] == '\n')
		text[length - 1] = '\0';
	return TAKE(text);
}

int cgroup_write(const char *directory, const char *name, const char *value)
{
	AUTO(string) char *path = string_format("%s/%s", directory, name);
	AUTO(fd) int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);

	return fd < 0 || write(fd, value, strlen(value)) < 0 ? -errno : 0;
}

bool cgroup_file_exists(const char *directory, const char *name)
{
	AUTO(string) char *path = string_format("%s/%s", directory, name);

	return access(path, F_OK) == 0;
}

bool cgroup_list_has(const char *list, const char *word)
{
	while (list && *list) {
		size_t length = strcspn(list, " \n");

		if (length == strlen(word) && strncmp(list, word, length) == 0)
			return true;
		list += length + strspn(list + length, " \n");
	}
	return false;
}

bool cgroup_keep_waiting(unsigned *waited_ms, unsigned limit_ms)
{
	unsigned pause_ms = MIN(1 + *waited_ms / 4, LONGEST_PAUSE_MS);

	if (*waited_ms >= limit_ms)
		return false;
	usleep(pause_ms * 1000);
	*waited_ms += pause_ms;
	return true;
}

void cgroup_set_subtree_control(const char *directory, bool enable)
{
	AUTO(string) char *available = cgroup_read(directory, "cgroup.controllers");
	AUTO(string) char *enabled = cgroup_read(directory, "cgroup.subtree_control");

	for (char *rest = available; rest && *rest;) {
		const char *controller = strsep(&rest, " ");
		AUTO(string) char *change = string_format("%c%s", enable ? '+' : '-', controller);

		/* If a limit needs one that is refused here, setting that limit says so. */
		if (cgroup_list_has(enabled, controller) != enable)
			(void)cgroup_write(directory, "cgroup.subtree_control", change);
	}
}
