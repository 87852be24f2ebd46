/* Calls that read, write and seek. */
#include <sys/uio.h>

#include "sentry/task.h"
#include "syscalls/io_argument.h"
#include "syscalls/table.h"
#include "vfs/files/long_transfer.h"

#define KNOWN_RW_FLAGS (RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND)
/* The offset by which preadv2 and pwritev2 mean the file's own position. */
#define OWN_POSITION (-1)

enum direction {
	READING,
	WRITING,
};

/* These errors come before any about the buffers. */
static int look_up(struct task *task, int fd, enum direction direction, const off_t *offset,
		   struct file **file)
{
	if (offset && *offset < 0)
		return -EINVAL;
	TRY(fd_lookup(task->files, fd, file));
	if (offset && !(*file)->ops->seek)
		return -ESPIPE;
	return (direction == READING ? file_readable(*file) : file_writable(*file)) ? 0 : -EBADF;
}

MAY_BLOCK static long transfer(struct task *task, int fd, enum direction direction,
			       struct io_segment buffer, const off_t *offset)
{
	AUTO(file) struct file *file = NULL;

	TRY(look_up(task, fd, direction, offset, &file));
	TRY(io_segment_check(&buffer));
	struct io io = io_for_guest(&task->caller, &buffer, 1);

	return direction == READING
		       ? usage_count_read(task, file_read_in_turns(file, &io, offset))
		       : usage_count_write(task, file, file_write_in_turns(file, &io, offset));
}

MAY_BLOCK static long transfer_vector(struct task *task, int fd, enum direction direction,
				      guest_addr array, uint64_t count, const off_t *offset,
				      int flags)
{
	AUTO(file) struct file *file = NULL;
	AUTO(io_vector) struct io_vector vector = {0};

	TRY(look_up(task, fd, direction, offset, &file));
	TRY(io_vector_read(task, array, count, &vector));
	struct io io = io_for_guest(&task->caller, vector.segments, vector.count);
	if (io.remaining == 0)
		return 0;
	if (flags & ~KNOWN_RW_FLAGS)
		return -EOPNOTSUPP;
	io.nonblocking = flags & RWF_NOWAIT;
	if (direction == READING)
		return usage_count_read(task, file_read_in_turns(file, &io, offset));

	io.append = flags & RWF_APPEND;
	ssize_t written =
		TRY(usage_count_write(task, file, file_write_in_turns(file, &io, offset)));
	if ((flags & (RWF_DSYNC | RWF_SYNC)) && file->ops->sync)
		TRY(file->ops->sync(file, !(flags & RWF_SYNC)));
	return written;
}

MAY_BLOCK static long sys_read(struct task *task, int fd, guest_addr buffer, size_t size)
{
	long result = transfer(task, fd, READING, (struct io_segment){buffer, size}, NULL);

	shortcuts_note_file(task, fd, result > 0 ? USE_READ : USE_OTHER, size);
	return result;
}
SYSCALL(read, FULL, ARG_FD, ARG_OUT_BYTES, ARG_SIZE);

MAY_BLOCK static long sys_write(struct task *task, int fd, guest_addr buffer, size_t size)
{
	long result = transfer(task, fd, WRITING, (struct io_segment){buffer, size}, NULL);

	shortcuts_note_file(task, fd, USE_OTHER, 0);
	return result;
}
SYSCALL(write, FULL, ARG_FD, ARG_BYTES, ARG_SIZE);

MAY_BLOCK static long sys_pread64(struct task *task, int fd, guest_addr buffer, size_t size,
				  off_t offset)
{
	return transfer(task, fd, READING, (struct io_segment){buffer, size}, &offset);
}
SYSCALL(pread64, FULL, ARG_FD, ARG_OUT_BYTES, ARG_SIZE, ARG_OFFSET);

MAY_BLOCK static long sys_pwrite64(struct task *task, int fd, guest_addr buffer, size_t size,
				   off_t offset)
{
	long result = transfer(task, fd, WRITING, (struct io_segment){buffer, size}, &offset);

	shortcuts_note_file(task, fd, USE_OTHER, 0);
	return result;
}
SYSCALL(pwrite64, FULL, ARG_FD, ARG_BYTES, ARG_SIZE, ARG_OFFSET);

MAY_BLOCK static long sys_readv(struct task *task, int fd, guest_addr array, uint64_t count)
{
	return transfer_vector(task, fd, READING, array, count, NULL, 0);
}
SYSCALL(readv, FULL, ARG_FD, ARG_IOVECS, ARG_INT);

MAY_BLOCK static long sys_writev(struct task *task, int fd, guest_addr array, uint64_t count)
{
	return transfer_vector(task, fd, WRITING, array, count, NULL, 0);
}
SYSCALL(writev, FULL, ARG_FD, ARG_IOVECS, ARG_INT);

MAY_BLOCK static long sys_preadv(struct task *task, int fd, guest_addr array, uint64_t count,
				 off_t offset)
{
	return transfer_vector(task, fd, READING, array, count, &offset, 0);
}
SYSCALL(preadv, FULL, ARG_FD, ARG_IOVECS, ARG_INT, ARG_OFFSET);

MAY_BLOCK static long sys_pwritev(struct task *task, int fd, guest_addr array, uint64_t count,
				  off_t offset)
{
	return transfer_vector(task, fd, WRITING, array, count, &offset, 0);
}
SYSCALL(pwritev, FULL, ARG_FD, ARG_IOVECS, ARG_INT, ARG_OFFSET);

/* The high half of the offset is for 32-bit machines. */
MAY_BLOCK static long sys_preadv2(struct task *task, int fd, guest_addr array, uint64_t count,
				  off_t offset, uint64_t offset_high, int flags)
{
	return transfer_vector(task, fd, READING, array, count,
			       offset == OWN_POSITION ? NULL : &offset, flags);
}
SYSCALL(preadv2, FULL, ARG_FD, ARG_IOVECS, ARG_INT, ARG_OFFSET, ARG_HEX, ARG_HEX);

MAY_BLOCK static long sys_pwritev2(struct task *task, int fd, guest_addr array, uint64_t count,
				   off_t offset, uint64_t offset_high, int flags)
{
	return transfer_vector(task, fd, WRITING, array, count,
			       offset == OWN_POSITION ? NULL : &offset, flags);
}
SYSCALL(pwritev2, FULL, ARG_FD, ARG_IOVECS, ARG_INT, ARG_OFFSET, ARG_HEX, ARG_HEX);

static long sys_lseek(struct task *task, int fd, off_t offset, int whence)
{
	AUTO(file) struct file *file = NULL;

	TRY(fd_lookup(task->files, fd, &file));
	shortcuts_note_file(task, fd, USE_OTHER, 0);
	return file_seek(file, offset, whence);
}
SYSCALL(lseek, FULL, ARG_FD, ARG_OFFSET, ARG_WHENCE);
