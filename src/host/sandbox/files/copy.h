/*
 * Copies a file or a tree from one set of files to another, as `cp -r` with modes and times.
 *
 * On the host it follows no symlink from the target's last component on, and takes each step from
 * an open directory, so neither the source nor an earlier copy can lead a write elsewhere.
 */
#pragma once

#include "host/sandbox/files/files.h"

struct copy_end {
	struct files *files;
	const char *path;
	const char *prefix; /* what stands before a path in messages: "NAME:" or "" */
};

enum copy_flag {
	COPY_FOLLOWS_SOURCE = 1 << 0, /* if that itself is a symlink */
	COPY_ALL_OR_FAIL = 1 << 1,    /* gives up at the first file that it cannot copy */
	/* The copy takes the target's very name, in place of a symlink too, as in a rename. */
	COPY_REPLACES_TARGET = 1 << 2,
};

/*
 * Goes on after a file that cannot be copied, and tells the user of each. Returns how many there
 * were, or a negative errno if it had to give up.
 */
int files_copy(struct copy_end source, struct copy_end target, unsigned flags, struct error *error);
