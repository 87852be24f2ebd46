/*
 * Which files the host would later run or obey: git's hooks and settings, and those of shells,
 * editors and agents. The answer follows from a path alone, one name at a time, so it holds as well
 * for a file that does not exist yet. Nothing here looks at a filesystem, or allocates.
 */
#pragma once

#include "base/macros.h"

#define GUARD_MAX_MARKS 64

/* A path that the user has decided about, with all beneath it. The deepest mark wins. */
struct guard_mark {
	const char *path; /* absolute and normalized */
	bool protects;
};

struct guard {
	struct guard_mark marks[GUARD_MAX_MARKS];
	size_t count;
};

/* Says which rules hold for the names in a directory. */
enum guard_zone {
	ZONE_OPEN, /* none */
	ZONE_PLAIN,
	ZONE_PACKAGES, /* installed packages carry their authors' editor settings */
	ZONE_CONFIG,   /* .config */
	ZONE_GIT_TOP,
	ZONE_GIT,
	ZONE_GIT_REFS, /* a branch may have almost any name */
	ZONE_PROTECTED,
	ZONE_MARKED, /* protected at the user's wish */
};

/* Where a file is. A zeroed place is not guarded. */
struct guard_place {
	enum guard_zone zone;
	bool is_git_link;     /* ".git" itself, which says where the repository is */
	uint32_t path_length; /* while a mark lies ahead */
	uint64_t marks_ahead; /* a bit for each mark beneath it */
};

/* The top of a mount. To name a protected path as a mount is to ask for it. */
struct guard_place guard_root(const struct guard *guard, const char *host_path);
struct guard_place guard_step(const struct guard *guard, struct guard_place directory,
			      const char *name);
/* Takes each step of a relative path. */
struct guard_place guard_walk(const struct guard *guard, struct guard_place start,
			      const char *path);

/* Whether a file of this S_IF type may be made, linked or moved there, or taken from there. */
bool guard_permits_name(const struct guard *guard, struct guard_place place, mode_t type);
/* Whether its data and attributes may be changed. */
bool guard_permits_change(struct guard_place place, mode_t type);
/* Whether all that a directory may hold at `from` is also permitted at `to`. */
bool guard_permits_move(struct guard_place from, struct guard_place to);
