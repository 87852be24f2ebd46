#include "host/changes/change.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "base/text.h"
#include "gofer/credentials.h"
#include "host/changes/attributes.h"
#include "host/changes/hex.h"

#define CHANGES_VERSION 2
#define RIVAL_CHANGES "the guest changed it in two mounts"

static const struct {
	mode_t type;
	const char *name;
} types[] = {{S_IFREG, "file"}, {S_IFDIR, "directory"}, {S_IFLNK, "symlink"}};

void file_state_cleanup(struct file_state *state)
{
	free(state->target);
	json_decref(state->attributes);
	*state = (struct file_state){0};
}

struct file_state file_state_copy(const struct file_state *state)
{
	struct file_state copy = *state;

	copy.target = state->target ? string_copy(state->target) : NULL;
	json_incref(copy.attributes);
	return copy;
}

void change_cleanup(struct change *change)
{
	free(change->path);
	free(change->from);
	free(change->problem);
	file_state_cleanup(&change->before);
	file_state_cleanup(&change->after);
	*change = (struct change){0};
}

void change_set_problem(struct change *change, const char *problem)
{
	if (!change->problem)
		change->problem = string_copy(problem);
}

const char *change_action(const struct change *change)
{
	if (change->is_touch)
		return "touch";
	if (change->from)
		return "rename";
	if (!change->before.mode)
		return "create";
	return change->after.mode ? "modify" : "delete";
}

bool change_replaces_type(const struct change *change)
{
	return (change->before.mode & S_IFMT) != (change->after.mode & S_IFMT);
}

bool change_is_counted(const struct change *change)
{
	return !change->is_touch && (change->after.mode || !change->destination);
}

int change_path_compare(const char *first, const char *second)
{
	const uint8_t *a = (const uint8_t *)first, *b = (const uint8_t *)second;

	for (; *a && *a == *b; a++, b++)
		;
	/* A slash sorts before every other byte. */
	return (*a == '/' ? 1 : 2 * *a) - (*b == '/' ? 1 : 2 * *b);
}

bool change_path_is_valid(const char *path)
{
	AUTO(string) char *normalized = path_normalized("/", path);

	return strlen(path) < PATH_MAX && strcmp(path, normalized) == 0;
}

struct content_name {
	char text[40];
};

static struct content_name content_name(uint64_t number, const char *ending)
{
	struct content_name name;

	snprintf(name.text, sizeof(name.text), "%" PRIu64 "%s", number, ending);
	return name;
}

static int open_named(int contents, struct content_name name, int flags)
{
	return (int)host_result(
		openat(contents, name.text, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
}

/* The symlink is for other programs. It may have been forged, so its target is not read. */
int content_open(int contents, uint64_t number, int flags)
{
	int fd = open_named(contents, content_name(number, ""), flags);

	if (fd != -ELOOP && fd != -ENOENT)
		return fd;
	return open_named(contents, content_name(number, PRIVATE_FILE_ENDING), flags);
}

bool content_is_private(const char *path)
{
	return credential_kind_of(basename(path)) != CREDENTIAL_NONE;
}

int content_create(int contents, uint64_t number, const char *path)
{
	struct content_name name = content_name(number, "");

	if (content_is_private(path)) {
		struct content_name link = name;

		name = content_name(number, PRIVATE_FILE_ENDING);
		/* Some filesystems have no symlinks, and content_open() needs none. */
		(void)!symlinkat(name.text, contents, link.text);
	}
	return open_named(contents, name, O_WRONLY | O_CREAT | O_EXCL);
}

void content_remove(int contents, uint64_t number)
{
	unlinkat(contents, content_name(number, "").text, 0);
	unlinkat(contents, content_name(number, PRIVATE_FILE_ENDING).text, 0);
}

/* Writing. */

json_t *change_pack_name(const char *name)
{
	return json_string(name) ?: json_pack("{so}", "hex", hex_pack(name, strlen(name)));
}

static void put_integer(json_t *object, const char *key, int64_t value)
{
	json_object_set_new(object, key, json_integer(value));
}

json_t *file_state_pack(const struct file_state *state, bool is_the_hosts)
{
	AUTO(string) char *mode = string_format("%03o", state->mode & ALLPERMS);
	json_t *packed = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if ((state->mode & S_IFMT) == types[i].type)
			packed = json_pack("{ss ss}", "type", types[i].name, "mode", mode);
	}
	if (!packed)
		return NULL;
	if (S_ISLNK(state->mode))
		json_object_set_new(packed, "target", change_pack_name(state->target));
	if (S_ISREG(state->mode))
		put_integer(packed, "size", (int64_t)state->size);
	if (S_ISREG(state->mode) && state->content)
		put_integer(packed, "content", (int64_t)state->content);
	put_integer(packed, "mtime", state->modified);
	if (S_ISREG(state->mode) && is_the_hosts) {
		put_integer(packed, "ctime", state->changed);
		put_integer(packed, "inode", (int64_t)state->inode);
	}
	if (state->attributes)
		json_object_set(packed, "attributes", state->attributes);
	return packed;
}

static int write_line(FILE *list, json_t *object)
{
	AUTO(json) json_t *owned = must_have(object);

	/* The library overlooks a failure to write a key. */
	if (json_dumpf(owned, list, JSON_COMPACT | JSON_ENSURE_ASCII) < 0 ||
	    fputc('\n', list) < 0 || ferror(list))
		return errno ? -errno : -EIO;
	return 0;
}

int changes_write_header(FILE *list)
{
	return write_line(list, json_pack("{si}", "version", CHANGES_VERSION));
}

int change_write(FILE *list, const struct change *change)
{
	return write_line(list,
			  json_pack("{so ss so* so? so? sb ss?}", "path",
				    change_pack_name(change->path), "action", change_action(change),
				    "from", change->from ? change_pack_name(change->from) : NULL,
				    "before", file_state_pack(&change->before, true), "after",
				    file_state_pack(&change->after, false), "protected",
				    change->is_protected, "problem", change->problem));
}

int changes_write_end(FILE *list, size_t count)
{
	return write_line(list, json_pack("{sI}", "count", (json_int_t)count));
}

/* Reading. */

static int unpack_name(const json_t *object, const char *key, char **name, struct error *error)
{
	const json_t *value = json_object_get(object, key);
	const json_t *hex = json_object_get(value, "hex");
	AUTO(text) struct text bytes = {0};

	if (!hex) {
		TRY(json_expect(value, key, JSON_STRING, error));
		*name = string_copy(json_string_value(value));
		return 0;
	}
	if (!hex_unpack(hex, &bytes) || strlen(text_string(&bytes)) != bytes.length)
		return error_set(error, -EINVAL, "%s: expected pairs of hex digits", key);
	*name = string_copy(text_string(&bytes));
	return 0;
}

static int unpack_path(const json_t *object, const char *key, char **path, struct error *error)
{
	TRY(unpack_name(object, key, path, error));
	if (!change_path_is_valid(*path))
		return error_set(error, -EINVAL, "the path must be absolute, without . or ..");
	return 0;
}

/* Returns 1 if it is there. */
static int unpack_integer(const json_t *object, const char *key, int64_t *value,
			  struct error *error)
{
	json_t *found;

	if (!TRY(json_find(object, key, JSON_INTEGER, &found, error)))
		return 0;
	*value = json_integer_value(found);
	return 1;
}

static int unpack_regular(const json_t *object, struct file_state *state, struct error *error)
{
	json_t *size;

	TRY(json_require(object, "size", JSON_INTEGER, &size, error));
	state->size = json_integer_value(size);
	TRY(unpack_integer(object, "content", (int64_t *)&state->content, error));
	TRY(unpack_integer(object, "inode", (int64_t *)&state->inode, error));
	return unpack_integer(object, "ctime", &state->changed, error);
}

static int unpack_state(const json_t *change, const char *key, struct file_state *state,
			struct error *error)
{
	json_t *object, *type, *mode, *attributes;

	if (!TRY(json_find(change, key, JSON_OBJECT, &object, error)))
		return 0;
	TRY(json_require(object, "type", JSON_STRING, &type, error));
	TRY(json_require(object, "mode", JSON_STRING, &mode, error));
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (strcmp(json_string_value(type), types[i].name) == 0)
			state->mode = types[i].type;
	}
	if (!state->mode)
		return error_set(error, -EINVAL, "%s: unknown type %s", key,
				 json_string_value(type));
	state->mode |= strtoul(json_string_value(mode), NULL, 8) & ACCESSPERMS;
	state->has_times = TRY(unpack_integer(object, "mtime", &state->modified, error));
	if (S_ISLNK(state->mode))
		return unpack_name(object, "target", &state->target, error);
	if (TRY(json_find(object, "attributes", JSON_OBJECT, &attributes, error))) {
		if (!attributes_are_the_guests(attributes))
			return error_set(error, -EINVAL,
					 "attributes: expected names in \"user.\", and hex digits");
		state->attributes = json_incref(attributes);
	}
	return S_ISREG(state->mode) ? unpack_regular(object, state, error) : 0;
}

/* `sentry diff` leaves a touch out, so it must be unable to do anything else. */
static bool is_only_touched(const struct change *change)
{
	return S_ISREG(change->before.mode) && change->after.mode == change->before.mode &&
	       !change->after.content && !change->after.attributes && !change->from &&
	       !change->problem;
}

static int add_change(struct change_set *set, const json_t *object, struct error *error)
{
	json_t *is_protected, *problem;

	if (set->count == MAX_CHANGES)
		return error_set(error, -E2BIG, "there are more than %d changes", MAX_CHANGES);
	set->changes = array_grown(set->changes, set->count, sizeof(*set->changes));

	struct change *change = &set->changes[set->count++];
	*change = (struct change){0};
	TRY(unpack_path(object, "path", &change->path, error));
	if (json_object_get(object, "from"))
		TRY(unpack_path(object, "from", &change->from, error));
	TRY(unpack_state(object, "before", &change->before, error));
	TRY(unpack_state(object, "after", &change->after, error));
	TRY(json_require(object, "protected", JSON_TRUE, &is_protected, error));
	change->is_protected = json_is_true(is_protected);
	if (TRY(json_find(object, "problem", JSON_STRING, &problem, error)))
		change->problem = string_copy(json_string_value(problem));
	change->is_touch = is_only_touched(change);
	return 0;
}

/* Returns 1 at the line that ends the list. */
static int take_line(struct change_set *set, const json_t *object, bool is_first,
		     struct error *error)
{
	json_t *count;

	if (is_first)
		return json_check_version(object, CHANGES_VERSION, error);
	if (!TRY(json_find(object, "count", JSON_INTEGER, &count, error)))
		return add_change(set, object, error);
	if (json_integer_value(count) != (json_int_t)set->count)
		return error_set(error, -EINVAL, "it counts %lld changes, but the list has %zu",
				 json_integer_value(count), set->count);
	return 1;
}

static int read_lines(FILE *list, const char *path, struct change_set *set, struct error *error)
{
	AUTO(string) char *line = NULL;
	size_t capacity = 0;
	ssize_t length;

	for (size_t number = 1; (length = getline(&line, &capacity, list)) >= 0; number++) {
		AUTO(string) char *place = string_format("%s:%zu", path, number);
		AUTO(json) json_t *object = NULL;
		struct error cause;

		TRY(json_read_bytes(line, length, place, &object, error));

		int result = take_line(set, object, number == 1, &cause);
		if (result < 0)
			return error_set(error, result, "%s: %s", place, cause.message);
		if (result > 0)
			return 0;
	}
	return error_set(error, -EINVAL, "%s: it is cut short; the run did not finish saving",
			 path);
}

static int compare_changes(const void *first, const void *second)
{
	return change_path_compare(((const struct change *)first)->path,
				   ((const struct change *)second)->path);
}

void change_set_sort(struct change_set *set)
{
	if (set->count > 0)
		qsort(set->changes, set->count, sizeof(*set->changes), compare_changes);
}

/* Both versions stay in the set, so that `sentry diff` shows them. A touch yields to anything. */
static void flag_rival_changes(struct change_set *set)
{
	struct change *last = NULL;

	for (struct change *change = set->changes; change < set->changes + set->count; change++) {
		if (change->is_touch)
			continue;
		if (last && compare_changes(last, change) == 0) {
			change_set_problem(change, RIVAL_CHANGES);
			change_set_problem(last, RIVAL_CHANGES);
		}
		last = change;
	}
}

static void link_renames(struct change_set *set)
{
	for (struct change *change = set->changes; change < set->changes + set->count; change++) {
		struct change *source = change->from ? change_set_find(set, change->from) : NULL;

		if (source && source != change && !source->destination && !source->is_touch &&
		    change->after.mode &&
		    (source->before.mode & S_IFMT) == (change->after.mode & S_IFMT)) {
			change->source = source;
			source->destination = change;
		} else if (change->from) {
			change_set_problem(change, "the list lacks the other half of the rename");
		}
	}
}

/* The bytes of a new file must be somewhere. */
static void flag_missing_contents(struct change_set *set)
{
	for (struct change *change = set->changes; change < set->changes + set->count; change++) {
		bool keeps_bytes = S_ISREG(change->before.mode) && !change->destination;

		if (!S_ISREG(change->after.mode) || change->after.content || change->source ||
		    keeps_bytes)
			continue;
		change_set_problem(change, "the list lacks its contents");
	}
}

int change_set_load(const char *directory, struct change_set *set, struct error *error)
{
	AUTO(string) char *path = string_format("%s/%s", directory, CHANGES_LIST);
	AUTO(string) char *contents = string_format("%s/%s", directory, CHANGES_CONTENTS);
	FILE *list = fopen(path, "re");

	if (!list)
		return error_from_errno(error, "expected what 'sentry run --changes' saves: %s",
					path);

	int result = read_lines(list, path, set, error);
	fclose(list);
	TRY(result);
	set->directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	set->contents = open(contents, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (set->directory < 0 || set->contents < 0)
		return error_from_errno(error, "%s", contents);
	change_set_sort(set);
	flag_rival_changes(set);
	link_renames(set);
	flag_missing_contents(set);
	return 0;
}

void change_set_cleanup(struct change_set *set)
{
	for (size_t i = 0; i < set->count; i++)
		change_cleanup(&set->changes[i]);
	free(set->changes);
	fd_cleanup(&set->contents);
	fd_cleanup(&set->directory);
}

struct change *change_set_find(const struct change_set *set, const char *path)
{
	struct change key = {.path = (char *)path};

	if (set->count == 0)
		return NULL;
	return bsearch(&key, set->changes, set->count, sizeof(key), compare_changes);
}

void change_set_note_applied(const struct change_set *set)
{
	for (size_t i = 0; i < set->count; i++) {
		if (!set->changes[i].is_made)
			return;
	}
	mknodat(set->directory, CHANGES_APPLIED, S_IFREG | 0600, 0);
}

bool changes_were_applied(const char *directory)
{
	AUTO(string) char *path = string_format("%s/%s", directory, CHANGES_APPLIED);

	return access(path, F_OK) == 0;
}
