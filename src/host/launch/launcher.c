#include "host/launch/launcher.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/exit_status.h"
#include "base/host_fd.h"
#include "host/held/held.h"
#include "host/launch/backtrace.h"
#include "host/launch/blank.h"
#include "host/launch/broker_process.h"
#include "host/launch/gofer_process.h"
#include "host/launch/id_maps.h"
#include "host/launch/spill_supply.h"
#include "host/netns/netns.h"
#include "wire/catalogue.h"
#include "wire/control.h"
#include "wire/request.h"

struct child {
	pid_t pid; /* 0 before it starts and once it is reaped */
	int status;
};

struct launcher {
	struct sandbox_spec *spec;
	struct supervisor *supervisor;
	struct child sentry, gofer;
	bool lost_gofer; /* it died while the sandbox ran */
	struct broker_process broker;
	struct netns netns;
	bool met_firewall; /* one came to the namespace while the sandbox ran */
	struct error firewall;
	struct held *held;
	struct spill_supply spill;
	int control;	   /* to the sentry */
	int child_signals; /* a signalfd */
};

int launcher_create(struct sandbox_spec *spec, struct launcher **created, struct error *error)
{
	struct launcher *launcher = must_have(calloc(1, sizeof(*launcher)));

	launcher->spec = spec;
	launcher->control = launcher->child_signals = -1;
	launcher->broker = NO_BROKER_PROCESS;
	*created = launcher;
	TRY(supervisor_create(spec, &launcher->supervisor, error));
	TRY(broker_process_check(spec, error));
	return gofer_process_check(spec, error);
}

struct sandbox_spec *launcher_spec(const struct launcher *launcher)
{
	return launcher->spec;
}

struct supervisor *launcher_supervisor(const struct launcher *launcher)
{
	return launcher->supervisor;
}

struct held *launcher_held(const struct launcher *launcher)
{
	return launcher->held;
}

static int watch_children(struct launcher *launcher, struct error *error)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	launcher->child_signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return launcher->child_signals < 0 ? error_from_errno(error, "cannot wait for signals") : 0;
}

static int start_sentry(struct launcher *launcher, struct error *error)
{
	launcher->control = TRY(blank_take(BLANK_SENTRY, &launcher->sentry.pid, error));
	return supervisor_adopt(launcher->supervisor, launcher->sentry.pid, error);
}

static int open_network(struct launcher *launcher, int *capture, struct error *error)
{
	const struct sandbox_spec *spec = launcher->spec;
	int result =
		spec->netns ? netns_take_over(spec->netns, spec->netns_dns, &launcher->netns, error)
			    : 0;

	if (result < 0)
		return error_prefix(error, result, "--netns %.512s: ", spec->netns);
	if (!spec->pcap)
		return 0;
	*capture = open(spec->pcap, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0600);
	return *capture < 0 ? error_from_errno(error, "--pcap %.512s", spec->pcap) : 0;
}

static int send_settings(struct launcher *launcher, int gofer, int capture, int log,
			 struct error *error)
{
	const struct sandbox_spec *spec = launcher->spec;
	AUTO(parcel) struct parcel parcel = {0};
	struct sentry_settings settings = {
		.name = spec->name,
		.platform = spec->platform,
		.apparmor_profile = spec->apparmor_profile,
		.strace = spec->strace,
		.may_drop_groups = id_maps_may_hold_any_id(),
		.egress = spec->egress,
		.log = log,
		.gofer = gofer,
		.broker = launcher->broker.channel,
		.capture = capture,
		.links = netns_links(&launcher->netns),
	};
	AUTO(fd) int spill = -1;

	/* An engine has its own idea of where a container's writes go, and of their limit. */
	if (spec->rules.has_safe_defaults)
		TRY(spill_supply_start(&launcher->spill, &spill, &settings.spill_room, error));
	settings.spill = spill;
	TRY(id_maps_write_for_sentry(launcher->sentry.pid, settings.may_drop_groups, error));
	if (spec->snapshot)
		settings.snapshot = *spec->snapshot;
	supervisor_describe(launcher->supervisor, &settings);
	sentry_settings_carry(&parcel, &settings);

	/* If the sentry has gone, launcher_outcome() will say why. */
	int result = parcel_send(launcher->control, (struct iovec){"", 1}, &parcel);
	if (result < 0 && result != -EPIPE)
		return error_set(error, result, "cannot configure the sentry: %s",
				 errno_text(result));
	return 0;
}

static int report_death(const char *process, int signal, struct error *error)
{
	const char *name = sigabbrev_np(signal);

	error_set(error, -ECHILD, "the %s was killed by SIG%s%s", process, name ? name : "RT",
		  signal == SIGKILL ? "; the host may be out of memory" : "");
	if (signal == SIGKILL)
		error->code = ERROR_KILLED;
	return -ECHILD;
}

static int check_denied_calls(const struct sandbox_spec *spec, struct error *error)
{
	const struct string_list *denied = &spec->rules.deny_syscall;

	for (size_t i = 0; i < denied->count; i++)
		TRY(catalogue_check_deniable(denied->items[i], spec->platform, error));
	return 0;
}

/* Each child makes its own namespaces, which is most of its work, while the next one starts. */
static int start_children(struct launcher *launcher, int log, struct error *error)
{
	AUTO(fd) int capture = -1;

	TRY(check_denied_calls(launcher->spec, error));
	TRY(watch_children(launcher, error));
	TRY(supervisor_open(launcher->supervisor, error));
	TRY(start_sentry(launcher, error));
	TRY(broker_process_start(&launcher->broker, launcher->spec, log, error));
	TRY(open_network(launcher, &capture, error));
	TRY(held_open(launcher->spec, &launcher->held, error));

	AUTO(fd) int gofer = TRY(gofer_process_start(launcher->spec, &launcher->gofer.pid, error));
	TRY(send_settings(launcher, gofer, capture, log, error));
	return supervisor_start(launcher->supervisor, error);
}

/* The signal that has killed it, or 0. It is left to be reaped. */
static int killing_signal(const struct child *child, int options)
{
	siginfo_t end = {0};

	if (child->pid <= 0 || waitid(P_PID, child->pid, &end, WEXITED | WNOWAIT | options) < 0)
		return 0;
	return end.si_code == CLD_KILLED || end.si_code == CLD_DUMPED ? end.si_status : 0;
}

int launcher_start(struct launcher *launcher, int log, struct error *error)
{
	int result = start_children(launcher, log, error);

	if (result >= 0)
		return result;

	/* Any step fails on a child that has been killed. Its channel closes just before it ends.
	 */
	int of_gofer = killing_signal(&launcher->gofer, result == -EPIPE ? 0 : WNOHANG);
	int of_sentry = killing_signal(&launcher->sentry, WNOHANG);

	if (of_gofer)
		return report_death("gofer", of_gofer, error);
	return of_sentry ? report_death("sentry", of_sentry, error) : result;
}

int launcher_connect(struct launcher *launcher, struct error *error)
{
	int ends[2];

	TRY(channel_open(ends, error));

	AUTO(fd) int ours = ends[0], its = ends[1];
	int result = message_try_send(launcher->control, &(struct iovec){"", 1}, 1,
				      &(struct descriptors){.numbers = {its}, .count = 1});
	/* A connection to a sentry that has gone is simply at its end. */
	if (result < 0 && result != -EPIPE)
		return error_set(error, result, "cannot reach the sentry: %s", errno_text(result));
	return fd_take(&ours);
}

int launcher_allow(struct launcher *launcher, const struct string_list *settings, int log,
		   struct error *error)
{
	AUTO(fd) int connection = TRY(launcher_connect(launcher, error));
	AUTO(parcel) struct parcel parcel = {0};
	bool had_broker = launcher->broker.channel >= 0;

	TRY(broker_process_allow(&launcher->broker, launcher->spec, settings, log, error));
	widening_carry(&parcel,
		       &(struct widening){*settings, had_broker ? -1 : launcher->broker.channel});

	/* If the sentry has gone, that shows on the connection. */
	int result = request_send(connection, request_for(REQUEST_ALLOW, ""), &parcel);
	if (result < 0 && result != -EPIPE)
		return error_set(error, result, "cannot reach the sentry: %s", errno_text(result));
	return fd_take(&connection);
}

static void reap(struct child *child, int options)
{
	if (child->pid > 0 && waitpid(child->pid, &child->status, options) == child->pid)
		child->pid = 0;
}

static void end_child(const struct child *child)
{
	if (child->pid > 0)
		kill(child->pid, SIGKILL);
}

bool launcher_is_running(const struct launcher *launcher)
{
	return launcher->sentry.pid > 0;
}

int launcher_before_poll(struct launcher *launcher, struct pollfd fds[LAUNCHER_POLL_FDS])
{
	fds[0] = (struct pollfd){launcher->child_signals, POLLIN};
	fds[1] = (struct pollfd){launcher->broker.control, POLLIN};
	fds[2] = (struct pollfd){netns_recheck_fd(&launcher->netns), POLLIN};
	return supervisor_before_poll(launcher->supervisor, fds + 3);
}

void launcher_after_poll(struct launcher *launcher, const struct pollfd fds[LAUNCHER_POLL_FDS])
{
	struct signalfd_siginfo info;

	supervisor_after_poll(launcher->supervisor, fds + 3);
	if (fds[2].revents && netns_recheck(&launcher->netns, &launcher->firewall) < 0) {
		launcher->met_firewall = true;
		end_child(&launcher->sentry);
	}
	if (fds[1].revents)
		broker_process_serve(&launcher->broker, launcher->spec);
	if (!fds[0].revents || read(launcher->child_signals, &info, sizeof(info)) < 0)
		return;
	reap(&launcher->sentry, WNOHANG);
	if (!launcher_is_running(launcher))
		supervisor_stop(launcher->supervisor);
	reap(&launcher->gofer, WNOHANG);
	launcher->lost_gofer = WIFSIGNALED(launcher->gofer.status);
	if (broker_process_has_failed(&launcher->broker) || launcher->lost_gofer)
		end_child(&launcher->sentry);
}

void launcher_stop(struct launcher *launcher)
{
	supervisor_stop(launcher->supervisor);
	end_child(&launcher->sentry);
	end_child(&launcher->gofer);
	reap(&launcher->sentry, 0);
	reap(&launcher->gofer, 0);
	broker_process_stop(&launcher->broker);
	netns_close(&launcher->netns);
	spill_supply_stop(&launcher->spill);
}

int launcher_outcome(struct launcher *launcher, struct error *error)
{
	union {
		struct crash_report crash;
		struct error failure;
	} last_words = {0};
	ssize_t size =
		message_receive(launcher->control, &(struct iovec){&last_words, sizeof(last_words)},
				1, NULL, MSG_DONTWAIT);

	if (size == sizeof(last_words.crash)) {
		backtrace_print_crash(&last_words.crash);
		return EXIT_OWN_ERROR;
	}
	if (launcher->met_firewall)
		return error_set(error, -ENOTSUP, "--netns %.256s has changed: %.512s",
				 launcher->spec->netns, launcher->firewall.message);
	if (WIFSIGNALED(launcher->broker.status))
		return report_death("broker", WTERMSIG(launcher->broker.status), error);
	if (launcher->broker.status != 0)
		return error_set(error, -ECHILD, "the broker has failed, so the sandbox was ended");
	if (launcher->lost_gofer)
		return report_death("gofer", WTERMSIG(launcher->gofer.status), error);
	if (size == sizeof(last_words.failure)) {
		error_set(error, -EIO, "%.*s", (int)sizeof(error->message) - 1,
			  last_words.failure.message);
		if (last_words.failure.code == ERROR_ADDRESS_TAKEN)
			error->code = ERROR_ADDRESS_TAKEN;
		return -EIO;
	}
	if (WIFSIGNALED(launcher->sentry.status))
		return report_death("sentry", WTERMSIG(launcher->sentry.status), error);
	return launcher->sentry.status == 0 ? 0 : EXIT_OWN_ERROR;
}

int launcher_finish(struct launcher *launcher, int result, struct sandbox_summary *summary,
		    struct error *error)
{
	struct error cause;

	if (held_close(launcher->held, &cause) < 0 && result >= 0)
		result = error_set(error, -EIO, "%s", cause.message);
	result = supervisor_finish(launcher->supervisor, result, summary, error);
	fd_cleanup(&launcher->control);
	fd_cleanup(&launcher->child_signals);
	free(launcher);
	return result;
}
