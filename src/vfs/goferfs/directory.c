/* Reading directories, and the cache of listings. */
#include "vfs/directory.h"

#include "vfs/goferfs/changes.h"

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

static int fetch_listing(struct dentry *directory, struct listing *listing)
{
	AUTO(gofer_call) struct gofer_call call = goferfs_call_for(GOFER_LIST, NULL, 0);

	while (call.request.position != GOFER_END_OF_LIST && !listing->records.failed) {
		TRY(goferfs_call(directory, &call));
		text_append(&listing->records, call.payload, call.payload_length);
		listing->count += call.reply.count;
		call.request.position = call.reply.position;
	}
	return listing_seal(listing);
}

int goferfs_list(struct dentry *directory, struct listing **listed)
{
	struct gofer_inode *inode = gofer_inode_of(directory->inode);

	changes_catch_up(directory->fs, 0);
	if (inode->listing && changes_watched(directory)) {
		list_remove(&inode->listing_link);
		list_append(&cache_of(inode)->listings.items, &inode->listing_link);
		*listed = listing_get(inode->listing);
		return 0;
	}

	AUTO(listing) struct listing *listing = listing_create();
	if (!listing)
		return -ENOMEM;
	TRY(fetch_listing(directory, listing));
	if (changes_watched(directory))
		cache_listing(inode, listing);
	*listed = TAKE(listing);
	return 0;
}

static void release(struct file *file)
{
	if (file->state)
		listing_put(TAKE(file->state));
}

/* A position is an index in the listing that the file took when it last started from the top. */
static int read_dir(struct file *file, struct dir_emitter *emitter)
{
	struct listing *listing = file->state;

	if (!listing || emitter->position == 0) {
		TRY(goferfs_list(file->path.dentry, &listing));
		release(file);
		file->state = listing;
	}
	if (!dir_emit_dots(emitter, file))
		return 0;

	for (uint64_t i = emitter->position - FIRST_ENTRY_POSITION; i < listing->count; i++) {
		const struct gofer_entry *listed = listing->entries[i];
		struct dir_entry entry = {
			.name = listed->name,
			.name_length = listed->name_length,
			.inode_number = goferfs_inode_number(goferfs_of(file->inode->fs),
							     &listed->attributes),
			.type = IFTODT(listed->attributes.mode),
			.next_position = (off_t)i + FIRST_ENTRY_POSITION + 1,
		};

		if (!dir_emit(emitter, &entry))
			break;
	}
	return 0;
}

static const struct file_ops directory_ops = {
	.seek = file_seek_directory,
	.read_dir = read_dir,
	.sync = goferfs_sync,
	.release = release,
};

int goferfs_open_directory(struct file *file, struct caller *caller)
{
	file->ops = &directory_ops;
	return 0;
}
