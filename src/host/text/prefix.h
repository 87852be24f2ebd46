#pragma once

#include <string.h>

#include "base/text.h"

/* What follows the prefix. NULL if `text` lacks it, or is NULL. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
	return text && has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}
