/* A growing string. It remembers running out of memory, so callers check once, at the end. */
#pragma once

#include "base/macros.h"

/* A zeroed text is empty. */
struct text {
	char *data; /* NUL-terminated, or NULL before the first append */
	size_t length;
	size_t capacity;
	bool failed;
};

void text_append(struct text *text, const void *bytes, size_t length);
void text_puts(struct text *text, const char *string);
PRINTF_LIKE(2) void text_printf(struct text *text, const char *format, ...);
/* Appends untrusted bytes as a C string literal, quotes included. */
void text_append_quoted(struct text *text, const void *bytes, size_t length);

/* Never NULL. */
const char *text_string(const struct text *text);
/* Frees the memory and leaves an empty text. AUTO(text) calls it. */
void text_cleanup(struct text *text);

/* Writes one byte as it would stand in a C string literal. Returns the length, at most 4. */
size_t escape_byte(uint8_t byte, char *escaped);

bool has_prefix(const char *string, const char *prefix);
