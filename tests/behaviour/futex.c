/* Futexes without an owner. */
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>

#include "signal_helpers.h"

static uint32_t word, second_word;
static atomic_int woken;

static long futex(void *address, int operation, uint32_t value, const struct timespec *timeout,
		  uint32_t third)
{
	return syscall(SYS_futex, address, operation, value, timeout, NULL, third);
}

/* An operation on both words. */
static long futex_pair(int operation, int first_limit, long second_limit, uint32_t third)
{
	return syscall(SYS_futex, &word, operation, first_limit, second_limit, &second_word, third);
}

static long wake(void *address, int limit)
{
	return futex(address, FUTEX_WAKE_PRIVATE, limit, NULL, 0);
}

static void wait_on_word(void)
{
	CHECK_OK(futex(&word, FUTEX_WAIT_PRIVATE, 0, NULL, 0));
	woken++;
}

TEST(futex_refuses_bad_arguments)
{
	CHECK_FAILS(futex(&word, FUTEX_WAIT, 1, NULL, 0), EAGAIN);
	CHECK_FAILS(futex((char *)&word + 1, FUTEX_WAKE, 1, NULL, 0), EINVAL);
	CHECK_FAILS(futex(NULL, FUTEX_WAIT_PRIVATE, 0, NULL, 0), EFAULT);
	CHECK_FAILS(futex(NULL, FUTEX_WAKE, 1, NULL, 0), EFAULT);
	CHECK_EQ(wake(NULL, 1), 0);
	CHECK_FAILS(futex(&word, FUTEX_WAIT, 0, &(struct timespec){0, SECOND}, 0), EINVAL);
	CHECK_FAILS(futex(&word, FUTEX_WAIT, 0, bad_address, 0), EFAULT);
	CHECK_FAILS(futex(&word, FUTEX_WAIT_BITSET, 0, NULL, 0), EINVAL);
	CHECK_FAILS(futex(&word, FUTEX_WAKE | FUTEX_CLOCK_REALTIME, 1, NULL, 0), ENOSYS);
	CHECK_FAILS(futex(&word, FUTEX_FD, 0, NULL, 0), ENOSYS);
	CHECK_FAILS(futex_pair(FUTEX_REQUEUE, 1, -1, 0), EINVAL);
}

TEST(a_wait_never_times_out_early)
{
	const clockid_t clocks[] = {CLOCK_MONOTONIC, CLOCK_REALTIME};
	long start = now_ms();

	CHECK_FAILS(futex(&word, FUTEX_WAIT, 0, &(struct timespec){0, 10 * MILLISECOND}, 0),
		    ETIMEDOUT);
	CHECK(now_ms() - start >= 10);
	for (int i = 0; i < 2; i++) {
		struct timespec deadline = timespec_of(read_clock(clocks[i]) + 10 * MILLISECOND);
		int operation = FUTEX_WAIT_BITSET | (i ? FUTEX_CLOCK_REALTIME : 0);

		CHECK_FAILS(futex(&word, operation, 0, &deadline, ~0U), ETIMEDOUT);
		CHECK(read_clock(clocks[i]) >= nanos_of(deadline));
	}
}

TEST(waiters_wake_in_order_up_to_the_limit)
{
	struct test_thread threads[4];

	for (int i = 0; i < 4; i++)
		start_sleeper(&threads[i], wait_on_word);
	CHECK_EQ(futex(&word, FUTEX_WAKE, 1, NULL, 0), 0);
	CHECK_EQ(wake(&word, 1), 1);
	join_thread(&threads[0]);
	CHECK_EQ(wake(&word, 2), 2);
	join_thread(&threads[1]);
	join_thread(&threads[2]);
	CHECK_EQ(woken, 3);
	CHECK_EQ(wake(&word, INT_MAX), 1);
	join_thread(&threads[3]);
}

static void wait_on_bit_two(void)
{
	CHECK_OK(futex(&word, FUTEX_WAIT_BITSET_PRIVATE, 0, NULL, 2));
}

TEST(a_wake_needs_a_bit_in_common)
{
	struct test_thread thread;

	start_sleeper(&thread, wait_on_bit_two);
	CHECK_EQ(futex(&word, FUTEX_WAKE_BITSET_PRIVATE, 1, NULL, 5), 0);
	CHECK_EQ(futex(&word, FUTEX_WAKE_BITSET_PRIVATE, 1, NULL, 6), 1);
	join_thread(&thread);
}

TEST(requeue_wakes_some_and_moves_others)
{
	struct test_thread threads[4];

	for (int i = 0; i < 4; i++)
		start_sleeper(&threads[i], wait_on_word);
	CHECK_FAILS(futex_pair(FUTEX_CMP_REQUEUE_PRIVATE, 1, 2, 99), EAGAIN);
	CHECK_EQ(futex_pair(FUTEX_CMP_REQUEUE_PRIVATE, 1, 2, 0), 3);
	join_thread(&threads[0]);
	CHECK_EQ(wake(&second_word, INT_MAX), 2);
	CHECK_EQ(futex_pair(FUTEX_REQUEUE_PRIVATE, 0, INT_MAX, 0), 1);
	CHECK_EQ(wake(&word, INT_MAX), 0);
	CHECK_EQ(wake(&second_word, INT_MAX), 1);
	for (int i = 1; i < 4; i++)
		join_thread(&threads[i]);
}

static void wait_on_second_word(void)
{
	CHECK_OK(futex(&second_word, FUTEX_WAIT_PRIVATE, 0, NULL, 0));
}

static long wake_op(unsigned change, int operand, int comparison, int compared_with)
{
	return futex_pair(FUTEX_WAKE_OP_PRIVATE, 1, 1,
			  FUTEX_OP(change, operand, comparison, compared_with));
}

TEST(wake_op_changes_the_second_word_and_wakes_by_its_old_value)
{
	struct test_thread first, second;

	start_sleeper(&first, wait_on_word);
	start_sleeper(&second, wait_on_second_word);
	CHECK_EQ(wake_op(FUTEX_OP_ADD, -3, FUTEX_OP_CMP_NE, 0), 1);
	CHECK_EQ((int)second_word, -3);
	join_thread(&first);
	CHECK_EQ(wake_op(FUTEX_OP_SET, 6, FUTEX_OP_CMP_LT, -2), 1);
	join_thread(&second);
	CHECK_EQ(wake_op(FUTEX_OP_OR | FUTEX_OP_OPARG_SHIFT, 20, FUTEX_OP_CMP_EQ, 0), 0);
	CHECK_EQ(wake_op(FUTEX_OP_ANDN, 2, FUTEX_OP_CMP_GE, 0), 0);
	CHECK_EQ(wake_op(FUTEX_OP_XOR, 5, FUTEX_OP_CMP_GT, 0), 0);
	CHECK_EQ(second_word, (1 << 20) | 1);
	CHECK_FAILS(wake_op(7, 0, FUTEX_OP_CMP_EQ, 0), ENOSYS);
}

static pid_t wait_in_child(uint32_t *address)
{
	pid_t child = IN_CHILD(CHECK_OK(futex(address, FUTEX_WAIT, 0, NULL, 0)));

	wait_until_asleep(child);
	return child;
}

TEST(shared_memory_joins_processes_and_private_memory_does_not)
{
	uint32_t *shared = shared_page();
	pid_t on_shared = wait_in_child(shared), on_private = wait_in_child(&word);

	CHECK_EQ(futex(&word, FUTEX_WAKE, 1, NULL, 0), 0);
	CHECK_EQ(futex(shared_page(), FUTEX_WAKE, 1, NULL, 0), 0);
	CHECK_EQ(futex(shared, FUTEX_WAKE, 1, NULL, 0), 1);
	CHECK_EXITS(on_shared, 0);
	kill_child(on_private);
}

TEST(a_word_in_a_file_is_the_same_through_any_mapping)
{
	int fd = CHECK_OK(open("file", O_RDWR | O_CREAT, 0600));

	CHECK_OK(ftruncate(fd, 8192));

	uint32_t *whole = CHECK_OK(mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
	uint32_t *half = CHECK_OK(
		mmap(NULL, 4096, PROT_READ, MAP_SHARED, CHECK_OK(open("file", O_RDONLY)), 4096));
	pid_t child = wait_in_child(half);

	CHECK_EQ(futex(whole, FUTEX_WAKE, 1, NULL, 0), 0);
	CHECK_EQ(futex(whole + 1024, FUTEX_WAKE, 1, NULL, 0), 1);
	CHECK_EXITS(child, 0);
}

static void change_word(int signal, siginfo_t *info, void *context)
{
	word++;
}

TEST(only_a_wait_without_a_time_out_restarts_after_a_handler)
{
	handle(SIGUSR1, change_word, SA_RESTART);

	pid_t sender = signal_when_asleep(SIGUSR1);

	CHECK_FAILS(futex(&word, FUTEX_WAIT, 0, NULL, 0), EAGAIN);
	CHECK_EXITS(sender, 0);
	sender = signal_when_asleep(SIGUSR1);
	CHECK_FAILS(futex(&word, FUTEX_WAIT, 1, &(struct timespec){100, 0}, 0), EINTR);
	CHECK_EXITS(sender, 0);
}

TEST(a_timed_wait_goes_on_after_a_stop)
{
	uint32_t *shared = shared_page();
	pid_t child = IN_CHILD(CHECK_OK(futex(shared, FUTEX_WAIT, 0, &(struct timespec){100}, 0)));

	wait_until_asleep(child);
	stop_child(child);
	CHECK_OK(kill(child, SIGCONT));
	while (futex(shared, FUTEX_WAKE, 1, NULL, 0) == 0)
		sleep_ms(1);
	CHECK_EXITS(child, 0);
}

static long wait_on_both(uint64_t second_value, uint32_t flags, const struct timespec *deadline)
{
	struct futex_waitv waiters[] = {
		{.uaddr = (uintptr_t)&word, .flags = FUTEX_32 | FUTEX_PRIVATE_FLAG},
		{.uaddr = (uintptr_t)&second_word, .flags = flags, .val = second_value},
	};

	return syscall(SYS_futex_waitv, waiters, 2, 0, deadline, CLOCK_MONOTONIC);
}

static void expect_second_woken(void)
{
	CHECK_EQ(wait_on_both(0, FUTEX_32 | FUTEX_PRIVATE_FLAG, NULL), 1);
}

TEST(futex_waitv_says_which_word_was_woken)
{
	struct test_thread thread;

	if (wait_on_both(1, FUTEX_32, NULL) < 0 && errno == ENOSYS)
		SKIP("the host has no futex_waitv");
	CHECK_FAILS(wait_on_both(1, FUTEX_32, NULL), EAGAIN);
	CHECK_FAILS(wait_on_both(0, 0, NULL), EINVAL);
	CHECK_FAILS(wait_on_both(0, FUTEX_32, &(struct timespec){0, 1}), ETIMEDOUT);
	CHECK_FAILS(syscall(SYS_futex_waitv, &word, 0, 0, NULL, 0), EINVAL);
	start_sleeper(&thread, expect_second_woken);
	CHECK_EQ(wake(&second_word, 1), 1);
	join_thread(&thread);
	CHECK_EQ(wake(&word, 1), 0);
}

#define HAND_OFFS 1000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int turn;

static void take_turns(int parity)
{
	pthread_mutex_lock(&lock);
	for (int i = 0; i < HAND_OFFS; i++) {
		while (turn % 2 != parity)
			pthread_cond_wait(&changed, &lock);
		turn++;
		pthread_cond_signal(&changed);
	}
	pthread_mutex_unlock(&lock);
}

static void take_odd_turns(void)
{
	take_turns(1);
}

TEST(no_wake_up_is_lost_between_two_threads)
{
	struct test_thread thread;

	start_thread(&thread, take_odd_turns);
	take_turns(0);
	join_thread(&thread);
	CHECK_EQ(turn, 2 * HAND_OFFS);
}

TEST(a_shared_futex_past_the_end_of_its_file_is_a_fault)
{
	int fd = CHECK_OK(open("file", O_RDWR | O_CREAT, 0600));
	uint32_t *mapped = CHECK_OK(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));

	CHECK_FAILS(futex(mapped, FUTEX_WAKE, 1, NULL, 0), EFAULT);
	CHECK_OK(ftruncate(fd, sizeof(*mapped)));
	CHECK_EQ(futex(mapped, FUTEX_WAKE, 1, NULL, 0), 0);
}
