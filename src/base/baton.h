/*
 * Several host threads take turns at being the one worker. Each waits for its own kind of work, on
 * a small stack of its own. The one whose wait ends takes the baton, which is the kernel lock, and
 * goes on where the last holder left off. So all other code sees a single thread, and so does the
 * C library: the runners share one thread pointer.
 */
#pragma once

#include "base/clock.h"

struct runner {
	/*
	 * Runs without the baton, so it may touch only what is this runner's alone, and calls
	 * nothing but bare_call(): even errno is shared.
	 */
	void (*wait)(struct runner *runner);

	/* Private. */
	void *saved_stack_pointer;
	int32_t started;
};

/* Makes the calling thread a runner, and the holder. These two return 0 or a negative errno. */
int baton_init(struct runner *first);
/* Starts a thread, which has the caller's privileges and signal stack. It never exits. */
int baton_add_runner(struct runner *runner);

/* Lets the holder wait. Returns the next one whose wait ends, on that runner's thread. */
struct runner *baton_pass(void);
/* Whether another runner has work, and is waiting for the baton. */
bool baton_wanted(void);
/* If baton_wanted(): hands it over. Returns the new holder; this one queues without waiting. */
struct runner *baton_offer(void);

/* The core that the holder was on when it took the baton, or when this was last told to look. */
int baton_cpu(bool look_again);

/* A host call that leaves errno alone. Returns a negative errno on failure. */
long bare_call(long number, long a0, long a1, long a2, long a3);
