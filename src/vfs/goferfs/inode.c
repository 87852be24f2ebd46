/* One inode for each host file, and the operations that it gets. */
#include "base/heap.h"
#include "base/saving/layout.h"
#include "vfs/goferfs/changes.h"
#include "vfs/goferfs/locks.h"
#include "vfs/goferfs/twins.h"
#include "vfs/recall.h"

/*
 * An export may span several of the host's filesystems, and shows them as one. A tag tells their
 * numbers apart. It stays below 2^52, since JavaScript holds an inode number in a double.
 */
#define DEVICE_TAG_SHIFT 40
#define DEVICE_TAGS 4093

uint64_t goferfs_inode_number(const struct goferfs *fs, const struct gofer_attributes *attributes)
{
	uint64_t tag =
		attributes->device == fs->root_device ? 0 : 1 + attributes->device % DEVICE_TAGS;

	return attributes->number ^ tag << DEVICE_TAG_SHIFT;
}

bool goferfs_inode_is(const struct gofer_inode *inode, const struct gofer_attributes *attributes)
{
	return inode->host_number == attributes->number &&
	       inode->host_device == attributes->device && inode->host_birth == attributes->birth &&
	       (inode->base.mode & S_IFMT) == (attributes->mode & S_IFMT);
}

void goferfs_note_version(struct gofer_inode *inode, off_t size, struct timespec changed)
{
	if (inode->hashed && (inode->base.size != size || !same_time(inode->base.ctime, changed)))
		recall_inode(&inode->base);
}

void goferfs_inode_update(struct gofer_inode *inode, const struct gofer_attributes *attributes)
{
	struct inode *base = &inode->base;

	goferfs_note_version(inode, (off_t)attributes->size, attributes->changed);
	base->mode = attributes->mode;
	base->uid = attributes->uid;
	base->gid = attributes->gid;
	base->links = attributes->links;
	base->size = (off_t)attributes->size;
	base->blocks = attributes->blocks;
	base->atime = attributes->accessed;
	base->mtime = attributes->modified;
	base->ctime = attributes->changed;
	/* The file may lose its mask while it is open, but the descriptor stays what it was. */
	inode->flags = attributes->flags | (goferfs_may_read_a_copy(inode) ? GOFER_MAY_BE_COPY : 0);
	inode->freshness = FRESH;
}

static struct gofer_inode *find(struct goferfs *fs, const struct gofer_attributes *attributes)
{
	uint64_t hash = hash_pair(attributes->device, attributes->number);

	HASH_EACH_MATCH(inode, &fs->inodes, hash, struct gofer_inode, node) {
		if (goferfs_inode_is(inode, attributes))
			return inode;
	}
	return NULL;
}

void goferfs_inode_unhash(struct gofer_inode *inode)
{
	if (inode->hashed)
		hash_remove(&goferfs_of(inode->base.fs)->inodes, &inode->node);
	inode->hashed = false;
}

static void identify(struct gofer_inode *inode, const struct gofer_attributes *attributes)
{
	struct goferfs *fs = goferfs_of(inode->base.fs);

	inode->host_device = attributes->device;
	inode->host_number = attributes->number;
	inode->host_birth = attributes->birth;
	inode->base.number = goferfs_inode_number(fs, attributes);
	inode->base.birth_time = nanos_to_timespec(MAX(attributes->birth, 0));
	goferfs_inode_update(inode, attributes);
	hash_insert(&fs->inodes, &inode->node, hash_pair(attributes->device, attributes->number));
	inode->hashed = true;
}

void goferfs_inode_rebind(struct gofer_inode *inode, const struct gofer_attributes *attributes)
{
	recall_inode(&inode->base);
	goferfs_inode_unhash(inode);
	goferfs_drop_descriptors(inode);
	identify(inode, attributes);
	if (inode->base.twin)
		twin_assign(&inode->base, attributes);
}

static int open_inode(struct file *file, struct caller *caller)
{
	return S_ISDIR(file->inode->mode) ? goferfs_open_directory(file, caller)
					  : goferfs_open_file(file, caller);
}

static void destroy(struct inode *base)
{
	struct gofer_inode *inode = gofer_inode_of(base);

	goferfs_inode_unhash(inode);
	goferfs_drop_descriptors(inode);
	cache_of(inode)->holds_left += inode->held;
	goferfs_drop_listing(inode);
	goferfs_drop_handle(inode);
	inode_cleanup(&base->twin);
	heap_free((char *)base->link_target);
	heap_free(inode);
}

static const struct inode_ops read_only_ops = {
	.lookup = goferfs_lookup,
	.read_link = goferfs_read_link,
	.open = open_inode,
	.refresh = goferfs_refresh,
	.get_xattr = goferfs_get_xattr,
	.list_xattrs = goferfs_list_xattrs,
	.destroy = destroy,
};

static const struct inode_ops live_ops = {
	.lookup = goferfs_lookup,
	.revalidate = goferfs_revalidate,
	.create = goferfs_make,
	.create_unlinked = goferfs_make_unlinked,
	.link = goferfs_link,
	.remove = goferfs_remove,
	.rename = goferfs_rename,
	.read_link = goferfs_read_link,
	.open = open_inode,
	.refresh = goferfs_refresh,
	.set_attributes = goferfs_set_attributes,
	.get_xattr = goferfs_get_xattr,
	.list_xattrs = goferfs_list_xattrs,
	.set_xattr = goferfs_set_xattr,
	.make_lock_proxy = goferfs_make_lock_proxy,
	.watched = changes_follow,
	.destroy = destroy,
};

struct gofer_inode *goferfs_inode_for(struct goferfs *fs, const struct gofer_attributes *attributes)
{
	struct gofer_inode *inode = find(fs, attributes);

	if (inode) {
		inode_get(&inode->base);
		goferfs_inode_update(inode, attributes);
		return inode;
	}
	inode = NEW(struct gofer_inode);
	if (!inode)
		return NULL;
	inode_init(&inode->base, &fs->base, fs->live ? &live_ops : &read_only_ops, attributes->mode,
		   0);
	inode->handle = GOFER_NO_HANDLE;
	identify(inode, attributes);
	if (fs->volume && twin_assign(&inode->base, attributes) < 0)
		inode_put(&TAKE(inode)->base);
	return inode;
}

int goferfs_instantiate(struct dentry *dentry, const struct gofer_attributes *attributes)
{
	struct gofer_inode *inode = goferfs_inode_for(goferfs_of(dentry->fs), attributes);

	if (!inode)
		return -ENOMEM;
	dentry_set_inode(dentry, &inode->base);
	changes_confirm(dentry, attributes->watch);
	return 0;
}

/* Snapshots. */

SAVED_SYMBOL(inode, ops, gofer_read_only, &read_only_ops, gofer_inode);
SAVED_SYMBOL(inode, ops, gofer_live, &live_ops, gofer_inode);
