/* Attaching, the stops of a tracee, and what wait() tells its tracer and its parent. */
#include <linux/capability.h>
#include <sys/prctl.h>

#include "ptrace_helpers.h"

static pid_t sleeping_child(void)
{
	pid_t child = IN_CHILD({
		/* Where the host has Yama, this lets a sibling attach. */
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
		pause_for_ever();
	});

	wait_until_asleep(child);
	return child;
}

TEST(requests_need_a_stopped_tracee)
{
	pid_t child = sleeping_child();

	CHECK_FAILS(ptrace(PTRACE_CONT, child, 0, 0), ESRCH);
	CHECK_FAILS(ptrace(PTRACE_ATTACH, getpid(), 0, 0), EPERM);
	CHECK_FAILS(ptrace(PTRACE_SEIZE, child, 1, 0), EIO);
	CHECK_OK(ptrace(PTRACE_SEIZE, child, 0, 0));
	CHECK_FAILS(ptrace(PTRACE_SEIZE, child, 0, 0), EPERM);
	CHECK_FAILS(ptrace(PTRACE_CONT, child, 0, 0), ESRCH);
	CHECK_OK(ptrace(PTRACE_INTERRUPT, child, 0, 0));
	expect_stop(child, EVENT_STOP(SIGTRAP, PTRACE_EVENT_STOP));
	CHECK_FAILS(ptrace(PTRACE_CONT, child, 0, 65), EIO);
	CHECK_FAILS(ptrace(PTRACE_SETOPTIONS, child, 0, 1L << 30), EINVAL);
	CHECK_OK(ptrace(PTRACE_KILL, child, 0, 0));
	CHECK_KILLED(child, SIGKILL);
}

TEST(another_user_cannot_attach)
{
	require_capability(CAP_SETUID);

	pid_t child = sleeping_child();

	CHECK_EXITS(IN_CHILD({
			    become_ordinary_user();
			    CHECK_FAILS(ptrace(PTRACE_ATTACH, child, 0, 0), EPERM);
		    }),
		    0);
	kill_child(child);
}

TEST(a_tracer_can_pass_drop_or_replace_a_signal)
{
	pid_t child = TRACED_CHILD(0, {
		handle(SIGUSR2, record_signal, 0);
		raise(SIGTERM);
		raise(SIGURG);
		CHECK_EQ(seen.info.si_pid, getppid());
		raise(SIGUSR2);
		CHECK_EQ(seen.count, 2);
		CHECK_EQ(seen.info.si_errno, 7);
	});

	run_to(child, PTRACE_CONT, SIGTERM);
	run_to(child, PTRACE_CONT, SIGURG);
	resume(child, PTRACE_CONT, SIGUSR2);
	expect_stop(child, SIGUSR2);

	siginfo_t info = stop_info(child);

	CHECK_EQ(info.si_code, SI_TKILL);
	info.si_errno = 7;
	CHECK_OK(ptrace(PTRACE_SETSIGINFO, child, 0, &info));
	resume(child, PTRACE_CONT, SIGUSR2);
	CHECK_EXITS(child, 0);
}

TEST(a_tracer_sees_the_mask_and_the_queue)
{
	pid_t child = TRACED_CHILD(0, CHECK_EQ(take_signal(SIGUSR1).si_pid, getppid()));
	struct __ptrace_peeksiginfo_args range = {0, PTRACE_PEEKSIGINFO_SHARED, 2};
	uint64_t mask = 1ULL << (SIGUSR1 - 1), found;
	siginfo_t queued[2];

	CHECK_OK(ptrace(PTRACE_SETSIGMASK, child, sizeof(mask), &mask));
	CHECK_OK(ptrace(PTRACE_GETSIGMASK, child, sizeof(found), &found));
	CHECK_EQ(found, mask);
	CHECK_OK(kill(child, SIGUSR1));
	CHECK_EQ(ptrace(PTRACE_PEEKSIGINFO, child, &range, queued), 1);
	CHECK_EQ(queued[0].si_signo, SIGUSR1);
	run_to_exit(child, 0);
}

TEST(attaching_and_detaching_leave_a_blocked_call_undisturbed)
{
	int ends[2];

	CHECK_OK(pipe(ends));

	pid_t child = IN_CHILD(CHECK_EQ(read(ends[0], &(char){0}, 1), 1));

	wait_until_asleep(child);
	CHECK_OK(ptrace(PTRACE_ATTACH, child, 0, 0));
	expect_stop(child, SIGSTOP);
	CHECK_EQ(registers_of(child).orig_rax, SYS_read);
	CHECK_FAILS(ptrace(PTRACE_INTERRUPT, child, 0, 0), EIO);
	resume(child, PTRACE_DETACH, 0);
	CHECK_EQ(write(ends[1], "x", 1), 1);
	CHECK_EXITS(child, 0);
}

TEST(a_group_stop_of_an_attached_tracee_has_no_siginfo)
{
	pid_t child = TRACED_CHILD(0, _exit(4));

	resume(child, PTRACE_CONT, SIGSTOP);
	expect_stop(child, SIGSTOP);
	CHECK_FAILS(ptrace(PTRACE_GETSIGINFO, child, 0, &(siginfo_t){0}), EINVAL);
	run_to_exit(child, 4);
}

TEST(a_listening_tracer_hears_of_sigcont)
{
	pid_t child = sleeping_child();

	stop_child(child);
	CHECK_OK(ptrace(PTRACE_SEIZE, child, 0, 0));
	expect_stop(child, EVENT_STOP(SIGSTOP, PTRACE_EVENT_STOP));
	resume(child, PTRACE_LISTEN, 0);
	CHECK_FAILS(ptrace(PTRACE_CONT, child, 0, 0), ESRCH);
	CHECK_OK(kill(child, SIGCONT));
	expect_stop(child, EVENT_STOP(SIGTRAP, PTRACE_EVENT_STOP));
	run_to(child, PTRACE_CONT, SIGCONT);
	kill_child(child);
}

TEST(a_stopped_process_stays_stopped_when_its_tracer_leaves)
{
	pid_t child = sleeping_child();

	stop_child(child);
	CHECK_OK(ptrace(PTRACE_SEIZE, child, 0, 0));
	expect_stop(child, EVENT_STOP(SIGSTOP, PTRACE_EVENT_STOP));
	resume(child, PTRACE_DETACH, 0);
	sleep_ms(20);
	CHECK_OK(kill(child, SIGCONT));
	CHECK_EQ(waitpid(child, NULL, WCONTINUED), child);
	kill_child(child);
}

TEST(a_parent_gets_a_traced_zombie_only_after_the_tracer)
{
	pid_t child = sleeping_child();
	pid_t tracer = IN_CHILD({
		CHECK_OK(ptrace(PTRACE_SEIZE, child, 0, 0));
		raise(SIGSTOP);
		expect_status(child, SIGKILL);
		CHECK_FAILS(waitpid(child, NULL, __WALL), ECHILD);
	});

	CHECK_EQ(waitpid(tracer, NULL, WUNTRACED), tracer);
	CHECK_OK(kill(child, SIGKILL));
	sleep_ms(20);
	CHECK_EQ(waitpid(child, NULL, WNOHANG), 0);
	CHECK_OK(kill(tracer, SIGCONT));
	CHECK_KILLED(child, SIGKILL);
	CHECK_EXITS(tracer, 0);
}

static void trace_and_exit(pid_t tracee, long options)
{
	CHECK_EXITS(IN_CHILD({
			    CHECK_OK(ptrace(PTRACE_SEIZE, tracee, 0, options));
			    CHECK_OK(ptrace(PTRACE_INTERRUPT, tracee, 0, 0));
			    expect_stop(tracee, EVENT_STOP(SIGTRAP, PTRACE_EVENT_STOP));
		    }),
		    0);
}

TEST(a_tracee_outlives_its_tracer_unless_exitkill_is_set)
{
	pid_t child = sleeping_child();

	trace_and_exit(child, 0);
	wait_until_asleep(child);
	trace_and_exit(child, PTRACE_O_EXITKILL);
	CHECK_KILLED(child, SIGKILL);
}

static void fork_and_wait(void)
{
	CHECK_EXITS(IN_CHILD(_exit(5)), 5);
}

TEST(a_forked_child_is_traced_from_its_start)
{
	pid_t child = TRACED_CHILD(PTRACE_O_TRACEFORK, {
		change_mask(SIG_BLOCK, SIGCHLD);
		fork_and_wait();
	});

	run_to(child, PTRACE_CONT, EVENT_STOP(SIGTRAP, PTRACE_EVENT_FORK));

	pid_t grandchild = (pid_t)event_message(child);

	expect_stop(grandchild, SIGSTOP);
	run_to_exit(grandchild, 5);
	run_to_exit(child, 0);
}

TEST(a_vfork_is_reported_at_both_ends)
{
	pid_t child = TRACED_CHILD(PTRACE_O_TRACEVFORK | PTRACE_O_TRACEVFORKDONE, {
		change_mask(SIG_BLOCK, SIGCHLD);
		if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
			_exit(6);
	});

	run_to(child, PTRACE_CONT, EVENT_STOP(SIGTRAP, PTRACE_EVENT_VFORK));

	pid_t grandchild = (pid_t)event_message(child);

	CHECK_EQ(registers_of(child).orig_rax, SYS_vfork);
	expect_stop(grandchild, SIGSTOP);
	run_to_exit(grandchild, 6);
	run_to(child, PTRACE_CONT, EVENT_STOP(SIGTRAP, PTRACE_EVENT_VFORK_DONE));
	CHECK_EQ(event_message(child), grandchild);
	run_to_exit(child, 0);
}

HELPER(exit_with_eight)
{
	return 8;
}

TEST(exec_raises_sigtrap_or_reports_an_event)
{
	pid_t child = TRACED_CHILD(0, exec_helper("exit_with_eight", NULL));

	run_to(child, PTRACE_CONT, SIGTRAP);
	run_to_exit(child, 8);

	child = TRACED_CHILD(PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT,
			     exec_helper("exit_with_eight", NULL));
	run_to(child, PTRACE_CONT, EVENT_STOP(SIGTRAP, PTRACE_EVENT_EXEC));
	CHECK_EQ(event_message(child), child);
	run_to(child, PTRACE_CONT, EVENT_STOP(SIGTRAP, PTRACE_EVENT_EXIT));
	CHECK_EQ(event_message(child), W_EXITCODE(8, 0));
	CHECK_EQ(registers_of(child).orig_rax, SYS_exit_group);
	run_to_exit(child, 8);
}

static void *exit_thread(void *unused)
{
	return NULL;
}

static void *exec_from_thread(void *unused)
{
	exec_helper("exit_with_eight", NULL);
}

/* Returns the child with `*thread` made and stopped, and the leader running. */
static pid_t trace_with_thread(void *(*body)(void *), long options, pid_t *thread)
{
	pid_t child = TRACED_CHILD(PTRACE_O_TRACECLONE | options, {
		pthread_t handle;

		CHECK_EQ(pthread_create(&handle, NULL, body, NULL), 0);
		CHECK_EQ(pthread_join(handle, NULL), 0);
	});

	run_to(child, PTRACE_CONT, EVENT_STOP(SIGTRAP, PTRACE_EVENT_CLONE));
	*thread = (pid_t)event_message(child);
	expect_stop(*thread, SIGSTOP);
	resume(child, PTRACE_CONT, 0);
	return child;
}

TEST(a_process_is_not_reported_until_its_traced_threads_are_reaped)
{
	pid_t thread, child = trace_with_thread(exit_thread, 0, &thread);

	resume(thread, PTRACE_CONT, 0);
	sleep_ms(50);
	CHECK_EQ(waitpid(child, NULL, WNOHANG), 0);
	expect_status(thread, 0);
	CHECK_EXITS(child, 0);
}

TEST(a_thread_that_execs_takes_the_id_of_its_leader)
{
	pid_t thread, child = trace_with_thread(exec_from_thread, PTRACE_O_TRACEEXEC, &thread);

	resume(thread, PTRACE_CONT, 0);
	expect_stop(child, EVENT_STOP(SIGTRAP, PTRACE_EVENT_EXEC));
	CHECK_EQ(event_message(child), thread);
	CHECK_FAILS(waitpid(thread, NULL, __WALL), ECHILD);
	run_to_exit(child, 8);
}
