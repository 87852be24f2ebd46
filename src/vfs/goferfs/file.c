/* Regular files. Their data goes straight to and from the host's descriptor. */
#include <fcntl.h>
#include <sys/uio.h>

#include "base/heap.h"
#include "base/loop.h"
#include "base/saving/layout.h"
#include "vfs/events/notify.h"
#include "vfs/goferfs/changes.h"
#include "vfs/observer.h"

/* An append of up to this much is one write on the host. */
#define APPEND_BYTES MIB

static bool guest_watches(const struct dentry *dentry)
{
	return inode_watched(dentry->inode) ||
	       (dentry->parent && inode_watched(dentry->parent->inode));
}

/*
 * The VFS tells a guest's watchers of the guest's writes, so the host's echo must not reach them.
 * With no watcher it can stay in the queue, where it only ages the file's attributes.
 */
static void skip_echo(struct dentry *dentry, uint32_t mask)
{
	struct gofer_inode *inode = gofer_inode_of(dentry->inode);

	inode->freshness = MAX(inode->freshness, DATA_CHANGED);
	/* Another mount may show the same file. */
	loop_note_input();
	gofer_deferred_outdate();
	if (guest_watches(dentry))
		changes_skip_own(dentry->fs, &(struct own_change){dentry, mask}, 1);
}

static ssize_t read_file(struct file *file, struct io *io)
{
	return io_read_host_file(io, gofer_inode_of(file->inode)->readable->number);
}

/* The host finds the end, so that what its own processes append meanwhile is not overwritten. */
static ssize_t append(struct io *io, int fd)
{
	size_t size = MIN(io->remaining, APPEND_BYTES);
	AUTO(heap) void *buffer = heap_alloc_uninitialized(size);
	ssize_t total = 0;

	if (!buffer)
		return -ENOMEM;
	while (io->remaining > 0) {
		ssize_t taken = io_take(io, buffer, MIN(io->remaining, size));
		if (taken < 0)
			return total > 0 ? total : taken;

		ssize_t written = host_result(
			pwritev2(fd, &(struct iovec){buffer, taken}, 1, -1, RWF_APPEND));
		io_rewind(io, taken - MAX(written, 0));
		if (written <= 0)
			return total > 0 ? total : written;
		total += written;
		io->offset = lseek(fd, 0, SEEK_CUR);
	}
	return total;
}

static ssize_t write_file(struct file *file, struct io *io)
{
	int fd = gofer_inode_of(file->inode)->writable->number;
	ssize_t result = io->append ? append(io, fd) : io_write_host_file(io, fd);

	if (result > 0)
		file->inode->size = MAX(file->inode->size, io->offset);
	skip_echo(file->path.dentry, IN_MODIFY);
	return result;
}

static off_t seek(struct file *file, off_t offset, int whence)
{
	struct gofer_inode *inode = gofer_inode_of(file->inode);
	struct host_fd *fd = inode->readable ? inode->readable : inode->writable;

	if (whence == SEEK_SET || whence == SEEK_CUR || !fd)
		return file_seek_within(file, offset, whence, file->inode->size);
	/* The host descriptor's position means nothing between calls. */
	file->position = TRY(host_result(lseek(fd->number, offset, whence)));
	return file->position;
}

static int map(struct file *file, int prot, bool writes_through, struct host_fd **backing)
{
	struct gofer_inode *inode = gofer_inode_of(file->inode);

	/* A file that is open for both has one descriptor for both, and keeps it. */
	if (!inode->readable)
		return -EACCES;
	*backing = host_fd_get(inode->readable);
	return 0;
}

static int backing_number(struct file *file, uint64_t *start)
{
	const struct host_fd *fd = gofer_inode_of(file->inode)->readable;

	return fd ? fd->number : -1;
}

int goferfs_sync_dentry(struct dentry *dentry, uint32_t flags)
{
	struct goferfs *fs = goferfs_of(dentry->fs);
	AUTO(gofer_call) struct gofer_call call = goferfs_call_for(GOFER_SYNC, NULL, 0);

	if (fs->base.read_only)
		return 0;
	call.request.flags = flags;
	call.request.position = gofer_client_new_ticket(fs->cache->client);

	int result = goferfs_call(dentry, &call);
	if (result < 0)
		return result == -ENOENT && dentry->unlinked ? 0 : result;
	return gofer_client_await_sync(fs->cache->client, call.request.position);
}

int goferfs_sync(struct file *file, bool data_only)
{
	return goferfs_sync_dentry(file->path.dentry, data_only ? GOFER_DATA_ONLY : 0);
}

static int allocate(struct file *file, int mode, off_t offset, off_t length)
{
	int fd = gofer_inode_of(file->inode)->writable->number;
	int result = (int)host_result(fallocate(fd, mode, offset, length));

	skip_echo(file->path.dentry, IN_MODIFY);
	return result;
}

int goferfs_truncate(struct dentry *dentry, off_t size)
{
	struct gofer_inode *inode = gofer_inode_of(dentry->inode);

	TRY(goferfs_require_descriptor(dentry, O_WRONLY));

	int result = (int)host_result(ftruncate(inode->writable->number, size));
	if (result == 0)
		inode->base.size = size;
	goferfs_settle_descriptors(inode);
	skip_echo(dentry, IN_MODIFY | IN_CLOSE_WRITE);
	return result;
}

static void count_open(struct file *file, int change)
{
	struct gofer_inode *inode = gofer_inode_of(file->inode);

	inode->opens += change;
	if (file_writable(file))
		inode->opens_for_writing += change;
	goferfs_pin_handle(inode, inode->opens > 0);
	goferfs_settle_descriptors(inode);
}

static void release(struct file *file)
{
	bool was_writable = gofer_inode_of(file->inode)->writable;

	count_open(file, -1);
	if (was_writable)
		skip_echo(file->path.dentry, IN_CLOSE_WRITE);
}

static const struct file_ops regular_ops = {
	.read = read_file,
	.write = write_file,
	.seek = seek,
	.map = map,
	.backing_number = backing_number,
	.sync = goferfs_sync,
	.allocate = allocate,
	.release = release,
};

/*
 * A handle reaches the file whatever becomes of its name. If the gofer has none to spare, the file
 * still works for as long as it keeps that name, but cannot be locked.
 */
static int secure_handle(struct dentry *dentry)
{
	struct gofer_inode *inode = gofer_inode_of(dentry->inode);
	long result = goferfs_require_handle(dentry);

	if (inode->opens > 0 || (result != -ENOENT && result != -ESTALE))
		return 0;
	changes_doubt(dentry);
	goferfs_drop_descriptors(inode);
	return (int)result;
}

int goferfs_open_file(struct file *file, struct caller *caller)
{
	int access_mode = file->flags & O_ACCMODE;

	if (access_mode != O_ACCMODE)
		TRY(goferfs_descriptor_for_open(file->path.dentry, access_mode,
						deferral_of(caller)));
	if (goferfs_of(file->inode->fs)->shared)
		TRY(secure_handle(file->path.dentry));
	file->ops = &regular_ops;
	count_open(file, 1);
	/* The descriptor may be an old one, of a file that the host has written since. */
	goferfs_read_attributes(gofer_inode_of(file->inode));
	if (gofer_inode_of(file->inode)->flags & GOFER_MASKED)
		observe_refusal(FILE_READ_MASKED, file->path.dentry, NULL);
	return 0;
}

/* Snapshots. */

SAVED_SYMBOL(file, ops, gofer, &regular_ops);
