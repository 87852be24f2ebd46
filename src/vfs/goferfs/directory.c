/* Reading directories, and the cache of listings. */
#include "vfs/files/directory.h"

#include "base/saving/layout.h"
#include "vfs/goferfs/changes.h"

#define FEW_ENTRIES 200

void goferfs_drop_listing(struct gofer_inode *directory)
{
	if (!directory->listing)
		return;
	cache_of(directory)->listings.total -= listing_bytes(directory->listing);
	list_remove(&directory->listing_link);
	listing_put(TAKE(directory->listing));
}

static void cache_listing(struct gofer_inode *directory, struct listing *listing)
{
	struct recency *listings = &cache_of(directory)->listings;

	goferfs_drop_listing(directory);
	listings->total += listing_bytes(listing);
	while (listings->total > listings->limit && !list_empty(&listings->items))
		goferfs_drop_listing(
			LIST_FIRST_ITEM(&listings->items, struct gofer_inode, listing_link));
	directory->listing = listing_get(listing);
	list_append(&listings->items, &directory->listing_link);
}

/* Goes on until it has `wanted` entries, or all. Only the first trip can be deferred. */
static int extend_listing(struct dentry *directory, struct listing *listing, size_t wanted,
			  struct gofer_deferral *deferral)
{
	while (listing->resume_at != GOFER_END_OF_LIST && listing->count < wanted &&
	       !listing->records.failed) {
		AUTO(gofer_call) struct gofer_call call = goferfs_call_for(GOFER_LIST, NULL, 0);

		call.request.position = listing->resume_at;
		call.request.flags = wanted <= FEW_ENTRIES ? GOFER_FEW : 0;
		call.deferral = TAKE(deferral);
		TRY(goferfs_call(directory, &call));
		/* With no handle it was reached by its name, which may now be another's. */
		if (goferfs_of(directory->fs)->live &&
		    !goferfs_inode_is(gofer_inode_of(directory->inode), &call.reply.subject))
			return -ENOENT;
		text_append(&listing->records, call.payload, call.payload_length);
		listing->count += call.reply.count;
		listing->resume_at = call.reply.position;
	}
	return listing_seal(listing);
}

static int fetch_first(struct dentry *directory, size_t wanted, struct gofer_deferral *deferral,
		       struct listing **listed)
{
	AUTO(listing) struct listing *listing = listing_create();

	if (!listing)
		return -ENOMEM;
	TRY(extend_listing(directory, listing, wanted, deferral));
	*listed = TAKE(listing);
	return 0;
}

int goferfs_fetch_listing(struct dentry *directory, struct listing **listed)
{
	return fetch_first(directory, SIZE_MAX, NULL, listed);
}

/* Whether any later change is sure to get a different time from the host's coarse clock. */
static bool has_settled(struct timespec changed)
{
	nanos tick = changed.tv_nsec ? 50 * MILLISECOND : 2 * SECOND;

	return nanos_add(nanos_from_timespec(changed), tick) < clock_read(CLOCK_REALTIME);
}

/* Without a watch, only its names hold: they do for as long as the directory's change time. */
static struct listing *find_cached_listing(struct dentry *directory)
{
	struct gofer_inode *inode = gofer_inode_of(directory->inode);

	changes_catch_up(directory->fs, 0);
	if (inode->listing && !changes_watched(directory) &&
	    (goferfs_ask_attributes(directory, NULL) < 0 ||
	     !same_time(inode->base.ctime, inode->listed_version)))
		goferfs_drop_listing(inode);
	if (!inode->listing)
		return NULL;
	list_remove(&inode->listing_link);
	list_append(&cache_of(inode)->listings.items, &inode->listing_link);
	return listing_get(inode->listing);
}

int goferfs_list(struct dentry *directory, struct gofer_deferral *deferral, struct listing **listed)
{
	struct gofer_inode *inode = gofer_inode_of(directory->inode);

	*listed = find_cached_listing(directory);
	if (*listed)
		return 0;

	struct timespec version = inode->base.ctime;
	bool settled = has_settled(version);
	TRY(fetch_first(directory, SIZE_MAX, deferral, listed));
	inode->listed_version = version;
	if (changes_watched(directory) || (settled && same_time(version, inode->base.ctime)))
		cache_listing(inode, *listed);
	return 0;
}

static void release(struct file *file)
{
	struct listing *listing = file->state;

	if (!listing)
		return;
	/*
	 * A guest that takes one entry, removes it and starts again would otherwise have the whole
	 * directory listed each time.
	 */
	gofer_inode_of(file->inode)->read_in_part =
		!file->inode->fs->read_only && listing->left_unread;
	listing_put(TAKE(file->state));
}

static int start_reading(struct file *file, struct caller *caller)
{
	struct gofer_inode *inode = gofer_inode_of(file->inode);
	struct listing *listing = NULL;

	release(file);
	if (inode->read_in_part && !inode->listing)
		TRY(fetch_first(file->path.dentry, 1, deferral_of(caller), &listing));
	else
		TRY(goferfs_list(file->path.dentry, deferral_of(caller), &listing));
	file->state = listing;
	return 0;
}

static bool emit_entry(const struct file *file, const struct listing *listing, size_t index,
		       struct dir_emitter *emitter)
{
	const struct gofer_entry *listed = listing->entries[index];
	struct dir_entry entry = {
		.name = listed->name,
		.name_length = listed->name_length,
		.inode_number =
			goferfs_inode_number(goferfs_of(file->inode->fs), &listed->attributes),
		.type = IFTODT(listed->attributes.mode),
		.next_position = (off_t)index + FIRST_ENTRY_POSITION + 1,
	};

	return dir_emit(emitter, &entry);
}

/* A position is an index in the listing that the file took when it last started from the top. */
static int read_dir(struct file *file, struct dir_emitter *emitter)
{
	if (!file->state || emitter->position == 0)
		TRY(start_reading(file, emitter->caller));
	if (!dir_emit_dots(emitter, file))
		return 0;

	struct listing *listing = file->state;
	for (size_t i = emitter->position - FIRST_ENTRY_POSITION;; i++) {
		if (i >= listing->count && listing->resume_at != GOFER_END_OF_LIST) {
			int result = extend_listing(file->path.dentry, listing, 2 * i + 1, NULL);

			if (result < 0) {
				listing_put(TAKE(file->state));
				return result;
			}
		}
		listing->left_unread = i < listing->count;
		if (!listing->left_unread || !emit_entry(file, listing, i, emitter))
			return 0;
	}
}

static const struct file_ops directory_ops = {
	.seek = file_seek_directory,
	.read_dir = read_dir,
	.sync = goferfs_sync,
	.release = release,
};

int64_t goferfs_listing_serial(struct file *directory, struct caller *caller)
{
	if (directory->ops != &directory_ops)
		return 0;
	if (!directory->state)
		TRY(start_reading(directory, caller));

	struct listing *listing = directory->state;
	if (!listing->serial)
		listing->serial = ++goferfs_of(directory->inode->fs)->cache->last_listing_serial;
	return listing->serial;
}

int goferfs_open_directory(struct file *file, struct caller *caller)
{
	file->ops = &directory_ops;
	return 0;
}

/* Snapshots. */

SAVED_SYMBOL(file, ops, gofer_directory, &directory_ops, gofer_listing);
