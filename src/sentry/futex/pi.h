/*
 * Priority-inheritance futexes: locks whose word names the owner, and which pass straight to the
 * longest waiter. Guests have no real-time priorities, so there is no priority to pass on.
 */
#pragma once

#include "sentry/futex/plain.h"

MAY_BLOCK int futex_lock_pi(struct task *task, struct futex_address futex, nanos deadline);
MAY_BLOCK int futex_try_lock_pi(struct task *task, struct futex_address futex);
MAY_BLOCK int futex_unlock_pi(struct task *task, struct futex_address futex);

/* Waits on the first futex until futex_requeue_pi() sends it on, then locks the second. */
MAY_BLOCK int futex_wait_requeue_pi(struct task *task, const struct futex_pair *pair,
				    uint32_t expected, nanos deadline);
int futex_requeue_pi(struct task *task, const struct futex_pair *pair, uint32_t expected);

/* The task is leaving its memory: each lock that it owns goes to a waiter. */
void futex_abandon_pi(struct task *task);
