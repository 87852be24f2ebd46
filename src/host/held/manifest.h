/*
 * All that it takes to settle a layer of held writes. It is kept in the layer, so that the next
 * command can do that for a launcher that was killed.
 */
#pragma once

#include "base/string_list.h"
#include "gofer/guard.h"
#include "gofer/held_layer.h"

/* A file of the layer that is among the waiting changes already. */
struct known_write {
	char *path;
	struct held_text stamp; /* of the layer's file */
	bool is_seen;		/* for the use of one settling */
};

struct manifest {
	struct string_list trees;  /* the writable mounts */
	char *project;		   /* from which the sandbox was started */
	struct guard guard;	   /* without its files */
	struct known_write *known; /* in the order of change_path_compare() */
	size_t known_count;
	/* The versions that wait and that the layer has. They are not written to the file. */
	struct string_list own;
};

void manifest_cleanup(struct manifest *manifest);
void manifest_add_known(struct manifest *manifest, const char *path, struct held_text stamp);
void manifest_forget_known(struct manifest *manifest);
struct known_write *manifest_find_known(const struct manifest *manifest, const char *path);

/* The outermost writable mount that holds `path`, or NULL. */
const char *manifest_tree_of(const struct manifest *manifest, const char *path);
/* Read-only, for a path outside those mounts. */
struct guard_place manifest_place(const struct manifest *manifest, const char *path);

/* These return 0 or a negative errno: -ENOENT if there is none, -EPROTO for another version. */
int manifest_write(const struct manifest *manifest, const char *layer);
int manifest_read(struct manifest *manifest, const char *layer);
