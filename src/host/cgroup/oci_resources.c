/*
 * Three members need no setting. The guest can reach no device, huge page or RDMA handle of the
 * host's, so `devices`, `hugepageLimits` and `rdma` hold whatever they say.
 */
#include "host/cgroup/oci_resources.h"

#include <string.h>

#include "host/text/json_reader.h"

/* At most, on a large host: its processes and their threads, templates, and spare stubs. */
#define TASKS_OF_THE_SANDBOX 24

#define AT(member) offsetof(struct cgroup_limits, member)

static const struct {
	const char *path;
	size_t offset;
} numbers[] = {
	{"memory.limit", AT(memory)},
	{"memory.reservation", AT(memory_reservation)},
	{"memory.swap", AT(memory_and_swap)},
	{"cpu.shares", AT(cpu_shares)},
	{"cpu.quota", AT(cpu_quota)},
	{"cpu.period", AT(cpu_period)},
	{"cpu.burst", AT(cpu_burst)},
	{"cpu.idle", AT(cpu_idle)},
	{"pids.limit", AT(tasks)},
	{"blockIO.weight", AT(io_weight)},
};

/* Engines send these as zeros or empty lists when nobody asked for them. */
static const struct {
	const char *path;
	json_type type;
} unsupported[] = {
	{"memory.kernel", JSON_INTEGER},       {"memory.kernelTCP", JSON_INTEGER},
	{"cpu.realtimeRuntime", JSON_INTEGER}, {"cpu.realtimePeriod", JSON_INTEGER},
	{"blockIO.leafWeight", JSON_INTEGER},  {"blockIO.weightDevice", JSON_ARRAY},
	{"network.classID", JSON_INTEGER},     {"network.priorities", JSON_ARRAY},
};

static const struct throttle {
	const char *path, *v1_file, *v2_key;
} throttles[] = {
	{"blockIO.throttleReadBpsDevice", "read_bps_device", "rbps"},
	{"blockIO.throttleWriteBpsDevice", "write_bps_device", "wbps"},
	{"blockIO.throttleReadIOPSDevice", "read_iops_device", "riops"},
	{"blockIO.throttleWriteIOPSDevice", "write_iops_device", "wiops"},
};

static int read_numbers(const json_t *resources, struct cgroup_limits *limits, struct error *error)
{
	json_t *value;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		TRY(json_find(resources, numbers[i].path, JSON_INTEGER, &value, error));
		if (json_integer_value(value) < CGROUP_UNLIMITED)
			return error_set(error, -EINVAL, "%s: expected -1 or more",
					 numbers[i].path);
		*(int64_t *)((char *)limits + numbers[i].offset) = json_integer_value(value);
	}
	if (limits->tasks > 0 && limits->tasks < INT32_MAX)
		limits->tasks += TASKS_OF_THE_SANDBOX;

	TRY(json_find(resources, "memory.swappiness", JSON_INTEGER, &value, error));
	limits->swappiness = json_integer_value(value);
	limits->has_swappiness = value && limits->swappiness >= 0;
	TRY(json_find(resources, "memory.disableOOMKiller", JSON_TRUE, &value, error));
	limits->disable_oom_killer = json_is_true(value);
	TRY(json_find(resources, "memory.checkBeforeUpdate", JSON_TRUE, &value, error));
	limits->checks_memory_use = json_is_true(value);
	return 0;
}

static int read_set(const json_t *resources, const char *path, char **set, struct error *error)
{
	json_t *value;

	if (!TRY(json_find(resources, path, JSON_STRING, &value, error)))
		return 0;
	*set = string_copy(json_string_value(value));
	if ((*set)[strspn(*set, "0123456789,-")] != '\0')
		return error_set(error, -EINVAL, "%s: expected a list such as \"0-2,5\"", path);
	return 0;
}

static int read_throttle(const json_t *resources, const struct throttle *throttle,
			 struct cgroup_limits *limits, struct error *error)
{
	json_t *list, *item;
	size_t i;

	TRY(json_find(resources, throttle->path, JSON_ARRAY, &list, error));
	json_array_foreach(list, i, item) {
		json_int_t major, minor, rate;

		if (json_unpack(item, "{sIsIsI}", "major", &major, "minor", &minor, "rate", &rate))
			return error_set(error, -EINVAL,
					 "%s[%zu]: expected the numbers major, minor and rate",
					 throttle->path, i);

		AUTO(string)
		char *v2_rate = rate ? string_format("%lld", rate) : string_copy("max");
		string_list_add(&limits->v1_files,
				string_format("blkio.throttle.%s=%lld:%lld %lld", throttle->v1_file,
					      major, minor, rate));
		string_list_add(&limits->v2_files, string_format("io.max=%lld:%lld %s=%s", major,
								 minor, throttle->v2_key, v2_rate));
	}
	return 0;
}

/* A key becomes a path, and the files named cgroup.* move and kill processes. */
static bool is_controller_file(const char *name)
{
	return !strpbrk(name, "/=") && name[0] != '.' && strchr(name, '.') &&
	       strncmp(name, "cgroup.", strlen("cgroup.")) != 0;
}

static int read_unified(const json_t *resources, struct cgroup_limits *limits, struct error *error)
{
	json_t *files, *value;
	const char *name;

	TRY(json_find(resources, "unified", JSON_OBJECT, &files, error));
	json_object_foreach(files, name, value) {
		AUTO(string) char *field = string_format("unified.%s", name);

		TRY(json_expect(value, field, JSON_STRING, error));
		if (!is_controller_file(name))
			return error_set(error, -EINVAL, "%s: expected a controller's file", field);
		string_list_add(&limits->v2_files,
				string_format("%s=%s", name, json_string_value(value)));
		limits->needs_v2 = "linux.resources.unified";
	}
	return 0;
}

static int read_resources(const json_t *resources, struct cgroup_limits *limits,
			  struct error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(unsupported); i++) {
		json_t *value;

		TRY(json_find(resources, unsupported[i].path, unsupported[i].type, &value, error));
		if (json_integer_value(value) > 0 || json_array_size(value) > 0)
			return error_set(error, -EOPNOTSUPP, "%s is not supported",
					 unsupported[i].path);
	}
	TRY(read_numbers(resources, limits, error));
	TRY(read_set(resources, "cpu.cpus", &limits->cpus, error));
	TRY(read_set(resources, "cpu.mems", &limits->memory_nodes, error));
	for (size_t i = 0; i < ARRAY_SIZE(throttles); i++)
		TRY(read_throttle(resources, &throttles[i], limits, error));
	return read_unified(resources, limits, error);
}

int cgroup_limits_from_oci(const json_t *resources, struct cgroup_limits *limits,
			   struct error *error)
{
	struct error cause;

	*limits = (struct cgroup_limits){0};
	if (!resources || json_is_null(resources))
		return 0;
	TRY(json_expect(resources, "linux.resources", JSON_OBJECT, error));

	int result = read_resources(resources, limits, &cause);
	return result < 0 ? error_set(error, result, "linux.resources.%s", cause.message) : 0;
}

struct resource_limits resource_limits_from_oci(const json_t *resources)
{
	const json_t *cpu = json_object_get(resources, "cpu");

	return (struct resource_limits){
		.memory = json_integer_value(
			json_object_get(json_object_get(resources, "memory"), "limit")),
		.cpu_quota = json_integer_value(json_object_get(cpu, "quota")),
		.cpu_period = json_integer_value(json_object_get(cpu, "period")),
		.tasks = json_integer_value(
			json_object_get(json_object_get(resources, "pids"), "limit")),
	};
}
