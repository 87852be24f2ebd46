/* update: new limits for a container, from a `linux.resources` object or from flags. */
#include <string.h>
#include <unistd.h>

#include "base/host_fd.h"
#include "base/quantity.h"
#include "host/cgroup/oci_resources.h"
#include "host/oci/command.h"
#include "host/oci/engine_json.h"
#include "host/oci/sandbox_client.h"
#include "host/oci/schema.h"
#include "host/oci/state.h"

static const struct field {
	const char *flag, *object, *key;
	enum {
		NUMBER,
		BYTES,
		TEXT
	} kind;
} fields[] = {
	{"memory", "memory", "limit", BYTES},
	{"memory-reservation", "memory", "reservation", BYTES},
	{"memory-swap", "memory", "swap", BYTES},
	{"cpu-share", "cpu", "shares"},
	{"cpu-quota", "cpu", "quota"},
	{"cpu-period", "cpu", "period"},
	{"cpu-burst", "cpu", "burst"},
	{"cpuset-cpus", "cpu", "cpus", TEXT},
	{"cpuset-mems", "cpu", "mems", TEXT},
	{"pids-limit", "pids", "limit"},
	{"blkio-weight", "blockIO", "weight"},
};

static json_t *value_of(const struct field *field, const char *text)
{
	struct error unused;
	uint64_t bytes;
	char *end;

	if (field->kind == TEXT)
		return json_string(text);
	if (field->kind == BYTES && parse_size(text, &bytes, &unused) == 0 && bytes <= INT64_MAX)
		return json_integer((json_int_t)bytes);
	errno = 0;
	long long number = strtoll(text, &end, 10);
	return *end || errno ? NULL : json_integer(number);
}

/* A flag overrides the file. */
static int add_flags(const struct oci_call *call, json_t *resources, struct error *error)
{
	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
		const char *text = call_value(call, field->flag);
		json_t *value = text ? value_of(field, text) : NULL;

		if (text && !value)
			return error_set(
				error, -EINVAL, "--%s: expected %s, not \"%s\"", field->flag,
				field->kind == BYTES ? "a size such as 512m" : "a number", text);

		AUTO(json) json_t *change = json_pack("{s{so}}", field->object, field->key, value);
		if (change)
			json_object_update_recursive(resources, change);
	}
	return 0;
}

static int tell_guest(const struct container_state *state, const json_t *resources,
		      struct error *error)
{
	AUTO(string) char *directory = container_sandbox_directory(state);
	AUTO(fd) int connection = TRY(sandbox_connect(directory, error));
	struct request request = request_for(REQUEST_SHOW_LIMITS, state->id);

	request.limits = resource_limits_from_oci(resources);
	return sandbox_call(connection, request, NULL, error);
}

static int update(const struct oci_call *call, struct error *error)
{
	AUTO(container_state) struct container_state state = {0};
	AUTO(cgroup_limits) struct cgroup_limits limits = {0};
	AUTO(cgroup) struct cgroup group = {0};
	AUTO(json) json_t *resources = NULL;
	const char *file = call_value(call, "resources");

	if (file && strcmp(file, "-") == 0)
		TRY(oci_read_json_fd(STDIN_FILENO, "standard input", &resources, error));
	else if (file)
		TRY(oci_read_json(file, &resources, error));
	else
		resources = json_object();
	TRY(add_flags(call, resources, error));
	TRY(schema_check(resources, "linux.resources", error));
	TRY(cgroup_limits_from_oci(resources, &limits, error));
	TRY(state_load(call->root, call->arguments.operands[0], true, &state, error));
	if (state.status == STATUS_STOPPED)
		return error_set(error, -ESRCH, "cannot update %s: container not running",
				 state.id);
	if (!json_at(resources, "memory.checkBeforeUpdate"))
		limits.checks_memory_use = json_is_true(
			json_at(state.config, "linux.resources.memory.checkBeforeUpdate"));
	TRY(state_open_cgroup(&state, &group, error));
	TRY(cgroup_update(&group, &limits, error));
	return tell_guest(&state, resources, error);
}

static const struct flag flags[] = {
	{"--resources", "FILE", "a linux.resources object; - for standard input", .letter = 'r'},
	{"--memory", "SIZE", "the most memory, or -1 for no limit"},
	{"--memory-reservation", "SIZE", "the memory that the host tries to leave it"},
	{"--memory-swap", "SIZE", "the most memory and swap together"},
	{"--cpu-share", "N", "its weight against other containers; 1024 is usual"},
	{"--cpu-quota", "N", "microseconds of CPU time in each period"},
	{"--cpu-period", "N", "the period, in microseconds"},
	{"--cpu-burst", "N", "microseconds of unused quota that it may save up"},
	{"--cpuset-cpus", "LIST", "the CPUs that it may use"},
	{"--cpuset-mems", "LIST", "the memory nodes that it may use"},
	{"--pids-limit", "N", "the most processes and threads"},
	{"--blkio-weight", "N", "its weight for the disks, from 10 to 1000"},
	{0},
};

const struct oci_command oci_update = {
	"update", "ID", "change the limits of a container", update, 1, 1, flags};
