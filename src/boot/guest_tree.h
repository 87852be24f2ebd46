/*
 * Builds a container's tree of mounts from its view, in the confined sentry. Every path is resolved
 * in the container's own root, so a symlink in an image cannot lead anywhere else.
 */
#pragma once

#include "wire/container.h"

struct container;
struct goferfs_cache;

/* A zeroed one holds nothing. */
struct guest_tree {
	const struct container_spec *spec;
	struct parcel *parcel; /* which holds the spec's descriptors; set before it is built */
	struct fs_context *fs; /* with the root and the working directory */
	struct filesystem **filesystems; /* by view entry, if it is a mount */
	size_t filesystem_count;
	struct filesystem **host_trees; /* the gofer's, by the number of their export */
	size_t host_tree_count;
};

/* `spec` must outlive the tree. Release that either way. */
MAY_BLOCK int guest_tree_build(struct guest_tree *tree, const struct container_spec *spec,
			       struct container *container, struct goferfs_cache *gofer,
			       struct error *error);
/* Makes its empty tables, once it has its spec. */
int guest_tree_allocate(struct guest_tree *tree, struct error *error);

/* A tree in a snapshot, with the view that built it. */
struct saved_tree {
	struct fs_context *fs;
	struct saved_entry {
		enum view_kind kind;
		char *target;
		uint64_t text_hash; /* of what the entry wrote, if it is a text */
		struct filesystem *filesystem, *host_tree; /* optional */
	} * entries;
	size_t entry_count;
};

/* It borrows all but `entries`, which the caller frees. Returns 0 or -ENOMEM. */
int guest_tree_describe(const struct guest_tree *tree, struct saved_tree *saved);
/*
 * In place of building: takes over a tree that was loaded, and gives its host trees their exports.
 * With `may_lack_exports`, one that the view does not have is left empty.
 */
int guest_tree_restore(struct guest_tree *tree, const struct container_spec *spec,
		       struct saved_tree *saved, struct goferfs_cache *gofer, bool may_lack_exports,
		       struct error *error);
/* Once its files work: adds what the view has and the saved one had not, and frees `saved`. */
MAY_BLOCK int guest_tree_complete(struct guest_tree *tree, struct saved_tree *saved,
				  struct container *container, struct goferfs_cache *gofer,
				  struct error *error);

/* The entry of `saved` that stands for this one, or NULL. */
struct saved_entry *saved_tree_find(const struct saved_tree *saved, const struct view_entry *entry);
/* Gives up what guest_tree_restore() has not taken. */
void saved_tree_release(struct saved_tree *saved);

/* The entry that mounted `fs`, or NULL. */
const struct view_entry *guest_tree_entry_of(const struct guest_tree *tree,
					     const struct filesystem *fs);
void guest_tree_note_discarded_writes(const struct guest_tree *tree);
/*
 * Returns whether the gofer is no longer needed. If it is, call again later: another container may
 * have been passed one of these files.
 */
bool guest_tree_release(struct guest_tree *tree);
