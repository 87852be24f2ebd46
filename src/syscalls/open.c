/* Calls that open a file. */
#include <linux/memfd.h>
#include <linux/openat2.h>
#include <string.h>

#include "sentry/mm/copy.h"
#include "syscalls/handlers.h"
#include "syscalls/path_argument.h"
#include "syscalls/table.h"
#include "vfs/files/open.h"
#include "vfs/tmpfs/tmpfs.h"

#define MEMFD_PREFIX "memfd:"

MAY_BLOCK static long open_at(struct task *task, int dirfd, guest_addr name,
			      const struct open_request *request)
{
	AUTO(file) struct file *file = NULL;
	UNZEROED struct path_argument path;

	TRY(path_argument_read(task, dirfd, name, request->lookup_flags, &path));
	/*
	 * Check for a free descriptor first, so that a failing open creates and truncates nothing.
	 */
	TRY(fd_next_free(task->files, &task->caller, 0));
	task->caller.deferral.is_allowed = !(request->flags & (O_ACCMODE | O_CREAT | O_TRUNC));

	int result = vfs_open(&task->caller, path.start, path.name, request, &file);
	if (result == -ENOENT)
		shortcuts_publish_name(task, path.name, !(request->flags & O_NOFOLLOW));
	TRY(result);

	int fd = TRY(fd_install(task->files, &task->caller, file, request->flags & O_CLOEXEC));
	shortcuts_note_file(task, fd, USE_OPEN, 0);
	return fd;
}

long sys_openat(struct task *task, int dirfd, guest_addr name, int flags, mode_t mode)
{
	return open_at(task, dirfd, name, &(struct open_request){.flags = flags, .mode = mode});
}
SYSCALL(openat, FULL, ARG_DIRFD, ARG_PATH, ARG_OPEN_FLAGS, ARG_MODE);

/* A newer program may pass a larger structure, as long as it asks for nothing in the rest. */
static int copy_open_how(struct task *task, struct open_how *how, guest_addr from, size_t size)
{
	char rest[PAGE_BYTES - sizeof(*how)];

	if (size < sizeof(*how))
		return -EINVAL;
	if (size > PAGE_BYTES)
		return -E2BIG;
	size -= sizeof(*how);
	if (size > 0)
		TRY(copy_from_guest(task, rest, from + sizeof(*how), size));
	for (size_t i = 0; i < size; i++) {
		if (rest[i])
			return -E2BIG;
	}
	return COPY_IN(task, how, from);
}

static int lookup_flags_from_resolve(uint64_t resolve)
{
	static const struct {
		uint64_t resolve;
		unsigned lookup;
	} meanings[] = {
		{RESOLVE_NO_XDEV, LOOKUP_NO_XDEV},
		{RESOLVE_NO_MAGICLINKS, LOOKUP_NO_MAGIC_LINKS},
		{RESOLVE_NO_SYMLINKS, LOOKUP_NO_SYMLINKS},
		{RESOLVE_BENEATH, LOOKUP_BENEATH},
		{RESOLVE_IN_ROOT, LOOKUP_IN_ROOT},
		/* RESOLVE_CACHED asks that the path walk not sleep, and ours never does. */
		{RESOLVE_CACHED, 0},
	};
	unsigned flags = 0;

	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++) {
		if (resolve & meanings[i].resolve)
			flags |= meanings[i].lookup;
		resolve &= ~meanings[i].resolve;
	}
	if (resolve || ((flags & LOOKUP_BENEATH) && (flags & LOOKUP_IN_ROOT)))
		return -EINVAL;
	return (int)flags;
}

MAY_BLOCK static long sys_openat2(struct task *task, int dirfd, guest_addr name,
				  guest_addr how_address, size_t size)
{
	struct open_how how;

	TRY(copy_open_how(task, &how, how_address, size));
	bool creates = (how.flags & O_CREAT) || (how.flags & O_TMPFILE) == O_TMPFILE;
	if (how.flags & ~(uint64_t)(how.flags & O_PATH ? PATH_OPEN_FLAGS : OPEN_FLAGS))
		return -EINVAL;
	if (how.mode & ~(uint64_t)(creates ? PERMISSION_BITS : 0))
		return -EINVAL;
	const struct open_request request = {
		.flags = (int)how.flags,
		.mode = how.mode,
		.lookup_flags = TRY(lookup_flags_from_resolve(how.resolve)),
	};

	if ((how.resolve & RESOLVE_CACHED) && (creates || (how.flags & O_TRUNC)))
		return -EAGAIN;
	return open_at(task, dirfd, name, &request);
}
SYSCALL(openat2, FULL, ARG_DIRFD, ARG_PATH, ARG_POINTER, ARG_SIZE);

static long sys_memfd_create(struct task *task, guest_addr name, unsigned flags)
{
	char full_name[NAME_MAX + 1] = MEMFD_PREFIX;
	size_t prefix = strlen(MEMFD_PREFIX);
	AUTO(file) struct file *file = NULL;

	if (flags & MFD_HUGETLB)
		return unsupported(task, -EINVAL);
	if (flags & ~(MFD_CLOEXEC | MFD_ALLOW_SEALING))
		return -EINVAL;
	ssize_t length =
		copy_string_from_guest(task, full_name + prefix, name, sizeof(full_name) - prefix);
	if (length < 0)
		return length == -ENAMETOOLONG ? -EINVAL : length;
	TRY(tmpfs_create_unlinked(&task->caller, full_name, 0, flags & MFD_ALLOW_SEALING, &file));
	return fd_install(task->files, &task->caller, file, flags & MFD_CLOEXEC);
}
SYSCALL(memfd_create, PARTIAL("no MFD_HUGETLB"), ARG_STRING, ARG_HEX);

REFUSED(open_by_handle_at, EPERM, "would reach a file without walking a path to it");
