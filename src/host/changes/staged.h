/*
 * What git's index stages. The index also caches the status of each file, which any `git status`
 * rewrites, and which differs between the host and a sandbox.
 */
#pragma once

#include "base/string_list.h"
#include "base/text.h"
#include "gofer/git_index.h"

/* `AUTO(staged) struct staged staged = {0};` */
struct staged {
	struct string_list paths; /* in the order of strcmp(), if git wrote them */
	struct text facts;	  /* all that is no cache, in a form that can be compared */
};

/* False for anything that is not an index, a negative `fd` included. A split one has its other
 * part in `directory`. */
bool staged_read(int fd, int directory, struct staged *staged);
void staged_cleanup(struct staged *staged);
/* Whether it has this path, or one beneath it. */
bool staged_has(const struct staged *staged, const char *path);

/* Whether both are indexes, and differ in nothing but their caches. */
bool git_indexes_agree(int first, int second, int directory);
