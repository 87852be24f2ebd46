/* What a comparison has visited. Only the overlay includes this. */
#pragma once

#include <limits.h>

#include "vfs/files/directory.h"
#include "vfs/overlay/differences.h"
#include "vfs/overlay/internal.h"

/* How a name comes to be in its directory. */
enum placement {
	IN_PLACE,     /* it is the lower directory's, at its own path */
	CARRIED,      /* it is the lower directory's, which the guest has moved */
	BY_THE_GUEST, /* an entry */
	BY_THE_SETUP, /* an entry that was accepted, such as a mount point that we made */
};

/* A name that the guest has now, and that differs or leads to one that does. */
struct visit {
	struct list link;
	struct visit *parent;
	enum placement placement;
	struct overlay_inode *inode; /* a reference; NULL for a directory that is not kept */
	struct origin *origin;	     /* of the name that it had in the lower filesystem, or NULL */
	uint32_t present_number;     /* 0 if it was not reported */
	uint32_t former_number;	     /* of a carried name without an origin */

	/* These belong to settle.c. */
	struct dentry *lower; /* what the lower filesystem has at this path now, or NULL */
	bool is_settled, is_at_home;

	size_t path_length, name_length;
	char name[];
};

struct comparison {
	struct overlay *overlay;
	struct difference_visitor *visitor;
	struct list visits; /* each directory comes before what it holds */
	char path[PATH_MAX], source[PATH_MAX];
};

static inline struct name name_of(const struct visit *visit)
{
	return (struct name){visit->name, visit->name_length};
}

static inline bool is_directory(const struct visit *visit)
{
	return !visit->inode || S_ISDIR(visit->inode->base.mode);
}

static inline struct overlay_entry *entry_of(const struct visit *visit)
{
	const struct overlay_inode *directory = visit->parent ? visit->parent->inode : NULL;

	return directory ? overlay_find_entry(directory, name_of(visit)) : NULL;
}

/*
 * These two end moved directories' need of their lower sides. They look nothing up, so the lower
 * filesystem hears of no change of the host's meanwhile. The first gives false without memory.
 */
bool comparison_name_carried_files(struct comparison *comparison);
void comparison_detach_moved_directories(struct comparison *comparison);

/* Appends each name in a lower directory and a NUL, unless `wanted` is given and declines it. */
struct lower_listing {
	struct text names;
	bool (*wanted)(struct lower_listing *listing, const struct dir_entry *entry);
};

/* Opening and reading a directory never block. */
BLOCKING_RULED_OUT int lower_list(struct overlay *overlay, struct dentry *directory,
				  struct lower_listing *listing);
/* Gives NULL for a name that is not there. `directory` may be NULL. */
int lower_find(struct dentry *directory, struct name name, struct dentry **found);

/* Gives an origin to the other names of each lower file that has hard links and is changed. */
int origins_find_links(struct overlay *overlay);
