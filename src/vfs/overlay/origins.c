#include "vfs/overlay/origins.h"

#include <string.h>

#include "base/heap.h"
#include "base/saving/layout.h"
#include "vfs/overlay/internal.h"

/* No host's clock of file times ticks more slowly. */
#define LONGEST_TICK (20 * MILLISECOND)
/* Each holds a descriptor of the host. */
#define MAX_OPEN_FILES 64
#define MAX_INDEX_BYTES (64 * MIB)

static struct origins *origins_of(const struct overlay_inode *inode)
{
	return &overlay_of(inode->base.fs)->origins;
}

void origins_init(struct origins *origins)
{
	list_init(&origins->all);
}

void origin_forget(struct origin *origin)
{
	struct overlay_inode *inode = TAKE(origin->inode);

	if (origin->seen_bytes) {
		origin->origins->open_files--;
		file_put(TAKE(origin->seen_bytes));
	}
	origin->seen = (struct file_version){0};
	origin->vacated = origin->has_gone = false;
	if (inode && inode->origin == origin)
		inode->origin = NULL;
	if (inode)
		inode_put(&inode->base);
}

static void free_origin(struct origin *origin)
{
	origin_forget(origin);
	hash_remove(&origin->origins->table, &origin->node);
	list_remove(&origin->link);
	heap_free(origin);
}

void origins_clear(struct origins *origins)
{
	LIST_EACH_SAFE(origin, &origins->all, struct origin, link)
		free_origin(origin);
	origins->root = origins->nowhere = NULL;
}

/* From the newest, so that a directory's turn comes after that of all beneath it. */
void origins_prune(struct overlay *overlay)
{
	struct list *all = &overlay->origins.all;

	LIST_EACH(inode, &overlay->kept, struct overlay_inode, kept_link) {
		if (inode->origin)
			inode->origin->is_in_use = true;
	}
	for (struct list *link = all->prev; link != all;) {
		struct origin *origin = CONTAINER_OF(link, struct origin, link);

		link = link->prev;
		if (origin->is_in_use || origin->seen.mode || !origin->parent ||
		    !list_empty(&origin->children)) {
			origin->is_in_use = false;
			continue;
		}
		list_remove(&origin->sibling_link);
		free_origin(origin);
	}
}

static uint64_t hash_of(const struct origin *parent, struct name name)
{
	return hash_pair((uintptr_t)parent, hash_bytes(name.text, name.length));
}

/*
 * A full heap must not cost the guest its saved work, so this may pass the limit. It cannot pass it
 * by much: each origin stands for a lower dentry, and those are then refused.
 */
static struct origin *allocate(size_t name_length)
{
	size_t limit = heap_limit();

	heap_set_limit(SIZE_MAX / 2);

	struct origin *origin = heap_alloc(sizeof(*origin) + name_length);
	heap_set_limit(limit);
	return origin;
}

static struct origin *add(struct origins *origins, struct origin *parent, struct name name)
{
	struct origin *origin = allocate(name.length);

	if (!origin) {
		origins->incomplete = true;
		return NULL;
	}
	origin->origins = origins;
	origin->parent = parent;
	origin->name_length = name.length;
	memcpy(origin->name, name.text, name.length);
	list_init(&origin->children);
	list_append(&origins->all, &origin->link);
	hash_insert(&origins->table, &origin->node, hash_of(parent, name));
	if (parent)
		list_append(&parent->children, &origin->sibling_link);
	return origin;
}

struct origin *origin_nowhere(struct origins *origins)
{
	if (!origins->nowhere)
		origins->nowhere = add(origins, NULL, (struct name){"", 0});
	return origins->nowhere;
}

static bool is_of_name(const struct origin *origin, const struct origin *parent, struct name name)
{
	return origin->parent == parent && origin->name_length == name.length &&
	       memcmp(origin->name, name.text, name.length) == 0;
}

/* A name has several origins if the host gave it to another file, and the guest changed both. */
static struct origin *require(struct origins *origins, struct origin *parent, struct name name,
			      uint64_t number)
{
	struct origin *found = NULL;

	HASH_EACH_MATCH(origin, &origins->table, hash_of(parent, name), struct origin, node) {
		if (!is_of_name(origin, parent, name))
			continue;
		if (!found && (!origin->seen.mode || origin->seen.number == number))
			found = origin;
		origin->has_successor = origin != found;
	}
	return found ?: add(origins, parent, name);
}

struct origin *origin_find(const struct origins *origins, const struct origin *parent,
			   struct name name)
{
	struct origin *found = NULL;

	HASH_EACH_MATCH(origin, &origins->table, hash_of(parent, name), struct origin, node) {
		if (parent && is_of_name(origin, parent, name) && (!found || origin->seen.mode))
			found = origin;
	}
	return found;
}

static struct overlay_inode *stand_in_for(struct overlay *overlay, const struct dentry *lower)
{
	HASH_EACH_MATCH(inode, &overlay->stand_ins, hash_pair((uintptr_t)lower->inode, 0),
			struct overlay_inode, node) {
		if (inode->lower == lower && !overlay_is_detached(inode))
			return inode;
	}
	return NULL;
}

/* The origin of a directory that has one already, which spares the climb to the root. */
static struct origin *known_directory(struct overlay *overlay, const struct dentry *lower)
{
	const struct overlay_inode *inode = stand_in_for(overlay, lower);

	if (!lower->parent)
		return overlay->origins.root;
	return inode && S_ISDIR(inode->base.mode) ? inode->origin : NULL;
}

/* No recursion, since a tree may be deeper than a fiber's stack. */
static struct origin *require_path(struct overlay *overlay, const struct dentry *lower)
{
	struct origins *origins = &overlay->origins;
	const struct dentry *known = lower;
	struct origin *origin;
	size_t depth = 0;

	if (!origins->root && !(origins->root = add(origins, NULL, (struct name){"", 0})))
		return NULL;
	for (; !(origin = known_directory(overlay, known)); known = known->parent)
		depth++;
	for (; origin && depth > 0; depth--) {
		const struct dentry *step = lower;

		for (size_t i = 1; i < depth; i++)
			step = step->parent;
		origin = require(origins, origin, dentry_name(step), step->inode->number);
	}
	return origin;
}

/*
 * Two writes in one tick of the host's clock get the same time. Once the tick of the last one is
 * over, any later write is sure to show.
 */
static void outwait_tick(nanos changed)
{
	for (nanos ahead = 0; ahead >= 0 && ahead < LONGEST_TICK;)
		ahead = changed - clock_read(CLOCK_REALTIME_COARSE);
}

struct file_version file_version_now(const struct inode *lower)
{
	return (struct file_version){
		.mode = lower->mode,
		.links = lower->links,
		.number = lower->number,
		.size = lower->size,
		.modified = nanos_from_timespec(lower->mtime),
		.changed = nanos_from_timespec(lower->ctime),
	};
}

struct file_version file_version_of(const struct inode *lower)
{
	struct file_version version = file_version_now(lower);

	if (S_ISREG(lower->mode))
		outwait_tick(version.changed);
	return version;
}

/*
 * Any `git status` on the host replaces git's index. Only the old bytes can tell that from a change
 * to what is staged. git never writes into the file, so to keep it open is enough.
 */
static void keep_if_index(struct origin *origin, struct overlay_inode *inode)
{
	struct origins *origins = origins_of(inode);
	const struct inode *lower = inode->lower->inode;

	if (origin->name_length != strlen("index") ||
	    memcmp(origin->name, "index", origin->name_length) != 0 || !S_ISREG(lower->mode) ||
	    origin->seen.size > MAX_INDEX_BYTES || origins->open_files == MAX_OPEN_FILES)
		return;
	origins->open_files += overlay_open_lower(inode, NULL, &origin->seen_bytes) == 0;
}

/* What the guest saw of the file, under whichever name it changed it. NULL if it has not. */
static const struct file_version *first_seen(const struct overlay_inode *inode)
{
	return inode->origin && inode->origin->seen.mode ? &inode->origin->seen : NULL;
}

static void bind(struct origin *origin, struct overlay_inode *inode)
{
	if (origin->seen.mode)
		return;
	origin->seen =
		first_seen(inode) ? *first_seen(inode) : file_version_of(inode->lower->inode);
	/* So it is a conflict to overwrite or remove a newer version without having read it. */
	if (!first_seen(inode) && inode->last_read.mode) {
		mode_t mode = origin->seen.mode;

		origin->seen = inode->last_read;
		origin->seen.mode = mode;
	}
	origin->inode = overlay_inode_of(inode_get(&inode->base));
	keep_if_index(origin, inode);
}

void origin_note_change(struct overlay_inode *inode)
{
	if (inode->origin || !inode->lower || inode->base.links == 0)
		return;

	struct origin *origin = require_path(overlay_of(inode->base.fs), inode->lower);
	if (origin)
		bind(origin, inode);
	inode->origin = origin;
}

void origin_note_current(struct overlay_inode *inode)
{
	if (inode->origin == origins_of(inode)->nowhere)
		return;

	struct file_version *seen = &inode->origin->seen;
	mode_t mode = inode->changed ? seen->mode : inode->lower->inode->mode;

	*seen = file_version_of(inode->lower->inode);
	seen->mode = mode;
}

void origin_note_copy(struct overlay_inode *inode, off_t wanted)
{
	origin_note_change(inode);
	if (!inode->origin || wanted == 0 || inode->base.links == 0)
		return;

	/*
	 * The data may be newer than an earlier change of the name or the mode. It is copied up to
	 * the size that the guest knows, so if that is stale, no version of the host's will match.
	 */
	origin_note_current(inode);
	inode->origin->seen.size = inode->base.size;
}

void origin_note_vacated(struct overlay_inode *directory, struct name name,
			 struct overlay_inode *inode)
{
	origin_note_change(directory);
	if (!directory->origin || !inode->lower)
		return;

	uint64_t number =
		first_seen(inode) ? first_seen(inode)->number : inode->lower->inode->number;
	/* The version that was seen may be that of the file which had the name before. */
	struct origin *origin =
		first_seen(inode) && is_of_name(inode->origin, directory->origin, name)
			? inode->origin
			: require(origins_of(inode), directory->origin, name, number);
	if (!origin)
		return;
	bind(origin, inode);
	origin->vacated = true;
	inode->origin = origin;
	if (origin->inode)
		inode_put(&TAKE(origin->inode)->base);
}

void origin_note_link(struct overlay_inode *inode, const struct dentry *lower)
{
	struct origin *origin = require_path(overlay_of(inode->base.fs), lower);

	if (origin)
		bind(origin, inode);
}

/* Snapshots. */

static uint64_t origin_hash(const void *item)
{
	const struct origin *origin = item;

	return hash_of(origin->parent, (struct name){origin->name, origin->name_length});
}

LAYOUT(origin, struct origin, PLAIN(has_successor), POINTER(origins, origins),
       POINTER(parent, origin), LIST(children, origin, sibling_link), POINTER(seen_bytes, file),
       POINTER(inode, overlay_inode), TAIL(name, PLAIN, COUNT(name_length)),
       PLAIN(seen, vacated, name_length), LINKS(node, link, sibling_link),
       REBUILT(has_gone, number, is_in_use));
LAYOUT(origins, struct origins, HASH(table, origin, node, origin_hash), LIST(all, origin, link),
       POINTER(root, origin), POINTER(nowhere, origin), PLAIN(open_files, incomplete),
       EMBEDDED(NULL));
