#include "support/scripted_kernel.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/heap.h"
#include "base/loop.h"
#include "boot/snapshot/restore.h"
#include "host/view/system_view.h"
#include "procfs/procfs.h"
#include "sentry/ipc/mqueue.h"
#include "sockets/socket.h"
#include "support/failures.h"
#include "support/furniture.h"
#include "support/host_figures.h"
#include "support/host_project.h"
#include "support/host_streams.h"
#include "support/scripted_platform.h"
#include "support/scripted_snapshot.h"
#include "syscalls/table.h"
#include "vfs/devices/devices.h"
#include "vfs/files/open.h"
#include "vfs/overlay/overlay.h"
#include "vfs/tmpfs/tmpfs.h"
#include "vfs/tree/setup.h"
#include "vfs/vfs.h"

#define USUAL_HEAP (64 * MIB)
#define LITTLE_HEAP (256 * KIB)
#define ORDINARY_ID 1000
#define FIRST_COMMAND 1
#define SECOND_COMMAND 2
/* For one input. Each takes as long as a whole input would. */
#define MAX_SNAPSHOTS 3

/* The sandbox of the input at hand. A restore gives it another kernel. */
static struct {
	const struct scenario *scenario;
	struct kernel *kernel;
	struct named_container named;
	struct goferfs_cache *gofer;
	struct container_program first, second;
	enum owner_request request;
	bool has_ended;

	unsigned snapshots;
	struct snapshot_source saved; /* with a kind if the next kernel is to start from it */
	struct input saved_script;
} sandbox;

static bool has_mode(enum scripted_mode mode)
{
	return sandbox.scenario->mode & mode;
}

struct scenario scenario_from(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	unsigned mode = input_byte(&input);

	return (struct scenario){mode, minimal_program(), input};
}

void require_success(int result, const struct error *error)
{
	if (result < 0)
		fprintf(stderr, "%s\n", error->message);
	ASSERT(result >= 0);
}

/* The tree. */

/* With MODE_HOST, the view's last entries are these. */
static const struct view_entry host_view[] = {
	{VIEW_READ_WRITE, "/rw", PROJECT},
	{VIEW_IMAGE, "/image", "image"},
	{VIEW_COPY_ON_WRITE, "/cow", PROJECT},
};

static void describe_container(struct named_container *named)
{
	static struct sandbox_spec spec = {.directory = "/"};

	if (spec.view_count == 0) {
		spec_add_view(&spec, &(struct view_entry){VIEW_TMPFS, "/", .mode = 0755});
		system_view_add_fresh(&spec);
		for (size_t i = 0; i < ARRAY_SIZE(host_view); i++)
			spec_add_view(&spec, &host_view[i]);
	}
	*named = (struct named_container){.spec = spec_container(&spec),
					  .tree.parcel = &named->parcel};
	if (!has_mode(MODE_HOST))
		named->spec.view_count -= ARRAY_SIZE(host_view);
	for (size_t i = 0; i < named->spec.view_count; i++) {
		if (spec.view[i].kind != VIEW_IMAGE)
			continue;
		spec.view[i].image = furniture_open_image();
		named->parcel.descriptors = (struct descriptors){{spec.view[i].image}, 1};
	}
}

struct filesystem *scripted_kernel_overlay(void)
{
	const struct guest_tree *tree = &sandbox.named.tree;

	return has_mode(MODE_HOST) ? tree->filesystems[tree->filesystem_count - 1] : NULL;
}

static void cover_with_overlay(struct caller *root)
{
	AUTO(path) struct path lower = {0};
	AUTO(filesystem) struct filesystem *overlay = NULL;

	ASSERT(path_lookup(root, NULL, WORK, 0, &lower) == 0);
	ASSERT(overlay_create(caller_vfs(root), lower.dentry->fs, NULL, &overlay) == 0);
	ASSERT(setup_mount(root, WORK, overlay->root, "overlay", 0) == 0);
}

static void furnish(struct fs_context *fs)
{
	const char *on_host = has_mode(MODE_OVERLAY) ? "/cow" : "/rw";
	AUTO(setup_caller) struct caller root = {0};
	AUTO(path) struct path work = {0};

	ASSERT(setup_caller_init(&root, fs, 0, 0) == 0);
	furniture_make_files(&root, sandbox.scenario->program);
	if (has_mode(MODE_OVERLAY) && !has_mode(MODE_HOST))
		cover_with_overlay(&root);
	ASSERT(path_lookup(&root, NULL, has_mode(MODE_HOST) ? on_host : WORK, 0, &work) == 0);
	fs_context_set_cwd(fs, &work);
}

/* Commands. */

MAY_BLOCK static int open_streams(struct task *task, void *unused)
{
	AUTO(file) struct file *null = NULL;

	if (has_mode(MODE_HOST))
		return host_streams_open(task);
	TRY(vfs_open(&task->caller, NULL, "/dev/null", &(struct open_request){O_RDWR}, &null));
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		TRY(fd_install_at(task->files, null, fd, false));
	return 0;
}

MAY_BLOCK static void start_command(uint64_t command, struct container_program *running)
{
	uid_t id = has_mode(MODE_ORDINARY_USER) ? ORDINARY_ID : 0;
	AUTO(creds) struct creds *creds = creds_create(id, id, UINT64_MAX >> (63 - CAP_LAST_CAP));
	struct program_spec program = {
		.path = command == FIRST_COMMAND ? "/program" : "static",
		.arguments = (char *[]){"program", "argument", NULL},
		.environment = (char *[]){"NAME=value", "PATH=/dev::/", NULL},
		.creds = creds,
		.fs = sandbox.named.tree.fs,
		.command = command,
		.is_job = command == FIRST_COMMAND,
		.prepare = open_streams,
	};
	struct error error;

	if (creds && container_load(sandbox.named.container, &program, running, &error) == 0 &&
	    running->process)
		process_resume(running->process);
}

MAY_BLOCK static void start_afresh(struct named_container *named)
{
	struct error error;

	ASSERT(container_create(sandbox.kernel, sandbox.kernel->root_pids, &named->container) == 0);
	if (has_mode(MODE_HOST))
		named->container->limits = (struct resource_limits){GIB / 2, 50000, 100000, 60};
	require_success(guest_tree_build(&named->tree, &named->spec, named->container,
					 sandbox.gofer, &error),
			&error);
	furnish(named->tree.fs);
	start_command(FIRST_COMMAND, &sandbox.first);
}

/* Snapshots. What was saved must be restored. */

MAY_BLOCK static void start_from_snapshot(struct named_container *named, pid_t first)
{
	struct error error;

	require_success(restore_files(named, sandbox.gofer, &error), &error);
	require_success(restore_processes(named, &error), &error);
	CONTAINER_EACH(process, named->container) {
		if (pid_outermost_number(process->pid) == first)
			container_program_follow(&sandbox.first, process);
	}
}

MAY_BLOCK static void save(enum owner_request request)
{
	struct snapshot_source saved;

	if (sandbox.snapshots++ >= MAX_SNAPSHOTS ||
	    scripted_snapshot_save(&sandbox.named, request == OWNER_SAVES, &saved) < 0)
		return;
	if (request == OWNER_SAVES || !sandbox.first.process ||
	    !scripted_snapshot_must_restore(sandbox.kernel)) {
		scripted_snapshot_close(&saved);
		return;
	}
	saved.kind = request == OWNER_FORKS ? RESTORE_COPY : RESTORE_SAME;
	sandbox.saved = saved;
	sandbox.saved_script = scripted_platform_take_script();
	container_signal_all(sandbox.named.container, SIGKILL);
}

/* The owner. */

void scripted_kernel_ask_owner(enum owner_request request)
{
	sandbox.request = request;
	wait_queue_wake(&sandbox.named.container->changes, ANY_EVENT);
}

MAY_BLOCK static void carry_out(enum owner_request request)
{
	struct container *container = sandbox.named.container;
	struct error error = {""};

	if (request == OWNER_STARTS_COMMAND) {
		if (!sandbox.second.process)
			start_command(SECOND_COMMAND, &sandbox.second);
	} else if (request == OWNER_ENDS_COMMAND) {
		container_end_command(container, SECOND_COMMAND);
	} else if (request == OWNER_PAUSES) {
		container_pause(container);
		container_resume(container);
	} else if (request == OWNER_SIGNALS) {
		container_signal_all(container, SIGCONT);
	} else if (kernel_freeze(sandbox.kernel, &error) == 0) {
		if (request != OWNER_FREEZES)
			save(request);
		kernel_thaw(sandbox.kernel);
	} else {
		ASSERT(error.message[0]);
	}
}

MAY_BLOCK static void own_sandbox(void *unused)
{
	static pid_t first;
	struct named_container *named = &sandbox.named;

	if (restore_is_due())
		start_from_snapshot(named, first);
	else
		start_afresh(named);
	first = sandbox.first.process ? pid_outermost_number(sandbox.first.process->pid) : 0;
	if (has_mode(MODE_LITTLE_MEMORY))
		heap_set_limit(heap_in_use() + LITTLE_HEAP);
	while (sandbox.first.process) {
		enum owner_request request = sandbox.request;

		sandbox.request = OWNER_IDLE;
		if (request == OWNER_IDLE || sandbox.saved.kind != RESTORE_NOTHING)
			wait_on_uninterruptible(&named->container->changes);
		else
			carry_out(request);
	}
	container_end(named->container);
	host_streams_release();
	sandbox.has_ended = true;
}

/* The kernel. */

/* `./dev fuzz --input` sets it. */
static bool shows_trace(void)
{
	return getenv("SCRIPT_TRACE");
}

static void boot(void)
{
	struct kernel_options options = {.platform = scripted_platform(has_mode(MODE_SHORTCUTS)),
					 .host_vm = DEFAULT_VM_SETTINGS,
					 .handle_syscall = syscall_dispatch,
					 .memory_bytes = GIB,
					 .max_tasks = 64,
					 .strace = has_mode(MODE_STRACE) || shows_trace()};

	CPU_SET(0, &options.cpus);
	CPU_SET(1, &options.cpus);
	heap_set_limit(USUAL_HEAP);
	if (sandbox.saved.kind != RESTORE_NOTHING) {
		sandbox.kernel = scripted_snapshot_load(&sandbox.saved, &options);
		sandbox.saved.kind = RESTORE_NOTHING;
	} else {
		ASSERT(vfs_create(&options.vfs) == 0);
		options.vfs->memory_budget->max_bytes = USUAL_HEAP / 2;
		ASSERT(kernel_create(&options, &sandbox.kernel) == 0);
	}
	sandbox.kernel->hooks.ask_host = scripted_ask_host;
	ASSERT(procfs_register_types(sandbox.kernel) == 0 && devices_register(options.vfs) == 0 &&
	       mqueue_register_type(options.vfs) == 0);
	describe_container(&sandbox.named);
	if (has_mode(MODE_HOST)) {
		sandbox.gofer = host_project_serve();
		host_project_allow_spilling(options.vfs);
		furniture_attach_link(sandbox.kernel);
	}
}

static void tear_down(void)
{
	struct vfs *vfs = sandbox.kernel->options.vfs;

	sockets_destroy(sandbox.kernel);
	ASSERT(guest_tree_release(&sandbox.named.tree));
	container_put(sandbox.named.container);
	kernel_destroy(sandbox.kernel);
	vfs_destroy(vfs);
	if (has_mode(MODE_HOST))
		host_project_stop_serving();
}

static bool has_ended(const struct kernel *kernel)
{
	return sandbox.has_ended;
}

/* A trace is worth making, for the code that it runs, and not worth reading. So is output. */
static void choose_log(bool quiet)
{
	static int null = -1;

	if (null < 0)
		null = open("/dev/null", O_WRONLY);
	log_set_fd(quiet ? null : STDERR_FILENO);
}

static void run_kernel(struct input script)
{
	boot();
	scripted_platform_follow(sandbox.kernel, script);
	sandbox.has_ended = false;
	sandbox.request = OWNER_IDLE;
	ASSERT(fiber_create(own_sandbox, NULL));
	choose_log(has_mode(MODE_STRACE | MODE_HOST) && !shows_trace());
	kernel_work_until(sandbox.kernel, has_ended);
	choose_log(false);
	tear_down();
}

/* Their numbers may change: the gofer opens a directory anew to lock it. */
static int count_descriptors(void)
{
	DIR *listing = opendir("/proc/self/fd");
	int count = 0;

	while (readdir(listing))
		count++;
	closedir(listing);
	return count;
}

static void run_scenario(const struct scenario *scenario)
{
	sandbox = (typeof(sandbox)){scenario};
	failures_choose((has_mode(MODE_FAILING_ALLOCATIONS) ? FAILING_ALLOCATION : 0) |
			(has_mode(MODE_FAILING_COPIES) ? FAILING_COPY : 0));
	if (has_mode(MODE_HOST))
		host_project_create();
	scripted_platform_begin(scenario->program, scenario->script);
	run_kernel(scenario->script);
	while (sandbox.saved.kind != RESTORE_NOTHING)
		run_kernel(sandbox.saved_script);
	scripted_platform_end();
	if (has_mode(MODE_HOST))
		host_project_remove();
}

void scripted_kernel_run(const struct scenario *scenario)
{
	static size_t heap_at_rest;
	static int descriptors_at_rest;

	/* A first run makes what all the others share. */
	if (descriptors_at_rest == 0) {
		ASSERT(loop_init() == 0);
		run_scenario(
			&(struct scenario){MODE_HOST, minimal_program(), {(const uint8_t *)""}});
		heap_at_rest = heap_in_use();
		descriptors_at_rest = count_descriptors();
	}
	run_scenario(scenario);
	ASSERT(heap_in_use() == heap_at_rest);
	ASSERT(count_descriptors() == descriptors_at_rest);
	ASSERT(timer_queue_next(loop_timers()) == NO_DEADLINE);
}
