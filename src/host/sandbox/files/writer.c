#include "host/sandbox/files/writer.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "base/random.h"
#include "host/sandbox/files/trees.h"

/* What a file and its draft may both hold of the same new bytes. */
#define MOVED_AT_ONCE ((off_t)MIB)

static int open_target(struct file_writer *writer, struct files *files)
{
	const int flags = O_WRONLY | O_CREAT;
	int result = files_open(files, NO_HANDLE, writer->path, flags | O_EXCL, DEFFILEMODE);

	if (result == -ENOENT) {
		TRY(files_make_parents(files, writer->path));
		result = files_open(files, NO_HANDLE, writer->path, flags | O_EXCL, DEFFILEMODE);
	}
	writer->has_made_target = result >= 0;
	if (result == -EEXIST)
		result = files_open(files, NO_HANDLE, writer->path, flags, DEFFILEMODE);
	writer->target = (struct open_file){files, TRY(result)};
	writer->old_size = MAX(files->answer.status.st_size, 0);
	writer->has_holes = files->answer.status.st_blocks < writer->old_size / S_BLKSIZE;
	writer->is_unfinished = true;
	return 0;
}

static int open_draft(struct file_writer *writer, const char *directory)
{
	struct files *files = writer->target.files;
	AUTO(string) char *path = string_format("%s/.sentry-%016" PRIx64, directory, random_u64());

	writer->draft = (struct open_file){
		files, TRY(files_open(files, NO_HANDLE, path, O_RDWR | O_CREAT | O_EXCL, 0))};
	return files_remove(files, NO_HANDLE, path, 0);
}

int file_writer_begin(struct file_writer *writer, struct files *files, const char *path)
{
	AUTO(string) char *directory = path_normalized(path, "..");

	writer->path = path;
	TRY(open_target(writer, files));
	/* Beside the file it would show in a watch, so that is the second choice. */
	if (writer->old_size > 0 && open_draft(writer, "/tmp") < 0)
		return open_draft(writer, directory);
	return 0;
}

int file_writer_add(struct file_writer *writer, const void *bytes, size_t length)
{
	const struct open_file *file = writer->old_size > 0 ? &writer->draft : &writer->target;

	TRY(files_write(file->files, file->number, writer->length, bytes, length));
	writer->length += (off_t)length;
	return 0;
}

/* To the same offsets of the target. */
static int copy_range(const struct file_writer *writer, int from, off_t start, off_t end)
{
	struct files *files = writer->target.files;

	while (start < end) {
		off_t length = TRY(files_read(files, from, start, 0));

		if (length == 0)
			return -EIO;
		length = MIN(length, end - start);
		TRY(files_write(files, writer->target.number, start, files->data, length));
		start += length;
	}
	return 0;
}

/* Writes the old bytes over themselves, so that there is room for the new ones. */
static int fill_holes(const struct file_writer *writer, off_t end)
{
	struct files *files = writer->target.files;

	if (!writer->has_holes)
		return 0;

	AUTO(open_file)
	struct open_file old = {files, files_open(files, NO_HANDLE, writer->path, O_RDONLY, 0)};
	return old.number == -EACCES ? 0 : copy_range(writer, TRY(old.number), 0, end);
}

/* All that needs new room comes before the first old byte is lost. */
static int move_draft(const struct file_writer *writer)
{
	const struct open_file *draft = &writer->draft;
	off_t overlap = MIN(writer->old_size, writer->length);

	for (off_t start, end = writer->length; end > overlap; end = start) {
		start = MAX(overlap, end - MOVED_AT_ONCE);
		TRY(copy_range(writer, draft->number, start, end));
		TRY(files_truncate(draft->files, draft->number, start));
	}
	TRY(fill_holes(writer, overlap));
	TRY(copy_range(writer, draft->number, 0, overlap));
	return files_truncate(draft->files, writer->target.number, writer->length);
}

/* In a child, which goes on if we are killed, as when the service stops or a client cancels. */
static int move_draft_to_the_end(const struct file_writer *writer)
{
	pid_t child = (pid_t)TRY(host_result(fork()));
	int status;

	if (child == 0) {
		setsid();

		int result = move_draft(writer);
		if (result < 0 && writer->length > writer->old_size)
			files_truncate(writer->target.files, writer->target.number,
				       writer->old_size);
		_exit(-result);
	}
	TRY(host_result(TEMP_FAILURE_RETRY(waitpid(child, &status, 0))));
	return WIFEXITED(status) ? -WEXITSTATUS(status) : -EIO;
}

int file_writer_finish(struct file_writer *writer)
{
	if (writer->old_size > 0)
		TRY(move_draft_to_the_end(writer));
	writer->is_unfinished = false;
	return 0;
}

void file_writer_cleanup(struct file_writer *writer)
{
	struct files *files = writer->target.files;

	open_file_cleanup(&writer->draft);
	if (writer->is_unfinished && writer->has_made_target)
		files_remove(files, NO_HANDLE, writer->path, 0);
	else if (writer->is_unfinished && writer->old_size == 0)
		files_truncate(files, writer->target.number, 0);
	open_file_cleanup(&writer->target);
}

int files_write_whole(struct files *files, const char *path, const void *bytes, size_t length)
{
	AUTO(file_writer) struct file_writer writer = NO_FILE_WRITER;

	TRY(file_writer_begin(&writer, files, path));
	TRY(file_writer_add(&writer, bytes, length));
	return file_writer_finish(&writer);
}
