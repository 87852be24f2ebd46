/* Regular files. Data comes up at the first write, not at open: many files are opened and never
 * written. */
#include <fcntl.h>
#include <string.h>

#include "base/fiber.h"
#include "base/heap.h"
#include "base/saving/layout.h"
#include "vfs/files/copy_data.h"
#include "vfs/goferfs/goferfs.h"
#include "vfs/overlay/internal.h"
#include "vfs/vfs.h"

#define WHOLE_FILE INT64_MAX
/* A file that the host changes while it is copied is copied again, but not for ever. */
#define COPY_ATTEMPTS 3
/* A large file is copied this much at a time, and other threads run in between. */
#define TURN_BYTES ((off_t)(256 * KIB))

/* Made before the inode is touched, so that others go on seeing the lower file meanwhile. */
struct early_copy {
	struct inode stand_in;
	struct content content;
	struct file_version version;
};

static ssize_t write_content(void *content, struct io *data)
{
	return content_write(content, data);
}

static int copy_data(struct content *content, struct file *lower, off_t start, off_t limit)
{
	return file_copy_data(lower, NULL, start, limit, write_content, content);
}

static void discard_copy(struct overlay_inode *inode)
{
	content_destroy(&inode->content);
	content_init(&inode->content, &inode->base, overlay_of(inode->base.fs)->budget);
}

/* Returns whether there is one, and it is still of the lower file as that is now. */
static bool take_early_copy(struct overlay_inode *inode, const struct file_version *now)
{
	struct early_copy *copy = TAKE(inode->early_copy);

	if (!copy || copy->version.number != now->number || copy->version.size != now->size ||
	    copy->version.changed != now->changed)
		return false;
	inode->content = copy->content;
	inode->content.inode = &inode->base;
	inode->base.blocks = copy->stand_in.blocks;
	content_init(&copy->content, &copy->stand_in, copy->content.budget);
	return true;
}

/* The size is taken from the descriptor that gives the bytes, before and after. */
static int copy_one_version(struct overlay_inode *inode, off_t wanted)
{
	AUTO(file) struct file *lower = NULL;

	TRY(overlay_open_lower(inode, NULL, &lower));
	for (int attempt = 1;; attempt++) {
		struct file_version before = file_version_now(lower->inode);

		overlay_take_attributes(inode);
		origin_note_copy(inode, wanted);
		inode->base.blocks = 0;
		if (!take_early_copy(inode, &before))
			TRY(copy_data(&inode->content, lower, 0, MIN(wanted, inode->base.size)));
		TRY(dentry_refresh(lower->path.dentry, NULL));

		struct file_version after = file_version_now(lower->inode);
		if (after.size == before.size && after.changed == before.changed)
			return 0;
		if (attempt == COPY_ATTEMPTS)
			return content_resize(&inode->content, (off_t)MIN(before.size, after.size));
		discard_copy(inode);
	}
}

static int fill_content(struct overlay_inode *inode, off_t wanted)
{
	AUTO(host_fd) struct host_fd *backing = NULL;

	if (wanted > 0) {
		TRY(copy_one_version(inode, wanted));
	} else {
		origin_note_copy(inode, 0);
		inode->base.blocks = 0;
	}
	/* Mappings will move to it, and could not report a failure then. */
	return inode->lower_is_mapped ? content_map(&inode->content, false, &backing) : 0;
}

/* Gives the file content of its own: the first `wanted` bytes of the lower file. */
static int copy_up(struct overlay_inode *inode, off_t wanted)
{
	content_init(&inode->content, &inode->base, overlay_of(inode->base.fs)->budget);

	int result = fill_content(inode, wanted);
	if (result < 0) {
		discard_copy(inode);
		overlay_take_attributes(inode);
		return result;
	}
	inode->has_content = true;
	inode->base.fs->vfs->moved_backings += inode->lower_is_mapped;
	if (inode->lower_file)
		file_put(TAKE(inode->lower_file));
	if (inode->has_own_name)
		goferfs_hold(inode->lower, false);
	overlay_keep(inode);
	overlay_settle_relay(inode);
	return 0;
}

int overlay_copy_up(struct overlay_inode *inode)
{
	return copy_up(inode, WHOLE_FILE);
}

static int require_content(struct dentry *dentry, off_t wanted)
{
	struct overlay_inode *inode = overlay_inode_of(dentry->inode);

	if (inode->has_content)
		return 0;

	/* As on Linux, a file that has lost its name can still be written through a descriptor. */
	int result = overlay_pin(dentry);
	if (result < 0 && result != -ENOENT)
		return result;
	return copy_up(inode, wanted);
}

static int prepare_to_write(struct file *file)
{
	TRY(require_content(file->path.dentry, WHOLE_FILE));
	overlay_mark_changed(overlay_inode_of(file->inode));
	return 0;
}

MAY_BLOCK static int fill_in_turns(struct overlay_inode *inode, struct early_copy *copy)
{
	AUTO(file) struct file *lower = NULL;

	TRY(overlay_open_lower(inode, NULL, &lower));
	copy->version = file_version_now(lower->inode);

	off_t size = copy->stand_in.size = lower->inode->size;
	for (off_t at = 0; at < size && !inode->has_content; at += TURN_BYTES) {
		off_t data = lower->ops->seek(lower, at, SEEK_DATA);

		if (data == -ENXIO || data >= size)
			break;
		at = MAX(at, data);
		TRY(copy_data(&copy->content, lower, at, at + MIN(TURN_BYTES, size - at)));
		fiber_yield();
	}
	return 0;
}

/*
 * All of it must be copied, since the host may change the rest later, and the guest would then have
 * parts of two versions.
 */
MAY_BLOCK static int copy_up_in_turns(struct file *file)
{
	struct overlay_inode *inode = overlay_inode_of(file->inode);
	struct overlay *overlay = overlay_of(inode->base.fs);
	AUTO(mutex) struct mutex *held = mutex_lock(&overlay->copying);
	struct early_copy copy = {.stand_in.fs = inode->base.fs};

	if (inode->has_content)
		return 0;
	content_init(&copy.content, &copy.stand_in, overlay->budget);

	int result = fill_in_turns(inode, &copy);
	if (result == 0) {
		inode->early_copy = &copy;
		result = require_content(file->path.dentry, WHOLE_FILE);
		inode->early_copy = NULL;
	}
	content_destroy(&copy.content);
	return result;
}

int overlay_resize(struct dentry *dentry, off_t size)
{
	TRY(require_content(dentry, size));
	return content_resize(&overlay_inode_of(dentry->inode)->content, size);
}

void overlay_hold_lower(struct overlay_inode *inode)
{
	/* The lower file may go, so the copy that is at hand stays. */
	inode->content_is_applied = false;
	if (!inode->lower || inode->has_content || !overlay_of(inode->base.fs)->follows)
		return;
	inode->has_own_name = true;
	if (!goferfs_hold(inode->lower, true) && S_ISREG(inode->base.mode))
		overlay_copy_up(inode);
}

void overlay_drop_applied_content(struct overlay_inode *inode)
{
	if (!inode->content_is_applied || inode->changed || inode->opens > 0)
		return;
	content_destroy(&inode->content);
	inode->content = (struct content){0};
	inode->has_content = inode->content_is_applied = false;
	overlay_take_attributes(inode);
	overlay_settle_relay(inode);
}

/* The lower file is a regular one, which never blocks. */
BLOCKING_RULED_OUT static ssize_t read_file(struct file *file, struct io *io)
{
	struct overlay_inode *inode = overlay_inode_of(file->inode);

	if (inode->has_content)
		return content_read(&inode->content, io);
	return inode->lower_file->ops->read(inode->lower_file, io);
}

MAY_BLOCK static ssize_t write_file(struct file *file, struct io *io)
{
	struct overlay_inode *inode = overlay_inode_of(file->inode);

	if (io->remaining == 0)
		return 0;
	if (!inode->has_content && inode->base.size > 4 * TURN_BYTES && !io->buffer) {
		TRY(copy_up_in_turns(file));
		/* Another thread may have written through this open file meanwhile. */
		if (!io->positional)
			io->offset = file->position;
	}
	TRY(prepare_to_write(file));
	inode_mark_modified(file->inode);
	return content_write(&inode->content, io);
}

static struct content *writable_content(struct file *file)
{
	struct overlay_inode *inode = overlay_inode_of(file->inode);

	return inode->has_content ? &inode->content : NULL;
}

static off_t seek(struct file *file, off_t offset, int whence)
{
	struct overlay_inode *inode = overlay_inode_of(file->inode);

	if (inode->has_content)
		return content_seek(&inode->content, file, offset, whence);
	if (whence == SEEK_END)
		TRY(overlay_refresh(file->path.dentry, NULL));
	if (!inode->lower_file || (whence != SEEK_DATA && whence != SEEK_HOLE))
		return file_seek_within(file, offset, whence, file->inode->size);
	file->position = TRY(inode->lower_file->ops->seek(inode->lower_file, offset, whence));
	return file->position;
}

static int map(struct file *file, int prot, bool writes_through, struct host_fd **backing)
{
	struct overlay_inode *inode = overlay_inode_of(file->inode);

	if (writes_through)
		TRY(prepare_to_write(file));
	if (inode->has_content)
		return content_map(&inode->content, writes_through, backing);
	if (!inode->lower_file)
		return -EACCES;
	TRY(inode->lower_file->ops->map(inode->lower_file, prot, false, backing));
	inode->lower_is_mapped = true;
	return MAP_MAY_MOVE;
}

static int backing_number(struct file *file, uint64_t *start)
{
	struct file *lower = overlay_inode_of(file->inode)->lower_file;

	return lower && lower->ops->backing_number ? lower->ops->backing_number(lower, start) : -1;
}

static int allocate(struct file *file, int mode, off_t offset, off_t length)
{
	struct overlay_inode *inode = overlay_inode_of(file->inode);

	TRY(prepare_to_write(file));
	TRY(content_allocate(&inode->content, mode, offset, length));
	inode_mark_modified(file->inode);
	return 0;
}

static int sync_nothing(struct file *file, bool data_only)
{
	return 0;
}

static void release(struct file *file)
{
	struct overlay_inode *inode = overlay_inode_of(file->inode);

	if (inode->has_content)
		content_file_closed(&inode->content);
	if (--inode->opens > 0)
		return;
	inode->lower_is_mapped = false;
	if (inode->lower_file)
		file_put(TAKE(inode->lower_file));
	if (inode->base.links > 0)
		overlay_drop_applied_content(inode);
}

static const struct file_ops regular_ops = {
	.read = read_file,
	.write = write_file,
	.writable_content = writable_content,
	.seek = seek,
	.map = map,
	.backing_number = backing_number,
	.sync = sync_nothing,
	.allocate = allocate,
	.release = release,
};

/* A writer opens it too, so that the copy is of the file that it opened. */
static int open_lower_side(struct overlay_inode *inode, const struct file *file,
			   struct caller *caller)
{
	bool truncates = file->flags & O_TRUNC;
	int result = 0;

	if (inode->lower_file)
		result = dentry_refresh(inode->lower, caller);
	else if (file_readable(file) || !truncates)
		result = overlay_open_lower(inode, caller, &inode->lower_file);
	overlay_take_attributes(inode);
	if (!file_readable(file))
		return 0;
	if (result == 0 && !truncates)
		inode->last_read = file_version_now(inode->lower->inode);
	return result;
}

int overlay_open_file(struct file *file, struct caller *caller)
{
	struct overlay_inode *inode = overlay_inode_of(file->inode);

	if (!inode->has_content)
		TRY(open_lower_side(inode, file, caller));
	inode->opens++;
	file->ops = &regular_ops;
	return 0;
}

/* Snapshots. */

SAVED_SYMBOL(file, ops, overlay, &regular_ops);
