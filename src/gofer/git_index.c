#include "gofer/git_index.h"

#include <endian.h>
#include <sha1.h>
#include <sha2.h>
#include <stdio.h>
#include <string.h>

#define HEADER_BYTES 12
#define VERSION_OFFSET 4
#define COUNT_OFFSET 8
#define STATUS_BYTES 40 /* of an entry, before its hash */
#define CHANGED_OFFSET 0
#define INODE_OFFSET 20
#define MODE_OFFSET 24
#define SIZE_OFFSET 36
#define EXTENSION_HEADER_BYTES 8

#define FLAG_EXTENDED 0x4000 /* a second word of flags follows */
#define FLAG_LENGTH_MASK 0xfff
#define FLAG_STAGE_MASK 0x3000
#define EXTENDED_SKIP_WORKTREE 0x4000

static uint32_t read32(const uint8_t *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return be32toh(value);
}

static unsigned read16(const uint8_t *bytes)
{
	return bytes[0] << 8 | bytes[1];
}

static uint8_t *write16(uint8_t *bytes, unsigned value)
{
	bytes[0] = value >> 8;
	bytes[1] = value;
	return bytes + 2;
}

/* Where the checksum starts. */
static size_t limit_of(const struct git_index *index)
{
	return index->length - index->hash_length;
}

/* In version 4, a path starts by saying how much of the one before it to take away. */
static bool keep_prefix(struct git_index *index, size_t *at)
{
	size_t cut = 0;

	while (*at < limit_of(index) && cut < PATH_MAX) {
		uint8_t byte = index->bytes[(*at)++];

		cut = cut << 7 | (byte & 0x7f);
		if (byte & 0x80) {
			cut++;
			continue;
		}
		if (cut > index->path_length)
			return false;
		index->path_length -= cut;
		return true;
	}
	return false;
}

bool git_index_next(struct git_index *index)
{
	const uint8_t *entry = index->bytes + index->end;
	size_t at = index->end + STATUS_BYTES + index->hash_length;

	if (index->taken == index->count || at + 4 > limit_of(index))
		return false;

	unsigned flags = read16(index->bytes + at);
	index->is_skipped =
		(flags & FLAG_EXTENDED) && (read16(index->bytes + at + 2) & EXTENDED_SKIP_WORKTREE);
	index->name_start = at += flags & FLAG_EXTENDED ? 4 : 2;
	if (index->version < 4)
		index->path_length = 0;
	else if (!keep_prefix(index, &at))
		return false;

	size_t length = strnlen((const char *)index->bytes + at, limit_of(index) - at);
	if (index->path_length + length >= PATH_MAX)
		return false;
	memcpy(index->path + index->path_length, index->bytes + at, length);
	index->path_length += length;
	index->path[index->path_length] = '\0';

	index->start = index->end;
	index->end = at + length + 1;
	if (index->version < 4)
		index->end = index->start + ALIGN_UP(index->end - index->start, 8);
	if (index->end > limit_of(index) ||
	    MIN(index->path_length, FLAG_LENGTH_MASK) != (flags & FLAG_LENGTH_MASK))
		return false;
	index->hash = entry + STATUS_BYTES;
	index->mode = read32(entry + MODE_OFFSET);
	index->taken++;
	return true;
}

struct git_file_status git_index_status(const struct git_index *index)
{
	const uint8_t *entry = index->bytes + index->start;

	return (struct git_file_status){
		.inode = read32(entry + INODE_OFFSET),
		.changed_seconds = read32(entry + CHANGED_OFFSET),
		.changed_nanoseconds = read32(entry + CHANGED_OFFSET + sizeof(uint32_t)),
		.size = read32(entry + SIZE_OFFSET),
	};
}

static size_t extension_size(const struct git_index *index, size_t at)
{
	return EXTENSION_HEADER_BYTES + (size_t)read32(index->bytes + at + 4);
}

void git_index_rewind(struct git_index *index)
{
	index->taken = index->path_length = 0;
	index->end = HEADER_BYTES;
}

static bool is_whole(struct git_index *index, size_t hash_length)
{
	index->hash_length = hash_length;
	if (index->length < HEADER_BYTES + hash_length)
		return false;
	git_index_rewind(index);
	while (git_index_next(index))
		continue;
	if (index->taken != index->count)
		return false;

	size_t at = index->end;
	for (index->shared = NULL; at + EXTENSION_HEADER_BYTES <= limit_of(index);
	     at += extension_size(index, at)) {
		if (memcmp(index->bytes + at, "link", 4) == 0) {
			index->shared = index->bytes + at + EXTENSION_HEADER_BYTES;
			index->shared_length = extension_size(index, at) - EXTENSION_HEADER_BYTES;
		}
	}
	git_index_rewind(index);
	return at == limit_of(index) && (!index->shared || index->shared_length >= hash_length);
}

bool git_index_open_part(struct git_index *index, const void *bytes, size_t length)
{
	if (length < HEADER_BYTES || memcmp(bytes, GIT_INDEX_SIGNATURE, 4) != 0)
		return false;
	index->bytes = bytes;
	index->length = length;
	index->version = read32(index->bytes + VERSION_OFFSET);
	index->count = read32(index->bytes + COUNT_OFFSET);

	/* It does not say which hash it uses, but only one of the two fits. */
	return index->version >= 2 && index->version <= 4 &&
	       (is_whole(index, SHA1_DIGEST_LENGTH) || is_whole(index, SHA256_DIGEST_LENGTH));
}

bool git_index_open(struct git_index *index, const void *bytes, size_t length)
{
	return git_index_open_part(index, bytes, length) && !index->shared;
}

static uint8_t *copy_entry(const struct git_index *index, bool skipped, uint8_t *copy)
{
	const uint8_t *entry = index->bytes + index->start;
	size_t fixed = STATUS_BYTES + index->hash_length;
	unsigned flags = read16(entry + fixed);
	unsigned extended = flags & FLAG_EXTENDED ? read16(entry + fixed + 2) : 0;
	uint8_t *next = mempcpy(copy, entry, fixed);

	extended = (extended & ~EXTENDED_SKIP_WORKTREE) | (skipped ? EXTENDED_SKIP_WORKTREE : 0);
	next = write16(next, (flags & ~FLAG_EXTENDED) | (extended ? FLAG_EXTENDED : 0));
	if (extended)
		next = write16(next, extended);
	if (index->version == 4)
		return mempcpy(next, index->bytes + index->name_start,
			       index->end - index->name_start);

	next = mempcpy(next, index->path, index->path_length + 1);
	while ((next - copy) % 8 != 0)
		*next++ = '\0';
	return next;
}

static void write_checksum(uint8_t *bytes, size_t length, size_t hash_length)
{
	SHA1_CTX sha1;
	SHA2_CTX sha256;

	if (hash_length == SHA1_DIGEST_LENGTH) {
		SHA1Init(&sha1);
		SHA1Update(&sha1, bytes, length);
		SHA1Final(bytes + length, &sha1);
	} else {
		SHA256Init(&sha256);
		SHA256Update(&sha256, bytes, length);
		SHA256Final(bytes + length, &sha256);
	}
}

/* No copy has these: the first two are optional, and hold offsets of entries. */
static const char *const tied_to_layout[] = {"EOIE", "IEOT", "link", NULL};
/* Caches, which git makes anew, of facts that change with the set of entries. */
static const char *const tied_to_entries[] = {"TREE", "UNTR", "FSMN", NULL};

static bool extension_is_among(const uint8_t *extension, const char *const *names)
{
	while (*names && memcmp(extension, *names, strlen(*names)) != 0)
		names++;
	return *names;
}

/* Follows the last entry. */
static size_t finish_copy(const struct git_index *index, bool has_all_entries, uint8_t *copy,
			  uint8_t *next)
{
	for (size_t at = index->end; at < limit_of(index); at += extension_size(index, at)) {
		const uint8_t *extension = index->bytes + at;

		if (!extension_is_among(extension, tied_to_layout) &&
		    (has_all_entries || !extension_is_among(extension, tied_to_entries)))
			next = mempcpy(next, extension, extension_size(index, at));
	}
	write_checksum(copy, next - copy, index->hash_length);
	return next - copy + index->hash_length;
}

size_t git_index_set_skipped(struct git_index *index, bool skipped,
			     bool (*is_chosen)(const void *context, const char *path),
			     const void *context, uint8_t *copy)
{
	uint8_t *next = mempcpy(copy, index->bytes, HEADER_BYTES);

	/* Version 3 is version 2 with the second word of flags. */
	if (skipped && index->version == 2)
		write16(copy + VERSION_OFFSET + 2, 3);
	while (git_index_next(index))
		next = copy_entry(
			index, is_chosen(context, index->path) ? skipped : index->is_skipped, next);
	return finish_copy(index, true, copy, next);
}

/*
 * A split index. Two bitmaps tell which entries of the shared file are deleted, and which are
 * replaced. Its own entries are first those replacements, which have no names, and then additions.
 */

struct shared_index_name git_index_shared_name(const struct git_index *index)
{
	struct shared_index_name name = {""};
	char *next = index->shared ? stpcpy(name.text, "sharedindex.") : NULL;

	for (size_t i = 0; next && i < index->hash_length; i++)
		next += sprintf(next, "%02x", index->shared[i]);
	return name;
}

/* In the EWAH format: a marker word counts a run of equal words, and the literal ones after it. */
struct bitmap {
	const uint8_t *next, *end;
	uint64_t run, literals; /* how many of each are left */
	uint64_t run_word, word;
	unsigned bits_left;
};

/* Advances `at`. With no bytes left there, the bitmap is empty. */
static bool bitmap_open(struct bitmap *bitmap, const uint8_t **at, const uint8_t *end)
{
	const size_t header = 8, trailer = 4;
	size_t left = end - *at;

	*bitmap = (struct bitmap){0};
	if (left < header + trailer)
		return left == 0;

	size_t size = read32(*at + 4) * sizeof(uint64_t);
	if (size > left - header - trailer)
		return false;
	bitmap->next = *at + header;
	bitmap->end = bitmap->next + size;
	*at = bitmap->end + trailer;
	return true;
}

static uint64_t bitmap_take_word(struct bitmap *bitmap)
{
	while (bitmap->run == 0 && bitmap->next != bitmap->end) {
		uint64_t word = (uint64_t)read32(bitmap->next) << 32 | read32(bitmap->next + 4);

		bitmap->next += sizeof(word);
		if (bitmap->literals > 0) {
			bitmap->literals--;
			return word;
		}
		bitmap->run_word = word & 1 ? UINT64_MAX : 0;
		bitmap->run = (uint32_t)(word >> 1);
		bitmap->literals = word >> 33;
	}
	if (bitmap->run == 0)
		return 0;
	bitmap->run--;
	return bitmap->run_word;
}

static bool bitmap_take_bit(struct bitmap *bitmap)
{
	if (bitmap->bits_left == 0) {
		bitmap->word = bitmap_take_word(bitmap);
		bitmap->bits_left = 64;
	}

	bool bit = bitmap->word & 1;
	bitmap->word >>= 1;
	bitmap->bits_left--;
	return bit;
}

struct joining {
	uint8_t *next, *end; /* of the room for entries */
	uint32_t version, count;
	size_t last_path_length;
	bool is_full;
};

static unsigned flags_of(const struct git_index *index)
{
	return read16(index->hash + index->hash_length);
}

/* The current entry of `source`, with the path of that of `named`. */
static void join_entry(struct joining *joining, const struct git_index *source,
		       const struct git_index *named)
{
	const size_t longest_padding = 8;
	size_t fixed = source->name_start - source->start, cut = joining->last_path_length;
	uint8_t *start = joining->next;

	if ((size_t)(joining->end - start) < fixed + named->path_length + longest_padding) {
		joining->is_full = true;
		return;
	}

	uint8_t *next = mempcpy(start, source->bytes + source->start, fixed);
	write16(start + STATUS_BYTES + source->hash_length,
		(flags_of(source) & ~FLAG_LENGTH_MASK) | MIN(named->path_length, FLAG_LENGTH_MASK));
	/* Nothing of the last path is kept. This is the number that keep_prefix() reads. */
	if (joining->version == 4 && cut >> 7)
		*next++ = 0x80 | ((cut >> 7) - 1);
	if (joining->version == 4)
		*next++ = cut & 0x7f;
	next = mempcpy(next, named->path, named->path_length + 1);
	while (joining->version < 4 && (next - start) % 8 != 0)
		*next++ = '\0';
	joining->next = next;
	joining->last_path_length = named->path_length;
	joining->count++;
}

/* Git's order, for an addition and an entry that is given as to join_entry(). */
static int compare_entries(const struct git_index *added, const struct git_index *source,
			   const struct git_index *named)
{
	return strcmp(added->path, named->path)
		       ?: (int)(flags_of(added) & FLAG_STAGE_MASK) -
				  (int)(flags_of(source) & FLAG_STAGE_MASK);
}

static bool next_addition(struct git_index *split)
{
	while (git_index_next(split)) {
		if (split->path_length > 0)
			return true;
	}
	return false;
}

static bool join_entries(struct joining *joining, struct git_index *split, struct git_index *shared)
{
	const uint8_t *at = split->shared + split->hash_length;
	const uint8_t *end = split->shared + split->shared_length;
	struct git_index replacement = *split;
	struct bitmap deleted, replaced;
	bool has_addition = next_addition(split);

	if (!bitmap_open(&deleted, &at, end) || !bitmap_open(&replaced, &at, end))
		return false;
	while (git_index_next(shared)) {
		const struct git_index *source = bitmap_take_bit(&replaced) ? &replacement : shared;
		bool stays = !bitmap_take_bit(&deleted);

		if (source == &replacement &&
		    (!git_index_next(&replacement) || replacement.path_length > 0))
			return false;
		for (; has_addition && compare_entries(split, source, shared) <= 0;
		     has_addition = next_addition(split)) {
			stays &= compare_entries(split, source, shared) != 0;
			join_entry(joining, split, split);
		}
		if (stays)
			join_entry(joining, source, shared);
	}
	for (; has_addition; has_addition = next_addition(split))
		join_entry(joining, split, split);
	return !joining->is_full;
}

static void write_header(uint8_t *header, const struct joining *joining)
{
	memcpy(header, GIT_INDEX_SIGNATURE, VERSION_OFFSET);
	memcpy(header + VERSION_OFFSET, &(uint32_t){htobe32(joining->version)}, sizeof(uint32_t));
	memcpy(header + COUNT_OFFSET, &(uint32_t){htobe32(joining->count)}, sizeof(uint32_t));
}

size_t git_index_join(struct git_index *split, struct git_index *shared, uint8_t *joined,
		      size_t room)
{
	/* The header, the extensions and the checksum are no longer than all of the split part. */
	if (!split->shared || shared->shared || split->hash_length != shared->hash_length ||
	    room < 2 * split->length)
		return 0;

	struct joining joining = {joined + HEADER_BYTES, joined + room - split->length,
				  MAX(split->version, shared->version)};
	if (!join_entries(&joining, split, shared))
		return 0;
	write_header(joined, &joining);
	return finish_copy(split, true, joined, joining.next);
}

size_t git_index_leave_out(struct git_index *index,
			   bool (*is_left_out)(void *context, const struct git_index *index),
			   void *context, uint8_t *copy, size_t room)
{
	struct joining joining = {copy + HEADER_BYTES, copy + room, index->version};

	if (room < index->length)
		return 0;
	while (git_index_next(index)) {
		if (!is_left_out(context, index))
			join_entry(&joining, index, index);
	}
	if (joining.is_full || (size_t)(joining.end - joining.next) < index->length - index->end)
		return 0;
	write_header(copy, &joining);
	return finish_copy(index, false, copy, joining.next);
}
