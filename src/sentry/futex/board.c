#include "sentry/futex/board.h"

#include "sentry/mm/mm.h"
#include "sentry/task.h"

/* NULL unless the key is that of a private futex, and the platform has shortcuts. */
static struct futex_board *board_for(const struct task *task, struct futex_key key)
{
	return futex_key_is_private(task, key) ? space_futex_board(task->mm->space) : NULL;
}

void futex_board_count(const struct futex_waiter *waiter, int change)
{
	struct futex_board *board = board_for(waiter->task, waiter->key);

	if (board)
		__atomic_add_fetch(&board->queued[futex_counter_index(waiter->key.offset)], change,
				   __ATOMIC_SEQ_CST);
}

static int change_waiters(const struct task *task, struct futex_key key, uint64_t state, int limit)
{
	struct futex_board *board = board_for(task, key);
	struct futex_place *listed[FUTEX_PLACES];
	size_t count = board ? futex_board_list(board, key.offset, listed) : 0;
	int changed = 0;

	for (size_t i = 0; i < count && changed < limit; i++) {
		if (!futex_place_change(listed[i], key.offset | PLACE_WAITING, state))
			continue;
		if (state == PLACE_WOKEN)
			platform_wake_futex_place(listed[i]);
		changed++;
	}
	return changed;
}

int futex_board_wake(const struct task *task, struct futex_key key, int limit)
{
	return change_waiters(task, key, PLACE_WOKEN, limit);
}

/* One call names two futexes of the same kind, so `to` is private if `from` is. */
int futex_board_move(const struct task *task, struct futex_key from, struct futex_key to, int limit)
{
	return change_waiters(task, from, to.offset | PLACE_WAITING, limit);
}

/* A copy, since the guest can change it. */
static struct futex_wait wait_of(const struct task *task)
{
	struct shortcuts *shared = task->thread ? thread_shortcuts(task->thread) : NULL;

	return shared ? *(volatile struct futex_wait *)&shared->futex_wait : (struct futex_wait){0};
}

nanos futex_board_time_waited(const struct task *task)
{
	struct futex_wait wait = wait_of(task);

	return wait.place ? MIN(wait.waited, LONGEST_STUB_WAIT) : 0;
}

static struct futex_place *take_own_place(struct task *task)
{
	uint32_t number = wait_of(task).place;

	if (number == 0)
		return NULL;
	thread_shortcuts(task->thread)->futex_wait.place = 0;
	return &space_futex_board(task->mm->space)->places[(number - 1) % FUTEX_PLACES];
}

bool futex_board_take_over(struct futex_waiter *waiter)
{
	struct futex_place *place =
		board_for(waiter->task, waiter->key) ? take_own_place(waiter->task) : NULL;

	if (!place)
		return false;

	/* It may have been moved to another futex. Only the sentry does that, so not from now on.
	 */
	uint64_t state = futex_place_state(place);
	if (state & PLACE_WAITING)
		waiter->key.offset = ALIGN_DOWN(state, sizeof(uint32_t));
	futex_enqueue(waiter);
	if (futex_place_leave(place) == PLACE_WOKEN)
		futex_dequeue(waiter);
	return true;
}

void futex_board_leave(struct task *task)
{
	struct futex_place *place = take_own_place(task);

	if (place)
		futex_place_leave(place);
}
