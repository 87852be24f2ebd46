#pragma once

#include <stdbool.h>

/* `patterns` are the shell's, but a wildcard matches a slash or a leading dot. NULL ends them. */
bool matches_any(const char *text, const char *const *patterns);
