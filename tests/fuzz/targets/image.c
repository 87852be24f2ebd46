/* A stored image. All that can be reached in it is listed and read, as a guest would. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/host_fd.h"
#include "base/host_io.h"
#include "support/input.h"
#include "vfs/files/directory.h"
#include "vfs/files/open.h"
#include "vfs/imagefs/imagefs.h"
#include "vfs/vfs.h"

/* A directory may hold itself. */
#define MAX_FILES 48

struct search {
	struct dir_emitter emitter;
	struct dentry *directory; /* that is being listed */
	struct dentry *found[MAX_FILES];
	size_t count;
};

static bool look_up(struct dir_emitter *emitter, const struct dir_entry *entry)
{
	struct search *search = CONTAINER_OF(emitter, struct search, emitter);
	struct lookup_hint hint = {.rest = "", .open_flags = NOT_OPENING};
	struct name name = {entry->name, entry->name_length};
	AUTO(dentry) struct dentry *child = NULL;

	ASSERT(name.length > 0 && name.length <= NAME_MAX);
	ASSERT(!memchr(name.text, '/', name.length) && !memchr(name.text, '\0', name.length));
	ASSERT(entry->next_position > emitter->position);
	if (search->count == MAX_FILES)
		return false;
	if (dentry_lookup(search->directory, name, &hint, &child) == 0 && child->inode)
		search->found[search->count++] = TAKE(child);
	return true;
}

static void read_attributes(struct dentry *dentry)
{
	const struct inode_ops *ops = dentry->inode->ops;
	char names[300], value[16];
	ssize_t length = ops->list_xattrs(dentry, names, sizeof(names));

	ASSERT(length <= (ssize_t)sizeof(names));
	for (ssize_t at = 0; at < length; at += (ssize_t)strlen(names + at) + 1)
		ASSERT(ops->get_xattr(dentry, names + at, value, sizeof(value)) != -ENODATA);
}

static void read_bytes(struct file *file)
{
	char bytes[100];
	struct io io = io_for_buffer(NULL, bytes, sizeof(bytes));
	off_t size = file->inode->size, start = MAX(size - 10, 0);
	AUTO(host_fd) struct host_fd *backing = NULL;

	/* What follows it in the image is another file's. */
	ASSERT(file_read(file, &io, &start) <= size - start);
	ASSERT(file_seek(file, 0, SEEK_DATA) <= size && file_seek(file, 0, SEEK_HOLE) <= size);
	ASSERT(file->ops->map(file, PROT_READ, false, &backing) == 0);
}

static void visit(struct search *search, const struct path *path)
{
	const struct inode *inode = path_inode(path);
	AUTO(file) struct file *file = NULL;

	read_attributes(path->dentry);
	if (S_ISLNK(inode->mode))
		ASSERT(strlen(inode->link_target) == (size_t)inode->size);
	if (!S_ISREG(inode->mode) && !S_ISDIR(inode->mode))
		return;
	ASSERT(vfs_open_unchecked(NULL, path, O_RDONLY, &file) == 0);
	search->directory = path->dentry;
	search->emitter = (struct dir_emitter){look_up, .position = FIRST_ENTRY_POSITION};
	if (S_ISDIR(inode->mode))
		file->ops->read_dir(file, &search->emitter);
	else
		read_bytes(file);
}

static void read_image(struct vfs *vfs, int fd)
{
	AUTO(filesystem) struct filesystem *fs = NULL;
	AUTO(mount) struct mount *mount = NULL;
	struct search search = {.count = 1};

	if (imagefs_create(vfs, fd, &fs) < 0)
		return;
	ASSERT(mount_create(fs->root, "image", 0, &mount) == 0);
	search.found[0] = dentry_get(fs->root);
	for (size_t i = 0; i < search.count; i++)
		visit(&search, &(struct path){mount, search.found[i]});
	for (size_t i = 0; i < search.count; i++)
		dentry_put(search.found[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("image", 0);
	struct vfs *vfs;

	ASSERT(host_write_all(fd, data, size) == 0 && vfs_create(&vfs) == 0);
	read_image(vfs, fd);
	vfs_destroy(vfs);
	ASSERT(heap_in_use() == 0);
	return 0;
}
