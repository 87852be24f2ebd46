/*
 * What a space's stubs and the sentry share about its private futexes.
 *
 * A thread spends the first few milliseconds of a wait in its stub: it takes a place on the board,
 * and sleeps on the host's futex at that place. Another thread's stub can wake it with no trip, and
 * so can the sentry. If the wait goes on, or a signal comes, the thread makes its trip and the
 * sentry takes the wait over. It joins the sentry's queue before it gives up its place, so a waker
 * that looks at the places first, and then at the counts, cannot miss it.
 *
 * The guest can write to all of this. An address here is only ever the key of a private futex of
 * the same address space.
 */
#pragma once

#include "base/clock.h"

/* Longer than a hand-over between busy threads, and short enough for `ps` to show a sleeper. */
#define LONGEST_STUB_WAIT (4 * MILLISECOND)
#define FUTEX_PLACES 16
#define FUTEX_COUNTERS 64

/* A futex's address is aligned, which leaves its low bits for the state of a place. */
#define PLACE_FREE 0ULL
#define PLACE_WAITING 1ULL /* beside the address */
#define PLACE_WOKEN 2ULL

struct futex_place {
	uint64_t state; /* its lower half is the host's futex word */
	uint64_t since; /* on read_cycles(), so that the longest waiter is woken first */
};

struct futex_board {
	struct futex_place places[FUTEX_PLACES];
	/* How many threads wait in the sentry's queues, by a hash of the address. */
	uint32_t queued[FUTEX_COUNTERS];
};

/* A wait that a stub has begun, and that its trip hands to the sentry. */
struct futex_wait {
	uint32_t place;	 /* from 1; or 0 if there is no such wait */
	uint32_t waited; /* nanoseconds, at least */
};

/* The time of a thread's grant, by which its stub judges deadlines. */
struct futex_clocks {
	uint64_t cycles;
	nanos monotonic, realtime;
};

static inline size_t futex_counter_index(guest_addr address)
{
	return (address * 0x9e3779b97f4a7c15ULL >> 32) % FUTEX_COUNTERS;
}

static inline uint64_t futex_place_state(const struct futex_place *place)
{
	return __atomic_load_n(&place->state, __ATOMIC_SEQ_CST);
}

/* The places of those who wait on `address`, the longest waiter first. Returns their number. */
static inline size_t futex_board_list(struct futex_board *board, guest_addr address,
				      struct futex_place *listed[FUTEX_PLACES])
{
	size_t count = 0;

	for (size_t i = 0; i < FUTEX_PLACES; i++) {
		struct futex_place *place = &board->places[i];
		size_t at = count;

		if (futex_place_state(place) != (address | PLACE_WAITING))
			continue;
		for (; at > 0 && listed[at - 1]->since > place->since; at--)
			listed[at] = listed[at - 1];
		listed[at] = place;
		count++;
	}
	return count;
}

/* False if the place is no longer in the state `from`. */
static inline bool futex_place_change(struct futex_place *place, uint64_t from, uint64_t to)
{
	return __atomic_compare_exchange_n(&place->state, &from, to, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}

/* Returns its last state. */
static inline uint64_t futex_place_leave(struct futex_place *place)
{
	return __atomic_exchange_n(&place->state, PLACE_FREE, __ATOMIC_SEQ_CST);
}
