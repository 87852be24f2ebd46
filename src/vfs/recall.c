#include "vfs/recall.h"

#include "vfs/vfs.h"

/*
 * Files go by their numbers, which outlast the objects in memory, and which an overlay shares with
 * its lower side. Those that share a counter only make each other's copies expire early.
 */
size_t version_of_inode(const struct inode *inode)
{
	return hash_pair(inode->number, 0) % inode->fs->vfs->published.count;
}

size_t version_of_name(const struct dentry *dentry)
{
	return hash_bytes_in(dentry->parent->inode->number, dentry->name, dentry->name_length) %
	       dentry->fs->vfs->published.count;
}

static void advance(const struct vfs *vfs, size_t version)
{
	__atomic_add_fetch(&vfs->published.versions[version], 1, __ATOMIC_SEQ_CST);
}

static bool may_be_published(const struct filesystem *fs)
{
	return fs->vfs->published.versions && fs->changes == CHANGED_BY_GUESTS;
}

void recall_inode(struct inode *inode)
{
	if (may_be_published(inode->fs))
		advance(inode->fs->vfs, version_of_inode(inode));
	LIST_EACH(delegation, &inode->delegations, struct delegation, inode_link)
		delegation->revoke(delegation);
}

void recall_sole_use(struct inode *inode)
{
	LIST_EACH(delegation, &inode->delegations, struct delegation, inode_link) {
		if (delegation->is_sole_use)
			delegation->revoke(delegation);
	}
}

void recall_name(const struct dentry *dentry)
{
	if (may_be_published(dentry->fs))
		advance(dentry->fs->vfs, version_of_name(dentry));
	recall_inode(dentry->parent->inode);
	if (dentry->inode)
		recall_inode(dentry->inode);
}

void recall_all_names(struct vfs *vfs)
{
	if (vfs->published.versions)
		vfs->published.forget_all(vfs->published.context);
}
