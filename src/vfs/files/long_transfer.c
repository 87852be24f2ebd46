#include "vfs/files/long_transfer.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "base/wait.h"
#include "vfs/inodes/inode.h"
#include "vfs/tmpfs/tmpfs.h"

/* About 0.2 ms of copying. */
#define TURN_BYTES (512 * KIB)

/* Two long writes to one range must not leave a mixture. */
static struct mutex long_write;

static bool is_long(const struct file *file, const struct io *io, const off_t *offset)
{
	off_t end;

	return io->remaining > TURN_BYTES && S_ISREG(file->inode->mode) && file->ops->map &&
	       !ADD_OVERFLOWS(offset ? *offset : file->position, io->remaining, &end);
}

/* Each of these judges a write as a whole. */
static bool can_be_split(struct file *file, const struct io *io)
{
	int seals = tmpfs_get_seals(file);

	return !io->append && !(file->flags & (O_APPEND | O_DSYNC)) &&
	       !(seals > 0 && (seals & F_SEAL_GROW)) &&
	       io->caller->ops->limit(io->caller, RLIMIT_FSIZE) == RLIM_INFINITY;
}

MAY_BLOCK static ssize_t move_turns(struct file *file, struct io *io, off_t start, bool writes)
{
	size_t wanted = io->remaining, total = 0;

	for (;;) {
		off_t at = start + (off_t)total;
		size_t turn = io->remaining = MIN(wanted - total, TURN_BYTES);
		ssize_t moved = writes ? file_write(file, io, &at) : file_read(file, io, &at);

		if (moved < 0)
			return total > 0 ? (ssize_t)total : moved;
		total += moved;
		if ((size_t)moved < turn || total == wanted)
			return (ssize_t)total;
		fiber_yield();
	}
}

/* Whoever shares the position meanwhile goes on after the whole range, as if it had waited. */
MAY_BLOCK static ssize_t move_in_turns(struct file *file, struct io *io, const off_t *offset,
				       bool writes)
{
	if (offset)
		return move_turns(file, io, *offset, writes);

	off_t start = file->position, end = start + (off_t)io->remaining;
	file->position = end;

	ssize_t moved = move_turns(file, io, start, writes);
	if (file->position == end)
		file->position = start + MAX(moved, 0);
	return moved;
}

ssize_t file_read_in_turns(struct file *file, struct io *io, const off_t *offset)
{
	return is_long(file, io, offset) ? move_in_turns(file, io, offset, false)
					 : file_read(file, io, offset);
}

ssize_t file_write_in_turns(struct file *file, struct io *io, const off_t *offset)
{
	if (!is_long(file, io, offset) || !can_be_split(file, io))
		return file_write(file, io, offset);

	AUTO(mutex) struct mutex *held = mutex_lock(&long_write);
	return is_long(file, io, offset) ? move_in_turns(file, io, offset, true)
					 : file_write(file, io, offset);
}
