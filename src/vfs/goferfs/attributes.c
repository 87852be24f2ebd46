/* Attributes, extended attributes and symlink targets. */
#include <string.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/heap.h"
#include "vfs/events/notify.h"
#include "vfs/goferfs/changes.h"
#include "vfs/inodes/attributes.h"

/* Owners are left alone: the sentry's user namespace shows them otherwise than the gofer does. */
static int refresh_by_descriptor(struct gofer_inode *inode, const struct host_fd *fd)
{
	struct inode *base = &inode->base;
	struct stat status;

	TRY((int)host_result(syscall(SYS_fstat, fd->number, &status)));
	goferfs_note_version(inode, status.st_size, status.st_ctim);
	if (inode->flags & GOFER_MAY_BE_COPY) {
		base->size = status.st_size;
		return 0;
	}
	base->mode = status.st_mode;
	base->links = status.st_nlink;
	base->size = status.st_size;
	base->blocks = status.st_blocks;
	base->atime = status.st_atim;
	base->mtime = status.st_mtim;
	base->ctime = status.st_ctim;
	inode->freshness = FRESH;
	return 0;
}

void goferfs_read_attributes(struct gofer_inode *inode)
{
	const struct host_fd *fd = inode->readable ? inode->readable : inode->writable;
	bool owner_unknown = inode->freshness == UNKNOWN;

	if (fd)
		refresh_by_descriptor(inode, fd);
	if (owner_unknown)
		inode->freshness = UNKNOWN;
}

/* A write through another link is reported to that link's directory, which may not be watched. */
static bool changes_would_show(const struct dentry *dentry)
{
	if (S_ISDIR(dentry->inode->mode))
		return changes_watched(dentry);
	return dentry->cached && dentry->inode->links == 1 && changes_trusted(dentry);
}

int goferfs_ask_attributes(struct dentry *dentry, struct gofer_deferral *deferral)
{
	AUTO(gofer_call) struct gofer_call call = goferfs_call_for(GOFER_WALK, NULL, 0);

	call.deferral = deferral;
	TRY(goferfs_call(dentry, &call));
	return goferfs_inode_is(gofer_inode_of(dentry->inode), &call.reply.subject) ? 0 : -ENOENT;
}

int goferfs_refresh(struct dentry *dentry, struct caller *caller)
{
	struct gofer_inode *inode = gofer_inode_of(dentry->inode);

	changes_catch_up(dentry->fs, 0);

	struct host_fd *fd = inode->readable ? inode->readable : inode->writable;
	/* It is cheap, and also sees what is written through mappings, which raises no event. */
	if (fd && inode->freshness != UNKNOWN && !(inode->flags & GOFER_MAY_BE_COPY))
		return refresh_by_descriptor(inode, fd);
	if (!goferfs_of(dentry->fs)->live ||
	    (inode->freshness == FRESH && changes_would_show(dentry)))
		return 0;

	int result = goferfs_ask_attributes(dentry, deferral_of(caller));
	/* A file that can no longer be reached by name keeps its last attributes. */
	if (result == -ENOENT || result == -ENOTDIR || result == -EACCES)
		return fd ? refresh_by_descriptor(inode, fd) : 0;
	return result;
}

static int change_metadata(struct dentry *dentry, struct gofer_call *call, uint32_t events)
{
	TRY(goferfs_call(dentry, call));
	changes_skip_own(dentry->fs, &(struct own_change){dentry, events}, 1);
	return 0;
}

int goferfs_set_attributes(struct dentry *dentry, const struct attribute_change *change)
{
	AUTO(gofer_call) struct gofer_call call = goferfs_call_for(GOFER_SET_ATTRIBUTES, NULL, 0);
	struct gofer_request *request = &call.request;
	const struct inode *inode = dentry->inode;
	const struct timespec omit = {.tv_nsec = UTIME_OMIT};
	unsigned which = change->which;

	if (which & SET_SIZE) {
		TRY(goferfs_truncate(dentry, change->size));
		/* The host has just moved the modification time. */
		if (change->mtime.tv_nsec == UTIME_NOW)
			which &= ~SET_MTIME;
		if (which == SET_SIZE)
			return 0;
	}

	request->flags = (which & SET_MODE ? GOFER_SET_MODE : 0) |
			 (which & (SET_UID | SET_GID) || !which ? GOFER_SET_OWNER : 0) |
			 (which & (SET_ATIME | SET_MTIME) ? GOFER_SET_TIMES : 0);
	request->mode = change->mode;
	/* The owner that is shown may stand for one that the gofer cannot name. */
	request->uid = which & SET_UID && change->uid != inode->uid ? change->uid : ID_UNCHANGED;
	request->gid = which & SET_GID && change->gid != inode->gid ? change->gid : ID_UNCHANGED;
	request->times[0] = which & SET_ATIME ? change->atime : omit;
	request->times[1] = which & SET_MTIME ? change->mtime : omit;
	/* The host reports a change of the modification time alone as a write. */
	return change_metadata(dentry, &call, IN_ATTRIB | (which == SET_MTIME ? IN_MODIFY : 0));
}

int goferfs_read_link(struct dentry *dentry, struct caller *caller, struct text *target)
{
	AUTO(gofer_call) struct gofer_call call = goferfs_call_for(GOFER_READ_LINK, NULL, 0);

	TRY(goferfs_call(dentry, &call));
	text_append(target, call.payload, call.payload_length);
	if (!dentry->inode->link_target)
		dentry->inode->link_target = heap_strndup(call.payload, call.payload_length);
	return 0;
}

static bool is_shown(const char *name)
{
	return strncmp(name, GOFER_XATTR_PREFIX, strlen(GOFER_XATTR_PREFIX)) == 0 ||
	       strcmp(name, GOFER_CAPABILITIES_XATTR) == 0;
}

static ssize_t give_payload(const struct gofer_call *call, void *buffer, size_t size)
{
	if (size > 0 && size < call->payload_length)
		return -ERANGE;
	if (size > 0)
		memcpy(buffer, call->payload, call->payload_length);
	return (ssize_t)call->payload_length;
}

ssize_t goferfs_get_xattr(struct dentry *dentry, const char *name, void *value, size_t size)
{
	AUTO(gofer_call) struct gofer_call call = goferfs_call_for(GOFER_GET_XATTR, NULL, 0);

	if (!is_shown(name))
		return -ENODATA;
	call.data = name;
	call.request.data_length = strlen(name);
	TRY(goferfs_call(dentry, &call));
	return give_payload(&call, value, size);
}

ssize_t goferfs_list_xattrs(struct dentry *dentry, char *names, size_t size)
{
	AUTO(gofer_call) struct gofer_call call = goferfs_call_for(GOFER_LIST_XATTRS, NULL, 0);

	TRY(goferfs_call(dentry, &call));
	return give_payload(&call, names, size);
}

int goferfs_set_xattr(struct dentry *dentry, const char *name, const void *value, size_t size,
		      int flags)
{
	AUTO(gofer_call)
	struct gofer_call call =
		goferfs_call_for(value ? GOFER_SET_XATTR : GOFER_REMOVE_XATTR, NULL, 0);
	AUTO(text) struct text data = {0};

	text_append(&data, name, strlen(name) + 1);
	if (value)
		text_append(&data, value, size);
	if (data.failed)
		return -ENOMEM;
	call.data = data.data;
	call.request.data_length = data.length;
	if (value)
		call.request.flags = (flags & XATTR_CREATE ? GOFER_NO_REPLACE : 0) |
				     (flags & XATTR_REPLACE ? GOFER_REPLACE : 0);
	return change_metadata(dentry, &call, IN_ATTRIB);
}
