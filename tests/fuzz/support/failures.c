#include "support/failures.h"

#include <errno.h>

#include "base/heap.h"
#include "support/wrap.h"

#define MAX_ATTEMPTS 32

static struct {
	unsigned kinds;
	bool is_held;
	struct attempts *attempts; /* NULL if no failure is due */
	struct fiber *fiber;
	unsigned successes_left;
} next;

void failures_choose(unsigned kinds)
{
	next = (typeof(next)){kinds};
}

void failures_hold(bool held)
{
	next.is_held = held;
}

void attempt_begin(struct attempts *attempts)
{
	next.attempts = next.kinds && attempts->failed_before < MAX_ATTEMPTS ? attempts : NULL;
	next.fiber = fiber_current();
	next.successes_left = attempts->failed_before;
}

bool attempt_end(struct attempts *attempts)
{
	if (next.attempts == attempts)
		next.attempts = NULL;
	*attempts = (struct attempts){attempts->has_failed ? attempts->failed_before + 1 : 0};
	return attempts->failed_before > 0;
}

bool failure_strikes(enum failure_kind kind)
{
	if (!next.attempts || !(next.kinds & kind) || next.is_held ||
	    next.fiber != fiber_current() || next.successes_left-- > 0)
		return false;
	TAKE(next.attempts)->has_failed = true;
	return true;
}

WRAP(void *, heap_alloc, size_t size)
{
	return failure_strikes(FAILING_ALLOCATION) ? NULL : __real_heap_alloc(size);
}

WRAP(void *, heap_alloc_array, size_t count, size_t size)
{
	return failure_strikes(FAILING_ALLOCATION) ? NULL : __real_heap_alloc_array(count, size);
}

WRAP(void *, heap_alloc_uninitialized, size_t size)
{
	return failure_strikes(FAILING_ALLOCATION) ? NULL : __real_heap_alloc_uninitialized(size);
}

WRAP(void *, heap_resize, void *block, size_t size)
{
	return failure_strikes(FAILING_ALLOCATION) ? NULL : __real_heap_resize(block, size);
}

WRAP(char *, heap_strdup, const char *text)
{
	return failure_strikes(FAILING_ALLOCATION) ? NULL : __real_heap_strdup(text);
}

WRAP(char *, heap_strndup, const char *text, size_t length)
{
	return failure_strikes(FAILING_ALLOCATION) ? NULL : __real_heap_strndup(text, length);
}

WRAP(int, heap_charge, size_t size)
{
	return failure_strikes(FAILING_ALLOCATION) ? -ENOMEM : __real_heap_charge(size);
}
