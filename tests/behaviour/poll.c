#include <sys/resource.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "streams.h"

static fd_set set_of(int fd)
{
	fd_set set;

	FD_ZERO(&set);
	FD_SET(fd, &set);
	return set;
}

/* Leaves SIGUSR1 blocked and pending, and returns a mask that lets it in. */
static sigset_t hold_a_signal(void)
{
	sigset_t held;
	sigset_t before;

	handle(SIGUSR1, SA_RESTART);
	sigemptyset(&held);
	sigaddset(&held, SIGUSR1);
	CHECK_OK(sigprocmask(SIG_BLOCK, &held, &before));
	CHECK_OK(raise(SIGUSR1));
	return before;
}

static bool signal_is_blocked(void)
{
	sigset_t now;

	CHECK_OK(sigprocmask(SIG_BLOCK, NULL, &now));
	return sigismember(&now, SIGUSR1);
}

TEST(poll_reports_each_entry_on_its_own)
{
	struct ends pipe = make_pipe(0);
	struct ends ended = make_pipe(0);
	int file = CHECK_OK(open("file", O_CREAT | O_RDONLY, 0600));
	struct pollfd entries[] = {
		{pipe.in, POLLIN, -1}, {pipe.out, POLLIN | POLLOUT}, {-1, POLLIN, -1},
		{999, POLLIN},	       {file, POLLIN | POLLOUT},     {ended.in, 0},
	};

	close(ended.out);
	CHECK_EQ(poll(entries, 6, -1), 4);
	CHECK_EQ(entries[0].revents, 0);
	CHECK_EQ(entries[1].revents, POLLOUT);
	CHECK_EQ(entries[2].revents, 0);
	CHECK_EQ(entries[3].revents, POLLNVAL);
	CHECK_EQ(entries[4].revents, POLLIN | POLLOUT);
	CHECK_EQ(entries[5].revents, POLLHUP);
}

TEST(poll_wakes_for_one_of_many)
{
	static struct pollfd entries[600];
	struct ends quiet = make_pipe(0);
	struct ends pipe = make_pipe(0);

	for (int i = 0; i < 600; i++)
		entries[i] = (struct pollfd){i == 567 ? pipe.in : quiet.in, POLLIN};
	ONCE_BLOCKED(put(pipe.out, "x"));
	CHECK_EQ(poll(entries, 600, -1), 1);
	CHECK_EQ(entries[567].revents, POLLIN);
}

TEST(poll_waits_out_its_time)
{
	long start = now_ms();

	CHECK_EQ(poll(NULL, 0, 30), 0);
	CHECK(now_ms() - start >= 30);
}

TEST(poll_refuses_bad_arguments)
{
	struct rlimit limit = {16, 16};
	struct pollfd entries[17] = {0};
	struct timespec invalid = {0, 1000000000};

	CHECK_FAILS(poll(bad_address, 1, 0), EFAULT);
	CHECK_FAILS(ppoll(entries, 1, &invalid, NULL), EINVAL);
	CHECK_FAILS(syscall(SYS_ppoll, entries, 1, NULL, entries, 4), EINVAL);
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
	CHECK_FAILS(poll(entries, 17, 0), EINVAL);
}

TEST(a_handler_always_interrupts_poll)
{
	interrupt_next_wait(SA_RESTART);
	CHECK_FAILS(poll(NULL, 0, -1), EINTR);
}

TEST(a_stop_interrupts_neither_poll_nor_select)
{
	struct ends pipe = make_pipe(0);
	pid_t child = IN_CHILD({
		struct pollfd entry = {pipe.in, POLLIN};
		fd_set set = set_of(pipe.in);
		struct timeval timeout = {15, 0};

		CHECK_EQ(poll(&entry, 1, 15000), 1);
		get(pipe.in);
		CHECK_EQ(syscall(SYS_select, pipe.in + 1, &set, NULL, NULL, &timeout), 1);
	});

	for (int call = 0; call < 2; call++) {
		while (unread(pipe.in))
			sleep_ms(1);
		wait_until_asleep(child);
		CHECK_OK(kill(child, SIGSTOP));
		CHECK_EQ(waitpid(child, NULL, WUNTRACED), child);
		CHECK_OK(kill(child, SIGCONT));
		wait_until_asleep(child);
		put(pipe.out, "x");
	}
	CHECK_EXITS(child, 0);
}

TEST(ppoll_lets_a_signal_in_only_while_it_waits)
{
	struct pollfd ready = {make_pipe(0).out, POLLOUT};
	sigset_t open_mask = hold_a_signal();

	CHECK_EQ(ppoll(&ready, 1, NULL, &open_mask), 1);
	CHECK_EQ(*signals_handled(), 0);
	CHECK_FAILS(ppoll(NULL, 0, NULL, &open_mask), EINTR);
	CHECK_EQ(*signals_handled(), 1);
	CHECK(signal_is_blocked());
}

TEST(pselect_lets_a_signal_in_only_while_it_waits)
{
	sigset_t open_mask = hold_a_signal();

	CHECK_FAILS(pselect(0, NULL, NULL, NULL, NULL, &open_mask), EINTR);
	CHECK_EQ(*signals_handled(), 1);
	CHECK(signal_is_blocked());
}

TEST(the_time_left_is_written_back)
{
	struct timespec fine = {15, 0};
	struct timeval coarse = {14, 1000000};

	interrupt_next_wait(0);
	CHECK_FAILS(syscall(SYS_ppoll, NULL, 0, &fine, NULL, 8), EINTR);
	CHECK(fine.tv_sec > 0 && fine.tv_sec < 15);
	interrupt_next_wait(0);
	CHECK_FAILS(syscall(SYS_select, 0, NULL, NULL, NULL, &coarse), EINTR);
	CHECK(coarse.tv_sec > 0 && coarse.tv_sec < 15 && coarse.tv_usec < 1000000);
	coarse = (struct timeval){0, 2000};
	CHECK_EQ(syscall(SYS_select, 0, NULL, NULL, NULL, &coarse), 0);
	CHECK_EQ(coarse.tv_usec, 0);
}

TEST(select_counts_bits_and_clears_the_rest)
{
	struct ends pipe = make_pipe(0);
	int file = CHECK_OK(open("file", O_CREAT | O_RDWR, 0600));
	fd_set readable = set_of(file);
	fd_set writable = set_of(file);
	fd_set exceptional = set_of(file);

	FD_SET(pipe.in, &readable);
	FD_SET(pipe.out, &writable);
	CHECK_EQ(select(file + 1, &readable, &writable, &exceptional, NULL), 3);
	CHECK(FD_ISSET(file, &readable) && FD_ISSET(file, &writable) &&
	      FD_ISSET(pipe.out, &writable));
	CHECK(!FD_ISSET(pipe.in, &readable) && !FD_ISSET(file, &exceptional));
}

TEST(select_takes_a_hang_up_as_readable_and_nothing_else)
{
	struct ends pipe = make_pipe(0);
	fd_set set = set_of(pipe.in);
	struct timeval brief = {0, 1000};

	close(pipe.out);
	CHECK_EQ(select(pipe.in + 1, &set, NULL, NULL, NULL), 1);
	CHECK_EQ(select(pipe.in + 1, NULL, NULL, &set, &brief), 0);
}

TEST(select_wakes_for_one_of_many)
{
	struct ends quiet = make_pipe(0);
	struct ends pipe = make_pipe(0);
	fd_set set = set_of(CHECK_OK(dup2(pipe.in, 700)));

	for (int fd = 100; fd < 500; fd++)
		FD_SET(CHECK_OK(dup2(quiet.in, fd)), &set);
	ONCE_BLOCKED(put(pipe.out, "x"));
	CHECK_EQ(select(701, &set, NULL, NULL, NULL), 1);
	CHECK(FD_ISSET(700, &set) && !FD_ISSET(100, &set));
}

TEST(select_looks_only_below_its_limit)
{
	struct timeval none = {0};
	struct timeval negative = {-1, 0};
	fd_set closed = set_of(40);
	fd_set open_set = set_of(0);

	CHECK_FAILS(select(41, &closed, NULL, NULL, &none), EBADF);
	CHECK_EQ(select(40, &closed, NULL, NULL, &none), 0);
	CHECK_EQ(syscall(SYS_select, 1 << 30, &open_set, NULL, NULL, &none), 1);
	CHECK_FAILS(select(-1, NULL, NULL, NULL, &none), EINVAL);
	CHECK_FAILS(syscall(SYS_select, 0, NULL, NULL, NULL, &negative), EINVAL);
	CHECK_FAILS(select(1, bad_address, NULL, NULL, &none), EFAULT);
}
