/* Telling the blocks that a copy can leave as holes. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool all_zeros(const void *bytes, size_t length)
{
	const char *first = bytes;

	return length == 0 || (*first == 0 && memcmp(first, first + 1, length - 1) == 0);
}
