/* Stopping and continuing processes. */
#include "signal_helpers.h"

static atomic_long *progress;

static void make_progress(void)
{
	for (;;)
		++*progress;
}

static void await_progress(void)
{
	for (long before = *progress; *progress == before;)
		sleep_ms(1);
}

static void expect_no_progress(void)
{
	long before = *progress;

	sleep_ms(20);
	CHECK_EQ(*progress, before);
}

TEST(a_stop_halts_every_thread_until_sigcont)
{
	int status;

	progress = shared_page();

	pid_t child = IN_CHILD({
		struct test_thread worker, sleeper;

		start_thread(&sleeper, pause_for_ever);
		start_thread(&worker, make_progress);
		make_progress();
	});

	await_progress();
	stop_child(child);
	expect_no_progress();
	CHECK_EQ(waitpid(child, &status, WUNTRACED | WNOHANG), 0);
	CHECK_OK(kill(child, SIGCONT));
	CHECK_EQ(waitpid(child, &status, WCONTINUED), child);
	CHECK(WIFCONTINUED(status));
	await_progress();
	kill_child(child);
}

static void do_nothing(void)
{
}

TEST(threads_that_come_and_go_do_not_escape_a_stop)
{
	progress = shared_page();

	pid_t child = IN_CHILD({
		for (struct test_thread thread;; ++*progress) {
			start_thread(&thread, do_nothing);
			join_thread(&thread);
		}
	});

	for (int round = 0; round < 20; round++) {
		await_progress();
		stop_child(child);
		CHECK_OK(kill(child, SIGCONT));
	}
	stop_child(child);
	expect_no_progress();
	kill_child(child);
}

TEST(the_parent_hears_of_stops_and_continues)
{
	change_mask(SIG_BLOCK, SIGCHLD);

	pid_t child = IN_CHILD(pause_for_ever());

	CHECK_OK(kill(child, SIGSTOP));

	siginfo_t info = take_signal(SIGCHLD);

	CHECK_EQ(info.si_code, CLD_STOPPED);
	CHECK_EQ(info.si_status, SIGSTOP);
	CHECK_EQ(info.si_pid, child);
	CHECK_OK(kill(child, SIGCONT));
	info = take_signal(SIGCHLD);
	CHECK_EQ(info.si_code, CLD_CONTINUED);
	CHECK_EQ(info.si_status, SIGCONT);
	kill_child(child);
}

TEST(sa_nocldstop_silences_stops)
{
	handle(SIGCHLD, record_signal, SA_NOCLDSTOP | SA_RESTART);

	pid_t child = IN_CHILD(pause_for_ever());

	stop_child(child);
	kill_child(child);
	await_signals(1);
	CHECK_EQ(seen.count, 1);
	CHECK_EQ(seen.info.si_code, CLD_KILLED);
}

TEST(a_stopped_process_meets_sigterm_only_when_continued)
{
	pid_t child = IN_CHILD(pause_for_ever());

	stop_child(child);
	CHECK_OK(kill(child, SIGTERM));
	sleep_ms(20);
	CHECK_EQ(waitpid(child, NULL, WNOHANG), 0);
	CHECK_OK(kill(child, SIGCONT));
	CHECK_KILLED(child, SIGTERM);
}

TEST(sigcont_continues_even_when_blocked)
{
	change_mask(SIG_BLOCK, SIGCONT);

	pid_t child = IN_CHILD({
		raise(SIGSTOP);
		CHECK(is_pending(SIGCONT));
	});

	CHECK_EQ(waitpid(child, NULL, WUNTRACED), child);
	CHECK_OK(kill(child, SIGCONT));
	CHECK_EXITS(child, 0);
}

TEST(sigcont_and_stop_signals_cancel_each_other)
{
	change_mask(SIG_BLOCK, SIGCONT);
	change_mask(SIG_BLOCK, SIGTSTP);
	raise(SIGTSTP);
	CHECK_OK(kill(getpid(), SIGCONT));
	CHECK(is_pending(SIGCONT) && !is_pending(SIGTSTP));
	raise(SIGTSTP);
	CHECK(!is_pending(SIGCONT) && is_pending(SIGTSTP));
}

TEST(sigtstp_stops_a_job_but_not_an_orphaned_group)
{
	int status;
	pid_t job = IN_CHILD({
		CHECK_OK(setpgid(0, 0));
		raise(SIGTSTP);
	});

	CHECK_EQ(waitpid(job, &status, WUNTRACED), job);
	CHECK_EQ(status, W_STOPCODE(SIGTSTP));
	kill_child(job);

	pid_t orphan = IN_CHILD({
		CHECK_OK(setsid());
		raise(SIGTSTP);
	});

	CHECK_EQ(waitpid(orphan, &status, WUNTRACED), orphan);
	CHECK_EQ(status, 0);
}
