#include "boot/service.h"

#include <string.h>

#include "base/exit_status.h"
#include "boot/changes/send.h"
#include "boot/commands/command.h"
#include "boot/containers.h"
#include "boot/files/session.h"
#include "boot/network/dial.h"
#include "boot/network/host_network.h"
#include "boot/root_records.h"
#include "boot/snapshot/restore.h"
#include "boot/snapshot/save.h"
#include "procfs/procfs.h"
#include "sentry/mm/mm.h"
#include "sentry/usage/measure.h"
#include "wire/notice.h"

/* Serves the connection that adds a container, for as long as the container lives. */
MAY_BLOCK static void own_container(struct connection *connection, struct request *request,
				    struct parcel *parcel)
{
	AUTO(named_container) struct named_container *named = NULL;
	struct error error;
	int result = containers_add(request->container, parcel, &named, &error);

	if (result < 0 && restore_is_due())
		restore_give_up(connection, result, &error);
	connection_reply(connection, reply_for(REPLY_DONE, result, &error));
	if (result == 0 && connection_await_request(connection, request, parcel) == 0 &&
	    request->kind == REQUEST_EXEC)
		command_run(connection, named, parcel, true);
	if (restore_is_due())
		_exit(EXIT_OWN_ERROR);
	if (!containers_first() || named == containers_first())
		connections_end();
	if (named)
		named_container_end(named);
}

static struct listed_process describe(struct process *process)
{
	const struct pid_namespace *viewer = process->container->pids;
	struct listed_process entry = {pid_number_in(process->pid, viewer),
				       pid_number_in(process->parent->pid, viewer),
				       task_creds(process->leader)->uid.effective};
	AUTO(text) struct text words = {0};

	memcpy(entry.name, process->leader->name, sizeof(entry.name));
	procfs_command_line(process->leader, &words);
	for (size_t i = 0; i + 1 < MIN(words.length, sizeof(entry.command_line)); i++)
		entry.command_line[i] = (char)(words.data[i] ?: ' ');

	/* `docker top` has only the host's process table to look in. */
	if (process->leader->mm) {
		entry.stub = space_on_host(process->leader->mm->space).process;
		space_set_title(process->leader->mm->space, entry.command_line);
	}
	return entry;
}

static int list_processes(const struct container *container, struct parcel *parcel,
			  struct error *error)
{
	int listing = -1;

	carry_fd(parcel, &listing);
	CONTAINER_EACH(process, container) {
		struct listed_process entry = describe(process);

		if (write(listing, &entry, sizeof(entry)) < 0)
			return error_from_errno(error, "cannot list the processes");
	}
	return 0;
}

MAY_BLOCK static void set_paused(struct named_container *named, bool paused)
{
	if (named == containers_first())
		notice_send((struct notice){NOTICE_PAUSED, paused}, NULL, 0);
	if (paused)
		container_pause(named->container);
	else
		container_resume(named->container);
}

/* Replies first: the files follow on the channel that the request has brought. */
MAY_BLOCK static int send_files(struct connection *connection, struct named_container *named,
				enum request_kind kind, struct parcel *parcel, struct error *error)
{
	int channel = -1;

	carry_fd(parcel, &channel);
	if (channel < 0 || named->spec.is_oci)
		return error_set(error, -EPROTO, "the sandbox cannot send its files");
	connection_reply(connection, reply_for(REPLY_DONE, 0, NULL));
	if (kind == REQUEST_SEND_ROOT)
		root_records_send(channel, named->tree.filesystems[0]);
	else
		changes_serve(channel, &named->tree);
	return 1;
}

MAY_BLOCK static struct reply measure_usage(struct kernel *kernel)
{
	struct machine_memory memory = measure_memory(kernel, 0);
	struct cpu_time time = kernel_cpu_time(kernel);

	return (struct reply){
		.usage = {time.user + time.system, memory.total - memory.unused, memory.files}};
}

/* Returns 1 if it has replied itself. */
MAY_BLOCK static int carry_out(struct connection *connection, struct request *request,
			       struct parcel *parcel, struct error *error)
{
	AUTO(named_container) struct named_container *named = NULL;

	if (request->kind == REQUEST_ADD_CONTAINER) {
		own_container(connection, request, parcel);
		return 1;
	}
	TRY(containers_find(request->container, &named, error));
	kernel_await_thaw(named->container->kernel);
	shortcuts_catch_up(named->container->kernel);
	if (!named->open)
		return error_set(error, -ESRCH, "container not running");
	switch (request->kind) {
	case REQUEST_EXEC:
		command_run(connection, named, parcel, false);
		return 1;
	case REQUEST_FILES:
		file_session_run(connection, named, parcel);
		return 1;
	case REQUEST_DIAL:
		dial_run(connection, named->container->kernel, parcel);
		return 1;
	case REQUEST_MEASURE:
		connection_reply(connection, measure_usage(named->container->kernel));
		return 1;
	case REQUEST_PAUSE:
	case REQUEST_RESUME:
		set_paused(named, request->kind == REQUEST_PAUSE);
		return 0;
	case REQUEST_HAS_CHANGES:
		connection_reply(connection,
				 reply_for(REPLY_DONE, changes_may_exist(&named->tree), NULL));
		return 1;
	case REQUEST_ALLOW:
		return host_network_widen(parcel, named->container->kernel, error);
	case REQUEST_REPORT_CHANGES:
	case REQUEST_SEND_ROOT:
		return send_files(connection, named, request->kind, parcel, error);
	case REQUEST_SHOW_LIMITS:
		resource_limits_update(&named->container->limits, &request->limits);
		return 0;
	case REQUEST_SNAPSHOT:
		return snapshot_serve(connection, named, parcel, error) ?: 1;
	case REQUEST_LIST:
		return list_processes(named->container, parcel, error);
	default:
		return error_set(error, -EPROTO, "the sandbox does not know this request");
	}
}

MAY_BLOCK static void serve(struct connection *connection)
{
	AUTO(parcel) struct parcel parcel = {0};
	struct request request;
	struct error error;
	int result = connection_await_request(connection, &request, &parcel);

	if (result == -EPIPE)
		return;
	if (result == 0)
		result = carry_out(connection, &request, &parcel, &error);
	else
		error_set(&error, result, "the sandbox takes no request: %s", errno_text(result));
	if (result <= 0)
		connection_reply(connection, reply_for(REPLY_DONE, result, &error));
}

/* Nothing could start any more, but the changes can still be saved. */
static void template_died(void *unused)
{
	if (!connections_are_ending())
		log_message("a process that the sandbox needs was killed on the host, so it ends");
	connections_end();
}

static bool has_ended(const struct kernel *kernel)
{
	return connections_have_ended();
}

int service_run(struct kernel *kernel, int control, struct error *error)
{
	if (connections_accept(control, serve) < 0)
		return error_set(error, -ENOMEM, "out of memory while starting the sandbox");
	platform_on_template_death(kernel->options.platform, template_died);
	kernel_work_until(kernel, has_ended);
	return 0;
}
