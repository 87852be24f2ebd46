/* Files in memory, and their seals. */
#include <sys/mman.h>

#include "files.h"

static int sealable(void)
{
	int fd = CHECK_OK(memfd_create("test", MFD_ALLOW_SEALING));

	CHECK_OK(ftruncate(fd, PAGE));
	return fd;
}

static char *map_shared(int fd, int protection)
{
	return mmap(NULL, PAGE, protection, MAP_SHARED, fd, 0);
}

TEST(a_memfd_is_a_regular_file_with_no_name)
{
	int fd = CHECK_OK(memfd_create("a/b", MFD_CLOEXEC));

	CHECK_EQ(write(fd, "data", 4), 4);
	CHECK(S_ISREG(status_of_fd(fd).st_mode));
	CHECK_EQ(status_of_fd(fd).st_nlink, 0);
	CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
	CHECK_STREQ(link_target(proc_fd_path(fd)), "/memfd:a/b (deleted)");
	CHECK_STREQ(read_file(proc_fd_path(fd)), "data");
}

TEST(arguments_are_checked)
{
	char name[251] = {0};

	memset(name, 'n', 249);
	CHECK_OK(memfd_create(name, 0));
	name[249] = 'n';
	CHECK_FAILS(memfd_create(name, 0), EINVAL);
	CHECK_FAILS(memfd_create("test", 0x100), EINVAL);
	CHECK_FAILS(memfd_create(bad_address, 0), EFAULT);
}

TEST(sealing_must_be_allowed)
{
	int plain = CHECK_OK(memfd_create("test", 0));
	int fd = sealable();

	CHECK_EQ(fcntl(plain, F_GET_SEALS), F_SEAL_SEAL);
	CHECK_FAILS(fcntl(plain, F_ADD_SEALS, F_SEAL_GROW), EPERM);
	CHECK_FAILS(fcntl(STDIN_FILENO, F_GET_SEALS), EINVAL);
	CHECK_FAILS(fcntl(fd, F_ADD_SEALS, 0x1000), EINVAL);
	CHECK_FAILS(fcntl(open(proc_fd_path(fd), O_RDONLY), F_ADD_SEALS, F_SEAL_GROW), EPERM);
	CHECK_OK(fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL));
	CHECK_FAILS(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW), EPERM);
}

TEST(size_seals_fix_the_size)
{
	int fd = sealable();

	CHECK_OK(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW));
	CHECK_FAILS(ftruncate(fd, PAGE - 1), EPERM);
	CHECK_FAILS(ftruncate(fd, PAGE + 1), EPERM);
	CHECK_FAILS(pwrite(fd, "x", 1, PAGE), EPERM);
	CHECK_FAILS(fallocate(fd, 0, 0, PAGE + 1), EPERM);
	CHECK_FAILS(open(proc_fd_path(fd), O_RDWR | O_TRUNC), EPERM);
	CHECK_EQ(pwrite(fd, "x", 1, PAGE - 1), 1);
	CHECK_OK(ftruncate(fd, PAGE));
}

TEST(the_write_seal_excludes_writable_mappings)
{
	int fd = sealable();
	char *mapped = CHECK_OK(map_shared(fd, PROT_READ | PROT_WRITE));

	mapped[0] = 'x';
	CHECK_FAILS(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE), EBUSY);
	CHECK_OK(munmap(mapped, PAGE));
	CHECK_OK(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
	CHECK_FAILS(write(fd, "y", 1), EPERM);
	CHECK_FAILS(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 1), EPERM);
	CHECK_FAILS(map_shared(fd, PROT_READ | PROT_WRITE), EPERM);
	mapped = CHECK_OK(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0));
	CHECK_STREQ(mapped, "x");
}

TEST(the_future_write_seal_spares_existing_mappings)
{
	int fd = sealable();
	char *earlier = CHECK_OK(map_shared(fd, PROT_READ | PROT_WRITE));

	CHECK_OK(fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE));
	CHECK_FAILS(map_shared(fd, PROT_READ | PROT_WRITE), EPERM);
	char *later = CHECK_OK(map_shared(fd, PROT_READ));
	CHECK_FAILS(mprotect(later, PAGE, PROT_READ | PROT_WRITE), EACCES);
	CHECK_STREQ(later, "");
	earlier[0] = 'x';
	CHECK_STREQ(later, "x");
}
