/*
 * A script is what a guest does, as the sentry sees it. A plain step is
 *
 *	a byte		the id of the task, below PHRASE_BIT
 *	a number	the call; from SYSCALL_LIMIT on, a fault or an interrupt
 *	numbers		as many arguments as the call's row has
 *	a byte		how many records follow, in its low bits
 *	records		what the call finds in guest memory, one for each read
 *
 * Addresses do not matter, so a mutation never has to keep a pointer and its target in step, and
 * two reads of one place may differ, as they do when another thread is writing there.
 *
 * The other kind of step picks a phrase (phrases.h). It is a byte each for the task, with
 * PHRASE_BIT, the vocabulary and the phrase, and then one for each argument.
 */
#pragma once

#include "support/input.h"
#include "support/phrases.h"

#define SCRIPT_MAX_RECORDS 15
#define PHRASE_BIT 0x80
/* In a step's first byte: it is taken before the replies that the gofer has ready are delivered. */
#define OVERTAKING_BIT 0x08
#define PHRASE_BYTES (3 + SYSCALL_ARGUMENTS)

/* Each target that runs scripts defines it. */
extern const struct dialect {
	bool has_plain_steps; /* otherwise every step is a phrase */
	const struct vocabulary *const *vocabularies;
	size_t vocabulary_count;
} dialect;

#define VOCABULARIES(...)                                                                          \
	.vocabularies = (const struct vocabulary *const[]){__VA_ARGS__},                           \
	.vocabulary_count = sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *)

struct step {
	long number;
	uint64_t arguments[SYSCALL_ARGUMENTS];

	/* Of a plain step. */
	struct input records[SCRIPT_MAX_RECORDS];
	size_t record_count;

	/* Of a phrase. */
	const struct phrase *phrase;
	uint8_t picks[SYSCALL_ARGUMENTS];
	struct input pointed_to[SYSCALL_ARGUMENTS];
};

static inline size_t script_argument_count(long number)
{
	const struct syscall *row = syscall_find(number);
	size_t count = 0;

	while (row && count < SYSCALL_ARGUMENTS && row->arguments[count] != ARG_NONE)
		count++;
	return count;
}

/* `script` is not empty. */
bool script_has_phrase_next(struct input script);
/* A fault has its code and its address as arguments. `result` is what RESULT stands for. */
void script_take_step(struct input *script, uint64_t result, struct step *step);
/* Turns a step whose phrase continues into the next. */
void script_continue(struct step *step, uint64_t result);
