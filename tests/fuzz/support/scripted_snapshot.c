#include "support/scripted_snapshot.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/host_io.h"
#include "base/saving/state.h"
#include "boot/snapshot/format.h"
#include "boot/snapshot/restore.h"
#include "sentry/snapshot/memory.h"
#include "sentry/snapshot/tasks.h"
#include "support/scripted_kernel.h"
#include "vfs/files/file.h"

static int write_state(int fd, struct named_container *named, struct error *error)
{
	static struct saved_machine machine = {MACHINE_MAGIC};
	struct saved_sandbox sandbox = {named->container->kernel, named->container};

	machine.cpu = cpu_features_here();
	ASSERT(host_write_all(fd, &machine, sizeof(machine)) == 0);
	if (guest_tree_describe(&named->tree, &sandbox.tree) < 0)
		return error_set(error, -ENOMEM, "out of memory");

	int result = state_write(fd, "saved_sandbox", &sandbox, error);
	heap_free(sandbox.tree.entries);
	return result;
}

MAY_BLOCK static int save(struct named_container *named, bool shares_pages,
			  struct snapshot_source *saved, struct error *error)
{
	struct kernel *kernel = named->container->kernel;
	struct page_output output = {saved->pages[0]};

	/* Each is then found to be too small to keep, so the new file has all the pages. */
	LIST_EACH(file, &kernel->page_files, struct page_file, link)
		file->is_reused = true;
	TRY(tasks_capture(kernel, error));
	TRY(memory_save(kernel, &output, error));
	TRY(write_state(saved->state, named, error));
	saved->ids.of[0] = output.id;

	AUTO(page_file)
	struct page_file *file =
		shares_pages ? page_file_adopt(kernel, output.id, dup(output.fd)) : NULL;
	if (file)
		memory_share(kernel, file);
	return 0;
}

int scripted_snapshot_save(struct named_container *named, bool shares_pages,
			   struct snapshot_source *saved)
{
	struct error error = {""};

	*saved = (struct snapshot_source){.state = memfd_create("state", 0),
					  .pages = {memfd_create("pages", 0)}};

	int result = save(named, shares_pages, saved, &error);
	tasks_forget_capture(named->container->kernel);
	if (result < 0) {
		ASSERT(error.message[0]);
		scripted_snapshot_close(saved);
	}
	return result;
}

void scripted_snapshot_close(struct snapshot_source *saved)
{
	close(saved->state);
	close(saved->pages[0]);
}

/* A mapped file of the host must not have changed. */
bool scripted_snapshot_must_restore(struct kernel *kernel)
{
	TASKS_EACH(task, kernel) {
		if (!task->mm)
			continue;
		TREE_EACH(vma, &task->mm->vmas, struct vma, node) {
			AUTO(host_fd) struct host_fd *backing = NULL;
			struct stat status;

			if (vma->file && vma->file->ops->map &&
			    vma->file->ops->map(vma->file, PROT_READ, false, &backing) == 0 &&
			    backing && fstat(backing->number, &status) == 0 && status.st_nlink > 0)
				return false;
		}
	}
	return true;
}

struct kernel *scripted_snapshot_load(const struct snapshot_source *saved,
				      struct kernel_options *options)
{
	static struct platform_options platform;
	struct parcel parcel = {.descriptors = {{saved->state, saved->pages[0]}, 2}};
	struct kernel *kernel;
	struct error error;

	require_success(restore_begin(saved, &parcel, &platform, &error), &error);
	require_success(restore_kernel(options, &kernel, &error), &error);
	return kernel;
}
