/* Process groups, sessions and controlling terminals. */
#include <linux/capability.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "pty_pair.h"

#define NO_SUCH_PID 0x3ffffff0

static pid_t start_idler(void)
{
	return IN_CHILD(for (;;) pause());
}

static void end_child(pid_t child)
{
	CHECK_OK(kill(child, SIGKILL));
	CHECK_KILLED(child, SIGKILL);
}

static void expect_stop(pid_t child, int signal)
{
	int status;

	CHECK_EQ(waitpid(child, &status, WUNTRACED), child);
	CHECK(WIFSTOPPED(status));
	CHECK_EQ(WSTOPSIG(status), signal);
}

static void block(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	CHECK_OK(sigprocmask(SIG_BLOCK, &set, NULL));
}

static void expect_blocked(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	CHECK_EQ(sigtimedwait(&set, NULL, &(struct timespec){PATIENCE_MS / 1000}), signal);
}

/* Makes the test the leader of a session with a new terminal. */
static struct pty_pair lead_session(void)
{
	struct pty_pair pty = open_pty();

	CHECK_OK(setsid());
	CHECK_OK(ioctl(pty.slave, TIOCSCTTY, 0));
	signal(SIGHUP, SIG_IGN); /* the master closes as the test exits */
	return pty;
}

HELPER(report_and_pause)
{
	put(STDOUT_FILENO, "x");
	return pause();
}

TEST(setsid_makes_a_session_and_a_group)
{
	CHECK_EQ(setsid(), getpid());
	CHECK_EQ(getsid(0), getpid());
	CHECK_EQ(getpgid(0), getpid());
	CHECK_EQ(syscall(SYS_getpgrp), getpid());
	CHECK_FAILS(setsid(), EPERM);
	CHECK_FAILS(setpgid(0, 0), EPERM);
	CHECK_FAILS(open("/dev/tty", O_RDWR), ENXIO);
	CHECK_EXITS(IN_CHILD(CHECK_EQ(getsid(0), getppid())), 0);
}

TEST(a_group_leader_cannot_make_a_session_until_its_group_is_gone)
{
	pid_t first_group = getpgrp();

	CHECK_OK(setpgid(0, 0));
	CHECK_FAILS(setsid(), EPERM);
	pid_t member = start_idler();
	CHECK_OK(setpgid(0, first_group));
	CHECK_FAILS(setsid(), EPERM);
	end_child(member);
	CHECK_OK(setsid());
}

TEST(setpgid_checks_whom_it_moves_and_where)
{
	pid_t first = start_idler(), second = start_idler();

	CHECK_FAILS(setpgid(0, -1), EINVAL);
	CHECK_FAILS(setpgid(NO_SUCH_PID, 0), ESRCH);
	CHECK_FAILS(setpgid(getppid(), 0), ESRCH);
	CHECK_FAILS(getpgid(NO_SUCH_PID), ESRCH);
	CHECK_FAILS(getsid(NO_SUCH_PID), ESRCH);
	CHECK_FAILS(setpgid(second, first), EPERM);
	CHECK_OK(setpgid(first, 0));
	CHECK_OK(setpgid(second, first));
	end_child(first);
	CHECK_EQ(getpgid(second), first);
	CHECK_OK(setsid());
	CHECK_FAILS(setpgid(second, 0), EPERM);
	CHECK_OK(kill(-first, SIGKILL));
	CHECK_KILLED(second, SIGKILL);
}

TEST(a_child_cannot_be_moved_after_exec)
{
	int ends[2];

	CHECK_OK(pipe(ends));
	pid_t child = IN_CHILD({
		dup2(ends[1], STDOUT_FILENO);
		exec_helper("report_and_pause", NULL);
	});
	expect(ends[0], "x");
	CHECK_FAILS(setpgid(child, 0), EACCES);
	end_child(child);
}

TEST(a_session_leader_gains_the_first_terminal_that_it_opens)
{
	struct pty_pair pty = open_pty();

	signal(SIGHUP, SIG_IGN);
	CHECK_FAILS(ioctl(pty.slave, TIOCSCTTY, 0), EPERM);
	CHECK_OK(setsid());
	CHECK_OK(open(ptsname(pty.master), O_RDWR | O_NOCTTY));
	CHECK_FAILS(tcgetpgrp(pty.slave), ENOTTY);
	CHECK_EQ(tcgetpgrp(pty.master), 0);
	CHECK_OK(open(ptsname(pty.master), O_RDWR));
	CHECK_EQ(tcgetpgrp(pty.slave), getpid());
	CHECK_EQ(tcgetsid(pty.master), getpid());
	put(CHECK_OK(open("/dev/tty", O_WRONLY)), "mine");
	expect(pty.master, "mine");
	CHECK_FAILS(ioctl(open_pty().slave, TIOCSCTTY, 0), EPERM);
	CHECK_EXITS(IN_CHILD({
			    CHECK_OK(setsid());
			    CHECK_FAILS(ioctl(pty.slave, TIOCSCTTY, 0), EPERM);
		    }),
		    0);
}

TEST(a_terminal_can_be_given_up)
{
	struct pty_pair pty = lead_session();

	CHECK_EXITS(IN_CHILD({
			    CHECK_OK(ioctl(pty.slave, TIOCNOTTY));
			    CHECK_FAILS(open("/dev/tty", O_RDWR), ENXIO);
		    }),
		    0);
	CHECK_EQ(tcgetpgrp(pty.slave), getpid());
	block(SIGHUP);
	CHECK_OK(ioctl(pty.slave, TIOCNOTTY));
	expect_blocked(SIGHUP);
	CHECK_FAILS(tcgetsid(pty.master), ENOTTY);
	CHECK_FAILS(ioctl(pty.slave, TIOCNOTTY), ENOTTY);
}

TEST(keys_signal_each_foreground_job_in_turn)
{
	struct pty_pair pty = lead_session();

	signal(SIGTTOU, SIG_IGN);
	for (int round = 0; round < 3; round++) {
		pid_t job = start_idler();

		CHECK_OK(setpgid(job, 0));
		CHECK_OK(tcsetpgrp(pty.slave, job));
		put(pty.master, "\32");
		expect_stop(job, SIGTSTP);
		CHECK_OK(kill(job, SIGCONT));
		put(pty.master, round < 2 ? "\3" : "\34");
		CHECK_KILLED(job, round < 2 ? SIGINT : SIGQUIT);
		CHECK_EQ(tcgetpgrp(pty.slave), job);
		CHECK_OK(tcsetpgrp(pty.slave, getpgrp()));
	}
}

TEST(the_foreground_group_must_be_of_the_session)
{
	struct pty_pair pty = lead_session();

	CHECK_FAILS(tcsetpgrp(pty.slave, -1), EINVAL);
	CHECK_FAILS(tcsetpgrp(pty.slave, NO_SUCH_PID), ESRCH);
	CHECK_FAILS(tcsetpgrp(pty.slave, getppid()), EPERM);
	CHECK_FAILS(tcsetpgrp(open_pty().slave, getpgrp()), ENOTTY);
}

TEST(a_new_size_and_tiocsig_signal_the_foreground)
{
	struct pty_pair pty = lead_session();

	block(SIGWINCH);
	block(SIGINT);
	CHECK_OK(ioctl(pty.master, TIOCSWINSZ, &(struct winsize){10, 20}));
	expect_blocked(SIGWINCH);
	CHECK_OK(ioctl(pty.master, TIOCSIG, SIGINT));
	expect_blocked(SIGINT);
	CHECK_FAILS(ioctl(pty.master, TIOCSIG, SIGKILL), EINVAL);
}

TEST(a_background_read_stops_until_the_job_is_brought_forward)
{
	struct pty_pair pty = lead_session();
	char line[8];
	pid_t job = IN_CHILD({
		CHECK_OK(setpgid(0, 0));
		CHECK_EQ(read(pty.slave, line, sizeof(line)), 2);
	});

	expect_stop(job, SIGTTIN);
	CHECK_OK(tcsetpgrp(pty.slave, job));
	CHECK_OK(kill(job, SIGCONT));
	put(pty.master, "a\n");
	CHECK_EXITS(job, 0);
}

TEST(background_changes_stop_the_job_and_writes_do_with_tostop)
{
	struct pty_pair pty = lead_session();
	pid_t job = IN_CHILD({
		CHECK_OK(setpgid(0, 0));
		put(pty.slave, "free");
		tcflush(pty.slave, TCIFLUSH);
	});

	expect_stop(job, SIGTTOU);
	expect(pty.master, "free");
	end_child(job);
	CHANGE_TERMIOS(pty.slave, settings.c_lflag |= TOSTOP);
	job = IN_CHILD({
		CHECK_OK(setpgid(0, 0));
		put(pty.slave, "held");
	});
	expect_stop(job, SIGTTOU);
	end_child(job);
}

TEST(a_background_job_that_ignores_the_signals_may_write_but_not_read)
{
	struct pty_pair pty = lead_session();
	char byte;

	CHANGE_TERMIOS(pty.slave, settings.c_lflag |= TOSTOP);
	pid_t job = IN_CHILD({
		CHECK_OK(setpgid(0, 0));
		signal(SIGTTIN, SIG_IGN);
		block(SIGTTOU);
		CHECK_FAILS(read(pty.slave, &byte, 1), EIO);
		put(pty.slave, "a");
	});
	CHECK_EXITS(job, 0);
}

TEST(an_orphaned_background_group_gets_errors_instead_of_stops)
{
	struct pty_pair pty = lead_session();
	pid_t job = start_idler();
	char byte;

	CHECK_OK(setpgid(job, 0));
	CHECK_OK(tcsetpgrp(pty.slave, job));
	CHECK_FAILS(read(pty.slave, &byte, 1), EIO);
	CHECK_FAILS(tcflush(pty.slave, TCIFLUSH), EIO);
	CHECK_FAILS(tcsetpgrp(pty.slave, getpgrp()), ENOTTY);
	CHECK_OK(raise(SIGTSTP));
	end_child(job);
}

static void leave_a_stopped_job(int report)
{
	pid_t job = IN_CHILD({
		CHECK_OK(setpgid(0, 0));
		block(SIGHUP);
		raise(SIGSTOP);
		expect_blocked(SIGHUP);
		put(report, "woken");
	});

	expect_stop(job, SIGSTOP);
}

TEST(a_stopped_group_is_hung_up_when_it_becomes_orphaned)
{
	int report[2];

	CHECK_OK(setsid());
	CHECK_OK(pipe(report));
	CHECK_EXITS(IN_CHILD(leave_a_stopped_job(report[1])), 0);
	expect(report[0], "woken");
}

static void leave_a_foreground_job(int terminal)
{
	CHECK_OK(setsid());
	CHECK_OK(ioctl(terminal, TIOCSCTTY, 0));
	block(SIGHUP);
	IN_CHILD({
		expect_blocked(SIGHUP);
		put(terminal, "told");
	});
}

TEST(the_leaders_exit_hangs_up_the_foreground_and_frees_the_terminal)
{
	struct pty_pair pty = open_pty();

	CHECK_EXITS(IN_CHILD(leave_a_foreground_job(pty.slave)), 0);
	expect(pty.master, "told");
	CHECK_FAILS(tcgetsid(pty.master), ENOTTY);
}

TEST(closing_the_master_hangs_up_the_leader)
{
	struct pty_pair pty = lead_session();

	block(SIGHUP);
	block(SIGCONT);
	close(pty.master);
	expect_blocked(SIGHUP);
	expect_blocked(SIGCONT);
	CHECK_FAILS(open("/dev/tty", O_RDWR), ENXIO);
}

TEST(vhangup_needs_privilege)
{
	lead_session();
	become_ordinary_user();
	CHECK_FAILS(vhangup(), EPERM);
}

TEST(vhangup_kills_open_files_but_not_the_terminal)
{
	require_capability(CAP_SYS_TTY_CONFIG);

	struct pty_pair pty = lead_session();
	CHECK_OK(vhangup());
	CHECK_FAILS(write(pty.slave, "a", 1), EIO);
	put(CHECK_OK(open(ptsname(pty.master), O_RDWR)), "new");
	expect(pty.master, "new");
}
