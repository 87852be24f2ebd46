/* create, run and restore. */
#include <string.h>

#include "host/cgroup/oci_resources.h"
#include "host/oci/command.h"
#include "host/oci/hooks.h"
#include "host/oci/lifecycle.h"
#include "host/oci/monitor.h"
#include "host/oci/namespace_config.h"
#include "host/oci/pod_cgroup.h"
#include "host/oci/policy.h"
#include "host/oci/preserved_fds.h"
#include "host/oci/report.h"
#include "host/oci/schema.h"
#include "host/snapshot/open.h"
#include "host/text/timestamp.h"
#include "wire/catalogue.h"

struct creation {
	const struct oci_call *call;
	struct bundle bundle;
	struct cgroup_limits limits;
	struct container_state state;
	struct monitor_handle monitor;
	bool takes_network;
	int preserved_count;
	struct snapshot *snapshot; /* for `restore` */
};

static void creation_cleanup(struct creation *creation)
{
	monitor_handle_cleanup(&creation->monitor);
	container_state_cleanup(&creation->state);
	cgroup_limits_cleanup(&creation->limits);
	bundle_cleanup(&creation->bundle);
}

static int read_network_flag(struct creation *creation, struct error *error)
{
	const char *network = call_value(creation->call, "network") ?: "sandbox";

	creation->takes_network = strcmp(network, "sandbox") == 0;
	if (!creation->takes_network && strcmp(network, "none") != 0)
		return error_set(error, -ENOTSUP,
				 "--network=%s is not supported; expected sandbox or none",
				 network);
	return 0;
}

static int read_platform_flag(struct creation *creation, struct error *error)
{
	const char *name = call_value(creation->call, "platform");

	/* That is runsc's name for its default. */
	if (!name || strcmp(name, "systrap") == 0)
		return 0;
	if (catalogue_check_platform(name, error) < 0)
		return error_set(error, -ENOTSUP, "--platform=%s is not supported; expected %s",
				 name, PLATFORM_CHOICES);
	free(creation->bundle.spec.platform);
	creation->bundle.spec.platform = string_copy(name);
	return 0;
}

static int check_pod(const struct creation *creation, struct error *error)
{
	AUTO(container_state) struct container_state sandbox = {0};
	const char *id = creation->bundle.sandbox_id;

	if (!id)
		return 0;
	if (creation->snapshot)
		return error_set(error, -ENOTSUP, "a container cannot be restored into a pod");
	if (state_load(creation->call->root, id, false, &sandbox, error) < 0 ||
	    sandbox.status == STATUS_STOPPED || strcmp(sandbox.sandbox_id, id) != 0)
		return error_set(
			error, -ESRCH,
			"config.json: annotations: the pod's sandbox %.300s is not running%s", id,
			json_object_get(json_at(creation->bundle.config, "annotations"),
					"io.kubernetes.cri-o.SandboxID")
				? "; CRI-O starts one only with drop_infra_ctr = false"
				: "");
	TRY(namespace_config_check_member(&creation->bundle, &sandbox, error));
	return container_policy_check_member(creation->call, creation->bundle.config,
					     sandbox.policy, error);
}

/* Changes nothing on the host. */
static int read_request(struct creation *creation, struct error *error)
{
	const struct oci_call *call = creation->call;
	struct bundle *bundle = &creation->bundle;

	creation->preserved_count =
		TRY(preserved_fds_count(call_value(call, "preserve-fds"), error));
	TRY(read_network_flag(creation, error));
	TRY(bundle_read(call_value(call, "bundle") ?: ".", call->root, creation->takes_network,
			bundle, error));
	TRY(read_platform_flag(creation, error));
	TRY(container_policy_apply(call, bundle, &creation->takes_network, error));
	bundle->spec.strace = call_switch(call, "strace");
	TRY(cgroup_limits_from_oci(json_at(bundle->config, "linux.resources"), &creation->limits,
				   error));
	pod_cgroup_adjust_limits(bundle->config, &creation->limits);
	return check_pod(creation, error);
}

static void describe(struct creation *creation)
{
	struct container_state *state = &creation->state;
	const struct bundle *bundle = &creation->bundle;
	const char *policy = container_policy_name(creation->call, bundle->config);

	state->policy = policy ? string_copy(policy) : NULL;
	state->bundle = string_copy(bundle->path);
	state->rootfs = string_copy(bundle->spec.view[0].source);
	state->created = timestamp_now();
	state->sandbox_id = string_copy(bundle->sandbox_id ?: state->id);
	state->has_cgroup = !call_switch(creation->call, "ignore-cgroups");
	state->systemd_cgroup = call_switch(creation->call, "systemd-cgroup");
	state->config = json_incref(bundle->config);
}

static int enter_cgroup(const struct creation *creation, struct error *error)
{
	AUTO(cgroup) struct cgroup group = {0};

	if (!creation->state.has_cgroup)
		return 0;
	TRY(state_open_cgroup(&creation->state, &group, error));
	return cgroup_create(&group, &creation->limits, creation->monitor.pid, error);
}

static int bring_up(struct creation *creation, bool detached, struct error *error)
{
	struct container_state *state = &creation->state;
	struct monitor_plan plan = {
		.state = state,
		.process = &creation->bundle.process,
		.bundle = &creation->bundle,
		.takes_network = creation->takes_network,
		.detached = detached,
		.preserved_count = creation->preserved_count,
		.console_socket = call_value(creation->call, "console-socket"),
		.snapshot = creation->snapshot,
	};

	TRY(monitor_fork(&plan, &creation->monitor, error));
	state->monitor = host_process_of(creation->monitor.pid);
	TRY(state_save(state, error));
	TRY(enter_cgroup(creation, error));
	TRY(hooks_run(state, "prestart", error));
	TRY(hooks_run(state, "createRuntime", error));
	TRY(hooks_run(state, "createContainer", error));
	TRY(monitor_load(&creation->monitor, error));
	state->status = STATUS_CREATED;
	TRY(state_save(state, error));
	return monitor_commit(&creation->monitor, call_value(creation->call, "pid-file"), error);
}

static int create_container(struct creation *creation, bool starts, bool detached,
			    struct error *error)
{
	const struct oci_call *call = creation->call;
	struct error later;

	TRY(read_request(creation, error));
	TRY(state_create(call->root, call->arguments.operands[0], &creation->state, error));
	describe(creation);

	int result = bring_up(creation, detached, error);
	if (result == 0 && starts)
		result = container_start(&creation->state, error);
	if (result < 0) {
		monitor_handle_cleanup(&creation->monitor);
		/* The poststart hooks run without the lock. */
		if (state_lock_again(&creation->state) &&
		    container_destroy(&creation->state, &later) < 0)
			report_warning("%s", later.message);
	}
	return result;
}

static int create(const struct oci_call *call, struct error *error)
{
	AUTO(creation) struct creation creation = {call};

	return create_container(&creation, false, true, error);
}

static int start_and_wait(const struct oci_call *call, struct snapshot *snapshot,
			  struct error *error)
{
	AUTO(creation) struct creation creation = {call, .snapshot = snapshot};

	TRY(create_container(&creation, true, call_switch(call, "detach"), error));
	if (call_switch(call, "detach"))
		return 0;

	int status = monitor_wait(&creation.monitor);
	if (!call_switch(call, "keep"))
		TRY(container_delete(call->root, call->arguments.operands[0], true, error));
	return status;
}

static int run(const struct oci_call *call, struct error *error)
{
	return start_and_wait(call, NULL, error);
}

static int restore(const struct oci_call *call, struct error *error)
{
	AUTO(snapshot) struct snapshot snapshot = {0};
	int result, attempts = 0;

	TRY(snapshot_open(call_value(call, "image-path") ?: DEFAULT_IMAGE_PATH, false, &snapshot,
			  error));
	snapshot.source.kind = RESTORE_COPY;
	do
		result = start_and_wait(call, &snapshot, error);
	while (restore_deserves_retry(result, error, &attempts));
	return result;
}

/* Each command takes those from its first on. Those without help change nothing in a sandbox. */
enum {
	FIRST_FLAG_OF_RUN = 1 + ARRAY_SIZE(((const struct flag[]){CRIU_FLAGS})),
	FIRST_FLAG_OF_CREATE = FIRST_FLAG_OF_RUN + 3
};
static const struct flag flags[] = {
	{"--image-path", "DIR", "where the checkpoint is; by default ./" DEFAULT_IMAGE_PATH},
	CRIU_FLAGS,
	{"--detach", NULL, "return once it has started", .letter = 'd'},
	{"--keep", NULL, "do not delete it when it stops"},
	{"--no-subreaper"},
	{"--bundle", "DIR", "the directory of config.json; by default the current one",
	 .letter = 'b'},
	{"--pid-file", "FILE", "write the pid of its process on the host to FILE"},
	{"--console-socket", "PATH", "send the master of its terminal to this Unix socket"},
	{"--preserve-fds", "N", "give it N more descriptors, from 3 on"},
	{"--no-pivot"},
	{"--no-new-keyring"},
	{0},
};

const struct oci_command oci_create = {
	.name = "create",
	.operands = "ID",
	.help = "set up a container from a bundle, ready to start",
	.run = create,
	.min_operands = 1,
	.max_operands = 1,
	.flags = flags + FIRST_FLAG_OF_CREATE,
};

const struct oci_command oci_run = {
	.name = "run",
	.operands = "ID",
	.help = "create and start a container, wait for it, and delete it",
	.run = run,
	.min_operands = 1,
	.max_operands = 1,
	.flags = flags + FIRST_FLAG_OF_RUN,
};

const struct oci_command oci_restore = {
	.name = "restore",
	.operands = "ID",
	.help = "as run, but go on from a checkpoint",
	.run = restore,
	.min_operands = 1,
	.max_operands = 1,
	.flags = flags,
};
