#include "sentry/futex/queue.h"

#include <sys/mman.h>

#include "sentry/futex/board.h"
#include "sentry/mm/mm.h"
#include "sentry/task.h"

/*
 * Linux treats FUTEX_PRIVATE and shared operations on the same private word as different futexes,
 * so the key has a bit for that.
 */
#define SHARED_USE 1
#define END_OF_USER_MEMORY (1ULL << USER_ADDRESS_BITS)

int futex_key_of(const struct task *task, struct futex_address futex, int prot,
		 struct futex_key *key)
{
	if (futex.address % sizeof(uint32_t) != 0)
		return -EINVAL;
	*key = (struct futex_key){task->mm, futex.address};
	if (futex.private)
		return futex.address < END_OF_USER_MEMORY ? 0 : -EFAULT;

	const struct vma *vma = mm_find(task->mm, futex.address);

	if (!vma || vma->prot == PROT_NONE || (prot & PROT_WRITE & ~vma->prot))
		return -EFAULT;
	/* The file may end before the word. */
	if (vma->file && (vma->flags & VMA_SHARED))
		TRY(futex_read(task, futex.address, &(uint32_t){0}));
	if ((vma->flags & VMA_SHARED) && (vma->memory || vma->file)) {
		key->object = vma->memory ? (const void *)vma->memory : vma->file->inode;
		key->offset = vma->offset + (futex.address - vma->start);
	}
	key->offset |= SHARED_USE;
	return 0;
}

bool futex_key_is_private(const struct task *task, struct futex_key key)
{
	return key.object == task->mm && !(key.offset & SHARED_USE);
}

uint64_t futex_key_hash(struct futex_key key)
{
	return hash_pair((uintptr_t)key.object, key.offset);
}

int futex_read(const struct task *task, guest_addr address, uint32_t *value)
{
	return mm_read(task->mm, value, address, sizeof(*value)) == sizeof(*value) ? 0 : -EFAULT;
}

int futex_compare_exchange(struct task *task, guest_addr address, uint32_t *expected,
			   uint32_t desired)
{
	uint32_t wanted = *expected;

	TRY(mm_compare_exchange(task, address, expected, desired));
	return *expected != wanted && task_must_exit(task) ? -EINTR : 0;
}

static struct futex_waiter *find_first(const struct hash_table *queues, struct futex_key key,
				       uint64_t hash)
{
	HASH_EACH_MATCH(waiter, queues, hash, struct futex_waiter, node) {
		if (futex_key_equal(waiter->key, key))
			return waiter;
	}
	return NULL;
}

struct futex_waiter *futex_first_waiter(const struct kernel *kernel, struct futex_key key)
{
	const struct hash_table *queues = &kernel->futexes.queues;

	return queues->count > 0 ? find_first(queues, key, futex_key_hash(key)) : NULL;
}

struct futex_waiter *futex_next_waiter(const struct futex_waiter *waiter)
{
	struct futex_waiter *next = CONTAINER_OF(waiter->ring.next, struct futex_waiter, ring);

	return next->first ? NULL : next;
}

void futex_enqueue(struct futex_waiter *waiter)
{
	struct hash_table *queues = &waiter->task->kernel->futexes.queues;
	uint64_t hash = futex_key_hash(waiter->key);
	struct futex_waiter *first = find_first(queues, waiter->key, hash);

	futex_board_count(waiter, 1);
	waiter->queued = true;
	waiter->first = !first;
	if (first) {
		list_append(&first->ring, &waiter->ring);
	} else {
		list_init(&waiter->ring);
		hash_insert(queues, &waiter->node, hash);
	}
}

void futex_dequeue(struct futex_waiter *waiter)
{
	struct hash_table *queues = &waiter->task->kernel->futexes.queues;

	if (!waiter->queued)
		return;
	if (waiter->first) {
		struct futex_waiter *next = futex_next_waiter(waiter);

		if (next) {
			next->first = true;
			hash_insert(queues, &next->node, waiter->node.hash);
		}
		hash_remove(queues, &waiter->node);
	}
	list_remove(&waiter->ring);
	list_remove(&waiter->owner_link);
	waiter->queued = false;
	futex_board_count(waiter, -1);
}

void futex_wake_waiter(struct futex_waiter *waiter)
{
	futex_dequeue(waiter);
	fiber_wake(waiter->task->fiber);
}
