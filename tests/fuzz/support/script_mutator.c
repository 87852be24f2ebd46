/*
 * Has libFuzzer change a script by whole steps. A byte that is added or removed at random would
 * change the meaning of all that follows it. The first byte of an input is its mode.
 */
#include <stdlib.h>

#include "support/script.h"

#define MOST_NEW_PHRASES 8

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
				 size_t second_size, uint8_t *out, size_t max_size, unsigned seed);

struct span {
	size_t start, length;
};

/* Each step is as likely as any other, and so is the empty span at the end. */
static struct span pick_step(const uint8_t *data, size_t size, unsigned *seed)
{
	struct input rest = {data + 1, size - 1};
	struct span picked = {size, 0};

	for (int seen = 2; rest.length > 0; seen++) {
		size_t start = rest.bytes - data;
		struct step step;

		script_take_step(&rest, 0, &step);
		if (rand_r(seed) % seen == 0)
			picked = (struct span){start, rest.bytes - data - start};
	}
	return picked;
}

/* Returns the new size. What does not fit is left as it was. */
static size_t replace(uint8_t *data, size_t size, size_t max_size, struct span old,
		      const uint8_t *bytes, size_t length)
{
	size_t end = old.start + old.length;

	if (size - old.length + length > max_size)
		return size;
	memmove(data + old.start + length, data + end, size - end);
	memcpy(data + old.start, bytes, length);
	return size - old.length + length;
}

/* They are of one task and one vocabulary, as calls that belong together are. */
static size_t make_phrases(uint8_t *bytes, unsigned *seed)
{
	size_t length = (1 + (size_t)rand_r(seed) % MOST_NEW_PHRASES) * PHRASE_BYTES;

	for (size_t i = 0; i < length; i++)
		bytes[i] = i > PHRASE_BYTES - 1 && i % PHRASE_BYTES < 2 ? bytes[i % PHRASE_BYTES]
									: rand_r(seed);
	for (size_t i = 0; i < length; i += PHRASE_BYTES)
		bytes[i] |= PHRASE_BIT;
	return length;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	uint8_t bytes[2 * KIB];
	int choice = rand_r(&seed) % 16;

	if (size == 0 || choice == 0) {
		data[0] = rand_r(&seed);
		return MAX(size, 1);
	}

	struct span step = pick_step(data, size, &seed), place = pick_step(data, size, &seed);
	size_t length = MIN(step.length, sizeof(bytes));
	place.length = 0;
	memcpy(bytes, data + step.start, length);
	if (choice < 8 || length == 0)
		return replace(data, size, max_size, place, bytes, make_phrases(bytes, &seed));
	if (choice < 10)
		return replace(data, size, max_size, step, bytes, 0);
	if (choice < 11)
		return replace(data, size, max_size, place, bytes, length);
	if (script_has_phrase_next((struct input){bytes, length}))
		bytes[rand_r(&seed) % length] ^= 1 + rand_r(&seed) % (PHRASE_BIT - 1);
	else
		length = LLVMFuzzerMutate(bytes, length, MIN(length + 8, sizeof(bytes)));
	return replace(data, size, max_size, step, bytes, length);
}

/* The start of one script, and the end of the other. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
				 size_t second_size, uint8_t *out, size_t max_size, unsigned seed)
{
	if (first_size == 0 || second_size == 0)
		return 0;

	size_t kept = pick_step(first, first_size, &seed).start;
	size_t skipped = pick_step(second, second_size, &seed).start;
	kept = MIN(kept, max_size);

	size_t added = MIN(second_size - skipped, max_size - kept);
	memcpy(mempcpy(out, first, kept), second + skipped, added);
	return kept + added;
}
