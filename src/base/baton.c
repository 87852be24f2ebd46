#include "base/baton.h"

#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "arch/base/cpu.h"
#include "arch/base/fiber.h"
#include "base/host_fd.h"

/* A wait needs little; the rest is for a signal frame. */
#define STACK_BYTES (64 * KIB)
/* About 40 µs: longer than most calls hold the baton, and cheaper than a sleep and a wake-up. */
#define MAX_SPINS 1000
#define THREAD_FLAGS                                                                               \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)
#define ADD(field, value) __atomic_fetch_add(&(field), value, __ATOMIC_SEQ_CST)

enum {
	HELD,
	FREE,
	/*
	 * Larger values are offers of the baton. Each offer has its own number, and any runner may
	 * accept it except the one that made it.
	 */
};

static _Alignas(64) struct {
	uint32_t state; /* a futex */
	uint32_t waiters, sleepers;
	int cpu;
	uint32_t added, started; /* runners; the second is a futex */

	/* Only the runner that holds the baton uses these. */
	struct runner *holder;
	void *worker_stack_pointer;
	bool offering;
	uint32_t offers_made;
	stack_t signal_stack;
} baton;

static int current_cpu(void)
{
	unsigned cpu = 0;

	/* Not sched_getcpu(), which reads the first thread's core from the shared thread area. */
	getcpu(&cpu, NULL);
	return (int)cpu;
}

static bool try_to_take(uint32_t seen, uint32_t own_offer)
{
	return seen != HELD && seen != own_offer &&
	       __atomic_compare_exchange_n(&baton.state, &seen, HELD, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}

static void queue_for_baton(uint32_t own_offer)
{
	/* Do not spin if the holder may need this same core in order to finish. */
	bool spin = own_offer == HELD && LOAD(baton.cpu) != current_cpu();
	int spins = spin ? MAX_SPINS : 0;

	ADD(baton.waiters, 1);
	for (uint32_t seen; !try_to_take(seen = LOAD(baton.state), own_offer);) {
		if (spins > 0) {
			spins--;
			spin_pause();
		} else if (seen == HELD || seen == own_offer) {
			ADD(baton.sleepers, 1);
			bare_call(SYS_futex, (long)&baton.state, FUTEX_WAIT_PRIVATE, seen, 0);
			ADD(baton.sleepers, -1);
		}
	}
	ADD(baton.waiters, -1);
}

static void release(uint32_t state)
{
	STORE(baton.state, state);
	if (LOAD(baton.sleepers) > 0)
		bare_call(SYS_futex, (long)&baton.state, FUTEX_WAKE_PRIVATE, 1, 0);
}

static void take_a_turn(struct runner *runner, uint32_t own_offer)
{
	if (!try_to_take(FREE, own_offer))
		queue_for_baton(own_offer);
	__atomic_store_n(&baton.cpu, current_cpu(), __ATOMIC_RELAXED);
	baton.holder = runner;
	fiber_switch(&runner->saved_stack_pointer, baton.worker_stack_pointer);
}

/* The main loop of a runner's thread, which holds the baton on entry. */
static _Noreturn void keep_taking_turns(void)
{
	struct runner *runner = baton.holder;

	for (;;) {
		uint32_t offer = HELD;

		if (baton.offering) {
			offer = FREE + 1 + baton.offers_made++ % INT32_MAX;
			release(offer);
		} else {
			release(FREE);
			runner->wait(runner);
		}
		take_a_turn(runner, offer);
	}
}

/* ASan knows nothing of this stack, and would complain at a call that does not return. */
__attribute__((no_sanitize_address)) static int start_runner(void *argument)
{
	struct runner *runner = argument;

	/* One signal stack serves all, as only the holder runs code that might crash. */
	bare_call(SYS_sigaltstack, (long)&baton.signal_stack, 0, 0, 0);
	ADD(baton.started, 1);
	bare_call(SYS_futex, (long)&baton.started, FUTEX_WAKE_PRIVATE, 1, 0);
	runner->wait(runner);
	take_a_turn(runner, HELD);
	keep_taking_turns();
}

/* Maps a runner's stack, which is never unmapped, and returns its top. */
static char *map_stack(void)
{
	char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

	if (stack == MAP_FAILED || mprotect(stack, PAGE_BYTES, PROT_NONE) < 0)
		return NULL;
	return stack + STACK_BYTES;
}

int baton_init(struct runner *first)
{
	char *top = map_stack();

	if (!top)
		return -ENOMEM;
	first->saved_stack_pointer = fiber_prepare_stack(top, keep_taking_turns);
	baton.holder = first;
	baton.cpu = current_cpu();
	return (int)host_result(sigaltstack(NULL, &baton.signal_stack));
}

int baton_add_runner(struct runner *runner)
{
	char *top = map_stack();

	if (!top)
		return -ENOMEM;
	TRY(host_result(clone(start_runner, top, THREAD_FLAGS, runner)));
	baton.added++;
	return 0;
}

void baton_await_runners(void)
{
	for (uint32_t started; (started = LOAD(baton.started)) < baton.added;)
		bare_call(SYS_futex, (long)&baton.started, FUTEX_WAIT_PRIVATE, started, 0);
}

static struct runner *leave(bool offering)
{
	baton.offering = offering;
	fiber_switch(&baton.worker_stack_pointer, baton.holder->saved_stack_pointer);
	return baton.holder;
}

struct runner *baton_pass(void)
{
	return leave(false);
}

bool baton_wanted(void)
{
	return __atomic_load_n(&baton.waiters, __ATOMIC_RELAXED) > 0;
}

struct runner *baton_offer(void)
{
	return leave(true);
}

int baton_cpu(bool look_again)
{
	if (look_again)
		__atomic_store_n(&baton.cpu, current_cpu(), __ATOMIC_RELAXED);
	return baton.cpu;
}
