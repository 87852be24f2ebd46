#include "host/text/json_reader.h"

#include <fcntl.h>
#include <string.h>

#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/string_list.h"
#include "base/text.h"

static void *allocate(size_t size)
{
	return must_have(malloc(size));
}

void json_insist_on_memory(void)
{
	json_set_alloc_funcs(allocate, free);
}

static void append_utf8(struct text *text, uint32_t code)
{
	static const uint8_t lead[] = {0x00, 0xc0, 0xe0, 0xf0};
	int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	uint8_t bytes[4] = {lead[extra] | code >> (6 * extra)};

	for (int i = 1; i <= extra; i++)
		bytes[i] = 0x80 | ((code >> (6 * (extra - i))) & 0x3f);
	text_append(text, bytes, extra + 1);
}

/* A static program has no iconv. A lone surrogate comes out as bytes that the parser refuses. */
static void convert_utf16(const uint8_t *bytes, size_t length, struct text *text)
{
	size_t high = bytes[0] == 0xff;

	for (size_t i = 2; i + 1 < length; i += 2) {
		uint32_t code = bytes[i + high] << 8 | bytes[i + !high];

		if ((code & 0xfc00) == 0xd800 && i + 3 < length &&
		    (bytes[i + 2 + high] & 0xfc) == 0xdc) {
			i += 2;
			code = 0x10000 + ((code & 0x3ff) << 10 | (bytes[i + high] & 3) << 8 |
					  bytes[i + !high]);
		}
		append_utf8(text, code);
	}
}

static bool starts_with(const void *bytes, size_t length, const char *mark)
{
	return length >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

/* For the two habits of other languages that JSON forbids. */
static const char *hint_for(const json_error_t *cause)
{
	if (strstr(cause->text, "near '/'") || strstr(cause->text, "near '#'"))
		return " (JSON has no comments)";
	if (strstr(cause->text, "near '}'") || strstr(cause->text, "near ']'"))
		return " (no comma may follow the last item)";
	return "";
}

int json_read_bytes(const void *bytes, size_t length, const char *name, json_t **root,
		    struct error *error)
{
	AUTO(text) struct text converted = {0};
	json_error_t cause;

	if (starts_with(bytes, length, "\xef\xbb\xbf")) {
		bytes = (const char *)bytes + 3;
		length -= 3;
	} else if (starts_with(bytes, length, "\xff\xfe") ||
		   starts_with(bytes, length, "\xfe\xff")) {
		convert_utf16(bytes, length, &converted);
		bytes = text_string(&converted);
		length = converted.length;
	}
	if (length == 0)
		return error_set(error, -EINVAL, "%s: it is empty; expected a JSON object", name);

	AUTO(json) json_t *parsed = json_loadb(bytes, length, JSON_REJECT_DUPLICATES, &cause);
	if (!parsed)
		return error_set(error, -EINVAL, "%s: line %d, column %d: not valid JSON: %s%s",
				 name, cause.line, cause.column, cause.text, hint_for(&cause));
	if (!json_is_object(parsed))
		return error_set(error, -EINVAL, "%s: expected a JSON object, not a list", name);
	*root = TAKE(parsed);
	return 0;
}

int json_read_text(int fd, const char *name, struct text *text, struct error *error)
{
	int result = host_read_all(fd, JSON_MAX_FILE_BYTES, text);

	if (result == -EFBIG)
		return error_set(error, result, "%s: it is larger than %llu MiB", name,
				 JSON_MAX_FILE_BYTES / MIB);
	return result < 0 ? error_set(error, result, "%s: %s", name, errno_text(result)) : 0;
}

int json_read_fd(int fd, const char *name, json_t **root, struct error *error)
{
	AUTO(text) struct text text = {0};

	TRY(json_read_text(fd, name, &text, error));
	return json_read_bytes(text_string(&text), text.length, name, root, error);
}

int json_read_file(const char *path, json_t **root, struct error *error)
{
	AUTO(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return error_from_errno(error, "%s", path);
	return json_read_fd(fd, path, root, error);
}

int json_expect(const json_t *value, const char *what, json_type type, struct error *error)
{
	static const char *const names[] = {
		[JSON_OBJECT] = "an object",	[JSON_ARRAY] = "a list",
		[JSON_STRING] = "a string",	[JSON_INTEGER] = "a whole number",
		[JSON_REAL] = "a number",	[JSON_TRUE] = "true or false",
		[JSON_FALSE] = "true or false", [JSON_NULL] = "null",
	};
	json_type actual = value ? json_typeof(value) : JSON_NULL;

	if (actual == type || (type == JSON_TRUE && actual == JSON_FALSE) ||
	    (type == JSON_REAL && actual == JSON_INTEGER))
		return 0;
	return error_set(error, -EINVAL, "%s: expected %s, not %s", what, names[type],
			 actual == JSON_REAL ? "a number with a point" : names[actual]);
}

int json_find(const json_t *object, const char *path, json_type type, json_t **found,
	      struct error *error)
{
	*found = NULL;
	for (const char *key = path;;) {
		const char *end = strchrnul(key, '.');
		json_t *value = json_object_getn(object, key, end - key);

		if (!value || json_is_null(value))
			return 0;
		if (!*end) {
			TRY(json_expect(value, path, type, error));
			*found = value;
			return 1;
		}
		if (!json_is_object(value))
			return error_set(error, -EINVAL, "%.*s: expected an object",
					 (int)(end - path), path);
		object = value;
		key = end + 1;
	}
}

int json_require(const json_t *object, const char *path, json_type type, json_t **found,
		 struct error *error)
{
	if (TRY(json_find(object, path, type, found, error)))
		return 0;
	error_set(error, -EINVAL, "%s is missing", path);
	return -EINVAL;
}

int json_check_version(const json_t *root, int newest, struct error *error)
{
	json_t *found;

	if (!TRY(json_find(root, "version", JSON_INTEGER, &found, error)))
		return error_set(error, -EINVAL, "the version is missing; add \"version\": %d",
				 newest);

	json_int_t version = json_integer_value(found);
	if (version > newest)
		return error_set(error, -ENOTSUP,
				 "version %lld is newer than this sentry reads (%d); update sentry",
				 version, newest);
	if (version < 1)
		return error_set(error, -EINVAL, "there is no version %lld", version);
	return 0;
}
