#include "host/oci/namespace_config.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/host_fd.h"
#include "host/oci/id_mappings.h"
#include "host/oci/schema.h"

/* The pod's id if the annotations say that this is its "sandbox", or a "container" of it. */
static const char *pod_of(const json_t *config, const char *role)
{
	static const char *const marks[][2] = {
		{"io.kubernetes.cri.container-type", "io.kubernetes.cri.sandbox-id"},
		{"io.kubernetes.cri-o.ContainerType", "io.kubernetes.cri-o.SandboxID"},
	};
	const json_t *annotations = json_at(config, "annotations");

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		const char *type = json_string_value(json_object_get(annotations, marks[i][0]));

		if (type && strcmp(type, role) == 0)
			return json_string_value(json_object_get(annotations, marks[i][1]));
	}
	return NULL;
}

static bool is_same_file(const char *first, const char *second)
{
	struct stat one, other;

	return stat(first, &one) == 0 && stat(second, &other) == 0 && one.st_dev == other.st_dev &&
	       one.st_ino == other.st_ino;
}

/*
 * CRI-O makes a pod's ipc and uts namespaces first, and gives even its first container their paths.
 * They are new and only for that pod, so the sandbox's own can stand for them.
 */
static bool may_name(const struct bundle *bundle, const char *type, const char *path)
{
	AUTO(string) char *hosts = string_format("/proc/self/ns/%s", type);

	if (strcmp(type, "network") == 0 || bundle->sandbox_id)
		return strcmp(type, "mount") != 0;
	return (strcmp(type, "ipc") == 0 || strcmp(type, "uts") == 0) &&
	       pod_of(bundle->config, "sandbox") && !is_same_file(path, hosts);
}

static const json_t *find_namespace(const json_t *namespaces, const char *type)
{
	JSON_EACH(entry, index, namespaces) {
		if (strcmp(json_string_value(json_at(entry, "type")), type) == 0)
			return entry;
	}
	return NULL;
}

/* Gives its CLONE_ flag, or 0 for another kind of file, which is not opened. */
static int namespace_type_at(const char *path)
{
	struct statfs filesystem;

	TRY(host_result(statfs(path, &filesystem)));
	if (filesystem.f_type != NSFS_MAGIC)
		return 0;

	AUTO(fd) int namespace = (int)TRY(host_result(open(path, O_RDONLY | O_CLOEXEC)));
	return (int)host_result(ioctl(namespace, NS_GET_NSTYPE));
}

static int check_path(const char *path, const char *type, int flag, size_t index,
		      struct error *error)
{
	if (path[0] != '/')
		return error_set(error, -EINVAL,
				 "linux.namespaces[%zu].path: expected an absolute path", index);

	int found = namespace_type_at(path);
	if (found < 0)
		return error_set(error, found, "linux.namespaces[%zu].path: %s: %s", index, path,
				 errno_text(found));
	if (found != flag)
		return error_set(error, -EINVAL,
				 "linux.namespaces[%zu].path: %s is no %s namespace", index, path,
				 type);
	return 0;
}

static int check_namespace(const struct bundle *bundle, const json_t *namespaces, size_t index,
			   struct error *error)
{
	static const struct {
		const char *name;
		int flag;
	} types[] = {
		{"pid", CLONE_NEWPID},	     {"network", CLONE_NEWNET}, {"mount", CLONE_NEWNS},
		{"ipc", CLONE_NEWIPC},	     {"uts", CLONE_NEWUTS},	{"user", CLONE_NEWUSER},
		{"cgroup", CLONE_NEWCGROUP}, {"time", CLONE_NEWTIME},
	};
	const json_t *entry = json_array_get(namespaces, index);
	const char *type = json_string_value(json_at(entry, "type"));
	const char *path = json_text_at(entry, "path");
	size_t known = 0;

	while (known < ARRAY_SIZE(types) && strcmp(types[known].name, type) != 0)
		known++;
	if (known == ARRAY_SIZE(types))
		return error_set(error, -EINVAL,
				 "linux.namespaces[%zu].type: there is no namespace \"%s\"", index,
				 type);
	if (find_namespace(namespaces, type) != entry)
		return error_set(error, -EINVAL, "linux.namespaces[%zu].type: \"%s\" stands twice",
				 index, type);
	if (!path)
		return 0;
	if (!may_name(bundle, type, path))
		return error_set(error, -ENOTSUP,
				 "linux.namespaces[%zu].path: a sandbox cannot join a %s namespace "
				 "outside its pod",
				 index, type);
	return check_path(path, type, types[known].flag, index, error);
}

static bool is_network_of(const struct container_state *state, const char *path)
{
	AUTO(string) char *own = string_format("/proc/%d/ns/net", state->monitor.pid);

	return is_same_file(own, path);
}

/* Two sandboxes cannot have the links of one namespace. */
static bool holds_network(const struct container_state *state, const char *path)
{
	return strcmp(state->id, state->sandbox_id) == 0 && is_network_of(state, path) &&
	       !is_network_of(state, "/proc/self/ns/net");
}

/* Every monitor is in the host's other namespaces, so only the name tells them apart. */
static bool is_named_by(const struct container_state *state, const char *path)
{
	AUTO(string) char *own = string_format("/proc/%d/ns/", state->monitor.pid);

	return strncmp(own, path, strlen(own)) == 0;
}

bool namespace_config_has_own_ipc(const json_t *config)
{
	const json_t *ipc = find_namespace(json_at(config, "linux.namespaces"), "ipc");

	return ipc && !json_text_at(ipc, "path");
}

static bool keeps_ipc_to_itself(const struct container_state *state, const char *path)
{
	return is_named_by(state, path) && strcmp(state->id, state->sandbox_id) != 0 &&
	       namespace_config_has_own_ipc(state->config);
}

struct search {
	const char *root, *path;
	bool (*holds)(const struct container_state *state, const char *path);
};

/* Gives the id of the live container whose namespace is at the path, if there is one. */
static int find_holder(struct search search, char **id, struct error *error)
{
	AUTO(string_list) struct string_list ids = {0};

	if (search.path)
		TRY(state_list_ids(search.root, &ids, error));
	for (size_t i = 0; i < ids.count && !*id; i++) {
		AUTO(container_state) struct container_state state = {0};

		if (state_load(search.root, ids.items[i], false, &state, error) == 0 &&
		    state.status != STATUS_STOPPED && search.holds(&state, search.path))
			*id = string_copy(state.id);
	}
	return 0;
}

/* A later container has the IPC objects of the first, or its own under the default limits. */
static int check_member_ipc(const struct bundle *bundle, const char *root, const json_t *namespaces,
			    struct error *error)
{
	const char *path = json_text_at(find_namespace(namespaces, "ipc"), "path");
	AUTO(string) char *holder = NULL;
	const char *name;
	json_t *value;

	TRY(find_holder((struct search){root, path, keeps_ipc_to_itself}, &holder, error));
	if (holder)
		return error_set(error, -ENOTSUP,
				 "linux.namespaces: %s is not the first container of its sandbox, "
				 "so its own ipc namespace cannot be joined",
				 holder);
	if (!namespace_config_has_own_ipc(bundle->config))
		return 0;
	json_object_foreach(json_at(bundle->config, "linux.sysctl"), name, value) {
		if (fnmatch("kernel?[ms]*", name, 0) == 0 || fnmatch("fs?mqueue*", name, 0) == 0)
			return error_set(
				error, -ENOTSUP,
				"linux.sysctl[\"%s\"]: only the ipc namespace of a sandbox's "
				"first container can be given limits",
				name);
	}
	return 0;
}

/* It would get the namespace of the sandbox that it joins, and not the one that it has named. */
static int check_within_sandbox(const struct bundle *bundle, const char *root,
				const json_t *namespaces, struct error *error)
{
	JSON_EACH(entry, index, namespaces) {
		AUTO(container_state) struct container_state state = {0};
		AUTO(string) char *holder = NULL;

		if (strcmp(json_string_value(json_at(entry, "type")), "network") == 0)
			continue;
		TRY(find_holder((struct search){root, json_text_at(entry, "path"), is_named_by},
				&holder, error));
		if (holder && state_load(root, holder, false, &state, error) == 0 &&
		    strcmp(state.sandbox_id, bundle->sandbox_id) != 0)
			return error_set(error, -ENOTSUP,
					 "linux.namespaces[%zu].path: it is a namespace of %s, "
					 "which is not in the sandbox %.300s",
					 index, holder, bundle->sandbox_id);
	}
	return 0;
}

static int settle_sharing(struct bundle *bundle, const char *root, const json_t *namespaces,
			  struct error *error)
{
	const char *pids = json_text_at(find_namespace(namespaces, "pid"), "path");

	if (!bundle->sandbox_id)
		return 0;
	if (find_namespace(namespaces, "network") && !bundle->network_namespace)
		return error_set(error, -ENOTSUP,
				 "linux.namespaces: a container of a pod cannot have a network of "
				 "its own");
	TRY(check_within_sandbox(bundle, root, namespaces, error));
	TRY(check_member_ipc(bundle, root, namespaces, error));
	TRY(find_holder((struct search){root, pids, is_named_by}, &bundle->pids_owner, error));
	if (pids && !bundle->pids_owner)
		return error_set(error, -ENOTSUP,
				 "linux.namespaces: %.600s is not the pid namespace of a container",
				 pids);
	return 0;
}

int namespace_config_read(struct bundle *bundle, const char *root, bool needs_network,
			  struct error *error)
{
	const json_t *namespaces = json_at(bundle->config, "linux.namespaces");
	const char *const never_shared[] = {"pid", "ipc", needs_network ? "network" : "pid"};
	const char *pod = pod_of(bundle->config, "container");

	bundle->network_namespace = json_text_at(find_namespace(namespaces, "network"), "path");
	if (pod)
		bundle->sandbox_id = string_copy(pod);
	else
		TRY(find_holder((struct search){root, bundle->network_namespace, holds_network},
				&bundle->sandbox_id, error));
	for (size_t i = 0; i < json_array_size(namespaces); i++)
		TRY(check_namespace(bundle, namespaces, i, error));
	/* A configuration that lists none says nothing of sharing, and gets all of its own. */
	for (size_t i = 0; json_array_size(namespaces) && i < ARRAY_SIZE(never_shared); i++) {
		if (!find_namespace(namespaces, never_shared[i]))
			return error_set(error, -ENOTSUP,
					 "linux.namespaces: sharing the host's %s namespace is not "
					 "supported; list one of that type",
					 never_shared[i]);
	}
	TRY(settle_sharing(bundle, root, namespaces, error));
	return id_mappings_read(bundle->config, find_namespace(namespaces, "user"), &bundle->spec,
				error);
}

/* Annotations may come from an image or a pod's author. The path is the engine's own word. */
int namespace_config_check_member(const struct bundle *bundle,
				  const struct container_state *sandbox, struct error *error)
{
	if (!bundle->network_namespace || is_network_of(sandbox, bundle->network_namespace))
		return 0;
	return error_set(
		error, -EPERM,
		"config.json: linux.namespaces: %.600s is not the network of the sandbox %s, "
		"which the annotations name",
		bundle->network_namespace, sandbox->id);
}
