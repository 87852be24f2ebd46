/* Looking up names in as few trips as can be. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/heap.h"
#include "vfs/goferfs/changes.h"
#include "vfs/tree/mount.h"

/* Listing a directory costs about as much as this many trips, for each block that it takes. */
#define LOOKUPS_PER_BLOCK 8
#define DIRECTORY_BLOCK_BYTES 4096
/* Each entry of an export's root may be a mount, as in /etc, and costs several times as much. */
#define BLOCKS_OF_A_ROOT 4

/* The name to look up, and those after it that lead straight down. */
struct itinerary {
	char text[PATH_MAX];
	size_t length;
	struct name names[GOFER_MAX_NAMES];
	size_t count;
	bool reaches_end; /* of the guest's path */
};

static bool add_name(struct itinerary *itinerary, const char *text, size_t length)
{
	char *copy = itinerary->text + itinerary->length;
	bool dots = length <= 2 && text[0] == '.' && text[length - 1] == '.';

	if (dots || length > NAME_MAX || itinerary->count == GOFER_MAX_NAMES ||
	    itinerary->length + length >= sizeof(itinerary->text))
		return false;
	memcpy(copy, text, length);
	copy[length] = '\0';
	itinerary->length += length + 1;
	itinerary->names[itinerary->count++] = (struct name){copy, length};
	return true;
}

static int plan(struct itinerary *itinerary, const struct dentry *child, const char *rest)
{
	itinerary->length = itinerary->count = 0;
	if (!add_name(itinerary, child->name, child->name_length))
		return -ENAMETOOLONG;
	for (size_t length;; rest += length) {
		rest += strspn(rest, "/");
		length = strcspn(rest, "/");
		itinerary->reaches_end = length == 0;
		if (length == 0 || !add_name(itinerary, rest, length))
			return 0;
	}
}

static bool opens_to_read(int flags)
{
	return flags != NOT_OPENING && (flags & O_ACCMODE) == O_RDONLY &&
	       !(flags & (O_PATH | O_DIRECTORY | O_TRUNC | O_EXCL));
}

/* Keeps what came along with the last name of a walk. */
static void take_extras(struct gofer_inode *inode, struct gofer_call *call)
{
	size_t attributes_size = call->reply.count * sizeof(struct gofer_attributes);

	if (S_ISLNK(inode->base.mode) && !inode->base.link_target &&
	    call->payload_length > attributes_size)
		inode->base.link_target =
			heap_strndup((const char *)call->payload + attributes_size,
				     call->payload_length - attributes_size);
	if (call->descriptors.count > 0 && !inode->readable) {
		goferfs_adopt_descriptor(inode, fd_take(&call->descriptors.numbers[0]), O_RDONLY);
		if (call->reply.kept_file)
			goferfs_adopt_handle(inode, &cache_of(inode)->spare_file_handle);
	}
}

/* Gives `child` its inode, and primes the dentry cache with what the walk found beyond it. */
static int take_walk(struct dentry *child, const struct itinerary *itinerary,
		     struct gofer_call *call)
{
	const struct gofer_attributes *found = call->payload;
	AUTO(dentry) struct dentry *at = dentry_get(child);

	for (size_t i = 0; i < call->reply.count; i++) {
		int result = goferfs_instantiate(at, &found[i]);

		if (result < 0 && i > 0)
			dentry_invalidate(at);
		if (result < 0)
			return i == 0 ? result : 0;

		struct gofer_inode *inode = gofer_inode_of(at->inode);
		if (call->reply.kept_depth == i + 1)
			goferfs_adopt_handle(inode, &cache_of(inode)->spare_directory_handle);
		if (i + 1 == call->reply.count && call->reply.error != -ENOENT) {
			take_extras(inode, call);
			return 0;
		}

		struct dentry *next = dentry_add(at, itinerary->names[i + 1]);
		if (!next)
			return 0;
		dentry_put(at);
		at = next;
	}
	changes_confirm(at, 0);
	return 0;
}

static int walk(struct dentry *child, const struct lookup_hint *hint)
{
	struct itinerary itinerary;

	TRY(plan(&itinerary, child, hint->rest));

	AUTO(gofer_call)
	struct gofer_call call = goferfs_call_for(GOFER_WALK, itinerary.text, itinerary.length);
	bool opens = itinerary.reaches_end && opens_to_read(hint->open_flags);

	call.request.flags = opens ? GOFER_READ : 0;
	call.deferral = hint->deferral;
	int result = opens ? goferfs_call_keeping(child->parent, &call)
			   : goferfs_call(child->parent, &call);
	if (call.reply.count == 0 && result != -ENOENT)
		return result;
	return take_walk(child, &itinerary, &call);
}

static void list_if_worthwhile(struct dentry *directory)
{
	struct gofer_inode *inode = gofer_inode_of(directory->inode);
	uint64_t blocks = MAX(inode->base.size / DIRECTORY_BLOCK_BYTES,
			      directory->parent ? 1 : BLOCKS_OF_A_ROOT);
	AUTO(listing) struct listing *listing = NULL;

	/* A writable directory may ignore case, and its listing is lost with each change. */
	if (inode->listing || goferfs_of(directory->fs)->shared || !changes_watched(directory) ||
	    ++inode->lookups < blocks * LOOKUPS_PER_BLOCK)
		return;
	inode->lookups = 0;
	goferfs_list(directory, NULL, &listing);
}

static int confirm_miss(struct dentry *child)
{
	changes_confirm(child, 0);
	return 0;
}

int goferfs_lookup(struct dentry *child, const struct lookup_hint *hint)
{
	struct gofer_inode *directory = gofer_inode_of(child->parent->inode);
	bool live = goferfs_of(child->fs)->live;

	if (child->name_length > NAME_MAX)
		return -ENAMETOOLONG;
	changes_catch_up(child->fs, hint->walk);
	list_if_worthwhile(child->parent);
	if (!directory->listing || !changes_watched(child->parent))
		return walk(child, hint);

	size_t index = listing_find(directory->listing, dentry_name(child));
	if (index == NOT_LISTED)
		return goferfs_of(child->fs)->shared ? walk(child, hint) : confirm_miss(child);

	const struct gofer_entry *entry = directory->listing->entries[index];
	/* What is done through another link does not age this directory's listing. */
	bool aliased = live && entry->attributes.links > 1 && !S_ISDIR(entry->attributes.mode);
	return entry->complete && !aliased ? goferfs_instantiate(child, &entry->attributes)
					   : walk(child, hint);
}

static bool confirm_if_same(struct dentry *dentry, const struct gofer_attributes *attributes)
{
	struct gofer_inode *inode = dentry && dentry->inode ? gofer_inode_of(dentry->inode) : NULL;

	if (!inode || !inode->hashed || !goferfs_inode_is(inode, attributes))
		return false;
	goferfs_inode_update(inode, attributes);
	changes_confirm(dentry, attributes->watch);
	return true;
}

bool goferfs_revalidate(struct dentry *child, const struct lookup_hint *hint)
{
	struct itinerary itinerary;

	changes_catch_up(child->fs, hint->walk);
	/* The launcher can end a hold, and the host raises no event for that. */
	if (changes_trusted(child) &&
	    !(child->inode && (gofer_inode_of(child->inode)->flags & GOFER_HELD)))
		return true;
	if (!child->inode)
		return false;
	if (changes_confirmed_in(child, hint->walk))
		return true;
	if (plan(&itinerary, child, hint->rest) < 0)
		return false;

	/* One trip confirms the rest of the path too. */
	AUTO(gofer_call)
	struct gofer_call call = goferfs_call_for(GOFER_WALK, itinerary.text, itinerary.length);
	call.deferral = hint->deferral;
	int result = goferfs_call(child->parent, &call);

	if (result == -GOFER_EDEFERRED)
		return true;

	const struct gofer_attributes *found = call.payload;
	size_t confirmed = 0;
	for (struct dentry *at = child; confirmed < call.reply.count; confirmed++) {
		if (confirmed > 0)
			at = dentry_find_cached(at, itinerary.names[confirmed]);
		if (!confirm_if_same(at, &found[confirmed]))
			break;
	}
	/* Another failure says nothing about the name. */
	if (confirmed == 0 && (call.reply.count > 0 || result == -ENOENT))
		mounts_give_way(child);
	return confirmed > 0;
}
