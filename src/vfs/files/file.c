#include "vfs/files/file.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/heap.h"
#include "base/saving/layout.h"
#include "vfs/events/notify.h"
#include "vfs/files/locks.h"
#include "vfs/files/open.h"
#include "vfs/inodes/attributes.h"
#include "vfs/inodes/growth.h"
#include "vfs/internal.h"
#include "vfs/observer.h"
#include "vfs/recall.h"
#include "vfs/vfs.h"

#define ALWAYS_READY (POLLIN | POLLOUT | POLLRDNORM | POLLWRNORM)

static const struct file_ops no_operations = {0};
SAVED_SYMBOL(file, ops, none, &no_operations);

struct file *file_allocate_on(const struct path *path, int flags)
{
	struct file *file = NEW(struct file);

	if (!file)
		return NULL;
	ref_init(&file->ref);
	file->ops = &no_operations;
	file->path = path_get(path);
	file->inode = path_inode(path);
	file->flags = flags;
	wait_queue_init(&file->closing);
	recall_sole_use(file->inode);
	file->inode->open_files++;
	file->inode->fs->vfs->open_files++;
	return file;
}

struct file *file_get(struct file *file)
{
	ref_get(&file->ref);
	return file;
}

static void release(struct file *file)
{
	struct inode *inode = file->inode;

	wait_queue_wake(&file->closing, ANY_EVENT);
	if (inode_shared(inode)->locks)
		locks_release_owner(inode, file);
	if (file->notifies)
		notify_dentry(file->path.dentry,
			      file_writable(file) ? IN_CLOSE_WRITE : IN_CLOSE_NOWRITE);
	if (file->counts_as_writer) {
		inode->writers--;
		inode->fs->writers--;
		file->path.mount->writers--;
	}
	file_allow_write(file);
	inode->open_files--;
	inode->fs->vfs->open_files--;
	if (file->ops->release)
		file->ops->release(file);
	notify_if_gone(inode);
	path_cleanup(&file->path);
	heap_free(file);
}

void file_put(struct file *file)
{
	if (ref_put(&file->ref))
		release(file);
}

bool file_readable(const struct file *file)
{
	int mode = file->flags & (O_ACCMODE | O_PATH);

	return mode == O_RDONLY || mode == O_RDWR;
}

bool file_writable(const struct file *file)
{
	int mode = file->flags & (O_ACCMODE | O_PATH);

	return mode == O_WRONLY || mode == O_RDWR;
}

static int begin_transfer(struct file *file, struct io *io, const off_t *offset, bool permitted)
{
	off_t end;

	if (offset && !file->ops->seek)
		return -ESPIPE;
	if (!permitted)
		return -EBADF;
	io->offset = offset ? *offset : file->position;
	io->positional = offset != NULL;
	io->nonblocking |= (file->flags & O_NONBLOCK) != 0;
	return io->offset < 0 || ADD_OVERFLOWS(io->offset, io->remaining, &end) ? -EINVAL : 0;
}

static void end_transfer(struct file *file, const struct io *io, const off_t *offset,
			 uint32_t event)
{
	if (!offset && file->ops->seek)
		file->position = io->offset;
	if (file->notifies)
		notify_dentry(file->path.dentry, event);
}

ssize_t file_read(struct file *file, struct io *io, const off_t *offset)
{
	TRY(begin_transfer(file, io, offset, file_readable(file)));
	if (unlikely(!file->ops->read))
		return S_ISDIR(file->inode->mode) ? -EISDIR : -EINVAL;
	ssize_t moved = TRY(file->ops->read(file, io));

	if (moved > 0)
		end_transfer(file, io, offset, IN_ACCESS);
	if (S_ISREG(file->inode->mode) && !(file->flags & O_NOATIME))
		path_mark_accessed(&file->path);
	return moved;
}

/* How many bytes RLIMIT_FSIZE lets this write move. */
static ssize_t room_under_size_limit(struct file *file, const struct io *io)
{
	struct caller *caller = io->caller;
	uint64_t limit = caller ? caller->ops->limit(caller, RLIMIT_FSIZE) : RLIM_INFINITY;

	if (likely(limit == RLIM_INFINITY))
		return (ssize_t)io->remaining;
	if (io->append)
		TRY(dentry_refresh(file->path.dentry, caller));
	uint64_t start = io->append ? file->inode->size : io->offset;
	if (start >= limit) {
		caller->ops->raise(caller, SIGXFSZ);
		return -EFBIG;
	}
	return (ssize_t)MIN(io->remaining, limit - start);
}

MAY_BLOCK static ssize_t write_stored_file(struct file *file, struct io *io)
{
	if (io->remaining == 0)
		return 0;
	size_t withheld = io->remaining - TRY(room_under_size_limit(file, io));
	if (unlikely((file->inode->mode & (S_ISUID | S_ISGID)) ||
		     !file->inode->lacks_capabilities) &&
	    io->caller)
		TRY(path_drop_privileges(&file->path, io->caller));

	AUTO(growth) struct growth growth = {0};
	if (unlikely(file->inode->fs->growth))
		TRY(growth_begin(&growth, file->inode,
				 (io->append ? file->inode->size : io->offset) + io->remaining -
					 withheld));

	io->remaining -= withheld;
	ssize_t moved = file->ops->write(file, io);
	io->remaining += withheld;
	if (moved > 0)
		observe_write(file);
	if (moved > 0 && (file->flags & O_DSYNC) && file->ops->sync)
		TRY(file->ops->sync(file, (file->flags & O_SYNC) != O_SYNC));
	return moved;
}

ssize_t file_write(struct file *file, struct io *io, const off_t *offset)
{
	TRY(begin_transfer(file, io, offset, file_writable(file)));
	if (unlikely(!file->ops->write))
		return -EINVAL;
	io->append |= (file->flags & O_APPEND) != 0;
	/* The files of /proc are regular too, but hold no data and cannot be mapped. */
	bool stored = S_ISREG(file->inode->mode) && file->ops->map;
	ssize_t moved = stored ? write_stored_file(file, io) : file->ops->write(file, io);

	if (moved > 0)
		end_transfer(file, io, offset, IN_MODIFY);
	return moved;
}

unsigned file_poll(struct file *file, struct caller *caller)
{
	return file->ops->poll ? file->ops->poll(file, caller) : ALWAYS_READY;
}

off_t file_seek(struct file *file, off_t offset, int whence)
{
	if (whence < SEEK_SET || whence > SEEK_HOLE)
		return -EINVAL;
	/* On a file that only carries events, such as an eventfd, Linux lets a seek do nothing. */
	if (!file->ops->seek)
		return file->inode == file->inode->fs->vfs->shared_anonymous_inode ? 0 : -ESPIPE;
	file->position = TRY(file->ops->seek(file, offset, whence));
	return file->position;
}

off_t file_seek_within(struct file *file, off_t offset, int whence, off_t size)
{
	off_t base = 0;
	off_t position;

	if (whence == SEEK_DATA || whence == SEEK_HOLE) {
		if (offset < 0 || offset >= size)
			return -ENXIO;
		if (whence == SEEK_HOLE)
			offset = size;
	} else if (whence != SEEK_SET) {
		base = whence == SEEK_CUR ? file->position : size;
	}
	if (ADD_OVERFLOWS(base, offset, &position) || position < 0)
		return -EINVAL;
	file->position = position;
	return position;
}
