/* exec: one more process in a container. Flags only edit a `process` object, as create has. */
#include <string.h>

#include "host/oci/command.h"
#include "host/oci/engine_json.h"
#include "host/oci/monitor.h"
#include "host/oci/preserved_fds.h"
#include "host/oci/schema.h"
#include "host/oci/security_labels.h"
#include "host/text/capability_names.h"

static int append_text(json_t *object, const char *key, const char *text, struct error *error)
{
	if (!json_at(object, key))
		json_object_set_new(object, key, json_array());
	if (json_array_append_new(json_at(object, key), json_string(text)) < 0)
		return error_set(error, -EINVAL, "process.%s: it must be UTF-8", key);
	return 0;
}

static json_t *object_at(json_t *object, const char *key)
{
	if (!json_at(object, key))
		json_object_set_new(object, key, json_object());
	return json_at(object, key);
}

/* Leaves `*end` after the digits. NULL if there are none. */
static json_t *parse_id(const char *text, char **end)
{
	json_int_t id = strtoll(text, end, 10);

	return *end == text ? NULL : json_integer(id);
}

static int edit_user(const struct oci_call *call, json_t *user, struct error *error)
{
	const char *given = call_value(call, "user");
	char *end;

	if (given &&
	    (json_object_set_new(user, "uid", parse_id(given, &end)) < 0 ||
	     (*end == ':' && json_object_set_new(user, "gid", parse_id(end + 1, &end)) < 0) ||
	     *end))
		return error_set(error, -EINVAL, "--user %s: expected UID or UID:GID, as numbers",
				 given);
	ARGUMENTS_EACH(group, &call->arguments, "additional-gids") {
		if (!json_at(user, "additionalGids"))
			json_object_set_new(user, "additionalGids", json_array());
		if (json_array_append_new(json_at(user, "additionalGids"),
					  parse_id(group->value, &end)) < 0 ||
		    *end)
			return error_set(error, -EINVAL, "--additional-gids %s: expected a number",
					 group->value);
	}
	return 0;
}

/* As under runc, it does not become inheritable, and Linux lets only such a one be ambient. */
static int add_capability(json_t *capabilities, const char *name, struct error *error)
{
	static const char *const sets[] = {"bounding", "effective", "permitted"};

	if (!capabilities_named(name))
		return error_set(error, -EINVAL, "--cap: there is no capability %s", name);
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		TRY(append_text(capabilities, sets[i], name, error));
	JSON_EACH(item, index, json_at(capabilities, "inheritable")) {
		if (capabilities_named(json_string_value(item)) == capabilities_named(name))
			return append_text(capabilities, "ambient", name, error);
	}
	return 0;
}

static int edit_process(const struct oci_call *call, json_t *process, struct error *error)
{
	static const char *const texts[][2] = {
		{"cwd", "cwd"}, {"apparmor", "apparmorProfile"}, {"process-label", "selinuxLabel"}};
	char *const *words = call->arguments.operands + 1;

	if (*words && strcmp(*words, "--") == 0)
		words++;
	if (!*words)
		return error_set(error, -EINVAL, "exec needs a program, or --process");
	json_object_del(process, "args");
	for (; *words; words++)
		TRY(append_text(process, "args", *words, error));
	ARGUMENTS_EACH(variable, &call->arguments, "env")
		TRY(append_text(process, "env", variable->value, error));
	ARGUMENTS_EACH(name, &call->arguments, "cap")
		TRY(add_capability(object_at(process, "capabilities"), name->value, error));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		const char *value = call_value(call, texts[i][0]);

		if (value && json_object_set_new(process, texts[i][1], json_string(value)) < 0)
			return error_set(error, -EINVAL, "--%s: it must be UTF-8", texts[i][0]);
	}
	json_object_set_new(process, "terminal", json_boolean(call_switch(call, "tty")));
	if (arguments_find(&call->arguments, "no-new-privs"))
		json_object_set_new(process, "noNewPrivileges",
				    json_boolean(call_switch(call, "no-new-privs")));
	return edit_user(call, object_at(process, "user"), error);
}

static int describe_process(const struct oci_call *call, const json_t *first, json_t **process,
			    struct error *error)
{
	static const char *const inherited[] = {"capabilities", "rlimits", "oomScoreAdj"};
	const char *file = call_value(call, "process");

	if (!file) {
		*process = json_deep_copy(first);
		return edit_process(call, *process, error);
	}
	TRY(oci_read_json(file, process, error));
	for (size_t i = 0; i < ARRAY_SIZE(inherited); i++) {
		if (!json_at(*process, inherited[i]) && json_at(first, inherited[i]))
			json_object_set(*process, inherited[i], json_at(first, inherited[i]));
	}
	if (call_switch(call, "tty"))
		json_object_set_new(*process, "terminal", json_true());
	return 0;
}

static int enter_cgroup(const struct container_state *state, pid_t pid, struct error *error)
{
	AUTO(cgroup) struct cgroup group = {0};

	if (!state->has_cgroup)
		return 0;
	TRY(state_open_cgroup(state, &group, error));
	return cgroup_join(&group, pid, error);
}

static int exec(const struct oci_call *call, struct error *error)
{
	AUTO(container_state) struct container_state state = {0};
	AUTO(process_config) struct process_config config = {0};
	AUTO(monitor_handle) struct monitor_handle monitor = {0};
	AUTO(json) json_t *process = NULL;

	TRY(state_load(call->root, call->arguments.operands[0], true, &state, error));
	if (state.status == STATUS_PAUSED)
		return error_set(error, -EBUSY, "cannot exec in a paused container");
	if (state.status != STATUS_RUNNING && state.status != STATUS_CREATED)
		return error_set(error, -ESRCH, "cannot exec in a stopped container");
	TRY(describe_process(call, json_at(state.config, "process"), &process, error));
	TRY(schema_check(process, "process", error));
	TRY(process_config_read(process, &config, error));
	TRY(security_labels_check(process, error));
	security_labels_warn_of_change(process, json_at(state.config, "process"));

	struct monitor_plan plan = {&state, &config, .detached = call_switch(call, "detach"),
				    .console_socket = call_value(call, "console-socket")};
	plan.preserved_count = TRY(preserved_fds_count(call_value(call, "preserve-fds"), error));
	TRY(monitor_fork(&plan, &monitor, error));
	TRY(state_add_exec(&state, monitor.pid, error));
	TRY(enter_cgroup(&state, monitor.pid, error));
	TRY(monitor_load(&monitor, error));
	TRY(monitor_commit(&monitor, call_value(call, "pid-file"), error));
	state_unlock(&state);
	return plan.detached ? 0 : monitor_wait(&monitor);
}

static const struct flag flags[] = {
	{"--process", "FILE", "take the whole process from this JSON file", .letter = 'p'},
	{"--detach", NULL, "return once it has started", .letter = 'd'},
	{"--pid-file", "FILE", "write the pid of its process on the host to FILE"},
	{"--tty", NULL, "give it a terminal", .letter = 't'},
	{"--console-socket", "PATH", "send the master of its terminal to this Unix socket"},
	{"--cwd", "DIR", "its working directory"},
	{"--env", "NAME=VALUE", "add to its environment", .letter = 'e'},
	{"--user", "UID[:GID]", "run it as this user", .letter = 'u'},
	{"--additional-gids", "GID", "add a supplementary group", .letter = 'g'},
	{"--cap", "NAME", "add a capability", .letter = 'c'},
	{"--no-new-privs", NULL, "keep it from gaining privileges by exec"},
	{"--apparmor", "PROFILE"},
	{"--process-label", "LABEL"},
	{"--preserve-fds", "N", "give it N more descriptors, from 3 on"},
	{"--cgroup", "PATH", .refusal = "a container has one cgroup"},
	{"--ignore-paused", .refusal = "resume the container first"},
	{0},
};

const struct oci_command oci_exec = {
	.name = "exec",
	.operands = "ID [PROGRAM [ARG...]]",
	.help = "run one more program in a container",
	.run = exec,
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.flags = flags,
	.takes_program = true,
};
