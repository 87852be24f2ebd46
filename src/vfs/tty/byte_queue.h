/* The bytes that wait on one side of a terminal. They are always contiguous. */
#pragma once

#include <string.h>

#include "base/macros.h"

/* About what a pseudo-terminal of Linux takes before a writer has to wait. */
#define BYTE_QUEUE_CAPACITY (20 * KIB)

/* A zeroed queue is empty. */
struct byte_queue {
	size_t start, length;
	uint8_t bytes[BYTE_QUEUE_CAPACITY];
};

static inline size_t byte_queue_room(const struct byte_queue *queue)
{
	return BYTE_QUEUE_CAPACITY - queue->length;
}

static inline const uint8_t *byte_queue_front(const struct byte_queue *queue)
{
	return queue->bytes + queue->start;
}

/* All or nothing. */
static inline bool byte_queue_push(struct byte_queue *queue, const void *bytes, size_t count)
{
	if (count > byte_queue_room(queue))
		return false;
	if (queue->start + queue->length + count > BYTE_QUEUE_CAPACITY) {
		memmove(queue->bytes, byte_queue_front(queue), queue->length);
		queue->start = 0;
	}
	memcpy(queue->bytes + queue->start + queue->length, bytes, count);
	queue->length += count;
	return true;
}

static inline void byte_queue_drop(struct byte_queue *queue, size_t count)
{
	queue->length -= count;
	queue->start = queue->length ? queue->start + count : 0;
}
