#include "support/scripted_kernel.h"

#include <elf.h>
#include <fcntl.h>

#include "base/heap.h"
#include "base/loop.h"
#include "boot/guest_tree.h"
#include "host/view/system_view.h"
#include "procfs/procfs.h"
#include "sentry/ipc/mqueue.h"
#include "sentry/process/container.h"
#include "sentry/task.h"
#include "sockets/socket.h"
#include "support/scripted_platform.h"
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
#define WORK "/tmp"

static struct input minimal_program(void)
{
	static const struct {
		Elf64_Ehdr header;
		Elf64_Phdr segment;
	} file = {
		{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT},
		 .e_type = ET_DYN,
		 .e_machine = EM_X86_64,
		 .e_version = EV_CURRENT,
		 .e_phoff = sizeof(Elf64_Ehdr),
		 .e_phentsize = sizeof(Elf64_Phdr),
		 .e_phnum = 1},
		{.p_type = PT_LOAD, .p_flags = PF_R | PF_W, .p_memsz = MIB},
	};

	return (struct input){(const uint8_t *)&file, sizeof(file)};
}

struct scenario scenario_from(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	unsigned mode = input_byte(&input);

	return (struct scenario){mode, minimal_program(), input};
}

static struct sandbox_spec *spec_for_all_inputs(void)
{
	static struct sandbox_spec spec = {.directory = "/"};

	if (spec.view_count == 0) {
		ASSERT(loop_init() == 0);
		spec_add_view(&spec, &(struct view_entry){VIEW_TMPFS, "/", .mode = 0755});
		system_view_add_fresh(&spec);
	}
	return &spec;
}

/* Those that the phrases name. */
static void make_files(struct caller *root)
{
	static const char *const directories[] = {WORK "/d", WORK "/d/e",  WORK "/m",	WORK "/u",
						  WORK "/w", "/dev/shm/u", "/dev/shm/w"};
	static const char *const files[] = {WORK "/f", WORK "/d/f", WORK "/d/e/f", WORK "/d/d/f"};

	for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
		ASSERT(setup_directory(root, directories[i], 0777) == 0);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		ASSERT(setup_file(root, files[i], 0666, "lower", strlen("lower")) == 0);
	ASSERT(setup_symlink(root, "f", WORK "/l") == 0);
}

static void cover_with_overlay(struct caller *root, struct vfs *vfs)
{
	AUTO(path) struct path lower = {0};
	AUTO(filesystem) struct filesystem *overlay = NULL;

	ASSERT(path_lookup(root, NULL, WORK, 0, &lower) == 0);
	ASSERT(overlay_create(vfs, lower.dentry->fs, NULL, &overlay) == 0);
	ASSERT(setup_mount(root, WORK, overlay->root, "overlay", 0) == 0);
}

static void furnish(struct fs_context *fs, struct vfs *vfs, const struct scenario *scenario)
{
	AUTO(setup_caller) struct caller root = {0};
	AUTO(path) struct path work = {0};
	struct input program = scenario->program, loader = minimal_program();

	ASSERT(setup_caller_init(&root, fs, 0, 0) == 0);
	ASSERT(setup_file(&root, "/program", 0755, program.bytes, program.length) == 0);
	ASSERT(setup_file(&root, "/loader", 0755, loader.bytes, loader.length) == 0);
	make_files(&root);
	if (scenario->mode & MODE_OVERLAY)
		cover_with_overlay(&root, vfs);
	ASSERT(path_lookup(&root, NULL, WORK, 0, &work) == 0);
	fs_context_set_cwd(fs, &work);
	if (scenario->furnish)
		scenario->furnish(&root, scenario->mode);
}

static int prepare_first_task(struct task *task, void *mode)
{
	AUTO(file) struct file *null = NULL;

	TRY(vfs_open(&task->caller, NULL, "/dev/null", &(struct open_request){O_RDWR}, &null));
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		TRY(fd_install_at(task->files, null, fd, false));
	if (*(unsigned *)mode & MODE_LITTLE_MEMORY)
		heap_set_limit(heap_in_use() + LITTLE_HEAP);
	return 0;
}

static void run_program(struct container *container, struct fs_context *fs, unsigned mode)
{
	uid_t id = mode & MODE_ORDINARY_USER ? ORDINARY_ID : 0;
	AUTO(creds) struct creds *creds = creds_create(id, id, UINT64_MAX >> (63 - CAP_LAST_CAP));
	struct program_spec program = {
		.path = "/program",
		.arguments = (char *[]){"program", "argument", NULL},
		.environment = (char *[]){"NAME=value", NULL},
		.creds = creds,
		.fs = fs,
		.is_job = true,
		.prepare = prepare_first_task,
		.context = &mode,
	};
	struct container_program running = {0};
	struct error error;

	if (container_load(container, &program, &running, &error) == 0 && running.process)
		process_resume(running.process);
	while (running.process)
		wait_on_uninterruptible(&container->changes);
	container_end(container);
}

static struct {
	const struct container_spec *spec;
	struct container *container;
	struct guest_tree tree;
	const struct scenario *scenario;
	bool has_ended;
} life;

static void live(void *unused)
{
	struct error error;

	ASSERT(guest_tree_build(&life.tree, life.spec, life.container, NULL, &error) == 0);
	furnish(life.tree.fs, life.container->kernel->options.vfs, life.scenario);
	run_program(life.container, life.tree.fs, life.scenario->mode);
	life.has_ended = true;
}

static bool has_ended(const struct kernel *kernel)
{
	return life.has_ended;
}

/* A trace is worth making, for the code that it runs, and not worth reading. */
static void choose_log(bool quiet)
{
	static int null = -1;

	if (null < 0)
		null = open("/dev/null", O_WRONLY);
	log_set_fd(quiet ? null : STDERR_FILENO);
}

void scripted_kernel_run(const struct scenario *scenario)
{
	unsigned mode = scenario->mode;
	size_t heap_before = heap_in_use();
	struct container_spec spec = spec_container(spec_for_all_inputs());
	struct kernel_options options = {.platform = scripted_platform(mode & MODE_SHORTCUTS),
					 .host_vm = DEFAULT_VM_SETTINGS,
					 .handle_syscall = syscall_dispatch,
					 .memory_bytes = GIB,
					 .max_tasks = 64,
					 .strace = mode & MODE_STRACE};
	struct kernel *kernel;

	CPU_SET(0, &options.cpus);
	CPU_SET(1, &options.cpus);
	heap_set_limit(USUAL_HEAP);
	ASSERT(vfs_create(&options.vfs) == 0);
	options.vfs->memory_budget->max_bytes = USUAL_HEAP / 2;
	ASSERT(kernel_create(&options, &kernel) == 0);
	scripted_platform_begin(kernel, scenario->program, scenario->script);
	ASSERT(procfs_register_types(kernel) == 0 && devices_register(options.vfs) == 0 &&
	       mqueue_register_type(options.vfs) == 0);
	life = (__typeof__(life)){.spec = &spec, .scenario = scenario};
	ASSERT(container_create(kernel, kernel->root_pids, &life.container) == 0);
	ASSERT(fiber_create(live, NULL));

	choose_log(options.strace);
	kernel_work_until(kernel, has_ended);
	choose_log(false);

	sockets_destroy(kernel);
	guest_tree_release(&life.tree);
	container_put(life.container);
	kernel_destroy(kernel);
	vfs_destroy(options.vfs);
	scripted_platform_end();
	if (scenario->clear_up)
		scenario->clear_up();
	ASSERT(heap_in_use() == heap_before);
	ASSERT(timer_queue_next(loop_timers()) == NO_DEADLINE);
}
