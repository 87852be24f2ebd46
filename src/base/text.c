#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/heap.h"
#include "base/string_list.h"
#include "base/text_insistence.h"

static bool insists;

void text_insist_on_memory(void)
{
	insists = true;
}

/* Makes room for `extra` bytes and the terminator. */
static bool reserve(struct text *text, size_t extra)
{
	if (text->failed)
		return false;
	if (extra < text->capacity - text->length)
		return true;

	size_t capacity = MAX(128, 2 * (text->length + extra));
	char *data = extra < SIZE_MAX / 4 ? heap_resize(text->data, capacity) : NULL;
	if (insists)
		must_have(data);
	if (!data) {
		text->failed = true;
		return false;
	}
	text->data = data;
	text->capacity = capacity;
	return true;
}

void text_append(struct text *text, const void *bytes, size_t length)
{
	if (!reserve(text, length))
		return;
	if (length > 0)
		memcpy(text->data + text->length, bytes, length);
	text->length += length;
	text->data[text->length] = '\0';
}

void text_puts(struct text *text, const char *string)
{
	text_append(text, string, strlen(string));
}

void text_printf(struct text *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);
	if (length < 0 || !reserve(text, length))
		return;
	va_start(arguments, format);
	text->length += vsnprintf(text->data + text->length, length + 1, format, arguments);
	va_end(arguments);
}

size_t escape_byte(uint8_t byte, char *escaped)
{
	static const char special[] = "\n\r\t\"\\";
	static const char letters[] = "nrt\"\\";
	static const char digits[] = "0123456789abcdef";
	const char *found = byte ? strchr(special, byte) : NULL;

	if (!found && byte >= ' ' && byte <= '~') {
		escaped[0] = (char)byte;
		return 1;
	}
	escaped[0] = '\\';
	if (found) {
		escaped[1] = letters[found - special];
		return 2;
	}
	escaped[1] = 'x';
	escaped[2] = digits[byte >> 4];
	escaped[3] = digits[byte & 15];
	return 4;
}

void text_append_quoted(struct text *text, const void *bytes, size_t length)
{
	text_puts(text, "\"");
	for (size_t i = 0; i < length; i++) {
		char escaped[4];

		text_append(text, escaped, escape_byte(((const uint8_t *)bytes)[i], escaped));
	}
	text_puts(text, "\"");
}

const char *text_string(const struct text *text)
{
	return text->data ? text->data : "";
}

void text_cleanup(struct text *text)
{
	heap_free(text->data);
	*text = (struct text){0};
}

bool has_prefix(const char *string, const char *prefix)
{
	return strncmp(string, prefix, strlen(prefix)) == 0;
}
