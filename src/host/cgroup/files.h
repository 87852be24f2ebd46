/* The files of a group. Private to this folder. */
#pragma once

#include "host/cgroup/cgroup.h"

/* The group's directory for a controller. Under v2 all controllers share one. */
char *cgroup_directory(const struct cgroup *group, const char *controller);
/* The path of a file such as "memory.max", whose name begins with its controller's. */
char *cgroup_file(const struct cgroup *group, const char *name);

/* The text without its last newline, or NULL. */
char *cgroup_read(const char *directory, const char *name);
int cgroup_write(const char *directory, const char *name, const char *value);
bool cgroup_file_exists(const char *directory, const char *name);

/* Whether `word` stands in `list`, between spaces or newlines. `list` may be NULL. */
bool cgroup_list_has(const char *list, const char *word);

/* Offers the children of a v2 group each controller that it has, or takes each back. */
void cgroup_set_subtree_control(const char *directory, bool enable);

/* Sleeps a little. Returns false instead once `*waited_ms`, at first 0, has reached the limit. */
bool cgroup_keep_waiting(unsigned *waited_ms, unsigned limit_ms);
