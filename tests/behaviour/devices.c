/* The devices in /dev that are not terminals. */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "helpers.h"

static int open_device(const char *path, unsigned minor_number)
{
	int fd = CHECK_OK(open(path, O_RDWR | O_TRUNC));
	struct stat status;

	CHECK_OK(fstat(fd, &status));
	CHECK_EQ(status.st_mode, S_IFCHR | 0666);
	CHECK_EQ(status.st_rdev, makedev(1, minor_number));
	CHECK_EQ(lseek(fd, 100, SEEK_SET), 0);
	CHECK(!isatty(fd));
	return fd;
}

TEST(null_swallows_everything_and_gives_nothing)
{
	int fd = open_device("/dev/null", 3);
	struct pollfd query = {fd, POLLIN | POLLOUT};
	char byte;

	CHECK_EQ(read(fd, &byte, 1), 0);
	CHECK_EQ(write(fd, bad_address, 10), 10);
	CHECK_EQ(pwrite(fd, "a", 1, 5), 1);
	CHECK_EQ(poll(&query, 1, 0), 1);
	CHECK_FAILS(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, fd, &(struct epoll_event){0}),
		    EPERM);
	CHECK_FAILS(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0), ENODEV);
	CHECK_FAILS(fsync(fd), EINVAL);
}

TEST(zero_reads_and_maps_as_zeros)
{
	int fd = open_device("/dev/zero", 5);
	static char bytes[3 << 20];

	memset(bytes, 1, sizeof(bytes));
	CHECK_EQ(read(fd, bytes, sizeof(bytes)), sizeof(bytes));
	CHECK(!memchr(bytes, 1, sizeof(bytes)));
	CHECK_FAILS(read(fd, bad_address, 1), EFAULT);

	char *shared = CHECK_OK(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
	char *private = CHECK_OK(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0));
	CHECK_EXITS(IN_CHILD(*shared = *private = 1), 0);
	CHECK(*shared == 1 && *private == 0);
}

TEST(full_has_no_space)
{
	int fd = open_device("/dev/full", 7);
	char byte = 1;

	CHECK_FAILS(write(fd, "a", 1), ENOSPC);
	CHECK_EQ(read(fd, &byte, 1), 1);
	CHECK_EQ(byte, 0);
}

TEST(the_random_devices_differ_and_are_ready)
{
	struct pollfd random = {open_device("/dev/random", 8), POLLIN};
	int urandom = open_device("/dev/urandom", 9);
	char first[32], second[32];

	CHECK_EQ(poll(&random, 1, 0), 1);
	CHECK_EQ(read(random.fd, first, sizeof(first)), sizeof(first));
	CHECK_EQ(read(urandom, second, sizeof(second)), sizeof(second));
	CHECK(memcmp(first, second, sizeof(first)) != 0);
}

TEST(dev_stdin_reopens_descriptor_zero)
{
	write_file("input", "text");
	CHECK_OK(dup2(CHECK_OK(open("input", O_RDONLY)), STDIN_FILENO));
	CHECK_STREQ(read_file("/dev/stdin"), "text");
	CHECK_STREQ(read_file("/dev/fd/0"), "text");
}
