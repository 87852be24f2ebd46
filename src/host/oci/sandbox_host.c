#include "host/oci/sandbox_host.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <sysexits.h>

#include "base/exit_status.h"
#include "base/host_fd.h"
#include "host/launch/apart.h"
#include "host/launch/gofer_process.h"
#include "host/oci/command.h"
#include "host/oci/report.h"
#include "host/oci/sandbox_client.h"
#include "host/sandbox/control_socket.h"
#include "host/text/process_title.h"

int sandbox_host_prepare(struct sandbox_host *host, const struct monitor_plan *plan,
			 struct error *error)
{
	host->listener = TRY(sandbox_listen(plan->state->directory, CONTROL_SOCKET, error));
	if (plan->bundle->spec.egress.count > 0) {
		host->host_network = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
		if (host->host_network < 0)
			return error_from_errno(error, "cannot open the host's network namespace");
	}
	return links_prepare(&host->links, plan->state, plan->bundle->network_namespace,
			     plan->takes_network, error);
}

/* Leaves the child `log` as standard error, and no other descriptor that it does not need. */
static void leave_monitor(int log, int listener, const struct snapshot *snapshot)
{
	int kept[MESSAGE_MAX_DESCRIPTORS + 1] = {listener};
	size_t count = 1;
	int null = open("/dev/null", O_RDWR);

	for (size_t i = 0; snapshot && i < snapshot->held.count; i++)
		kept[count++] = snapshot->held.numbers[i];
	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	dup2(log, STDERR_FILENO);
	close_all_but(kept, count);
	setsid();
	if (chdir("/") < 0)
		_exit(EXIT_OWN_ERROR);
}

static int serve_until_the_end(struct launcher *launcher, int listener, struct error *error)
{
	struct control_socket control = {.launcher = launcher, .listener = listener};

	TRY(launcher_start(launcher, STDERR_FILENO, error));
	TRY(control_socket_open(&control, error));
	while (launcher_is_running(launcher)) {
		struct pollfd fds[1 + LAUNCHER_POLL_FDS] = {{control.events, POLLIN}};
		int timeout = launcher_before_poll(launcher, fds + 1);

		if (poll(fds, ARRAY_SIZE(fds), timeout) < 0 && errno != EINTR)
			return error_from_errno(error, "cannot wait for the sandbox");
		launcher_after_poll(launcher, fds + 1);
		if (fds[0].revents)
			control_socket_serve(&control);
	}
	return 0;
}

static int launch(const struct monitor_plan *plan, int listener, struct error *error)
{
	struct sandbox_spec *spec = &plan->bundle->spec;
	struct launcher *launcher;

	spec->snapshot = plan->snapshot ? &plan->snapshot->source : NULL;

	int result = launcher_create(spec, &launcher, error);
	if (result == 0)
		result = serve_until_the_end(launcher, listener, error);
	launcher_stop(launcher);
	if (result == 0)
		result = launcher_outcome(launcher, error);
	return launcher_finish(launcher, result, NULL, error);
}

static _Noreturn void become_launcher(const struct sandbox_host *host,
				      const struct monitor_plan *plan, int log)
{
	bool lacks_network = plan->bundle->spec.egress.count > 0 && host->links.in_namespace &&
			     setns(host->host_network, CLONE_NEWNET) < 0;
	struct error error;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	set_process_title("runsc-c: sandbox %s", plan->state->id);
	leave_monitor(log, host->listener, plan->snapshot);

	int status = lacks_network ? error_set(&error, -EPERM,
					       "the policy's hosts cannot be reached: the runtime "
					       "may not enter the host's network again")
				   : launch(plan, host->listener, &error);
	if (status < 0)
		log_message("%s", error.message);
	/* An engine takes this status for the work of the OOM killer, which it is likely to be. */
	if (status < 0 && error.code == ERROR_KILLED)
		status = EXIT_SIGNAL_BASE + SIGKILL;
	if (status < 0 && error.code == ERROR_ADDRESS_TAKEN)
		status = EX_TEMPFAIL;
	_exit(status < 0 ? EXIT_OWN_ERROR : status);
}

int sandbox_host_launch(struct sandbox_host *host, const struct monitor_plan *plan,
			struct error *error)
{
	int log[2];

	if (pipe2(log, O_CLOEXEC) < 0)
		return error_from_errno(error, "cannot create a pipe");
	host->launcher = fork();
	if (host->launcher == 0)
		become_launcher(host, plan, log[1]);
	if (host->launcher < 0)
		return error_from_errno(error, "cannot start the sandbox");
	close(log[1]);
	fd_drop(&host->listener);
	if (plan->snapshot)
		snapshot_cleanup(plan->snapshot);
	host->log = log[0];
	fcntl(host->log, F_SETFL, O_NONBLOCK);
	return 0;
}

int sandbox_host_start_gofer(struct sandbox_host *host, const struct sandbox_spec *spec,
			     struct error *error)
{
	AUTO(fd) int link = TRY(gofer_process_start(spec, &host->gofer, error));

	/* The sentry must not wait for the greeting: the pod's other containers are running. */
	if (poll(&(struct pollfd){link, POLLIN}, 1, -1) < 0)
		return error_from_errno(error, "cannot start the gofer");
	return fd_take(&link);
}

static void write_log(const char *bytes, size_t length)
{
	int fd = report_debug_fd() >= 0 ? report_debug_fd() : STDERR_FILENO;

	dprintf(fd, "%.*s", (int)length, bytes);
}

bool sandbox_host_take_log(struct sandbox_host *host)
{
	char *early = host->early_log.message;
	char block[16 * KIB];
	ssize_t count = read(host->log, block, sizeof(block));

	if (count == 0)
		fd_drop(&host->log);
	if (count <= 0)
		return false;
	if (host->passes_log_on)
		write_log(block, count);
	else
		strncat(early, block,
			MIN((size_t)count, sizeof(host->early_log.message) - strlen(early) - 1));
	return true;
}

void sandbox_host_pass_log_on(struct sandbox_host *host)
{
	write_log(host->early_log.message, strlen(host->early_log.message));
	host->passes_log_on = true;
}

int sandbox_host_explain_end(struct sandbox_host *host, struct error *error)
{
	const char *early = host->early_log.message;

	sandbox_host_end(host);

	size_t length = strlen(early);
	if (length == 0)
		return error_set(error, -ESRCH, "container not running: its sandbox has ended");
	error_set(error, -EIO, "cannot start the sandbox: %.*s",
		  (int)length - (early[length - 1] == '\n'), early);
	if (host->launcher_status == EX_TEMPFAIL)
		error->code = ERROR_ADDRESS_TAKEN;
	return -EIO;
}

static bool reap_one(struct sandbox_host *host, int options)
{
	int status;
	pid_t pid = waitpid(-1, &status, options | __WALL);

	if (pid > 0 && pid == host->launcher) {
		host->launcher = 0;
		host->launcher_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
	} else if (pid > 0 && pid == host->gofer) {
		host->gofer = 0;
		host->lost_gofer = WIFSIGNALED(status);
	} else if (pid > 0 && pid == host->links.netns.dns_relay.pid) {
		host->links.netns.dns_relay.pid = 0;
	}
	return pid > 0;
}

void sandbox_host_reap(struct sandbox_host *host)
{
	while (reap_one(host, WNOHANG))
		continue;
}

void sandbox_host_end(struct sandbox_host *host)
{
	fd_drop(&host->listener);
	fd_drop(&host->links.listener);
	port_relay_serve(&host->links.ports);
	dns_relay_stop(&host->links.netns.dns_relay);
	if (host->launcher > 0)
		kill(host->launcher, SIGKILL);
	if (host->gofer > 0)
		kill(host->gofer, SIGKILL);
	while (reap_one(host, 0))
		continue;
	while (sandbox_host_take_log(host))
		continue;
}
