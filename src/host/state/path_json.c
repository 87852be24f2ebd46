#include "host/state/path_json.h"

#include "base/string_list.h"

json_t *path_to_json(const char *path)
{
	json_t *value = json_string(path);

	if (value || !path)
		return value;
	value = json_array();
	for (; *path; path++)
		json_array_append_new(value, json_integer((unsigned char)*path));
	return value;
}

char *path_from_json(const json_t *value)
{
	if (!json_is_array(value))
		return json_is_string(value) ? string_copy(json_string_value(value)) : NULL;

	char *path = must_have(calloc(json_array_size(value) + 1, 1));
	for (size_t i = 0; i < json_array_size(value); i++)
		path[i] = (char)json_integer_value(json_array_get(value, i));
	return path;
}

json_t *paths_to_json(const struct string_list *paths)
{
	json_t *array = must_have(json_array());

	for (size_t i = 0; i < paths->count; i++)
		json_array_append_new(array, must_have(path_to_json(paths->items[i])));
	return array;
}
