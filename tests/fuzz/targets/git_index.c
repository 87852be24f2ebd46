/* An index of git's, as the gofer masks it: a record with the shared part, if any, and the index.
 */
#include "gofer/git_index.h"

#include <stdlib.h>

#include "base/heap.h"
#include "support/input.h"

#define JOINED_BYTES (64 * KIB)

static bool is_chosen(const void *context, const char *path)
{
	return strlen(path) % 2;
}

/* The copy has the same entries, and only the chosen ones have another flag. */
static void check_masking(struct git_index *index, bool skipped)
{
	AUTO(heap) uint8_t *bytes = heap_alloc_uninitialized(git_index_room(index->length));
	struct git_index copy;

	git_index_rewind(index);

	size_t length = git_index_set_skipped(index, skipped, is_chosen, NULL, bytes);
	ASSERT(git_index_open(&copy, bytes, length) && copy.count == index->count);
	/* An index does not name its hash, and a made-up one may fit both. */
	if (copy.hash_length != index->hash_length)
		return;
	for (git_index_rewind(index); git_index_next(index);) {
		ASSERT(git_index_next(&copy) && strcmp(copy.path, index->path) == 0);
		ASSERT(copy.mode == index->mode);
		ASSERT(memcmp(copy.hash, index->hash, index->hash_length) == 0);
		ASSERT(copy.is_skipped ==
		       (is_chosen(NULL, copy.path) ? skipped : index->is_skipped));
	}
}

static bool is_left_out(void *context, const struct git_index *index)
{
	return is_chosen(context, index->path);
}

/* The copy has the other entries, as they were. */
static void check_leaving_out(struct git_index *index, size_t room)
{
	AUTO(heap) uint8_t *bytes = heap_alloc_uninitialized(room);
	struct git_index copy;

	git_index_rewind(index);

	size_t length = git_index_leave_out(index, is_left_out, NULL, bytes, room);
	if (length == 0)
		return;
	ASSERT(git_index_open_part(&copy, bytes, length));
	if (copy.hash_length != index->hash_length)
		return;
	for (git_index_rewind(index); git_index_next(index);) {
		if (is_chosen(NULL, index->path))
			continue;
		ASSERT(git_index_next(&copy) && strcmp(copy.path, index->path) == 0);
		ASSERT(git_index_status(&copy).inode == git_index_status(index).inode);
		ASSERT(memcmp(copy.hash, index->hash, index->hash_length) == 0);
	}
	ASSERT(!git_index_next(&copy));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	struct input other = input_record(&input);
	AUTO(heap) uint8_t *joined = NULL;
	struct git_index index, shared;

	if (!git_index_open_part(&index, input.bytes, input.length))
		return 0;
	if (index.shared) {
		size_t room = size % 2 ? JOINED_BYTES : 2 * index.length;

		ASSERT(!strchr(git_index_shared_name(&index).text, '/'));
		joined = heap_alloc_uninitialized(room);
		if (!git_index_open(&shared, other.bytes, other.length) ||
		    !git_index_open(&index, joined, git_index_join(&index, &shared, joined, room)))
			return 0;
	}
	check_masking(&index, true);
	check_masking(&index, false);
	check_leaving_out(&index, size % 2 ? JOINED_BYTES : index.length);
	return 0;
}
