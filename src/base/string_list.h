/*
 * Strings of the command line and the spec. No guest decides their size, so they are not counted
 * against the heap's limit, and running out of memory ends the program.
 */
#pragma once

#include <stdlib.h>

#include "base/macros.h"

/* A zeroed list is empty. `items` ends with NULL once it holds anything. */
struct string_list {
	char **items;
	size_t count;
};

/* Returns `allocated` unless it is NULL. */
void *must_have(void *allocated);

char *string_copy(const char *text);
PRINTF_LIKE(1) char *string_format(const char *format, ...);
DEFINE_AUTO(string, char *, free);

/* Takes ownership of `item`. */
void string_list_add(struct string_list *list, char *item);
/* Adds a copy, unless the list has that text. Returns whether it did. */
bool string_list_add_new(struct string_list *list, const char *item);
/* Of the first item that starts with `prefix`, the rest; or NULL. It finds "NAME=" among variables.
 */
const char *string_list_after(const struct string_list *list, const char *prefix);
void string_list_cleanup(struct string_list *list);
