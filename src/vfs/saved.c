/* How the core of the file layer is saved in a snapshot. */
#include "base/saving/layout.h"
#include "vfs/creds.h"
#include "vfs/events/watch.h"
#include "vfs/files/held_locks.h"
#include "vfs/inodes/inode.h"
#include "vfs/internal.h"
#include "vfs/pipes/pipe_state.h"
#include "vfs/streams/host_stream.h"
#include "vfs/tree/filesystem.h"
#include "vfs/tree/fs_context.h"
#include "vfs/tree/setup.h"
#include "vfs/vfs.h"

LAYOUT(vfs, struct vfs, LIST(all_mounts, mount, vfs_link, .weak = true),
       PLAIN(last_peer_group_id, namespace_quota), HASH(dentries, dentry, node, dentry_hash),
       HASH(mounts, mount, node, mount_hash), HASH(twins, twin, node, twin_hash),
       LIST(filesystems, filesystem, link), POINTER(anonymous_mount, mount, .required = true),
       POINTER(shared_anonymous_inode, inode), POINTER(memory_mount, mount),
       POINTER(memory_budget, tmpfs_budget, .required = true),
       POINTER(spilling_budget, tmpfs_budget), PART(pipe_quota, pipe_quota),
       LIST(inodes_with_locks, inode_locks, link, .weak = true),
       EMPTY_LIST(idle_dentries, filesystem_types, char_devices, lock_waits),
       PLAIN(idle_limit, walk_count, mount_count, last_mount_id, last_namespace_id,
	     last_device_minor, memfd_count, moved_backings),
       PLAIN(open_files, inotify_instances, inotify_watches, last_rename_cookie),
       REBUILT(observer, published, idle_count));

LAYOUT(creds, struct creds, POINTER(users, user_namespace), POINTER(landlock, landlock_ruleset),
       TAIL(groups, PLAIN, COUNT(group_count)), RECOUNTED(ref), RETIRED(ref),
       PLAIN(uid, gid, caps, securebits, group_count));
/* One without a task has its context in the same structure, which ties the two together again. */
static bool is_of_a_task(const void *caller)
{
	return ((const struct caller *)caller)->ops != &caller_without_task;
}

LAYOUT(caller, struct caller, SYMBOL(ops), POINTER(creds, creds, .required = true),
       POINTER(fs, fs_context, .when = is_of_a_task), REBUILT(trail, resumed_bytes, deferral));
LAYOUT(fs_context, struct fs_context, POINTER(vfs, vfs), POINTER(namespace, mount_namespace),
       PART(root, path), PART(cwd, path), PLAIN(ref, umask));

static int check_path(const struct saving_event *event)
{
	const struct path *path = event->object;

	return saved_require(!path->dentry || (path->dentry->inode && path->mount));
}

LAYOUT(path, struct path, POINTER(mount, mount), POINTER(dentry, dentry),
       HOOK(CHECKING, check_path));

LAYOUT(filesystem, struct filesystem, PLAIN(locked_flags), POINTER(owner, user_namespace),
       VARIANT(ops, .required = true), POINTER(vfs, vfs), POINTER(root, dentry, .required = true),
       LIST(watches, watch, filesystem_link, .weak = true),
       PLAIN(ref, device, last_inode_number, read_only, writers), LINKS(link), PLAIN(changes),
       REBUILT(growth));

static int tie_pipe(const struct saving_event *event)
{
	struct inode *inode = event->object;

	if (inode->pipe)
		inode->pipe->slot = &inode->pipe;
	return 0;
}

/* A filesystem that cannot find `link_target` again saves it in its own layout. */
LAYOUT(inode, struct inode, RECOUNTED(ref), VARIANT(ops, .required = true),
       POINTER(fs, filesystem, .required = true), POINTER(xattrs, xattr_store),
       POINTER(twin, inode), POINTER(pipe, pipe), POINTER(locks, inode_locks),
       LIST(watches, watch, inode_link), PLAIN(mode, uid, gid, links, number, device, size, blocks),
       PLAIN(atime, mtime, ctime, birth_time, writers, open_files, linkable, lacks_capabilities),
       PLAIN(growth_refunded, reserved), EMPTY_LIST(delegations), REBUILT(link_target),
       HOOK(LOADED, tie_pipe));

static const char *layout_of_state(const void *file)
{
	return saved_symbol_layout(((const struct file *)file)->ops);
}

static int restore_file(const struct saving_event *event)
{
	host_stream_restore_file(event->object);
	return 0;
}

LAYOUT(file, struct file, SYMBOL(ops, .required = true), PART(path, path),
       POINTER(inode, inode, .weak = true, .required = true), STATE(state, layout_of_state),
       POINTER(events, wait_queue), PART(closing, wait_queue), POINTER(owner, file_owner),
       PLAIN(ref, flags, position, counts_as_writer, denies_writers, write_observed, notifies),
       PLAIN(denies_truncation, denies_device_control), REBUILT(delegation),
       HOOK(LOADED, restore_file));
LAYOUT(file_owner, struct file_owner, VARIANT(signal, .required = true));

static int watch_again(const struct saving_event *event)
{
	struct dentry *dentry = ((struct watch *)event->object)->dentry;

	if (dentry && dentry->inode->ops->watched)
		dentry->inode->ops->watched(dentry);
	return 0;
}

LAYOUT(watch, struct watch, VARIANT(ops), POINTER(dentry, dentry), PLAIN(mask),
       LINKS(inode_link, filesystem_link), HOOK(RUNNING, watch_again));

static const char *layout_of_owner(const void *lock)
{
	return ((const struct lock *)lock)->kind == LOCK_KIND_POSIX ? "fd_table" : "file";
}

/* The host's lock could not be both the original's and a copy's, nor wait on a disk. */
static int refuse_host_lock(const struct saving_event *event)
{
	if (!((const struct held_lock *)event->object)->proxy)
		return 0;
	return error_set(event->error, -ENOTSUP,
			 "a process holds a lock on a file of a writable mount, and the host's "
			 "locks cannot be saved");
}

LAYOUT(lock, struct lock, STATE(owner, layout_of_owner), PLAIN(kind, type, pid, first, last));
LAYOUT(held_lock, struct held_lock, PART(lock, lock), PLAIN(required_type, break_deadline),
       LINKS(link), REBUILT(proxy), HOOK(SAVING, refuse_host_lock));
LAYOUT(inode_locks, struct inode_locks, POINTER(inode, inode, .weak = true),
       LIST(held, held_lock, link), PART(changes, wait_queue), PLAIN(users), LINKS(link));
