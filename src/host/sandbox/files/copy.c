#include "host/sandbox/files/copy.h"

#include <inttypes.h>
#include <libgen.h>
#include <string.h>

#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/random.h"
#include "base/zeros.h"
#include "gofer/credentials.h"
#include "host/sandbox/files/trees.h"

#define MAX_LINKS_FOLLOWED 40
#define KEPT_MODE_BITS (ACCESSPERMS | S_ISVTX)
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY)

/*
 * The names in a directory of the source. All are listed before anything is written, since the
 * target may lie within the source: a sandbox sees the project into which it is copied.
 */
struct outline {
	struct string_list entries;
	struct outline *below; /* one for each entry */
	bool is_listed;
	int failure; /* why not, or 0 if it was no directory */
};

/* A name in an open directory. */
struct place {
	struct files *files;
	int at;
	const char *name;
	const char *shown;
	bool follows; /* if the name is a symlink's */
};

struct copy {
	unsigned flags;
	size_t budget; /* for the outline */
	int failures;
	struct error *error;
};

static void outline_cleanup(struct outline *outline)
{
	for (size_t i = 0; outline->below && i < outline->entries.count; i++)
		outline_cleanup(&outline->below[i]);
	free(outline->below);
	string_list_cleanup(&outline->entries);
}

static int open_place(const struct place *place, int flags)
{
	return files_open(place->files, place->at, place->name,
			  flags | (place->follows ? 0 : O_NOFOLLOW), 0);
}

static int stat_place(const struct place *place, struct stat *status)
{
	return files_stat(place->files, place->at, place->name,
			  place->follows ? 0 : AT_SYMLINK_NOFOLLOW, status);
}

/* These two pass `result` on, and describe it if it is a failure. */

static int reading(struct copy *copy, const struct place *source, int result)
{
	return files_explain(result, "read", source->shown, copy->error);
}

static int writing(struct copy *copy, const struct place *target, int result)
{
	return files_explain(result, "write", target->shown, copy->error);
}

/* Whether every other file would fail too. */
static bool ends_copy(int result)
{
	return result == -ESRCH || result == -EPROTO || result == -E2BIG || result == -ENOSPC ||
	       result == -EDQUOT || result == -ENOMEM;
}

static int draw_outline(struct copy *copy, const struct place *place, struct outline *outline,
			int depth)
{
	AUTO(open_file)
	struct open_file directory = {place->files, open_place(place, DIRECTORY_FLAGS)};
	int result = directory.number;

	if (result >= 0 && depth >= MAX_TREE_DEPTH)
		result = -EMLINK;
	if (result >= 0)
		result = files_list(place->files, directory.number, &outline->entries,
				    &copy->budget);
	if (result < 0) {
		outline->failure = result == -ENOTDIR || result == -ELOOP ? 0 : result;
		return ends_copy(result) ? result : 0;
	}
	outline->is_listed = true;
	outline->below = must_have(calloc(outline->entries.count + 1, sizeof(struct outline)));
	for (size_t i = 0; i < outline->entries.count; i++) {
		const char *entry = outline->entries.items[i];
		struct place child = {place->files, directory.number, entry_name(entry)};

		if (entry_may_be_directory(entry))
			TRY(draw_outline(copy, &child, &outline->below[i], depth + 1));
	}
	return 0;
}

static int set_attributes(const struct open_file *file, const struct stat *status)
{
	struct file_call call = {FILE_SET_ATTRIBUTES, file->number,
				 .mode = status->st_mode & KEPT_MODE_BITS,
				 .times = {status->st_atim, status->st_mtim}};

	return files_call(file->files, call, NULL, 0);
}

/* Files and symlinks. */

/* It stops at the size that the source had, so a file that keeps growing cannot hold it. */
static int copy_content(struct copy *copy, const struct place *source, const struct place *target,
			const struct open_file *from, const struct open_file *to, off_t size)
{
	off_t written = 0;

	for (off_t offset = 0; offset < size;) {
		off_t length = TRY(
			reading(copy, source,
				files_read(from->files, from->number, offset, READ_SKIPS_HOLES)));

		offset = from->files->answer.offset;
		if (length == 0 || offset >= size)
			break;
		length = MIN(length, size - offset);
		if (!all_zeros(from->files->data, length)) {
			TRY(writing(copy, target,
				    files_write(to->files, to->number, offset, from->files->data,
						length)));
			written = offset + length;
		}
		offset += length;
	}
	return written == size ? 0
			       : writing(copy, target, files_truncate(to->files, to->number, size));
}

/* These two make a new name, and leave none behind if they fail. */

static int make_file(struct copy *copy, const struct place *source, const struct place *target)
{
	AUTO(open_file)
	struct open_file from = {source->files,
				 TRY(reading(copy, source, open_place(source, O_RDONLY)))};
	struct stat status = source->files->answer.status;
	int made = files_open(target->files, target->at, target->name, O_WRONLY | O_CREAT | O_EXCL,
			      S_IRUSR | S_IWUSR);
	AUTO(open_file) struct open_file to = {target->files, TRY(writing(copy, target, made))};

	int result = copy_content(copy, source, target, &from, &to, status.st_size);
	if (result >= 0)
		result = writing(copy, target, set_attributes(&to, &status));
	if (result < 0)
		files_remove(target->files, target->at, target->name, 0);
	return result;
}

static int make_link(struct copy *copy, const struct place *source, const struct place *target,
		     const struct stat *status)
{
	struct file_call times = {FILE_SET_LINK_TIMES, target->at,
				  .times = {status->st_atim, status->st_mtim}};
	AUTO(string) char *text = NULL;

	TRY(reading(copy, source, files_read_link(source->files, source->at, source->name, &text)));
	TRY(writing(copy, target, files_make_link(target->files, target->at, target->name, text)));

	int result = writing(copy, target, files_call_on_path(target->files, times, target->name));
	if (result < 0)
		files_remove(target->files, target->at, target->name, 0);
	return result;
}

static int make_leaf(struct copy *copy, const struct place *source, const struct place *target,
		     const struct stat *status)
{
	return S_ISLNK(status->st_mode) ? make_link(copy, source, target, status)
					: make_file(copy, source, target);
}

/* Both are on the host. The replacement may be the masked form that a sandbox has of the target. */
static bool would_lose_credentials(const struct place *target, const struct place *replacement)
{
	const char *slash = strrchr(target->name, '/');
	enum credential_kind kind = credential_kind_of(slash ? slash + 1 : target->name);
	AUTO(fd) int old = kind == CREDENTIAL_NONE ? -ENOENT : open_place(target, O_RDONLY);
	struct masked_text masked;

	if (old == -ENOENT || old == -ELOOP)
		return false;
	if (old < 0 || credential_mask(kind, old, &masked) < 0)
		return true;
	if (!masked.differs)
		return false;

	AUTO(fd) int new = open_place(replacement, O_RDONLY);
	AUTO(text) struct text before = {0}, after = {0};

	return new < 0 || lseek(old, 0, SEEK_SET) < 0 ||
	       host_read_all(old, CREDENTIAL_MAX_BYTES, &before) < 0 ||
	       host_read_all(new, CREDENTIAL_MAX_BYTES, &after) < 0 ||
	       before.length != after.length || memcmp(before.data, after.data, before.length) != 0;
}

/* The old file stays whole until the new one is. It may even be the source, seen through a mount.
 */
static int replace_leaf(struct copy *copy, const struct place *source, const struct place *target,
			const struct stat *status)
{
	const char *slash = strrchr(target->name, '/');
	AUTO(string)
	char *name = string_format("%.*s.sentry-cp-%016" PRIx64,
				   slash ? (int)(slash + 1 - target->name) : 0, target->name,
				   random_u64());
	struct place beside = {target->files, target->at, name, target->shown};

	TRY(make_leaf(copy, source, &beside, status));
	if (target->files->connection < 0 && would_lose_credentials(target, &beside)) {
		files_remove(target->files, target->at, name, 0);
		return error_set(
			copy->error, -EPERM,
			"%s may hold credentials that the sandbox's copy lacks; to replace "
			"it, remove it first",
			target->shown);
	}

	int result = files_rename(target->files, target->at, name, target->name);
	if (result < 0)
		files_remove(target->files, target->at, name, 0);
	return writing(copy, target, result);
}

static int copy_leaf(struct copy *copy, const struct place *source, const struct place *target,
		     const struct stat *status)
{
	struct stat old;
	int result = files_stat(target->files, target->at, target->name, AT_SYMLINK_NOFOLLOW, &old);

	if (result == -ENOENT)
		return make_leaf(copy, source, target, status);
	if (result >= 0 && !S_ISREG(old.st_mode) && !S_ISLNK(old.st_mode))
		result = S_ISDIR(old.st_mode) ? -EISDIR : -ENXIO;
	TRY(writing(copy, target, result));
	return replace_leaf(copy, source, target, status);
}

/* Trees. */

static int copy_any(struct copy *copy, const struct place *source, const struct place *target,
		    const struct outline *outline);

static char *joined(const char *directory, const char *name)
{
	bool has_slash = *directory && directory[strlen(directory) - 1] == '/';

	return string_format("%s%s%s", directory, has_slash ? "" : "/", name);
}

static int copy_entries(struct copy *copy, struct place source, struct place target,
			const struct outline *outline)
{
	const char *source_directory = source.shown, *target_directory = target.shown;

	source.follows = false;
	for (size_t i = 0; i < outline->entries.count; i++) {
		const char *name = entry_name(outline->entries.items[i]);
		AUTO(string) char *from = joined(source_directory, name);
		AUTO(string) char *to = joined(target_directory, name);

		source.name = target.name = name;
		source.shown = from;
		target.shown = to;

		int result = copy_any(copy, &source, &target, &outline->below[i]);
		if (ends_copy(result) || (result < 0 && (copy->flags & COPY_ALL_OR_FAIL)))
			return result;
		if (result == -ENXIO) {
			log_message("%s; it is left out", copy->error->message);
		} else if (result < 0) {
			log_message("%s", copy->error->message);
			copy->failures++;
		}
	}
	return 0;
}

/* A directory that is there already keeps its mode and owner. */
static int copy_directory(struct copy *copy, const struct place *source, const struct place *target,
			  const struct outline *outline, const struct stat *status)
{
	if (!outline->is_listed)
		return reading(copy, source, outline->failure ?: -ESTALE);

	AUTO(open_file)
	struct open_file from = {source->files,
				 TRY(reading(copy, source, open_place(source, DIRECTORY_FLAGS)))};
	int made = files_make_directory(target->files, target->at, target->name, S_IRWXU);
	if (made != -EEXIST)
		TRY(writing(copy, target, made));

	int opened = open_place(target, DIRECTORY_FLAGS);
	AUTO(open_file)
	struct open_file to = {target->files,
			       TRY(writing(copy, target, opened == -ELOOP ? -ENOTDIR : opened))};
	struct place inner_source = *source, inner_target = *target;

	inner_source.at = from.number;
	inner_target.at = to.number;
	TRY(copy_entries(copy, inner_source, inner_target, outline));
	return made == -EEXIST ? 0 : writing(copy, target, set_attributes(&to, status));
}

static int copy_any(struct copy *copy, const struct place *source, const struct place *target,
		    const struct outline *outline)
{
	struct stat status;

	TRY(reading(copy, source, stat_place(source, &status)));
	if (S_ISDIR(status.st_mode))
		return copy_directory(copy, source, target, outline, &status);
	if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))
		return copy_leaf(copy, source, target, &status);
	return reading(copy, source, -ENXIO);
}

/* Where the top of the copy goes. */

/* The name under which `path` is copied into a directory, or NULL if only its contents are. */
static char *name_in_directory(const char *path)
{
	AUTO(string) char *scratch = string_copy(path);
	const char *name = basename(scratch);
	bool is_nameless = strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || *name == '/';

	return is_nameless ? NULL : string_copy(name);
}

/* As cp, which writes to the file that a symlink leads to. */
static void follow_links(struct files *files, char **path)
{
	for (int i = 0; i < MAX_LINKS_FOLLOWED; i++) {
		AUTO(string) char *text = NULL;
		AUTO(string) char *old = NULL;

		if (files_read_link(files, NO_HANDLE, *path, &text) < 0)
			return;
		old = *path;
		*path = text[0] == '/' ? TAKE(text) : joined(dirname(old), text);
	}
}

/* With a slash after it too, which a shell adds by itself. */
static bool ends_in_symlink(const struct copy_end *end)
{
	AUTO(string) char *path = string_copy(end->path);
	struct stat status;

	for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
		path[--length] = '\0';
	return files_stat(end->files, NO_HANDLE, path, AT_SYMLINK_NOFOLLOW, &status) == 0 &&
	       S_ISLNK(status.st_mode);
}

static int choose_target(const struct copy_end *source, const struct copy_end *target, mode_t type,
			 char **path, struct error *error)
{
	bool is_host = target->files->connection < 0;
	AUTO(string) char *name = name_in_directory(source->path);
	struct stat status;

	if (files_stat(target->files, NO_HANDLE, target->path, 0, &status) == 0 &&
	    S_ISDIR(status.st_mode)) {
		/* A guest may have made the link, by an earlier copy or under --rw. */
		if (is_host && ends_in_symlink(target))
			return error_set(error, -ELOOP,
					 "%s is a symlink; if you trust where it leads, name that "
					 "directory",
					 target->path);
		*path = joined(target->path, name ?: ".");
	} else if (!S_ISDIR(type) && target->path[strlen(target->path) - 1] == '/') {
		return error_set(error, -ENOTDIR, "%s%s is not a directory", target->prefix,
				 target->path);
	} else {
		*path = string_copy(target->path);
	}
	if (!is_host && S_ISREG(type))
		follow_links(target->files, path);
	return 0;
}

int files_copy(struct copy_end source, struct copy_end target, unsigned flags, struct error *error)
{
	struct copy copy = {flags, MAX_LISTING_BYTES, .error = error};
	AUTO(string) char *source_shown = string_format("%s%s", source.prefix, source.path);
	struct place from = {source.files, NO_HANDLE, source.path, source_shown,
			     flags & COPY_FOLLOWS_SOURCE};
	AUTO(outline) struct outline outline = {0};
	AUTO(string) char *path = NULL;
	struct stat status;

	TRY(reading(&copy, &from, stat_place(&from, &status)));
	if (S_ISDIR(status.st_mode))
		TRY(reading(&copy, &from, draw_outline(&copy, &from, &outline, 0)));
	if (flags & COPY_REPLACES_TARGET)
		path = string_copy(target.path);
	else
		TRY(choose_target(&source, &target, status.st_mode, &path, error));

	AUTO(string) char *target_shown = string_format("%s%s", target.prefix, path);
	struct place to = {target.files, NO_HANDLE, path, target_shown,
			   target.files->connection >= 0 && !(flags & COPY_REPLACES_TARGET)};
	TRY(copy_any(&copy, &from, &to, &outline));
	return copy.failures;
}
