/* What the tests of IPC objects share. Each test removes what it makes. */
#pragma once

#include <sched.h>
#include <sys/ipc.h>

#include "streams.h"

/* Where it is allowed, this keeps even a failed test from leaving objects on the host. */
static inline void isolate_ipc(void)
{
	unshare(CLONE_NEWIPC);
}

static inline key_t unused_key(void)
{
	return 0x53000000 + getpid();
}

/* An id is an index, and above it a count of reuses. */
static inline int index_of(int id)
{
	return id % 32768;
}
