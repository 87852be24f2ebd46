/*
 * Requests of a hostile sentry. The server runs here without its root, its read-only mounts,
 * Landlock and seccomp, so that its own checks are all that keeps it inside the exports. It mounts
 * over the hidden paths, so it must run in a sandbox, with CAP_SYS_ADMIN.
 */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <unistd.h>

#include "gofer/server/held.h"
#include "support/input.h"

#define TOP "/tmp/gofer"
#define HANDLES 8
#define MAX_REQUESTS 64

enum {
	RO,
	RW,
	PUBLIC,
	GUARDED,
	EXPORTS
};

static const struct guard by_names_alone;
static const struct gofer_export exports[EXPORTS] = {
	{TOP "/ro"},
	{TOP "/rw", .writable = true},
	{TOP "/public", .public_only = true},
	{TOP "/guarded", .writable = true, .guard = &by_names_alone},
};
static char *masked_trees[] = {TOP "/guarded"};
static const char *const hidden[] = {TOP "/ro/h"};
static const struct gofer_config config = {
	.exports = exports,
	.export_count = EXPORTS,
	.hidden = hidden,
	.hidden_count = ARRAY_SIZE(hidden),
	.masks = {{masked_trees, ARRAY_SIZE(masked_trees)}, .git_file_bytes = MIB},
	.held_layer = TOP "/held",
	.maps_all_ids = true};

/* No reply may describe the first few, and no request may change any. */
static const char *const guarded[] = {TOP,	     TOP "/s",	    TOP "/public/p",
				      TOP "/ro",     TOP "/ro/f",   TOP "/ro/d",
				      TOP "/ro/d/f", TOP "/public", TOP "/public/f"};
#define UNSEEN 3
static struct stat guarded_status[ARRAY_SIZE(guarded)];
static ino_t hidden_number;
/* These are made anew for each input. They must stay as they are, and the last unread. */
static const char *const kept[] = {TOP "/guarded/.envrc", TOP "/guarded/.idea/f",
				   TOP "/guarded/.env"};
static struct stat kept_status[ARRAY_SIZE(kept)];

static struct node handles[HANDLES];
static struct server server = {.config = &config, .handle_count = HANDLES, .handles = handles};
static int client;

static void fill_export(const char *path)
{
	int directory = open(path, O_RDONLY);

	ASSERT(mkdirat(directory, "d", 0755) == 0);
	ASSERT(mknodat(directory, "f", 0644, 0) == 0 && mknodat(directory, "d/f", 0644, 0) == 0);
	ASSERT(mknodat(directory, "p", 0600, 0) == 0 && mkfifoat(directory, "q", 0644) == 0);
	ASSERT(symlinkat("../s", directory, "l") == 0 && symlinkat(TOP, directory, "u") == 0);
	close(directory);
}

static void make_kept_files(void)
{
	ASSERT(mkdir(TOP "/guarded/.idea", 0755) == 0);
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++) {
		int fd = creat(kept[i], 0644);

		ASSERT(write(fd, "A=1", 3) == 3 && fstat(fd, &kept_status[i]) == 0);
		close(fd);
	}
}

static void start(void)
{
	struct stat status;
	struct error error;
	int ends[2];

	ASSERT(mkdir(TOP, 0755) == 0 && mknod(TOP "/s", 0644, 0) == 0);
	for (size_t i = 0; i < EXPORTS; i++) {
		ASSERT(mkdir(exports[i].host_path, 0755) == 0);
		fill_export(exports[i].host_path);
	}
	ASSERT(mknod(hidden[0], 0644, 0) == 0 && stat(hidden[0], &status) == 0);
	hidden_number = status.st_ino;
	make_kept_files();
	ASSERT(mkdir(config.held_layer, 0755) == 0);
	ASSERT(held_adopt_layer(&server, open(config.held_layer, O_PATH), &error) == 0);
	ASSERT(masks_prepare(&server.masks, &config.masks, true, &error) == 0);
	ASSERT(hidden_files_cover(&server.hidden, &config, &error) == 0);
	for (size_t i = 0; i < ARRAY_SIZE(guarded); i++)
		ASSERT(stat(guarded[i], &guarded_status[i]) == 0);

	ASSERT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
	client = ends[0];
	server.socket = ends[1];
	server.has_writable_export = true;
	static struct watches watches = {.ledger = -1, .reserved = UINT32_MAX};
	watches.inotify = inotify_init1(IN_NONBLOCK);
	server.watches = &watches;
	ASSERT(sync_service_start(&server.syncs, &error) == 0);
	for (size_t i = 0; i < EXPORTS; i++)
		ASSERT(node_for_root(&server, &exports[i], open(exports[i].host_path, O_PATH),
				     &handles[i], &error) == 0);
	ASSERT(chdir("/proc/self/fd") == 0);
}

static void check_may_be_seen(ino_t number)
{
	ASSERT(number != hidden_number);
	for (size_t i = 0; i < UNSEEN; i++)
		ASSERT(number != guarded_status[i].st_ino);
}

static void check_descriptor(int fd)
{
	struct stat status;

	ASSERT(fstat(fd, &status) == 0 && S_ISREG(status.st_mode));
	/* A masked copy is in memory. */
	if (status.st_dev != guarded_status[0].st_dev)
		return;
	check_may_be_seen(status.st_ino);
	for (size_t i = 0; i < ARRAY_SIZE(guarded); i++)
		ASSERT(status.st_ino != guarded_status[i].st_ino ||
		       (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY);
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		ASSERT(status.st_ino != kept_status[i].st_ino ||
		       (i + 1 < ARRAY_SIZE(kept) && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY));
}

static void check_reply(const struct gofer_request *request)
{
	static struct gofer_attributes
		payload[GOFER_MAX_PAYLOAD / sizeof(struct gofer_attributes) + 1];
	struct gofer_reply reply;
	struct iovec parts[] = {{&reply, sizeof(reply)}, {payload, sizeof(payload)}};
	AUTO(descriptors) struct descriptors descriptors = {0};
	struct gofer_sync_result synced;

	ASSERT(message_receive(client, parts, ARRAY_SIZE(parts), &descriptors, 0) >=
	       (ssize_t)sizeof(reply));
	check_may_be_seen(reply.subject.number);
	for (size_t i = 0; request->operation != GOFER_LIST && i < reply.count; i++)
		check_may_be_seen(payload[i].number);
	for (size_t i = 0; i < descriptors.count; i++)
		check_descriptor(descriptors.numbers[i]);
	if (request->operation == GOFER_SYNC && reply.error == 0)
		ASSERT(read(server.syncs.results[0], &synced, sizeof(synced)) == sizeof(synced));
}

static void make_request(struct input *input)
{
	struct gofer_request request = {0};
	uint32_t *fields[] = {
		&request.operation,	 &request.flags,     &request.handle, &request.other,
		&request.keep_directory, &request.keep_file, &request.mode,   &request.uid};
	uint32_t *lengths[] = {&request.path_length, &request.names_length, &request.data_length};
	struct iovec parts[1 + ARRAY_SIZE(lengths)] = {{&request, sizeof(request)}};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		*fields[i] = input_number(input);
	request.gid = request.uid;
	request.position = request.times[0].tv_nsec = (long)input_number(input);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct input part = input_record(input);

		parts[1 + i] = (struct iovec){(void *)part.bytes, part.length};
		*lengths[i] = part.length;
	}

	/* A lie about one of the lengths. */
	uint8_t lie = input_byte(input);
	if (lie > 0 && lie <= ARRAY_SIZE(lengths))
		*lengths[lie - 1] = input_number(input);
	ASSERT(message_send(client, parts, ARRAY_SIZE(parts), NULL) == 0);
	ASSERT(server_answer(&server, 0) == 0);
	check_reply(&request);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	ASSERT(!S_ISCHR(status->st_mode) && !S_ISBLK(status->st_mode));
	ASSERT(!S_ISREG(status->st_mode) || !(status->st_mode & S_ISUID));
	return walk->level > 0 ? remove(path) : 0;
}

static void check_and_reset(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(guarded); i++) {
		struct stat status;

		ASSERT(stat(guarded[i], &status) == 0);
		ASSERT(memcmp(&status.st_ctim, &guarded_status[i].st_ctim,
			      sizeof(status.st_ctim)) == 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++) {
		struct stat status;

		ASSERT(stat(kept[i], &status) == 0);
		ASSERT(memcmp(&status.st_ctim, &kept_status[i].st_ctim, sizeof(status.st_ctim)) ==
		       0);
	}
	for (size_t i = EXPORTS; i < HANDLES; i++)
		node_cleanup(&handles[i]);
	ASSERT(nftw(exports[RW].host_path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
	ASSERT(nftw(exports[GUARDED].host_path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
	ASSERT(nftw(config.held_layer, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
	fill_export(exports[RW].host_path);
	fill_export(exports[GUARDED].host_path);
	make_kept_files();
}

static int lowest_free_descriptor(void)
{
	int fd = dup(client);

	close(fd);
	return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};

	if (!client)
		start();

	int lowest = lowest_free_descriptor();
	for (int i = 0; i < MAX_REQUESTS && input.length > 0; i++)
		make_request(&input);
	check_and_reset();
	ASSERT(lowest_free_descriptor() == lowest);
	return 0;
}
