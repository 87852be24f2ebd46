/* Opening files, and the descriptors that come of it. */
#include <linux/close_range.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "files.h"

#define LARGE_FILE_FLAG 0100000

static void limit_descriptors(rlim_t count)
{
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){count, count}));
}

TEST(creation_applies_the_umask)
{
	CHECK_EQ(umask(0127027), 022);
	CHECK_OK(syscall(SYS_creat, "a", 0666));
	CHECK_OK(syscall(SYS_open, "b", O_CREAT | O_RDONLY, S_IFDIR | 04777));
	CHECK_EQ(status_of("a").st_mode, S_IFREG | 0640);
	CHECK_EQ(status_of("b").st_mode, S_IFREG | 04750);
	CHECK_EQ(umask(0), 027);
}

TEST(a_new_file_is_writable_whatever_its_mode)
{
	become_ordinary_user();
	int fd = CHECK_OK(open("file", O_CREAT | O_RDWR | O_TRUNC, 0));

	CHECK_EQ(write(fd, "x", 1), 1);
	CHECK_OK(ftruncate(fd, 5));
	CHECK_FAILS(open("file", O_CREAT | O_RDWR, 0), EACCES);
}

TEST(creation_follows_a_dangling_link_unless_exclusive)
{
	CHECK_OK(symlink("target", "link"));
	CHECK_FAILS(open("link", O_CREAT | O_EXCL, 0600), EEXIST);
	CHECK_FAILS(open("link", O_CREAT | O_NOFOLLOW, 0600), ELOOP);
	CHECK(!exists("target"));
	CHECK_OK(open("link", O_CREAT, 0600));
	CHECK(exists("target"));
}

TEST(flags_must_suit_the_type_of_file)
{
	write_file("file", "");
	CHECK_OK(symlink(".", "link"));
	CHECK_OK(mknod("socket", S_IFSOCK | 0600, 0));
	CHECK_FAILS(open(".", O_WRONLY), EISDIR);
	CHECK_FAILS(open(".", O_RDONLY | O_TRUNC), EISDIR);
	CHECK_FAILS(open("link", O_CREAT, 0600), EISDIR);
	CHECK_FAILS(open("file", O_DIRECTORY), ENOTDIR);
	CHECK_FAILS(open("link", O_NOFOLLOW), ELOOP);
	CHECK_FAILS(open("link", O_NOFOLLOW | O_DIRECTORY), ENOTDIR);
	CHECK_FAILS(open("socket", O_RDONLY), ENXIO);
}

TEST(truncation_on_open_needs_write_permission)
{
	become_ordinary_user();
	write_file("file", "data");
	CHECK_OK(chmod("file", 0400));
	CHECK_FAILS(open("file", O_RDONLY | O_TRUNC), EACCES);
	CHECK_OK(chmod("file", 0600));
	CHECK_OK(open("file", O_RDONLY | O_TRUNC));
	CHECK_EQ(status_of("file").st_size, 0);
	CHECK_FAILS(open("/", O_RDONLY | O_NOATIME), EPERM);
}

TEST(a_path_descriptor_only_names_a_file)
{
	char byte;

	become_ordinary_user();
	CHECK_OK(close(CHECK_OK(creat("file", 0))));
	CHECK_OK(symlink("file", "link"));
	int fd = CHECK_OK(open("file", O_PATH | O_RDWR | O_TRUNC));
	int link = CHECK_OK(open("link", O_PATH | O_NOFOLLOW));

	CHECK_EQ(fcntl(fd, F_GETFL), O_PATH);
	CHECK_FAILS(read(fd, &byte, 1), EBADF);
	CHECK_FAILS(fchmod(fd, 0600), EBADF);
	CHECK_FAILS(fcntl(fd, F_SETFL, 0), EBADF);
	CHECK_FAILS(ioctl(fd, FIOCLEX), EBADF);
	CHECK(S_ISREG(status_of_fd(CHECK_OK(dup(fd))).st_mode));
	CHECK(S_ISLNK(status_of_fd(link).st_mode));
	CHECK_EQ(readlinkat(link, "", &byte, 1), 1);
	CHECK_FAILS(readlinkat(fd, "", &byte, 1), ENOENT);
}

TEST(a_temporary_file_can_be_given_a_name_once)
{
	int fd = CHECK_OK(open(".", O_TMPFILE | O_RDWR, 0666));

	CHECK_EQ(write(fd, "kept", 4), 4);
	CHECK_EQ(status_of_fd(fd).st_nlink, 0);
	CHECK_OK(linkat(AT_FDCWD, proc_fd_path(fd), AT_FDCWD, "name", AT_SYMLINK_FOLLOW));
	CHECK_STREQ(read_file("name"), "kept");
	CHECK_EQ(permissions_of("name"), 0644);
	CHECK_OK(unlink("name"));
	CHECK_FAILS(linkat(AT_FDCWD, proc_fd_path(fd), AT_FDCWD, "name", AT_SYMLINK_FOLLOW),
		    ENOENT);

	fd = CHECK_OK(open(".", O_TMPFILE | O_RDWR | O_EXCL, 0666));
	CHECK_FAILS(linkat(AT_FDCWD, proc_fd_path(fd), AT_FDCWD, "name", AT_SYMLINK_FOLLOW),
		    ENOENT);
	CHECK_FAILS(open(".", O_TMPFILE | O_RDONLY, 0666), EINVAL);
}

TEST(status_flags_are_shared_and_descriptor_flags_are_not)
{
	int fd = CHECK_OK(open("file", O_CREAT | O_TRUNC | O_WRONLY | O_CLOEXEC, 0600));
	int copy = CHECK_OK(dup(fd));

	CHECK_EQ(fcntl(fd, F_GETFL), O_WRONLY | LARGE_FILE_FLAG);
	CHECK_OK(fcntl(fd, F_SETFL, O_APPEND | O_RDWR | O_SYNC));
	CHECK_OK(ioctl(fd, FIONBIO, &(int){1}));
	CHECK_EQ(fcntl(copy, F_GETFL), O_WRONLY | O_APPEND | O_NONBLOCK | LARGE_FILE_FLAG);
	CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
	CHECK_EQ(fcntl(copy, F_GETFD), 0);
	CHECK_OK(ioctl(copy, FIOCLEX));
	CHECK_OK(fcntl(fd, F_SETFD, 0));
	CHECK_EQ(fcntl(fd, F_GETFD), 0);
	CHECK_EQ(fcntl(copy, F_GETFD), FD_CLOEXEC);
	CHECK_FAILS(fcntl(fd, 12345), EINVAL);
	CHECK_FAILS(ioctl(fd, TIOCGWINSZ, &(struct winsize){0}), ENOTTY);
}

TEST(the_lowest_free_descriptor_is_used)
{
	int first = open_new("file", "");

	for (int i = 1; i < 200; i++)
		CHECK_EQ(dup(first), first + i);
	CHECK_OK(close(150));
	CHECK_OK(close(70));
	CHECK_FAILS(close(70), EBADF);
	CHECK_FAILS(close(-1), EBADF);
	CHECK_EQ(fcntl(first, F_DUPFD_CLOEXEC, 71), 150);
	CHECK_EQ(fcntl(150, F_GETFD), FD_CLOEXEC);
	CHECK_EQ(dup(first), 70);
	CHECK_EQ(fcntl(first, F_DUPFD, 700), 700);
	CHECK_EQ(dup(first), first + 200);
}

TEST(dup2_and_dup3_replace_a_descriptor)
{
	int first = open_new("first", "1");
	int second = open_new("second", "22");

	CHECK_EQ(syscall(SYS_dup2, first, first), first);
	CHECK_FAILS(syscall(SYS_dup2, CLOSED_FD, CLOSED_FD), EBADF);
	CHECK_FAILS(dup3(first, first, 0), EINVAL);
	CHECK_FAILS(dup3(first, second, O_APPEND), EINVAL);
	CHECK_FAILS(dup2(CLOSED_FD, second), EBADF);
	CHECK_FAILS(dup2(first, -1), EBADF);
	CHECK_EQ(status_of_fd(second).st_size, 2);
	CHECK_EQ(dup3(first, second, O_CLOEXEC), second);
	CHECK_EQ(status_of_fd(second).st_size, 1);
	CHECK_EQ(fcntl(second, F_GETFD), FD_CLOEXEC);
}

TEST(the_descriptor_limit_is_checked_before_a_file_is_made)
{
	int last = open_new("file", "");

	limit_descriptors(last + 1);
	CHECK_FAILS(creat("other", 0600), EMFILE);
	CHECK(!exists("other"));
	CHECK_FAILS(dup(last), EMFILE);
	CHECK_FAILS(dup2(last, last + 1), EBADF);
	CHECK_FAILS(fcntl(last, F_DUPFD, last + 1), EINVAL);
}

TEST(close_range_closes_or_marks)
{
	for (int fd = 100; fd < 104; fd++)
		CHECK_OK(dup2(STDIN_FILENO, fd));
	CHECK_OK(close_range(100, 100, CLOSE_RANGE_CLOEXEC));
	CHECK_OK(close_range(102, ~0U, CLOSE_RANGE_UNSHARE));
	CHECK_EQ(fcntl(100, F_GETFD), FD_CLOEXEC);
	CHECK_EQ(fcntl(101, F_GETFD), 0);
	CHECK_FAILS(fcntl(103, F_GETFD), EBADF);
	CHECK_OK(close_range(~0U, ~0U, 0));
	CHECK_FAILS(close_range(5, 4, 0), EINVAL);
	CHECK_FAILS(close_range(4, 5, 1), EINVAL);
}

static void copy_own_program(int to)
{
	int from = CHECK_OK(open("/proc/self/exe", O_RDONLY));
	char buffer[PAGE];

	for (ssize_t got; (got = CHECK_OK(read(from, buffer, sizeof(buffer)))) > 0;)
		CHECK_EQ(write(to, buffer, got), got);
}

HELPER(tries_to_write_itself)
{
	CHECK_FAILS(open("program", O_WRONLY), ETXTBSY);
	CHECK_FAILS(truncate("program", 0), ETXTBSY);
	return 0;
}

TEST(a_program_is_not_written_and_run_at_once)
{
	char *const arguments[] = {"program", "--helper", "tries_to_write_itself", NULL};
	int fd = CHECK_OK(creat("program", 0700));

	copy_own_program(fd);
	CHECK_FAILS(execv("program", arguments), ETXTBSY);
	CHECK_OK(close(fd));
	CHECK_EXITS(IN_CHILD({ CHECK_OK(execv("program", arguments)); }), 0);
	CHECK_OK(open("program", O_WRONLY));
}
