#include "boot/enforce/enforcer.h"

#include <poll.h>
#include <sys/wait.h>

#include "base/exit_status.h"
#include "base/heap.h"
#include "base/loop.h"
#include "boot/changes/send.h"
#include "boot/commands/notes.h"
#include "boot/connection.h"
#include "boot/enforce/cpu_pace.h"
#include "boot/enforce/events.h"
#include "boot/enforce/exec_list.h"
#include "boot/enforce/file_limits.h"
#include "boot/enforce/questions.h"
#include "boot/network/host_network.h"
#include "boot/network/last_bytes.h"
#include "sentry/task.h"
#include "syscalls/table.h"
#include "vfs/vfs.h"
#include "wire/notice.h"

/* Once the launcher has ended the guest. It is less than the launcher waits for us. */
#define LAST_DELIVERY SECOND

static struct {
	const struct sentry_settings *settings;
	const struct limits *limits;
	const struct guest_tree *tree; /* the first container's */
	struct kernel *kernel;
	struct host_watch channel;
	uint64_t host_memory;
	bool paces_cpu;
	bool paused;
	struct wait_queue resumed;
	bool launcher_awaits_work;
	bool discards_changes;
} enforcer;

void enforcer_begin(const struct sentry_settings *settings, struct kernel_options *options)
{
	const struct limits *limits = &settings->limits;
	uint64_t memory = limits_memory(limits, options->memory_bytes);

	enforcer.settings = settings;
	enforcer.limits = limits;
	enforcer.channel.fd = settings->notices;
	enforcer.host_memory = options->memory_bytes;
	enforcer.paces_cpu = !settings->in_cgroup && limits->milli_cpus % MILLI_PER_CPU != 0;
	notice_set_channel(settings->notices);
	file_limits_begin(settings, enforcer.host_memory);

	/* The sentry cannot be killed to free memory, so it must leave some for processes. */
	heap_set_limit(memory / 8 * 7);
	if (limits->memory)
		options->memory_bytes = memory;
	options->limits = (struct resource_limits){
		.memory = (int64_t)limits->memory,
		.cpu_quota = (int64_t)limits->milli_cpus * CPU_PERIOD_MICROSECONDS / MILLI_PER_CPU,
		.cpu_period = CPU_PERIOD_MICROSECONDS,
	};
	if (limits->pids)
		options->max_tasks = limits->pids + 1; /* and init */
}

size_t enforcer_host_threads(const struct kernel_options *options)
{
	return enforcer.limits->pids ? limits_host_threads(enforcer.limits) : options->max_tasks;
}

static void task_limit_hit(void)
{
	if (notes_report_limit(LIMIT_PIDS))
		log_message("the sandbox has reached its limit of %zu processes and threads; "
			    "raise it with --pids",
			    enforcer.kernel->options.max_tasks - 1);
}

MAY_BLOCK static bool before_run(struct task *task)
{
	if (enforcer.paused) {
		wait_on(&enforcer.resumed, ANY_EVENT, NO_DEADLINE);
		return false;
	}
	if (enforcer.launcher_awaits_work)
		notice_send((struct notice){NOTICE_BUSY}, NULL, 0);
	enforcer.launcher_awaits_work = false;
	if (enforcer.paces_cpu)
		return cpu_pace_admit();
	task->kernel->hooks.before_run = NULL;
	return true;
}

static nanos last_visit_by_the_hosts_clock(struct kernel *kernel)
{
	nanos visit = host_network_last_visit(kernel);

	return visit ? visit - monotonic_offset : 0;
}

static void take_directive(struct host_watch *watch, unsigned events)
{
	struct kernel *kernel = enforcer.kernel;
	static struct {
		struct notice notice;
		char data[NOTICE_MAX_DATA];
	} message;
	ssize_t length = read(watch->fd, &message, sizeof(message));
	uint8_t directive = *(uint8_t *)&message;

	if (length >= (ssize_t)sizeof(message.notice)) {
		if (message.notice.kind == NOTICE_ANSWER)
			questions_take_answer(&message.notice, message.data,
					      length - sizeof(message.notice));
		return;
	}
	if (length != sizeof(directive))
		_exit(EXIT_OWN_ERROR);
	if (directive == DIRECT_END) {
		connections_end();
		last_bytes_give_up_in(LAST_DELIVERY);
	} else if (directive == DIRECT_STOP_DELIVERING) {
		last_bytes_give_up_in(0);
	} else if (directive == DIRECT_DISCARD_CHANGES) {
		enforcer.discards_changes = true;
	} else if (directive == DIRECT_TELL_LAST_VISIT) {
		notice_send((struct notice){NOTICE_LAST_VISIT,
					    .amount = last_visit_by_the_hosts_clock(kernel)},
			    NULL, 0);
	} else if (directive == DIRECT_PAUSE) {
		enforcer.paused = true;
		kernel->hooks.before_run = before_run;
		interrupt_guest_code(kernel);
	} else if (directive == DIRECT_RESUME) {
		enforcer.paused = false;
		wait_queue_wake(&enforcer.resumed, ANY_EVENT);
	} else if (guest_code_is_running(kernel) || fibers_ready()) {
		notice_send((struct notice){NOTICE_BUSY}, NULL, 0);
	} else {
		enforcer.launcher_awaits_work = true;
		kernel->hooks.before_run = before_run;
	}
}

static long refuse_call(struct task *task, const uint64_t *arguments)
{
	events_refuse(&(struct refusal){"syscall", "the call",
					syscall_find(task->syscall_number)->name,
					"allow it by taking it out of --deny-syscall"});
	return -EPERM;
}

int enforcer_attach(struct kernel *kernel, struct error *error)
{
	const struct sentry_settings *settings = enforcer.settings;
	const struct limits *limits = enforcer.limits;

	enforcer.kernel = kernel;
	enforcer.channel.ready = take_directive;
	wait_queue_init(&enforcer.resumed);
	if (loop_watch(&enforcer.channel, POLLIN) < 0)
		return error_set(error, -ENOMEM, "out of memory while setting the limits");
	kernel->work_times.wanted = settings->reports;
	kernel->hooks.task_limit_hit = task_limit_hit;
	kernel->hooks.ask_host = questions_ask;
	if (enforcer.paces_cpu) {
		cpu_pace_start(kernel, limits->milli_cpus);
		kernel->hooks.before_run = before_run;
	}
	for (size_t i = 0; i < settings->deny_syscall.count; i++)
		syscall_replace(syscall_named(settings->deny_syscall.items[i]), refuse_call);
	if (limits_need_the_host(limits))
		notice_send((struct notice){NOTICE_READY}, NULL, 0);
	exec_lists_attach(kernel, &settings->allow_exec);
	notes_attach();
	return 0;
}

int enforcer_add_container(const struct container *container, const struct guest_tree *tree,
			   struct error *error)
{
	/* Only now, so that the files of the first view are not refused, nor recorded as a guest's.
	 */
	if (!enforcer.tree) {
		if (file_limits_apply(enforcer.kernel->options.vfs) < 0)
			return error_set(error, -ENOMEM, "out of memory while setting the limits");
		events_attach(enforcer.kernel, enforcer.settings, tree);
	}
	file_limits_add_tree(tree);
	/* Outside an engine, the default limit on memory is enforced too. */
	if (!tree->spec->is_oci)
		enforcer.kernel->options.limits.memory =
			(int64_t)limits_memory(enforcer.limits, enforcer.host_memory);
	TRY(exec_list_create(container, tree, error));
	if (!enforcer.tree)
		enforcer.tree = tree;
	return 0;
}

void enforcer_remove_container(const struct container *container)
{
	exec_list_release(container);
}

static void send_figures(const struct kernel *kernel)
{
	notice_send((struct notice){NOTICE_CALLS, .amount = kernel->shortcuts.calls}, NULL, 0);
	notice_send(
		(struct notice){NOTICE_TRIPS, .amount = platform_trips(kernel->options.platform)},
		NULL, 0);
	notice_send((struct notice){NOTICE_WORK, .amount = kernel->work_times.total}, NULL, 0);
	notice_send((struct notice){NOTICE_LONGEST_WORK, .amount = kernel->work_times.longest},
		    NULL, 0);
	for (int number = 0; number < SYSCALL_LIMIT; number++) {
		uint64_t count = kernel->unsupported_calls[number];

		if (count > 0)
			notice_send((struct notice){NOTICE_UNSUPPORTED, number, count}, NULL, 0);
	}
}

void enforcer_finish(void)
{
	cpu_pace_stop();
	if (!enforcer.tree)
		return;
	notice_send((struct notice){NOTICE_ENDED}, NULL, 0);
	if (enforcer.settings->reports)
		send_figures(enforcer.kernel);
	if (enforcer.discards_changes)
		return;
	if (enforcer.settings->saves_changes)
		changes_send(enforcer.channel.fd, enforcer.tree);
	else
		guest_tree_note_discarded_writes(enforcer.tree);
}

void enforcer_exit(void)
{
	siginfo_t ended;

	/* The host adds up the use of those children only that are waited for. */
	if (!enforcer.kernel || !enforcer.settings->reports)
		return;
	kill(-1, SIGKILL);
	while (waitid(P_ALL, 0, &ended, WEXITED | __WALL) == 0)
		;
}
