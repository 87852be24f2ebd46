/*
 * The tasks that wait on each futex. The waiters on one futex form a ring in order of arrival, and
 * only the first is in the kernel's hash table, so queueing allocates nothing and cannot fail.
 */
#pragma once

#include "sentry/futex/futex.h"

struct kernel;

/* A futex word as a call names it. */
struct futex_address {
	guest_addr address;
	bool private;
};

/* The same word has the same key in every process that maps it. */
struct futex_key {
	const void *object; /* an address space, shared memory or an inode; never dereferenced */
	uint64_t offset;
};

enum futex_wait_kind {
	FUTEX_WAITS_FOR_WAKE,
	FUTEX_WAITS_FOR_OWNER,	 /* of a PI futex */
	FUTEX_WAITS_FOR_REQUEUE, /* to the PI futex `pi_target` */
};

struct futex_waiter {
	struct task *task;
	struct futex_key key;
	enum futex_wait_kind kind;
	uint32_t bitset;
	bool queued;
	bool first;
	struct list ring;
	struct hash_node node;

	struct futex_key pi_target;
	struct task
		*owner; /* the same for the whole ring; `task` itself once it has inherited it */
	struct list owner_link;
};

/* `prot` is the access that the operation needs. Returns 0, -EINVAL or -EFAULT. */
int futex_key_of(const struct task *task, struct futex_address futex, int prot,
		 struct futex_key *key);
bool futex_key_is_private(const struct task *task, struct futex_key key);
uint64_t futex_key_hash(struct futex_key key);

static inline bool futex_key_equal(struct futex_key a, struct futex_key b)
{
	return a.object == b.object && a.offset == b.offset;
}

/* The word as it is now. Returns 0 or -EFAULT. */
int futex_read(const struct task *task, guest_addr address, uint32_t *value);
/*
 * One attempt in a retry loop: *expected receives what was found. A guest can make every attempt
 * fail, so a task that must exit gets -EINTR instead of another attempt.
 */
MAY_BLOCK int futex_compare_exchange(struct task *task, guest_addr address, uint32_t *expected,
				     uint32_t desired);

/* These return NULL if there is no such waiter. */
struct futex_waiter *futex_first_waiter(const struct kernel *kernel, struct futex_key key);
struct futex_waiter *futex_next_waiter(const struct futex_waiter *waiter);

void futex_enqueue(struct futex_waiter *waiter);
/* Does nothing to a waiter that is not queued. */
void futex_dequeue(struct futex_waiter *waiter);
void futex_wake_waiter(struct futex_waiter *waiter);

/* Declares `waiter` and visits in order. The body may dequeue `waiter`, and no other. */
#define FUTEX_EACH_WAITER(waiter, kernel, key)                                                     \
	for (struct futex_waiter *waiter = futex_first_waiter(kernel, key), *waiter##_next;        \
	     waiter && (waiter##_next = futex_next_waiter(waiter), true); waiter = waiter##_next)
