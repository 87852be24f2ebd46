#include "gofer/server/staging.h"

#include <fcntl.h>
#include <string.h>

#include "base/host_fd.h"
#include "gofer/server/node.h"

#define PROBES 16

/* The slot that has this inode, or else the one that it is to take. */
static size_t slot_of(const struct shown_files *shown, uint32_t inode)
{
	for (size_t probe = 0; probe < PROBES; probe++) {
		size_t slot = (inode + probe) % SHOWN_FILE_SLOTS;

		if (!shown->slots[slot].inode || shown->slots[slot].inode == inode)
			return slot;
	}
	return inode % SHOWN_FILE_SLOTS;
}

void shown_files_add(struct shown_files *shown, const struct gofer_attributes *attributes)
{
	struct git_file_status status = {
		.inode = (uint32_t)attributes->number,
		.changed_seconds = (uint32_t)attributes->changed.tv_sec,
		.changed_nanoseconds = (uint32_t)attributes->changed.tv_nsec,
		.size = (uint32_t)attributes->size,
	};

	shown->slots[slot_of(shown, status.inode)] = status;
	shown->has_any = true;
}

static bool entry_is_masked(const struct shown_files *shown, const struct git_index *index)
{
	struct git_file_status status = git_index_status(index);
	const struct git_file_status *known = &shown->slots[slot_of(shown, status.inode)];

	/* Git zeroes the size of a file that changed as late as the index was written. */
	return status.inode && status.inode == known->inode &&
	       status.changed_seconds == known->changed_seconds &&
	       status.changed_nanoseconds == known->changed_nanoseconds &&
	       (status.size == known->size || status.size == 0);
}

/* Walks the old index along with the new one. Both are sorted. */
struct comparison {
	const struct shown_files *shown;
	struct git_index old;
	bool old_has_entry;
	size_t left_out;
};

static bool is_newly_masked(void *context, const struct git_index *index)
{
	struct comparison *comparison = context;

	if (!entry_is_masked(comparison->shown, index))
		return false;
	while (comparison->old_has_entry && strcmp(comparison->old.path, index->path) < 0)
		comparison->old_has_entry = git_index_next(&comparison->old);
	if (comparison->old_has_entry && strcmp(comparison->old.path, index->path) == 0)
		return false;
	comparison->left_out++;
	return true;
}

/* Returns whether the file is an index, or a negative errno. */
static int open_index(const struct server *server, const struct node *directory,
		      const struct node *file, uint8_t *buffer, struct git_index *index)
{
	char signature[sizeof(GIT_INDEX_SIGNATURE)] = "";

	if (!file->export || file->type != S_IFREG)
		return false;

	AUTO(fd) int fd = node_open(file, O_RDONLY);
	if (fd < 0 || read(fd, signature, sizeof(signature) - 1) < 0 ||
	    strcmp(signature, GIT_INDEX_SIGNATURE) != 0)
		return false;
	if (!git_index_open_part(index, buffer,
				 TRY(git_buffers_read(&server->masks.git_buffers, fd, buffer))))
		return false;
	if (index->shared)
		TRY(git_buffers_join(server, directory, buffer, index));
	return true;
}

static bool has_masked_entry(const struct shown_files *shown, struct git_index *index)
{
	bool found = false;

	while (!found && git_index_next(index))
		found = entry_is_masked(shown, index);
	git_index_rewind(index);
	return found;
}

int staging_leave_out_masked(const struct server *server, const struct node *directory,
			     const struct node *old, const struct node *file)
{
	const struct git_buffers *buffers = &server->masks.git_buffers;
	struct comparison comparison = {server->masks.shown};
	struct git_index index;

	if (!comparison.shown->has_any ||
	    !TRY(open_index(server, directory, file, buffers->file, &index)) ||
	    !has_masked_entry(comparison.shown, &index))
		return false;
	if (TRY(open_index(server, directory, old, buffers->other_file, &comparison.old)))
		comparison.old_has_entry = git_index_next(&comparison.old);

	size_t length = git_index_leave_out(&index, is_newly_masked, &comparison, buffers->result,
					    git_index_room(buffers->file_bytes));
	if (comparison.left_out == 0)
		return false;
	TRY(length > 0 ? git_buffers_write(file, buffers->result, length) : -ENOMEM);
	return true;
}
