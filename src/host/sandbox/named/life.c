#include "host/sandbox/named/life.h"
#include "host/changes/checkpoint.h"

#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/exit_status.h"
#include "base/host_fd.h"
#include "base/log_output.h"
#include "base/quantity.h"
#include "host/cgroup/cgroup.h"
#include "host/cgroup/delegation.h"
#include "host/held/held.h"
#include "host/sandbox/client.h"
#include "host/sandbox/named/attachment.h"
#include "host/sandbox/named/held_writes.h"
#include "host/sandbox/named/idle.h"
#include "host/sandbox/named/log.h"
#include "host/snapshot/take.h"
#include "host/spec/stored.h"
#include "host/state/files.h"
#include "host/state/listing.h"
#include "host/supervise/output_limit.h"
#include "host/text/process_title.h"
#include "wire/settings.h"

enum watched {
	WATCH_SIGNALS,
	WATCH_CONTAINER,
	WATCH_CONTROL,
	WATCH_LAUNCHER,
	WATCH_COUNT = WATCH_LAUNCHER + LAUNCHER_POLL_FDS,
};

struct life {
	struct named_state *state;
	struct sandbox_spec *spec;
	struct launcher *launcher;
	struct control_socket control;
	struct idle_watch idle;
	int signals;   /* a signalfd */
	int log;       /* the pipe */
	int container; /* the connection that keeps it, and so the sandbox, alive */
	int creator;   /* -1 once it has been told that the sandbox runs */
	bool has_run;
	bool is_suspending;
	bool has_unsaved_pause; /* so the state on the disk is untrue */
	nanos start_time;
	struct snapshot *snapshot; /* that it starts from, or NULL */
	char *reason;		   /* why we have ended it, if we have */
};

static struct supervisor *supervisor_of(const struct life *life)
{
	return launcher_supervisor(life->launcher);
}

/* `keyword` is for --report and --audit. Takes ownership of `reason`. */
static void end(struct life *life, const char *keyword, char *reason)
{
	if (supervisor_is_ending(supervisor_of(life))) {
		free(reason);
		return;
	}
	life->reason = reason;
	supervisor_note_reason(supervisor_of(life), keyword);
	supervisor_end_guest(supervisor_of(life));
}

/* Clients. */

static void attach(struct life *life, struct control_client *client)
{
	const struct sandbox_spec *spec = life->spec;
	AUTO(parcel) struct parcel parcel = {0};
	struct attachment attachment = {
		.defaults = spec_command(spec),
		.has_host_users = spec->view[0].kind == VIEW_TMPFS,
		.unfiltered_terminal = spec->rules.unfiltered_terminal,
		.holds_writes = launcher_held(life->launcher),
		.egress = spec->egress,
		.output = output_limit_budget(),
	};
	struct error error;

	named_settle_held(&life->control, client);
	attachment_carry(&parcel, &attachment);

	int result = reply_send(client->fd, reply_for(REPLY_DONE, 0, NULL), &parcel);
	if (result == 0) {
		control_socket_attach(&life->control, client);
		return;
	}
	error_set(&error, result, "the sandbox's launcher cannot answer: %s", errno_text(result));
	reply_try_send(client->fd, reply_for(REPLY_DONE, result, &error));
}

/* The launcher has since added to its own spec, so this changes the stored one. */
static int update_stored_spec(const struct life *life, struct error *error)
{
	AUTO(stored_spec) struct stored_spec stored = {0};

	TRY(spec_load(life->state->directory, &stored, error));

	struct sandbox_spec spec = *stored.spec;
	spec.egress = life->spec->egress;
	if (life->is_suspending) {
		spec.rules.time_used = life->spec->rules.time_used + clock_now() - life->start_time;
		spec.rules.output_used = output_limit_used();
		spec.rules.own_held_writes = held_own_writes(launcher_held(life->launcher));
	}
	return spec_store(life->state->directory, &spec, error);
}

static int suspend(struct life *life, struct error *error)
{
	struct named_state *state = life->state;

	if (supervisor_is_ending(supervisor_of(life)))
		return error_set(error, -ESRCH, "the sandbox %s is ending", state->name);
	TRY(held_settle(launcher_held(life->launcher), error));
	life->is_suspending = true;
	state->status = NAMED_SUSPENDED;

	int result = update_stored_spec(life, error) ?: named_state_save(state, error);
	if (result < 0) {
		life->is_suspending = false;
		return result;
	}
	supervisor_discard_changes(supervisor_of(life));
	end(life, "suspended", string_copy("it was suspended"));
	return 0;
}

static void allow(struct life *life, struct control_client *client, struct parcel *parcel)
{
	AUTO(parcel) struct parcel answer = {0};
	struct widening widening = {0};
	struct error error;

	widening_carry(parcel, &widening);
	AUTO(fd)
	int connection =
		parcel->failure
			? error_set(&error, parcel->failure, "the request is malformed")
			: launcher_allow(life->launcher, &widening.egress, life->log, &error);

	if (connection >= 0 && update_stored_spec(life, &error) < 0)
		log_message("%s", error.message);
	life->control.last_use = clock_now();
	carry_fd(&answer, &connection);
	if (reply_send(client->fd, reply_for(REPLY_DONE, MIN(connection, 0), &error), &answer) < 0)
		shutdown(client->fd, SHUT_RDWR);
}

static void answer(struct control_socket *control, struct control_client *client,
		   const struct request *request, struct parcel *parcel)
{
	struct life *life = CONTAINER_OF(control, struct life, control);
	struct error error;
	int result = 0;

	if (request->kind == REQUEST_ALLOW) {
		allow(life, client, parcel);
		return;
	}
	if (request->kind == REQUEST_ATTACH) {
		attach(life, client);
		return;
	}
	if (request->kind == REQUEST_END_COMMAND) {
		client->command_start = 0;
		named_settle_held(control, client);
		reply_try_send(client->fd, reply_for(REPLY_DONE, 0, NULL));
		return;
	}
	if (request->kind == REQUEST_REMOVE_BY_FORCE && !life->state->changes_were_asked_for)
		supervisor_discard_changes(supervisor_of(life));
	if (request->kind == REQUEST_REMOVE || request->kind == REQUEST_REMOVE_BY_FORCE)
		end(life, "removed", string_copy("it was removed"));
	else if (request->kind == REQUEST_SUSPEND)
		result = suspend(life, &error);
	else if (request->kind != REQUEST_SETTLE)
		result = error_set(&error, -EPROTO, "the sandbox does not know this request");
	else if (life->has_unsaved_pause && !life->is_suspending)
		result = named_state_save(life->state, &error);
	reply_try_send(client->fd, reply_for(REPLY_DONE, result, &error));
}

/* The launcher's notes concern the whole sandbox, so every command that is waited for gets them. */
static void tell_everyone(void *control, const char *line, size_t length)
{
	struct reply note = reply_for(REPLY_NOTE, 0, NULL);

	error_set(&note.error, 0, "%.*s", (int)length - 1, line);
	control_socket_tell_attached(control, note);
	log_write(line, length);
}

/* The start. */

/* Any of them asks for an orderly end. The children inherit the mask, which keeps them alive for
 * it. */
static int take_over_signals(struct life *life, struct error *error)
{
	static const int ending[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(ending); i++)
		sigaddset(&signals, ending[i]);
	/* The log's thread inherits the mask too, and must leave this one to the launcher. */
	sigset_t blocked = signals;
	sigaddset(&blocked, SIGCHLD);
	sigaddset(&blocked, SIGALRM);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	life->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return life->signals < 0 ? error_from_errno(error, "cannot wait for signals") : 0;
}

static int start(struct life *life, struct error *error)
{
	struct named_state *state = life->state;

	state->launcher = host_process_of(getpid());
	if (limits_need_the_host(&life->spec->rules.limits))
		state->cgroup = cgroup_foresee_delegated_path();
	life->start_time = clock_now();
	TRY(named_state_save(state, error));
	TRY(take_over_signals(life, error));
	life->log = TRY(named_log_start(state->directory, error));
	TRY(launcher_start(life->launcher, life->log, error));
	life->container = TRY(launcher_connect(life->launcher, error));

	struct container_spec container = spec_container(life->spec);
	return sandbox_send_container(life->container, MAIN_CONTAINER, &container, error);
}

/* Ours are all close-on-exec. The caller may be waiting for the end of one of its own. */
static void close_inherited(void)
{
	AUTO(listing) DIR *descriptors = opendir("/proc/self/fd");

	LISTING_EACH(name, descriptors) {
		int fd = (int)strtol(name, NULL, 10);

		if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
			close(fd);
	}
}

static int leave_caller(struct life *life, struct error *error)
{
	AUTO(fd) int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
	    dup2(life->log, STDERR_FILENO) < 0 || chdir("/") < 0)
		return error_from_errno(error, "cannot leave the caller's streams");
	close_inherited();
	log_divert(tell_everyone, &life->control);
	set_process_title("sentry: %s", life->state->name);
	malloc_trim(0);
	return 0;
}

static int open_for_commands(struct life *life, struct error *error)
{
	life->control = (struct control_socket){
		life->launcher, TRY(sandbox_listen(life->state->directory, CONTROL_SOCKET, error)),
		answer};
	TRY(control_socket_open(&life->control, error));
	TRY(leave_caller(life, error));

	bool was_suspended = life->state->status == NAMED_SUSPENDED;
	life->state->status = NAMED_RUNNING;
	TRY(named_state_save(life->state, error));
	if (was_suspended) {
		AUTO(string)
		char *snapshot = string_format("%s/" SUSPENDED_DIRECTORY, life->state->path);

		remove_own_directory(snapshot);
	}
	if (reply_send(life->creator, reply_for(REPLY_DONE, 0, NULL), NULL) < 0 && !was_suspended)
		return error_set(error, -EPIPE, "the command that created it has gone");
	fd_drop(&life->creator);
	/* They would keep the files of a snapshot that has been deleted. */
	if (life->snapshot)
		snapshot_cleanup(life->snapshot);
	life->has_run = true;
	return 0;
}

/* The sentry says once whether it has built the container, and later hangs up as it ends. */
static int take_container_reply(struct life *life, struct error *error)
{
	struct reply reply;

	if (reply_receive(life->container, &reply, NULL) < 0) {
		fd_drop(&life->container);
		return 0;
	}
	if (life->has_run)
		return 0;
	return reply.result < 0 ? command_explain_refusal(&reply, error)
				: open_for_commands(life, error);
}

/* Attending. */

static void take_signal(struct life *life)
{
	struct signalfd_siginfo info;

	if (read(life->signals, &info, sizeof(info)) == sizeof(info))
		end(life, "signal",
		    string_format("it got SIG%s", sigabbrev_np((int)info.ssi_signo)));
}

static void record_pause(struct life *life)
{
	enum named_status status =
		supervisor_news(supervisor_of(life))->paused ? NAMED_PAUSED : NAMED_RUNNING;
	struct error error;

	if (life->state->status == status || life->is_suspending)
		return;
	life->state->status = status;
	life->has_unsaved_pause = named_state_save(life->state, &error) < 0;
	if (life->has_unsaved_pause)
		log_message("%s", error.message);
}

static void serve(struct life *life, bool has_clients)
{
	record_pause(life);
	if (has_clients)
		control_socket_serve(&life->control);
	if (!supervisor_is_ending(supervisor_of(life)) &&
	    idle_has_run_out(&life->idle, &life->control))
		end(life, "idle-timeout",
		    string_format("it was unused for %s (--idle-timeout)",
				  format_duration(life->idle.timeout).text));
}

/* Takes and returns a time-out for poll(). */
static int wake_for_idleness(const struct life *life, int timeout)
{
	if (!life->has_run || supervisor_is_ending(supervisor_of(life)))
		return timeout;

	nanos check = idle_next_check(&life->idle, &life->control);
	if (check == NO_DEADLINE)
		return timeout;

	nanos wait = MAX(check - clock_now(), 0) / MILLISECOND + 1;
	return (int)MIN(wait, timeout < 0 ? INT_MAX : timeout);
}

static int attend(struct life *life, struct error *error)
{
	while (launcher_is_running(life->launcher) || life->container >= 0) {
		struct pollfd fds[WATCH_COUNT] = {
			[WATCH_SIGNALS] = {life->signals, POLLIN},
			[WATCH_CONTAINER] = {life->container, POLLIN},
			[WATCH_CONTROL] = {life->has_run ? life->control.events : -1, POLLIN},
		};
		int timeout = launcher_before_poll(life->launcher, fds + WATCH_LAUNCHER);

		if (poll(fds, WATCH_COUNT, wake_for_idleness(life, timeout)) < 0 && errno != EINTR)
			return error_from_errno(error, "cannot wait for the sandbox");
		launcher_after_poll(life->launcher, fds + WATCH_LAUNCHER);
		if (fds[WATCH_SIGNALS].revents)
			take_signal(life);
		if (fds[WATCH_CONTAINER].revents)
			TRY(take_container_reply(life, error));
		if (life->has_run)
			serve(life, fds[WATCH_CONTROL].revents);
	}
	return 0;
}

/* The end. */

static char *describe_end(struct life *life, int result, const struct error *error)
{
	const struct limits *limits = &life->spec->rules.limits;

	if (result < 0)
		return string_copy(error->message);
	if (result == EXIT_TIMEOUT)
		return string_format("it timed out after %s (--timeout)",
				     format_duration(limits->timeout).text);
	if (result == EXIT_SIGNAL_BASE + SIGKILL)
		return string_format("it printed more than %s (--max-output)",
				     format_size(limits->max_output).text);
	if (result == 0 && life->reason)
		return TAKE(life->reason);
	return string_format("it has failed; see 'sentry logs %s'", life->state->name);
}

static void record_end(struct life *life, int result, long change_count, struct error *error)
{
	struct named_state *state = life->state;

	state->reason = describe_end(life, result, error);
	if (!life->is_suspending)
		state->status = change_count < 0 ? NAMED_LOST : NAMED_ENDED;
	state->change_count = change_count;
	/* The state must not promise changes that a loss of power could still take. */
	if (change_count > 0) {
		AUTO(fd) int changes = open(state->changes, O_RDONLY | O_CLOEXEC);

		syncfs(changes);
	}
	/* A suspended one keeps its checkpoint, since its snapshot goes when it wakes. */
	if (named_state_save(state, error) < 0)
		log_message("%s", error->message);
	else if (state->status == NAMED_ENDED)
		checkpoint_remove(state->path);

	/* A limit has been explained to the commands already, and gives them its status. */
	bool by_limit = result > 0 && result != EXIT_OWN_ERROR;
	error_set(error, -ESRCH, "the sandbox %s has ended: %s", state->name, state->reason);
	control_socket_tell_attached(&life->control,
				     reply_for(REPLY_ENDED, by_limit ? result : -ESRCH, error));
}

static void close_log(struct life *life)
{
	fd_drop(&life->log);
	close(STDERR_FILENO);
	named_log_finish();
}

void named_live(struct named_state *state, struct sandbox_spec *spec, struct snapshot *snapshot,
		int creator)
{
	struct life life = {state,
			    spec,
			    .log = -1,
			    .container = -1,
			    .creator = creator,
			    .snapshot = snapshot,
			    .idle = {spec->rules.idle_timeout ?: DEFAULT_IDLE_TIMEOUT}};
	struct sandbox_summary summary;
	struct error error;

	setsid();

	int result = launcher_create(spec, &life.launcher, &error);
	if (result == 0)
		result = start(&life, &error);
	if (result == 0)
		result = attend(&life, &error);
	launcher_stop(life.launcher);
	if (result == 0)
		result = launcher_outcome(life.launcher, &error);
	result = launcher_finish(life.launcher, result, &summary, &error);

	if (life.has_run) {
		record_end(&life, result, summary.change_count, &error);
		close_log(&life);
		_exit(0);
	}
	if (result >= 0)
		result = error_set(&error, -ESRCH, "the sandbox %s ended before it was ready",
				   state->name);
	/* Its creator may try again, and a sandbox that could not be woken is still suspended. */
	if (!spec->snapshot)
		named_state_remove(state, &(struct error){0});
	reply_send(creator, reply_for(REPLY_DONE, result, &error), NULL);
	_exit(EXIT_OWN_ERROR);
}
