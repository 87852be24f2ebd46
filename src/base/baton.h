/*
 * The baton is the kernel lock. Several host threads, the runners, take turns at being the one
 * worker. Each runner waits for its own kind of work, on a small stack of its own. The runner whose
 * wait ends takes the baton, and continues the worker where the last holder left off. So all other
 * code sees a single thread, and so does the C library: the runners share one thread pointer.
 */
#pragma once

#include "base/clock.h"

struct runner {
	/*
	 * Waits for this runner's kind of work. It runs without the baton, so it may touch only
	 * this runner's own data, and may call nothing but bare_call(): even errno is shared.
	 */
	void (*wait)(struct runner *runner);

	/* Private. */
	void *saved_stack_pointer;
};

/* Makes the calling thread a runner, and the holder. These two return 0 or a negative errno. */
int baton_init(struct runner *first);
/* Starts a thread, which has the caller's privileges and signal stack. It never exits. */
int baton_add_runner(struct runner *runner);
/* Waits for their set-up calls, which a seccomp filter that is installed next may forbid. */
void baton_await_runners(void);

/*
 * Gives up the baton, and runs the holder's `wait`. Returns the next runner whose wait ends, and by
 * then the caller is running on that runner's thread.
 */
struct runner *baton_pass(void);
/* Whether another runner has work, and is waiting for the baton. */
bool baton_wanted(void);
/*
 * Hands the baton to a runner that wants it, if there is one, and returns the new holder. The old
 * holder skips its `wait`, and queues for the baton again at once.
 */
struct runner *baton_offer(void);

/* The core that the holder was on when it took the baton, or when the value was last refreshed. */
int baton_cpu(bool look_again);

/* A host call that leaves errno alone. Returns a negative errno on failure. */
long bare_call(long number, long a0, long a1, long a2, long a3);
