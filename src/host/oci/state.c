#include "host/oci/state.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/host_fd.h"
#include "host/oci/sandbox_client.h"
#include "host/oci/schema.h"
#include "host/snapshot/files.h"
#include "host/state/files.h"
#include "host/state/listing.h"

#define STATE_VERSION 1
#define STATE_FILE "state.json"
#define EXEC_PREFIX "exec."
#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-."

static const char *const status_names[] = {"creating", "created", "running", "paused", "stopped"};

const char *status_name(enum container_status status)
{
	return status_names[status];
}

bool container_id_valid(const char *id)
{
	size_t length = strlen(id);

	return length > 0 && length < CONTAINER_ID_BYTES && strspn(id, ID_CHARACTERS) == length &&
	       strcmp(id, ".") != 0 && strcmp(id, "..") != 0;
}

static int open_directory(const char *root, const char *id, bool create, bool locked,
			  struct container_state *state, struct error *error)
{
	*state = (struct container_state){string_copy(root), string_copy(id), .directory = -1};
	if (!container_id_valid(id))
		return error_set(error, -EINVAL,
				 "invalid container id \"%.300s\": use 1 to %d letters, digits "
				 "and _+-.",
				 id, CONTAINER_ID_BYTES - 1);

	AUTO(string) char *path = string_format("%s/%s/", root, id);
	for (struct stat status = {0}; status.st_nlink == 0;) {
		fd_drop(&state->directory);
		if (create)
			make_directories(path, 0700);
		if (create && mkdir(path, 0700) < 0 && errno != EEXIST)
			return error_from_errno(error, "--root: cannot make %s", path);
		state->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (state->directory < 0 && errno == ENOENT)
			return error_set(error, -ENOENT, "container does not exist: %s", id);
		/* It may have been deleted while we waited for the lock. */
		if (state->directory < 0 || (locked && flock(state->directory, LOCK_EX) < 0) ||
		    fstat(state->directory, &status) < 0)
			return error_from_errno(error, "--root: cannot open %s", path);
	}
	return 0;
}

int state_create(const char *root, const char *id, struct container_state *state,
		 struct error *error)
{
	TRY(open_directory(root, id, true, true, state, error));
	if (faccessat(state->directory, STATE_FILE, F_OK, 0) == 0)
		return error_set(error, -EEXIST, "container with id %s already exists", id);
	return 0;
}

static int unpack(json_t *stored, struct container_state *state, struct error *error)
{
	const char *status, *bundle, *rootfs, *created, *sandbox_id;
	int has_cgroup, systemd_cgroup;
	json_int_t start_time;
	json_error_t cause;

	TRY(json_check_version(stored, STATE_VERSION, error));
	if (json_unpack_ex(stored, &cause, 0, "{ss si sI ss ss ss ss sb sb sO}", "status", &status,
			   "pid", &state->monitor.pid, "pidStartTime", &start_time, "bundle",
			   &bundle, "rootfs", &rootfs, "created", &created, "sandbox", &sandbox_id,
			   "cgroup", &has_cgroup, "systemdCgroup", &systemd_cgroup, "config",
			   &state->config) < 0)
		return error_set(error, -EINVAL, "%s", cause.text);
	while (state->status < STATUS_STOPPED && strcmp(status, status_names[state->status]) != 0)
		state->status++;
	state->monitor.start_time = start_time;
	state->bundle = string_copy(bundle);
	state->rootfs = string_copy(rootfs);
	state->created = string_copy(created);
	state->sandbox_id = string_copy(sandbox_id);
	if (json_text_at(stored, "policy"))
		state->policy = string_copy(json_text_at(stored, "policy"));
	state->has_cgroup = has_cgroup;
	state->systemd_cgroup = systemd_cgroup;
	return 0;
}

static bool is_being_created(const struct container_state *state)
{
	AUTO(fd) int probe = openat(state->directory, ".", O_RDONLY | O_CLOEXEC);

	return state->status == STATUS_CREATING && flock(probe, LOCK_SH | LOCK_NB) < 0;
}

int state_load(const char *root, const char *id, bool locked, struct container_state *state,
	       struct error *error)
{
	AUTO(json) json_t *stored = NULL;
	struct error cause;

	TRY(open_directory(root, id, false, locked, state, error));

	AUTO(string) char *path = string_format("%s/%s/" STATE_FILE, root, id);
	AUTO(fd) int fd = openat(state->directory, STATE_FILE, O_RDONLY | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT)
		return error_set(error, -ENOENT, "container does not exist: %s", id);
	if (fd < 0)
		return error_from_errno(error, "%s", path);
	TRY(json_read_fd(fd, path, &stored, error));

	int result = unpack(stored, state, &cause);
	if (result < 0)
		return error_set(error, result, "%s: %s", path, cause.message);
	if (!host_process_is_alive(state->monitor) && (locked || !is_being_created(state)))
		state->status = STATUS_STOPPED;
	return 0;
}

int state_save(const struct container_state *state, struct error *error)
{
	AUTO(json)
	json_t *stored = json_pack(
		"{si ss si sI ss ss ss ss ss* sb sb sO}", "version", STATE_VERSION, "status",
		status_names[state->status], "pid", state->monitor.pid, "pidStartTime",
		(json_int_t)state->monitor.start_time, "bundle", state->bundle, "rootfs",
		state->rootfs, "created", state->created, "sandbox", state->sandbox_id, "policy",
		state->policy, "cgroup", state->has_cgroup, "systemdCgroup", state->systemd_cgroup,
		"config", state->config);

	if (!stored)
		return error_set(error, -EINVAL,
				 "the paths of a bundle and its root must be UTF-8");

	int result = write_json_atomically(state->directory, STATE_FILE, stored);
	if (result < 0)
		return error_set(error, result, "cannot write %s/%s/" STATE_FILE ": %s",
				 state->root, state->id, errno_text(result));
	return 0;
}

void state_unlock(const struct container_state *state)
{
	flock(state->directory, LOCK_UN);
}

bool state_lock_again(const struct container_state *state)
{
	struct stat status;

	flock(state->directory, LOCK_EX);
	return fstat(state->directory, &status) < 0 || status.st_nlink > 0;
}

/* Under a mistaken --root, the directory may be someone else's. */
static bool is_our_file(const char *name)
{
	return strncmp(name, EXEC_PREFIX, strlen(EXEC_PREFIX)) == 0 ||
	       strcmp(name, CONTROL_SOCKET) == 0 || strcmp(name, NETWORK_SOCKET) == 0 ||
	       strcmp(name, "." STATE_FILE ".new") == 0;
}

int state_remove(const struct container_state *state, struct error *error)
{
	AUTO(string) char *path = string_format("%s/%s", state->root, state->id);
	AUTO(listing) DIR *listing = listing_open_at(state->directory, ".");

	LISTING_EACH(name, listing) {
		if (is_our_file(name) || id_in_name(PAGES_PREFIX, name))
			unlinkat(state->directory, name, 0);
	}
	unlinkat(state->directory, STATE_FILE, 0);
	if (state->directory >= 0 && rmdir(path) < 0 && errno != ENOENT)
		return error_from_errno(error, "cannot remove %s", path);
	return 0;
}

void container_state_cleanup(struct container_state *state)
{
	if (state->id)
		fd_cleanup(&state->directory);
	free(state->root);
	free(state->id);
	free(state->bundle);
	free(state->rootfs);
	free(state->created);
	free(state->sandbox_id);
	free(state->policy);
	json_decref(state->config);
	*state = (struct container_state){0};
}

int state_list_ids(const char *root, struct string_list *ids, struct error *error)
{
	struct dirent **entries;
	int count = scandir(root, &entries, NULL, alphasort);

	if (count < 0)
		return errno == ENOENT ? 0 : error_from_errno(error, "--root %s", root);
	for (int i = 0; i < count; i++) {
		if (container_id_valid(entries[i]->d_name))
			string_list_add(ids, string_copy(entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
	return 0;
}

json_t *state_to_oci(const struct container_state *state)
{
	return json_pack("{ss ss si ss ss ss ss sO*}", "ociVersion", OCI_VERSION, "id", state->id,
			 "pid", state->status == STATUS_STOPPED ? 0 : state->monitor.pid, "status",
			 status_names[state->status], "bundle", state->bundle, "rootfs",
			 state->rootfs, "created", state->created, "annotations",
			 json_at(state->config, "annotations"));
}

int state_open_cgroup(const struct container_state *state, struct cgroup *group,
		      struct error *error)
{
	if (!state->has_cgroup)
		return error_set(error, -ENOTSUP,
				 "container %s has no cgroup: it was made with --ignore-cgroups",
				 state->id);
	return cgroup_open(group, CGROUP_ROOT, json_text_at(state->config, "linux.cgroupsPath"),
			   state->id, state->systemd_cgroup, error);
}

size_t state_live_execs(const struct container_state *state, struct host_process **execs)
{
	AUTO(listing) DIR *listing = listing_open_at(state->directory, ".");
	size_t count = 0;

	*execs = NULL;
	LISTING_EACH(name, listing) {
		struct host_process exec;
		char *end;

		if (strncmp(name, EXEC_PREFIX, strlen(EXEC_PREFIX)) != 0)
			continue;
		exec.pid = (pid_t)strtol(name + strlen(EXEC_PREFIX), &end, 10);
		exec.start_time = *end ? strtoull(end + 1, NULL, 10) : 0;
		if (!host_process_is_alive(exec)) {
			unlinkat(state->directory, name, 0);
			continue;
		}
		*execs = must_have(reallocarray(*execs, count + 1, sizeof(exec)));
		(*execs)[count++] = exec;
	}
	return count;
}

int state_add_exec(const struct container_state *state, pid_t pid, struct error *error)
{
	AUTO(string)
	char *name = string_format(EXEC_PREFIX "%d.%" PRIu64, pid, host_process_of(pid).start_time);
	struct host_process *earlier;

	/* This forgets those that have ended: health checks would pile them up. */
	state_live_execs(state, &earlier);
	free(earlier);
	if (mknodat(state->directory, name, S_IFREG | 0600, 0) < 0)
		return error_from_errno(error, "cannot write in %s/%s", state->root, state->id);
	return 0;
}
