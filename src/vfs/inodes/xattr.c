#include "vfs/inodes/xattr.h"

#include <linux/limits.h>
#include <string.h>

#include "base/heap.h"
#include "base/text.h"
#include "vfs/events/notify.h"
#include "vfs/inodes/acl.h"
#include "vfs/inodes/file_capabilities.h"
#include "vfs/observer.h"
#include "vfs/recall.h"

#define USER_PREFIX "user."
#define TRUSTED_PREFIX "trusted."
#define SECURITY_PREFIX "security."

static int check_user(struct caller *caller, struct inode *inode, unsigned access)
{
	if (!S_ISREG(inode->mode) && !S_ISDIR(inode->mode))
		return access == MAY_WRITE ? -EPERM : -ENODATA;
	if (access == MAY_WRITE && S_ISDIR(inode->mode) && (inode->mode & S_ISVTX) &&
	    !inode_owned_by(inode, caller->creds))
		return -EPERM;
	return inode_permits(inode, caller, access);
}

/*
 * On Linux the security module decides who may set a security label. We have no such module, so
 * anyone who may set any file's capabilities, the most powerful of these attributes, may set them.
 */
static int check_security(const struct inode *inode, const struct creds *creds, const char *name,
			  unsigned access)
{
	if (access != MAY_WRITE || creds_capable(creds, CAP_SETFCAP))
		return 0;
	if (strcmp(name, FILE_CAPABILITIES_NAME) == 0)
		return inode_yields_to(inode, creds, CAP_SETFCAP) ? 0 : -EPERM;
	return creds_capable_in(creds, inode->fs->owner, CAP_SYS_ADMIN) ? 0 : -EPERM;
}

static int check_access(struct caller *caller, struct inode *inode, const char *name,
			unsigned access)
{
	if (has_prefix(name, USER_PREFIX))
		TRY(check_user(caller, inode, access));
	else if (has_prefix(name, SECURITY_PREFIX))
		TRY(check_security(inode, caller->creds, name, access));
	else if (!has_prefix(name, TRUSTED_PREFIX))
		return -EOPNOTSUPP;
	else if (!creds_capable(caller->creds, CAP_SYS_ADMIN))
		return access == MAY_WRITE ? -EPERM : -ENODATA;
	return strchr(name, '.')[1] ? 0 : -EINVAL;
}

ssize_t vfs_get_xattr(struct caller *caller, const struct path *path, const char *name, void *value,
		      size_t size)
{
	struct inode *inode = path_inode(path);

	if (acl_is_named(name))
		return acl_get(inode, caller->creds, name, value, size);
	TRY(check_access(caller, inode, name, MAY_READ));
	if (!inode->ops->get_xattr)
		return -EOPNOTSUPP;
	if (caller->creds->users && strcmp(name, FILE_CAPABILITIES_NAME) == 0)
		return file_capabilities_get_within(path->dentry, caller->creds->users, value,
						    size);
	return inode->ops->get_xattr(path->dentry, name, value, size);
}

/* Removes the trusted names from a list, and returns its new length. */
static size_t hide_trusted(char *names, size_t length)
{
	size_t kept = 0;

	for (size_t at = 0, size; at < length; at += size) {
		size = strnlen(names + at, length - at) + 1;
		if (size > length - at)
			break;
		if (!has_prefix(names + at, TRUSTED_PREFIX)) {
			memmove(names + kept, names + at, size);
			kept += size;
		}
	}
	return kept;
}

ssize_t vfs_list_xattrs(struct caller *caller, const struct path *path, char *names, size_t size)
{
	const struct inode_ops *ops = path_inode(path)->ops;

	if (!ops->list_xattrs)
		return 0;
	AUTO(heap) char *all = heap_alloc_uninitialized(XATTR_LIST_MAX);
	if (!all)
		return -ENOMEM;
	size_t length = TRY(ops->list_xattrs(path->dentry, all, XATTR_LIST_MAX));

	if (!creds_capable(caller->creds, CAP_SYS_ADMIN))
		length = hide_trusted(all, length);
	if (size > 0 && length > size)
		return -ERANGE;
	if (size > 0)
		memcpy(names, all, length);
	return (ssize_t)length;
}

static int set_plain(struct caller *caller, struct dentry *dentry, const char *name,
		     const void *value, size_t size, int flags)
{
	struct inode *inode = dentry->inode;

	if (strcmp(name, FILE_CAPABILITIES_NAME) == 0) {
		if (size > 0 && !file_capabilities_well_formed(value, size))
			return -EINVAL;
		inode->lacks_capabilities = false;
	}
	TRY(check_access(caller, inode, name, MAY_WRITE));
	if (!inode->ops->set_xattr)
		return -EOPNOTSUPP;
	if (caller->creds->users && size > 0 && strcmp(name, FILE_CAPABILITIES_NAME) == 0)
		return file_capabilities_set_within(dentry, caller->creds->users, value, size,
						    flags);
	return inode->ops->set_xattr(dentry, name, value, size, flags);
}

int vfs_set_xattr(struct caller *caller, const struct path *path, const char *name,
		  const void *value, size_t size, int flags)
{
	TRY(mount_check_writable(path->mount));
	recall_inode(path_inode(path));
	if (acl_is_named(name) && S_ISDIR(path_inode(path)->mode))
		recall_all_names(path->mount->fs->vfs);
	TRY(acl_is_named(name) ? acl_set(path->dentry, caller->creds, name, value, size)
			       : set_plain(caller, path->dentry, name, value, size, flags));
	notify_dentry(path->dentry, IN_ATTRIB);
	observe_change(FILE_ATTRIBUTES_SET, path);
	return 0;
}
