/* Calls that wait for signals, and what a signal does to any other call that waits. */
#include <poll.h>

#include "signal_helpers.h"

static int ends[2];

static void feed_pipe(int signal, siginfo_t *info, void *context)
{
	CHECK_EQ(write(ends[1], "x", 1), 1);
}

TEST(a_read_fails_after_a_handler_unless_it_has_sa_restart)
{
	char byte;

	CHECK_OK(pipe(ends));
	handle(SIGUSR1, record_signal, 0);

	pid_t sender = signal_when_asleep(SIGUSR1);

	CHECK_FAILS(read(ends[0], &byte, 1), EINTR);
	CHECK_EXITS(sender, 0);

	handle(SIGUSR1, feed_pipe, SA_RESTART);
	sender = signal_when_asleep(SIGUSR1);
	CHECK_EQ(read(ends[0], &byte, 1), 1);
	CHECK_EXITS(sender, 0);
}

TEST(pause_and_sleeps_fail_after_any_handler)
{
	struct timespec left;

	handle(SIGUSR1, record_signal, SA_RESTART);

	pid_t sender = signal_when_asleep(SIGUSR1);

	CHECK_FAILS(pause(), EINTR);
	CHECK_EXITS(sender, 0);

	sender = signal_when_asleep(SIGUSR1);
	CHECK_FAILS(syscall(SYS_nanosleep, &(struct timespec){100, 0}, &left), EINTR);
	CHECK(left.tv_sec > 50 && left.tv_sec <= 100);
	CHECK_EXITS(sender, 0);
	CHECK_FAILS(syscall(SYS_restart_syscall), EINTR);
}

TEST(a_stop_does_not_end_a_sleep_or_a_read)
{
	CHECK_OK(pipe(ends));

	pid_t reader = IN_CHILD({
		char byte;

		CHECK_EQ(read(ends[0], &byte, 1), 1);
	});
	pid_t sleeper = IN_CHILD({
		long start = now_ms();

		CHECK_OK(nanosleep(&(struct timespec){0, 300 * MILLISECOND}, NULL));
		CHECK(now_ms() - start >= 300);
	});

	wait_until_asleep(sleeper);
	stop_child(sleeper);
	wait_until_asleep(reader);
	stop_child(reader);
	CHECK_OK(kill(sleeper, SIGCONT));
	CHECK_OK(kill(reader, SIGCONT));
	CHECK_EXITS(sleeper, 0);
	CHECK_EQ(write(ends[1], "x", 1), 1);
	CHECK_EXITS(reader, 0);
}

static void expect_temporary_mask(int signal, siginfo_t *info, void *context)
{
	CHECK(is_blocked(SIGUSR2));
	seen.count++;
}

TEST(sigsuspend_keeps_its_mask_for_the_handler_and_then_restores_the_old_one)
{
	sigset_t temporary = set_of(SIGUSR2);

	handle(SIGUSR1, expect_temporary_mask, 0);
	change_mask(SIG_BLOCK, SIGUSR1);
	raise(SIGUSR1);
	CHECK_FAILS(sigsuspend(&temporary), EINTR);
	CHECK_EQ(seen.count, 1);
	CHECK(is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
	CHECK_FAILS(syscall(SYS_rt_sigsuspend, &temporary, 4), EINVAL);
	CHECK_FAILS(syscall(SYS_rt_sigsuspend, NULL, KERNEL_SIGSET_BYTES), EFAULT);
}

TEST(an_ignored_signal_does_not_end_sigsuspend)
{
	sigset_t temporary = set_of(SIGUSR2);

	handle(SIGUSR1, record_signal, 0);
	change_mask(SIG_BLOCK, SIGURG);
	raise(SIGURG);

	pid_t sender = signal_when_asleep(SIGUSR1);

	CHECK_FAILS(sigsuspend(&temporary), EINTR);
	CHECK_EQ(seen.count, 1);
	CHECK(is_blocked(SIGURG) && !is_pending(SIGURG));
	CHECK_EXITS(sender, 0);
}

TEST(a_temporary_mask_lets_no_signal_in_when_the_call_succeeds)
{
	sigset_t temporary = set_of(SIGUSR2);

	CHECK_OK(pipe(ends));
	handle(SIGUSR1, record_signal, 0);
	change_mask(SIG_BLOCK, SIGUSR1);
	raise(SIGUSR1);
	CHECK_EQ(ppoll(&(struct pollfd){ends[1], POLLOUT}, 1, NULL, &temporary), 1);
	CHECK_EQ(seen.count, 0);
	CHECK_FAILS(ppoll(&(struct pollfd){ends[0], POLLIN}, 1, NULL, &temporary), EINTR);
	CHECK_EQ(seen.count, 1);
}

TEST(sigtimedwait_takes_a_blocked_signal_that_would_be_fatal)
{
	change_mask(SIG_BLOCK, SIGTERM);

	pid_t sender = signal_when_asleep(SIGTERM);

	CHECK_EQ(take_signal(SIGTERM).si_pid, sender);
	CHECK_EXITS(sender, 0);
}

TEST(sigtimedwait_ends_at_its_time_out_or_with_a_handler)
{
	sigset_t set = set_of(SIGUSR2);
	long start = now_ms();

	CHECK_FAILS(sigtimedwait(&set, NULL, &(struct timespec){0, 0}), EAGAIN);
	CHECK_FAILS(sigtimedwait(&set, NULL, &(struct timespec){0, 20 * MILLISECOND}), EAGAIN);
	CHECK(now_ms() - start >= 20);
	CHECK_FAILS(sigtimedwait(&set, NULL, &(struct timespec){0, SECOND}), EINVAL);
	handle(SIGUSR1, record_signal, SA_RESTART);

	pid_t sender = signal_when_asleep(SIGUSR1);

	CHECK_FAILS(sigwaitinfo(&set, NULL), EINTR);
	CHECK_EXITS(sender, 0);
}

static void take_usr1(void)
{
	CHECK_EQ(take_signal(SIGUSR1).si_code, SI_USER);
}

TEST(a_thread_in_sigwait_gets_a_signal_that_all_threads_block)
{
	struct test_thread thread;

	change_mask(SIG_BLOCK, SIGUSR1);
	start_sleeper(&thread, take_usr1);
	CHECK_OK(kill(getpid(), SIGUSR1));
	join_thread(&thread);
}
