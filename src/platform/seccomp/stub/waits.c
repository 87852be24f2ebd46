/* Waiting: on private futexes, by the rules of platform/futex_board.h, and for a moment. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "platform/seccomp/stub/answer.h"

/* Such a sleep is the pause of a spin loop, whose thread may as well show as running. */
#define LONGEST_STUB_SLEEP (200 * MICROSECOND)

static struct futex_board *own_board(void)
{
	return &((struct mailbox *)(stub_start + SLOT_BYTES + SLOT_STACK_BYTES))->futex_board;
}

/* The waker has changed the word, so a waiter that is not yet on the board will not sleep. */
static long wake(guest_addr address, int limit)
{
	struct futex_board *board = own_board();
	struct futex_place *waiters[FUTEX_PLACES];

	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	size_t count = futex_board_list(board, address, waiters);

	if (SHARED_LOAD(board->queued[futex_counter_index(address)]) != 0)
		return NEEDS_TRIP;
	if (count == 0)
		return 0;
	/* A trip cannot finish half a call, so the stub wakes one thread at most. */
	if ((limit > 1 && count > 1) ||
	    !futex_place_change(waiters[0], address | PLACE_WAITING, PLACE_WOKEN))
		return NEEDS_TRIP;
	host_call(SYS_futex, (uint64_t)&waiters[0]->state, FUTEX_WAKE, 1, 0, 0, 0);
	return 1;
}

static struct futex_place *take_place(struct futex_board *board, guest_addr address)
{
	for (size_t i = 0; i < FUTEX_PLACES; i++) {
		struct futex_place *place = &board->places[i];

		if (futex_place_state(place) == PLACE_FREE &&
		    futex_place_change(place, PLACE_FREE, address | PLACE_WAITING)) {
			place->since = read_cycles();
			return place;
		}
	}
	return NULL;
}

/* Gives 0 if a wait would have to sleep. */
static long check_word(guest_addr address, uint32_t expected)
{
	long word = guarded_load(address);

	if (word < 0)
		return NEEDS_TRIP;
	return word == expected ? 0 : -EAGAIN;
}

static bool read_timeout(guest_addr from, nanos *time)
{
	struct timespec given;

	if (!copy_from_guest(&given, from, sizeof(given)) || given.tv_sec < 0 ||
	    (uint64_t)given.tv_nsec >= SECOND)
		return false;
	*time = nanos_from_timespec(given);
	return true;
}

/*
 * The stub has no clock, so it takes a cycle for a nanosecond. No CPU's counter is slower than
 * that, so at least this much time is left.
 */
static nanos least_time_until(const struct futex_clocks *clocks, bool realtime, nanos deadline)
{
	uint64_t since_grant = read_cycles() - clocks->cycles;

	if (since_grant > SECOND)
		return 0;
	return deadline - (realtime ? clocks->realtime : clocks->monotonic) - (nanos)since_grant;
}

/* Sleeps for `time` at most, and then leaves the wait to the sentry. */
static long wait(struct mailbox *box, guest_addr address, uint32_t expected, nanos time)
{
	struct futex_board *board = own_board();
	struct futex_place *place = time > 0 ? take_place(board, address) : NULL;
	struct futex_wait *own = &box->shortcuts.futex_wait;
	long result = check_word(address, expected);

	if (!place)
		return result ?: NEEDS_TRIP;
	if (result != 0)
		return futex_place_leave(place) == PLACE_WOKEN ? 0 : result;

	struct timespec limit = {.tv_nsec = MIN(time, LONGEST_STUB_WAIT)};
	if (!SHARED_LOAD(box->interrupted))
		result = host_call(SYS_futex, (uint64_t)&place->state, FUTEX_WAIT,
				   (uint32_t)(address | PLACE_WAITING), (uint64_t)&limit, 0, 0);
	if (futex_place_change(place, PLACE_WOKEN, PLACE_FREE))
		return 0;
	own->waited = result == -ETIMEDOUT ? limit.tv_nsec : 0;
	own->place = place - board->places + 1;
	return NEEDS_TRIP;
}

long answer_futex(struct mailbox *box, const uint64_t *a)
{
	guest_addr address = a[0], timeout = a[3];
	int operation = (int)a[1], command = operation & ~FUTEX_PRIVATE_FLAG;
	uint32_t value = a[2], bitset = a[5];
	bool has_deadline = (command & ~FUTEX_CLOCK_REALTIME) == FUTEX_WAIT_BITSET;
	nanos time = NO_DEADLINE;

	if (!(operation & FUTEX_PRIVATE_FLAG) || address % sizeof(uint32_t) != 0 ||
	    !is_guest_memory(address, sizeof(uint32_t)))
		return NEEDS_TRIP;
	if (command == FUTEX_WAKE || (command == FUTEX_WAKE_BITSET && bitset))
		return wake(address, (int)value);
	if (command != FUTEX_WAIT && !(has_deadline && bitset == FUTEX_BITSET_MATCH_ANY))
		return NEEDS_TRIP;
	if (timeout && !read_timeout(timeout, &time))
		return NEEDS_TRIP;
	if (timeout && has_deadline)
		time = least_time_until(&box->shortcuts.futex_clocks,
					command & FUTEX_CLOCK_REALTIME, time);
	return wait(box, address, value, is_granted(&box->shortcuts, SHORTCUT_WAITS) ? time : 0);
}

long answer_sleep(struct mailbox *box, guest_addr request)
{
	nanos time;

	if (!read_timeout(request, &time) || time > LONGEST_STUB_SLEEP)
		return NEEDS_TRIP;

	struct timespec limit = {.tv_nsec = time};
	/* A signal that comes before the host call has begun ends it too, by this word. */
	long result = host_call(SYS_futex, (uint64_t)&box->interrupted, FUTEX_WAIT, false,
				(uint64_t)&limit, 0, 0);
	return result == -ETIMEDOUT ? 0 : NEEDS_TRIP;
}
