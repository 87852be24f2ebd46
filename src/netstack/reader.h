/*
 * The one way to read a packet. Every parser asks for the bytes that it wants, and gets NULL if
 * they are not all there; nothing else computes an address from a length found in a packet.
 *
 * A packet from a link is all `body`. One that we built ourselves has its headers in `head`.
 */
#pragma once

#include "netstack/chunk.h"

/* It holds no reference, so a copy of it is a bookmark. */
struct reader {
	const uint8_t *head;
	size_t head_length;
	struct slice body;
};

static inline struct reader reader_of(const void *bytes, size_t length)
{
	return (struct reader){.body = {.data = (uint8_t *)bytes, .length = length}};
}

static inline size_t reader_left(const struct reader *reader)
{
	return reader->head_length + reader->body.length;
}

/* Steps over `length` bytes, at least one, and returns them. */
static inline const void *reader_pull(struct reader *reader, size_t length)
{
	const uint8_t *bytes = reader->head_length ? reader->head : reader->body.data;

	if (length == 0 || length > (reader->head_length ?: reader->body.length))
		return NULL;
	if (reader->head_length) {
		reader->head += length;
		reader->head_length -= length;
	} else {
		slice_skip(&reader->body, length);
	}
	return bytes;
}

/* `type` must be packed or a byte: packets are not aligned. */
#define READ(reader, type) ((const type *)reader_pull(reader, sizeof(type)))

/* Moves the next `length` bytes into a reader of their own. False if there are fewer. */
static inline bool reader_split(struct reader *reader, size_t length, struct reader *part)
{
	const void *bytes = reader_pull(reader, length);

	*part = reader_of(bytes, bytes ? length : 0);
	return bytes || length == 0;
}

/* Forgets what lies beyond `length` bytes. False if there are fewer. */
static inline bool reader_limit(struct reader *reader, size_t length)
{
	if (length > reader_left(reader))
		return false;
	reader->head_length = MIN(reader->head_length, length);
	reader->body.length = length - reader->head_length;
	return true;
}

/* Appends all that is left to `slice`, which has the room. */
static inline void reader_append_to(const struct reader *reader, struct slice *slice)
{
	slice_append(slice, reader->head, reader->head_length);
	slice_append(slice, reader->body.data, reader->body.length);
}
