/* Calls that list a directory, and those that set or report the task's place in the tree. */
#include <fcntl.h>
#include <string.h>

#include "base/heap.h"
#include "sentry/mm/copy.h"
#include "syscalls/handlers.h"
#include "syscalls/path_argument.h"
#include "syscalls/table.h"
#include "vfs/files/directory.h"

#define MAX_LISTING_BYTES (256 * KIB)

/* What both kinds of record start with. A type and a name follow, in an order of their own. */
struct __attribute__((packed)) record_header {
	uint64_t inode_number;
	int64_t next_position;
	uint16_t size;
};

struct listing {
	struct dir_emitter emitter;
	bool type_last; /* as the older getdents has it */
	bool declined;
	char *records;
	size_t length, capacity;
};

static bool add_record(struct dir_emitter *emitter, const struct dir_entry *entry)
{
	struct listing *listing = CONTAINER_OF(emitter, struct listing, emitter);
	size_t size = ALIGN_UP(sizeof(struct record_header) + sizeof(entry->type) +
				       entry->name_length + 1,
			       sizeof(uint64_t));
	const struct record_header header = {entry->inode_number, entry->next_position, size};
	char *record = listing->records + listing->length;

	listing->declined = size > listing->capacity - listing->length;
	if (listing->declined)
		return false;
	memset(record, 0, size);
	memcpy(record, &header, sizeof(header));
	record[listing->type_last ? size - 1 : sizeof(header)] = (char)entry->type;
	memcpy(record + sizeof(header) + !listing->type_last, entry->name, entry->name_length);
	listing->length += size;
	return true;
}

static long list_directory(struct task *task, int fd, guest_addr buffer, unsigned size,
			   bool type_last)
{
	struct listing listing = {
		.emitter = {.accept = add_record, .caller = &task->caller},
		.type_last = type_last,
		.capacity = MIN(size, MAX_LISTING_BYTES),
	};
	AUTO(file) struct file *file = NULL;

	TRY(fd_lookup(task->files, fd, &file));
	AUTO(heap) char *records = heap_alloc_uninitialized(listing.capacity);
	if (!records)
		return -ENOMEM;
	listing.records = records;
	task->caller.deferral.is_allowed = true;
	off_t start = file->position;
	int result = file_read_dir(file, &listing.emitter);

	if (task->caller.deferral.must_wait) {
		file->position = start;
		return -GOFER_EDEFERRED;
	}
	if (listing.length == 0)
		return listing.declined ? -EINVAL : result;
	if (copy_to_guest(task, buffer, records, listing.length) < 0) {
		file->position = start;
		return -EFAULT;
	}
	shortcuts_note_file(task, fd, listing.declined ? USE_OTHER : USE_LIST, 0);
	return (long)listing.length;
}

static long sys_getdents64(struct task *task, int fd, guest_addr buffer, unsigned size)
{
	return list_directory(task, fd, buffer, size, false);
}
SYSCALL(getdents64, FULL, ARG_FD, ARG_POINTER, ARG_SIZE);

long sys_getdents(struct task *task, int fd, guest_addr buffer, unsigned size)
{
	return list_directory(task, fd, buffer, size, true);
}

static int check_may_enter(struct task *task, const struct path *path)
{
	if (!S_ISDIR(path_inode(path)->mode))
		return -ENOTDIR;
	return path_permits(path, &task->caller, MAY_EXECUTE);
}

static long sys_chdir(struct task *task, guest_addr name)
{
	AUTO(path) struct path path = {0};

	TRY(path_argument_lookup(task, AT_FDCWD, name, LOOKUP_FOLLOW, &path));
	TRY(check_may_enter(task, &path));
	fs_context_set_cwd(task->caller.fs, &path);
	return 0;
}
SYSCALL(chdir, FULL, ARG_PATH);

static long sys_fchdir(struct task *task, int fd)
{
	const struct file *file = fd_peek(task->files, fd);

	if (!file)
		return -EBADF;
	TRY(check_may_enter(task, &file->path));
	fs_context_set_cwd(task->caller.fs, &file->path);
	return 0;
}
SYSCALL(fchdir, FULL, ARG_FD);

static long sys_chroot(struct task *task, guest_addr name)
{
	AUTO(path) struct path path = {0};

	TRY(path_argument_lookup(task, AT_FDCWD, name, LOOKUP_FOLLOW, &path));
	TRY(check_may_enter(task, &path));
	if (!task_capable_here(task, CAP_SYS_CHROOT))
		return -EPERM;
	fs_context_set_root(task->caller.fs, &path);
	return 0;
}
SYSCALL(chroot, FULL, ARG_PATH);

static long sys_getcwd(struct task *task, guest_addr buffer, size_t size)
{
	const struct fs_context *fs = task->caller.fs;
	AUTO(text) struct text name = {0};

	if (fs->cwd.dentry->unlinked)
		return -ENOENT;
	if (!path_format(&fs->cwd, &fs->root, &name)) {
		text_cleanup(&name);
		text_puts(&name, "(unreachable)");
		path_format(&fs->cwd, &fs->root, &name);
	}
	if (name.failed)
		return -ENOMEM;
	if (name.length >= PATH_MAX)
		return -ENAMETOOLONG;
	if (name.length >= size)
		return -ERANGE;
	TRY(copy_to_guest(task, buffer, name.data, name.length + 1));
	return (long)name.length + 1;
}
SYSCALL(getcwd, FULL, ARG_OUT_BYTES, ARG_SIZE);

static long sys_umask(struct task *task, mode_t mask)
{
	mode_t old = task->caller.fs->umask;

	task->caller.fs->umask = mask & ACCESSPERMS;
	return old;
}
SYSCALL(umask, FULL, ARG_MODE);
