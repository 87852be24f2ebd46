/* The time-outs of the calls that wait for descriptors, messages and semaphores. */
#pragma once

#include "sentry/task.h"

/* A negative count means for ever. */
nanos deadline_after_milliseconds(int milliseconds);
/* -EINVAL unless `length` is a valid, non-negative time. */
int deadline_after(struct timespec length, nanos *deadline);
/* The same for a struct timespec in the guest. An address of 0 means for ever. */
int deadline_read(struct task *task, guest_addr length, nanos *deadline);

static inline nanos time_until(nanos deadline)
{
	nanos left = deadline - clock_now();

	return MAX(left, 0);
}
