/* start, kill, pause, resume and delete. */
#include "host/oci/lifecycle.h"

#include <signal.h>
#include <string.h>

#include "base/linux_constants.h"
#include "host/oci/command.h"
#include "host/oci/hooks.h"
#include "host/oci/monitor.h"
#include "host/oci/report.h"
#include "host/oci/sandbox_client.h"
#include "host/oci/schema.h"

static int run_hooks_or_stop(const struct container_state *state, const char *stage,
			     struct error *error)
{
	int result = hooks_run(state, stage, error);

	if (result < 0)
		monitor_end(state->monitor, &(struct error){0});
	return result;
}

static int change_status(struct container_state *state, const char *verb,
			 enum container_status from, enum container_status to, struct error *error)
{
	if (state->status == STATUS_STOPPED)
		return error_set(error, -ESRCH, "cannot %s %s: container not running", verb,
				 state->id);
	if (state->status != from)
		return error_set(error, -EINVAL, "cannot %s %s: it is %s, not %s", verb, state->id,
				 status_name(state->status), status_name(from));
	if (from == STATUS_CREATED && strcmp(state->id, state->sandbox_id) == 0)
		TRY(container_take_network(state, error));
	if (from == STATUS_CREATED)
		TRY(run_hooks_or_stop(state, "startContainer", error));

	AUTO(string) char *directory = container_sandbox_directory(state);
	TRY(sandbox_ask(directory, to == STATUS_PAUSED ? REQUEST_PAUSE : REQUEST_RESUME, state->id,
			error));
	state->status = to;
	return state_save(state, error);
}

/* The specification asked for only a warning until its version 1.3. */
static bool needs_poststart_to_succeed(const json_t *config)
{
	return strverscmp(json_text_at(config, "ociVersion"), "1.3") >= 0;
}

int container_start(struct container_state *state, struct error *error)
{
	TRY(change_status(state, "start", STATUS_CREATED, STATUS_RUNNING, error));
	state_unlock(state);
	if (needs_poststart_to_succeed(state->config))
		return run_hooks_or_stop(state, "poststart", error);
	hooks_run_regardless(state, "poststart");
	return 0;
}

static int start(const struct oci_call *call, struct error *error)
{
	AUTO(container_state) struct container_state state = {0};

	TRY(state_load(call->root, call->arguments.operands[0], true, &state, error));
	return container_start(&state, error);
}

static int pause_container(const struct oci_call *call, struct error *error)
{
	AUTO(container_state) struct container_state state = {0};

	TRY(state_load(call->root, call->arguments.operands[0], true, &state, error));
	return change_status(&state, "pause", STATUS_RUNNING, STATUS_PAUSED, error);
}

static int resume_container(const struct oci_call *call, struct error *error)
{
	AUTO(container_state) struct container_state state = {0};

	TRY(state_load(call->root, call->arguments.operands[0], true, &state, error));
	return change_status(&state, "resume", STATUS_PAUSED, STATUS_RUNNING, error);
}

static int parse_signal(const char *text, struct error *error)
{
	const char *name = strncasecmp(text, "SIG", strlen("SIG")) ? text : text + strlen("SIG");
	char *end;
	long number = strtol(text, &end, 10);

	if (end != text && !*end && (number == 0 || signal_valid(number)))
		return (int)number;
	for (int signal = 1; signal < FIRST_REALTIME_SIGNAL; signal++) {
		if (strcasecmp(name, sigabbrev_np(signal)) == 0)
			return signal;
	}
	return error_set(error, -EINVAL, "unknown signal \"%s\"", text);
}

static int kill_container(const struct oci_call *call, struct error *error)
{
	AUTO(container_state) struct container_state state = {0};
	int signal = TRY(parse_signal(call->arguments.operands[1] ?: "TERM", error));

	TRY(state_load(call->root, call->arguments.operands[0], false, &state, error));
	if (state.status == STATUS_CREATING)
		return error_set(error, -EBUSY, "cannot signal %s: it is still being created",
				 state.id);

	int result = monitor_signal(state.monitor, signal, call_switch(call, "all"));
	if (result == -ESRCH)
		return error_set(error, result, "container not running");
	if (result < 0)
		return error_set(error, result, "cannot signal %s: %s", state.id,
				 errno_text(result));
	return 0;
}

static int end_processes(const struct container_state *state, struct error *error)
{
	struct host_process *execs;
	int result = monitor_end(state->monitor, error);

	for (size_t i = state_live_execs(state, &execs); result == 0 && i-- > 0;)
		result = monitor_end(execs[i], error);
	free(execs);
	return result;
}

int container_destroy(struct container_state *state, struct error *error)
{
	AUTO(cgroup) struct cgroup group = {0};

	TRY(end_processes(state, error));
	/* A name that cannot be opened never had a group. */
	if (state_open_cgroup(state, &group, error) == 0)
		TRY(cgroup_remove(&group, error));
	state->status = STATUS_STOPPED;
	TRY(state_remove(state, error));
	state_unlock(state);
	hooks_run_regardless(state, "poststop");
	return 0;
}

/* A command that holds the lock may be waiting for this container. */
static int end_without_lock(const char *root, const char *id, struct error *error)
{
	AUTO(container_state) struct container_state state = {0};

	return state_load(root, id, false, &state, error) < 0 ? 0
							      : monitor_end(state.monitor, error);
}

int container_delete(const char *root, const char *id, bool force, struct error *error)
{
	AUTO(container_state) struct container_state state = {0};

	if (force)
		TRY(end_without_lock(root, id, error));

	int result = state_load(root, id, true, &state, error);
	if (force && result == -EINVAL && state.directory >= 0)
		report_warning("%s; removing it", error->message);
	else if (!force || result != -ENOENT)
		TRY(result);
	if (result < 0)
		return state_remove(&state, error);
	if (state.status == STATUS_RUNNING || state.status == STATUS_PAUSED)
		return error_set(
			error, -EBUSY,
			"cannot delete container %s that is not stopped: it is %s; kill it "
			"first, or use --force",
			id, status_name(state.status));
	return container_destroy(&state, error);
}

static int delete_container(const struct oci_call *call, struct error *error)
{
	return container_delete(call->root, call->arguments.operands[0], call_switch(call, "force"),
				error);
}

static const struct flag kill_flags[] = {
	{"--all", NULL, "signal every process of the container", .letter = 'a'},
	{0},
};

static const struct flag delete_flags[] = {
	{"--force", NULL, "kill it first; it is no error if it does not exist", .letter = 'f'},
	{0},
};

const struct oci_command oci_start = {
	.name = "start",
	.operands = "ID",
	.help = "run the program of a container that has been created",
	.run = start,
	.min_operands = 1,
	.max_operands = 1,
};

const struct oci_command oci_kill = {
	.name = "kill",
	.operands = "ID [SIGNAL]",
	.help = "signal a container's first process, by default with TERM",
	.run = kill_container,
	.min_operands = 1,
	.max_operands = 2,
	.flags = kill_flags,
};

const struct oci_command oci_pause = {
	.name = "pause",
	.operands = "ID",
	.help = "hold every process of a container still",
	.run = pause_container,
	.min_operands = 1,
	.max_operands = 1,
};

const struct oci_command oci_resume = {
	.name = "resume",
	.operands = "ID",
	.help = "let a paused container go on",
	.run = resume_container,
	.min_operands = 1,
	.max_operands = 1,
};

const struct oci_command oci_delete = {
	.name = "delete",
	.operands = "ID",
	.help = "remove a container that has stopped",
	.run = delete_container,
	.min_operands = 1,
	.max_operands = 1,
	.flags = delete_flags,
};
