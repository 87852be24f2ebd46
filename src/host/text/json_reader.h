/* JSON that people and other programs write. Each error names the place, and what was expected. */
#pragma once

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

#define JSON_MAX_FILE_BYTES (16 * MIB)

/*
 * From now on a lack of memory ends the program, as must_have() does. The library would otherwise
 * leave a part out of what it builds or writes, and call a good file malformed.
 */
void json_insist_on_memory(void);

/*
 * These give an object, and refuse a key that stands twice. The text is UTF-8, or UTF-16 with a
 * byte order mark, as Windows saves it. `name` and `path` begin the message.
 */
int json_read_bytes(const void *bytes, size_t length, const char *name, json_t **root,
		    struct error *error);
int json_read_fd(int fd, const char *name, json_t **root, struct error *error);
int json_read_file(const char *path, json_t **root, struct error *error);
/* Only reads, within the limit, for a caller that changes the text before it is parsed. */
int json_read_text(int fd, const char *name, struct text *text, struct error *error);

/*
 * Finds `path`, such as "process.user.uid", beneath `object`. Returns 1, or 0 if it is missing or
 * null. JSON_TRUE stands for both booleans, and JSON_REAL for any number. The value is borrowed.
 */
int json_find(const json_t *object, const char *path, json_type type, json_t **found,
	      struct error *error);
/* The same, and it must be there. Returns 0. */
int json_require(const json_t *object, const char *path, json_type type, json_t **found,
		 struct error *error);
/* Checks the type of a value that the caller found, such as an item of a list. */
int json_expect(const json_t *value, const char *what, json_type type, struct error *error);

/* Checks the "version" of one of our own formats, which must be from 1 to `newest`. */
int json_check_version(const json_t *root, int newest, struct error *error);
