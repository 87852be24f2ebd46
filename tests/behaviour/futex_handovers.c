/* Wakes that meet a private wait at any age, from its first moment on. */
#include <limits.h>
#include <linux/futex.h>

#include "signal_helpers.h"

#define WAITERS 3
/* Each round lets the waiters grow a little older, up to about 6 ms. */
#define ROUNDS 40
#define AGE_STEP_MICROSECONDS 150

static uint32_t word, second_word;
static atomic_int woken, interrupted;
static atomic_bool is_over;

static long futex(uint32_t *address, int operation, int value, const void *timeout)
{
	return syscall(SYS_futex, address, operation | FUTEX_PRIVATE_FLAG, value, timeout,
		       &second_word, FUTEX_BITSET_MATCH_ANY);
}

/* The word never changes, so only a wake or a signal ends a wait. */
static void wait_until_over(void)
{
	while (!is_over) {
		if (futex(&word, FUTEX_WAIT, 0, NULL) == 0)
			woken++;
		else if (errno == EINTR)
			interrupted++;
	}
}

/* Returns the number of waits that it has ended. */
static long end_waiters(struct test_thread *threads, int count)
{
	is_over = true;
	word = 1;

	long ended = CHECK_OK(futex(&word, FUTEX_WAKE, INT_MAX, NULL));
	for (int i = 0; i < count; i++)
		join_thread(&threads[i]);
	return ended;
}

TEST(wakes_count_exactly_the_waits_that_they_end)
{
	struct test_thread threads[WAITERS];
	long counted = 0;

	for (int i = 0; i < WAITERS; i++)
		start_thread(&threads[i], wait_until_over);
	for (int round = 0; round < ROUNDS; round++) {
		usleep(round * AGE_STEP_MICROSECONDS);
		for (int i = 0; i < 50; i++) {
			int limit = 1 + (round + i) % WAITERS;
			long ended = CHECK_OK(futex(&word, FUTEX_WAKE, limit, NULL));

			CHECK(ended <= limit);
			counted += ended;
		}
	}
	counted += end_waiters(threads, WAITERS);
	CHECK(counted > 0);
	CHECK_EQ(woken, counted);
}

TEST(a_waiter_that_was_moved_is_found_at_its_new_word)
{
	struct test_thread thread;
	int found = 0;

	start_thread(&thread, wait_until_over);
	for (int round = 0; round < ROUNDS; round++) {
		while (CHECK_OK(futex(&word, FUTEX_REQUEUE, 0, (void *)1)) == 0)
			sched_yield();
		usleep(round * AGE_STEP_MICROSECONDS);
		CHECK_EQ(woken, found);
		found += (int)CHECK_OK(futex(&second_word, FUTEX_WAKE, 1, NULL));
		while (woken < found)
			sched_yield();
	}
	/* On Linux, a rare stray wake-up inside the kernel sends it back to its first word. */
	CHECK(found >= ROUNDS - 5);
	end_waiters(&thread, 1);
}

static void do_nothing(int signal, siginfo_t *info, void *context)
{
}

TEST(a_signal_ends_a_wait_that_has_just_begun)
{
	struct test_thread thread;

	handle(SIGUSR1, do_nothing, 0);
	start_thread(&thread, wait_until_over);
	for (int round = 0; round < ROUNDS; round++) {
		/* Moving it proves that it waits. */
		while (CHECK_OK(futex(&word, FUTEX_REQUEUE, 0, (void *)1)) == 0)
			sched_yield();
		CHECK_EQ(pthread_kill(thread.handle, SIGUSR1), 0);
		while (interrupted == round)
			sched_yield();
		CHECK_EQ(futex(&second_word, FUTEX_WAKE, 1, NULL), 0);
	}
	CHECK_EQ(woken, 0);
	end_waiters(&thread, 1);
}

TEST(a_wait_beside_another_thread_never_times_out_early)
{
	struct test_thread thread;

	start_thread(&thread, wait_until_over);
	for (int64_t length = 0; length < 8 * MILLISECOND; length += 3 * MILLISECOND / 2) {
		int64_t start = read_clock(CLOCK_MONOTONIC);
		struct timespec time = timespec_of(length);

		CHECK_FAILS(futex(&second_word, FUTEX_WAIT, 0, &time), ETIMEDOUT);
		CHECK(read_clock(CLOCK_MONOTONIC) >= start + length);

		time = timespec_of(read_clock(CLOCK_REALTIME) + length);
		CHECK_FAILS(futex(&second_word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, &time),
			    ETIMEDOUT);
		CHECK(read_clock(CLOCK_REALTIME) >= nanos_of(time));
		CHECK_EQ(futex(&second_word, FUTEX_WAKE, 1, NULL), 0);
	}
	end_waiters(&thread, 1);
}
