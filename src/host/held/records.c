#include "host/held/records.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <string.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "host/changes/host_file.h"
#include "host/protection/path_trace.h"
#include "host/state/listing.h"

#define MAX_REMOVAL_DEPTH 64

void layer_list_names(int parent, const char *path, struct string_list *names)
{
	AUTO(listing) DIR *listing = listing_open_at(parent, path);

	LISTING_EACH(name, listing)
		string_list_add(names, string_copy(name));
}

static bool has_identity(const char *path, const char *store)
{
	AUTO(fd) int directory = path_open_resolved(path, O_PATH | O_DIRECTORY | O_CLOEXEC, 0);
	struct statx status;

	if (directory < 0 || statx(directory, "", AT_EMPTY_PATH, STATX_WANTED, &status) < 0)
		return false;

	struct file_id id = file_id_of(&status);
	return strcmp(held_store_name(&id).text, store) == 0;
}

/* Adds the records of one store, with bare names for paths. */
static void read_store(struct records *records, int layer, const char *store)
{
	AUTO(string) char *before = string_format("%s/" HELD_BEFORE, store);
	AUTO(string_list) struct string_list names = {0};

	layer_list_names(layer, before, &names);
	for (size_t i = 0; i < names.count; i++) {
		AUTO(string) char *stamp = string_format("%s/%s", before, names.items[i]);
		AUTO(string)
		char *after = string_format("%s/" HELD_AFTER "/%s", store, names.items[i]);
		struct record record = {0};

		if (readlinkat(layer, stamp, record.stamp.text, sizeof(record.stamp.text) - 1) <=
			    0 ||
		    strcmp(record.stamp.text, HELD_STAND_IN) == 0 ||
		    (strcmp(record.stamp.text, HELD_NOTHING) == 0 &&
		     strcmp(held_stamp(layer, after).text, HELD_NOTHING) == 0))
			continue;
		record.store = string_copy(store);
		record.path = TAKE(names.items[i]);
		records->items = array_grown(records->items, records->count, sizeof(record));
		records->items[records->count++] = record;
	}
}

/* A store whose directory is still to be found. */
struct lost_store {
	uint64_t number;
	size_t first, end; /* its records */
};

struct search {
	struct records *records;
	struct lost_store *lost;
	size_t count, left;
};

static void place_records(struct records *records, size_t first, size_t end, const char *directory)
{
	for (struct record *record = &records->items[first]; record < &records->items[end];
	     record++) {
		AUTO(string) char *name = record->path;

		record->path = path_normalized(directory, name);
	}
}

static int compare_lost(const void *first, const void *second)
{
	uint64_t a = ((const struct lost_store *)first)->number;
	uint64_t b = ((const struct lost_store *)second)->number;

	return (a > b) - (a < b);
}

static void try_directory(struct search *search, const FTSENT *entry)
{
	struct lost_store key = {entry->fts_ino};
	struct lost_store *lost =
		bsearch(&key, search->lost, search->count, sizeof(key), compare_lost);

	while (lost && lost > search->lost && lost[-1].number == key.number)
		lost--;
	for (; lost && lost < search->lost + search->count && lost->number == key.number; lost++) {
		const struct record *record = &search->records->items[lost->first];

		if (record->path[0] != '/' && has_identity(entry->fts_path, record->store)) {
			place_records(search->records, lost->first, lost->end, entry->fts_path);
			search->left--;
		}
	}
}

/* For directories that have been renamed since something in them was held. */
static void search_trees(struct search *search, const struct string_list *trees)
{
	FTS *walk =
		must_have(fts_open(trees->items, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL));

	qsort(search->lost, search->count, sizeof(*search->lost), compare_lost);
	for (const FTSENT *entry; search->left > 0 && (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_D)
			try_directory(search, entry);
	}
	fts_close(walk);
}

static void read_and_place(struct search *search, int layer, const char *store)
{
	AUTO(string) char *where = string_format("%s/" HELD_WHERE, store);
	struct records *records = search->records;
	size_t first = records->count;
	char hint[PATH_MAX] = "";
	struct file_id id;

	if (!held_store_identify(store, &id))
		return;
	read_store(records, layer, store);
	if (records->count == first)
		return;
	if (readlinkat(layer, where, hint, sizeof(hint) - 1) > 0 && has_identity(hint, store)) {
		place_records(records, first, records->count, hint);
		return;
	}
	search->lost = array_grown(search->lost, search->count, sizeof(*search->lost));
	search->lost[search->count++] = (struct lost_store){id.number, first, records->count};
	search->left++;
}

static int compare_records(const void *first, const void *second)
{
	return change_path_compare(((const struct record *)first)->path,
				   ((const struct record *)second)->path);
}

void records_read(struct records *records, const char *layer, const struct manifest *manifest)
{
	AUTO(fd) int directory = open(layer, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO(string_list) struct string_list stores = {0};
	struct search search = {records};
	size_t kept = 0;

	layer_list_names(directory, ".", &stores);
	for (size_t i = 0; i < stores.count; i++)
		read_and_place(&search, directory, stores.items[i]);
	if (search.count > 0)
		search_trees(&search, &manifest->trees);
	free(search.lost);

	for (size_t i = 0; i < records->count; i++) {
		struct record *record = &records->items[i];

		if (record->path[0] == '/' && manifest_tree_of(manifest, record->path)) {
			records->items[kept++] = *record;
		} else {
			free(record->store);
			free(record->path);
		}
	}
	records->count = kept;
	if (kept > 0)
		qsort(records->items, kept, sizeof(*records->items), compare_records);
}

void records_cleanup(struct records *records)
{
	for (size_t i = 0; i < records->count; i++) {
		free(records->items[i].store);
		free(records->items[i].path);
	}
	free(records->items);
}

char *record_part(const struct record *record, const char *layer, const char *part)
{
	return string_format("%s/%s/%s%s", layer, record->store, part, strrchr(record->path, '/'));
}

void record_remove(const struct record *record, const char *layer)
{
	static const char *const parts[] = {HELD_BEFORE, HELD_AFTER, HELD_BASE};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		AUTO(string) char *path = record_part(record, layer, parts[i]);

		layer_remove_tree(path);
	}
}

/* Removing. What lies too deep is moved up into `top`, for another round. */

struct removal {
	int top;
	size_t moved;
};

static void empty_directory(struct removal *removal, int directory, size_t depth)
{
	AUTO(string_list) struct string_list names = {0};

	layer_list_names(directory, ".", &names);
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];

		if (unlinkat(directory, name, 0) == 0 || errno != EISDIR)
			continue;

		AUTO(fd)
		int inner = openat(directory, name, O_PATH | O_NOFOLLOW | O_DIRECTORY | O_CLOEXEC);
		AUTO(string) char *higher = string_format("deep-%d-%zu", getpid(), removal->moved);
		if (inner < 0)
			continue;
		chmod(descriptor_path(inner).text, S_IRWXU);
		if (depth < MAX_REMOVAL_DEPTH)
			empty_directory(removal, inner, depth + 1);
		else if (renameat(directory, name, removal->top, higher) == 0)
			removal->moved++;
		unlinkat(directory, name, AT_REMOVEDIR);
	}
}

void layer_remove_tree(const char *path)
{
	if (unlink(path) == 0 || errno != EISDIR)
		return;

	AUTO(fd) int top = open(path, O_PATH | O_NOFOLLOW | O_DIRECTORY | O_CLOEXEC);
	struct removal removal = {top};
	size_t moved;

	chmod(descriptor_path(top).text, S_IRWXU);
	do {
		moved = removal.moved;
		empty_directory(&removal, top, 0);
	} while (removal.moved > moved);
	rmdir(path);
}
