#include "boot/snapshot/save.h"

#include <string.h>

#include "base/heap.h"
#include "base/host_io.h"
#include "base/saving/state.h"
#include "boot/commands/command.h"
#include "boot/enforce/file_limits.h"
#include "boot/snapshot/format.h"
#include "boot/snapshot/restore.h"
#include "sentry/process/container.h"
#include "sentry/snapshot/memory.h"
#include "sentry/snapshot/tasks.h"
#include "vfs/overlay/overlay.h"
#include "wire/snapshot.h"

LAYOUT(saved_sandbox, struct saved_sandbox, POINTER(kernel, kernel, .required = true),
       POINTER(container, container, .required = true), PART(tree, saved_tree),
       PART(timeouts, saved_timeouts), PLAIN(host_growth));

static int write_machine(int fd, const struct kernel *kernel)
{
	AUTO(heap) struct saved_machine *machine = NEW(struct saved_machine);

	if (!machine)
		return -ENOMEM;
	strcpy(machine->magic, MACHINE_MAGIC);
	machine->cpu = cpu_features_here();
	for (size_t i = 0; i < SAVED_CLOCKS; i++)
		machine->clocks[i] = clock_read(saved_clocks[i]);
	TRY(platform_get_places(kernel->options.platform, &machine->places));
	return host_write_all(fd, machine, sizeof(*machine));
}

static void sandbox_cleanup(struct saved_sandbox *sandbox)
{
	heap_free(sandbox->tree.entries);
	heap_free(sandbox->timeouts.items);
}

static int write_state(int fd, struct named_container *named, struct error *error)
{
	AUTO(sandbox)
	struct saved_sandbox sandbox = {named->container->kernel, named->container,
					.host_growth = file_limits_host_growth()};
	int result = write_machine(fd, sandbox.kernel) ?: guest_tree_describe(&named->tree, &sandbox.tree) ?: commands_list_timeouts(&sandbox.timeouts);

	if (result < 0)
		return error_set(error, result, "cannot write the state: %s", errno_text(result));
	return state_write(fd, "saved_sandbox", &sandbox, error);
}

static int take_over_moved_files(const struct guest_tree *tree, struct error *error)
{
	for (size_t i = 0; i < tree->spec->view_count; i++) {
		struct filesystem *fs = tree->filesystems[i];
		int result = fs && overlay_lower(fs) ? overlay_take_over_moved_files(fs) : 0;

		if (result < 0)
			return error_set(error, result,
					 "cannot copy the files that it has renamed in %.700s: %s",
					 tree->spec->view[i].target,
					 result == -ENOSPC ? "they do not fit in --disk; apply its "
							     "changes first"
							   : errno_text(result));
	}
	return 0;
}

MAY_BLOCK static int write_both(struct named_container *named, const struct snapshot_target *target,
				struct snapshot_outcome *outcome, struct error *error)
{
	struct kernel *kernel = named->container->kernel;
	struct page_output output = {target->pages};
	size_t reused = 0;

	LIST_EACH(file, &kernel->page_files, struct page_file, link)
		file->is_reused = page_file_ids_find(&target->reusable, file->id) >= 0;
	TRY(tasks_capture(kernel, error));
	TRY(take_over_moved_files(&named->tree, error));
	TRY(memory_save(kernel, &output, error));
	outcome->pages = output.id;
	LIST_EACH(file, &kernel->page_files, struct page_file, link) {
		if (file->is_reused && reused < MAX_PAGE_FILES)
			outcome->reused.of[reused++] = file->id;
	}
	return write_state(target->state, named, error);
}

MAY_BLOCK static void share_pages(struct connection *connection, struct kernel *kernel, uint64_t id)
{
	AUTO(parcel) struct parcel parcel = {0};
	struct request request;
	int pages = -1;

	if (connection_await_request(connection, &request, &parcel) < 0 ||
	    request.kind != REQUEST_SHARE_PAGES)
		return;
	carry_fd(&parcel, &pages);

	AUTO(page_file)
	struct page_file *file =
		pages < 0 ? NULL : page_file_adopt(kernel, id, parcel_take_fd(&parcel, pages));
	if (file)
		memory_share(kernel, file);
}

MAY_BLOCK static int serve_frozen(struct connection *connection, struct named_container *named,
				  struct parcel *parcel, struct error *error)
{
	AUTO(parcel) struct parcel answer = {0};
	struct snapshot_outcome outcome = {0};
	struct snapshot_target target;

	snapshot_target_carry(parcel, &target);
	if (parcel->failure)
		return error_set(error, parcel->failure, "the sandbox cannot take the request: %s",
				 errno_text(parcel->failure));
	TRY(write_both(named, &target, &outcome, error));
	parcel_cleanup(parcel);
	CARRY(&answer, outcome);

	int result = reply_send(connection->watch.fd, reply_for(REPLY_DONE, 0, NULL), &answer);
	if (result < 0)
		return error_set(error, result, "the sandbox cannot answer: %s",
				 errno_text(result));
	share_pages(connection, named->container->kernel, outcome.pages);
	return 0;
}

int snapshot_serve(struct connection *connection, struct named_container *named,
		   struct parcel *parcel, struct error *error)
{
	struct kernel *kernel = named->container->kernel;

	if (containers_count() > 1)
		return error_set(error, -ENOTSUP,
				 "it is a pod of several containers, which cannot be saved yet");
	if (restore_has_files_only())
		return error_set(error, -ENOTSUP, "it has only the files of another snapshot");
	TRY(kernel_freeze(kernel, error));

	int result = serve_frozen(connection, named, parcel, error);
	tasks_forget_capture(kernel);
	kernel_thaw(kernel);
	return result;
}
