#include "base/string_list.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/exit_status.h"
#include "base/log.h"

void *must_have(void *allocated)
{
	if (!allocated) {
		log_message("out of memory");
		_Exit(EXIT_OWN_ERROR);
	}
	return allocated;
}

char *string_copy(const char *text)
{
	return must_have(strdup(text));
}

char *string_format(const char *format, ...)
{
	va_list arguments;
	char *text = NULL;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	return must_have(length < 0 ? NULL : text);
}

void string_list_add(struct string_list *list, char *item)
{
	list->items = must_have(reallocarray(list->items, list->count + 2, sizeof(char *)));
	list->items[list->count++] = item;
	list->items[list->count] = NULL;
}

bool string_list_add_new(struct string_list *list, const char *item)
{
	for (size_t i = 0; i < list->count; i++) {
		if (strcmp(list->items[i], item) == 0)
			return false;
	}
	string_list_add(list, string_copy(item));
	return true;
}

const char *string_list_after(const struct string_list *list, const char *prefix)
{
	for (size_t i = 0; i < list->count; i++) {
		if (strncmp(list->items[i], prefix, strlen(prefix)) == 0)
			return list->items[i] + strlen(prefix);
	}
	return NULL;
}

void string_list_cleanup(struct string_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct string_list){0};
}
