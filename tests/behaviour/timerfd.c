#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "signal_helpers.h"

static void arm(int fd, int flags, int64_t value, int64_t interval)
{
	struct itimerspec setting = {timespec_of(interval), timespec_of(value)};

	CHECK_OK(timerfd_settime(fd, flags, &setting, NULL));
}

static uint64_t expiries(int fd)
{
	uint64_t count;

	CHECK_EQ(read(fd, &count, sizeof(count)), sizeof(count));
	return count;
}

TEST(a_read_waits_for_the_expiry)
{
	const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME};

	for (size_t i = 0; i < sizeof(clocks) / sizeof(*clocks); i++) {
		int fd = CHECK_OK(timerfd_create(clocks[i], 0));
		int64_t start = read_clock(clocks[i]);

		arm(fd, 0, 5 * MILLISECOND, 0);
		CHECK_EQ(expiries(fd), 1);
		CHECK(read_clock(clocks[i]) >= start + 5 * MILLISECOND);
		CHECK_EQ(poll(&(struct pollfd){fd, POLLIN}, 1, 0), 0);
	}
}

TEST(a_read_counts_every_period_that_has_passed)
{
	int fd = CHECK_OK(timerfd_create(CLOCK_REALTIME, 0));
	struct itimerspec setting;

	arm(fd, TFD_TIMER_ABSTIME, read_clock(CLOCK_REALTIME) - 250 * SECOND, 100 * SECOND);
	CHECK_EQ(poll(&(struct pollfd){fd, POLLIN}, 1, -1), 1);
	CHECK_OK(timerfd_gettime(fd, &setting));
	CHECK(setting.it_value.tv_sec > 25 && setting.it_value.tv_sec < 50);
	CHECK_EQ(setting.it_interval.tv_sec, 100);
	CHECK_EQ(expiries(fd), 3);
}

TEST(setting_a_timer_forgets_its_expiries)
{
	int fd = CHECK_OK(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
	struct itimerspec previous;
	uint64_t count;

	CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
	arm(fd, 0, 1, 0);
	CHECK_EQ(poll(&(struct pollfd){fd, POLLIN}, 1, -1), 1);
	arm(fd, 0, 100 * SECOND, 0);
	CHECK_FAILS(read(fd, &count, sizeof(count)), EAGAIN);
	CHECK_OK(timerfd_settime(fd, 0, &(struct itimerspec){0}, &previous));
	CHECK(previous.it_value.tv_sec > 50);
}

TEST(edge_triggered_epoll_reports_each_period_that_follows_a_read)
{
	int fd = CHECK_OK(timerfd_create(CLOCK_MONOTONIC, 0)), set = CHECK_OK(epoll_create1(0));
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};

	CHECK_OK(epoll_ctl(set, EPOLL_CTL_ADD, fd, &event));
	arm(fd, 0, 2 * MILLISECOND, 2 * MILLISECOND);
	for (int i = 0; i < 3; i++) {
		CHECK_EQ(epoll_wait(set, &event, 1, -1), 1);
		CHECK(expiries(fd) >= 1);
	}
}

TEST(timerfd_refuses_bad_arguments)
{
	int fd = CHECK_OK(timerfd_create(CLOCK_MONOTONIC, 0));
	struct itimerspec setting = {0};

	CHECK_FAILS(timerfd_create(CLOCK_PROCESS_CPUTIME_ID, 0), EINVAL);
	CHECK_FAILS(timerfd_create(CLOCK_MONOTONIC, 1), EINVAL);
	CHECK_FAILS(timerfd_settime(fd, 4, &setting, NULL), EINVAL);
	CHECK_FAILS(timerfd_settime(fd, 0, bad_address, NULL), EFAULT);
	CHECK_FAILS(timerfd_gettime(STDIN_FILENO, &setting), EINVAL);
	CHECK_FAILS(timerfd_gettime(999, &setting), EBADF);
	CHECK_FAILS(read(fd, &setting, 7), EINVAL);
	become_ordinary_user();
	CHECK_FAILS(timerfd_create(CLOCK_BOOTTIME_ALARM, 0), EPERM);
}
