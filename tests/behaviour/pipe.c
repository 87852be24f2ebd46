#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "streams.h"

static char buffer[1 << 17];

TEST(a_pipe_carries_bytes_in_order_and_then_ends)
{
	int fds[2];

	CHECK_OK(syscall(SYS_pipe, fds));
	put(fds[1], "one ");
	put(fds[1], "two");
	CHECK_EQ(unread(fds[0]), 7);
	CHECK_EQ(unread(fds[1]), 7);
	close(fds[1]);
	CHECK_STREQ(get(fds[0]), "one two");
	CHECK_STREQ(get(fds[0]), "");
}

TEST(each_end_goes_one_way_and_has_no_position)
{
	struct ends pipe = make_pipe(O_CLOEXEC | O_NONBLOCK);
	struct stat in;
	struct stat out;

	CHECK_FAILS(write(pipe.in, "x", 1), EBADF);
	CHECK_FAILS(read(pipe.out, buffer, 1), EBADF);
	CHECK_FAILS(read(pipe.in, buffer, 1), EAGAIN);
	CHECK_EQ(read(pipe.in, buffer, 0), 0);
	CHECK_FAILS(lseek(pipe.in, 0, SEEK_CUR), ESPIPE);
	CHECK_EQ(fcntl(pipe.in, F_GETFL), O_RDONLY | O_NONBLOCK);
	CHECK_EQ(fcntl(pipe.out, F_GETFL), O_WRONLY | O_NONBLOCK);
	CHECK_EQ(fcntl(pipe.out, F_GETFD), FD_CLOEXEC);
	CHECK_OK(fstat(pipe.in, &in));
	CHECK_OK(fstat(pipe.out, &out));
	CHECK_EQ(in.st_mode, S_IFIFO | 0600);
	CHECK_EQ(in.st_ino, out.st_ino);
}

TEST(a_failed_pipe_call_leaves_no_descriptor)
{
	int lowest = CHECK_OK(dup(0));
	struct rlimit one_more = {lowest + 1, lowest + 1};
	int fds[2];

	close(lowest);
	CHECK_FAILS(pipe2(fds, O_APPEND), EINVAL);
	CHECK_FAILS(pipe2(bad_address, 0), EFAULT);
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &one_more));
	CHECK_FAILS(pipe2(fds, 0), EMFILE);
	CHECK_EQ(dup(0), lowest);
}

TEST(much_data_arrives_intact)
{
	struct ends pipe = make_pipe(0);
	pid_t writer = IN_CHILD(send_pattern(pipe.out, 3000000));

	close(pipe.out);
	CHECK_EQ(receive_pattern(pipe.in), 3000000);
	CHECK_EXITS(writer, 0);
}

TEST(every_way_of_writing_with_no_reader_raises_sigpipe)
{
	struct ends pipe = make_pipe(0);
	struct iovec vector = {"x", 1};

	close(pipe.in);
	CHECK_KILLED(IN_CHILD(put(pipe.out, "x")), SIGPIPE);
	handle(SIGPIPE, 0);
	CHECK_EQ(write(pipe.out, "", 0), 0);
	CHECK_FAILS(write(pipe.out, "x", 1), EPIPE);
	CHECK_FAILS(writev(pipe.out, &vector, 1), EPIPE);
	CHECK_FAILS(vmsplice(pipe.out, &vector, 1, 0), EPIPE);
	CHECK_EQ(*signals_handled(), 3);
}

TEST(a_blocked_writer_learns_that_the_reader_has_gone)
{
	struct ends pipe = make_pipe(0);

	handle(SIGPIPE, 0);
	ONCE_BLOCKED();
	close(pipe.in);
	CHECK_EQ(write(pipe.out, buffer, sizeof(buffer)), 65536);
	CHECK_EQ(*signals_handled(), 1);
}

TEST(a_signal_interrupts_a_read_and_shortens_a_write)
{
	struct ends pipe = make_pipe(0);

	interrupt_next_wait(0);
	CHECK_FAILS(read(pipe.in, buffer, 1), EINTR);
	interrupt_next_wait(SA_RESTART);
	CHECK_EQ(write(pipe.out, buffer, sizeof(buffer)), 65536);
}

TEST(room_comes_back_a_page_at_a_time)
{
	struct ends pipe = make_pipe(O_NONBLOCK);

	CHECK_EQ(fill(pipe.out), 65536);
	CHECK_EQ(read(pipe.in, buffer, PIPE_BUF - 1), PIPE_BUF - 1);
	CHECK_EQ(readiness(pipe.out), 0);
	CHECK_FAILS(write(pipe.out, "x", 1), EAGAIN);
	CHECK_EQ(read(pipe.in, buffer, 1), 1);
	CHECK_EQ(readiness(pipe.out), POLLOUT);
	CHECK_EQ(write(pipe.out, buffer, 100), 100);
	CHECK_FAILS(write(pipe.out, buffer, PIPE_BUF), EAGAIN);
	CHECK_EQ(write(pipe.out, buffer, PIPE_BUF + 50), 50);
}

TEST(writes_up_to_pipe_buf_are_never_interleaved)
{
	enum {
		WRITERS = 4,
		RECORDS = 50,
		RECORD = 3001
	};
	struct ends pipe = make_pipe(0);

	for (int writer = 0; writer < WRITERS; writer++) {
		memset(buffer, 'a' + writer, RECORD);
		IN_CHILD(for (int i = 0; i < RECORDS; i++)
				 CHECK_EQ(write(pipe.out, buffer, RECORD), RECORD));
	}
	for (int i = 0; i < WRITERS * RECORDS; i++) {
		CHECK_EQ(read(pipe.in, buffer, RECORD), RECORD);
		CHECK_EQ(memcmp(buffer, buffer + 1, RECORD - 1), 0);
	}
}

TEST(a_fault_neither_adds_nor_loses_data)
{
	struct ends pipe = make_pipe(0);
	char *pages = CHECK_OK(mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	CHECK_OK(munmap(pages + 4096, 4096));
	CHECK_FAILS(write(pipe.out, pages + 4090, 10), EFAULT);
	put(pipe.out, "kept");
	CHECK_FAILS(read(pipe.in, bad_address, 4), EFAULT);
	CHECK_STREQ(get(pipe.in), "kept");
}

TEST(packets_keep_their_boundaries)
{
	struct ends pipe = make_pipe(O_DIRECT);

	put(pipe.out, "first");
	put(pipe.out, "second");
	CHECK_EQ(write(pipe.out, buffer, PIPE_BUF + 1), PIPE_BUF + 1);
	CHECK_EQ(read(pipe.in, buffer, 2), 2);
	CHECK_STREQ(get(pipe.in), "second");
	CHECK_EQ(read(pipe.in, buffer, sizeof(buffer)), PIPE_BUF);
	CHECK_EQ(read(pipe.in, buffer, sizeof(buffer)), 1);
	CHECK_OK(fcntl(pipe.out, F_SETFL, 0));
	put(pipe.out, "a");
	put(pipe.out, "b");
	CHECK_STREQ(get(pipe.in), "ab");
}

TEST(the_size_is_a_power_of_two_pages_that_holds_the_contents)
{
	struct ends pipe = make_pipe(0);

	become_ordinary_user();
	CHECK_EQ(fcntl(pipe.in, F_GETPIPE_SZ), 65536);
	CHECK_EQ(fcntl(pipe.in, F_SETPIPE_SZ, 0), 4096);
	put(pipe.out, "kept");
	CHECK_EQ(fcntl(pipe.out, F_SETPIPE_SZ, 9000), 16384);
	CHECK_EQ(fill(pipe.out), 3 * 4096);
	CHECK_FAILS(fcntl(pipe.out, F_SETPIPE_SZ, 8192), EBUSY);
	CHECK_FAILS(fcntl(pipe.out, F_SETPIPE_SZ, 1 << 30), EPERM);
	CHECK_FAILS(fcntl(0, F_GETPIPE_SZ), EBADF);
	CHECK_STREQ(get(pipe.in), "kept");
}

TEST(growing_a_pipe_wakes_its_writer)
{
	struct ends pipe = make_pipe(0);

	ONCE_BLOCKED(CHECK_OK(fcntl(pipe.in, F_SETPIPE_SZ, sizeof(buffer))));
	CHECK_EQ(write(pipe.out, buffer, sizeof(buffer)), sizeof(buffer));
}

TEST(readiness_follows_the_data_and_the_other_end)
{
	struct ends pipe = make_pipe(0);
	struct ends unread_pipe = make_pipe(0);

	CHECK_EQ(readiness(pipe.in), 0);
	put(pipe.out, "x");
	CHECK_EQ(readiness(pipe.in), POLLIN);
	close(pipe.out);
	CHECK_EQ(readiness(pipe.in), POLLIN | POLLHUP);
	get(pipe.in);
	CHECK_EQ(readiness(pipe.in), POLLHUP);
	close(unread_pipe.in);
	CHECK_EQ(readiness(unread_pipe.out), POLLOUT | POLLERR);
}

TEST(a_pipe_signals_its_owner)
{
	struct ends pipe = make_pipe(0);

	handle(SIGIO, 0);
	CHECK_OK(fcntl(pipe.in, F_SETOWN, getpid()));
	CHECK_OK(fcntl(pipe.in, F_SETFL, O_ASYNC));
	put(pipe.out, "x");
	CHECK_EQ(*signals_handled(), 1);
	get(pipe.in);
	CHECK_EQ(*signals_handled(), 1);
	close(pipe.out);
	CHECK_EQ(*signals_handled(), 2);
}

TEST(a_pipe_can_be_reopened_through_proc)
{
	struct ends pipe = make_pipe(0);

	close(pipe.out);
	snprintf(buffer, sizeof(buffer), "/proc/self/fd/%d", pipe.in);
	CHECK_OK(open(buffer, O_RDONLY));
	put(CHECK_OK(open(buffer, O_WRONLY)), "again");
	CHECK_STREQ(get(pipe.in), "again");
}

TEST(opening_a_fifo_waits_for_the_other_end)
{
	CHECK_OK(mkfifo("fifo", 0600));
	pid_t writer = ONCE_BLOCKED(put(CHECK_OK(open("fifo", O_WRONLY)), "hello"));
	int reader = CHECK_OK(open("fifo", O_RDONLY));

	CHECK_STREQ(get(reader), "hello");
	CHECK_EXITS(writer, 0);
	close(reader);
	ONCE_BLOCKED(CHECK_OK(open("fifo", O_RDONLY)));
	CHECK_OK(open("fifo", O_WRONLY));
}

TEST(an_interrupted_open_leaves_no_reader_behind)
{
	CHECK_OK(mkfifo("fifo", 0600));
	interrupt_next_wait(0);
	CHECK_FAILS(open("fifo", O_RDONLY), EINTR);
	CHECK_FAILS(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);
}

TEST(a_fifo_hangs_up_only_after_a_writer_has_come_and_gone)
{
	CHECK_OK(mkfifo("fifo", 0600));
	int reader = CHECK_OK(open("fifo", O_RDONLY | O_NONBLOCK));

	CHECK_EQ(readiness(reader), 0);
	CHECK_STREQ(get(reader), "");
	close(CHECK_OK(open("fifo", O_WRONLY | O_NONBLOCK)));
	CHECK_EQ(readiness(reader), POLLHUP);
}

TEST(a_fifo_forgets_its_data_with_its_last_user)
{
	CHECK_OK(mkfifo("fifo", 0600));
	int both = CHECK_OK(open("fifo", O_RDWR));

	put(both, "lost");
	CHECK_EQ(readiness(both), POLLIN | POLLOUT);
	close(both);
	CHECK_EQ(unread(CHECK_OK(open("fifo", O_RDWR))), 0);
}
