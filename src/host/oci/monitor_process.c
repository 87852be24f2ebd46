#include "host/oci/monitor_process.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/exit_status.h"
#include "base/host_fd.h"
#include "base/text.h"
#include "host/launch/apart.h"
#include "host/oci/command.h"
#include "host/oci/console_socket.h"
#include "host/oci/pod_cgroup.h"
#include "host/oci/preserved_fds.h"
#include "host/oci/report.h"
#include "host/oci/sandbox_client.h"
#include "host/oci/sandbox_host.h"
#include "host/oci/seccomp_profile.h"
#include "host/streams/stdio.h"
#include "host/text/process_title.h"

/* After a SIGKILL, the sentry has this long to close the guest's connections and report. */
#define KILL_GRACE (2 * SECOND)
#define STATUS_KILLED (EXIT_SIGNAL_BASE + SIGKILL)

enum watched {
	WATCH_SIGNALS,
	WATCH_COMMAND,
	WATCH_SENTRY,
	WATCH_LOG,
	WATCH_NETWORK,
	WATCH_STDIO = WATCH_NETWORK + LINKS_POLL_FDS,
	WATCH_COUNT = WATCH_STDIO + STDIO_POLL_FDS,
};

struct monitor {
	const struct monitor_plan *plan;
	int link;	/* to the command; -1 once that has committed us */
	int signals;	/* a signalfd */
	int connection; /* to the sentry; -1 once that has said its last */
	int master;	/* of the terminal for --console-socket, until the engine has it; else -1 */
	struct stdio *stdio;
	struct sandbox_host host;

	bool loaded;
	int status; /* to exit with; negative until it is known */
	bool abandoned;
	bool killed;
	nanos deadline; /* for the sentry to load the program, or to obey a SIGKILL */
};

void monitor_fill_signals(sigset_t *signals)
{
	static const int our_own[] = {SIGSEGV, SIGBUS,	SIGILL,	 SIGFPE, SIGTRAP,
				      SIGSYS,  SIGPIPE, SIGTTIN, SIGTTOU};

	sigfillset(signals);
	for (size_t i = 0; i < ARRAY_SIZE(our_own); i++)
		sigdelset(signals, our_own[i]);
}

static bool holds_sandbox(const struct monitor_plan *plan)
{
	return plan->bundle && strcmp(plan->state->id, plan->state->sandbox_id) == 0;
}

/* Setting up. */

static void close_inherited(const struct monitor *monitor)
{
	const struct monitor_plan *plan = monitor->plan;
	int kept[MAX_PRESERVED_STREAMS + MESSAGE_MAX_DESCRIPTORS + 2 + REPORT_FDS] = {
		monitor->link, plan->state->directory};
	size_t count = 2;

	for (int i = 0; i < plan->preserved_count; i++)
		kept[count++] = STANDARD_STREAMS + i;
	for (size_t i = 0; plan->snapshot && i < plan->snapshot->held.count; i++)
		kept[count++] = plan->snapshot->held.numbers[i];
	report_list_fds(kept + count);
	close_all_but(kept, count + REPORT_FDS);
}

static void show_program_as_title(const struct process_config *process)
{
	AUTO(text) struct text words = {0};

	for (size_t i = 0; i < process->command.arguments.count; i++)
		text_printf(&words, " %s", process->command.arguments.items[i]);
	set_process_title("runsc-c:%s", text_string(&words));
}

/* The host's OOM killer chooses among the sandbox's processes, which inherit this. */
static void adjust_oom_score(const struct process_config *process)
{
	AUTO(fd) int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (process->has_oom_adjustment && dprintf(fd, "%d", process->command.oom_adjustment) < 0)
		report_warning("process.oomScoreAdj: the host refuses it: %s", errno_text(errno));
}

static int settle(struct monitor *monitor, struct error *error)
{
	const struct monitor_plan *plan = monitor->plan;
	sigset_t signals;

	close_inherited(monitor);
	monitor_fill_signals(&signals);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	monitor->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (monitor->signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
	    ((plan->detached || plan->console_socket) && setsid() < 0))
		return error_from_errno(error, "cannot set up the container's process on the host");
	if (holds_sandbox(plan))
		TRY(sandbox_host_prepare(&monitor->host, plan, error));
	/* The command's lock is on this open directory, and must die with the command. */
	close(plan->state->directory);
	adjust_oom_score(plan->process);
	show_program_as_title(plan->process);
	return 0;
}

static int connect_to_sentry(struct monitor *monitor, struct error *error)
{
	const struct monitor_plan *plan = monitor->plan;
	AUTO(string) char *directory = container_sandbox_directory(plan->state);

	if (holds_sandbox(plan))
		TRY(sandbox_host_launch(&monitor->host, plan, error));

	int connection = sandbox_connect(directory, error);
	if (connection == -ESRCH && holds_sandbox(plan))
		return sandbox_host_explain_end(&monitor->host, error);
	monitor->connection = TRY(connection);
	return 0;
}

static int send_container(struct monitor *monitor, struct error *error)
{
	const struct monitor_plan *plan = monitor->plan;
	struct container_spec container = bundle_container(plan->bundle);
	AUTO(fd) int gofer = -1;

	if (!holds_sandbox(plan))
		gofer = TRY(sandbox_host_start_gofer(&monitor->host, &plan->bundle->spec, error));
	container.gofer = gofer;
	return sandbox_send_container(monitor->connection, plan->state->id, &container, error);
}

static int open_streams(struct monitor *monitor, struct stream_set *streams, struct error *error)
{
	const struct monitor_plan *plan = monitor->plan;

	if (plan->console_socket)
		monitor->master =
			TRY(console_socket_open_terminal(plan->process->terminal_size, error));
	TRY(stdio_open(&monitor->stdio, error));
	/* That terminal is the engine's, which passes its bytes to clients and logs as they are. */
	if (plan->console_socket)
		stdio_leave_unfiltered(monitor->stdio);
	*streams = stdio_describe(monitor->stdio, plan->process->terminal);
	return 0;
}

/* If the sentry has gone, the loop will find out why. */
static int send_program(struct monitor *monitor, const struct seccomp_profile *profile,
			struct error *error)
{
	const struct monitor_plan *plan = monitor->plan;
	struct command_spec command = plan->process->command;

	TRY(connect_to_sentry(monitor, error));
	if (plan->bundle)
		TRY(send_container(monitor, error));
	TRY(open_streams(monitor, &command.streams, error));
	TRY(preserved_fds_describe(plan->preserved_count, &command.streams, error));
	command.filter = profile->program;
	command.filter_length = profile->length;
	command.waits_for_start = true;
	TRY(sandbox_send_command(monitor->connection, plan->state->id, &command, error));
	stdio_let_go(monitor->stdio);
	preserved_fds_let_go(&command.streams);
	return 0;
}

/* Attending. */

static void signal_guest(struct monitor *monitor, int signal, bool to_all)
{
	request_signal(monitor->connection, signal, to_all ? SIGNAL_CONTAINER : SIGNAL_PROCESS);
	monitor->killed |= signal == SIGKILL;
	if (signal == SIGKILL)
		monitor->deadline = MIN(monitor->deadline, clock_now() + KILL_GRACE);
}

static void take_signal(struct monitor *monitor, const struct signalfd_siginfo *info)
{
	int signal = (int)info->ssi_signo;
	bool from_relayed_terminal =
		info->ssi_code == SI_KERNEL && monitor->plan->process->terminal;

	if (signal == SIGCHLD) {
		sandbox_host_reap(&monitor->host);
		if (monitor->host.lost_gofer)
			signal_guest(monitor, SIGKILL, false);
	} else if (signal == SIGNAL_REQUEST && info->ssi_code == SI_QUEUE) {
		signal_guest(monitor, info->ssi_int & ~SIGNAL_REQUEST_TO_ALL,
			     info->ssi_int & SIGNAL_REQUEST_TO_ALL);
	} else if (signal == SIGWINCH && monitor->plan->process->terminal) {
		stdio_take_signal(monitor->stdio, info, monitor->connection);
	} else if (!from_relayed_terminal) {
		signal_guest(monitor, signal, false);
	}
}

static void take_commitment(struct monitor *monitor)
{
	struct reply step;

	monitor->abandoned = reply_receive(monitor->link, &step, NULL) < 0;
	fd_drop(&monitor->link);
	if (!monitor->abandoned && !monitor->plan->bundle)
		request_send(monitor->connection, request_for(REQUEST_START, ""), NULL);
}

/* An engine accepts one terminal, so a start that fails, and may be tried again, sends none. */
static int let_go_of_caller(struct monitor *monitor, struct error *error)
{
	AUTO(fd) int master = fd_take(&monitor->master);

	if (master >= 0)
		TRY(console_socket_send(monitor->plan->console_socket, master, error));
	return chdir("/") < 0 ? error_from_errno(error, "cannot leave the working directory") : 0;
}

static int take_reply(struct monitor *monitor, struct error *error)
{
	struct reply reply;

	if (reply_receive(monitor->connection, &reply, NULL) < 0) {
		fd_drop(&monitor->connection);
	} else if (monitor->loaded) {
		monitor->status = WIFEXITED(reply.result)
					  ? WEXITSTATUS(reply.result)
					  : EXIT_SIGNAL_BASE + WTERMSIG(reply.result);
		fd_drop(&monitor->connection);
	} else if (reply.result < 0) {
		return container_explain_refusal(&reply, monitor->plan->process->command.program,
						 error);
	} else if (reply.kind == REPLY_LOADED) {
		TRY(pod_cgroup_adopt(monitor->plan->state, reply.stubs, error));
		TRY(let_go_of_caller(monitor, error));
		monitor->loaded = true;
		if (!monitor->killed)
			monitor->deadline = NO_DEADLINE;
		sandbox_host_pass_log_on(&monitor->host);
		reply_send(monitor->link, reply_for(REPLY_DONE, 0, NULL), NULL);
	}
	return 0;
}

static void follow_network(struct monitor *monitor, const struct pollfd *fds)
{
	struct error error;

	if (links_after_poll(&monitor->host.links, fds, monitor->connection, &error) == 0)
		return;
	log_message("%s; so the container is killed", error.message);
	signal_guest(monitor, SIGKILL, false);
}

static bool has_work(const struct monitor *monitor)
{
	return !monitor->abandoned && clock_now() < monitor->deadline &&
	       (monitor->connection >= 0 || monitor->host.launcher > 0);
}

static int attend(struct monitor *monitor, struct error *error)
{
	monitor->deadline = clock_now() + REPLY_SECONDS * SECOND;
	while (has_work(monitor)) {
		struct pollfd fds[WATCH_COUNT] = {
			[WATCH_SIGNALS] = {monitor->signals, POLLIN},
			[WATCH_COMMAND] = {monitor->link, POLLIN},
			[WATCH_SENTRY] = {monitor->connection, POLLIN},
			[WATCH_LOG] = {monitor->host.log, POLLIN},
		};
		struct timespec left = nanos_to_timespec(MAX(monitor->deadline - clock_now(), 0));
		struct signalfd_siginfo info;

		links_before_poll(&monitor->host.links, &fds[WATCH_NETWORK]);
		stdio_before_poll(monitor->stdio, &fds[WATCH_STDIO]);
		if (ppoll(fds, WATCH_COUNT, monitor->deadline == NO_DEADLINE ? NULL : &left, NULL) <
		    0)
			continue;
		stdio_after_poll(monitor->stdio, &fds[WATCH_STDIO]);
		if (fds[WATCH_COMMAND].revents)
			take_commitment(monitor);
		if (fds[WATCH_LOG].revents)
			sandbox_host_take_log(&monitor->host);
		follow_network(monitor, &fds[WATCH_NETWORK]);
		if (fds[WATCH_SIGNALS].revents &&
		    read(monitor->signals, &info, sizeof(info)) == sizeof(info))
			take_signal(monitor, &info);
		if (fds[WATCH_SENTRY].revents)
			TRY(take_reply(monitor, error));
	}
	if (!monitor->loaded && !monitor->killed && clock_now() >= monitor->deadline)
		return error_set(error, -ETIMEDOUT, "the sandbox does not answer");
	return monitor->loaded ? 0 : sandbox_host_explain_end(&monitor->host, error);
}

static int run(struct monitor *monitor, const struct seccomp_profile *profile, struct error *error)
{
	struct reply step;

	TRY(settle(monitor, error));
	if (reply_send(monitor->link, reply_for(REPLY_DONE, 0, NULL), NULL) < 0 ||
	    reply_receive(monitor->link, &step, NULL) < 0)
		return 0;
	TRY(send_program(monitor, profile, error));
	return attend(monitor, error);
}

void monitor_main(const struct monitor_plan *plan, const struct seccomp_profile *profile, int link)
{
	struct monitor monitor = {.plan = plan,
				  .link = link,
				  .connection = -1,
				  .master = -1,
				  .host = {.listener = -1, .log = -1, .links = NO_CONTAINER_LINKS},
				  .status = -1};
	struct error error;
	int result = run(&monitor, profile, &error);

	fd_drop(&monitor.connection);
	fd_drop(&monitor.master);
	sandbox_host_end(&monitor.host);
	if (result < 0)
		reply_send(monitor.link, reply_for(REPLY_DONE, result, &error), NULL);
	/* An engine that has stopped reading the terminal must not hold up a SIGKILL. */
	if (monitor.stdio && (!monitor.killed || !plan->console_socket))
		stdio_close(monitor.stdio);
	if (monitor.status < 0)
		monitor.status = STATUS_KILLED;
	/* A limit or a failure that ended the whole sandbox says more than the program's end. */
	_exit(monitor.host.launcher_status ?: monitor.status);
}
