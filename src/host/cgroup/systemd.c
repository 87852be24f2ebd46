/*
 * systemd's D-Bus library cannot be linked statically, so the calls go through busctl, which every
 * systemd has.
 *
 * We write limits to the group's files ourselves. systemd must be told of them as well, or it puts
 * its own values back at its next reload.
 */
#include "host/cgroup/systemd.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/host_fd.h"
#include "base/text.h"
#include "host/cgroup/files.h"
#include "host/cgroup/settings.h"

#define SLICE_SUFFIX ".slice"
#define UNIT_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.\\"
#define START_LIMIT_MS 30000
#define MICROSECONDS 1000000

/* A rootless engine runs us as root of a user namespace, and systemd knows the id outside it. */
static unsigned long outer_uid(void)
{
	AUTO(string) char *map = cgroup_read("/proc/self", "uid_map");
	char *next = map;

	if (geteuid() != 0 || !map || strtoul(map, &next, 10) != 0)
		return geteuid();
	return strtoul(next, NULL, 10);
}

/* The path of the caller's own service manager, or NULL if the system's is the one to ask. */
static char *user_manager_path(const struct cgroup *group)
{
	unsigned long uid = outer_uid();
	AUTO(string)
	char *path = string_format("/user.slice/user-%lu.slice/user@%lu.service", uid, uid);

	return uid != 0 && cgroup_file_exists(group->root, path) ? TAKE(path) : NULL;
}

/* "a-b.slice" lies at "/a.slice/a-b.slice", and "-.slice" is the root. */
static char *slice_path(const char *slice)
{
	size_t length = strlen(slice) - strlen(SLICE_SUFFIX);
	char *path = string_copy("");

	for (size_t end = 1; end <= length && slice[0] != '-'; end++) {
		if (end == length || slice[end] == '-') {
			AUTO(string) char *above = path;

			path = string_format("%s/%.*s" SLICE_SUFFIX, above, (int)end, slice);
		}
	}
	return path;
}

static bool is_unit_name(const char *name, const char *suffix)
{
	size_t length = strlen(name);

	return length > strlen(suffix) && strspn(name, UNIT_CHARACTERS) == length &&
	       strcmp(name + length - strlen(suffix), suffix) == 0;
}

int systemd_locate(struct cgroup *group, const char *name, struct error *error)
{
	AUTO(string) char *parts = string_copy(name);
	AUTO(string) char *manager = user_manager_path(group);
	char *last = parts;
	const char *slice = strsep(&last, ":");
	const char *prefix = strsep(&last, ":");

	if (last && *last) {
		group->slice = string_copy(*slice    ? slice
					   : manager ? "user.slice"
						     : "system.slice");
		group->unit = string_format("%s%s%s.scope", prefix, *prefix ? "-" : "", last);
	}
	if (!group->unit || !is_unit_name(group->slice, SLICE_SUFFIX) ||
	    !is_unit_name(group->unit, ".scope"))
		return error_set(error, -EINVAL,
				 "linux.cgroupsPath: with --systemd-cgroup it must be like "
				 "system.slice:PREFIX:NAME, and not \"%s\"",
				 name);

	AUTO(string) char *parent = slice_path(group->slice);
	group->user_manager = manager != NULL;
	group->path = string_format("%s%s/%s", manager ? manager : "", parent, group->unit);
	return 0;
}

/* Splits at spaces, which none of our arguments holds. */
PRINTF_LIKE(2) static void add_words(struct string_list *words, const char *format, ...)
{
	AUTO(string) char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	for (char *rest = must_have(text); rest;)
		string_list_add(words, string_copy(strsep(&rest, " ")));
}

static int run_busctl(char *const *command, int output)
{
	posix_spawn_file_actions_t actions;
	int status = 0;
	pid_t child;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	int code = posix_spawnp(&child, command[0], &actions, NULL, command, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (code != 0)
		return -code;
	TRY(host_result(TEMP_FAILURE_RETRY(waitpid(child, &status, 0))));
	return status == 0 ? 0 : -EIO;
}

/* `call` is a method of the manager, its signature and its arguments, as busctl takes them. */
static int call_manager(const struct cgroup *group, const struct string_list *call,
			struct error *error)
{
	AUTO(string_list) struct string_list command = {0};
	AUTO(fd) int output = memfd_create("busctl", MFD_CLOEXEC);
	char said[512] = "";

	if (output < 0)
		return error_from_errno(error, "cannot run busctl");
	add_words(&command,
		  "busctl --%s --quiet --allow-interactive-authorization=no -- call "
		  "org.freedesktop.systemd1 /org/freedesktop/systemd1 "
		  "org.freedesktop.systemd1.Manager",
		  group->user_manager ? "user" : "system");
	for (size_t i = 0; i < call->count; i++)
		string_list_add(&command, string_copy(call->items[i]));

	int result = run_busctl(command.items, output);
	if (result == 0)
		return 0;
	if (pread(output, said, sizeof(said) - 1, 0) <= 0)
		return error_set(error, result, "--systemd-cgroup: cannot run busctl: %s",
				 errno_text(result));
	return error_set(error, result, "systemd refused %s for %s: %.*s", call->items[0],
			 group->unit, (int)strcspn(said, "\n"), said);
}

struct properties {
	struct string_list words; /* a name, a type and a value for each */
	size_t count;
};

static void properties_cleanup(struct properties *properties)
{
	string_list_cleanup(&properties->words);
}

static void add_number(struct properties *properties, const char *name, uint64_t value)
{
	add_words(&properties->words, "%s t %" PRIu64, name, value);
	properties->count++;
}

static uint64_t number_or_infinity(const char *value)
{
	return has_prefix(value, "max") ? UINT64_MAX : (uint64_t)strtoll(value, NULL, 10);
}

/* A list such as "0-2,5" becomes an array of bytes, a bit for each member. */
static void add_set(struct properties *properties, const char *name, const char *list)
{
	uint8_t bytes[CPU_SETSIZE / 8] = {0};
	size_t used = 0;

	for (char *next = (char *)list; next; next = strchr(next, ',')) {
		unsigned long first = strtoul(next + (*next == ','), &next, 10);
		unsigned long last = *next == '-' ? strtoul(next + 1, &next, 10) : first;

		for (unsigned long member = first; member <= MIN(last, CPU_SETSIZE - 1); member++) {
			bytes[member / 8] |= 1U << member % 8;
			used = MAX(used, member / 8 + 1);
		}
	}
	add_words(&properties->words, "%s ay %zu", name, used);
	for (size_t i = 0; i < used; i++)
		add_words(&properties->words, "%u", bytes[i]);
	properties->count++;
}

/* systemd keeps a quota in whole percents of a CPU. Rounding down could make it nothing. */
static void add_quota(struct properties *properties, const struct cgroup_limits *limits)
{
	uint64_t period = limits->cpu_period > 0 ? limits->cpu_period : CGROUP_USUAL_PERIOD;
	uint64_t hundredfold, per_second;

	if (limits->cpu_period > 0)
		add_number(properties, "CPUQuotaPeriodUSec", period);
	if (limits->cpu_quota == 0)
		return;
	if (limits->cpu_quota < 0 || MUL_OVERFLOWS(limits->cpu_quota, 100, &hundredfold) ||
	    MUL_OVERFLOWS((hundredfold - 1) / period + 1, MICROSECONDS / 100, &per_second))
		per_second = UINT64_MAX;
	add_number(properties, "CPUQuotaPerSecUSec", per_second);
}

static const struct {
	const char *setting, *property;
	bool is_set;
} properties_by_setting[] = {
	{"memory.max=", "MemoryMax"},
	{"memory.high=", "MemoryHigh"},
	{"memory.low=", "MemoryLow"},
	{"memory.min=", "MemoryMin"},
	{"memory.swap.max=", "MemorySwapMax"},
	{"memory.limit_in_bytes=", "MemoryLimit"},
	{"cpu.weight=", "CPUWeight"},
	{"cpu.shares=", "CPUShares"},
	{"io.weight=", "IOWeight"},
	{"pids.max=", "TasksMax"},
	{"cpuset.cpus=", "AllowedCPUs", true},
	{"cpuset.mems=", "AllowedMemoryNodes", true},
};

static int add_limits(struct properties *properties, const struct cgroup *group,
		      const struct cgroup_limits *limits, struct error *error)
{
	AUTO(string_list) struct string_list settings = {0};

	TRY(cgroup_settings(limits, group->v2, &settings, error));
	for (size_t i = 0; i < settings.count; i++) {
		for (size_t row = 0; row < ARRAY_SIZE(properties_by_setting); row++) {
			const char *name = properties_by_setting[row].property;
			size_t length = strlen(properties_by_setting[row].setting);
			const char *setting = settings.items[i];

			if (strncmp(setting, properties_by_setting[row].setting, length) != 0)
				continue;
			if (properties_by_setting[row].is_set)
				add_set(properties, name, setting + length);
			else
				add_number(properties, name, number_or_infinity(setting + length));
		}
	}
	add_quota(properties, limits);
	return 0;
}

static void append_properties(struct string_list *call, const struct properties *properties)
{
	add_words(call, "%zu", properties->count);
	for (size_t i = 0; i < properties->words.count; i++)
		string_list_add(call, string_copy(properties->words.items[i]));
}

static bool is_in_scope(const struct cgroup *group, pid_t pid)
{
	AUTO(string) char *directory = cgroup_directory(group, "systemd");
	AUTO(string) char *members = cgroup_read(directory, "cgroup.procs");
	AUTO(string) char *number = string_format("%d", pid);

	return cgroup_list_has(members, number);
}

int systemd_start_scope(const struct cgroup *group, const struct cgroup_limits *limits, pid_t pid,
			struct error *error)
{
	AUTO(properties) struct properties properties = {0};
	AUTO(string_list) struct string_list call = {0};

	add_words(&properties.words,
		  "Slice s %s PIDs au 1 %d Delegate b true DefaultDependencies b false "
		  "CollectMode s inactive-or-failed MemoryAccounting b true CPUAccounting b true "
		  "TasksAccounting b true",
		  group->slice, pid);
	properties.count = 8;
	TRY(add_limits(&properties, group, limits, error));
	add_words(&call, "StartTransientUnit ssa(sv)a(sa(sv)) %s fail", group->unit);
	append_properties(&call, &properties);
	add_words(&call, "0");
	TRY(call_manager(group, &call, error));

	/* The call only queues a job. */
	for (unsigned waited = 0; !is_in_scope(group, pid);) {
		if (!cgroup_keep_waiting(&waited, START_LIMIT_MS))
			return error_set(error, -ETIMEDOUT, "systemd did not start %s at %s",
					 group->unit, group->path);
	}
	return 0;
}

int systemd_set_limits(const struct cgroup *group, const struct cgroup_limits *limits,
		       struct error *error)
{
	AUTO(properties) struct properties properties = {0};
	AUTO(string_list) struct string_list call = {0};

	TRY(add_limits(&properties, group, limits, error));
	add_words(&call, "SetUnitProperties sba(sv) %s true", group->unit);
	append_properties(&call, &properties);
	return call_manager(group, &call, error);
}

int systemd_join_scope(const struct cgroup *group, pid_t pid, struct error *error)
{
	AUTO(string_list) struct string_list call = {0};

	add_words(&call, "AttachProcessesToUnit ssau %s / 1 %d", group->unit, pid);
	return call_manager(group, &call, error);
}

void systemd_stop_scope(const struct cgroup *group)
{
	AUTO(string_list) struct string_list call = {0};
	struct error ignored; /* systemd drops an empty scope by itself, and may have been first */

	add_words(&call, "StopUnit ss %s replace", group->unit);
	(void)call_manager(group, &call, &ignored);
}
