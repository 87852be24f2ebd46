/* The waiters that are still in their stubs. See platform/futex_board.h. */
#pragma once

#include "base/clock.h"
#include "sentry/futex/queue.h"

/* Tells the stubs that a waiter has joined a queue of the sentry, or left it. */
void futex_board_count(const struct futex_waiter *waiter, int change);

/* These return how many waiters they have woken or moved, which is at most `limit`. */
int futex_board_wake(const struct task *task, struct futex_key key, int limit);
int futex_board_move(const struct task *task, struct futex_key from, struct futex_key to,
		     int limit);

/*
 * If the task began this wait in its stub, queues `waiter` in its stead and returns true. The
 * waiter is left out of the queue if it has been woken meanwhile.
 */
bool futex_board_take_over(struct futex_waiter *waiter);
/* How long the task's present call has waited in its stub, at least. */
nanos futex_board_time_waited(const struct task *task);
/* For a task whose call has ended in some other way. */
void futex_board_leave(struct task *task);
