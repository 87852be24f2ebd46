/* A state while it is loaded: reader.c makes its objects, and linking.c joins them. */
#pragma once

#include "base/saving/internal.h"
#include "base/saving/state.h"

struct instance {
	char *address;
	const struct layout *layout;
	const struct layout *whole; /* that it is a part of, or NULL */
	size_t tail_bytes;
	void *note;
	struct saved_pieces pieces;
};

/* A field that is finished later. */
struct postponed {
	const struct field *field;
	char *object, *items;
	size_t count;
	const uint8_t *numbers;
	bool is_in_note;
};

struct block {
	void *address;
	enum {
		BLOCK_OF_OBJECT,
		BLOCK_OF_NOTE,
		BLOCK_MEMORY_FILE,
		BLOCK_HASH_TABLE
	} use;
};

struct loaded_state {
	const uint8_t *next, *end;
	struct error *error;
	int failure;
	unsigned note_depth;
	size_t tail_bytes; /* of the object that is being read */

	struct pile layouts, fields, instances, postponed, blocks;
};

static inline void fail(struct loaded_state *state, int code, const char *message)
{
	if (!state->failure)
		state->failure = error_set(state->error, code, "%s", message);
	state->next = state->end;
}

static inline void damaged(struct loaded_state *state)
{
	fail(state, -EBADMSG, "its state is damaged");
}

static inline void *present(struct loaded_state *state, void *allocated)
{
	if (!allocated)
		fail(state, -ENOMEM, "its state does not fit in the sandbox's memory");
	return allocated;
}

/* After a failure every number is 0. */
static inline uint64_t take_number(struct loaded_state *state)
{
	uint64_t number = 0;

	for (unsigned shift = 0; shift < 64 && state->next < state->end; shift += 7) {
		uint8_t byte = *state->next++;

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	damaged(state);
	return 0;
}

/* Whether it is now among those that are freed if the state is discarded. */
static inline bool remember(struct loaded_state *state, void *address, int use)
{
	struct block *block = present(state, PILE_ADD(&state->blocks, struct block));

	if (block)
		*block = (struct block){address, use};
	return block != NULL;
}

/* Finishes the postponed fields, and checks the objects. */
void link_objects(struct loaded_state *state);
