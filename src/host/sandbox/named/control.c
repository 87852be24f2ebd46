#include "host/sandbox/named/control.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/host_fd.h"
#include "host/changes/live.h"
#include "host/sandbox/client.h"
#include "host/sandbox/named/state.h"
#include "host/sandbox/named/suspension.h"
#include "wire/settings.h"

/* How long `rm --force` lets a launcher take to answer, before it kills it. */
#define FORCE_PATIENCE_SECONDS 5

static int tell_sentry(int link, bool paused, struct error *error)
{
	AUTO(fd) int sentry = TRY(sandbox_connect_through(link, error));

	return sandbox_call(sentry,
			    request_for(paused ? REQUEST_PAUSE : REQUEST_RESUME, MAIN_CONTAINER),
			    NULL, error);
}

static int set_paused(struct named_state *state, bool paused, struct error *error)
{
	AUTO(fd) int link = TRY(sandbox_dial(state->path, CONTROL_SOCKET, error));

	TRY(tell_sentry(link, paused, error));

	int result = sandbox_call(link, request_for(REQUEST_SETTLE, ""), NULL, error);
	/* If the launcher cannot record it, as on a full disk, go back to what is recorded. */
	if (result < 0 && named_state_read(state, &(struct error){0}) == 0)
		tell_sentry(link, state->status == NAMED_PAUSED, &(struct error){0});
	return result;
}

int named_set_paused(const char *name, bool paused, struct error *error)
{
	AUTO(named_state) struct named_state state = {0};

	if (!paused)
		TRY(named_wake(name, error));
	TRY(named_state_find(name, &state, error));
	return named_state_explain(&state, set_paused(&state, paused, error), error);
}

static int allow(const struct named_state *state, const struct string_list *settings,
		 struct error *error)
{
	AUTO(fd) int link = TRY(sandbox_dial(state->path, CONTROL_SOCKET, error));
	AUTO(parcel) struct parcel request = {0};
	AUTO(parcel) struct parcel answer = {0};
	int sentry = -1;

	widening_carry(&request, &(struct widening){*settings, -1});
	int result = request_send(link, request_for(REQUEST_ALLOW, ""), &request);
	if (result < 0 && result != -EPIPE)
		return error_set(error, result, "cannot reach the sandbox: %s", errno_text(result));
	TRY(sandbox_await_reply(link, &answer, error));
	carry_fd(&answer, &sentry);
	return sandbox_await_reply(sentry, NULL, error);
}

int named_allow(const char *name, const struct string_list *settings, struct error *error)
{
	AUTO(named_state) struct named_state state = {0};

	TRY(named_wake(name, error));
	TRY(named_state_find(name, &state, error));
	return named_state_explain(&state, allow(&state, settings, error), error);
}

static int check_running_changes(const struct named_state *state, struct error *error)
{
	const char *name = state->name;
	int result =
		state->changes_were_asked_for ? 0 : (int)live_changes_count(state->path, error);

	if (result > 0)
		return error_set(error, -EBUSY,
				 "%s has unapplied changes; see them with 'sentry diff --sandbox "
				 "%s', keep them "
				 "with 'sentry apply --sandbox %s', or drop them with 'sentry rm "
				 "--force %s'",
				 name, name, name, name);
	/* Whatever cannot be asked saves its changes as it ends, and they are looked at then. */
	return result == -ESRCH || result == -EPROTO ? 0 : result;
}

static int check_saved_changes(const struct named_state *state, struct error *error)
{
	AUTO(string) char *end = named_state_describe_end(state);

	if (!named_state_holds_changes(state))
		return 0;
	return error_set(error, -EBUSY,
			 "%s has ended: %s. Keep them with 'sentry apply %s', or drop them with "
			 "'sentry rm --force %s'",
			 state->name, end, state->changes, state->name);
}

static int ask_to_end(const struct named_state *state, bool force, struct error *error)
{
	static const struct timeval patience = {FORCE_PATIENCE_SECONDS};
	AUTO(fd) int link = TRY(sandbox_dial(state->path, CONTROL_SOCKET, error));

	if (force)
		setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	return sandbox_call(link, request_for(force ? REQUEST_REMOVE_BY_FORCE : REQUEST_REMOVE, ""),
			    NULL, error);
}

/* For a launcher that is still starting, is stopped, or is of another version. */
static void signal_to_end(const struct named_state *state, bool force)
{
	AUTO(fd) int launcher = host_process_open(state->launcher);
	bool may_lose_changes = force && !state->changes_were_asked_for;

	if (launcher < 0)
		return;
	syscall(SYS_pidfd_send_signal, launcher, may_lose_changes ? SIGKILL : SIGTERM, NULL, 0);
	syscall(SYS_pidfd_send_signal, launcher, SIGCONT, NULL, 0);
}

static int end_and_lock(struct named_state *state, bool force, struct error *error)
{
	struct timespec pause = nanos_to_timespec(10 * MILLISECOND);
	int result;

	/* A sandbox that is starting has no launcher to tell at first. */
	while ((result = named_state_lock(state, false, error)) == -EAGAIN) {
		fd_drop(&state->lock);
		TRY(named_state_read(state, error));
		if (state->status < NAMED_ENDED && state->launcher.pid)
			break;
		/* Its state is damaged, and it will not end unless it is asked to. */
		if (state->was_killed && named_state_has_launcher(state))
			break;
		nanosleep(&pause, NULL);
	}
	if (result != -EAGAIN)
		return result;
	if (!force)
		TRY(check_running_changes(state, error));
	if (ask_to_end(state, force, error) < 0)
		signal_to_end(state, force);
	return named_state_lock(state, true, error);
}

int named_remove(const char *name, bool force, struct error *error)
{
	AUTO(named_state) struct named_state state = {0};

	TRY(named_state_find(name, &state, error));
	/* Only a sandbox that runs can tell whether it has changes, or save them. */
	if (named_state_read(&state, error) == 0 && state.status == NAMED_SUSPENDED &&
	    state.changes && (!force || state.changes_were_asked_for)) {
		int woken = named_wake(name, error);

		if (woken < 0 && !force)
			return woken;
		if (woken < 0)
			log_message("%s could not be woken, so its changes are not saved", name);
	}

	int result = end_and_lock(&state, force, error);
	if (result == -ENOENT)
		return 0; /* another command has removed it meanwhile */
	TRY(result);
	result = named_state_read(&state, error);
	if (!force) {
		TRY(result);
		TRY(check_saved_changes(&state, error));
		if (state.status == NAMED_LOST && state.changes) {
			AUTO(string) char *end = named_state_describe_end(&state);

			log_message("%s had ended: %s", name, end);
		}
	}
	return named_state_remove(&state, error);
}
