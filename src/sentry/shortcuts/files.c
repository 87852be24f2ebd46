/*
 * Delegating open files to a stub. A file is delegated to one task at most, and the descriptor
 * table recalls it before anyone else uses it.
 */
#include <fcntl.h>
#include <string.h>

#include "arch/base/cpu.h"
#include "sentry/shortcuts/internal.h"
#include "vfs/events/notify.h"
#include "vfs/files/directory.h"
#include "vfs/files/locks.h"
#include "vfs/inodes/attributes.h"

/*
 * How long a stub may use a file's contents, in cycles: about 0.3 ms where the sandbox follows the
 * host, and 10 ms elsewhere. Only a guest that polls a file and makes no trip can notice.
 */
#define FOLLOWED_CONTENTS_CYCLES 1000000
#define OTHER_CONTENTS_CYCLES 30000000

#define READ_AHEAD_BYTES (64 * KIB)
/* Enough for the headers that programs look at before they map a large file. */
#define HEADER_BYTES KIB
/* A reader that takes more than this at a time gains too little from reading ahead. */
#define LARGEST_READ_HELPED (READ_AHEAD_BYTES / 4)
/* Reading ahead at `open` stops once about this many more files went unread than were read. */
#define READ_AHEAD_CREDIT 8

static struct task_delegation *place_of(struct delegation *delegation)
{
	return CONTAINER_OF(delegation, struct task_delegation, delegation);
}

static void recall(struct delegation *delegation)
{
	struct task_delegation *place = place_of(delegation);

	shortcuts_end(place->task);
	place->task = NULL; /* another task has a use for the file now */
}

static void revoke_delegation(struct delegation *delegation)
{
	shortcuts_revoke_task(place_of(delegation)->task);
}

static void note_first_read(struct task_shortcuts *own)
{
	if (own->awaits_first_read)
		own->read_ahead_credit = MIN(own->read_ahead_credit + 2, READ_AHEAD_CREDIT);
	own->awaits_first_read = false;
}

static bool can_be_delegated(const struct file *file)
{
	mode_t mode = file->inode->mode;

	return file->inode->fs->changes != CHANGED_BY_ANYTHING && !(file->flags & O_PATH) &&
	       !file->ops->ioctl && (S_ISDIR(mode) || (S_ISREG(mode) && file->ops->map));
}

void shortcuts_note_file(struct task *task, int fd, enum file_use use, size_t size)
{
	struct task_shortcuts *own = &task->shortcuts;
	const struct file *file = fd_peek_undelegated(task->files, fd);
	size_t index = 0;

	if (!file || !can_be_delegated(file))
		return;
	while (index < DELEGATED_FILES - 1 && own->files[index].task && own->files[index].fd != fd)
		index++;
	if (use == USE_READ && index == 0)
		note_first_read(own);
	/* None of them is on a list now, so they can move. */
	memmove(&own->files[1], &own->files[0], index * sizeof(own->files[0]));
	own->files[0] = (struct task_delegation){
		.delegation = {.recall = recall, .revoke = revoke_delegation},
		.task = task,
		.fd = fd};
	for (size_t later = index + 1; later < DELEGATED_FILES; later++) {
		if (own->files[later].fd == fd)
			own->files[later].task = NULL;
	}
	own->last_use = use;
	own->last_read_size = size;
}

static bool is_watched(const struct file *file)
{
	const struct dentry *parent = file->path.dentry->parent;

	return inode_watched(file->inode) || (parent && inode_watched(parent->inode));
}

/* A mapping, another descriptor and a call in progress each hold a reference. */
static bool has_one_user(const struct file *file)
{
	return file->ref.count == 1;
}

static unsigned lasting_rights(const struct task *task, const struct file *file)
{
	const struct inode *inode = file->inode;
	bool writes_reach_host = inode->fs->ops->sync && !inode->fs->read_only;
	bool locks_reach_host = inode->ops->make_lock_proxy || inode->twin;
	unsigned rights = DELEGATED_FLAGS;

	if (!writes_reach_host)
		rights |= DELEGATED_SYNC;
	if (S_ISREG(inode->mode) && has_one_user(file))
		rights |= DELEGATED_POSITION;
	if (S_ISREG(inode->mode) && !locks_reach_host && inode->open_files == 1 &&
	    locks_uncontested(inode, task->files))
		rights |= DELEGATED_LOCKS;
	/* A close can wait if nobody could be waiting for it, the host included. */
	if (!is_watched(file) && !(writes_reach_host && file_writable(file)) &&
	    (!inode_shared(inode)->locks || (rights & DELEGATED_LOCKS)))
		rights |= DELEGATED_CLOSE;
	return rights;
}

/* Whether no guest can change the file without first recalling it. */
static bool is_at_rest(const struct file *file)
{
	const struct inode *inode = file->inode;

	return inode->writers <= 0 || (inode->open_files == 1 && has_one_user(file));
}

static size_t bytes_worth_reading(struct task_shortcuts *own, const struct file *file)
{
	/* The one byte more shows where the file ends now. */
	uint64_t rest = MAX(file->inode->size - file->position, 0) + 1ULL;

	/* A host file without a size may be one of /proc, where reading has effects. */
	if (file->inode->size == 0)
		return 0;
	if (own->last_use == USE_READ)
		return rest <= READ_AHEAD_BYTES || own->last_read_size <= LARGEST_READ_HELPED
			       ? MIN(rest, READ_AHEAD_BYTES)
			       : 0;
	own->awaits_first_read = true;
	own->read_ahead_credit = MAX(own->read_ahead_credit - 1, -READ_AHEAD_CREDIT);
	if (own->read_ahead_credit == -READ_AHEAD_CREDIT)
		return 0;
	return rest <= READ_AHEAD_BYTES ? rest : HEADER_BYTES;
}

/* Reading a stored file never blocks. */
BLOCKING_RULED_OUT static unsigned read_ahead(struct task *task, struct file *file,
					      struct delegated_contents *contents)
{
	if (!file_readable(file) || is_watched(file) || (file->flags & O_DIRECT))
		return 0;

	size_t wanted = bytes_worth_reading(&task->shortcuts, file);
	struct spare_room room = thread_spare_room(task->thread, wanted);
	struct io io = io_for_buffer(&task->caller, room.bytes, room.size);
	io.offset = file->position;
	io.positional = true;

	ssize_t length = room.size > 0 ? file->ops->read(file, &io) : -1;
	if (length < 0)
		return 0;
	contents->start = file->position;
	contents->offset = room.offset;
	contents->size = length;
	contents->reaches_end = length < room.size && file->position + length >= file->inode->size;
	contents->reading_changes_status = path_access_time_is_due(&file->path);
	return DELEGATED_DATA;
}

struct end_probe {
	struct dir_emitter emitter;
	bool has_more;
};

static bool decline_entry(struct dir_emitter *emitter, const struct dir_entry *entry)
{
	CONTAINER_OF(emitter, struct end_probe, emitter)->has_more = true;
	return false;
}

static bool is_listed_to_end(struct task *task, struct file *directory)
{
	struct end_probe probe = {{decline_entry, &task->caller, directory->position}};

	return has_one_user(directory) && !is_watched(directory) && directory->position > 0 &&
	       !directory->path.dentry->unlinked &&
	       directory->ops->read_dir(directory, &probe.emitter) == 0 && !probe.has_more;
}

static unsigned delegate_contents(struct task *task, struct file *file,
				  struct delegated_contents *contents)
{
	struct task_shortcuts *own = &task->shortcuts;
	bool followed = file->inode->fs->changes == CHANGED_BY_HOST;
	unsigned rights = 0;

	if (own->last_use == USE_OTHER || !is_at_rest(file))
		return 0;
	contents->expiry =
		read_cycles() + (followed ? FOLLOWED_CONTENTS_CYCLES : OTHER_CONTENTS_CYCLES);
	if (own->last_use == USE_LIST)
		rights = is_listed_to_end(task, file) ? DELEGATED_END_OF_DIRECTORY : 0;
	else if (own->last_use == USE_OPEN &&
		 file_status_of(task, &file->path, &contents->status) == 0)
		rights = DELEGATED_STATUS;
	if (S_ISREG(file->inode->mode))
		rights |= read_ahead(task, file, contents);
	own->holds_host_contents = followed && rights;
	return rights;
}

void files_delegate(struct task *task, struct shortcuts *shared)
{
	struct task_shortcuts *own = &task->shortcuts;

	own->holds_host_contents = false;
	for (size_t i = 0; i < DELEGATED_FILES; i++) {
		struct task_delegation *place = &own->files[i];
		struct file *file =
			place->task ? fd_peek_undelegated(task->files, place->fd) : NULL;

		if (!file || !can_be_delegated(file)) {
			place->task = NULL;
			shared->files[i].rights = 0;
			continue;
		}
		place->rights = i == 0 ? delegate_contents(task, file, &shared->contents) : 0;
		place->rights |= lasting_rights(task, file);
		if (has_one_user(file) && file->inode->open_files == 1 && !is_watched(file) &&
		    writes_reserve(place, file))
			place->rights |= DELEGATED_WRITES;
		place->delegation.is_sole_use =
			place->rights & (DELEGATED_LOCKS | DELEGATED_WRITES);
		fd_delegate(task->files, file, &place->delegation);

		uint64_t start = 0;
		int host_fd =
			file->ops->backing_number ? file->ops->backing_number(file, &start) : -1;
		shared->files[i] = (struct delegated_file){
			.fd = place->fd,
			.rights = place->rights,
			.close_on_exec = fd_closes_on_exec(task->files, place->fd),
			.flags = file->flags,
			.host_fd = host_fd,
			.host_start = start,
			.position = file->position,
			.size = file->inode->size,
		};
	}
	own->last_use = USE_OTHER;
}

void files_end_delegations(struct task *task)
{
	writes_release(task);
	for (size_t i = 0; i < DELEGATED_FILES; i++)
		fd_end_delegation(&task->shortcuts.files[i].delegation);
}

static void replay_read(struct task *task, struct file *file, off_t start, off_t length, bool moves)
{
	off_t end;

	if (start < 0 || length < 0 || length > (off_t)READ_AHEAD_BYTES ||
	    ADD_OVERFLOWS(start, length, &end))
		return;
	if (moves)
		file->position = end;
	usage_count_read(task, length);
	note_first_read(&task->shortcuts);
	if (!(file->flags & O_NOATIME))
		path_mark_accessed(&file->path);
}

/* It does not wait. */
BLOCKING_RULED_OUT static void replay_lock(struct task *task, struct file *file,
					   const struct journal_entry *entry)
{
	struct lock lock = {
		.kind = LOCK_KIND_POSIX,
		.type = (int)entry->range.type,
		.owner = task->files,
		.pid = process_id(task->process),
		.first = entry->range.start,
		.last = END_OF_ANY_FILE,
	};
	bool permitted = lock.type == F_UNLCK || (lock.type == F_RDLCK && file_readable(file)) ||
			 (lock.type == F_WRLCK && file_writable(file));

	if (!permitted || lock.first < 0 || entry->range.length < 0 ||
	    (entry->range.length > 0 &&
	     ADD_OVERFLOWS(lock.first, entry->range.length - 1, &lock.last)))
		return;
	/* Only memory can be lacking. The process believes that it has the lock, so it cannot go
	 * on. */
	if (lock_set(file, &lock, false) < 0)
		process_kill(task->process, SIGKILL);
}

void files_replay(struct task *task, const struct journal_entry *entry)
{
	struct task_delegation *place = &task->shortcuts.files[entry->subject % DELEGATED_FILES];
	struct file *file = place->delegation.file;
	unsigned rights = file ? place->rights : 0;
	bool reads = entry->kind == JOURNAL_READ || entry->kind == JOURNAL_READ_AT;

	if (entry->kind == JOURNAL_CLOSE && (rights & DELEGATED_CLOSE)) {
		fd_end_delegation(&place->delegation);
		place->task = NULL;
		fd_close(task->files, place->fd);
	} else if (entry->kind == JOURNAL_CLOSE_ON_EXEC && (rights & DELEGATED_FLAGS)) {
		fd_set_close_on_exec(task->files, place->fd, entry->value);
	} else if (entry->kind == JOURNAL_SEEK && (rights & DELEGATED_POSITION)) {
		file->position = MAX(entry->range.start, 0);
	} else if (reads && (rights & DELEGATED_DATA)) {
		replay_read(task, file, entry->range.start, entry->range.length,
			    entry->kind == JOURNAL_READ && (rights & DELEGATED_POSITION));
	} else if (entry_is_write(entry) && (rights & DELEGATED_WRITES)) {
		writes_replay(task, file, entry);
	} else if (entry->kind == JOURNAL_LOCK && (rights & DELEGATED_LOCKS)) {
		replay_lock(task, file, entry);
	}
}

int file_status_of(struct task *task, const struct path *path, struct file_status *status)
{
	TRY(vfs_stat(&task->caller, path, &status->basic));
	status->birth_time = path_inode(path)->birth_time;
	status->mount_id = path->mount->id;
	status->is_mount_root = path->dentry == path->mount->root;
	return 0;
}
