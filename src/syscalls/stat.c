/* Calls that report on a file or a filesystem. */
#include <fcntl.h>
#include <linux/securebits.h>

#include "sentry/mm/copy.h"
#include "syscalls/handlers.h"
#include "syscalls/path_argument.h"
#include "syscalls/table.h"
#include "vfs/inodes/attributes.h"

#define STAT_AT_FLAGS (AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH | AT_STATX_SYNC_TYPE)
/* Linux's FILEID_INO64_GEN: an inode number and a generation. */
#define HANDLE_TYPE 0x81
#define HANDLE_TYPE_INVALID 0xff

static int report_stat(struct task *task, const struct path *path, guest_addr result)
{
	struct stat status;

	TRY(vfs_stat(&task->caller, path, &status));
	return COPY_OUT(task, result, &status);
}

/* As path_argument_lookup(). Programs ask about the same paths again and again, so tell the stubs.
 */
static int look_up_and_publish(struct task *task, int dirfd, guest_addr name, int at_flags,
			       struct path *found)
{
	unsigned flags = lookup_flags_from_at(at_flags);
	UNZEROED struct path_argument argument;

	TRY(path_argument_read(task, dirfd, name, flags, &argument));
	task->caller.deferral.is_allowed = true;

	int result = path_lookup(&task->caller, argument.start, argument.name, flags, found);
	if (result == 0 || result == -ENOENT)
		shortcuts_publish_name(task, argument.name, flags & LOOKUP_FOLLOW);
	return result;
}

static long sys_fstat(struct task *task, int fd, guest_addr result)
{
	const struct file *file = fd_peek(task->files, fd);

	return file ? report_stat(task, &file->path, result) : -EBADF;
}
SYSCALL(fstat, FULL, ARG_FD, ARG_OUT_STAT);

long sys_newfstatat(struct task *task, int dirfd, guest_addr name, guest_addr result, int flags)
{
	AUTO(path) struct path path = {0};

	if (flags & ~STAT_AT_FLAGS)
		return -EINVAL;
	TRY(look_up_and_publish(task, dirfd, name, flags, &path));
	return report_stat(task, &path, result);
}
SYSCALL(newfstatat, FULL, ARG_DIRFD, ARG_PATH, ARG_OUT_STAT, ARG_AT_FLAGS);

static long sys_statx(struct task *task, int dirfd, guest_addr name, int flags, unsigned mask,
		      guest_addr result)
{
	AUTO(path) struct path path = {0};
	struct file_status status;
	struct statx extended;

	if ((mask & STATX__RESERVED) || (flags & ~STAT_AT_FLAGS) ||
	    (flags & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE)
		return -EINVAL;
	TRY(look_up_and_publish(task, dirfd, name, flags, &path));
	TRY(file_status_of(task, &path, &status));
	file_status_to_statx(&status, &extended);
	return COPY_OUT(task, result, &extended);
}
SYSCALL(statx, FULL, ARG_DIRFD, ARG_PATH, ARG_AT_FLAGS, ARG_HEX, ARG_POINTER);

static int report_statfs(struct task *task, const struct path *path, guest_addr result)
{
	struct statfs status;

	TRY(vfs_statfs(path, &status));
	return COPY_OUT(task, result, &status);
}

static long sys_statfs(struct task *task, guest_addr name, guest_addr result)
{
	AUTO(path) struct path path = {0};

	TRY(path_argument_lookup(task, AT_FDCWD, name, LOOKUP_FOLLOW, &path));
	return report_statfs(task, &path, result);
}
SYSCALL(statfs, FULL, ARG_PATH, ARG_POINTER);

static long sys_fstatfs(struct task *task, int fd, guest_addr result)
{
	const struct file *file = fd_peek(task->files, fd);

	return file ? report_statfs(task, &file->path, result) : -EBADF;
}
SYSCALL(fstatfs, FULL, ARG_FD, ARG_POINTER);

static long sys_name_to_handle_at(struct task *task, int dirfd, guest_addr name, guest_addr result,
				  guest_addr mount_id, int flags)
{
	struct __attribute__((packed)) {
		uint32_t size, type;
		uint64_t inode_number;
		uint32_t generation;
	} handle = {0};
	size_t needed = sizeof(handle) - sizeof(struct file_handle);
	AUTO(path) struct path path = {0};
	uint32_t room;

	if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
		return -EINVAL;
	flags |= flags & AT_SYMLINK_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW;
	TRY(path_argument_lookup(task, dirfd, name, lookup_flags_from_at(flags), &path));
	TRY(COPY_IN(task, &room, result));
	if (room > MAX_HANDLE_SZ)
		return -EINVAL;
	handle.size = needed;
	handle.type = room < needed ? HANDLE_TYPE_INVALID : HANDLE_TYPE;
	handle.inode_number = path_inode(&path)->number;
	TRY(COPY_OUT(task, mount_id, &path.mount->id));
	TRY(copy_to_guest(task, result, &handle, sizeof(handle) - (room < needed ? needed : 0)));
	return room < needed ? -EOVERFLOW : 0;
}
SYSCALL(name_to_handle_at, PARTIAL("a handle identifies a file, but cannot open it"), ARG_DIRFD,
	ARG_PATH, ARG_POINTER, ARG_POINTER, ARG_AT_FLAGS);

/* What access(2) checks with: the real ids, and the capabilities that go with them. */
static struct creds *real_creds(struct creds *creds)
{
	uint64_t capabilities =
		creds->uid.real == creds_root_uid(creds) ? creds->caps.permitted : 0;

	if (creds->securebits & SECBIT_NO_SETUID_FIXUP)
		capabilities = creds->caps.effective;
	if (creds->uid.fs == creds->uid.real && creds->gid.fs == creds->gid.real &&
	    creds->caps.effective == capabilities)
		return creds_get(creds);
	struct creds *real = creds_copy(creds);

	if (real) {
		real->uid.fs = real->uid.real;
		real->gid.fs = real->gid.real;
		real->caps.effective = capabilities;
	}
	return real;
}

static int check_access(struct task *task, int dirfd, guest_addr name, unsigned mode, int flags)
{
	AUTO(path) struct path path = {0};

	TRY(look_up_and_publish(task, dirfd, name, flags, &path));
	return vfs_access(&task->caller, &path, mode);
}

long sys_faccessat2(struct task *task, int dirfd, guest_addr name, unsigned mode, int flags)
{
	struct creds *own = task->caller.creds;

	if ((mode & ~S_IRWXO) || (flags & ~(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)))
		return -EINVAL;
	AUTO(creds) struct creds *checked = flags & AT_EACCESS ? creds_get(own) : real_creds(own);
	if (!checked)
		return -ENOMEM;
	/* Nothing here switches fibers, so no other task can see the borrowed credentials. */
	task->caller.creds = checked;
	int result = check_access(task, dirfd, name, mode, flags);
	task->caller.creds = own;
	return result;
}
SYSCALL(faccessat2, FULL, ARG_DIRFD, ARG_PATH, ARG_INT, ARG_AT_FLAGS);

static long sys_faccessat(struct task *task, int dirfd, guest_addr name, unsigned mode)
{
	return sys_faccessat2(task, dirfd, name, mode, 0);
}
SYSCALL(faccessat, FULL, ARG_DIRFD, ARG_PATH, ARG_INT);

long sys_readlinkat(struct task *task, int dirfd, guest_addr name, guest_addr buffer, int size)
{
	AUTO(path) struct path path = {0};
	AUTO(text) struct text target = {0};
	struct path_argument link;

	if (size <= 0)
		return -EINVAL;
	TRY(path_argument_read(task, dirfd, name, LOOKUP_EMPTY, &link));
	task->caller.deferral.is_allowed = true;

	int result = path_lookup(&task->caller, link.start, link.name, LOOKUP_EMPTY, &path);
	bool is_link = result == 0 && S_ISLNK(path_inode(&path)->mode);
	if (is_link) {
		TRY(dentry_read_link(path.dentry, &task->caller, &target));
		path_mark_accessed(&path);
	}
	if (result == 0 || result == -ENOENT)
		shortcuts_publish_name(task, link.name, false);
	TRY(result);
	if (!is_link)
		return link.name[0] ? -EINVAL : -ENOENT;

	size_t length = MIN(target.length, (size_t)size);

	TRY(copy_to_guest(task, buffer, text_string(&target), length));
	return (long)length;
}
SYSCALL(readlinkat, FULL, ARG_DIRFD, ARG_PATH, ARG_OUT_BYTES, ARG_INT);
