/*
 * What is remembered of a container: ROOT/ID/state.json, which is only ever replaced whole. Each
 * thing is recorded before it is made, so whatever a killed command leaves can be found again.
 */
#pragma once

#include "host/cgroup/cgroup.h"
#include "host/state/host_process.h"
#include "host/text/json_reader.h"

#define OCI_VERSION "1.2.0"

enum container_status {
	STATUS_CREATING,
	STATUS_CREATED,
	STATUS_RUNNING,
	STATUS_PAUSED,
	STATUS_STOPPED, /* never stored: it is so once the monitor has gone */
};

struct container_state {
	char *root, *id; /* NULL in a zeroed one */
	int directory;

	enum container_status status;
	struct host_process monitor;
	char *bundle, *rootfs, *created;
	char *sandbox_id; /* its own, unless it has joined a pod */
	char *policy;	  /* the name of the one that it was created under, or NULL */
	bool has_cgroup, systemd_cgroup;
	json_t *config; /* as it was at `create` */
};

bool container_id_valid(const char *id);
const char *status_name(enum container_status status);

/* `state` starts zeroed; clean it up either way. One that is made or `locked` excludes others. */
int state_create(const char *root, const char *id, struct container_state *state,
		 struct error *error);
/* -ENOENT if there is no such container, and -EINVAL if its state is damaged. */
int state_load(const char *root, const char *id, bool locked, struct container_state *state,
	       struct error *error);
int state_save(const struct container_state *state, struct error *error);
void state_unlock(const struct container_state *state);
/* Takes the lock, unless it has it. False if another command has deleted the container meanwhile.
 */
bool state_lock_again(const struct container_state *state);
/* Removes the directory. It also takes a state that failed to load. */
int state_remove(const struct container_state *state, struct error *error);
void container_state_cleanup(struct container_state *state);

/* The ids under `root`, sorted. */
int state_list_ids(const char *root, struct string_list *ids, struct error *error);
/* The object that the runtime specification defines. */
json_t *state_to_oci(const struct container_state *state);
/* -ENOTSUP if the container was made with --ignore-cgroups. */
int state_open_cgroup(const struct container_state *state, struct cgroup *group,
		      struct error *error);

/* The monitors of `exec`. Free the array. */
int state_add_exec(const struct container_state *state, pid_t pid, struct error *error);
size_t state_live_execs(const struct container_state *state, struct host_process **execs);
