#include "support/host_project.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/host_job.h"
#include "base/loop.h"
#include "gofer/server/held.h"
#include "support/failures.h"
#include "support/wrap.h"
#include "vfs/tmpfs/spill.h"
#include "vfs/tmpfs/tmpfs.h"
#include "vfs/vfs.h"

#define EXPORTS 2
#define HANDLES 16 /* few, so that they run out */
#define DESCRIPTORS 32
#define SPILL_FILES 2

static const struct guard by_names_alone;
static const struct gofer_export exports[EXPORTS] = {
	{PROJECT, .writable = true, .guard = &by_names_alone},
	{PROJECT, .followed = true},
};
#define GIT_FILE_BYTES (64 * KIB)
static char *masked_trees[] = {PROJECT};
static const struct gofer_config config = {
	.exports = exports,
	.export_count = EXPORTS,
	.masks = {{masked_trees, ARRAY_SIZE(masked_trees)}, .git_file_bytes = GIT_FILE_BYTES},
	.held_layer = HOST_DISK "/held",
	.maps_all_ids = true};
static struct node handles[HANDLES];
static struct watches watches = {.inotify = -1};
static struct server server = {.config = &config,
			       .watches = &watches,
			       .has_writable_export = true,
			       .handle_count = HANDLES,
			       .handles = handles};

static bool exists;
static struct gofer_client *client;
static struct goferfs_cache *cache;
static int client_socket = -1, spill_ends[2] = {-1, -1};
static size_t syncs_due;

/* The directory. */

void host_project_write(const char *path, const char *text, int flags)
{
	AUTO(fd)
	int fd = openat(PROJECT_FD, path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOFOLLOW | flags,
			0666);

	if (fd >= 0)
		ASSERT(write(fd, text, strlen(text)) >= 0 || errno != EBADF);
}

static void fill_project(void)
{
	static const char *const directories[] = {"d", "d/e", ".vscode"};
	static const char *const files[] = {"f",    "d/f",    "d/e/f",	  "config",
					    ".env", ".envrc", ".vscode/f"};

	for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
		ASSERT(mkdirat(PROJECT_FD, directories[i], 0777) == 0);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		host_project_write(files[i], "the host's", 0);
	ASSERT(symlinkat("f", PROJECT_FD, "l") == 0);
}

static void prepare_once(void)
{
	static bool is_prepared;

	if (is_prepared)
		return;
	is_prepared = true;
	umask(0);
	ASSERT(mkdir(HOST_DISK, 0777) == 0);
	watches_prepare(&watches, &(struct inotify_limits){.instances = 4, .watches = 256});
	ASSERT(chdir("/proc/self/fd") == 0);
	host_job_enable();
}

void host_project_create(void)
{
	struct error error;

	prepare_once();
	ASSERT(mount("none", HOST_DISK, "tmpfs", 0, "size=8m,nr_inodes=1000") == 0);
	ASSERT(mkdir(PROJECT, 0777) == 0 && mkdir(config.held_layer, 0755) == 0);

	AUTO(fd) int project = open(PROJECT, O_RDONLY);
	ASSERT(dup2(project, PROJECT_FD) == PROJECT_FD);
	fill_project();
	ASSERT(masks_prepare(&server.masks, &config.masks, true, &error) == 0);
	exists = true;
}

/* The real gofer exits instead. */
static void forget_masks(struct masks *masks)
{
	heap_free(masks->trees.ids);
	heap_free(masks->revealed);
	heap_free(masks->aliases);
	heap_free(masks->git_files);
	munmap(masks->git_buffers.file, 2 * GIT_FILE_BYTES + git_index_room(GIT_FILE_BYTES));
	*masks->shown = (struct shown_files){0};
	*masks = (struct masks){0};
}

void host_project_remove(void)
{
	forget_masks(&server.masks);
	ASSERT(close(PROJECT_FD) == 0 && umount2(HOST_DISK, MNT_DETACH) == 0);
	exists = false;
}

bool host_project_exists(void)
{
	return exists;
}

/* The gofer, and the launcher's part in spilling. */

WRAP(int, message_send, int socket, const struct iovec *parts, size_t part_count,
     const struct descriptors *descriptors)
{
	TRY(__real_message_send(socket, parts, part_count, descriptors));
	if (socket == client_socket) {
		failures_hold(true);
		ASSERT(server_answer(&server, 0) == 0);
		failures_hold(false);
	}
	return 0;
}

WRAP(ssize_t, message_receive, int socket, struct iovec *parts, size_t part_count,
     struct descriptors *descriptors, int flags)
{
	if (socket == spill_ends[0]) {
		AUTO(descriptors) struct descriptors file = {{memfd_create("spilled", 0)}, 1};
		char byte;

		ASSERT(read(spill_ends[1], &byte, 1) == 1);
		ASSERT(message_send(spill_ends[1], &(struct iovec){&byte, 1}, 1, &file) == 0);
	}
	return __real_message_receive(socket, parts, part_count, descriptors, flags);
}

/* In place of the gofer's threads, whose timing no input could choose. Every third sync fails. */
WRAP(int, sync_service_submit, struct sync_service *service, int fd, uint32_t flags,
     uint64_t ticket)
{
	struct gofer_sync_result result = {ticket, ticket % 3 == 0 ? -EIO : 0};

	close(fd);
	ASSERT(write(service->results[1], &result, sizeof(result)) == sizeof(result));
	syncs_due++;
	return 0;
}

WRAP(void, spill_destroy, struct spill *spill)
{
	ASSERT(spill->in_memory == 0 && spill->files_left == SPILL_FILES);
	__real_spill_destroy(spill);
}

bool host_project_deliver(void)
{
	bool was_due = exists && (syncs_due > 0 || !host_job_can_start());

	host_job_finish();
	for (; syncs_due > 0; syncs_due--)
		loop_dispatch();
	return was_due;
}

static void connect_client(void)
{
	static struct gofer_greeting greeting = {.export_count = EXPORTS, .handle_count = HANDLES};
	AUTO(descriptors) struct descriptors results = {0};
	struct error error;
	int ends[2];
	char byte;

	for (size_t i = 0; i < EXPORTS; i++) {
		greeting.roots[i] =
			(struct gofer_root){.writable = exports[i].writable, .live = true};
		ASSERT(node_attributes(&server, &handles[i], &greeting.roots[i].attributes) == 0);
	}
	ASSERT(pipe(server.syncs.results) == 0 && channel_open(ends, &error) == 0);
	results = (struct descriptors){{server.syncs.results[0]}, 1};
	server.socket = ends[1];
	ASSERT(message_send(ends[1], &(struct iovec){&greeting, sizeof(greeting)}, 1, &results) ==
	       0);
	ASSERT(gofer_client_connect_confined(ends[0], &client, &error) == 0);
	ASSERT(read(ends[1], &byte, 1) == 1);
	client_socket = ends[0];
}

struct goferfs_cache *host_project_serve(void)
{
	struct error error;

	ASSERT(held_adopt_layer(&server, open(config.held_layer, O_PATH), &error) == 0);
	for (size_t i = 0; i < EXPORTS; i++)
		ASSERT(node_for_root(&server, &exports[i], open(PROJECT, O_PATH), &handles[i],
				     &error) == 0);
	connect_client();
	cache = goferfs_cache_create(client, DESCRIPTORS);
	return cache;
}

void host_project_allow_spilling(struct vfs *vfs)
{
	struct error error;

	if (!vfs->spilling_budget)
		vfs->spilling_budget = tmpfs_budget_create(NULL, 8 * MIB, 200);
	ASSERT(channel_open(spill_ends, &error) == 0);
	vfs->spilling_budget->spill = spill_create(spill_ends[0], PAGE_BYTES, SPILL_FILES);
}

void host_project_stop_serving(void)
{
	goferfs_cache_destroy(cache);
	gofer_client_destroy(client);
	close(server.socket);
	close(server.syncs.results[1]);
	close(server.held_layer);
	close(spill_ends[1]);
	client_socket = spill_ends[0] = -1;
	syncs_due = 0;
	for (size_t i = 0; i < HANDLES; i++)
		node_cleanup(&handles[i]);
	fd_cleanup(&watches.inotify);
	watches.inotify = -1;
	watches.count = watches.newest = 0;
	server.has_moved_across_rules = false;
}
