#include "host/sandbox/files/files.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>

#include "base/host_fd.h"
#include "host/sandbox/client.h"
#include "host/sandbox/files/host_calls.h"

#define MAX_ERRNO 4095
/* What an entry costs beside its name: its allocation, and what callers keep for it. */
#define ENTRY_OVERHEAD 64

void files_of_host(struct files *files)
{
	*files = (struct files){.connection = -1, .data = must_have(malloc(FILE_DATA_BYTES))};
}

int files_of_sandbox(struct files *files, int connection, const struct command_spec *user,
		     struct error *error)
{
	struct command_spec spec = {
		.directory = user->directory, .identity = user->identity, .umask = user->umask};
	AUTO(parcel) struct parcel parcel = {0};

	files_of_host(files);
	files->connection = connection;
	command_spec_carry(&parcel, &spec);
	TRY(sandbox_send(connection, request_for(REQUEST_FILES, MAIN_CONTAINER), &parcel, error));
	return sandbox_await_reply(connection, NULL, error);
}

void files_cleanup(struct files *files)
{
	fd_drop(&files->connection);
	free(TAKE(files->data));
}

int files_send(struct files *files, struct file_call call, const void *data, size_t length)
{
	struct iovec parts[] = {{&call, sizeof(call)}, {(void *)data, length}};

	return message_send(files->connection, parts, ARRAY_SIZE(parts), NULL) < 0 ? -ESRCH : 0;
}

int files_receive(struct files *files)
{
	struct iovec parts[] = {{&files->answer, sizeof(files->answer)},
				{files->data, FILE_DATA_BYTES}};
	ssize_t length = message_receive(files->connection, parts, ARRAY_SIZE(parts), NULL, 0);

	if (length < (ssize_t)sizeof(files->answer)) {
		/* An answer that came late would be taken for that of the next call. */
		shutdown(files->connection, SHUT_RDWR);
		return -ESRCH;
	}
	files->length = length - sizeof(files->answer);
	if (files->answer.result < -MAX_ERRNO || files->answer.result > INT_MAX)
		return -EPROTO;
	return (int)files->answer.result;
}

int files_call(struct files *files, struct file_call call, const void *data, size_t length)
{
	files->length = 0;
	if (files->connection < 0)
		return host_file_call(files, &call, data, length);
	TRY(files_send(files, call, data, length));
	return files_receive(files);
}

static int call_on_paths(struct files *files, struct file_call call, const char *first,
			 const char *second)
{
	char paths[2 * PATH_MAX];

	if (strlen(first) >= PATH_MAX || strlen(second) >= PATH_MAX)
		return -ENAMETOOLONG;

	char *end = stpcpy(stpcpy(paths, first) + 1, second);
	return files_call(files, call, paths, end + 1 - paths);
}

int files_call_on_path(struct files *files, struct file_call call, const char *path)
{
	return call_on_paths(files, call, path, "");
}

int files_open(struct files *files, int at, const char *path, int flags, mode_t mode)
{
	return files_call_on_path(files, (struct file_call){FILE_OPEN, at, flags, mode}, path);
}

int files_stat(struct files *files, int at, const char *path, int flags, struct stat *status)
{
	TRY(files_call_on_path(files, (struct file_call){FILE_STAT, at, flags}, path));
	*status = files->answer.status;
	return 0;
}

int files_read_link(struct files *files, int at, const char *path, char **target)
{
	TRY(files_call_on_path(files, (struct file_call){FILE_READ_LINK, at}, path));
	*target = must_have(strndup(files->data, files->length));
	return 0;
}

int files_make_directory(struct files *files, int at, const char *path, mode_t mode)
{
	return files_call_on_path(files, (struct file_call){FILE_MAKE_DIRECTORY, at, .mode = mode},
				  path);
}

int files_make_link(struct files *files, int at, const char *path, const char *target)
{
	return call_on_paths(files, (struct file_call){FILE_MAKE_LINK, at}, path, target);
}

int files_remove(struct files *files, int at, const char *path, int flags)
{
	return files_call_on_path(files, (struct file_call){FILE_REMOVE, at, flags}, path);
}

int files_rename(struct files *files, int at, const char *path, const char *new_path)
{
	return call_on_paths(files, (struct file_call){FILE_RENAME, at}, path, new_path);
}

int files_read(struct files *files, int handle, off_t offset, int flags)
{
	TRY(files_call(files, (struct file_call){FILE_READ, handle, flags, .offset = offset}, NULL,
		       0));

	off_t start = files->answer.offset;
	if (files->length > 0 && (start < offset || start > INT64_MAX - (off_t)FILE_DATA_BYTES))
		return -EPROTO;
	return (int)files->length;
}

int files_write(struct files *files, int handle, off_t offset, const void *data, size_t length)
{
	for (size_t done = 0; done < length; done += FILE_DATA_BYTES) {
		struct file_call call = {FILE_WRITE, handle, .offset = offset + (off_t)done};

		TRY(files_call(files, call, (const char *)data + done,
			       MIN(length - done, FILE_DATA_BYTES)));
	}
	return 0;
}

int files_truncate(struct files *files, int handle, off_t size)
{
	return files_call(files, (struct file_call){FILE_TRUNCATE, handle, .offset = size}, NULL,
			  0);
}

static bool is_component(const char *name)
{
	return *name && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
	       strlen(name) <= NAME_MAX;
}

static int add_entries(const struct files *files, struct string_list *entries, size_t *budget)
{
	for (const char *next = files->data, *end = next + files->length; next < end;) {
		const char *name = next + 1, *nul = memchr(name, '\0', end - name);

		if (!nul || !is_component(name))
			return -EPROTO;
		if (*budget < strlen(name) + ENTRY_OVERHEAD)
			return -E2BIG;
		*budget -= strlen(name) + ENTRY_OVERHEAD;
		/* DT_UNKNOWN is 0, which would end the string. */
		string_list_add(entries, string_format("%c%s", *next ?: DT_DIR, name));
		next = nul + 1;
	}
	return 0;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(entry_name(*(char *const *)a), entry_name(*(char *const *)b));
}

int files_list(struct files *files, int handle, struct string_list *entries, size_t *budget)
{
	do {
		TRY(files_call(files, (struct file_call){FILE_LIST, handle}, NULL, 0));
		TRY(add_entries(files, entries, budget));
	} while (files->length > 0);
	if (entries->count > 0)
		qsort(entries->items, entries->count, sizeof(char *), by_name);
	return 0;
}

bool entry_may_be_directory(const char *entry)
{
	return entry[0] == DT_DIR;
}

void open_file_cleanup(struct open_file *handle)
{
	if (handle->number >= 0)
		files_call(handle->files, (struct file_call){FILE_CLOSE, handle->number}, NULL, 0);
	handle->number = NO_HANDLE;
}
