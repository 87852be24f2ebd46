/* The inodes of a union, and their attributes. */
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/limits.h>
#include <string.h>

#include "base/saving/layout.h"
#include "vfs/inodes/attributes.h"
#include "vfs/inodes/file_capabilities.h"
#include "vfs/inodes/xattr.h"
#include "vfs/unionfs/internal.h"

/* The numbers of our filesystems, and nearly all of the host's, leave the bits from here on free.
 */
#define LAYER_NUMBER_SHIFT 54

uint64_t union_number_for(const struct filesystem *fs, const struct filesystem *layer,
			  uint64_t number)
{
	const struct path *root;

	for (uint64_t i = 0; fs->root && (root = union_layer(fs->root->inode, i)); i++) {
		if (root->mount->fs == layer)
			return number ^ i << LAYER_NUMBER_SHIFT;
	}
	return number;
}

const char *union_mark_prefix(const struct filesystem *fs)
{
	return unionfs_of(fs)->marks_in_user_xattrs ? "user.overlay." : "trusted.overlay.";
}

bool union_is_mark(const struct filesystem *fs, const char *xattr_name)
{
	return strncmp(xattr_name, union_mark_prefix(fs), strlen(union_mark_prefix(fs))) == 0;
}

void union_take_attributes(struct inode *inode)
{
	bool removed = inode->links == 0;

	inode_copy_attributes(inode, path_inode(union_layer(inode, 0)));
	/* A merged directory does not know its subdirectories, and says so with one link. */
	if (S_ISDIR(inode->mode) && union_layer(inode, 1))
		inode->links = 1;
	if (removed)
		inode->links = 0;
}

static int refresh(struct dentry *dentry, struct caller *caller)
{
	TRY(dentry_refresh(union_layer(dentry->inode, 0)->dentry, caller));
	union_take_attributes(dentry->inode);
	return 0;
}

/* Both the caller and the mounter need the permission. To write a lower file, the mounter reads it.
 */
static int permit(struct inode *inode, struct caller *caller, unsigned access)
{
	struct inode *real = path_inode(union_layer(inode, 0));

	union_take_attributes(inode);
	TRY(inode_permits(real, caller, access));
	if (!union_inode_of(inode)->upper.dentry && (access & MAY_WRITE))
		access = (access & ~MAY_WRITE) | MAY_READ;
	return inode_permits(real, union_mounter(inode->fs), access);
}

static int read_link(struct dentry *dentry, struct caller *caller, struct text *target)
{
	return dentry_read_link(union_layer(dentry->inode, 0)->dentry, caller, target);
}

static int open_inode(struct file *file, struct caller *caller)
{
	return S_ISDIR(file->inode->mode) ? union_open_directory(file) : union_open_file(file);
}

static int change_owner(struct caller *mounter, const struct path *upper,
			const struct attribute_change *change)
{
	uid_t uid = change->which & SET_UID
			    ? id_within(mounter->creds->users, USER_IDS, change->uid)
			    : ID_UNCHANGED;
	gid_t gid = change->which & SET_GID
			    ? id_within(mounter->creds->users, GROUP_IDS, change->gid)
			    : ID_UNCHANGED;

	if (((change->which & SET_UID) && uid == ID_INVALID) ||
	    ((change->which & SET_GID) && gid == ID_INVALID))
		return -EOVERFLOW;
	return vfs_chown(mounter, upper, uid, gid);
}

static int change_upper(struct filesystem *fs, const struct path *upper,
			const struct attribute_change *change)
{
	const struct timespec unchanged = {.tv_nsec = UTIME_OMIT};
	const struct timespec times[] = {change->which & SET_ATIME ? change->atime : unchanged,
					 change->which & SET_MTIME ? change->mtime : unchanged};
	struct caller *mounter = union_mounter(fs);
	AUTO(file) struct file *file = NULL;

	if (change->which & SET_SIZE) {
		TRY(union_open_in(fs, upper, O_WRONLY, &file));
		TRY(file_truncate(file, mounter, change->size));
	} else if (change->which & (SET_ATIME | SET_MTIME)) {
		TRY(vfs_set_times(mounter, upper, times));
	}
	if (change->which & (SET_UID | SET_GID))
		TRY(change_owner(mounter, upper, change));
	return change->which & SET_MODE ? vfs_chmod(mounter, upper, change->mode) : 0;
}

static int set_attributes(struct dentry *dentry, const struct attribute_change *change)
{
	TRY(union_copy_up(dentry, change->which & SET_SIZE ? change->size : WHOLE_FILE));

	int result = change_upper(dentry->fs, &union_inode_of(dentry->inode)->upper, change);
	union_take_attributes(dentry->inode);
	return result;
}

/* File capabilities pass as they are stored: the VFS translates their ids for the caller. */
static bool is_capabilities(const char *name)
{
	return strcmp(name, FILE_CAPABILITIES_NAME) == 0;
}

static ssize_t get_xattr(struct dentry *dentry, const char *name, void *value, size_t size)
{
	const struct path *real = union_layer(dentry->inode, 0);
	const struct inode_ops *ops = path_inode(real)->ops;

	if (union_is_mark(dentry->fs, name))
		return -EOPNOTSUPP;
	if (is_capabilities(name))
		return ops->get_xattr ? ops->get_xattr(real->dentry, name, value, size)
				      : -EOPNOTSUPP;
	return vfs_get_xattr(union_mounter(dentry->fs), real, name, value, size);
}

static ssize_t list_xattrs(struct dentry *dentry, char *names, size_t size)
{
	AUTO(heap) char *all = heap_alloc_uninitialized(XATTR_LIST_MAX);
	size_t kept = 0;

	if (!all)
		return -ENOMEM;

	ssize_t length = TRY(vfs_list_xattrs(union_mounter(dentry->fs),
					     union_layer(dentry->inode, 0), all, XATTR_LIST_MAX));
	for (const char *name = all; name < all + length; name += strlen(name) + 1) {
		size_t bytes = strlen(name) + 1;

		if (union_is_mark(dentry->fs, name))
			continue;
		if (size > 0 && bytes > size - kept)
			return -ERANGE;
		if (size > 0)
			memcpy(names + kept, name, bytes);
		kept += bytes;
	}
	return (ssize_t)kept;
}

static int set_xattr(struct dentry *dentry, const char *name, const void *value, size_t size,
		     int flags)
{
	struct caller *mounter = union_mounter(dentry->fs);
	const struct path *upper = &union_inode_of(dentry->inode)->upper;
	struct vfs_ns_cap_data capabilities;

	if (union_is_mark(dentry->fs, name))
		return -EOPNOTSUPP;
	if (is_capabilities(name) && size == sizeof(capabilities)) {
		memcpy(&capabilities, value, size);
		capabilities.rootid =
			id_within(mounter->creds->users, USER_IDS, capabilities.rootid);
		value = &capabilities;
	}
	TRY(union_copy_up(dentry, WHOLE_FILE));
	return vfs_set_xattr(mounter, upper, name, value, size, flags);
}

static struct path hold_layer(const struct union_inode *node, const struct path *layer)
{
	return node->holds_mounts ? path_get(layer)
				  : (struct path){layer->mount, dentry_get(layer->dentry)};
}

static void release_layer(const struct union_inode *node, struct path *layer)
{
	if (node->holds_mounts)
		path_cleanup(layer);
	else if (layer->dentry)
		dentry_put(layer->dentry);
}

static void destroy(struct inode *inode)
{
	struct union_inode *node = union_inode_of(inode);

	release_layer(node, &node->upper);
	for (size_t i = 0; i < node->lower_count; i++)
		release_layer(node, &node->lowers[i]);
	heap_free(node);
}

static const struct inode_ops union_inode_ops = {
	.lookup = union_lookup,
	.create = union_make,
	.link = union_link,
	.remove = union_remove,
	.rename = union_rename,
	.read_link = read_link,
	.open = open_inode,
	.refresh = refresh,
	.set_attributes = set_attributes,
	.permit = permit,
	.get_xattr = get_xattr,
	.list_xattrs = list_xattrs,
	.set_xattr = set_xattr,
	.destroy = destroy,
};

struct inode *union_inode_create(struct filesystem *fs, const struct path *upper,
				 const struct path *lowers, size_t lower_count)
{
	struct union_inode *node = heap_alloc(sizeof(*node) + lower_count * sizeof(*lowers));

	if (!node)
		return NULL;
	node->holds_mounts = !fs->root;
	if (upper->dentry)
		node->upper = hold_layer(node, upper);
	for (; node->lower_count < lower_count; node->lower_count++)
		node->lowers[node->lower_count] = hold_layer(node, &lowers[node->lower_count]);

	/* A directory keeps its number when it is copied up. */
	const struct inode *real = path_inode(lower_count > 0 ? lowers : upper);
	inode_init(&node->base, fs, &union_inode_ops, real->mode,
		   union_number_for(fs, real->fs, real->number));
	union_take_attributes(&node->base);
	return &node->base;
}

static int check_inode(const struct saving_event *event)
{
	const struct union_inode *node = event->object;
	bool whole = node->upper.dentry || node->lower_count > 0;

	for (size_t i = 0; i < node->lower_count; i++)
		whole = whole && node->lowers[i].dentry;
	return saved_require(whole);
}

LAYOUT(union_inode, struct union_inode, PART(base, inode), PART(upper, path),
       TAIL(lowers, PART, OF(path), COUNT(lower_count)),
       PLAIN(holds_mounts, lower_is_mapped, lower_count), HOOK(CHECKING, check_inode));
SAVED_SYMBOL(inode, ops, unionfs, &union_inode_ops, union_inode);
