#include "host/snapshot/take.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/host_fd.h"
#include "base/host_io.h"
#include "host/changes/scratch.h"
#include "host/sandbox/client.h"
#include "host/snapshot/files.h"
#include "host/snapshot/needs.h"
#include "host/snapshot/restrictions.h"
#include "host/state/files.h"
#include "host/state/listing.h"
#include "host/text/json_reader.h"
#include "host/text/timestamp.h"

/* Under these names a file is masked from its first byte, should a guest be shown it. */
#define NEW_STATE_FILE "new-state" PRIVATE_FILE_ENDING
#define NEW_PAGES_FILE "new-pages" PRIVATE_FILE_ENDING
#define COPY_FILE "copy" PRIVATE_FILE_ENDING
#define FILE_MODE 0400
#define WRITING_SECONDS 3600

struct taking {
	const struct snapshot_order *order;
	char *path;    /* absolute */
	char *partial; /* where it is made; NULL once it has been moved */
	int directory, sandbox, connection;
	int pages; /* read-only, once it is written */
	struct snapshot_outcome outcome;
};

static void taking_cleanup(struct taking *taking)
{
	fd_cleanup(&taking->connection);
	if (taking->partial)
		remove_own_directory(taking->partial);
	free(taking->partial);
	free(taking->path);
	fd_cleanup(&taking->directory);
	fd_cleanup(&taking->sandbox);
	fd_cleanup(&taking->pages);
}

static int refuse_occupied(const char *path, struct error *error)
{
	return error_set(error, -EEXIST, "%s exists and is no empty directory; name another place",
			 path);
}

static bool is_free(const char *path)
{
	int result = listing_check_empty(path);

	return result == 0 || result == -ENOENT;
}

static int make_partial(struct taking *taking, struct error *error)
{
	const char *path = taking->order->path;
	AUTO(string) char *for_parent = string_copy(path);
	AUTO(string) char *for_name = string_copy(path);
	AUTO(string) char *parent = realpath(dirname(for_parent), NULL);

	if (!parent || !*path)
		return error_from_errno(error, "cannot make %s", path);
	taking->path = realpath(path, NULL) ?: string_format("%s/%s", parent, basename(for_name));
	if (!is_free(taking->path))
		return refuse_occupied(path, error);

	AUTO(string) char *prefix = string_format("%s.partial-", taking->path);
	taking->directory = scratch_create_locked(prefix, &taking->partial);
	if (taking->directory < 0)
		return error_set(error, taking->directory, "cannot make %s: %s", path,
				 errno_text(taking->directory));
	return 0;
}

static int create_file(int directory, const char *name)
{
	AUTO(fd)
	int file = (int)TRY(host_result(
		openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE)));

	TRY((int)host_result(fchmod(file, FILE_MODE)));
	return fd_take(&file);
}

static int send_target(struct taking *taking, struct error *error)
{
	AUTO(parcel) struct parcel parcel = {0};
	AUTO(fd) int state = create_file(taking->directory, NEW_STATE_FILE);
	AUTO(fd) int pages = create_file(taking->directory, NEW_PAGES_FILE);
	struct snapshot_target target = {state, pages};

	if (state < 0 || pages < 0)
		return error_set(error, -EIO, "cannot write in %s: %s", taking->order->path,
				 errno_text(MIN(state, pages)));
	offer_page_files(taking->sandbox, taking->directory, &target.reusable);
	snapshot_target_carry(&parcel, &target);
	return sandbox_send(taking->connection,
			    request_for(REQUEST_SNAPSHOT, taking->order->container), &parcel,
			    error);
}

static int have_it_written(struct taking *taking, struct error *error)
{
	static const struct timeval patience = {WRITING_SECONDS};
	AUTO(parcel) struct parcel answer = {0};

	setsockopt(taking->connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	TRY(send_target(taking, error));
	TRY(sandbox_await_reply(taking->connection, &answer, error));
	CARRY(&answer, taking->outcome);
	if (answer.failure || !taking->outcome.pages ||
	    page_file_ids_find(&taking->outcome.reused, 0) < 0)
		return error_set(error, -EPROTO, "the sandbox's answer is malformed");
	return 0;
}

/*
 * Returns the file, open for reading. Copies will map it, so a sentry that has been taken over must
 * not be able to write it later. The host grants a read lease only if nobody can; without that
 * proof, the file is replaced by a copy.
 */
static int seal(int directory, const char *name)
{
	AUTO(fd) int file = (int)TRY(host_result(openat(directory, name, O_RDONLY | O_CLOEXEC)));
	off_t copied = 0;

	if (fcntl(file, F_SETLEASE, F_RDLCK) == 0 && fcntl(file, F_SETLEASE, F_UNLCK) == 0)
		return fd_take(&file);

	AUTO(fd) int copy = TRY(create_file(directory, COPY_FILE));
	while (TRY((int)host_result(sendfile(copy, file, &copied, GIB))) > 0)
		continue;
	TRY((int)host_result(renameat(directory, COPY_FILE, directory, name)));
	return (int)host_result(openat(directory, name, O_RDONLY | O_CLOEXEC));
}

static int describe_file(const struct taking *taking, const char *name, uint64_t checksum,
			 json_t *files)
{
	AUTO(fd)
	int file = (int)TRY(host_result(
		openat(taking->directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)));
	struct stat status;

	TRY((int)host_result(fstat(file, &status)));
	if (taking->order->durable)
		TRY((int)host_result(fsync(file)));
	json_object_set_new(files, name,
			    json_pack("{sI ss}", "size", (json_int_t)status.st_size, "xxh3",
				      id_name("", checksum).text));
	return 0;
}

static int settle_files(struct taking *taking, json_t *files)
{
	struct page_file_ids *ids = &taking->outcome.reused;
	AUTO(fd) int state = TRY(seal(taking->directory, NEW_STATE_FILE));
	uint64_t checksum;

	TRY((int)MIN(checksum_file(state, &checksum), 0));
	TRY((int)host_result(
		renameat(taking->directory, NEW_STATE_FILE, taking->directory, SAVED_STATE_FILE)));
	TRY(describe_file(taking, SAVED_STATE_FILE, checksum, files));
	taking->pages = TRY(seal(taking->directory, NEW_PAGES_FILE));
	TRY((int)host_result(renameat(taking->directory, NEW_PAGES_FILE, taking->directory,
				      id_name(PAGES_PREFIX, taking->outcome.pages).text)));
	if (page_file_ids_find(ids, taking->outcome.pages) < 0)
		ids->of[page_file_ids_find(ids, 0)] = taking->outcome.pages;
	forget_page_files(taking->directory, ids);
	for (size_t i = 0; i < MAX_PAGE_FILES; i++) {
		if (ids->of[i])
			TRY(describe_file(taking, id_name(PAGES_PREFIX, ids->of[i]).text,
					  ids->of[i], files));
	}
	return 0;
}

static int write_manifest(const struct taking *taking, const json_t *manifest)
{
	AUTO(fd) int file = TRY(create_file(taking->directory, MANIFEST_FILE));
	AUTO(string) char *text = must_have(json_dumps(manifest, JSON_INDENT(1)));

	TRY(host_write_all(file, text, strlen(text)));
	if (taking->order->durable && (fsync(file) < 0 || fsync(taking->directory) < 0))
		return -errno;
	return 0;
}

static int finish(struct taking *taking, struct error *error)
{
	AUTO(string) char *created = timestamp_now();
	AUTO(json)
	json_t *manifest = must_have(
		json_pack("{si ss s{}}", "version", SNAPSHOT_VERSION, "created", created, "files"));
	uint64_t authority;

	TRY(authority_keep(taking->sandbox, &authority, error));
	if (authority)
		json_object_set_new(manifest, "authority",
				    json_string(id_name("", authority).text));
	if (taking->order->spec) {
		needs_describe(taking->order->spec, manifest);
		restrictions_describe(taking->order->spec, manifest);
	}

	int result = settle_files(taking, json_object_get(manifest, "files"))
			     ?: write_manifest(taking, manifest);
	if (result < 0)
		return error_set(error, -EIO, "cannot write in %s: %s", taking->order->path,
				 errno_text(result));
	if (rename(taking->partial, taking->path) < 0)
		return errno == ENOTEMPTY
			       ? refuse_occupied(taking->order->path, error)
			       : error_from_errno(error, "cannot make %s", taking->order->path);
	free(TAKE(taking->partial));
	return 0;
}

/* From now on the sandbox shares its memory with the snapshot, so the next one has less to write.
 */
static void share_pages(struct taking *taking)
{
	AUTO(fd) int pages = open_for_mapping(taking->pages);
	AUTO(parcel) struct parcel parcel = {0};

	if (pages < 0)
		return;
	carry_fd(&parcel, &pages);
	request_send(taking->connection, request_for(REQUEST_SHARE_PAGES, ""), &parcel);
	remember_page_file(taking->sandbox, taking->pages, taking->path, taking->outcome.pages);
	forget_page_files(taking->sandbox, &taking->outcome.reused);
}

static int take(const struct snapshot_order *order, struct error *error)
{
	AUTO(taking)
	struct taking taking = {order, .directory = -1, .sandbox = -1, .connection = -1,
				.pages = -1};

	taking.connection = TRY(sandbox_connect(order->sandbox, error));
	taking.sandbox = open(order->sandbox, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	TRY(make_partial(&taking, error));
	TRY(have_it_written(&taking, error));
	TRY(finish(&taking, error));
	if (order->connection)
		*order->connection = fd_take(&taking.connection);
	else
		share_pages(&taking);
	return 0;
}

/* Control-Z must not leave the guests frozen, nor a signal to end a part of a snapshot. */
int snapshot_take(const struct snapshot_order *order, struct error *error)
{
	sigset_t held, earlier;

	sigemptyset(&held);
	sigaddset(&held, SIGTSTP);
	sigaddset(&held, SIGHUP);
	sigaddset(&held, SIGINT);
	sigaddset(&held, SIGTERM);
	sigprocmask(SIG_BLOCK, &held, &earlier);

	int result = take(order, error);
	sigprocmask(SIG_SETMASK, &earlier, NULL);
	return result;
}
