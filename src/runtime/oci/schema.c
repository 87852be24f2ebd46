#include "runtime/oci/schema.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/host_fd.h"
#include "base/text.h"
#include "runtime/oci/report.h"
#include "runtime/text/string_list.h"

#define DIGITS "0123456789"
#define MAX_NAMED_DEPTH 8
#define SHORTEST_NAME_WITH_TYPOS 4

enum shape {
	OBJECT,
	LIST,
	STRING,
	ABSOLUTE_PATH,
	BOOLEAN,
	INTEGER,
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
		"hooks." name "[].timeout", ID                                                     \
	}
#define ID_MAPPINGS(name)                                                                          \
	{name, LIST}, {name "[]", OBJECT}, {name "[].containerID", ID}, {name "[].hostID", ID},    \
	{                                                                                          \
		name "[].size", INTEGER, true                                                      \
	}

static const struct field fields[] = {
	{"", OBJECT},
	{"ociVersion", STRING, true},
	{"hostname", STRING},
	{"domainname", STRING},
	{"annotations", STRING_MAP},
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
	{"process.selinuxLabel", STRING,
	 .refusal = "SELinux cannot see into the sandbox; use --security-opt label=disable"},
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
	{"hooks.createContainer", LIST,
	 .refusal = "a host program cannot enter the sandbox's mounts"},
	{"hooks.startContainer", LIST, .refusal = "run the hook from process.args"},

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
	{"linux.resources", UNCHECKED},
	{"linux.seccomp", UNCHECKED},
	{"linux.rootfsPropagation", STRING},
	{"linux.maskedPaths", ABSOLUTE_PATHS},
	{"linux.readonlyPaths", ABSOLUTE_PATHS},
	{"linux.mountLabel", STRING}, /* it labels new mounts of the host, and there are none */
	{"linux.netDevices", OBJECT, .refusal = "put the device in the network namespace first"},
	{"linux.intelRdt", OBJECT, .refusal = "cache allocation is not implemented"},
	{"linux.memoryPolicy", OBJECT, .refusal = "use linux.resources.cpu.mems"},
	{"linux.personality", OBJECT, .refusal = "only 64-bit programs can run"},
	{"linux.timeOffsets", OBJECT, .refusal = "the sandbox has the host's clocks"},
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

		TRY(json_expect(value, item_shown, JSON_STRING, error));
	}
	return 0;
}

static int check_value(const json_t *value, const struct field *field, const char *shown,
		       struct error *error)
{
	static const json_type types[] = {
		[OBJECT] = JSON_OBJECT,	       [LIST] = JSON_ARRAY,
		[STRING] = JSON_STRING,	       [ABSOLUTE_PATH] = JSON_STRING,
		[BOOLEAN] = JSON_TRUE,	       [INTEGER] = JSON_INTEGER,
		[ID] = JSON_INTEGER,	       [STRINGS] = JSON_ARRAY,
		[ABSOLUTE_PATHS] = JSON_ARRAY, [STRING_MAP] = JSON_OBJECT,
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

static size_t string_literal_length(const char *text, const char *end)
{
	const char *next = text + 1;

	while (next < end && *next != '"')
		next += *next == '\\' ? 2 : 1;
	return MIN(next + 1, end) - text;
}

static void copy_with_signed_numbers(const struct text *from, struct text *to)
{
	const char *end = text_string(from) + from->length;

	for (const char *next = text_string(from); next < end;) {
		size_t length = *next == '"' ? string_literal_length(next, end)
					     : MAX(strspn(next, DIGITS "-+.eE"), 1);

		errno = 0;
		uint64_t number = strspn(next, DIGITS) == length ? strtoull(next, NULL, 10) : 0;
		if (number > INT64_MAX && !errno)
			text_printf(to, "%" PRId64, (int64_t)number);
		else
			text_append(to, next, length);
		next += length;
	}
}

/* An object or a list that a text has opened and not closed. */
struct open_value {
	const char *key; /* the latest, without its quotes; NULL in a list, or between fields */
	int key_length;
	size_t index;
	bool is_list;
};

/* Appends the name of the field in which `text` ends. */
static void name_last_field(const char *text, size_t length, struct text *name)
{
	struct open_value stack[MAX_NAMED_DEPTH];
	size_t depth = 0;

	for (const char *next = text, *end = text + length; next < end; next++) {
		struct open_value *top = depth ? &stack[depth - 1] : NULL;
		size_t literal = *next == '"' ? string_literal_length(next, end) : 1;

		if ((*next == '{' || *next == '[') && depth == MAX_NAMED_DEPTH)
			break;
		if (*next == '{' || *next == '[')
			stack[depth++] = (struct open_value){.is_list = *next == '['};
		else if (top && (*next == '}' || *next == ']') && next + 1 < end)
			depth--;
		else if (top && *next == ',')
			*top = (struct open_value){.index = top->index + 1,
						   .is_list = top->is_list};
		else if (top && literal > 2 && !top->is_list && !top->key &&
			 next[literal - 1] == '"')
			*top = (struct open_value){next + 1, (int)MIN(literal - 2, NAME_MAX)};
		next += literal - 1;
	}
	for (size_t i = 0; i < depth; i++) {
		if (stack[i].is_list)
			text_printf(name, "[%zu]", stack[i].index);
		else if (stack[i].key)
			text_printf(name, "%s%.*s", i ? "." : "", stack[i].key_length,
				    stack[i].key);
	}
}

/* Engines write one long line, so a line and a column are of little help. */
static int add_place_of_fault(const struct text *text, struct error *error)
{
	AUTO(text) struct text name = {0};
	struct error cause = *error;
	json_error_t fault;
	AUTO(json)
	json_t *parsed =
		json_loadb(text_string(text), text->length, JSON_REJECT_DUPLICATES, &fault);

	if (!parsed)
		name_last_field(text_string(text), MIN((size_t)fault.position, text->length),
				&name);
	if (name.length == 0)
		return -EINVAL;
	return error_set(error, -EINVAL, "%s, in %s", cause.message, text_string(&name));
}

int oci_read_json(const char *path, json_t **root, struct error *error)
{
	AUTO(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	AUTO(text) struct text raw = {0};
	AUTO(text) struct text text = {0};

	if (fd < 0)
		return error_from_errno(error, "%s", path);
	TRY(json_read_text(fd, path, &raw, error));
	copy_with_signed_numbers(&raw, &text);
	if (json_read_bytes(text_string(&text), text.length, path, root, error) < 0)
		return add_place_of_fault(&text, error);
	return 0;
}
