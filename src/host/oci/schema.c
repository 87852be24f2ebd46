#include "host/oci/schema.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/string_list.h"
#include "host/oci/report.h"

#define SHORTEST_NAME_WITH_TYPOS 4

enum shape {
	OBJECT,
	LIST,
	STRING,
	ABSOLUTE_PATH,
	BOOLEAN,
	INTEGER,
	POSITIVE,
	ID, /* of a user or a group */
	STRINGS,
	ABSOLUTE_PATHS,
	STRING_MAP,
	UNCHECKED, /* another reader checks it, or it means nothing on Linux */
};

struct field {
	const char *path; /* "[]" stands for each item of a list */
	enum shape shape;
	bool required;
	const char *refusal; /* why any value but an empty one is refused */
};

#define HOOKS(name)                                                                                \
	{"hooks." name, LIST}, {"hooks." name "[]", OBJECT},                                       \
		{"hooks." name "[].path", ABSOLUTE_PATH, true},                                    \
		{"hooks." name "[].args", STRINGS}, {"hooks." name "[].env", STRINGS},             \
	{                                                                                          \
		"hooks." name "[].timeout", POSITIVE                                               \
	}
#define ID_MAPPINGS(name)                                                                          \
	{name, LIST}, {name "[]", OBJECT}, {name "[].containerID", ID, true},                      \
		{name "[].hostID", ID, true},                                                      \
	{                                                                                          \
		name "[].size", INTEGER, true                                                      \
	}

static const struct field fields[] = {
	{"", OBJECT},
	{"ociVersion", STRING, true},
	{"hostname", STRING},
	{"domainname", STRING},
	{"annotations", STRING_MAP},
	{"freebsd", UNCHECKED},
	{"platform", UNCHECKED},
	{"solaris", UNCHECKED},
	{"windows", UNCHECKED},
	{"zos", UNCHECKED},
	{"vm", OBJECT, .refusal = "this runtime starts no virtual machine"},

	{"root", OBJECT, true},
	{"root.path", STRING, true},
	{"root.readonly", BOOLEAN},

	{"process", OBJECT, true},
	{"process.args", STRINGS, true},
	{"process.commandLine", UNCHECKED},
	{"process.env", STRINGS},
	{"process.cwd", ABSOLUTE_PATH, true},
	{"process.terminal", BOOLEAN},
	{"process.consoleSize", OBJECT},
	{"process.consoleSize.height", ID},
	{"process.consoleSize.width", ID},
	{"process.user", OBJECT},
	{"process.user.uid", ID},
	{"process.user.gid", ID},
	{"process.user.umask", ID},
	{"process.user.additionalGids", LIST},
	{"process.user.additionalGids[]", ID},
	{"process.user.username", UNCHECKED},
	{"process.capabilities", OBJECT},
	{"process.capabilities.bounding", STRINGS},
	{"process.capabilities.effective", STRINGS},
	{"process.capabilities.inheritable", STRINGS},
	{"process.capabilities.permitted", STRINGS},
	{"process.capabilities.ambient", STRINGS},
	{"process.rlimits", LIST},
	{"process.rlimits[]", OBJECT},
	{"process.rlimits[].type", STRING, true},
	{"process.rlimits[].soft", INTEGER, true},
	{"process.rlimits[].hard", INTEGER, true},
	{"process.noNewPrivileges", BOOLEAN},
	{"process.oomScoreAdj", INTEGER},
	{"process.apparmorProfile", STRING},
	{"process.selinuxLabel", STRING},
	{"process.scheduler", OBJECT, .refusal = "use linux.resources.cpu"},
	{"process.ioPriority", OBJECT, .refusal = "use linux.resources.blockIO"},
	{"process.execCPUAffinity", OBJECT, .refusal = "use linux.resources.cpu.cpus"},

	{"mounts", LIST},
	{"mounts[]", OBJECT},
	{"mounts[].destination", STRING, true},
	{"mounts[].type", STRING},
	{"mounts[].source", STRING},
	{"mounts[].options", STRINGS},
	{"mounts[].uidMappings", LIST, .refusal = "mounts cannot have id mappings of their own"},
	{"mounts[].gidMappings", LIST, .refusal = "mounts cannot have id mappings of their own"},

	{"hooks", OBJECT},
	HOOKS("prestart"),
	HOOKS("createRuntime"),
	HOOKS("poststart"),
	HOOKS("poststop"),
	HOOKS("createContainer"),
	HOOKS("startContainer"),

	{"linux", OBJECT},
	{"linux.namespaces", LIST},
	{"linux.namespaces[]", OBJECT},
	{"linux.namespaces[].type", STRING, true},
	{"linux.namespaces[].path", STRING},
	ID_MAPPINGS("linux.uidMappings"),
	ID_MAPPINGS("linux.gidMappings"),
	{"linux.devices", LIST},
	{"linux.devices[]", OBJECT},
	{"linux.devices[].path", ABSOLUTE_PATH, true},
	{"linux.devices[].type", STRING, true},
	{"linux.devices[].major", ID},
	{"linux.devices[].minor", ID},
	{"linux.devices[].fileMode", ID},
	{"linux.devices[].uid", ID},
	{"linux.devices[].gid", ID},
	{"linux.sysctl", STRING_MAP},
	{"linux.cgroupsPath", STRING},
	{"linux.rootfsPropagation", STRING},
	{"linux.maskedPaths", ABSOLUTE_PATHS},
	{"linux.readonlyPaths", ABSOLUTE_PATHS},
	{"linux.mountLabel", STRING}, /* it labels new mounts of the host, and there are none */
	{"linux.netDevices", OBJECT, .refusal = "put the device in the network namespace first"},
	{"linux.intelRdt", OBJECT, .refusal = "cache allocation is not implemented"},
	{"linux.memoryPolicy", OBJECT, .refusal = "use linux.resources.cpu.mems"},
	{"linux.personality", OBJECT, .refusal = "only 64-bit programs can run"},
	{"linux.timeOffsets", OBJECT, .refusal = "the sandbox has the host's clocks"},

	{"linux.resources", OBJECT},
	{"linux.resources.devices", UNCHECKED},
	{"linux.resources.hugepageLimits", UNCHECKED},
	{"linux.resources.rdma", UNCHECKED},
	{"linux.resources.unified", UNCHECKED},
	{"linux.resources.memory", OBJECT},
	{"linux.resources.memory.limit", UNCHECKED},
	{"linux.resources.memory.reservation", UNCHECKED},
	{"linux.resources.memory.swap", UNCHECKED},
	{"linux.resources.memory.kernel", UNCHECKED},
	{"linux.resources.memory.kernelTCP", UNCHECKED},
	{"linux.resources.memory.swappiness", UNCHECKED},
	{"linux.resources.memory.disableOOMKiller", UNCHECKED},
	{"linux.resources.memory.useHierarchy", UNCHECKED},
	{"linux.resources.memory.checkBeforeUpdate", UNCHECKED},
	{"linux.resources.cpu", OBJECT},
	{"linux.resources.cpu.shares", UNCHECKED},
	{"linux.resources.cpu.quota", UNCHECKED},
	{"linux.resources.cpu.burst", UNCHECKED},
	{"linux.resources.cpu.period", UNCHECKED},
	{"linux.resources.cpu.realtimeRuntime", UNCHECKED},
	{"linux.resources.cpu.realtimePeriod", UNCHECKED},
	{"linux.resources.cpu.cpus", UNCHECKED},
	{"linux.resources.cpu.mems", UNCHECKED},
	{"linux.resources.cpu.idle", UNCHECKED},
	{"linux.resources.blockIO", OBJECT},
	{"linux.resources.blockIO.weight", UNCHECKED},
	{"linux.resources.blockIO.leafWeight", UNCHECKED},
	{"linux.resources.blockIO.weightDevice", UNCHECKED},
	{"linux.resources.blockIO.throttleReadBpsDevice", UNCHECKED},
	{"linux.resources.blockIO.throttleWriteBpsDevice", UNCHECKED},
	{"linux.resources.blockIO.throttleReadIOPSDevice", UNCHECKED},
	{"linux.resources.blockIO.throttleWriteIOPSDevice", UNCHECKED},
	{"linux.resources.network", OBJECT},
	{"linux.resources.network.classID", UNCHECKED},
	{"linux.resources.network.priorities", UNCHECKED},
	{"linux.resources.pids", OBJECT},
	{"linux.resources.pids.limit", UNCHECKED},

	{"linux.seccomp", OBJECT},
	{"linux.seccomp.defaultAction", UNCHECKED},
	{"linux.seccomp.defaultErrnoRet", UNCHECKED},
	{"linux.seccomp.architectures", UNCHECKED},
	{"linux.seccomp.flags", UNCHECKED},
	{"linux.seccomp.listenerPath", STRING}, /* only SCMP_ACT_NOTIFY would use it */
	{"linux.seccomp.listenerMetadata", STRING},
	{"linux.seccomp.syscalls", LIST},
	{"linux.seccomp.syscalls[]", OBJECT},
	{"linux.seccomp.syscalls[].names", UNCHECKED},
	{"linux.seccomp.syscalls[].action", UNCHECKED},
	{"linux.seccomp.syscalls[].errnoRet", UNCHECKED},
	{"linux.seccomp.syscalls[].args", LIST},
	{"linux.seccomp.syscalls[].args[]", OBJECT},
	{"linux.seccomp.syscalls[].args[].index", UNCHECKED},
	{"linux.seccomp.syscalls[].args[].op", UNCHECKED},
	{"linux.seccomp.syscalls[].args[].value", UNCHECKED},
	{"linux.seccomp.syscalls[].args[].valueTwo", UNCHECKED},
};

/* Where a value stands: as the table has it, and with the indexes of lists, for messages. */
struct place {
	const char *pattern, *shown;
};

json_t *json_at(const json_t *object, const char *path)
{
	for (;;) {
		const char *end = strchrnul(path, '.');
		json_t *value = json_object_getn(object, path, end - path);

		if (!*end)
			return json_is_null(value) ? NULL : value;
		object = value;
		path = end + 1;
	}
}

const char *json_text_at(const json_t *object, const char *path)
{
	const char *text = json_string_value(json_at(object, path));

	return text && *text ? text : NULL;
}

static const struct field *find_field(const char *pattern)
{
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (strcmp(fields[i].path, pattern) == 0)
			return &fields[i];
	}
	return NULL;
}

/* The key of `field`, if it is directly in the object at `pattern`; else NULL. */
static const char *key_within(const struct field *field, const char *pattern)
{
	size_t length = strlen(pattern);
	const char *key = field->path + length + (length > 0);

	if (strncmp(field->path, pattern, length) != 0 || (length && field->path[length] != '.'))
		return NULL;
	return *key && !strpbrk(key, ".[") ? key : NULL;
}

/* Whether the two differ only in case, and in one letter or the order of two. */
static bool nearly_equal(const char *a, const char *b)
{
	for (; *a && tolower((unsigned char)*a) == tolower((unsigned char)*b); b++)
		a++;
	if (!*a || !*b)
		return strlen(a) + strlen(b) <= 1;
	if (!strcasecmp(a + 1, b) || !strcasecmp(a, b + 1) || !strcasecmp(a + 1, b + 1))
		return true;
	return a[1] && b[1] && a[0] == b[1] && a[1] == b[0] && !strcasecmp(a + 2, b + 2);
}

/* The specification says to pass over what is not known. A slip would lose a setting that way. */
static int judge_unknown(struct place object, const char *key, const char *shown,
			 struct error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const char *known = key_within(&fields[i], object.pattern);

		if (known && (strlen(known) < SHORTEST_NAME_WITH_TYPOS ? !strcasecmp(key, known)
								       : nearly_equal(key, known)))
			return error_set(error, -EINVAL, "%s: no such field; did you mean \"%s\"?",
					 shown, known);
	}
	report_warning("%s: this field is not known, and has no effect", shown);
	return 0;
}

static char *joined(const char *path, const char *key)
{
	return string_format("%s%s%s", path, *path ? "." : "", key);
}

static int check_value(const json_t *value, const struct field *field, const char *shown,
		       struct error *error);

// NOLINTBEGIN(misc-no-recursion): it goes no deeper than the table does.
static int check_object(const json_t *object, struct place place, struct error *error)
{
	const char *key;
	json_t *value;

	json_object_foreach((json_t *)object, key, value) {
		AUTO(string) char *pattern = joined(place.pattern, key);
		AUTO(string) char *shown = joined(place.shown, key);
		const struct field *field =
			*key && !strpbrk(key, ".[") ? find_field(pattern) : NULL;

		if (!field)
			TRY(judge_unknown(place, key, shown, error));
		else if (!json_is_null(value))
			TRY(check_value(value, field, shown, error));
	}
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		key = fields[i].required ? key_within(&fields[i], place.pattern) : NULL;
		if (key && !json_at(object, key))
			return error_set(error, -EINVAL, "%s%s%s is missing", place.shown,
					 *place.shown ? "." : "", key);
	}
	return 0;
}

static int check_items(const json_t *list, const struct field *field, const char *shown,
		       struct error *error)
{
	static const struct field string = {"", STRING}, path = {"", ABSOLUTE_PATH};
	AUTO(string) char *pattern = string_format("%s[]", field->path);
	const struct field *rule = field->shape == STRINGS	    ? &string
				   : field->shape == ABSOLUTE_PATHS ? &path
								    : find_field(pattern);

	JSON_EACH(item, index, list) {
		AUTO(string) char *item_shown = string_format("%s[%zu]", shown, index);

		TRY(check_value(item, rule, item_shown, error));
	}
	return 0;
}

static int check_string_map(const json_t *map, const char *shown, struct error *error)
{
	const char *key;
	json_t *value;

	json_object_foreach((json_t *)map, key, value) {
		AUTO(string) char *item_shown = string_format("%s[\"%s\"]", shown, key);

		if (!*key)
			return error_set(error, -EINVAL, "%s: a key is empty", shown);
		TRY(json_expect(value, item_shown, JSON_STRING, error));
	}
	return 0;
}

static int check_value(const json_t *value, const struct field *field, const char *shown,
		       struct error *error)
{
	static const json_type types[] = {
		[OBJECT] = JSON_OBJECT,	    [LIST] = JSON_ARRAY,
		[STRING] = JSON_STRING,	    [ABSOLUTE_PATH] = JSON_STRING,
		[BOOLEAN] = JSON_TRUE,	    [INTEGER] = JSON_INTEGER,
		[ID] = JSON_INTEGER,	    [STRINGS] = JSON_ARRAY,
		[POSITIVE] = JSON_INTEGER,  [ABSOLUTE_PATHS] = JSON_ARRAY,
		[STRING_MAP] = JSON_OBJECT,
	};
	json_int_t number = json_integer_value(value);

	if (field->shape == UNCHECKED)
		return 0;
	TRY(json_expect(value, shown, types[field->shape], error));
	if (field->refusal &&
	    (json_object_size(value) || json_array_size(value) || json_string_length(value)))
		return error_set(error, -ENOTSUP, "%s is not supported: %s", shown, field->refusal);
	if (field->shape == ID && (number < 0 || number >= UINT32_MAX))
		return error_set(error, -EINVAL, "%s: expected a number from 0 to %u", shown,
				 UINT32_MAX - 1);
	if (field->shape == POSITIVE && number <= 0)
		return error_set(error, -EINVAL, "%s: expected a number above 0", shown);
	if (field->shape == ABSOLUTE_PATH && json_string_value(value)[0] != '/')
		return error_set(error, -EINVAL, "%s: expected an absolute path, not \"%.200s\"",
				 shown, json_string_value(value));
	if (field->shape == STRING_MAP)
		return check_string_map(value, shown, error);
	if (field->shape == OBJECT)
		return check_object(value, (struct place){field->path, shown}, error);
	return json_is_array(value) ? check_items(value, field, shown, error) : 0;
}
// NOLINTEND(misc-no-recursion)

int schema_check(const json_t *value, const char *path, struct error *error)
{
	return check_value(value, find_field(path), path, error);
}
