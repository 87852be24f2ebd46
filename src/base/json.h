/* Small additions to jansson. */
#pragma once

#include <jansson.h>

#include "base/macros.h"

DEFINE_AUTO(json, json_t *, json_decref);

/* "" if there is no such string. */
static inline const char *json_string_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}
