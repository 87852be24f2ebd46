/* Finds which of a report's files belong together: those of one path, and the ends of a rename. */
#pragma once

#include <string.h>

#include "host/changes/host_file.h"
#include "host/changes/report.h"
#include "wire/changes.h"

/* Sorts the files by path, and sets each `partner`. The rest needs that order. */
void report_pair(struct report *report);

/* The files that were reported for one path. */
struct group {
	struct reported_file *first, *end;
	struct reported_file *former, *present; /* the last of each, or NULL */
};

struct group group_at(const struct report *report, struct reported_file *first);
/* A zeroed one if there is none. */
struct group find_group(const struct report *report, uint32_t tree, char *path);

/* Whether the host's file is still the one that the guest saw. `former` may be NULL. */
bool is_as_seen(const struct host_file *host, const struct reported_file *former);

static inline bool same_type(mode_t first, mode_t second)
{
	return (first & S_IFMT) == (second & S_IFMT);
}

static inline bool same_inode(const struct file_state *first, const struct file_state *second)
{
	return ((first->inode ^ second->inode) & ((1ULL << REPORTED_INODE_BITS) - 1)) == 0;
}

static inline bool is_in_place(const struct reported_file *present)
{
	return present && present->source && strcmp(present->source, present->path) == 0;
}
