#include "boot/snapshot/restore.h"

#include <string.h>
#include <sys/mman.h>

#include "base/exit_status.h"
#include "base/heap.h"
#include "base/saving/state.h"
#include "boot/commands/command.h"
#include "boot/enforce/file_limits.h"
#include "boot/snapshot/format.h"
#include "sentry/mm/pieces.h"
#include "sentry/process/container.h"
#include "sentry/snapshot/tasks.h"
#include "sockets/network.h"
#include "vfs/tmpfs/tmpfs.h"
#include "vfs/unionfs/unionfs.h"
#include "vfs/vfs.h"

static struct {
	struct snapshot_source source;
	struct saved_machine machine;
	const char *bytes; /* of the state, until its files have been put back */
	off_t size;
	struct loaded_state *state; /* until its processes run */
	struct saved_sandbox *sandbox;
} restore;

static int damaged(struct error *error)
{
	return error_set(error, -EBADMSG, "its state is damaged");
}

/* One offset serves them all, so that they keep their distances from now on. */
static void keep_clocks_from_stepping_back(const struct saved_machine *machine)
{
	/* The coarse clock may be a tick behind the others. */
	const nanos tick = 10 * MILLISECOND;
	nanos behind = 0;

	for (size_t i = 0; i < SAVED_CLOCKS; i++) {
		nanos gap = MIN(MAX(machine->clocks[i], 0), NO_DEADLINE / 2) -
			    clock_read(saved_clocks[i]);

		behind = MAX(behind, gap);
	}
	monotonic_offset = behind > 0 ? behind + tick : 0;
}

int restore_begin(const struct snapshot_source *source, struct parcel *parcel,
		  struct platform_options *options, struct error *error)
{
	struct saved_machine *machine = &restore.machine;

	restore.source = *source;
	parcel_take_fd(parcel, source->state);
	for (size_t i = 0; i < MAX_PAGE_FILES; i++) {
		if (source->ids.of[i])
			parcel_take_fd(parcel, source->pages[i]);
	}
	if (pread(source->state, machine, sizeof(*machine), 0) != sizeof(*machine) ||
	    memcmp(machine->magic, MACHINE_MAGIC, sizeof(machine->magic)) != 0)
		return damaged(error);
	if (source->kind == RESTORE_FILES)
		return 0;
	TRY(cpu_features_check(&machine->cpu, error));
	keep_clocks_from_stepping_back(machine);
	options->places = &machine->places;
	options->vdso_must_call = monotonic_offset != 0;
	return 0;
}

static int load_state(struct error *error)
{
	AUTO(fd) int fd = restore.source.state;
	const off_t start = sizeof(restore.machine);

	restore.size = lseek(fd, 0, SEEK_END);
	restore.bytes = mmap(NULL, restore.size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (restore.bytes == MAP_FAILED)
		return error_from_errno(error, "cannot read its state");
	if (restore.size < start)
		return damaged(error);
	return state_read(restore.bytes + start, restore.size - start, "saved_sandbox",
			  &restore.state, error);
}

/* Nothing will look at them again, though their files stay open. */
static void leave_out_processes(struct kernel *kernel)
{
	LIST_EACH_SAFE(process, &kernel->processes, struct process, kernel_link) {
		if (process != kernel->init)
			list_remove(&process->kernel_link);
	}
	PID_EACH(pid, kernel->root_pids, 1) {
		if (pid->process != kernel->init) {
			pid->task = NULL;
			pid->process = NULL;
			pid->group = NULL;
		}
	}
	list_init(&kernel->init->children);
	kernel->task_count = 1;
	kernel->network = NULL;
	kernel->unix_sockets = NULL;
	restore.sandbox->container->live_processes = 0;
	restore.sandbox->timeouts.count = 0;
}

int restore_kernel(struct kernel_options *options, struct kernel **restored, struct error *error)
{
	TRY(load_state(error));
	restore.sandbox = state_root(restore.state);

	struct kernel *kernel = restore.sandbox->kernel;
	options->vfs = kernel->options.vfs;
	kernel->options = *options;
	shortcuts_init_kernel(kernel);
	if (restore_has_files_only())
		leave_out_processes(kernel);
	*restored = kernel;
	if (tmpfs_register_type(options->vfs) < 0 ||
	    vfs_add_filesystem_type(options->vfs, "overlay", unionfs_create) < 0)
		return error_set(error, -ENOMEM, "out of memory");
	return 0;
}

bool restore_is_due(void)
{
	return restore.state != NULL;
}

bool restore_has_files_only(void)
{
	return restore.source.kind == RESTORE_FILES;
}

int restore_files(struct named_container *named, struct goferfs_cache *gofer, struct error *error)
{
	struct saved_sandbox *sandbox = restore.sandbox;

	named->container = sandbox->container;
	file_limits_set_host_growth(sandbox->host_growth);
	TRY(guest_tree_restore(&named->tree, &named->spec, &sandbox->tree, gofer,
			       restore_has_files_only(), error));
	TRY(state_run_stage(restore.state, STAGE_FILES, error));
	munmap((void *)restore.bytes, restore.size);
	return guest_tree_complete(&named->tree, &sandbox->tree, named->container, gofer, error);
}

MAY_BLOCK static int restore_memory(struct kernel *kernel, struct error *error)
{
	const struct snapshot_source *source = &restore.source;
	struct page_file *files[MAX_PAGE_FILES] = {0};

	for (size_t i = 0; i < MAX_PAGE_FILES; i++) {
		if (source->ids.of[i] &&
		    !(files[i] = page_file_adopt(kernel, source->ids.of[i], source->pages[i])))
			return error_set(error, -ENOMEM, "out of memory");
	}
	TRY(state_run_stage(restore.state, STAGE_MEMORY, error));
	TRY(tasks_restore(kernel, source->kind == RESTORE_COPY, error));
	for (size_t i = 0; i < MAX_PAGE_FILES; i++)
		page_file_cleanup(&files[i]);
	return 0;
}

int restore_processes(struct named_container *named, struct error *error)
{
	struct saved_sandbox *sandbox = restore.sandbox;
	struct kernel *kernel = sandbox->kernel;

	if (!restore_has_files_only()) {
		TRY(restore_memory(kernel, error));
		TRY(state_run_stage(restore.state, STAGE_RUNNING, error));
	}
	if (tasks_start(kernel) < 0 || timeouts_inherit(kernel, &sandbox->timeouts) < 0)
		return error_set(error, -ENOMEM, "out of memory");
	LIST_EACH(process, &kernel->processes, struct process, kernel_link)
		commands_number_after(process->command);
	for (size_t i = 0; i < sandbox->timeouts.count; i++)
		commands_number_after(sandbox->timeouts.items[i].command);
	network_resume(kernel);
	if (!restore_has_files_only())
		TRY(state_run_stage(restore.state, STAGE_RESTORED, error));
	state_keep(TAKE(restore.state));
	heap_free(sandbox->timeouts.items);
	heap_free(TAKE(restore.sandbox));
	return 0;
}

void restore_give_up(struct connection *connection, int result, const struct error *error)
{
	connection_reply(connection, reply_for(REPLY_DONE, result, error));
	_exit(EXIT_OWN_ERROR);
}
