/* The regular files of tmpfs, and their seals. */
#include <fcntl.h>
#include <sys/mman.h>

#include "vfs/tmpfs/node.h"

#define WRITE_SEALS (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)
#define ALL_SEALS (F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | WRITE_SEALS)

static struct tmpfs_node *node_of(const struct file *file)
{
	return tmpfs_node_of(file->inode);
}

static int check_may_reach(const struct tmpfs_node *node, uint64_t end)
{
	return (node->seals & F_SEAL_GROW) && end > (uint64_t)node->inode.size ? -EPERM : 0;
}

int tmpfs_resize(struct tmpfs_node *node, off_t size)
{
	if ((node->seals & F_SEAL_SHRINK) && size < node->inode.size)
		return -EPERM;
	TRY(check_may_reach(node, size));
	return content_resize(&node->content, size);
}

static ssize_t regular_read(struct file *file, struct io *io)
{
	return content_read(&node_of(file)->content, io);
}

static ssize_t regular_write(struct file *file, struct io *io)
{
	struct tmpfs_node *node = node_of(file);
	uint64_t start = io->append ? node->inode.size : io->offset;

	if (node->seals & WRITE_SEALS)
		return -EPERM;
	TRY(check_may_reach(node, start + io->remaining));
	inode_mark_modified(&node->inode);
	return content_write(&node->content, io);
}

static struct content *regular_writable_content(struct file *file)
{
	struct tmpfs_node *node = node_of(file);

	return node->seals & (WRITE_SEALS | F_SEAL_GROW) ? NULL : &node->content;
}

static off_t regular_seek(struct file *file, off_t offset, int whence)
{
	return content_seek(&node_of(file)->content, file, offset, whence);
}

static int regular_allocate(struct file *file, int mode, off_t offset, off_t length)
{
	struct tmpfs_node *node = node_of(file);

	if (!(mode & FALLOC_FL_PUNCH_HOLE))
		TRY(check_may_reach(node, offset + length));
	else if (node->seals & WRITE_SEALS)
		return -EPERM;
	TRY(content_allocate(&node->content, mode, offset, length));
	inode_mark_modified(&node->inode);
	return 0;
}

static int regular_map(struct file *file, int prot, bool writes_through, struct host_fd **backing)
{
	struct tmpfs_node *node = node_of(file);
	bool sealed = writes_through && (node->seals & WRITE_SEALS);

	if (sealed && (prot & PROT_WRITE))
		return -EPERM;
	TRY(content_map(&node->content, writes_through, backing));
	if (writes_through && (prot & PROT_WRITE))
		inode_mark_modified(&node->inode);
	return sealed ? MAP_NEVER_WRITABLE : 0;
}

static void regular_count_mappings(struct file *file, int change)
{
	node_of(file)->writable_mappings += change;
}

static void regular_release(struct file *file)
{
	content_file_closed(&node_of(file)->content);
}

const struct file_ops tmpfs_regular_ops = {
	.read = regular_read,
	.write = regular_write,
	.writable_content = regular_writable_content,
	.seek = regular_seek,
	.allocate = regular_allocate,
	.map = regular_map,
	.count_writable_mappings = regular_count_mappings,
	.release = regular_release,
};

bool tmpfs_file_is_in_memory(const struct file *file)
{
	return file->ops == &tmpfs_regular_ops && !node_of(file)->content.is_on_disk;
}

int tmpfs_get_seals(struct file *file)
{
	return file->ops == &tmpfs_regular_ops ? (int)node_of(file)->seals : -EINVAL;
}

int tmpfs_add_seals(struct file *file, unsigned seals)
{
	if (!file_writable(file))
		return -EPERM;
	if ((seals & ~ALL_SEALS) || file->ops != &tmpfs_regular_ops)
		return -EINVAL;
	struct tmpfs_node *node = node_of(file);

	if (node->seals & F_SEAL_SEAL)
		return -EPERM;
	if ((seals & ~node->seals & F_SEAL_WRITE) && node->writable_mappings > 0)
		return -EBUSY;
	node->seals |= seals;
	return 0;
}
