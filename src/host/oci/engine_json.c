#include "host/oci/engine_json.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/host_fd.h"

#define DIGITS "0123456789"
#define MAX_NAMED_DEPTH 8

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

int oci_read_json_fd(int fd, const char *name, json_t **root, struct error *error)
{
	AUTO(text) struct text raw = {0};
	AUTO(text) struct text text = {0};

	TRY(json_read_text(fd, name, &raw, error));
	copy_with_signed_numbers(&raw, &text);
	if (json_read_bytes(text_string(&text), text.length, name, root, error) < 0)
		return add_place_of_fault(&text, error);
	return 0;
}

int oci_read_json(const char *path, json_t **root, struct error *error)
{
	AUTO(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? error_from_errno(error, "%s", path)
		      : oci_read_json_fd(fd, path, root, error);
}
