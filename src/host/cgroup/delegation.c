#include "host/cgroup/delegation.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/text.h"
#include "host/cgroup/files.h"
#include "host/cgroup/settings.h"

#define LAUNCHER_LEAF "sentry-launcher"
#define SHARED_LEAF "sentry-service"

static char *own_v2_path(void)
{
	AUTO(string) char *lines = cgroup_read("/proc/self", "cgroup");

	for (char *rest = lines; rest;) {
		const char *line = strsep(&rest, "\n");

		if (has_prefix(line, "0::/"))
			return string_copy(line + (line[4] ? 3 : 4));
	}
	return NULL;
}

/* Root can write to any group, so for root only systemd's mark, or being at the top, counts. */
static bool is_delegated(const char *directory, const char *path)
{
	if (access(directory, W_OK) < 0)
		return false;
	return geteuid() != 0 || !*path || getxattr(directory, "trusted.delegate", NULL, 0) > 0;
}

static bool has_controllers(const char *directory, const struct cgroup_limits *limits)
{
	AUTO(string) char *available = cgroup_read(directory, "cgroup.controllers");
	AUTO(string_list) struct string_list settings = {0};
	struct error unused;

	if (!available || cgroup_settings(limits, true, &settings, &unused) < 0)
		return false;
	for (size_t i = 0; i < settings.count; i++) {
		*strchrnul(settings.items[i], '.') = '\0';
		if (!cgroup_list_has(available, settings.items[i]))
			return false;
	}
	return true;
}

/* The launcher of a named sandbox starts beside the command that created it, which soon exits. */
static bool parent_is_this_program(void)
{
	AUTO(string) char *path = string_format("/proc/%d/exe", getppid());
	struct stat its, ours;

	return stat(path, &its) == 0 && stat("/proc/self/exe", &ours) == 0 &&
	       its.st_dev == ours.st_dev && its.st_ino == ours.st_ino;
}

/* Gives false if the group has any member but this process and its creator. */
static bool list_own_members(const char *directory, struct string_list *own)
{
	AUTO(string) char *members = cgroup_read(directory, "cgroup.procs");

	for (char *rest = members; rest;) {
		const char *member = strsep(&rest, "\n");
		long pid = strtol(member, NULL, 10);

		if (pid != getpid() && (pid != getppid() || !parent_is_this_program()))
			return false;
		string_list_add(own, string_copy(member));
	}
	return members != NULL;
}

/* Only the host's root group may both hold processes and pass controllers to its children. */
static bool step_into_leaf(const char *directory, const char *name)
{
	AUTO(string) char *leaf = string_format("%s/%s", directory, name);
	AUTO(string_list) struct string_list own = {0};

	if (!list_own_members(directory, &own) || mkdir(leaf, 0755) < 0)
		return false;
	for (size_t i = 0; i < own.count; i++) {
		if (cgroup_write(leaf, "cgroup.procs", own.items[i]) < 0) {
			rmdir(leaf);
			return false;
		}
	}
	return true;
}

void cgroup_step_out_of_leaf(const struct cgroup *group)
{
	AUTO(string) char *directory = cgroup_directory(group, "");

	*strrchr(directory, '/') = '\0';
	AUTO(string) char *leaf = string_format("%s/" LAUNCHER_LEAF, directory);
	cgroup_set_subtree_control(directory, false);
	if (cgroup_write(directory, "cgroup.procs", "0") == 0)
		rmdir(leaf);
}

int cgroup_check_delegation(const char *root, const struct cgroup_limits *limits,
			    size_t own_processes, struct error *error)
{
	AUTO(string) char *own = own_v2_path();
	AUTO(string) char *directory = string_format("%s%s", root, own ? own : "");
	AUTO(string) char *members = cgroup_read(directory, "cgroup.procs");
	size_t count = 0;

	if (!own || !has_controllers(directory, limits))
		return error_set(error, -ENOTSUP, "%s is no cgroup v2 with the needed controllers",
				 directory);
	if (!is_delegated(directory, own))
		return error_set(error, -EACCES, "%s is not delegated to this user", directory);
	for (char *rest = members; rest; strsep(&rest, "\n"))
		count++;
	if (count > own_processes && cgroup_file_exists(directory, "cgroup.type"))
		return error_set(error, -EBUSY, "other processes share %s", directory);
	return 0;
}

/* If `own` is a shared leaf, cuts it to the delegated group above, and returns true. */
static bool leave_shared_leaf(char *own)
{
	char *name = own ? strrchr(own, '/') : NULL;
	bool is_shared = name && strcmp(name + 1, SHARED_LEAF) == 0;

	if (is_shared)
		*name = '\0';
	return is_shared;
}

static char *delegated_path(const char *own)
{
	return string_format("%s/sentry-%d", own, getpid());
}

char *cgroup_foresee_delegated_path(void)
{
	AUTO(string) char *own = own_v2_path();

	leave_shared_leaf(own);
	return own ? delegated_path(own) : NULL;
}

bool cgroup_open_delegated(struct cgroup *group, const char *root,
			   const struct cgroup_limits *limits)
{
	AUTO(string) char *own = own_v2_path();
	bool is_shared = leave_shared_leaf(own);
	AUTO(string) char *directory = string_format("%s%s", root, own ? own : "");

	*group = (struct cgroup){0};
	if (!own || !has_controllers(directory, limits) || !is_delegated(directory, own))
		return false;

	bool is_host_root = !cgroup_file_exists(directory, "cgroup.type");
	bool must_leave = !is_host_root && !is_shared;
	if (must_leave && !step_into_leaf(directory, LAUNCHER_LEAF))
		return false;
	*group = (struct cgroup){.root = string_copy(root),
				 .path = delegated_path(own),
				 .v2 = true,
				 .delegated = true,
				 .left_own_group = must_leave};
	return true;
}

void cgroup_share_delegated(const char *root)
{
	AUTO(string) char *own = own_v2_path();
	AUTO(string) char *directory = string_format("%s%s", root, own ? own : "");

	/*
	 * systemd could not restart a service whose group is divided and still has sandboxes. It
	 * starts nothing more in a scope.
	 */
	if (own && fnmatch("*.scope", own, 0) == 0 && is_delegated(directory, own) &&
	    step_into_leaf(directory, SHARED_LEAF))
		cgroup_set_subtree_control(directory, true);
}
