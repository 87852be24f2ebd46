#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "signal_helpers.h"

static int open_pid(pid_t pid, int flags)
{
	return (int)syscall(SYS_pidfd_open, pid, flags);
}

static long send_by(int fd, int signal, siginfo_t *info)
{
	return syscall(SYS_pidfd_send_signal, fd, signal, info, 0);
}

TEST(a_pidfd_becomes_readable_when_its_process_ends)
{
	pid_t child = IN_CHILD(pause_for_ever());
	int fd = CHECK_OK(open_pid(child, 0));
	siginfo_t info;

	CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
	CHECK_EQ(poll(&(struct pollfd){fd, POLLIN}, 1, 0), 0);
	CHECK_OK(send_by(fd, SIGTERM, NULL));
	CHECK_EQ(poll(&(struct pollfd){fd, POLLIN}, 1, -1), 1);
	CHECK_OK(waitid(P_PIDFD, fd, &info, WEXITED));
	CHECK_EQ(info.si_pid, child);
	CHECK_EQ(info.si_status, SIGTERM);
	CHECK_EQ(poll(&(struct pollfd){fd, POLLIN}, 1, 0), 1);
	CHECK_FAILS(send_by(fd, 0, NULL), ESRCH);
}

TEST(a_nonblocking_pidfd_makes_waitid_fail_at_once)
{
	pid_t child = IN_CHILD(pause_for_ever());
	siginfo_t info;

	CHECK_FAILS(waitid(P_PIDFD, CHECK_OK(open_pid(child, O_NONBLOCK)), &info, WEXITED), EAGAIN);
	kill_child(child);
}

TEST(pidfd_calls_refuse_bad_arguments)
{
	int fd = CHECK_OK(open_pid(getpid(), 0));
	siginfo_t info = {.si_signo = SIGUSR2, .si_code = SI_QUEUE};

	CHECK_FAILS(open_pid(0, 0), EINVAL);
	CHECK_FAILS(open_pid(INT_MAX - 1, 0), ESRCH);
	CHECK_FAILS(open_pid(getpid(), 1), EINVAL);
	CHECK_FAILS(send_by(STDIN_FILENO, 0, NULL), EBADF);
	CHECK_FAILS(send_by(fd, SIGUSR1, &info), EINVAL);
	CHECK_FAILS(syscall(SYS_pidfd_getfd, fd, 0, 1), EINVAL);
	CHECK_FAILS(syscall(SYS_pidfd_getfd, fd, 999, 0), EBADF);
}

TEST(a_signal_by_pidfd_carries_its_information)
{
	siginfo_t info = {.si_signo = SIGUSR1, .si_code = SI_QUEUE};

	info.si_int = 42;
	change_mask(SIG_BLOCK, SIGUSR1);
	CHECK_OK(send_by(CHECK_OK(open_pid(getpid(), 0)), SIGUSR1, &info));
	CHECK_EQ(take_signal(SIGUSR1).si_int, 42);
}

TEST(a_proc_directory_can_be_signalled_too)
{
	change_mask(SIG_BLOCK, SIGUSR1);
	CHECK_OK(send_by(CHECK_OK(open("/proc/self", O_DIRECTORY)), SIGUSR1, NULL));
	CHECK_EQ(take_signal(SIGUSR1).si_pid, getpid());
	CHECK_FAILS(send_by(CHECK_OK(open("/proc/self/fd", O_DIRECTORY)), 0, NULL), EBADF);
}

TEST(fdinfo_names_the_process)
{
	char path[64], line[64];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", CHECK_OK(open_pid(getpid(), 0)));
	snprintf(line, sizeof(line), "Pid:\t%d\n", getpid());
	CHECK(strstr(read_file(path), line));
}

TEST(pidfd_getfd_shares_an_open_file)
{
	int original = CHECK_OK(open("file", O_RDWR | O_CREAT, 0600));
	pid_t child = IN_CHILD(pause_for_ever());
	long copy = syscall(SYS_pidfd_getfd, CHECK_OK(open_pid(child, 0)), original, 0);

	if (copy < 0 && errno == EPERM)
		SKIP("the host does not let a parent trace its child");
	CHECK_EQ(write((int)CHECK_OK(copy), "abc", 3), 3);
	CHECK_EQ(lseek(original, 0, SEEK_CUR), 3);
	CHECK_EQ(fcntl((int)copy, F_GETFD), FD_CLOEXEC);
	kill_child(child);
}

TEST(a_pidfd_gives_another_user_no_rights)
{
	int fd = CHECK_OK(open_pid(getpid(), 0));

	require_capability(CAP_SETUID);
	CHECK_EXITS(IN_CHILD({
			    become_ordinary_user();
			    CHECK_FAILS(send_by(fd, 0, NULL), EPERM);
			    CHECK_FAILS(syscall(SYS_pidfd_getfd, fd, 0, 0), EPERM);
		    }),
		    0);
}
