#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "streams.h"

static int make_set(void)
{
	return CHECK_OK(epoll_create1(0));
}

static int control(int set, int operation, int fd, unsigned events)
{
	struct epoll_event event = {events, {.fd = fd}};

	return epoll_ctl(set, operation, fd, &event);
}

static int set_watching(int fd, unsigned events)
{
	int set = make_set();

	CHECK_OK(control(set, EPOLL_CTL_ADD, fd, events));
	return set;
}

/* The events of the one descriptor that is ready, or 0. */
static unsigned collect(int set)
{
	struct epoll_event events[2];
	int count = CHECK_OK(epoll_wait(set, events, 2, 0));

	CHECK(count <= 1);
	return count ? events[0].events : 0;
}

TEST(a_level_is_reported_while_it_holds)
{
	struct ends pipe = make_pipe(0);
	int set = set_watching(pipe.in, EPOLLIN);

	CHECK_EQ(collect(set), 0);
	put(pipe.out, "x");
	CHECK_EQ(readiness(set), POLLIN);
	CHECK_EQ(collect(set), EPOLLIN);
	CHECK_EQ(collect(set), EPOLLIN);
	get(pipe.in);
	CHECK_EQ(readiness(set), 0);
	CHECK_EQ(collect(set), 0);
	close(pipe.out);
	CHECK_EQ(collect(set), EPOLLHUP);
}

TEST(an_edge_is_reported_once_for_each_write)
{
	int pair[2];
	int counter = CHECK_OK(eventfd(0, 0));
	struct ends pipe = make_pipe(0);

	CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	struct ends kinds[] = {pipe, {pair[0], pair[1]}, {counter, counter}};
	for (int kind = 0; kind < 3; kind++) {
		int set = set_watching(kinds[kind].in, EPOLLIN | EPOLLET);

		for (int round = 0; round < 3; round++) {
			put(kinds[kind].out, "8 bytes\1");
			CHECK_EQ(collect(set), EPOLLIN);
			CHECK_EQ(collect(set), 0);
		}
	}
}

TEST(a_one_shot_watch_is_silent_until_it_is_rearmed)
{
	struct ends pipe = make_pipe(0);
	int set = set_watching(pipe.in, EPOLLIN | EPOLLONESHOT);

	put(pipe.out, "x");
	CHECK_EQ(collect(set), EPOLLIN);
	close(pipe.out);
	CHECK_EQ(collect(set), 0);
	CHECK_OK(control(set, EPOLL_CTL_MOD, pipe.in, EPOLLIN));
	CHECK_EQ(collect(set), EPOLLIN | EPOLLHUP);
}

TEST(a_watch_lasts_as_long_as_the_open_file)
{
	struct ends pipe = make_pipe(0);
	int set = set_watching(pipe.out, EPOLLOUT);
	int copy = CHECK_OK(dup(pipe.out));

	close(pipe.out);
	CHECK_EQ(collect(set), EPOLLOUT);
	CHECK_FAILS(control(set, EPOLL_CTL_DEL, copy, 0), ENOENT);
	close(copy);
	CHECK_EQ(collect(set), 0);
	CHECK_EQ(readiness(pipe.in), POLLHUP);
}

TEST(a_small_buffer_serves_every_file_in_turn)
{
	static struct epoll_event events[1000];
	struct ends pipe = make_pipe(0);
	int set = make_set();

	for (int fd = 100; fd < 700; fd++)
		CHECK_OK(control(set, EPOLL_CTL_ADD, CHECK_OK(dup2(pipe.out, fd)), EPOLLOUT));
	for (int round = 0; round < 4; round++) {
		CHECK_EQ(epoll_wait(set, events, 200, 0), 200);
		CHECK_EQ(events[0].data.fd, 100 + round % 3 * 200);
	}
	CHECK_EQ(epoll_wait(set, events, 1000, 0), 600);
}

TEST(an_event_that_could_not_be_copied_is_kept)
{
	int set = set_watching(make_pipe(0).out, EPOLLOUT | EPOLLET);

	CHECK_FAILS(epoll_wait(set, bad_address, 1, 0), EFAULT);
	CHECK_EQ(collect(set), EPOLLOUT);
}

TEST(control_refuses_bad_requests)
{
	struct ends pipe = make_pipe(0);
	int set = set_watching(pipe.in, EPOLLIN);
	int file = CHECK_OK(open("file", O_CREAT | O_RDWR, 0600));

	CHECK_FAILS(control(set, EPOLL_CTL_ADD, pipe.in, EPOLLIN), EEXIST);
	CHECK_FAILS(control(set, EPOLL_CTL_MOD, pipe.out, EPOLLIN), ENOENT);
	CHECK_FAILS(control(set, EPOLL_CTL_ADD, file, EPOLLIN), EPERM);
	CHECK_FAILS(control(set, EPOLL_CTL_ADD, set, EPOLLIN), EINVAL);
	CHECK_FAILS(control(pipe.out, EPOLL_CTL_ADD, pipe.in, EPOLLIN), EINVAL);
	CHECK_FAILS(control(set, 9, pipe.in, EPOLLIN), EINVAL);
	CHECK_FAILS(control(set, EPOLL_CTL_ADD, 999, EPOLLIN), EBADF);
	CHECK_FAILS(epoll_ctl(set, EPOLL_CTL_ADD, pipe.out, NULL), EFAULT);
	CHECK_OK(epoll_ctl(set, EPOLL_CTL_DEL, pipe.in, NULL));
}

TEST(creating_and_waiting_refuse_bad_requests)
{
	struct epoll_event event;
	int set = CHECK_OK(syscall(SYS_epoll_create, 1));

	CHECK_FAILS(syscall(SYS_epoll_create, 0), EINVAL);
	CHECK_FAILS(epoll_create1(1), EINVAL);
	CHECK_EQ(fcntl(epoll_create1(EPOLL_CLOEXEC), F_GETFD), FD_CLOEXEC);
	CHECK_FAILS(epoll_wait(set, &event, 0, 0), EINVAL);
	CHECK_FAILS(epoll_wait(0, &event, 1, 0), EINVAL);
	CHECK_FAILS(read(set, &event, sizeof(event)), EINVAL);
}

TEST(a_wait_ends_with_an_event_a_signal_or_its_time)
{
	struct ends pipe = make_pipe(0);
	int set = set_watching(pipe.in, EPOLLIN);
	struct timespec brief = {0, 20000000};
	struct epoll_event event;
	long start = now_ms();

	CHECK_EQ(epoll_wait(set, &event, 1, 20), 0);
	CHECK_EQ(epoll_pwait2(set, &event, 1, &brief, NULL), 0);
	CHECK(now_ms() - start >= 40);
	interrupt_next_wait(SA_RESTART);
	CHECK_FAILS(epoll_wait(set, &event, 1, -1), EINTR);
	ONCE_BLOCKED(put(pipe.out, "x"));
	CHECK_EQ(epoll_wait(set, &event, 1, -1), 1);
	CHECK_EQ(event.data.fd, pipe.in);
}

TEST(pwait_lets_a_signal_in_only_while_it_waits)
{
	struct epoll_event event;
	sigset_t held;
	sigset_t open_mask;

	handle(SIGUSR1, 0);
	sigfillset(&held);
	CHECK_OK(sigprocmask(SIG_BLOCK, &held, &open_mask));
	CHECK_OK(raise(SIGUSR1));
	CHECK_FAILS(epoll_pwait(make_set(), &event, 1, -1, &open_mask), EINTR);
	CHECK_OK(raise(SIGUSR1));
	CHECK_EQ(*signals_handled(), 1);
}

TEST(a_level_reaches_every_sleeper)
{
	struct ends pipe = make_pipe(0);
	int set = set_watching(pipe.in, EPOLLIN);
	struct epoll_event event;
	pid_t sleepers[3];

	for (int i = 0; i < 3; i++) {
		sleepers[i] = IN_CHILD(CHECK_EQ(epoll_wait(set, &event, 1, -1), 1));
		wait_until_asleep(sleepers[i]);
	}
	put(pipe.out, "x");
	for (int i = 0; i < 3; i++)
		CHECK_EXITS(sleepers[i], 0);
}

TEST(an_exclusive_event_stops_at_the_first_set_with_a_sleeper)
{
	struct ends pipe = make_pipe(0);
	int first = set_watching(pipe.in, EPOLLIN | EPOLLEXCLUSIVE);
	int second = set_watching(pipe.in, EPOLLIN | EPOLLEXCLUSIVE);
	struct epoll_event event;

	ONCE_BLOCKED(put(pipe.out, "x"));
	CHECK_EQ(epoll_wait(first, &event, 1, -1), 1);
	CHECK_EQ(collect(second), 0);
	put(pipe.out, "y");
	CHECK_EQ(collect(second), EPOLLIN);
	CHECK_FAILS(control(first, EPOLL_CTL_MOD, pipe.in, EPOLLIN), EINVAL);
	CHECK_FAILS(control(first, EPOLL_CTL_ADD, second, EPOLLIN | EPOLLEXCLUSIVE), EINVAL);
	CHECK_FAILS(control(first, EPOLL_CTL_ADD, pipe.out, EPOLLONESHOT | EPOLLEXCLUSIVE), EINVAL);
}

TEST(an_edge_triggered_watch_of_a_set_reports_every_new_event)
{
	unsigned inner_modes[] = {0, EPOLLET};

	for (int mode = 0; mode < 2; mode++) {
		struct ends pipe = make_pipe(0);
		int inner = set_watching(pipe.in, EPOLLIN | inner_modes[mode]);
		int middle = set_watching(inner, EPOLLIN);
		int outer[] = {set_watching(inner, EPOLLIN | EPOLLET),
			       set_watching(middle, EPOLLIN | EPOLLET)};

		/* Whether or not the inner set has been emptied in between. */
		for (int round = 0; round < 4; round++) {
			put(pipe.out, "x");
			for (int i = 0; i < 2; i++) {
				CHECK_EQ(collect(outer[i]), EPOLLIN);
				CHECK_EQ(collect(outer[i]), 0);
			}
			if (round == 1)
				CHECK_EQ(collect(inner), EPOLLIN);
		}
	}
}

TEST(adding_a_ready_file_wakes_those_who_wait_on_an_outer_set)
{
	int inner = make_set();
	int outer = set_watching(inner, EPOLLIN | EPOLLET);
	struct ends pipe = make_pipe(0);
	struct pollfd entry = {outer, POLLIN};

	ONCE_BLOCKED(control(inner, EPOLL_CTL_ADD, pipe.out, EPOLLOUT));
	CHECK_EQ(poll(&entry, 1, -1), 1);
	close(inner);
}

TEST(sets_nest_five_deep_and_never_in_a_loop)
{
	int sets[5] = {make_set()};

	for (int i = 1; i < 5; i++) {
		sets[i] = set_watching(sets[i - 1], EPOLLIN);
		CHECK_FAILS(control(sets[0], EPOLL_CTL_ADD, sets[i], EPOLLIN), ELOOP);
	}
	CHECK_FAILS(control(make_set(), EPOLL_CTL_ADD, sets[4], EPOLLIN), ELOOP);
	close(sets[2]);
	CHECK_OK(control(sets[0], EPOLL_CTL_ADD, sets[4], EPOLLIN));
}
