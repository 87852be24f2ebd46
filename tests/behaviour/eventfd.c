#include <stdint.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "streams.h"

static uint64_t take(int fd)
{
	eventfd_t value;

	CHECK_OK(eventfd_read(fd, &value));
	return value;
}

TEST(a_read_takes_the_sum_of_the_writes)
{
	int fd = CHECK_OK(syscall(SYS_eventfd, 3));

	CHECK_OK(eventfd_write(fd, 4));
	CHECK_EQ(readiness(fd), POLLIN | POLLOUT);
	CHECK_EQ(take(fd), 7);
	CHECK_EQ(readiness(fd), POLLOUT);
	ONCE_BLOCKED(eventfd_write(fd, 9));
	CHECK_EQ(take(fd), 9);
}

TEST(a_semaphore_gives_one_at_a_time)
{
	int fd = CHECK_OK(eventfd(2, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC));
	eventfd_t value;

	CHECK_EQ(take(fd), 1);
	CHECK_EQ(take(fd), 1);
	CHECK_FAILS(eventfd_read(fd, &value), EAGAIN);
	CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
}

TEST(a_write_that_would_overflow_waits)
{
	int fd = CHECK_OK(eventfd(0, EFD_NONBLOCK));

	CHECK_OK(eventfd_write(fd, UINT64_MAX - 1));
	CHECK_EQ(readiness(fd), POLLIN);
	CHECK_FAILS(eventfd_write(fd, 1), EAGAIN);
	CHECK_OK(fcntl(fd, F_SETFL, 0));
	ONCE_BLOCKED(take(fd));
	CHECK_OK(eventfd_write(fd, 5));
	CHECK_EQ(take(fd), 5);
}

TEST(bad_arguments_are_refused)
{
	int fd = CHECK_OK(eventfd(1, 0));
	uint32_t half = 1;

	CHECK_FAILS(eventfd(0, 2), EINVAL);
	CHECK_FAILS(read(fd, &half, sizeof(half)), EINVAL);
	CHECK_FAILS(write(fd, &half, sizeof(half)), EINVAL);
	CHECK_FAILS(eventfd_write(fd, UINT64_MAX), EINVAL);
	CHECK_FAILS(write(fd, bad_address, 8), EFAULT);
}
