/* Calls on open files that the sentry has delegated. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/seccomp/stub/answer.h"

struct delegated_file *find_delegated(const struct shortcuts *shortcuts, int fd, unsigned rights)
{
	if ((rights & DELEGATED_CONTENTS) && read_cycles() > shortcuts->contents.expiry)
		return NULL;
	for (size_t i = 0; i < DELEGATED_FILES; i++) {
		const struct delegated_file *file = &shortcuts->files[i];

		if (file->fd == fd && (file->rights & rights) == rights)
			return (struct delegated_file *)file;
	}
	return NULL;
}

static bool journal_for(struct shortcuts *shortcuts, const struct delegated_file *file,
			struct journal_entry entry)
{
	entry.subject = file - shortcuts->files;
	return journal_append(shortcuts, &entry);
}

long answer_fstat(struct shortcuts *shortcuts, int fd, guest_addr to, bool extended)
{
	if (!find_delegated(shortcuts, fd, DELEGATED_STATUS))
		return NEEDS_TRIP;
	return give_status(&shortcuts->contents.status, to, extended);
}

/* A NULL `offset` means the file's own position. */
static long read_file(struct mailbox *box, int fd, guest_addr to, uint64_t size,
		      const int64_t *offset)
{
	struct shortcuts *shortcuts = &box->shortcuts;
	const struct delegated_contents *contents = &shortcuts->contents;
	struct delegated_file *file =
		find_delegated(shortcuts, fd, DELEGATED_DATA | (offset ? 0 : DELEGATED_POSITION));

	if (!file || size == 0 || !is_guest_memory(to, size))
		return NEEDS_TRIP;

	int64_t start = offset ? *offset : file->position;
	uint64_t skipped = start - contents->start;
	/* A read of a regular file is short only at its end. */
	if (start < contents->start || skipped > contents->size ||
	    (size > contents->size - skipped && !contents->reaches_end))
		return NEEDS_TRIP;

	int64_t length = (int64_t)MIN(size, contents->size - skipped);
	struct journal_entry entry = {offset ? JOURNAL_READ_AT : JOURNAL_READ,
				      .range = {start, length}};
	if (!copy_to_guest(to, box->data + contents->offset + skipped, length) ||
	    !journal_for(shortcuts, file, entry))
		return NEEDS_TRIP;
	if (!offset)
		file->position += length;
	if (contents->reading_changes_status)
		file->rights &= ~DELEGATED_STATUS;
	return length;
}

/* The same for a write. One that would leave a hole takes a trip. */
static long write_file(struct mailbox *box, int fd, guest_addr from, uint64_t size,
		       const int64_t *offset)
{
	struct shortcuts *shortcuts = &box->shortcuts;
	struct delegated_file *file = find_delegated(shortcuts, fd, DELEGATED_WRITES);

	if (!file || size == 0 || size > DEFERRED_WRITE_BYTES - shortcuts->bytes_deferred)
		return NEEDS_TRIP;

	int64_t start = offset ? *offset : file->position;
	if (start < 0 || start > file->size)
		return NEEDS_TRIP;
	if (file->flags & O_APPEND)
		start = file->size;

	int64_t length = (int64_t)size;
	struct journal_entry entry = {offset ? JOURNAL_WRITE_AT : JOURNAL_WRITE,
				      .range = {start, length}};
	if (!copy_from_guest(box->deferred_writes + shortcuts->bytes_deferred, from, size) ||
	    !journal_for(shortcuts, file, entry))
		return NEEDS_TRIP;
	shortcuts->bytes_deferred += size;
	file->rights &= ~DELEGATED_CONTENTS;
	file->size = MAX(file->size, start + length);
	if (!offset)
		file->position = start + length;
	return length;
}

static long seek(struct shortcuts *shortcuts, int fd, int64_t offset, int whence)
{
	struct delegated_file *file = find_delegated(
		shortcuts, fd, DELEGATED_POSITION | (whence == SEEK_END ? DELEGATED_STATUS : 0));
	int64_t base = 0, position;

	if (!file || whence < SEEK_SET || whence > SEEK_END)
		return NEEDS_TRIP;
	if (whence != SEEK_SET)
		base = whence == SEEK_CUR ? file->position
					  : shortcuts->contents.status.basic.st_size;
	if (ADD_OVERFLOWS(base, offset, &position) || position < 0)
		return NEEDS_TRIP;
	if (position != file->position &&
	    !journal_for(shortcuts, file,
			 (struct journal_entry){JOURNAL_SEEK, .range = {position}}))
		return NEEDS_TRIP;
	file->position = position;
	return position;
}

static long close_file(struct shortcuts *shortcuts, int fd)
{
	struct delegated_file *file = find_delegated(shortcuts, fd, DELEGATED_CLOSE);

	if (!file || !journal_for(shortcuts, file, (struct journal_entry){JOURNAL_CLOSE}))
		return NEEDS_TRIP;
	file->rights = 0;
	return 0;
}

static long set_close_on_exec(struct shortcuts *shortcuts, struct delegated_file *file, bool set)
{
	if (!journal_for(shortcuts, file,
			 (struct journal_entry){JOURNAL_CLOSE_ON_EXEC, .value = set}))
		return NEEDS_TRIP;
	file->close_on_exec = set;
	return 0;
}

static bool may_take(const struct delegated_file *file, int type)
{
	int mode = file->flags & O_ACCMODE;

	if (type == F_RDLCK || type == F_WRLCK)
		return mode == O_RDWR || mode == (type == F_RDLCK ? O_RDONLY : O_WRONLY);
	return type == F_UNLCK;
}

static long set_lock(struct shortcuts *shortcuts, const struct delegated_file *file,
		     guest_addr argument)
{
	struct flock lock;
	int64_t end;

	if (!(file->rights & DELEGATED_LOCKS) || !copy_from_guest(&lock, argument, sizeof(lock)) ||
	    lock.l_whence != SEEK_SET || lock.l_start < 0 || lock.l_len < 0 ||
	    ADD_OVERFLOWS(lock.l_start, lock.l_len, &end) || !may_take(file, lock.l_type))
		return NEEDS_TRIP;

	struct journal_entry entry = {JOURNAL_LOCK,
				      .range = {lock.l_start, lock.l_len, lock.l_type}};
	return journal_for(shortcuts, file, entry) ? 0 : NEEDS_TRIP;
}

static long control_file(struct shortcuts *shortcuts, int fd, int command, uint64_t argument)
{
	struct delegated_file *file = find_delegated(shortcuts, fd, DELEGATED_FLAGS);

	if (!file)
		return NEEDS_TRIP;
	switch (command) {
	case F_GETFL:
		return file->flags;
	case F_GETFD:
		return file->close_on_exec ? FD_CLOEXEC : 0;
	case F_SETFD:
		return set_close_on_exec(shortcuts, file, argument & FD_CLOEXEC);
	case F_SETLK:
	case F_SETLKW:
		return set_lock(shortcuts, file, argument);
	default:
		return NEEDS_TRIP;
	}
}

static long control_device(struct shortcuts *shortcuts, int fd, unsigned request)
{
	struct delegated_file *file = find_delegated(shortcuts, fd, DELEGATED_FLAGS);

	if (file && request == FIOCLEX)
		return set_close_on_exec(shortcuts, file, true);
	return file && (request == TCGETS || request == TIOCGWINSZ) ? -ENOTTY : NEEDS_TRIP;
}

static long succeed_with(const struct shortcuts *shortcuts, int fd, unsigned rights)
{
	return find_delegated(shortcuts, fd, rights) ? 0 : NEEDS_TRIP;
}

long answer_about_file(struct mailbox *box, uint64_t number, const uint64_t *a)
{
	struct shortcuts *shortcuts = &box->shortcuts;
	int fd = (int)a[0];

	switch (number) {
	case SYS_fstat:
		return answer_fstat(shortcuts, fd, a[1], false);
	case SYS_read:
		return read_file(box, fd, a[1], a[2], NULL);
	case SYS_pread64:
		return read_file(box, fd, a[1], a[2], (const int64_t *)&a[3]);
	case SYS_write:
		return write_file(box, fd, a[1], a[2], NULL);
	case SYS_pwrite64:
		return write_file(box, fd, a[1], a[2], (const int64_t *)&a[3]);
	case SYS_lseek:
		return seek(shortcuts, fd, (int64_t)a[1], (int)a[2]);
	case SYS_close:
		return close_file(shortcuts, fd);
	case SYS_fcntl:
		return control_file(shortcuts, fd, (int)a[1], a[2]);
	case SYS_ioctl:
		return control_device(shortcuts, fd, a[1]);
	case SYS_getdents64:
		return succeed_with(shortcuts, fd, DELEGATED_END_OF_DIRECTORY);
	case SYS_fsync:
	case SYS_fdatasync:
		return succeed_with(shortcuts, fd, DELEGATED_SYNC);
	case SYS_fadvise64:
		if ((int64_t)a[2] < 0 || (unsigned)a[3] > POSIX_FADV_NOREUSE)
			return NEEDS_TRIP;
		return succeed_with(shortcuts, fd, DELEGATED_FLAGS);
	default:
		return NEEDS_TRIP;
	}
}
