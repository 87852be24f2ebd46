/* Making files in the upper layer of a union, and copying lower ones there. */
#include <fcntl.h>
#include <linux/limits.h>
#include <stdio.h>
#include <string.h>

#include "base/random.h"
#include "vfs/files/copy_data.h"
#include "vfs/files/open.h"
#include "vfs/inodes/attributes.h"
#include "vfs/inodes/xattr.h"
#include "vfs/tree/names.h"
#include "vfs/unionfs/internal.h"
#include "vfs/vfs.h"

struct temporary temporary_in(struct filesystem *fs)
{
	struct temporary temporary = {fs};

	snprintf(temporary.name, sizeof(temporary.name), "#%lx", random_u64());
	return temporary;
}

void temporary_cleanup(struct temporary *temporary)
{
	struct unionfs *own = unionfs_of(temporary->fs);
	AUTO(path) struct path left = {0};

	if (union_find_in(&own->base, &own->work, temporary->name, &left) < 0 || !left.dentry)
		return;
	if (!S_ISDIR(path_inode(&left)->mode))
		vfs_unlink(&own->mounter, &own->work, temporary->name);
	else if (union_clear_whiteouts(&own->base, &left) == 0)
		vfs_rmdir(&own->mounter, &own->work, temporary->name);
}

int union_make_in(struct caller *caller, const struct path *directory, const char *name,
		  const struct new_inode *spec, struct path *made)
{
	if (S_ISDIR(spec->mode))
		TRY(vfs_mkdir(caller, directory, name, spec->mode));
	else if (S_ISLNK(spec->mode))
		TRY(vfs_symlink(caller, spec->link_target, directory, name));
	else
		TRY(vfs_mknod(caller, directory, name, spec->mode, spec->device, NULL));
	return path_lookup(caller, directory, name, 0, made);
}

int union_open_in(const struct filesystem *fs, const struct path *path, int flags,
		  struct file **opened)
{
	return vfs_open_path(union_mounter(fs), path, flags | O_NONBLOCK, opened);
}

BLOCKING_RULED_OUT static ssize_t write_to_file(void *file, struct io *data)
{
	off_t offset = data->offset;

	return file_write(file, data, &offset);
}

BLOCKING_RULED_OUT static int copy_data(struct filesystem *fs, const struct path *from,
					const struct path *to, off_t limit)
{
	AUTO(file) struct file *source = NULL;
	AUTO(file) struct file *copy = NULL;

	TRY(union_open_in(fs, from, O_RDONLY, &source));
	TRY(union_open_in(fs, to, O_WRONLY, &copy));
	limit = MIN(limit, source->inode->size);
	TRY(file_copy_data(source, union_mounter(fs), 0, limit, write_to_file, copy));
	return file_truncate(copy, union_mounter(fs), limit);
}

static int copy_xattrs(struct filesystem *fs, const struct path *from, const struct path *to)
{
	AUTO(heap) char *names = heap_alloc_uninitialized(XATTR_LIST_MAX);
	AUTO(heap) char *value = heap_alloc_uninitialized(XATTR_SIZE_MAX);
	struct caller *mounter = union_mounter(fs);

	if (!names || !value)
		return -ENOMEM;

	ssize_t length = vfs_list_xattrs(mounter, from, names, XATTR_LIST_MAX);
	if (length < 0)
		return length == -EOPNOTSUPP ? 0 : (int)length;
	for (const char *name = names; name < names + length; name += strlen(name) + 1) {
		if (union_is_mark(fs, name))
			continue;

		int size = TRY((int)vfs_get_xattr(mounter, from, name, value, XATTR_SIZE_MAX));
		int result = vfs_set_xattr(mounter, to, name, value, size, 0);
		/* A layer may lack attributes, but then a file that is guarded by one must stay
		 * below. */
		if (result < 0 &&
		    (result != -EOPNOTSUPP || strncmp(name, "user.", strlen("user.")) != 0))
			return result;
	}
	return 0;
}

static int restore_times(struct caller *mounter, const struct path *path, const struct inode *model)
{
	return vfs_set_times(mounter, path, (const struct timespec[]){model->atime, model->mtime});
}

/* In this order, since a write or a change of owner clears set-id bits and capabilities. */
static int fill_copy(struct filesystem *fs, const struct path *lower, const struct path *copy,
		     off_t bytes)
{
	struct caller *mounter = union_mounter(fs);
	const struct inode *model = path_inode(lower);

	if (S_ISREG(model->mode) && bytes > 0)
		TRY(copy_data(fs, lower, copy, bytes));
	if (path_inode(copy)->uid != model->uid || path_inode(copy)->gid != model->gid)
		TRY(vfs_chown(mounter, copy, uid_shown(mounter->creds, model->uid),
			      gid_shown(mounter->creds, model->gid)));
	TRY(copy_xattrs(fs, lower, copy));
	if (!S_ISLNK(model->mode))
		TRY(vfs_chmod(mounter, copy, model->mode));
	return restore_times(mounter, copy, model);
}

/* The directory has not changed as the union shows it, so it keeps its times. */
static int put_in_place(struct unionfs *own, const char *temporary_name,
			const struct dentry *dentry)
{
	const struct path *directory = &union_inode_of(dentry->parent->inode)->upper;
	struct inode before = {.atime = path_inode(directory)->atime,
			       .mtime = path_inode(directory)->mtime};

	TRY(vfs_rename(&own->mounter, &own->work, temporary_name, directory, dentry->name, 0));
	restore_times(&own->mounter, directory, &before);
	return 0;
}

static int copy_one(struct dentry *dentry, off_t bytes)
{
	struct unionfs *own = unionfs_of(dentry->fs);
	struct union_inode *node = union_inode_of(dentry->inode);
	const struct path *lower = &node->lowers[0];
	const struct inode *model = path_inode(lower);
	AUTO(temporary) struct temporary temporary = temporary_in(dentry->fs);
	AUTO(text) struct text target = {0};
	AUTO(path) struct path copy = {0};

	TRY(dentry_refresh(lower->dentry, NULL));
	if (!ids_are_mapped(own->mounter.creds, model->uid, model->gid))
		return -EOVERFLOW;
	if (S_ISLNK(model->mode))
		TRY(dentry_read_link(lower->dentry, &own->mounter, &target));

	struct new_inode spec = {.mode = (model->mode & S_IFMT) | S_IRWXU,
				 .device = model->device,
				 .link_target = text_string(&target)};
	TRY(union_make_in(&own->mounter, &own->work, temporary.name, &spec, &copy));
	TRY(fill_copy(dentry->fs, lower, &copy, bytes));
	/* A file that has lost its name can still be changed through a descriptor. */
	if (!dentry->unlinked)
		TRY(put_in_place(own, temporary.name, dentry));
	node->upper = (struct path){copy.mount, dentry_get(copy.dentry)};
	dentry->fs->vfs->moved_backings += node->lower_is_mapped;
	union_take_attributes(dentry->inode);
	return 0;
}

static bool has_upper(const struct dentry *dentry)
{
	return union_inode_of(dentry->inode)->upper.dentry != NULL;
}

int union_copy_up(struct dentry *dentry, off_t bytes)
{
	if (!unionfs_of(dentry->fs)->work.dentry)
		return -EROFS;
	while (!has_upper(dentry)) {
		struct dentry *highest = dentry;

		while (!highest->unlinked && !has_upper(highest->parent))
			highest = highest->parent;
		TRY(copy_one(highest, bytes));
	}
	return 0;
}
