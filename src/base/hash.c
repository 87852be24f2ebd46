#include "base/hash.h"

#include <string.h>

#include "base/heap.h"
#include "base/random.h"

/* So few items are searched faster than an array of buckets is made. */
#define SINGLE_BUCKET_ITEMS 4

static uint64_t fold_multiply(uint64_t a, uint64_t b)
{
	unsigned __int128 product = (unsigned __int128)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_pair(uint64_t first, uint64_t second)
{
	static uint64_t secret[3];

	if (unlikely(!secret[2])) {
		random_fill(secret, sizeof(secret));
		secret[2] |= 1;
	}
	return fold_multiply(fold_multiply(first ^ secret[0], second ^ secret[1]), secret[2]);
}

uint64_t hash_bytes(const void *data, size_t size)
{
	const uint8_t *bytes = data;
	uint64_t hash = hash_pair(size, 0);

	for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, bytes + done, MIN(sizeof(word), size - done));
		hash = hash_pair(hash, word);
	}
	return hash;
}

static struct hash_node **bucket_for(struct hash_table *table, uint64_t hash)
{
	return table->buckets ? &table->buckets[hash & table->bucket_mask] : &table->only_bucket;
}

static void push(struct hash_table *table, struct hash_node *node)
{
	struct hash_node **bucket = bucket_for(table, node->hash);

	node->next = *bucket;
	*bucket = node;
}

static void grow(struct hash_table *table)
{
	size_t size = MAX(16, (table->bucket_mask + 1) * 4);
	struct hash_table grown = {
		.buckets = heap_alloc_array(size, sizeof(struct hash_node *)),
		.bucket_mask = size - 1,
		.count = table->count,
	};

	if (!grown.buckets)
		return;
	for (size_t i = 0; i <= table->bucket_mask; i++) {
		for (struct hash_node *node = *bucket_for(table, i), *next; node; node = next) {
			next = node->next;
			push(&grown, node);
		}
	}
	heap_free(table->buckets);
	*table = grown;
}

void hash_insert(struct hash_table *table, struct hash_node *node, uint64_t hash)
{
	if (table->count >= table->bucket_mask + SINGLE_BUCKET_ITEMS)
		grow(table);
	node->hash = hash;
	push(table, node);
	table->count++;
}

void hash_remove(struct hash_table *table, struct hash_node *node)
{
	struct hash_node **link = bucket_for(table, node->hash);

	while (*link != node) {
		ASSERT(*link);
		link = &(*link)->next;
	}
	*link = node->next;
	if (--table->count == 0) {
		heap_free(table->buckets);
		*table = (struct hash_table){0};
	}
}

static struct hash_node *skip_to_match(struct hash_node *node, uint64_t hash)
{
	while (node && node->hash != hash)
		node = node->next;
	return node;
}

struct hash_node *hash_first_match(const struct hash_table *table, uint64_t hash)
{
	return skip_to_match(*bucket_for((struct hash_table *)table, hash), hash);
}

struct hash_node *hash_next_match(const struct hash_node *node)
{
	return skip_to_match(node->next, node->hash);
}
