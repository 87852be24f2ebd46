/* A fuzzer's input, read from the front. Past its end it gives zeros. */
#pragma once

#include <string.h>

#include "base/macros.h"

/* What each target defines. It aborts if it finds a fault, and otherwise returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
	const uint8_t *bytes;
	size_t length;
};

/* A number is one byte below FIRST_TAG, or a tag: for a usual value, or for bytes that follow. */
enum {
	FIRST_TAG = 0xf0,
	TAG_16_BITS = 0xfd,
	TAG_32_BITS = 0xfe,
	TAG_64_BITS = 0xff,
};

static inline struct input input_take(struct input *input, size_t length)
{
	struct input taken = {input->bytes, MIN(length, input->length)};

	input->bytes += taken.length;
	input->length -= taken.length;
	return taken;
}

static inline void input_fill(struct input *input, void *to, size_t size)
{
	struct input taken = input_take(input, size);

	memset(to, 0, size);
	if (taken.length > 0)
		memcpy(to, taken.bytes, taken.length);
}

static inline uint8_t input_byte(struct input *input)
{
	uint8_t byte;

	input_fill(input, &byte, sizeof(byte));
	return byte;
}

static inline uint64_t input_number(struct input *input)
{
	static const int64_t usual[TAG_16_BITS - FIRST_TAG] = {
		-1,	 -2,	    -100,      4095,	   4096,      4097,	65536,
		1 << 20, INT32_MAX, INT32_MIN, UINT32_MAX, INT64_MAX, INT64_MIN};
	uint64_t number = input_byte(input);
	uint64_t tag = number;

	if (tag >= TAG_16_BITS)
		input_fill(input, &number, 2U << (tag - TAG_16_BITS));
	else if (tag >= FIRST_TAG)
		number = usual[tag - FIRST_TAG];
	return number;
}

/* A length, then that many bytes. */
static inline struct input input_record(struct input *input)
{
	return input_take(input, input_number(input));
}
