#include "gofer/server/held.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/host_fd.h"
#include "base/zeros.h"
#include "gofer/held_layer.h"

#define STORE_FILTER_SLOTS 16384
/* No request may take long. */
#define MAX_COPY_BYTES (64 * MIB)

/* False for each directory that has no store, but for a few. It spares nearly all lookups a call.
 */
static bool *may_have_store(const struct file_id *directory)
{
	static bool filter[STORE_FILTER_SLOTS];

	return &filter[directory->number % STORE_FILTER_SLOTS];
}

/* True if `test` accepts any entry of a directory, or that cannot be listed. */
static bool any_entry(int parent, const char *directory,
		      bool (*test)(const char *name, int context), int context)
{
	_Alignas(struct dirent64) char chunk[2 * KIB];
	AUTO(fd) int fd = openat(parent, directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC, 0);
	ssize_t length;

	while ((length = getdents64(fd, chunk, sizeof(chunk))) > 0) {
		for (ssize_t at = 0; at < length;) {
			const struct dirent64 *entry = (const void *)(chunk + at);

			if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
			    test(entry->d_name, context))
				return true;
			at += entry->d_reclen;
		}
	}
	return length < 0;
}

static bool note_store(const char *name, int unused)
{
	struct file_id id;

	if (held_store_identify(name, &id))
		*may_have_store(&id) = true;
	return false;
}

int held_adopt_layer(struct server *server, int fd, struct error *error)
{
	if (fd < 0 || any_entry(fd, ".", note_store, 0))
		return error_from_errno(error, "cannot open %s", server->config->held_layer);
	server->held_layer = fd;
	return 0;
}

static int open_in_store(const struct server *server, const struct node *directory,
			 const char *part)
{
	char path[sizeof(struct held_text) + sizeof(HELD_BEFORE)];

	if (!server->config->held_layer || directory->is_held || !*may_have_store(&directory->id))
		return -1;
	snprintf(path, sizeof(path), "%s/%s", held_store_name(&directory->id).text, part);
	return openat(server->held_layer, path, O_PATH | O_DIRECTORY | O_CLOEXEC, 0);
}

int held_open_store(const struct server *server, const struct node *directory)
{
	return open_in_store(server, directory, HELD_AFTER);
}

static bool exists(int directory, const char *name)
{
	return strcmp(held_stamp(directory, name).text, HELD_NOTHING) != 0;
}

/* Empty if the name has no record. */
static struct held_text recorded_stamp(int before, const char *name)
{
	struct held_text stamp = {""};

	if (before < 0 || readlinkat(before, name, stamp.text, sizeof(stamp.text) - 1) < 0)
		stamp.text[0] = '\0';
	return stamp;
}

int held_open_name(const struct server *server, const struct node *directory, const char *name)
{
	AUTO(fd) int before = open_in_store(server, directory, HELD_BEFORE);
	struct held_text stamp = recorded_stamp(before, name);
	AUTO(fd) int after = stamp.text[0] ? held_open_store(server, directory) : -1;

	if (after < 0 || (strcmp(stamp.text, HELD_NOTHING) == 0 && !exists(after, name)))
		return -1;
	return fd_take(&after);
}

int held_route(const struct server *server, const struct node *directory, const char *name,
	       mode_t type)
{
	const struct guard *guard = directory->export->guard;
	struct guard_place place = guard_step(guard, directory->place, name);
	AUTO(fd) int after = held_open_name(server, directory, name);

	if (after < 0 && guard_permits_name(guard, place, type))
		return WRITE_IN_PLACE;
	if (!guard || !server->config->held_layer || place.zone == ZONE_READ_ONLY)
		return -GOFER_EPROTECTED;
	/* A repository runs nothing without its settings and hooks, which are held in their turn.
	 */
	if (after < 0 && type == S_IFDIR && guard_may_start_work_tree(place) &&
	    !guard->has_global_relative_hooks)
		return WRITE_IN_PLACE;
	return WRITE_HELD;
}

/* The gofer knows a directory as /EXPORT/REST. */
static void find_host_path(const struct node *directory, char path[PATH_MAX])
{
	char inner[PATH_MAX] = "";
	bool is_known = readlinkat(AT_FDCWD, node_path(directory).text, inner, PATH_MAX - 1) > 0;

	if (snprintf(path, PATH_MAX, "%s%s", directory->export->host_path,
		     is_known ? strchrnul(inner + 1, '/') : "") >= PATH_MAX)
		memcpy(path, "/", sizeof("/"));
}

/* The launcher carries over only what the guest changes in git's settings, so it needs the start.
 */
static int keep_base(const struct server *server, const struct node *directory)
{
	char path[sizeof(struct held_text) + sizeof(HELD_BASE)];
	AUTO(node) struct node config = {0};
	struct gofer_attributes attributes;
	AUTO(fd) int copy = -1;

	if (node_step_on_host(server, directory, HELD_GIT_CONFIG, &config, &attributes) < 0 ||
	    config.type != S_IFREG)
		return 0;
	snprintf(path, sizeof(path), "%s/" HELD_BASE, held_store_name(&directory->id).text);
	mkdirat(server->held_layer, path, S_IRWXU);

	AUTO(fd) int base = openat(server->held_layer, path, O_PATH | O_CLOEXEC, 0);
	return held_copy(server, &config, base, HELD_GIT_CONFIG, &copy);
}

int held_begin(const struct server *server, const struct node *directory, const char *name)
{
	AUTO(fd) int after = held_open_name(server, directory, name);
	char path[PATH_MAX];

	if (after >= 0)
		return fd_take(&after);
	find_host_path(directory, path);
	*may_have_store(&directory->id) = true;
	after = TRY(held_record(server->held_layer, &directory->id, path, name,
				held_stamp(directory->fd, name)));

	int result = strcmp(name, HELD_GIT_CONFIG) == 0 ? keep_base(server, directory) : 0;
	if (result < 0)
		held_cancel(server, directory, name);
	return result < 0 ? result : fd_take(&after);
}

void held_cancel(const struct server *server, const struct node *directory, const char *name)
{
	AUTO(fd) int before = open_in_store(server, directory, HELD_BEFORE);

	unlinkat(before, name, 0);
}

bool held_revive_directory(const struct server *server, const struct node *directory,
			   const char *name)
{
	AUTO(fd) int after = held_open_name(server, directory, name);
	struct statx status;

	if (after < 0 || exists(after, name) ||
	    statx(directory->fd, name, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status) < 0 ||
	    !S_ISDIR(status.stx_mode))
		return false;
	held_cancel(server, directory, name);
	return true;
}

static bool has_record(const char *name, int before)
{
	return recorded_stamp(before, name).text[0];
}

static bool lacks_record(const char *name, int before)
{
	return !has_record(name, before);
}

bool held_adds_entries(const struct server *server, const struct node *directory)
{
	AUTO(fd) int before = open_in_store(server, directory, HELD_BEFORE);
	AUTO(fd) int after = held_open_store(server, directory);

	return after >= 0 && any_entry(after, ".", has_record, before);
}

bool held_covers_entries(const struct server *server, const struct node *directory)
{
	AUTO(fd) int before = open_in_store(server, directory, HELD_BEFORE);

	return !any_entry(AT_FDCWD, node_path(directory).text, lacks_record, before);
}

/* Copying. */

/* Zeros become a hole, or a sparse file would fill the disk. The last byte sets the size. */
static int copy_data(int from, int to)
{
	static char block[64 * KIB];

	for (uint64_t total = 0; total <= MAX_COPY_BYTES;) {
		long length = TRY(host_result(read(from, block, sizeof(block))));
		long done = 0;

		if (length == 0)
			return 0;
		if (all_zeros(block, length)) {
			done = length - 1;
			TRY(host_result(lseek(to, done, SEEK_CUR)));
		}
		while (done < length)
			done += TRY(host_result(write(to, block + done, length - done)));
		total += length;
	}
	return -EXDEV;
}

static int make_draft(const struct server *server, const struct node *file, mode_t mode, int to,
		      const char *draft, int *opened)
{
	char target[PATH_MAX] = "";

	if (file->type == S_IFLNK) {
		TRY(host_result(readlinkat(file->fd, "", target, sizeof(target) - 1)));
		return (int)host_result(symlinkat(target, to, draft));
	}

	AUTO(fd) int original = mask_open(&server->masks, file);
	TRY(host_result(lseek(TRY(original), 0, SEEK_SET)));
	*opened = TRY((int)host_result(
		openat(to, draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode & ACCESSPERMS)));
	return copy_data(original, *opened);
}

int held_copy(const struct server *server, const struct node *file, int to, const char *name,
	      int *opened)
{
	struct gofer_attributes was;
	char draft[32];

	TRY(node_attributes(server, file, &was));
	if ((file->type != S_IFREG && file->type != S_IFLNK) || was.size > MAX_COPY_BYTES)
		return -EXDEV;
	snprintf(draft, sizeof(draft), ".sentry-%" PRIx64, was.number);

	int result = make_draft(server, file, was.mode, to, draft, opened);
	if (result == 0) {
		/* As for any new file, a filesystem may refuse the owner. */
		if (server->config->maps_all_ids)
			(void)!fchownat(to, draft, was.uid, was.gid, AT_SYMLINK_NOFOLLOW);
		utimensat(to, draft, (struct timespec[]){was.accessed, was.modified},
			  AT_SYMLINK_NOFOLLOW);
		result = (int)host_result(syscall(SYS_renameat2, to, draft, to, name, 0));
	}
	if (result < 0 && result != -EEXIST)
		unlinkat(to, draft, 0);
	return result;
}
