#include "vfs/imagefs/imagefs.h"

#include <string.h>

#include "base/erofs.h"
#include "base/heap.h"
#include "base/saving/layout.h"
#include "vfs/files/directory.h"
#include "vfs/tree/dentry.h"

#define SECTOR_BYTES 512

struct imagefs {
	struct filesystem base;
	struct host_fd *host;
	struct erofs image;
	struct hash_table inodes; /* those that are alive, by number */
};

struct image_inode {
	struct inode base;
	struct hash_node node;
	struct erofs_file stored;
	char link_target[];
};

static struct imagefs *imagefs_of(const struct filesystem *fs)
{
	return CONTAINER_OF(fs, struct imagefs, base);
}

static const struct erofs *image_of(const struct inode *inode)
{
	return &imagefs_of(inode->fs)->image;
}

static const struct erofs_file *stored_of(const struct inode *inode)
{
	return &CONTAINER_OF(inode, struct image_inode, base)->stored;
}

/* Regular files. */

static ssize_t read_file(struct file *file, struct io *io)
{
	const struct erofs_file *stored = stored_of(file->inode);

	if ((uint64_t)io->offset >= stored->size)
		return 0;

	size_t past_end = io->remaining - MIN(io->remaining, stored->size - io->offset);
	io->remaining -= past_end;
	io->offset += (off_t)stored->start;

	ssize_t result = io_read_host_file(io, image_of(file->inode)->fd);
	io->offset -= (off_t)stored->start;
	io->remaining += past_end;
	return result;
}

/* A file's holes are holes of the image. */
static off_t seek(struct file *file, off_t offset, int whence)
{
	off_t start = (off_t)stored_of(file->inode)->start, size = file->inode->size;

	if ((whence != SEEK_DATA && whence != SEEK_HOLE) || offset < 0 || offset >= size)
		return file_seek_within(file, offset, whence, size);

	off_t found =
		TRY(host_result(lseek(image_of(file->inode)->fd, start + offset, whence))) - start;
	if (whence == SEEK_DATA && found >= size)
		return -ENXIO;
	return file_seek_within(file, MIN(found, size), SEEK_SET, size);
}

static int map(struct file *file, int prot, bool writes_through, struct host_fd **backing)
{
	const struct erofs_file *stored = stored_of(file->inode);

	*backing = host_fd_part(imagefs_of(file->inode->fs)->host, stored->start,
				ALIGN_UP(stored->size, PAGE_BYTES));
	return *backing ? 0 : -ENOMEM;
}

static int backing_number(struct file *file, uint64_t *start)
{
	*start = stored_of(file->inode)->start;
	return image_of(file->inode)->fd;
}

static const struct file_ops regular_ops = {
	.read = read_file,
	.seek = seek,
	.map = map,
	.backing_number = backing_number,
};

/* Directories. */

static int emit(void *emitter, const struct erofs_entry *entry)
{
	return !dir_emit(emitter,
			 &(struct dir_entry){
				 .name = entry->name,
				 .name_length = entry->name_length,
				 .inode_number = entry->number,
				 .type = IFTODT(entry->type),
				 .next_position = FIRST_ENTRY_POSITION + entry->next_position,
			 });
}

static int read_dir(struct file *file, struct dir_emitter *emitter)
{
	if (dir_emit_dots(emitter, file))
		TRY(erofs_list(image_of(file->inode), stored_of(file->inode),
			       emitter->position - FIRST_ENTRY_POSITION, emit, emitter));
	return 0;
}

static const struct file_ops directory_ops = {.read_dir = read_dir, .seek = file_seek_directory};

/* Extended attributes. */

struct xattr_query {
	const char *name; /* NULL for the list of names */
	char *out;
	size_t room, size;
};

static int answer(struct xattr_query *query, const void *bytes, size_t size)
{
	if (query->room > 0 && size > query->room - query->size)
		return -ERANGE;
	if (query->room > 0)
		memcpy(query->out + query->size, bytes, size);
	query->size += size;
	return 0;
}

static int visit_xattr(void *context, const char *name, const void *value, size_t size)
{
	struct xattr_query *query = context;

	if (!query->name)
		return answer(query, name, strlen(name) + 1);
	return strcmp(name, query->name) == 0 ? answer(query, value, size) ?: 1 : 0;
}

static ssize_t get_xattr(struct dentry *dentry, const char *name, void *value, size_t size)
{
	struct xattr_query query = {name, value, size};
	bool found = TRY(erofs_list_xattrs(image_of(dentry->inode), stored_of(dentry->inode),
					   visit_xattr, &query));

	return found ? (ssize_t)query.size : -ENODATA;
}

static ssize_t list_xattrs(struct dentry *dentry, char *names, size_t size)
{
	struct xattr_query query = {NULL, names, size};

	TRY(erofs_list_xattrs(image_of(dentry->inode), stored_of(dentry->inode), visit_xattr,
			      &query));
	return (ssize_t)query.size;
}

/* Inodes. */

static int find_inode(struct imagefs *fs, uint64_t number, struct inode **found);

static bool is_above(uint64_t number, const struct dentry *dentry)
{
	while ((dentry = dentry->parent)) {
		if (dentry->inode->number == number)
			return true;
	}
	return false;
}

static int lookup(struct dentry *child, const struct lookup_hint *hint)
{
	const struct inode *directory = child->parent->inode;
	struct inode *inode;
	uint64_t number;

	if (!TRY(erofs_find(image_of(directory), stored_of(directory), child->name,
			    child->name_length, &number)))
		return 0;
	/* A damaged image may have a directory within itself, and a search would then never end. */
	if (is_above(number, child))
		return -ELOOP;
	TRY(find_inode(imagefs_of(child->fs), number, &inode));
	dentry_set_inode(child, inode);
	return 0;
}

static int open_inode(struct file *file, struct caller *caller)
{
	file->ops = S_ISDIR(file->inode->mode) ? &directory_ops : &regular_ops;
	return 0;
}

static void destroy_inode(struct inode *base)
{
	struct image_inode *inode = CONTAINER_OF(base, struct image_inode, base);

	hash_remove(&imagefs_of(base->fs)->inodes, &inode->node);
	heap_free(inode);
}

static const struct inode_ops image_inode_ops = {
	.lookup = lookup,
	.open = open_inode,
	.get_xattr = get_xattr,
	.list_xattrs = list_xattrs,
	.destroy = destroy_inode,
};

static void take_attributes(struct inode *inode, const struct erofs_file *stored)
{
	inode->uid = stored->uid;
	inode->gid = stored->gid;
	inode->links = stored->links;
	inode->device = stored->device;
	inode->size = (off_t)stored->size;
	inode->blocks = ALIGN_UP(stored->size, PAGE_BYTES) / SECTOR_BYTES;
	inode->atime = inode->mtime = inode->ctime = stored->mtime;
	inode->birth_time = (struct timespec){0};
}

/* A damaged image may give a directory two names. Each gets an inode, so it stays a tree. */
static int find_inode(struct imagefs *fs, uint64_t number, struct inode **found)
{
	uint64_t hash = hash_pair(number, 0);
	struct erofs_file stored;

	HASH_EACH_MATCH(alive, &fs->inodes, hash, struct image_inode, node) {
		if (alive->base.number == number && !S_ISDIR(alive->base.mode)) {
			*found = inode_get(&alive->base);
			return 0;
		}
	}
	TRY(erofs_read_file(&fs->image, number, &stored));

	bool is_link = S_ISLNK(stored.mode);
	AUTO(heap)
	struct image_inode *inode = heap_alloc(sizeof(*inode) + (is_link ? stored.size + 1 : 0));
	if (!inode)
		return -ENOMEM;
	if (is_link)
		TRY(erofs_read_link(&fs->image, &stored, inode->link_target));
	inode_init(&inode->base, &fs->base, &image_inode_ops, stored.mode, number);
	take_attributes(&inode->base, &stored);
	inode->base.link_target = is_link ? inode->link_target : NULL;
	inode->stored = stored;
	hash_insert(&fs->inodes, &inode->node, hash);
	*found = &TAKE(inode)->base;
	return 0;
}

static void destroy(struct filesystem *base)
{
	host_fd_put(imagefs_of(base)->host);
	heap_free(imagefs_of(base));
}

static const struct filesystem_ops imagefs_ops = {
	.type_name = "erofs",
	.magic = EROFS_MAGIC,
	.destroy = destroy,
};

int imagefs_create(struct vfs *vfs, int fd, struct filesystem **created)
{
	AUTO(host_fd) struct host_fd *host = host_fd_adopt(fd);
	struct imagefs *fs = host ? NEW(struct imagefs) : NULL;
	struct inode *root;

	if (!fs)
		return -ENOMEM;
	fs->host = TAKE(host);
	filesystem_init(&fs->base, vfs, &imagefs_ops);
	fs->base.read_only = true;
	fs->base.changes = CHANGED_BY_GUESTS;

	AUTO(filesystem) struct filesystem *owned = &fs->base;
	TRY(erofs_open(&fs->image, fd));
	TRY(find_inode(fs, fs->image.root, &root));
	TRY(filesystem_set_root(owned, root));
	*created = TAKE(owned);
	return 0;
}

/* Snapshots. */

int imagefs_restore(struct filesystem *base, int fd)
{
	AUTO(host_fd) struct host_fd *host = host_fd_adopt(fd);
	struct imagefs *fs = imagefs_of(base);
	struct erofs image = {.fd = -1};

	if (!host || base->ops != &imagefs_ops || fs->host)
		return host ? -EINVAL : -ENOMEM;
	if (fd >= 0 && (erofs_open(&image, fd) < 0 || image.size != fs->image.size ||
			image.inode_table != fs->image.inode_table || image.root != fs->image.root))
		return -EINVAL;
	fs->image.fd = fd;
	fs->host = TAKE(host);
	return 0;
}

static size_t count_target_bytes(const void *object)
{
	const struct inode *inode = object;

	return S_ISLNK(inode->mode) ? (size_t)inode->size + 1 : 0;
}

static int find_link_target(const struct saving_event *event)
{
	struct image_inode *inode = event->object;

	if (S_ISLNK(inode->base.mode))
		inode->base.link_target = inode->link_target;
	return 0;
}

static uint64_t inode_hash(const void *inode)
{
	return hash_pair(((const struct inode *)inode)->number, 0);
}

static int require_image(const struct saving_event *event)
{
	return saved_require(((struct imagefs *)event->object)->host);
}

LAYOUT(image_inode, struct image_inode, PART(base, inode),
       TAIL(link_target, PLAIN, .count = count_target_bytes), PLAIN(stored), LINKS(node),
       HOOK(LOADED, find_link_target));
LAYOUT(imagefs, struct imagefs, PART(base, filesystem), HASH(inodes, image_inode, node, inode_hash),
       PLAIN(image.size, image.inode_table, image.root), REBUILT(host, image.fd),
       HOOK(FILES, require_image));
SAVED_SYMBOL(filesystem, ops, image, &imagefs_ops, imagefs);
SAVED_SYMBOL(inode, ops, image, &image_inode_ops, image_inode);
SAVED_SYMBOL(file, ops, image, &regular_ops);
SAVED_SYMBOL(file, ops, image_directory, &directory_ops);
