#include "host/snapshot/open.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/host_fd.h"
#include "base/string_list.h"
#include "host/snapshot/files.h"
#include "host/text/json_reader.h"

#define RESTORE_ATTEMPTS 8

bool is_snapshot(const char *path)
{
	AUTO(string) char *manifest = string_format("%s/" MANIFEST_FILE, path);

	return access(manifest, F_OK) == 0;
}

/* A symlink could lead to any file of the host, which a guest would then have in its memory. */
static int open_regular(int directory, const char *name, off_t *size, struct error *error)
{
	AUTO(fd)
	int file =
		openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status = {0};

	if (file < 0 && errno != ELOOP)
		return error_from_errno(error, "cannot read its file %s", name);
	if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
		return error_set(error, -EBADMSG, "its file %s is no regular file", name);
	*size = status.st_size;
	return fd_take(&file);
}

static int hold(struct snapshot *snapshot, int fd)
{
	snapshot->held.numbers[snapshot->held.count++] = fd;
	return fd;
}

static int open_checked(int directory, const char *name, const json_t *entry, bool verify,
			struct error *error)
{
	json_int_t expected_size = json_integer_value(json_object_get(entry, "size"));
	uint64_t expected = id_in_name("", json_string_value(json_object_get(entry, "xxh3")));
	uint64_t checksum = expected;
	off_t size = 0;

	if (!expected)
		return error_set(error, -EBADMSG,
				 MANIFEST_FILE " is damaged: it has no checksum for %s", name);

	AUTO(fd) int file = TRY(open_regular(directory, name, &size, error));
	if (size != expected_size)
		return error_set(error, -EBADMSG,
				 "its file %s is damaged: it has %lld bytes, and had %lld", name,
				 (long long)size, expected_size);

	int64_t result = verify ? checksum_file(file, &checksum) : 0;
	if (result < 0)
		return error_set(error, -EIO, "cannot read its file %s: %s", name,
				 errno_text((int)result));
	if (checksum != expected)
		return error_set(error, -EBADMSG, "its file %s is damaged: the checksum differs",
				 name);
	return fd_take(&file);
}

static int open_files(struct snapshot *snapshot, int directory, bool verify, struct error *error)
{
	struct snapshot_source *source = &snapshot->source;
	json_t *files, *entry;
	const char *name;
	size_t count = 0;

	TRY(json_require(snapshot->manifest, "files", JSON_OBJECT, &files, error));
	source->state = hold(
		snapshot, TRY(open_checked(directory, SAVED_STATE_FILE,
					   json_object_get(files, SAVED_STATE_FILE), true, error)));
	json_object_foreach(files, name, entry) {
		uint64_t id = id_in_name(PAGES_PREFIX, name);

		if (strcmp(name, SAVED_STATE_FILE) == 0)
			continue;
		if (!id || count == MAX_PAGE_FILES)
			return error_set(error, -EBADMSG,
					 MANIFEST_FILE " is damaged: it lists the file \"%.100s\"",
					 name);
		snapshot->stored_pages[count] =
			hold(snapshot, TRY(open_checked(directory, name, entry, verify, error)));

		int pages = open_for_mapping(snapshot->stored_pages[count]);
		if (pages < 0)
			return error_set(error, pages, "cannot read its file %s: %s", name,
					 errno_text(pages));
		source->pages[count] = hold(snapshot, pages);
		source->ids.of[count++] = id;
	}
	return 0;
}

static int open_all(const char *path, bool verify, struct snapshot *snapshot, struct error *error)
{
	AUTO(fd) int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	off_t size;

	snapshot->path = directory < 0 ? NULL : realpath(path, NULL);
	if (!snapshot->path)
		return error_set(error, -errno, "%s", errno_text(errno));
	if (!is_snapshot(path) && errno == ENOENT)
		return error_set(error, -ENOENT,
				 "it is no snapshot, since it has no " MANIFEST_FILE);

	AUTO(fd) int manifest = TRY(open_regular(directory, MANIFEST_FILE, &size, error));
	TRY(json_read_fd(manifest, MANIFEST_FILE, &snapshot->manifest, error));
	TRY(json_check_version(snapshot->manifest, SNAPSHOT_VERSION, error));
	return open_files(snapshot, directory, verify, error);
}

int snapshot_open(const char *path, bool verify, struct snapshot *snapshot, struct error *error)
{
	int result = open_all(path, verify, snapshot, error);

	return result < 0 ? error_prefix(error, result, "cannot restore %.200s: ", path) : 0;
}

void snapshot_cleanup(struct snapshot *snapshot)
{
	free(snapshot->path);
	json_decref(snapshot->manifest);
	descriptors_cleanup(&snapshot->held);
	*snapshot = (struct snapshot){0};
}

void snapshot_furnish(const struct snapshot *snapshot, int sandbox)
{
	const struct page_file_ids *ids = &snapshot->source.ids;

	forget_page_files(sandbox, ids);
	for (size_t i = 0; i < MAX_PAGE_FILES && ids->of[i]; i++)
		remember_page_file(sandbox, snapshot->stored_pages[i], snapshot->path, ids->of[i]);
	authority_reuse(sandbox, id_in_name("", json_string_value(json_object_get(
							snapshot->manifest, "authority"))));
}

bool restore_deserves_retry(int result, const struct error *error, int *attempts)
{
	return result < 0 && error->code == ERROR_ADDRESS_TAKEN && ++*attempts < RESTORE_ATTEMPTS;
}
