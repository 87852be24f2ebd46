/*
 * The merged listing: the lower entries at their own positions, then the directory's own, by
 * serial.
 *
 * A reader shows only the entries that were there when it started from the top. Of a later one, it
 * shows just the lower name that it replaced. So a name that exists throughout comes exactly once.
 *
 * A guest may remove a directory's first entry and list again, until it is empty. The directory
 * remembers in `first_shown` how far the removed names reach, so that this is not quadratic.
 */
#include "vfs/files/directory.h"

#include "base/heap.h"
#include "base/saving/layout.h"
#include "vfs/goferfs/goferfs.h"
#include "vfs/overlay/internal.h"

#define FIRST_OWN_POSITION ((off_t)1 << 30)

struct reader {
	struct file *lower; /* opened at the first read */
	uint64_t last_serial;
};

struct lower_filter {
	struct dir_emitter emitter;
	struct dir_emitter *out;
	struct overlay_inode *directory;
	uint64_t last_serial;
	uint64_t lower_listing;
	bool declined;
};

static const struct lookup_hint listing_hint = {.rest = "", .open_flags = NOT_OPENING};

static struct dir_entry describe(const struct overlay_entry *entry, off_t next_position)
{
	return (struct dir_entry){
		.name = entry->name,
		.name_length = entry->name_length,
		.inode_number = entry->inode->base.number,
		.type = IFTODT(entry->inode->base.mode),
		.next_position = next_position,
	};
}

static bool accept_lower(struct dir_emitter *emitter, const struct dir_entry *lower)
{
	struct lower_filter *filter = CONTAINER_OF(emitter, struct lower_filter, emitter);
	struct overlay_inode *directory = filter->directory;
	const struct overlay_entry *entry = overlay_find_current_entry(
		directory, (struct name){lower->name, lower->name_length}, &listing_hint);

	/* Such an entry is never freed, so this lower name will never be shown again. */
	if (entry && entry->covers_lower && !entry->accepted && filter->lower_listing &&
	    filter->lower_listing == directory->first_shown.lower_listing &&
	    emitter->position == directory->first_shown.lower_position)
		directory->first_shown.lower_position = lower->next_position;
	if (entry && (!entry->inode || entry->order.key <= filter->last_serial))
		return true;

	struct dir_entry shown = entry ? describe(entry, lower->next_position) : *lower;
	filter->declined = !dir_emit(filter->out, &shown);
	return !filter->declined;
}

static int read_lower(struct reader *reader, struct lower_filter *filter)
{
	struct overlay_inode *directory = filter->directory;

	if (!reader->lower)
		TRY(overlay_open_lower(directory, filter->out->caller, &reader->lower));
	if (filter->emitter.position == FIRST_ENTRY_POSITION &&
	    reader->last_serial >= overlay_of(directory->base.fs)->last_entry_serial) {
		filter->lower_listing =
			TRY(goferfs_listing_serial(reader->lower, filter->out->caller));
		if (filter->lower_listing != directory->first_shown.lower_listing ||
		    !filter->lower_listing) {
			directory->first_shown.lower_listing = filter->lower_listing;
			directory->first_shown.lower_position = FIRST_ENTRY_POSITION;
		}
		filter->emitter.position = directory->first_shown.lower_position;
	}
	return reader->lower->ops->read_dir(reader->lower, &filter->emitter);
}

static int emit_lower(struct overlay_inode *directory, struct reader *reader,
		      struct dir_emitter *out)
{
	struct lower_filter filter = {
		.emitter = {accept_lower, out->caller, out->position},
		.out = out,
		.directory = directory,
		.last_serial = reader->last_serial,
	};
	int result = overlay_lower_of(directory) ? read_lower(reader, &filter) : 0;

	/* A lower directory that the host has removed is empty. */
	if (result < 0 && result != -ENOENT && result != -ENOTDIR)
		return result;
	if (!filter.declined)
		out->position = FIRST_OWN_POSITION;
	return 0;
}

static struct overlay_entry *entry_from(const struct overlay_inode *directory, uint64_t serial)
{
	return TREE_ITEM(tree_at_or_after(&directory->entry_order, serial), struct overlay_entry,
			 order);
}

static void emit_own(struct overlay_inode *directory, const struct reader *reader,
		     struct dir_emitter *emitter)
{
	uint64_t *first_shown = &directory->first_shown.own_serial;
	uint64_t next = MAX(*first_shown, (uint64_t)(emitter->position - FIRST_OWN_POSITION));

	for (const struct overlay_entry *entry;
	     (entry = entry_from(directory, next)) && entry->order.key <= reader->last_serial;) {
		if (!entry->inode && next == *first_shown)
			*first_shown = entry->order.key + 1;
		next = entry->order.key + 1;
		if (!entry->inode ||
		    !overlay_find_current_entry(directory,
						(struct name){entry->name, entry->name_length},
						&listing_hint))
			continue;

		struct dir_entry shown = describe(entry, FIRST_OWN_POSITION + (off_t)next);
		if (!dir_emit(emitter, &shown))
			return;
	}
}

static int emit_entries(struct overlay_inode *directory, struct reader *reader,
			struct dir_emitter *emitter)
{
	if (emitter->position < FIRST_OWN_POSITION)
		TRY(emit_lower(directory, reader, emitter));
	if (emitter->position >= FIRST_OWN_POSITION)
		emit_own(directory, reader, emitter);
	return 0;
}

static int read_dir(struct file *file, struct dir_emitter *emitter)
{
	struct reader *reader = file->state;

	if (emitter->position == 0) {
		reader->last_serial = overlay_of(file->inode->fs)->last_entry_serial;
		if (reader->lower)
			file_put(TAKE(reader->lower));
	}
	if (!dir_emit_dots(emitter, file))
		return 0;
	return emit_entries(overlay_inode_of(file->inode), reader, emitter);
}

static void reader_cleanup(struct reader *reader)
{
	file_cleanup(&reader->lower);
}

static void release(struct file *file)
{
	reader_cleanup(file->state);
	heap_free(file->state);
}

static int sync_nothing(struct file *file, bool data_only)
{
	return 0;
}

static const struct file_ops directory_ops = {
	.seek = file_seek_directory,
	.read_dir = read_dir,
	.sync = sync_nothing,
	.release = release,
};

int overlay_open_directory(struct file *file, struct caller *caller)
{
	struct reader *reader = NEW(struct reader);

	if (!reader)
		return -ENOMEM;
	reader->last_serial = overlay_of(file->inode->fs)->last_entry_serial;
	file->state = reader;
	file->ops = &directory_ops;
	return 0;
}

struct emptiness {
	struct dir_emitter emitter;
	bool occupied;
};

static bool note_entry(struct dir_emitter *emitter, const struct dir_entry *entry)
{
	CONTAINER_OF(emitter, struct emptiness, emitter)->occupied = true;
	return false;
}

int overlay_check_empty(struct overlay_inode *directory)
{
	struct emptiness probe = {{.accept = note_entry, .position = FIRST_ENTRY_POSITION}};
	AUTO(reader) struct reader reader = {.last_serial = UINT64_MAX};

	TRY(emit_entries(directory, &reader, &probe.emitter));
	return probe.occupied ? -ENOTEMPTY : 0;
}

/* Snapshots. */

LAYOUT(overlay_reader, struct reader, POINTER(lower, file), PLAIN(last_serial));
SAVED_SYMBOL(file, ops, overlay_directory, &directory_ops, overlay_reader);
