/*
 * A guest on the host's files, while the host changes them too. One directory is mounted twice: for
 * writing, and under a copy-on-write layer that spills. The gofer runs in this process, at the
 * moment when its client waits for a reply.
 */
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/loop.h"
#include "gofer/server/held.h"
#include "sentry/task.h"
#include "support/scripted_kernel.h"
#include "vfs/files/open.h"
#include "vfs/goferfs/internal.h"
#include "vfs/overlay/differences.h"
#include "vfs/overlay/overlay.h"
#include "vfs/tmpfs/spill.h"
#include "vfs/tmpfs/tmpfs.h"
#include "vfs/tree/setup.h"

#define PROJECT "/tmp/project"
#define PROJECT_FD 200
#define HANDLES 16 /* few, so that they run out */
#define DESCRIPTORS 32
#define COMPARED_BYTES 256

enum {
	WRITABLE,
	FOLLOWED,
	EXPORTS
};

static const struct guard by_names_alone;
static const struct gofer_export exports[EXPORTS] = {
	{PROJECT, .writable = true, .guard = &by_names_alone},
	{PROJECT, .followed = true},
};
static char *masked_trees[] = {PROJECT};
static const struct gofer_config config = {.exports = exports,
					   .export_count = EXPORTS,
					   .masks = {{masked_trees, ARRAY_SIZE(masked_trees)}},
					   .held_layer = "/tmp/held",
					   .maps_all_ids = true};
static struct node handles[HANDLES];
static struct watches watches = {.inotify = -1};
static struct server server = {.config = &config,
			       .watches = &watches,
			       .has_writable_export = true,
			       .handle_count = HANDLES,
			       .handles = handles};

static struct gofer_client *client;
static int client_socket = -1, spill_ends[2] = {-1, -1};

/* For each input. */
static struct goferfs_cache *cache;
static struct spill *spill;
static struct filesystem *overlay; /* its mount keeps it */

ssize_t __real_message_receive(int socket, struct iovec *parts, size_t part_count,
			       struct descriptors *descriptors, int flags);
ssize_t __wrap_message_receive(int socket, struct iovec *parts, size_t part_count,
			       struct descriptors *descriptors, int flags);

static void give_file_to_spill(void)
{
	AUTO(descriptors) struct descriptors file = {{memfd_create("spilled", 0)}, 1};
	char byte;

	ASSERT(read(spill_ends[1], &byte, 1) == 1);
	ASSERT(message_send(spill_ends[1], &(struct iovec){&byte, 1}, 1, &file) == 0);
}

ssize_t __wrap_message_receive(int socket, struct iovec *parts, size_t part_count,
			       struct descriptors *descriptors, int flags)
{
	if (socket == client_socket)
		ASSERT(server_answer(&server, 0) == 0);
	if (socket == spill_ends[0])
		give_file_to_spill();
	return __real_message_receive(socket, parts, part_count, descriptors, flags);
}

static void connect_client(void)
{
	static struct gofer_greeting greeting = {.export_count = EXPORTS, .handle_count = HANDLES};
	struct error error;
	int ends[2];
	char byte;

	for (size_t i = 0; i < EXPORTS; i++) {
		greeting.roots[i] =
			(struct gofer_root){.writable = exports[i].writable, .live = true};
		ASSERT(node_attributes(&server, &handles[i], &greeting.roots[i].attributes) == 0);
	}
	ASSERT(channel_open(ends, &error) == 0);
	server.socket = ends[1];
	ASSERT(message_send(ends[1], &(struct iovec){&greeting, sizeof(greeting)}, 1, NULL) == 0);
	ASSERT(gofer_client_connect_confined(ends[0], &client, &error) == 0);
	ASSERT(read(ends[1], &byte, 1) == 1);
	client_socket = ends[0];
}

static void start(void)
{
	struct error error;

	umask(0);
	ASSERT(mkdir(PROJECT, 0777) == 0 && mkdir(config.held_layer, 0755) == 0);
	ASSERT(dup2(open(PROJECT, O_RDONLY), PROJECT_FD) == PROJECT_FD);
	ASSERT(held_adopt_layer(&server, open(config.held_layer, O_PATH), &error) == 0);
	ASSERT(masks_prepare(&server.masks, &config.masks, &error) == 0);
	for (size_t i = 0; i < EXPORTS; i++)
		ASSERT(node_for_root(&server, &exports[i], open(PROJECT, O_PATH), &handles[i],
				     &error) == 0);
	watches_prepare(&watches, &(struct inotify_limits){.instances = 4, .watches = 256});
	connect_client();
	ASSERT(chdir("/proc/self/fd") == 0);
}

static void write_file(const char *path, const char *text, int flags)
{
	AUTO(fd)
	int fd = openat(PROJECT_FD, path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOFOLLOW | flags,
			0666);

	if (fd >= 0)
		ASSERT(write(fd, text, strlen(text)) > 0 || errno == EAGAIN);
}

static void fill_project(void)
{
	static const char *const directories[] = {"d", "d/e", ".vscode"};
	static const char *const files[] = {"f",    "d/f",    "d/e/f",	  "config",
					    ".env", ".envrc", ".vscode/f"};

	for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
		ASSERT(mkdirat(PROJECT_FD, directories[i], 0777) == 0);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		write_file(files[i], "the host's", 0);
	ASSERT(symlinkat("f", PROJECT_FD, "l") == 0);
}

static void furnish(struct caller *root, unsigned mode)
{
	struct vfs *vfs = caller_vfs(root);
	struct tmpfs_budget *budget = tmpfs_budget_create(NULL, 8 * MIB, 100);
	AUTO(filesystem) struct filesystem *writable = NULL, *lower = NULL, *upper = NULL;
	AUTO(path) struct path start = {0};
	struct error error;

	ASSERT(channel_open(spill_ends, &error) == 0);
	budget->spill = spill = spill_create(spill_ends[0], PAGE_BYTES, 2);
	cache = goferfs_cache_create(client, DESCRIPTORS);
	ASSERT(goferfs_create(vfs, cache, WRITABLE, &writable) == 0);
	ASSERT(goferfs_create(vfs, cache, FOLLOWED, &lower) == 0);
	ASSERT(overlay_create(vfs, lower, budget, &upper) == 0);
	tmpfs_budget_put(budget);
	overlay = upper;
	ASSERT(setup_mount(root, "/rw", writable->root, "rw", 0) == 0);
	ASSERT(setup_mount(root, "/cow", upper->root, "cow", 0) == 0);
	ASSERT(path_lookup(root, NULL, mode & MODE_OVERLAY ? "/cow" : "/rw", 0, &start) == 0);
	fs_context_set_cwd(root->fs, &start);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return walk->level > 0 ? remove(path) : 0;
}

static void clear_up(void)
{
	goferfs_cache_destroy(cache);
	ASSERT(spill->in_memory == 0 && spill->files_left == 2);
	spill_destroy(spill);
	close(spill_ends[1]);
	spill_ends[0] = -1;
	for (size_t i = EXPORTS; i < HANDLES; i++)
		node_cleanup(&handles[i]);
	fd_cleanup(&watches.inotify);
	watches.inotify = -1;
	watches.count = watches.newest = 0;
	server.has_moved_across_rules = false;
	ASSERT(nftw(PROJECT, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
	ASSERT(nftw(config.held_layer, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
	ASSERT(fchown(PROJECT_FD, 0, 0) == 0 && fchmod(PROJECT_FD, 0777) == 0);
}

/* What the host does. */

static const char *text_of(const struct step *step, size_t argument)
{
	return (const char *)step->pointed_to[argument].bytes;
}

static void call_on_host(struct task *task, const struct step *step)
{
	const uint64_t *words = step->arguments;

	syscall(step->number, words[0], words[1], words[2], words[3], words[4]);
}

static void write_on_host(struct task *task, const struct step *step)
{
	write_file(text_of(step, 0), text_of(step, 1), (int)step->arguments[2]);
}

static void deliver_events(struct task *task, const struct step *step)
{
	loop_dispatch();
}

/* The checks. */

static void compare_bytes(struct caller *root, const struct path *path, const char *name)
{
	char seen[COMPARED_BYTES], real[COMPARED_BYTES];
	struct io io = io_for_buffer(root, seen, sizeof(seen));
	AUTO(file) struct file *file = NULL;

	/* The reader of a file that may hold credentials does not see the host's edits. */
	if (vfs_open_unchecked(root, path, O_RDONLY | O_NONBLOCK, &file) < 0 ||
	    goferfs_may_read_a_copy(gofer_inode_of(file->inode)))
		return;

	AUTO(fd) int fd = openat(PROJECT_FD, name, O_RDONLY);
	ssize_t length = read(fd, real, sizeof(real));
	ASSERT(length >= 0 && file_read(file, &io, &(off_t){0}) == length);
	ASSERT(memcmp(seen, real, length) == 0);
}

/* Under a name that is not protected, the guest sees what the host has. */
static void compare_with_host(struct task *task, const struct step *step)
{
	const char *name = text_of(step, 0);
	AUTO(setup_caller) struct caller root = {0};
	AUTO(path) struct path top = {0}, path = {0};
	struct stat status;

	if (setup_caller_init(&root, task->caller.fs, 0, 0) < 0 ||
	    path_lookup(&root, NULL, "/rw", 0, &top) < 0)
		return;

	int result = path_lookup(&root, &top, name, 0, &path);
	if (result == -ENOMEM)
		return;
	ASSERT(result == host_result(fstatat(PROJECT_FD, name, &status, AT_SYMLINK_NOFOLLOW)));
	if (result < 0)
		return;
	ASSERT((path_inode(&path)->mode & S_IFMT) == (status.st_mode & S_IFMT));
	if (S_ISREG(status.st_mode))
		compare_bytes(&root, &path, name);
}

static uint32_t count_former(struct difference_visitor *visitor, const char *path,
			     const struct file_version *seen, struct file *bytes)
{
	ASSERT(path[0] != '/' && seen->mode);
	return 1;
}

static uint32_t count_present(struct difference_visitor *visitor, const struct present_file *file)
{
	/* Its bytes must come from somewhere. */
	ASSERT(!S_ISREG(file->inode->mode) || file->content || file->source);
	return 1;
}

static void accept_failure(struct difference_visitor *visitor, const char *path, int code)
{
	ASSERT(code < 0);
}

static void list_changes(struct task *task, const struct step *step)
{
	struct difference_visitor visitor = {PATH_MAX - 1, count_former, count_present,
					     accept_failure};
	struct comparison *comparison = overlay_compare(overlay, &visitor);

	if (comparison)
		comparison_destroy(comparison);
}

#define ON_HOST NUMBERS(PROJECT_FD)
#define GUARDED_PATH TEXTS(".envrc", ".vscode", ".vscode/f", ".env", "d/.envrc", "key.txt")

extern const struct vocabulary about_the_host;

/* clang-format off */
VOCABULARY(about_the_host,
	{0, {PATH, TEXTS("new", "longer than before"), NUMBERS(O_TRUNC, O_APPEND)},
	 .act = write_on_host},
	{SYS_mkdirat, {ON_HOST, PATH, NUMBERS(0777)}, .act = call_on_host},
	{SYS_unlinkat, {ON_HOST, PATH, NUMBERS(0, AT_REMOVEDIR)}, .act = call_on_host},
	{SYS_renameat2, {ON_HOST, PATH, ON_HOST, PATH, NUMBERS(0, 0, RENAME_EXCHANGE)},
	 .act = call_on_host},
	{SYS_linkat, {ON_HOST, PATH, ON_HOST, PATH}, .act = call_on_host},
	{SYS_symlinkat, {TEXTS("f", "d"), ON_HOST, PATH}, .act = call_on_host},
	{.act = deliver_events},
	{0, {PATH}, .act = compare_with_host},
	{0, {PATH}, .act = compare_with_host},
	{.act = list_changes},
	{SYS_chdir, {TEXTS("/rw", "/cow", "d")}},
	{SYS_clone, {NUMBERS(SIGCHLD)}},
	{SYS_nanosleep, {OBJECTS(struct timespec, {1})}},
	{SYS_openat, {HERE, GUARDED_PATH, NUMBERS(O_RDONLY, O_RDWR | O_CREAT, O_WRONLY | O_TRUNC),
		      NUMBERS(0666)}},
	{SYS_renameat2, {HERE, PATH, HERE, GUARDED_PATH}},
	{SYS_renameat2, {HERE, GUARDED_PATH, HERE, PATH}},
	{SYS_unlinkat, {HERE, GUARDED_PATH, NUMBERS(0, AT_REMOVEDIR)}});
/* clang-format on */

const struct dialect dialect = {VOCABULARIES(&about_files, &about_the_host)};

/* Their numbers may change: the gofer opens a directory anew to lock it. */
static int count_descriptors(void)
{
	DIR *listing = opendir(".");
	int count = 0;

	while (readdir(listing))
		count++;
	closedir(listing);
	return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct scenario scenario = scenario_from(data, size);

	if (!client) {
		/* The first run opens what all the others share. */
		scripted_kernel_run(&(struct scenario){0, scenario.program, {data, 0}});
		start();
	}

	int open_before = count_descriptors();
	scenario.mode &= ~MODE_STRACE;
	scenario.furnish = furnish;
	scenario.clear_up = clear_up;
	fill_project();
	scripted_kernel_run(&scenario);
	ASSERT(count_descriptors() == open_before);
	return 0;
}
