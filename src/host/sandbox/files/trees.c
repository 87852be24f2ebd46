#include "host/sandbox/files/trees.h"

#include <string.h>

int files_make_parents(struct files *files, const char *path)
{
	AUTO(string) char *prefix = string_copy(path);

	for (char *end = prefix; (end = strchr(end + 1, '/')); *end = '/') {
		*end = '\0';

		int result = files_make_directory(files, NO_HANDLE, prefix, ACCESSPERMS);
		if (result != -EEXIST)
			TRY(result);
	}
	return 0;
}

static int remove_at(struct files *files, int at, const char *name, int depth, size_t *budget)
{
	AUTO(string_list) struct string_list entries = {0};
	struct stat status;

	TRY(files_stat(files, at, name, AT_SYMLINK_NOFOLLOW, &status));
	if (!S_ISDIR(status.st_mode))
		return files_remove(files, at, name, 0);
	if (depth == MAX_TREE_DEPTH)
		return -EMLINK;

	AUTO(open_file)
	struct open_file directory = {
		files, TRY(files_open(files, at, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0))};
	TRY(files_list(files, directory.number, &entries, budget));
	for (size_t i = 0; i < entries.count; i++) {
		int result = remove_at(files, directory.number, entry_name(entries.items[i]),
				       depth + 1, budget);

		if (result != -ENOENT)
			TRY(result);
	}
	return files_remove(files, at, name, AT_REMOVEDIR);
}

int files_remove_tree(struct files *files, const char *path)
{
	size_t budget = MAX_LISTING_BYTES;

	return remove_at(files, NO_HANDLE, path, 0, &budget);
}

int files_read_part(struct files *files, const char *path, off_t offset, size_t limit,
		    struct text *content, off_t *size)
{
	AUTO(open_file)
	struct open_file file = {files, TRY(files_open(files, NO_HANDLE, path, O_RDONLY, 0))};

	*size = files->answer.status.st_size;
	for (size_t done = 0; done < limit;) {
		size_t length = TRY(files_read(files, file.number, offset + (off_t)done, 0));

		if (length == 0)
			break;
		text_append(content, files->data, MIN(length, limit - done));
		done += length;
	}
	return content->failed ? -ENOMEM : 0;
}

int files_list_path(struct files *files, const char *path, struct string_list *entries,
		    size_t *budget)
{
	AUTO(open_file)
	struct open_file directory = {
		files, TRY(files_open(files, NO_HANDLE, path, O_RDONLY | O_DIRECTORY, 0))};

	return files_list(files, directory.number, entries, budget);
}

static const char *cause(int result)
{
	switch (result) {
	case -ESRCH:
		return "the sandbox has ended, or does not answer";
	case -E2BIG:
		return "it has too many files; take its parts in turn";
	case -EMLINK:
		return "its directories are nested too deeply";
	case -EOPNOTSUPP:
		return "files of /proc and /sys can be read only by a program in the sandbox";
	case -ENXIO:
		return "it is not a file, a directory or a symlink";
	default:
		return errno_text(result);
	}
}

int files_explain(int result, const char *verb, const char *path, struct error *error)
{
	if (result >= 0)
		return result;
	return error_set(error, result, "cannot %s %.800s: %s", verb, path, cause(result));
}
