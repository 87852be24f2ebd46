#include <stdint.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "streams.h"

#define LARGE 1000000

static int file_with(const char *name, const char *contents)
{
	write_file(name, contents);
	return CHECK_OK(open(name, O_RDWR));
}

static int large_file(void)
{
	int fd = file_with("large", "");

	send_pattern(fd, LARGE);
	CHECK_OK(lseek(fd, 0, SEEK_SET));
	return fd;
}

static struct ends stream_pair(void)
{
	int fds[2];

	CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	return (struct ends){fds[0], fds[1]};
}

TEST(splice_uses_an_offset_or_else_the_position)
{
	struct ends pipe = make_pipe(0);
	int in = file_with("in", "0123456789");
	int out = file_with("out", "......");
	off_t offset = 6;

	CHECK_EQ(splice(in, &offset, pipe.out, NULL, 100, 0), 4);
	CHECK_EQ(offset, 10);
	CHECK_EQ(splice(in, &offset, pipe.out, NULL, 100, 0), 0);
	CHECK_EQ(splice(in, NULL, pipe.out, NULL, 2, 0), 2);
	CHECK_EQ(lseek(in, 0, SEEK_CUR), 2);
	offset = 4;
	CHECK_EQ(splice(pipe.in, NULL, out, &offset, 4, 0), 4);
	CHECK_EQ(offset, 8);
	CHECK_EQ(splice(pipe.in, NULL, out, NULL, 100, 0), 2);
	CHECK_STREQ(read_file("out"), "01..6789");
}

TEST(splice_moves_and_tee_copies_between_pipes)
{
	struct ends from = make_pipe(0);
	struct ends to = make_pipe(0);

	CHECK_FAILS(tee(from.in, to.out, 9, SPLICE_F_NONBLOCK), EAGAIN);
	ONCE_BLOCKED(put(from.out, "abcdef"));
	CHECK_EQ(tee(from.in, to.out, 4, 0), 4);
	CHECK_EQ(splice(from.in, NULL, to.out, NULL, 2, 0), 2);
	CHECK_STREQ(get(to.in), "abcdab");
	fill(to.out);
	CHECK_FAILS(splice(from.in, NULL, to.out, NULL, 9, SPLICE_F_NONBLOCK), EAGAIN);
	CHECK_STREQ(get(from.in), "cdef");
}

TEST(splice_relays_between_sockets)
{
	struct ends source = stream_pair();
	struct ends sink = stream_pair();
	struct ends pipe = make_pipe(0);

	IN_CHILD(send_pattern(source.out, LARGE));
	close(source.out);
	pid_t relay = IN_CHILD({
		for (ssize_t held;
		     (held = CHECK_OK(splice(source.in, NULL, pipe.out, NULL, LARGE, 0)));) {
			while (held)
				held -= CHECK_OK(splice(pipe.in, NULL, sink.out, NULL, held, 0));
		}
	});
	close(sink.out);
	CHECK_EQ(receive_pattern(sink.in), LARGE);
	CHECK_EXITS(relay, 0);
}

TEST(what_a_destination_refuses_stays_in_the_pipe)
{
	struct ends pipe = make_pipe(0);
	int out = file_with("out", "");
	struct rlimit limit = {4, RLIM_INFINITY};

	signal(SIGXFSZ, SIG_IGN);
	put(pipe.out, "0123456789");
	CHECK_OK(setrlimit(RLIMIT_FSIZE, &limit));
	ssize_t moved = splice(pipe.in, NULL, out, NULL, 10, 0);
	limit.rlim_cur = RLIM_INFINITY;
	CHECK_OK(setrlimit(RLIMIT_FSIZE, &limit));
	CHECK_EQ(moved, 4);
	CHECK_STREQ(get(pipe.in), "456789");
}

TEST(splicing_into_a_pipe_with_no_reader_raises_sigpipe)
{
	struct ends from = make_pipe(0);
	struct ends to = make_pipe(0);
	int file = file_with("file", "data");

	handle(SIGPIPE, 0);
	put(from.out, "data");
	close(to.in);
	CHECK_FAILS(splice(from.in, NULL, to.out, NULL, 4, 0), EPIPE);
	CHECK_FAILS(tee(from.in, to.out, 4, 0), EPIPE);
	CHECK_FAILS(splice(file, NULL, to.out, NULL, 4, 0), EPIPE);
	CHECK_FAILS(sendfile(to.out, file, NULL, 4), EPIPE);
	CHECK_EQ(*signals_handled(), 4);
	CHECK_EQ(unread(from.in), 4);
	CHECK_EQ(lseek(file, 0, SEEK_CUR), 0);
}

TEST(splice_and_tee_refuse_unsuitable_files)
{
	struct ends pipe = make_pipe(0);
	int file = file_with("file", "data");
	off_t offset = 0;

	put(pipe.out, "8 bytes.");
	CHECK_FAILS(splice(file, NULL, file, NULL, 1, 0), EINVAL);
	CHECK_FAILS(splice(pipe.in, NULL, pipe.out, NULL, 1, 0), EINVAL);
	CHECK_FAILS(splice(pipe.in, &offset, file, NULL, 1, 0), ESPIPE);
	CHECK_FAILS(splice(pipe.out, NULL, file, NULL, 1, 0), EBADF);
	CHECK_FAILS(splice(pipe.in, NULL, file, bad_address, 1, 0), EFAULT);
	CHECK_FAILS(splice(pipe.in, NULL, file, NULL, 1, 0x100), EINVAL);
	CHECK_FAILS(splice(pipe.in, NULL, open("file", O_WRONLY | O_APPEND), NULL, 1, 0), EINVAL);
	CHECK_FAILS(splice(pipe.in, NULL, eventfd(0, 0), NULL, 8, 0), EINVAL);
	CHECK_FAILS(splice(open(".", O_RDONLY), NULL, pipe.out, NULL, 1, 0), EINVAL);
	CHECK_FAILS(tee(pipe.in, file, 1, 0), EINVAL);
}

TEST(vmsplice_goes_either_way)
{
	struct ends pipe = make_pipe(0);
	char text[8] = "";
	struct iovec parts[] = {{"ab", 2}, {"cd", 2}};
	struct iovec whole = {text, sizeof(text)};

	CHECK_EQ(vmsplice(pipe.out, parts, 2, 0), 4);
	CHECK_EQ(vmsplice(pipe.in, &whole, 1, 0), 4);
	CHECK_STREQ(text, "abcd");
	CHECK_FAILS(vmsplice(pipe.in, &whole, 1, SPLICE_F_NONBLOCK), EAGAIN);
	CHECK_FAILS(vmsplice(file_with("file", ""), parts, 2, 0), EBADF);
}

TEST(sendfile_copies_to_files_and_pipes)
{
	int in = file_with("in", "0123456789");
	int out = file_with("out", "");
	struct ends pipe = make_pipe(0);
	off_t offset = 7;

	CHECK_EQ(sendfile(out, in, &offset, 100), 3);
	CHECK_EQ(offset, 10);
	CHECK_EQ(sendfile(out, in, NULL, 2), 2);
	CHECK_STREQ(read_file("out"), "78901");
	CHECK_EQ(sendfile(pipe.out, in, NULL, 100), 8);
	CHECK_STREQ(get(pipe.in), "23456789");
	offset = -1;
	CHECK_FAILS(sendfile(out, in, &offset, 1), EINVAL);
	CHECK_FAILS(sendfile(out, in, bad_address, 1), EFAULT);
	CHECK_FAILS(sendfile(pipe.in, in, NULL, 1), EBADF);
	CHECK_FAILS(sendfile(out, pipe.in, NULL, 1), EINVAL);
	CHECK_FAILS(sendfile(open("out", O_WRONLY | O_APPEND), in, NULL, 1), EINVAL);
}

TEST(sendfile_advances_only_past_what_a_socket_took)
{
	struct ends pair = stream_pair();
	int in = large_file();

	CHECK_OK(fcntl(pair.out, F_SETFL, O_NONBLOCK));
	ssize_t sent = CHECK_OK(sendfile(pair.out, in, NULL, LARGE));
	CHECK(sent < LARGE);
	CHECK_FAILS(sendfile(pair.out, in, NULL, LARGE), EAGAIN);
	CHECK_EQ(lseek(in, 0, SEEK_CUR), sent);
	CHECK_OK(fcntl(pair.out, F_SETFL, 0));
	IN_CHILD(CHECK_EQ(sendfile(pair.out, in, NULL, LARGE), LARGE - sent));
	close(pair.out);
	CHECK_EQ(receive_pattern(pair.in), LARGE);
}

TEST(copy_file_range_copies_between_regular_files)
{
	int in = large_file();
	int out = file_with("out", "");

	while (CHECK_OK(copy_file_range(in, NULL, out, NULL, SIZE_MAX / 4, 0)) > 0)
		CHECK_EQ(lseek(in, 0, SEEK_CUR), lseek(out, 0, SEEK_CUR));
	CHECK_EQ(receive_pattern(CHECK_OK(open("out", O_RDONLY))), LARGE);
}

TEST(copy_file_range_with_offsets_leaves_the_positions)
{
	int fd = file_with("file", "0123456789");
	off_t from = 1;
	off_t to = 8;

	CHECK_EQ(copy_file_range(fd, &from, fd, &to, 4, 0), 4);
	CHECK_EQ(from, 5);
	CHECK_EQ(to, 12);
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), 0);
	CHECK_STREQ(read_file("file"), "012345671234");
	to = 6;
	CHECK_FAILS(copy_file_range(fd, &from, fd, &to, 4, 0), EINVAL);
	from = 50;
	CHECK_EQ(copy_file_range(fd, &from, fd, &to, 4, 0), 0);
}

TEST(copy_file_range_refuses_unsuitable_files)
{
	int in = file_with("in", "data");
	int out = file_with("out", "");
	off_t offset = 2;

	CHECK_FAILS(copy_file_range(in, NULL, out, NULL, 1, 1), EINVAL);
	CHECK_FAILS(copy_file_range(in, NULL, make_pipe(0).out, NULL, 1, 0), EINVAL);
	CHECK_FAILS(copy_file_range(open(".", O_RDONLY), NULL, out, NULL, 1, 0), EISDIR);
	CHECK_FAILS(copy_file_range(in, NULL, open("out", O_RDONLY), NULL, 1, 0), EBADF);
	CHECK_FAILS(copy_file_range(in, NULL, open("out", O_WRONLY | O_APPEND), NULL, 1, 0), EBADF);
	CHECK_FAILS(copy_file_range(in, &offset, out, NULL, SIZE_MAX, 0), EOVERFLOW);
	CHECK_FAILS(copy_file_range(open("/proc/uptime", O_RDONLY), NULL, out, NULL, 1, 0), EXDEV);
}
