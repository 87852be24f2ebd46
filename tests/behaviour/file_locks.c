/* Advisory locks, leases, and signals about files. */
#include <signal.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "files.h"

static int lock(int fd, int command, short type, off_t start, off_t length)
{
	return fcntl(fd, command,
		     &(struct flock){.l_type = type, .l_start = start, .l_len = length});
}

/* The first lock from `start` on, seen through a description of its own so that all conflict. */
static struct flock first_lock(int observer, off_t start)
{
	struct flock found = {.l_type = F_WRLCK, .l_start = start};

	CHECK_OK(fcntl(observer, F_OFD_GETLK, &found));
	return found;
}

static void check_lock(int observer, off_t from, short type, off_t start, off_t length)
{
	struct flock found = first_lock(observer, from);

	CHECK_EQ(found.l_type, type);
	CHECK_EQ(found.l_start, start);
	CHECK_EQ(found.l_len, length);
}

static sigset_t block(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	CHECK_OK(sigprocmask(SIG_BLOCK, &set, NULL));
	return set;
}

TEST(record_locks_merge_and_split)
{
	int fd = open_new("file", "");

	CHECK_OK(lock(fd, F_SETLK, F_WRLCK, 10, 10));
	CHECK_OK(lock(fd, F_SETLK, F_WRLCK, 30, 0));
	CHECK_OK(lock(fd, F_SETLK, F_WRLCK, 30, -10));
	check_lock(fd, 0, F_WRLCK, 10, 0);
	CHECK_OK(lock(fd, F_SETLK, F_RDLCK, 15, 5));
	CHECK_OK(lock(fd, F_SETLK, F_UNLCK, 18, 10));
	check_lock(fd, 0, F_WRLCK, 10, 5);
	check_lock(fd, 15, F_RDLCK, 15, 3);
	check_lock(fd, 18, F_WRLCK, 28, 0);
	CHECK_EQ(first_lock(fd, 0).l_pid, getpid());
}

TEST(record_locks_bind_other_processes)
{
	int fd = open_new("file", "");

	CHECK_OK(lock(fd, F_SETLK, F_RDLCK, 0, 10));
	CHECK_EXITS(IN_CHILD({
			    struct flock found = {.l_type = F_WRLCK};

			    CHECK_OK(fcntl(fd, F_GETLK, &found));
			    CHECK_EQ(found.l_pid, getppid());
			    CHECK_FAILS(lock(fd, F_SETLK, F_WRLCK, 9, 1), EAGAIN);
			    CHECK_OK(lock(fd, F_SETLK, F_RDLCK, 9, 1));
			    CHECK_OK(lock(fd, F_SETLK, F_WRLCK, 10, 1));
		    }),
		    0);
	CHECK_EQ(first_lock(fd, 10).l_type, F_UNLCK);
}

TEST(record_locks_check_their_arguments)
{
	int fd = open_new("file", "abc");

	CHECK_FAILS(lock(fd, F_SETLK, 7, 0, 0), EINVAL);
	CHECK_FAILS(lock(fd, F_GETLK, F_UNLCK, 0, 0), EINVAL);
	CHECK_FAILS(lock(fd, F_SETLK, F_RDLCK, 1, -2), EINVAL);
	CHECK_FAILS(lock(fd, F_SETLK, F_RDLCK, 2, INT64_MAX), EOVERFLOW);
	CHECK_FAILS(lock(open("file", O_RDONLY), F_SETLK, F_WRLCK, 0, 0), EBADF);
	CHECK_FAILS(fcntl(fd, F_OFD_SETLK, &(struct flock){.l_pid = 1}), EINVAL);
	CHECK_FAILS(fcntl(fd, F_SETLK, bad_address), EFAULT);
	CHECK_OK(fcntl(fd, F_SETLK, &(struct flock){F_WRLCK, SEEK_END, -1, 1, 0}));
	check_lock(fd, 0, F_WRLCK, 2, 1);
}

TEST(any_close_ends_a_process_lock_but_not_a_description_lock)
{
	int fd = open_new("file", "");
	int observer = CHECK_OK(open("file", O_RDWR));

	CHECK_OK(lock(fd, F_SETLK, F_WRLCK, 0, 1));
	CHECK_OK(lock(fd, F_OFD_SETLK, F_WRLCK, 5, 1));
	CHECK_FAILS(lock(fd, F_SETLK, F_WRLCK, 5, 1), EAGAIN);
	CHECK_OK(close(dup(fd)));
	check_lock(observer, 0, F_WRLCK, 5, 1);
	CHECK_EQ(first_lock(observer, 0).l_pid, -1);
	CHECK_OK(close(fd));
	CHECK_EQ(first_lock(observer, 0).l_type, F_UNLCK);
}

TEST(a_cycle_of_waiters_is_refused)
{
	int fd = open_new("file", "");

	CHECK_OK(lock(fd, F_SETLK, F_WRLCK, 0, 1));
	pid_t child = IN_CHILD({
		CHECK_OK(lock(fd, F_SETLK, F_WRLCK, 1, 1));
		CHECK_OK(lock(fd, F_SETLKW, F_WRLCK, 0, 1));
	});
	wait_until_asleep(child);
	CHECK_FAILS(lock(fd, F_SETLKW, F_WRLCK, 1, 1), EDEADLK);
	CHECK_OK(lock(fd, F_SETLK, F_UNLCK, 0, 0));
	CHECK_EXITS(child, 0);
}

static void do_nothing(int signal)
{
}

TEST(a_signal_interrupts_the_wait_for_a_lock)
{
	CHECK_OK(lock(open_new("file", ""), F_OFD_SETLKW, F_WRLCK, 0, 0));
	CHECK_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing}, NULL));
	int fd = CHECK_OK(open("file", O_RDWR));
	pid_t child = IN_CHILD({ CHECK_FAILS(lock(fd, F_OFD_SETLKW, F_RDLCK, 0, 0), EINTR); });

	wait_until_asleep(child);
	CHECK_OK(kill(child, SIGUSR1));
	CHECK_EXITS(child, 0);
}

TEST(flock_belongs_to_the_description_and_ignores_record_locks)
{
	int first = open_new("file", "");
	int second = CHECK_OK(open("file", O_RDONLY));

	CHECK_OK(flock(first, LOCK_SH));
	CHECK_OK(flock(second, LOCK_SH));
	CHECK_OK(lock(first, F_SETLK, F_WRLCK, 0, 0));
	CHECK_FAILS(flock(second, LOCK_EX | LOCK_NB), EWOULDBLOCK);
	CHECK_OK(flock(dup(first), LOCK_EX | LOCK_NB));
	pid_t child = IN_CHILD({ CHECK_OK(flock(second, LOCK_EX)); });
	wait_until_asleep(child);
	CHECK_OK(flock(first, LOCK_UN));
	CHECK_EXITS(child, 0);
	CHECK_FAILS(flock(first, LOCK_SH | LOCK_NB), EWOULDBLOCK);
	CHECK_FAILS(flock(first, LOCK_SH | LOCK_EX), EINVAL);
	CHECK_FAILS(flock(CLOSED_FD, LOCK_SH), EBADF);
}

TEST(a_lease_is_refused_while_it_would_be_broken)
{
	int writer = open_new("file", "");
	int reader = CHECK_OK(open("file", O_RDONLY));

	CHECK_FAILS(fcntl(reader, F_SETLEASE, F_RDLCK), EAGAIN);
	CHECK_FAILS(fcntl(writer, F_SETLEASE, F_WRLCK), EAGAIN);
	CHECK_OK(close(reader));
	CHECK_OK(fcntl(writer, F_SETLEASE, F_WRLCK));
	CHECK_EQ(fcntl(writer, F_GETLEASE), F_WRLCK);
	CHECK_FAILS(fcntl(open(".", O_RDONLY), F_SETLEASE, F_RDLCK), EINVAL);
}

TEST(an_open_waits_for_a_lease_to_give_way)
{
	sigset_t io = block(SIGIO);

	write_file("file", "");
	int fd = CHECK_OK(open("file", O_RDONLY));
	CHECK_OK(fcntl(fd, F_SETLEASE, F_RDLCK));
	CHECK_OK(open("file", O_RDONLY));
	CHECK_FAILS(open("file", O_WRONLY | O_NONBLOCK), EWOULDBLOCK);
	CHECK_EQ(sigwaitinfo(&io, NULL), SIGIO);
	CHECK_EQ(fcntl(fd, F_GETLEASE), F_UNLCK);
	pid_t child = IN_CHILD({ CHECK_OK(open("file", O_WRONLY)); });
	wait_until_asleep(child);
	CHECK_OK(fcntl(fd, F_SETLEASE, F_UNLCK));
	CHECK_EXITS(child, 0);
}

TEST(the_owner_is_signalled_when_a_file_becomes_readable)
{
	sigset_t chosen = block(SIGRTMIN);
	siginfo_t info;
	int ends[2];

	CHECK_OK(pipe(ends));
	CHECK_OK(fcntl(ends[0], F_SETOWN, getpid()));
	CHECK_OK(fcntl(ends[0], F_SETSIG, SIGRTMIN));
	CHECK_OK(fcntl(ends[0], F_SETFL, O_ASYNC));
	CHECK_EQ(write(ends[1], "x", 1), 1);
	CHECK_EQ(sigwaitinfo(&chosen, &info), SIGRTMIN);
	CHECK_EQ(info.si_code, POLL_IN);
	CHECK_EQ(info.si_fd, ends[0]);
	CHECK_OK(ioctl(ends[0], FIOASYNC, &(int){0}));
	CHECK_EQ(write(ends[1], "x", 1), 1);
	CHECK_FAILS(sigtimedwait(&chosen, &info, &(struct timespec){0}), EAGAIN);
}

TEST(the_owner_reads_back)
{
	int fd = CHECK_OK(socket(AF_UNIX, SOCK_STREAM, 0));
	struct f_owner_ex owner;
	int id;

	CHECK_EQ(fcntl(fd, F_GETOWN), 0);
	CHECK_OK(fcntl(fd, F_SETOWN, -getpgrp()));
	CHECK_OK(fcntl(fd, F_GETOWN_EX, &owner));
	CHECK_EQ(owner.type, F_OWNER_PGRP);
	CHECK_EQ(owner.pid, getpgrp());
	CHECK_OK(fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}));
	CHECK_OK(ioctl(fd, FIOGETOWN, &id));
	CHECK_EQ(id, gettid());
	CHECK_FAILS(fcntl(fd, F_SETOWN, INT32_MAX), ESRCH);
	CHECK_FAILS(fcntl(fd, F_SETSIG, 65), EINVAL);
	CHECK_EQ(fcntl(fd, F_GETSIG), 0);
}
