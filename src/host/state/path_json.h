/* Paths in JSON files of our own. A path is bytes, and a JSON string must be UTF-8. */
#pragma once

#include "base/string_list.h"
#include "host/text/json_reader.h"

/* A string, or else a list of the bytes as numbers. NULL gives NULL. */
json_t *path_to_json(const char *path);
json_t *paths_to_json(const struct string_list *paths);
/* NULL for any other value. Free it. */
char *path_from_json(const json_t *value);
