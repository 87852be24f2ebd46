#include "host/cgroup/cgroup.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path_text.h"
#include "host/cgroup/delegation.h"
#include "host/cgroup/files.h"
#include "host/cgroup/settings.h"
#include "host/cgroup/systemd.h"

#define EMPTYING_LIMIT_MS 5000

/* Those that we set, and those where engines look for a container's processes and figures. */
static const char *const v1_hierarchies[] = {
	"systemd", "unified", "memory",	 "cpu",	    "cpuacct", "cpuset",     "pids",
	"blkio",   "devices", "freezer", "hugetlb", "net_cls", "perf_event",
};

/* The mount points of the host's hierarchies. Two may be links to one. */
static void list_hierarchies(const struct cgroup *group, struct string_list *mounts)
{
	if (group->v2)
		string_list_add(mounts, string_copy(group->root));
	for (size_t i = 0; i < ARRAY_SIZE(v1_hierarchies) && !group->v2; i++) {
		AUTO(string) char *mount = string_format("%s/%s", group->root, v1_hierarchies[i]);

		if (cgroup_file_exists(mount, "cgroup.procs"))
			string_list_add(mounts, TAKE(mount));
	}
}

void cgroup_cleanup(struct cgroup *group)
{
	free(group->root);
	free(group->path);
	free(group->unit);
	free(group->slice);
	*group = (struct cgroup){0};
}

static int locate(struct cgroup *group, const char *name, struct error *error)
{
	group->path = path_normalized("/", name);
	if (strcmp(group->path, "/") == 0)
		return error_set(error, -EINVAL, "linux.cgroupsPath: \"%s\" is the root cgroup",
				 name);
	return 0;
}

int cgroup_open(struct cgroup *group, const char *root, const char *name, const char *id,
		bool systemd, struct error *error)
{
	AUTO(string) char *fallback = string_format(systemd ? ":runsc-c:%s" : "runsc-c-%s", id);

	if (!name || !*name)
		name = fallback;
	*group = (struct cgroup){.root = string_copy(root),
				 .v2 = cgroup_file_exists(root, "cgroup.controllers")};

	int result = systemd ? systemd_locate(group, name, error) : locate(group, name, error);
	if (result < 0)
		cgroup_cleanup(group);
	return result;
}

/* A new v1 cpuset is empty, and takes no process until it is filled. */
static void inherit_cpuset(const char *parent, const char *directory, const char *file)
{
	AUTO(string) char *own = cgroup_read(directory, file);
	AUTO(string) char *inherited = own && !*own ? cgroup_read(parent, file) : NULL;

	if (inherited)
		(void)cgroup_write(directory, file, inherited);
}

static int make_directories(const struct cgroup *group, const char *mount, struct error *error)
{
	for (const char *end = group->path; *end;) {
		AUTO(string)
		char *parent =
			string_format("%s%.*s", mount, (int)(end - group->path), group->path);

		end = strchrnul(end + 1, '/');
		AUTO(string)
		char *directory =
			string_format("%s%.*s", mount, (int)(end - group->path), group->path);
		if (mkdir(directory, 0755) < 0 && errno != EEXIST)
			return error_from_errno(error, "cannot create the cgroup %s", directory);
		if (!group->v2) {
			inherit_cpuset(parent, directory, "cpuset.cpus");
			inherit_cpuset(parent, directory, "cpuset.mems");
		} else if (!group->unit && (!group->delegated || !*end)) {
			cgroup_set_subtree_control(parent, true);
		}
	}
	return 0;
}

static int make_group(const struct cgroup *group, struct error *error)
{
	AUTO(string_list) struct string_list mounts = {0};

	list_hierarchies(group, &mounts);
	if (mounts.count == 0)
		return error_set(error, -ENODEV, "no cgroup hierarchy is mounted at %s",
				 group->root);
	for (size_t i = 0; i < mounts.count; i++)
		TRY(make_directories(group, mounts.items[i], error));
	return 0;
}

int cgroup_join(const struct cgroup *group, pid_t pid, struct error *error)
{
	AUTO(string_list) struct string_list mounts = {0};
	AUTO(string) char *number = string_format("%d", pid);

	list_hierarchies(group, &mounts);
	for (size_t i = 0; i < mounts.count; i++) {
		AUTO(string) char *directory = string_format("%s%s", mounts.items[i], group->path);
		int result = cgroup_write(directory, "cgroup.procs", number);

		/* A user's login session lies outside the tree that the user may move things in. */
		if (result == -EACCES && group->user_manager)
			return systemd_join_scope(group, pid, error);
		if (result < 0 && result != -ENOENT)
			return error_set(error, result, "cannot join the cgroup %s: %s", directory,
					 errno_text(result));
	}
	return 0;
}

/* Its number in the innermost PID namespace that it is in, or 0 if that is our own. */
static long inner_pid(const char *pid)
{
	AUTO(string) char *directory = string_format("/proc/%s", pid);
	AUTO(string) char *status = cgroup_read(directory, "status");
	char *line = status ? strstr(status, "\nNSpid:\t") : NULL;

	if (!line)
		return 0;
	line += strlen("\nNSpid:\t");
	*strchrnul(line, '\n') = '\0';
	return strchr(line, '\t') ? strtol(strrchr(line, '\t'), NULL, 10) : 0;
}

pid_t cgroup_find_member(const struct cgroup *group, pid_t inner)
{
	AUTO(string) char *directory = cgroup_directory(group, "memory");
	AUTO(string) char *members = cgroup_read(directory, "cgroup.procs");

	if (!members)
		return -ENOENT;
	for (char *rest = members; rest && *rest;) {
		const char *pid = strsep(&rest, "\n");

		if (inner_pid(pid) == inner)
			return (pid_t)strtol(pid, NULL, 10);
	}
	return -ESRCH;
}

static bool is_forbidden(int result)
{
	return result == -EACCES || result == -EPERM || result == -EROFS || result == -ENODEV;
}

int cgroup_create(const struct cgroup *group, const struct cgroup_limits *limits, pid_t pid,
		  struct error *error)
{
	AUTO(string_list) struct string_list settings = {0};

	TRY(cgroup_settings(limits, group->v2, &settings, error));
	if (group->unit)
		TRY(systemd_start_scope(group, limits, pid, error));

	int result = make_group(group, error);
	if (is_forbidden(result) && settings.count == 0)
		return 0;
	if (is_forbidden(result)) {
		struct error cause = *error;

		return error_set(error, result,
				 "%s, so %s cannot be set; --ignore-cgroups runs "
				 "without limits",
				 cause.message, settings.items[0]);
	}
	TRY(result);
	TRY(cgroup_write_settings(group, &settings, error));
	return cgroup_join(group, pid, error);
}

/* Takes the word at `index` of a file, unless `*value` is set. */
static void keep_current(const struct cgroup *group, const char *file, int index, int64_t *value)
{
	AUTO(string) char *directory = cgroup_directory(group, file);
	AUTO(string) char *text = *value == 0 ? cgroup_read(directory, file) : NULL;
	const char *word = text && index > 0 ? strchr(text, ' ') : text;

	if (word)
		*value = strtoll(word, NULL, 10) ?: CGROUP_UNLIMITED;
}

int cgroup_update(const struct cgroup *group, const struct cgroup_limits *limits,
		  struct error *error)
{
	AUTO(string_list) struct string_list settings = {0};
	struct cgroup_limits whole = *limits;
	int64_t used = 0;

	/* v1 refuses such a limit by itself. v2 would kill to meet it. */
	if (limits->checks_memory_use && group->v2)
		keep_current(group, "memory.current", 0, &used);
	if (limits->memory > 0 && limits->memory < used)
		return error_set(
			error, -EBUSY,
			"linux.resources.memory.limit: it is below the %lld bytes that are in use",
			(long long)used);
	/* These are set in pairs, and a change may name only one of the two. */
	if (whole.cpu_quota != 0 || whole.cpu_period != 0) {
		keep_current(group, group->v2 ? "cpu.max" : "cpu.cfs_quota_us", 0,
			     &whole.cpu_quota);
		keep_current(group, group->v2 ? "cpu.max" : "cpu.cfs_period_us", group->v2,
			     &whole.cpu_period);
	}
	if (whole.memory_and_swap > 0 && group->v2)
		keep_current(group, "memory.max", 0, &whole.memory);
	TRY(cgroup_settings(&whole, group->v2, &settings, error));
	if (group->unit)
		TRY(systemd_set_limits(group, &whole, error));
	return cgroup_write_settings(group, &settings, error);
}

/* A process stays in its group until the host has freed its memory. */
static int remove_directory(const char *directory, unsigned *waited, struct error *error)
{
	/* A read-only hierarchy says EROFS even of a group that was never made. */
	while (access(directory, F_OK) == 0 && rmdir(directory) < 0 && errno != ENOENT) {
		if (errno != EBUSY)
			return error_from_errno(error, "cannot remove the cgroup %s", directory);
		if (!cgroup_keep_waiting(waited, EMPTYING_LIMIT_MS))
			return error_set(error, -EBUSY, "the cgroup %s is still in use", directory);
	}
	return 0;
}

int cgroup_remove(const struct cgroup *group, struct error *error)
{
	AUTO(string_list) struct string_list mounts = {0};
	unsigned waited = 0;

	list_hierarchies(group, &mounts);
	for (size_t i = 0; i < mounts.count; i++) {
		AUTO(string) char *directory = string_format("%s%s", mounts.items[i], group->path);
		int result = remove_directory(directory, &waited, error);

		/* Then the group is shared, or was never ours; neither should stop a deletion. */
		if (result == -EBUSY || is_forbidden(result)) {
			log_message("%s", error->message);
			return 0;
		}
		TRY(result);
	}
	if (group->unit)
		systemd_stop_scope(group);
	if (group->left_own_group)
		cgroup_step_out_of_leaf(group);
	return 0;
}
