/*
 * Writes that wait in the journal. The program has been told that they worked, so they must not
 * fail: they go only to files in the sandbox's own memory, for which room has been set aside.
 */
#include <signal.h>

#include "base/heap.h"
#include "sentry/shortcuts/internal.h"
#include "vfs/tmpfs/content.h"

/* A deferred write leaves no hole, so besides its bytes it needs only the rest of two chunks. */
#define RESERVED_BYTES (4 * DEFERRED_WRITE_BYTES)

bool writes_reserve(struct task_delegation *place, struct file *file)
{
	const struct task *task = place->task;

	if (!file_writable(file) || !file->ops->writable_content ||
	    task->process->limits.of[RLIMIT_FSIZE].rlim_cur != RLIM_INFINITY)
		return false;

	struct content *content = file->ops->writable_content(file);
	place->reserved_in = content ? content_reserve_room(content, RESERVED_BYTES) : NULL;
	return place->reserved_in;
}

void writes_release(struct task *task)
{
	for (size_t i = 0; i < DELEGATED_FILES; i++) {
		struct task_delegation *place = &task->shortcuts.files[i];

		if (place->reserved_in)
			content_release_room(TAKE(place->reserved_in), RESERVED_BYTES);
	}
}

/* A write from the sentry's memory to such a file never blocks. */
void writes_replay(struct task *task, struct file *file, const struct journal_entry *entry)
{
	struct task_shortcuts *own = &task->shortcuts;
	uint64_t length = entry->range.length;
	off_t start = entry->range.start;

	if (length > DEFERRED_WRITE_BYTES - own->bytes_replayed)
		return;

	struct io io = io_for_buffer(
		&task->caller, thread_deferred_writes(task->thread) + own->bytes_replayed, length);
	own->bytes_replayed += length;
	writes_release(task);

	ssize_t written = file_write(file, &io, entry->kind == JOURNAL_WRITE_AT ? &start : NULL);
	/* Unless the stub has lied, only the host's memory can be lacking. */
	if (usage_count_write(task, file, written) != (ssize_t)length)
		process_kill(task->process, SIGKILL);
}
