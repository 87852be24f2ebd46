/* Who may send a signal, who gets it, and what is queued with it. */
#include <limits.h>
#include <linux/capability.h>
#include <sys/resource.h>

#include "signal_helpers.h"

#define NO_SUCH_ID (INT_MAX - 1)

TEST(kill_and_tgkill_name_the_sender)
{
	change_mask(SIG_BLOCK, SIGUSR1);
	CHECK_OK(kill(getpid(), SIGUSR1));

	siginfo_t info = take_signal(SIGUSR1);

	CHECK_EQ(info.si_code, SI_USER);
	CHECK_EQ(info.si_pid, getpid());
	CHECK_EQ(info.si_uid, getuid());
	CHECK_OK(tgkill(getpid(), gettid(), SIGUSR1));
	CHECK_EQ(take_signal(SIGUSR1).si_code, SI_TKILL);
	CHECK_OK(syscall(SYS_tkill, gettid(), SIGUSR1));
	CHECK_EQ(take_signal(SIGUSR1).si_pid, getpid());
}

TEST(sending_refuses_bad_targets_and_signals)
{
	CHECK_FAILS(kill(getpid(), 65), EINVAL);
	CHECK_FAILS(kill(getpid(), -1), EINVAL);
	CHECK_FAILS(kill(NO_SUCH_ID, 0), ESRCH);
	CHECK_FAILS(kill(-NO_SUCH_ID, 0), ESRCH);
	CHECK_FAILS(kill(INT_MIN, 0), ESRCH);
	CHECK_FAILS(syscall(SYS_tkill, 0, 0), EINVAL);
	CHECK_FAILS(tgkill(-1, gettid(), 0), EINVAL);
	CHECK_FAILS(tgkill(getppid(), gettid(), 0), ESRCH);
}

TEST(a_zombie_can_be_signalled_until_it_is_reaped)
{
	pid_t child = IN_CHILD(_exit(3));
	siginfo_t info;

	CHECK_OK(waitid(P_PID, child, &info, WEXITED | WNOWAIT));
	CHECK_OK(kill(child, SIGKILL));
	CHECK_EXITS(child, 3);
	CHECK_FAILS(kill(child, 0), ESRCH);
}

TEST(a_group_signal_reaches_its_members_only)
{
	pid_t leader = IN_CHILD(pause_for_ever());
	pid_t member = IN_CHILD(pause_for_ever());
	pid_t outsider = IN_CHILD(pause_for_ever());

	CHECK_OK(setpgid(leader, leader));
	CHECK_OK(setpgid(member, leader));
	CHECK_OK(kill(-leader, SIGTERM));
	CHECK_KILLED(leader, SIGTERM);
	CHECK_KILLED(member, SIGTERM);
	change_mask(SIG_BLOCK, SIGUSR1);
	CHECK_OK(kill(0, SIGUSR1));
	CHECK_KILLED(outsider, SIGUSR1);
	CHECK(is_pending(SIGUSR1));
}

TEST(another_user_may_send_only_sigcont_within_the_session)
{
	pid_t parent = getpid();

	require_capability(CAP_SETUID);
	CHECK_EXITS(IN_CHILD({
			    become_ordinary_user();
			    CHECK_FAILS(kill(parent, 0), EPERM);
			    CHECK_FAILS(tgkill(parent, parent, SIGURG), EPERM);
			    CHECK_OK(kill(parent, SIGCONT));
			    CHECK_OK(setsid());
			    CHECK_FAILS(kill(parent, SIGCONT), EPERM);
		    }),
		    0);
}

TEST(realtime_signals_queue_in_order_lowest_number_first)
{
	sigset_t both = set_of(SIGRTMIN);
	siginfo_t info;

	sigaddset(&both, SIGRTMIN + 1);
	CHECK_OK(sigprocmask(SIG_BLOCK, &both, NULL));
	CHECK_OK(sigqueue(getpid(), SIGRTMIN + 1, (union sigval){.sival_int = 3}));
	for (int i = 0; i < 3; i++)
		CHECK_OK(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i}));
	for (int i = 0; i < 4; i++) {
		CHECK_EQ(sigwaitinfo(&both, &info), SIGRTMIN + i / 3);
		CHECK_EQ(info.si_code, SI_QUEUE);
		CHECK_EQ(info.si_int, i);
	}
	CHECK(!is_pending(SIGRTMIN));
}

TEST(a_full_queue_refuses_sigqueue_but_not_kill)
{
	CHECK_OK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0}));
	change_mask(SIG_BLOCK, SIGRTMIN);
	change_mask(SIG_BLOCK, SIGUSR1);
	CHECK_FAILS(sigqueue(getpid(), SIGRTMIN, (union sigval){0}), EAGAIN);
	CHECK_FAILS(tgkill(getpid(), gettid(), SIGRTMIN), EAGAIN);
	CHECK_OK(kill(getpid(), SIGRTMIN));
	CHECK_EQ(take_signal(SIGRTMIN).si_pid, 0);
	CHECK_OK(kill(getpid(), SIGUSR1));
	CHECK_EQ(take_signal(SIGUSR1).si_pid, getpid());
}

TEST(a_kernel_code_can_be_queued_only_to_oneself)
{
	siginfo_t info = {.si_code = SI_USER};
	pid_t child = IN_CHILD(pause_for_ever());

	change_mask(SIG_BLOCK, SIGUSR1);
	CHECK_FAILS(syscall(SYS_rt_sigqueueinfo, child, SIGUSR1, &info), EPERM);
	CHECK_FAILS(syscall(SYS_rt_tgsigqueueinfo, child, child, SIGUSR1, &info), EPERM);
	CHECK_FAILS(syscall(SYS_rt_sigqueueinfo, child, SIGUSR1, bad_address), EFAULT);
	info.si_pid = 1234;
	CHECK_OK(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGUSR1, &info));
	CHECK_EQ(take_signal(SIGUSR1).si_pid, 1234);
	kill_child(child);
}

static void await_one_signal(void)
{
	await_signals(1);
}

TEST(a_process_signal_goes_to_a_thread_that_does_not_block_it)
{
	struct test_thread thread;

	handle(SIGUSR1, record_signal, 0);
	start_thread(&thread, await_one_signal);
	change_mask(SIG_BLOCK, SIGUSR1);
	CHECK_OK(kill(getpid(), SIGUSR1));
	join_thread(&thread);
	CHECK_EQ(seen.thread, thread.id);
}

static void expect_nothing_pending(void)
{
	CHECK(!is_pending(SIGUSR1));
}

TEST(a_thread_signal_is_pending_for_that_thread_alone)
{
	struct test_thread thread;

	change_mask(SIG_BLOCK, SIGUSR1);
	raise(SIGUSR1);
	start_thread(&thread, expect_nothing_pending);
	join_thread(&thread);
	CHECK(is_pending(SIGUSR1));
}

static void await_both_signals(void)
{
	change_mask(SIG_UNBLOCK, SIGUSR2);
	while (!seen.count)
		pause();
}

static void wait_in_handler(int signal, siginfo_t *info, void *context)
{
	await_signals(1);
}

/* Both signals are waiting when the process continues. The first handler blocks the second. */
TEST(a_signal_that_one_thread_blocks_late_passes_to_another)
{
	pid_t child = IN_CHILD({
		struct sigaction action = {.sa_sigaction = wait_in_handler,
					   .sa_flags = SA_SIGINFO,
					   .sa_mask = set_of(SIGUSR2)};
		struct test_thread thread;

		CHECK_OK(sigaction(SIGUSR1, &action, NULL));
		handle(SIGUSR2, record_signal, 0);
		start_sleeper(&thread, await_both_signals);
		raise(SIGSTOP);
		join_thread(&thread);
		CHECK_EQ(seen.thread, thread.id);
	});

	CHECK_EQ(waitpid(child, NULL, WUNTRACED), child);
	CHECK_OK(tgkill(child, child, SIGUSR1));
	CHECK_OK(kill(child, SIGUSR2));
	CHECK_OK(kill(child, SIGCONT));
	CHECK_EXITS(child, 0);
}

static void spin(void)
{
	for (;;)
		continue;
}

static void spin_until_signalled(void)
{
	while (!seen.count)
		continue;
}

TEST(a_signal_interrupts_a_thread_that_makes_no_calls)
{
	struct test_thread thread;

	handle(SIGURG, record_signal, 0);
	start_thread(&thread, spin_until_signalled);
	CHECK_OK(tgkill(getpid(), thread.id, SIGURG));
	join_thread(&thread);
	CHECK_EQ(seen.thread, thread.id);
}

TEST(a_fatal_signal_to_one_thread_ends_them_all)
{
	CHECK_KILLED(IN_CHILD({
			     struct test_thread spinner, sleeper;

			     start_thread(&spinner, spin);
			     start_thread(&sleeper, pause_for_ever);
			     CHECK_OK(tgkill(getpid(), sleeper.id, SIGTERM));
			     spin();
		     }),
		     SIGTERM);
}

TEST(a_process_whose_leader_has_exited_still_gets_signals)
{
	pid_t child = IN_CHILD({
		static struct test_thread thread;

		start_thread(&thread, pause_for_ever);
		syscall(SYS_exit, 0);
	});

	sleep_ms(20);
	CHECK_OK(kill(child, SIGTERM));
	CHECK_KILLED(child, SIGTERM);
}

TEST(sigchld_describes_the_exit)
{
	change_mask(SIG_BLOCK, SIGCHLD);

	pid_t child = IN_CHILD(_exit(7));
	siginfo_t info = take_signal(SIGCHLD);

	CHECK_EQ(info.si_code, CLD_EXITED);
	CHECK_EQ(info.si_pid, child);
	CHECK_EQ(info.si_status, 7);
	CHECK_EXITS(child, 7);

	kill_child(IN_CHILD(pause_for_ever()));
	info = take_signal(SIGCHLD);
	CHECK_EQ(info.si_code, CLD_KILLED);
	CHECK_EQ(info.si_status, SIGKILL);
}

TEST(a_parent_that_ignores_sigchld_leaves_no_zombies)
{
	signal(SIGCHLD, SIG_IGN);
	IN_CHILD(sleep_ms(5));
	CHECK_FAILS(wait(NULL), ECHILD);

	handle(SIGCHLD, record_signal, SA_NOCLDWAIT | SA_RESTART);
	IN_CHILD(sleep_ms(5));
	CHECK_FAILS(wait(NULL), ECHILD);
	await_signals(1);
}
