/* Reading, writing, seeking and sizing regular files. */
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "files.h"

#define MEBIBYTE (1L << 20)

static char byte_at(int fd, off_t offset)
{
	char byte;

	CHECK_EQ(pread(fd, &byte, 1, offset), 1);
	return byte;
}

TEST(reads_and_writes_move_the_position_and_positional_ones_do_not)
{
	int fd = open_new("file", "abcdef");
	char text[8] = {0};
	int unread;

	CHECK_EQ(read(fd, text, 2), 2);
	CHECK_EQ(write(fd, "XY", 2), 2);
	CHECK_EQ(pwrite(fd, "Z", 1, 0), 1);
	CHECK_EQ(pread(fd, text, 7, 0), 6);
	CHECK_STREQ(text, "ZbXYef");
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), 4);
	CHECK_OK(ioctl(fd, FIONREAD, &unread));
	CHECK_EQ(unread, 2);
	CHECK_EQ(pread(fd, text, 1, 100), 0);
}

TEST(transfers_check_the_descriptor)
{
	int ends[2];
	char byte = 0;

	write_file("file", "x");
	CHECK_OK(pipe(ends));
	CHECK_FAILS(read(open("file", O_WRONLY), &byte, 1), EBADF);
	CHECK_FAILS(write(open("file", O_RDONLY), &byte, 0), EBADF);
	CHECK_FAILS(read(open("file", O_ACCMODE), &byte, 1), EBADF);
	CHECK_FAILS(read(open(".", O_RDONLY), &byte, 1), EISDIR);
	CHECK_FAILS(pread(ends[0], &byte, 1, 0), ESPIPE);
	CHECK_FAILS(pwrite(ends[0], &byte, 1, 0), ESPIPE);
	CHECK_FAILS(pread(CLOSED_FD, &byte, 1, -1), EINVAL);
	CHECK_FAILS(pread(open("file", O_RDONLY), &byte, 1, INT64_MAX), EINVAL);
}

TEST(a_fault_ends_a_transfer_where_it_is)
{
	char *pages = CHECK_OK(
		mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	int fd = open_new("file", "");
	volatile size_t too_long = 2 * PAGE;

	CHECK_OK(mprotect(pages + PAGE, PAGE, PROT_NONE));
	CHECK_FAILS(write(fd, pages + PAGE, 1), EFAULT);
	CHECK_EQ(status_of_fd(fd).st_size, 0);
	CHECK_EQ(write(fd, pages, too_long), PAGE);
	CHECK_EQ(status_of_fd(fd).st_size, PAGE);
	CHECK_FAILS(pread(fd, pages + PAGE, 1, 0), EFAULT);
	CHECK_EQ(read(fd, pages + PAGE, 1), 0);
}

TEST(appending_ignores_the_offset)
{
	write_file("file", "a");
	int fd = CHECK_OK(open("file", O_WRONLY | O_APPEND));

	CHECK_EQ(write(fd, "", 0), 0);
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), 0);
	CHECK_EQ(write(fd, "b", 1), 1);
	CHECK_EQ(pwrite(fd, "c", 1, 0), 1);
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), 2);
	CHECK_EQ(pwritev2(open("file", O_WRONLY), &(struct iovec){"d", 1}, 1, 0, RWF_APPEND), 1);
	CHECK_STREQ(read_file("file"), "abcd");
}

TEST(vectors_gather_and_scatter)
{
	int fd = open_new("file", "");
	char first[3] = {0};
	char second[8] = {0};
	const struct iovec out[] = {{"ab", 2}, {NULL, 0}, {"cde", 3}};
	const struct iovec in[] = {{first, 2}, {NULL, 0}, {second, 7}};

	CHECK_EQ(writev(fd, out, 3), 5);
	CHECK_EQ(syscall(SYS_pwritev, fd, out, 1, 5, 0), 2);
	CHECK_EQ(syscall(SYS_preadv, fd, in, 3, 1, 0), 6);
	CHECK_STREQ(first, "bc");
	CHECK_STREQ(second, "deab");
	CHECK_EQ(preadv2(fd, in, 3, -1, 0), 2);
	CHECK_EQ(readv(fd, in, 3), 0);
	CHECK_EQ(pwritev2(fd, out, 1, -1, RWF_DSYNC), 2);
	CHECK_STREQ(read_file("file"), "abcdeabab");
}

TEST(vectors_are_checked)
{
	static struct iovec many[IOV_MAX + 1];
	int fd = open_new("file", "data");

	for (size_t i = 0; i <= IOV_MAX; i++)
		many[i] = (struct iovec){"x", 1};
	CHECK_EQ(writev(fd, many, IOV_MAX), IOV_MAX);
	CHECK_FAILS(syscall(SYS_writev, fd, many, IOV_MAX + 1), EINVAL);
	CHECK_FAILS(syscall(SYS_writev, fd, bad_address, 1), EFAULT);
	CHECK_FAILS(writev(fd, &(struct iovec){"x", SIZE_MAX}, 1), EINVAL);
	CHECK_FAILS(pwritev2(fd, many, 1, 0, 1 << 30), EOPNOTSUPP);
	CHECK_FAILS(pwritev2(fd, many, 1, -2, 0), EINVAL);
	CHECK_EQ(writev(fd, many, 0), 0);
}

TEST(seeking_is_bounded_below)
{
	int fd = open_new("file", "abcdef");
	int ends[2];

	CHECK_EQ(lseek(fd, -2, SEEK_END), 4);
	CHECK_EQ(lseek(fd, 10, SEEK_CUR), 14);
	CHECK_FAILS(lseek(fd, -15, SEEK_CUR), EINVAL);
	CHECK_FAILS(lseek(fd, 0, 5), EINVAL);
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), 14);
	CHECK_EQ(status_of_fd(fd).st_size, 6);
	CHECK_OK(pipe(ends));
	CHECK_FAILS(lseek(ends[0], 0, SEEK_CUR), ESPIPE);
	CHECK_EQ(lseek(eventfd(0, 0), 5, SEEK_SET), 0);
}

static void check_sparse(int fd, off_t far)
{
	CHECK_EQ(byte_at(fd, far / 2), 0);
	CHECK_EQ(byte_at(fd, far), 'z');
	CHECK(status_of_fd(fd).st_blocks < MEBIBYTE / 512);
	CHECK_EQ(lseek(fd, 0, SEEK_HOLE), PAGE);
	CHECK_EQ(lseek(fd, PAGE, SEEK_DATA), far);
	CHECK_EQ(lseek(fd, far, SEEK_HOLE), far + 1);
	CHECK_FAILS(lseek(fd, far + 1, SEEK_DATA), ENXIO);
	CHECK_FAILS(lseek(fd, -1, SEEK_HOLE), ENXIO);
}

TEST(holes_take_no_space_before_or_after_mapping)
{
	const off_t far = 5L << 30;
	int fd = open_new("file", "a");

	CHECK_EQ(pwrite(fd, "z", 1, far), 1);
	check_sparse(fd, far);
	CHECK_OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0));
	check_sparse(fd, far);
}

TEST(shrinking_forgets_data)
{
	int fd = open_new("file", "abcdef");

	CHECK_OK(ftruncate(fd, 2));
	CHECK_OK(truncate("file", MEBIBYTE));
	CHECK_EQ(byte_at(fd, 1), 'b');
	CHECK_EQ(byte_at(fd, 2), 0);
	CHECK_EQ(status_of_fd(fd).st_size, MEBIBYTE);
	CHECK_FAILS(ftruncate(fd, -1), EINVAL);
	CHECK_FAILS(ftruncate(open("file", O_RDONLY), 0), EINVAL);
	CHECK_FAILS(truncate(".", 0), EISDIR);
	CHECK_OK(mkfifo("fifo", 0600));
	CHECK_FAILS(truncate("fifo", 0), EINVAL);
}

TEST(mappings_and_calls_see_the_same_bytes)
{
	int fd = open_new("file", "before");
	char *mapped = CHECK_OK(mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));

	CHECK_STREQ(mapped, "before");
	mapped[0] = 'B';
	CHECK_EQ(byte_at(fd, 0), 'B');
	CHECK_EQ(pwrite(fd, "later", 5, PAGE), 5);
	CHECK_STREQ(mapped + PAGE, "later");
	CHECK_OK(close(fd));
	CHECK_OK(unlink("file"));
	CHECK_STREQ(mapped, "Before");
}

TEST(a_large_write_reads_back_whole)
{
	const size_t size = 3 * MEBIBYTE + 17;
	char *written = malloc(size);
	char *got = malloc(size);
	int fd = open_new("file", "");

	CHECK(written && got);
	for (size_t i = 0; i < size; i++)
		written[i] = (char)(i % 251);
	CHECK_EQ(pwrite(fd, written, size, 1001), size);
	CHECK_EQ(pread(fd, got, size, 1001), size);
	CHECK(memcmp(written, got, size) == 0);
	free(written);
	free(got);
}

TEST(fallocate_reserves_and_punches)
{
	int fd = open_new("file", "abcdef");

	CHECK_OK(fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 4 * PAGE));
	CHECK_EQ(status_of_fd(fd).st_size, 6);
	CHECK(status_of_fd(fd).st_blocks >= 4 * PAGE / 512);
	CHECK_OK(fallocate(fd, 0, PAGE, 3 * PAGE));
	CHECK_EQ(status_of_fd(fd).st_size, 4 * PAGE);
	CHECK_OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 2, 4 * PAGE));
	CHECK_STREQ(read_file("file"), "ab");
	CHECK(status_of_fd(fd).st_blocks < 4 * PAGE / 512);
	CHECK_EQ(status_of_fd(fd).st_size, 4 * PAGE);
}

TEST(fallocate_checks_its_arguments)
{
	int fd = open_new("file", "");
	int ends[2];

	CHECK_OK(pipe(ends));
	CHECK_FAILS(fallocate(fd, 0, 0, 0), EINVAL);
	CHECK_FAILS(fallocate(fd, 0, -1, 1), EINVAL);
	CHECK_FAILS(fallocate(fd, FALLOC_FL_PUNCH_HOLE, 0, 1), EOPNOTSUPP);
	CHECK_FAILS(fallocate(fd, 0, INT64_MAX, 2), EFBIG);
	CHECK_FAILS(fallocate(open("file", O_RDONLY), 0, 0, 1), EBADF);
	CHECK_FAILS(fallocate(ends[1], 0, 0, 1), ESPIPE);
}

TEST(the_size_limit_shortens_a_write_and_then_signals)
{
	int fd = open_new("file", "");

	CHECK_KILLED(IN_CHILD({
			     CHECK_OK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
			     CHECK_OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, 4}));
			     signal(SIGXFSZ, SIG_IGN);
			     CHECK_EQ(write(fd, "abcdef", 6), 4);
			     CHECK_FAILS(write(fd, "x", 1), EFBIG);
			     CHECK_FAILS(ftruncate(fd, 5), EFBIG);
			     signal(SIGXFSZ, SIG_DFL);
			     CHECK_OK(write(fd, "x", 1));
		     }),
		     SIGXFSZ);
	CHECK_STREQ(read_file("file"), "abcd");
}

TEST(syncing_needs_a_file_with_storage)
{
	int fd = open_new("file", "data");
	int ends[2];

	CHECK_OK(pipe(ends));
	CHECK_OK(fsync(fd));
	CHECK_OK(fdatasync(open(".", O_RDONLY)));
	CHECK_OK(syncfs(ends[0]));
	CHECK_OK(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE));
	CHECK_FAILS(fsync(ends[0]), EINVAL);
	CHECK_FAILS(fdatasync(CLOSED_FD), EBADF);
	CHECK_FAILS(syncfs(CLOSED_FD), EBADF);
	CHECK_FAILS(sync_file_range(fd, -1, 0, 0), EINVAL);
	CHECK_FAILS(sync_file_range(ends[0], 0, 0, 0), ESPIPE);
}

TEST_WITH_LIMIT(sync_succeeds, 300)
{
	CHECK_EQ(syscall(SYS_sync), 0);
}

TEST(advice_is_checked)
{
	int fd = open_new("file", "data");
	int ends[2];

	CHECK_OK(pipe(ends));
	CHECK_EQ(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
	CHECK_EQ(posix_fadvise(fd, 0, 0, 99), EINVAL);
	CHECK_EQ(posix_fadvise(ends[0], 0, 0, POSIX_FADV_NORMAL), ESPIPE);
	CHECK_OK(readahead(fd, 0, PAGE));
	CHECK_FAILS(readahead(ends[0], 0, PAGE), EINVAL);
	CHECK_FAILS(readahead(open("file", O_WRONLY), 0, PAGE), EBADF);
	CHECK_STREQ(read_file("file"), "data");
}
