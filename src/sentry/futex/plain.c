/*
 * No wake-up can be lost: a waiter joins its queue before it reads the word, with nothing blocking
 * in between, and a waker has already changed the word when its stub or the sentry looks for
 * waiters.
 */
#include "sentry/futex/plain.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include "base/heap.h"
#include "sentry/futex/board.h"
#include "sentry/task.h"

static int check_word(const struct task *task, guest_addr address, uint32_t expected)
{
	uint32_t value;

	TRY(futex_read(task, address, &value));
	return value == expected ? 0 : -EAGAIN;
}

int futex_wait_as(struct futex_waiter *waiter, guest_addr address, uint32_t expected,
		  nanos deadline)
{
	int result = 0;

	/* A stub that began the wait has checked the word. */
	if (!futex_board_take_over(waiter)) {
		futex_enqueue(waiter);
		result = check_word(waiter->task, address, expected);
	}
	while (waiter->queued && result == 0)
		result = wait_until(deadline);
	futex_dequeue(waiter);
	return result;
}

int futex_wait(struct task *task, struct futex_address futex, uint32_t expected, uint32_t bitset,
	       nanos deadline)
{
	struct futex_waiter waiter = {.task = task, .bitset = bitset};

	if (bitset == 0)
		return -EINVAL;
	TRY(futex_key_of(task, futex, PROT_READ, &waiter.key));

	struct futex_key first = waiter.key;
	int result = futex_wait_as(&waiter, futex.address, expected, deadline);
	/* After a snapshot it would wait on its first word again, and miss a wake of the other. */
	return task->freeze.unwinding && !futex_key_equal(first, waiter.key) ? 0 : result;
}

/* The index of a waiter that has been woken, or -EAGAIN. */
static int find_woken(const struct futex_waiter *waiters, size_t count)
{
	for (size_t i = count; i-- > 0;) {
		if (!waiters[i].queued)
			return (int)i;
	}
	return -EAGAIN;
}

int futex_wait_any(struct task *task, const struct futex_condition *conditions, size_t count,
		   nanos deadline)
{
	AUTO(heap) struct futex_waiter *waiters = heap_alloc_array(count, sizeof(*waiters));
	int woken, error = 0;

	if (!waiters)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		waiters[i] = (struct futex_waiter){.task = task, .bitset = FUTEX_BITSET_MATCH_ANY};
		TRY(futex_key_of(task, conditions[i].futex, PROT_READ, &waiters[i].key));
	}
	for (size_t i = 0; i < count; i++)
		futex_enqueue(&waiters[i]);
	for (size_t i = 0; i < count && !error; i++)
		error = check_word(task, conditions[i].futex.address, conditions[i].expected);
	while ((woken = find_woken(waiters, count)) < 0 && !error)
		error = wait_until(deadline);
	for (size_t i = 0; i < count; i++)
		futex_dequeue(&waiters[i]);
	return error ?: woken;
}

/* As on Linux, a limit below 1 counts as 1. */
static int wake_key(struct task *task, struct futex_key key, int limit, uint32_t bitset)
{
	int woken = 0;

	FUTEX_EACH_WAITER(waiter, task->kernel, key)
	{
		if (waiter->kind != FUTEX_WAITS_FOR_WAKE)
			return -EINVAL;
		if (!(waiter->bitset & bitset))
			continue;
		futex_wake_waiter(waiter);
		if (++woken >= limit)
			return woken;
	}
	return woken + futex_board_wake(task, key, MAX(limit, 1) - woken);
}

int futex_wake(struct task *task, struct futex_address futex, int limit, uint32_t bitset)
{
	struct futex_key key;

	if (bitset == 0)
		return -EINVAL;
	TRY(futex_key_of(task, futex, PROT_READ, &key));
	return wake_key(task, key, limit, bitset);
}

void futex_wake_one(struct task *task, guest_addr address)
{
	futex_wake(task, (struct futex_address){.address = address}, 1, FUTEX_BITSET_MATCH_ANY);
}

int futex_requeue(struct task *task, const struct futex_pair *pair, const uint32_t *expected)
{
	struct futex_key from, to;
	int count = 0;

	if (pair->first_limit < 0 || pair->second_limit < 0)
		return -EINVAL;
	TRY(futex_key_of(task, pair->first, PROT_READ, &from));
	TRY(futex_key_of(task, pair->second, PROT_READ, &to));
	if (expected)
		TRY(check_word(task, pair->first.address, *expected));

	const struct futex_waiter *resident = futex_first_waiter(task->kernel, to);

	if (resident && resident->kind == FUTEX_WAITS_FOR_OWNER)
		return -EINVAL;
	FUTEX_EACH_WAITER(waiter, task->kernel, from)
	{
		if (count - pair->first_limit >= pair->second_limit)
			break;
		if (waiter->kind != FUTEX_WAITS_FOR_WAKE)
			return -EINVAL;
		if (++count <= pair->first_limit) {
			futex_wake_waiter(waiter);
		} else if (!futex_key_equal(from, to)) {
			futex_dequeue(waiter);
			waiter->key = to;
			futex_enqueue(waiter);
		}
	}
	count += futex_board_wake(task, from, pair->first_limit - count);

	int moved = MAX(count - pair->first_limit, 0);
	return count + futex_board_move(task, from, to, pair->second_limit - moved);
}

/* The fields of FUTEX_WAKE_OP's last argument. */
struct word_operation {
	unsigned change, comparison;
	uint32_t operand;
	int32_t compared_with;
};

static int32_t signed_12_bits(uint32_t bits)
{
	return (int32_t)(bits << 20) >> 20;
}

static struct word_operation decode(uint32_t encoded)
{
	struct word_operation operation = {
		.change = (encoded >> 28) & ~FUTEX_OP_OPARG_SHIFT,
		.comparison = (encoded >> 24) & 0xf,
		.operand = signed_12_bits(encoded >> 12),
		.compared_with = signed_12_bits(encoded),
	};

	if ((encoded >> 28) & FUTEX_OP_OPARG_SHIFT)
		operation.operand = 1U << (operation.operand % 32);
	return operation;
}

static uint32_t changed_word(const struct word_operation *operation, uint32_t word)
{
	switch (operation->change) {
	case FUTEX_OP_SET:
		return operation->operand;
	case FUTEX_OP_ADD:
		return word + operation->operand;
	case FUTEX_OP_OR:
		return word | operation->operand;
	case FUTEX_OP_ANDN:
		return word & ~operation->operand;
	default:
		return word ^ operation->operand;
	}
}

/* Returns 1, 0 or -ENOSYS. */
static int compare_word(const struct word_operation *operation, int32_t word)
{
	switch (operation->comparison) {
	case FUTEX_OP_CMP_EQ:
		return word == operation->compared_with;
	case FUTEX_OP_CMP_NE:
		return word != operation->compared_with;
	case FUTEX_OP_CMP_LT:
		return word < operation->compared_with;
	case FUTEX_OP_CMP_LE:
		return word <= operation->compared_with;
	case FUTEX_OP_CMP_GT:
		return word > operation->compared_with;
	case FUTEX_OP_CMP_GE:
		return word >= operation->compared_with;
	default:
		return -ENOSYS;
	}
}

int futex_wake_op(struct task *task, const struct futex_pair *pair, uint32_t encoded)
{
	struct word_operation operation = decode(encoded);
	struct futex_key first, second;
	uint32_t before, found;

	TRY(futex_key_of(task, pair->first, PROT_READ, &first));
	TRY(futex_key_of(task, pair->second, PROT_WRITE, &second));
	if (operation.change > FUTEX_OP_XOR)
		return -ENOSYS;
	TRY(futex_read(task, pair->second.address, &found));
	do {
		before = found;
		TRY(futex_compare_exchange(task, pair->second.address, &found,
					   changed_word(&operation, before)));
	} while (found != before);

	bool wake_second = TRY(compare_word(&operation, (int32_t)before));
	int woken = TRY(wake_key(task, first, pair->first_limit, FUTEX_BITSET_MATCH_ANY));

	if (!wake_second)
		return woken;

	int more = wake_key(task, second, pair->second_limit, FUTEX_BITSET_MATCH_ANY);

	return more < 0 ? more : woken + more;
}
