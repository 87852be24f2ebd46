/* Futexes that have an owner: priority inheritance and robust lists. */
#include <limits.h>
#include <linux/futex.h>

#include "signal_helpers.h"

static uint32_t word, other_word;
static pthread_mutex_t *mutex;
static long counter;

static long pi(uint32_t *address, int operation)
{
	return syscall(SYS_futex, address, operation, 0, NULL, NULL, 0);
}

TEST(a_pi_word_names_its_owner)
{
	CHECK_FAILS(pi(&word, FUTEX_UNLOCK_PI), EPERM);
	CHECK_OK(pi(&word, FUTEX_LOCK_PI));
	CHECK_EQ(word, gettid());
	CHECK_FAILS(pi(&word, FUTEX_LOCK_PI), EDEADLK);
	CHECK_OK(pi(&word, FUTEX_UNLOCK_PI));
	CHECK_EQ(word, 0);
	word = FUTEX_OWNER_DIED;
	CHECK_OK(pi(&word, FUTEX_TRYLOCK_PI));
	CHECK_EQ(word, gettid() | FUTEX_OWNER_DIED);
	word = FUTEX_TID_MASK;
	CHECK_FAILS(pi(&word, FUTEX_LOCK_PI), ESRCH);
	CHECK_FAILS(pi(NULL, FUTEX_LOCK_PI), EFAULT);
}

static void fail_to_lock(void)
{
	struct timespec deadline = timespec_of(read_clock(CLOCK_REALTIME) + 10 * MILLISECOND);

	CHECK_FAILS(pi(&word, FUTEX_TRYLOCK_PI), EAGAIN);
	CHECK_FAILS(syscall(SYS_futex, &word, FUTEX_LOCK_PI, 0, &deadline, NULL, 0), ETIMEDOUT);
	CHECK(read_clock(CLOCK_REALTIME) >= nanos_of(deadline));
}

TEST(a_taken_pi_lock_refuses_and_times_out)
{
	struct test_thread thread;

	word = gettid();
	start_thread(&thread, fail_to_lock);
	join_thread(&thread);
	CHECK_OK(pi(&word, FUTEX_UNLOCK_PI));
	CHECK_EQ(word, 0);
}

static void lock_and_unlock(void)
{
	CHECK_OK(pi(&word, FUTEX_LOCK_PI));
	CHECK_EQ(word & FUTEX_TID_MASK, gettid());
	counter = gettid();
	CHECK_OK(pi(&word, FUTEX_UNLOCK_PI));
}

TEST(a_pi_lock_passes_from_waiter_to_waiter_whatever_signals_come)
{
	struct test_thread first, second;

	handle(SIGUSR1, record_signal, 0);
	word = gettid();
	start_sleeper(&first, lock_and_unlock);
	CHECK_OK(tgkill(getpid(), first.id, SIGUSR1));
	await_signals(1);
	wait_until_asleep(first.id);
	start_sleeper(&second, lock_and_unlock);
	CHECK_EQ(word, gettid() | FUTEX_WAITERS);
	CHECK_FAILS(syscall(SYS_futex, &word, FUTEX_WAKE, 1, NULL, NULL, 0), EINVAL);
	CHECK_OK(pi(&word, FUTEX_UNLOCK_PI));
	join_thread(&first);
	join_thread(&second);
	CHECK_EQ(counter, second.id);
	CHECK_EQ(word, 0);
}

static void lock_both(void)
{
	other_word = gettid();
	lock_and_unlock();
}

TEST(a_cycle_of_pi_locks_is_refused)
{
	struct test_thread thread;

	word = gettid();
	start_sleeper(&thread, lock_both);
	CHECK_FAILS(pi(&other_word, FUTEX_LOCK_PI), EDEADLK);
	CHECK_OK(pi(&word, FUTEX_UNLOCK_PI));
	join_thread(&thread);
}

static void wait_for_requeue(void)
{
	CHECK_OK(syscall(SYS_futex, &other_word, FUTEX_WAIT_REQUEUE_PI, 0, NULL, &word, 0));
	CHECK_EQ(word & FUTEX_TID_MASK, gettid());
	CHECK_OK(pi(&word, FUTEX_UNLOCK_PI));
}

TEST(a_waiter_requeued_to_a_pi_lock_returns_owning_it)
{
	struct test_thread first, second;

	start_sleeper(&first, wait_for_requeue);
	start_sleeper(&second, wait_for_requeue);
	CHECK_FAILS(syscall(SYS_futex, &other_word, FUTEX_CMP_REQUEUE_PI, 2, 0, &word, 0), EINVAL);
	CHECK_EQ(syscall(SYS_futex, &other_word, FUTEX_CMP_REQUEUE_PI, 1, INT_MAX, &word, 0), 2);
	join_thread(&first);
	join_thread(&second);
}

static void make_mutex(int protocol)
{
	pthread_mutexattr_t attributes;

	mutex = shared_page();
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	CHECK_EQ(pthread_mutex_init(mutex, &attributes), 0);
}

#define INCREMENTS 300

static void count_under_mutex(void)
{
	for (int i = 0; i < INCREMENTS; i++) {
		CHECK_EQ(pthread_mutex_lock(mutex), 0);

		long before = counter;

		if (i % 16 == 0)
			sched_yield();
		counter = before + 1;
		CHECK_EQ(pthread_mutex_unlock(mutex), 0);
	}
}

TEST(a_pi_mutex_excludes_under_contention)
{
	struct test_thread threads[4];

	make_mutex(PTHREAD_PRIO_INHERIT);
	CHECK_EQ(pthread_mutex_lock(mutex), 0);
	for (int i = 0; i < 4; i++)
		start_thread(&threads[i], count_under_mutex);
	CHECK_EQ(pthread_mutex_unlock(mutex), 0);
	for (int i = 0; i < 4; i++)
		join_thread(&threads[i]);
	CHECK_EQ(counter, 4 * INCREMENTS);
}

static void lock_mutex(void)
{
	CHECK_EQ(pthread_mutex_lock(mutex), 0);
}

static void recover_mutex(void)
{
	CHECK_EQ(pthread_mutex_lock(mutex), EOWNERDEAD);
	CHECK_EQ(pthread_mutex_consistent(mutex), 0);
	CHECK_EQ(pthread_mutex_unlock(mutex), 0);
}

HELPER(do_nothing)
{
	return 0;
}

static void check_recovery(int protocol)
{
	struct test_thread thread;

	make_mutex(protocol);
	start_thread(&thread, lock_mutex);
	join_thread(&thread);
	recover_mutex();

	CHECK_EXITS(IN_CHILD({
			    lock_mutex();
			    exec_helper("do_nothing", NULL);
		    }),
		    0);
	recover_mutex();

	pid_t owner = IN_CHILD({
		lock_mutex();
		pause_for_ever();
	});

	wait_until_asleep(owner);
	start_sleeper(&thread, recover_mutex);
	kill_child(owner);
	join_thread(&thread);
}

TEST(a_robust_mutex_outlives_exit_exec_and_sigkill)
{
	check_recovery(PTHREAD_PRIO_NONE);
}

TEST(a_robust_pi_mutex_outlives_exit_exec_and_sigkill)
{
	check_recovery(PTHREAD_PRIO_INHERIT);
}

TEST(the_robust_list_reads_back)
{
	struct robust_list_head head = {.list = {&head.list}}, *found;
	size_t size;

	CHECK_FAILS(syscall(SYS_set_robust_list, &head, 1), EINVAL);
	CHECK_OK(syscall(SYS_set_robust_list, &head, sizeof(head)));
	CHECK_OK(syscall(SYS_get_robust_list, 0, &found, &size));
	CHECK_EQ(found, &head);
	CHECK_EQ(size, sizeof(head));
	CHECK_FAILS(syscall(SYS_get_robust_list, INT_MAX - 1, &found, &size), ESRCH);
	CHECK_FAILS(syscall(SYS_get_robust_list, 0, bad_address, &size), EFAULT);
	CHECK_OK(syscall(SYS_set_robust_list, NULL, sizeof(head)));
}

TEST(a_robust_list_that_loops_does_not_hold_up_the_exit)
{
	static struct robust_list loop = {&loop};
	static struct robust_list_head head = {.list = {&loop}};

	CHECK_EXITS(IN_CHILD(CHECK_OK(syscall(SYS_set_robust_list, &head, sizeof(head)))), 0);
}
