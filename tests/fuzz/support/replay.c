/*
 * PROGRAM MUTANTS FILE...
 *
 * Stands in for libFuzzer where there is no clang. It runs a target on each file, and then on that
 * many damaged copies of them, which are the same in every run.
 */
#include <stdio.h>
#include <stdlib.h>

#include "support/input.h"

#define MAX_INPUT (64 * KIB)
#define MAX_CHANGES 8

static size_t load(const char *path, uint8_t *bytes)
{
	FILE *file = fopen(path, "rb");

	if (!file) {
		perror(path);
		exit(2);
	}

	size_t length = fread(bytes, 1, MAX_INPUT, file);
	fclose(file);
	return length;
}

static size_t mutate(uint8_t *bytes, size_t length, unsigned seed)
{
	for (int changes = 1 + rand_r(&seed) % MAX_CHANGES; changes > 0 && length > 1; changes--) {
		size_t at = rand_r(&seed) % length, from = rand_r(&seed) % length;
		size_t span = 1 + rand_r(&seed) % (length - MAX(at, from));
		int kind = rand_r(&seed) % 16;

		if (kind == 0)
			length = at + 1;
		else if (kind == 1)
			memmove(bytes + at, bytes + from, span);
		else if (kind < 9)
			bytes[at] ^= 1 << rand_r(&seed) % 8;
		else
			bytes[at] = rand_r(&seed);
	}
	return length;
}

/* From a block of the exact size, so that the sanitizer sees a read past the end. */
static void run(const uint8_t *bytes, size_t length)
{
	uint8_t *exact = memcpy(malloc(length), bytes, length);

	LLVMFuzzerTestOneInput(exact, length);
	free(exact);
}

int main(int count, char **arguments)
{
	static uint8_t bytes[MAX_INPUT];
	char **files = arguments + 2;
	long file_count = count - 2;

	if (file_count < 1) {
		fprintf(stderr, "usage: %s MUTANTS FILE...\n", arguments[0]);
		return 2;
	}
	for (long i = 0; i < file_count + strtol(arguments[1], NULL, 10); i++) {
		size_t length = load(files[i % file_count], bytes);

		printf("input %ld, from %s\n", i, files[i % file_count]);
		fflush(stdout);
		run(bytes, i < file_count ? length : mutate(bytes, length, i));
	}
	return 0;
}
