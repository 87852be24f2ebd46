/*
 * Making a call fail at each point where it can. Its first attempt has its first allocation or copy
 * fail, the second attempt its second, and so on until one attempt runs to its end.
 */
#pragma once

#include "base/fiber.h"

enum failure_kind {
	FAILING_ALLOCATION = 1 << 0, /* of the heap, or of the host's threads and mappings */
	FAILING_COPY = 1 << 1,
};

/* Of one thread. It starts zeroed. */
struct attempts {
	unsigned failed_before;
	bool has_failed;
};

/* `kinds` has bits of enum failure_kind. */
void failures_choose(unsigned kinds);
/* Until its end, or the next beginning, the current fiber may meet one failure. */
void attempt_begin(struct attempts *attempts);
/* Returns whether the call is to be made again. */
bool attempt_end(struct attempts *attempts);

/* Whether this one is to fail. */
bool failure_strikes(enum failure_kind kind);
/* For code that would run in another process. */
void failures_hold(bool held);
