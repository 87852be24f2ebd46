#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

#include "signal_helpers.h"

static int open_for(int signal, int flags)
{
	sigset_t set = set_of(signal);

	change_mask(SIG_BLOCK, signal);
	return CHECK_OK(signalfd(-1, &set, flags));
}

static struct signalfd_siginfo read_one(int fd)
{
	struct signalfd_siginfo record;

	CHECK_EQ(read(fd, &record, sizeof(record)), sizeof(record));
	return record;
}

TEST(a_read_takes_as_many_signals_as_fit)
{
	int fd = open_for(SIGRTMIN, SFD_NONBLOCK | SFD_CLOEXEC);
	struct signalfd_siginfo records[2];

	CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
	CHECK_FAILS(read(fd, records, sizeof(records)), EAGAIN);
	for (int i = 0; i < 3; i++)
		CHECK_OK(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i}));
	CHECK_FAILS(read(fd, records, sizeof(*records) - 1), EINVAL);
	CHECK_EQ(read(fd, records, sizeof(records)), sizeof(records));
	CHECK_EQ(records[1].ssi_signo, SIGRTMIN);
	CHECK_EQ(records[1].ssi_code, SI_QUEUE);
	CHECK_EQ(records[1].ssi_pid, getpid());
	CHECK_EQ(records[1].ssi_int, 1);
	CHECK_EQ(read(fd, records, sizeof(records)), sizeof(*records));
	CHECK(!is_pending(SIGRTMIN));
}

TEST(a_blocking_read_waits_and_describes_a_child)
{
	int fd = open_for(SIGCHLD, 0);
	pid_t child = IN_CHILD({
		sleep_ms(10);
		_exit(9);
	});
	struct signalfd_siginfo record = read_one(fd);

	CHECK_EQ(record.ssi_code, CLD_EXITED);
	CHECK_EQ(record.ssi_pid, child);
	CHECK_EQ(record.ssi_status, 9);
	CHECK_EXITS(child, 9);
}

TEST(epoll_wakes_for_a_signal)
{
	int fd = open_for(SIGUSR1, 0), set = CHECK_OK(epoll_create1(0));
	struct epoll_event event = {.events = EPOLLIN};

	CHECK_OK(epoll_ctl(set, EPOLL_CTL_ADD, fd, &event));
	CHECK_EQ(epoll_wait(set, &event, 1, 0), 0);

	pid_t sender = signal_when_asleep(SIGUSR1);

	CHECK_EQ(epoll_wait(set, &event, 1, -1), 1);
	CHECK_EQ(read_one(fd).ssi_pid, sender);
	CHECK_EQ(epoll_wait(set, &event, 1, 0), 0);
	CHECK_EXITS(sender, 0);
}

TEST(the_mask_can_be_changed)
{
	int fd = open_for(SIGUSR1, 0);
	sigset_t other = set_of(SIGUSR2);

	change_mask(SIG_BLOCK, SIGUSR2);
	raise(SIGUSR2);
	CHECK_EQ(poll(&(struct pollfd){fd, POLLIN}, 1, 0), 0);
	CHECK_EQ(syscall(SYS_signalfd, fd, &other, KERNEL_SIGSET_BYTES), fd);
	CHECK_EQ(read_one(fd).ssi_signo, SIGUSR2);
}

TEST(a_child_reads_its_own_signals_from_an_inherited_descriptor)
{
	int fd = open_for(SIGUSR1, 0);

	raise(SIGUSR1);

	pid_t child = IN_CHILD(CHECK_EQ(read_one(fd).ssi_code, SI_USER));

	wait_until_asleep(child);
	CHECK_OK(kill(child, SIGUSR1));
	CHECK_EXITS(child, 0);
	CHECK_EQ(read_one(fd).ssi_code, SI_TKILL);
}

TEST(signalfd_refuses_bad_arguments)
{
	sigset_t set = set_of(SIGUSR1);

	CHECK_FAILS(signalfd(-1, &set, 1), EINVAL);
	CHECK_FAILS(signalfd(STDIN_FILENO, &set, 0), EINVAL);
	CHECK_FAILS(signalfd(999, &set, 0), EBADF);
	CHECK_FAILS(syscall(SYS_signalfd4, -1, &set, 4, 0), EINVAL);
	CHECK_FAILS(write(open_for(SIGUSR1, 0), &set, sizeof(set)), EINVAL);
}
