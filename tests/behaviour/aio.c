#include <linux/aio_abi.h>
#include <stdint.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "streams.h"

static aio_context_t make_context(void)
{
	aio_context_t context = 0;

	CHECK_OK(syscall(SYS_io_setup, 8, &context));
	return context;
}

static struct iocb request(int opcode, int fd, const void *buffer, size_t size)
{
	return (struct iocb){.aio_data = 42,
			     .aio_lio_opcode = opcode,
			     .aio_fildes = fd,
			     .aio_buf = (uintptr_t)buffer,
			     .aio_nbytes = size};
}

static long submit(aio_context_t context, struct iocb *block)
{
	return syscall(SYS_io_submit, context, 1, &block);
}

static long result_of(aio_context_t context, const struct iocb *block)
{
	struct io_event event;

	CHECK_EQ(syscall(SYS_io_getevents, context, 1, 1, &event, NULL), 1);
	CHECK_EQ(event.obj, block);
	CHECK_EQ(event.data, 42);
	return event.res;
}

static long perform(aio_context_t context, struct iocb block)
{
	CHECK_EQ(submit(context, &block), 1);
	return result_of(context, &block);
}

TEST(requests_write_sync_and_read_at_their_offsets)
{
	aio_context_t context = make_context();
	int fd = CHECK_OK(open("file", O_CREAT | O_RDWR, 0600));
	char text[8] = "";
	struct iovec halves[] = {{text, 2}, {text + 2, 5}};
	struct iocb reading = request(IOCB_CMD_PREADV, fd, halves, 2);

	CHECK_EQ(perform(context, request(IOCB_CMD_PWRITE, fd, "hello", 5)), 5);
	CHECK_EQ(perform(context, request(IOCB_CMD_FDSYNC, fd, NULL, 0)), 0);
	reading.aio_offset = 1;
	CHECK_EQ(perform(context, reading), 4);
	CHECK_STREQ(text, "ello");
	CHECK_EQ(perform(context, request(IOCB_CMD_PREAD, fd, bad_address, 1)), -EFAULT);
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), 0);
}

TEST(a_context_is_a_readable_address_of_one_process)
{
	aio_context_t context = make_context();
	struct ends pipe = make_pipe(0);

	CHECK_EQ(syscall(SYS_write, pipe.out, context, 32), 32);
	CHECK_EXITS(IN_CHILD(CHECK_FAILS(syscall(SYS_io_destroy, context), EINVAL)), 0);
	CHECK_FAILS(syscall(SYS_io_setup, 8, &context), EINVAL);
	CHECK_OK(syscall(SYS_io_destroy, context));
	CHECK_FAILS(syscall(SYS_io_destroy, context), EINVAL);
	context = 0;
	CHECK_FAILS(syscall(SYS_io_setup, 0, &context), EINVAL);
	CHECK_FAILS(syscall(SYS_io_setup, 8, bad_address), EFAULT);
}

TEST(submission_stops_at_a_bad_request)
{
	aio_context_t context = make_context();
	int fd = CHECK_OK(open("file", O_CREAT | O_WRONLY, 0600));
	struct iocb good = request(IOCB_CMD_PWRITE, fd, "x", 1);
	struct iocb unreadable = request(IOCB_CMD_PREAD, fd, &good, 1);
	struct iocb unknown = request(99, fd, NULL, 0);
	struct iocb *blocks[] = {&good, &unreadable, &good};

	CHECK_EQ(syscall(SYS_io_submit, context, 3, blocks), 1);
	CHECK_FAILS(submit(context, &unreadable), EBADF);
	CHECK_FAILS(submit(context, &unknown), EINVAL);
	CHECK_FAILS(submit(context, bad_address), EFAULT);
	while (submit(context, &good) == 1)
		continue;
	CHECK_EQ(errno, EAGAIN);
}

TEST(a_poll_completes_later_and_signals_its_counter)
{
	aio_context_t context = make_context();
	struct ends pipe = make_pipe(0);
	struct iocb block = request(IOCB_CMD_POLL, pipe.in, NULL, 0);
	struct timespec brief = {0, 1000000};
	struct io_event event;
	eventfd_t count;

	block.aio_buf = POLLIN;
	block.aio_flags = IOCB_FLAG_RESFD;
	block.aio_resfd = CHECK_OK(eventfd(0, 0));
	CHECK_EQ(submit(context, &block), 1);
	CHECK_EQ(syscall(SYS_io_getevents, context, 1, 1, &event, &brief), 0);
	put(pipe.out, "x");
	CHECK_OK(eventfd_read((int)block.aio_resfd, &count));
	CHECK(result_of(context, &block) & POLLIN);
	CHECK_FAILS(syscall(SYS_io_cancel, context, &block, &event), EINVAL);
	get(pipe.in);
	CHECK_EQ(submit(context, &block), 1);
	CHECK_FAILS(syscall(SYS_io_cancel, context, &block, &event), EINPROGRESS);
	CHECK_EQ(result_of(context, &block), 0);
	CHECK_EQ(submit(context, &block), 1); /* left pending at exit */
}

TEST(a_signal_ends_a_wait_for_events)
{
	aio_context_t context = make_context();
	struct io_event event;

	CHECK_FAILS(syscall(SYS_io_getevents, context, 2, 1, &event, NULL), EINVAL);
	interrupt_next_wait(SA_RESTART);
	CHECK_FAILS(syscall(SYS_io_pgetevents, context, 1, 1, &event, NULL, NULL), EINTR);
}
