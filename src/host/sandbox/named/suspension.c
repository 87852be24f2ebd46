#include "host/sandbox/named/suspension.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/host_fd.h"
#include "host/changes/checkpoint.h"
#include "host/sandbox/client.h"
#include "host/sandbox/named/create.h"
#include "host/snapshot/take.h"
#include "host/spec/stored.h"
#include "host/state/files.h"
#include "host/streams/closed_streams.h"

#define TURN_FILE "turn"

static char *suspended_path(const struct named_state *state)
{
	return string_format("%s/" SUSPENDED_DIRECTORY, state->path);
}

/*
 * A command that was killed may have left a launcher that is still suspending the sandbox, or still
 * waking it. To wait for the lock of the latter would be to wait for the end of the sandbox.
 */
static int read_settled_state(struct named_state *state, struct error *error)
{
	struct timespec pause = nanos_to_timespec(10 * MILLISECOND);

	for (;; nanosleep(&pause, NULL)) {
		/* In this order, a launcher that ends in between has written its last state. */
		bool has_launcher = named_state_has_launcher(state);

		TRY(named_state_read(state, error));
		if (state->status != NAMED_SUSPENDED || !has_launcher)
			return 0;
	}
}

/*
 * One command at a time stops or starts a sandbox. The lock is the process's, so a launcher does
 * not inherit it. Returns the descriptor that holds it, and reads the state afresh.
 */
static int take_turn(const char *name, struct named_state *state, struct error *error)
{
	TRY(named_state_find(name, state, error));

	AUTO(fd) int turn = openat(state->directory, TURN_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (turn < 0 || fchmod(turn, 0600) < 0 || lockf(turn, F_LOCK, 0) < 0)
		return error_from_errno(error, "cannot lock %s/" TURN_FILE, state->path);
	TRY(read_settled_state(state, error));
	return fd_take(&turn);
}

/* Leaves the directory locked. */
static int save_and_end(struct named_state *state, const struct sandbox_spec *spec, bool durable,
			struct error *error)
{
	AUTO(string) char *path = suspended_path(state);
	AUTO(fd) int frozen = -1;

	if (state->status == NAMED_SUSPENDED)
		return named_state_lock(state, true, error);
	if (state->status >= NAMED_ENDED)
		return error_set(error, -ESRCH, "the sandbox %s has ended", state->name);
	remove_own_directory(path);
	TRY(snapshot_take(
		&(struct snapshot_order){state->path, MAIN_CONTAINER, spec, path, durable, &frozen},
		error));

	AUTO(fd) int link = TRY(sandbox_dial(state->path, CONTROL_SOCKET, error));
	TRY(sandbox_call(link, request_for(REQUEST_SUSPEND, ""), NULL, error));
	return named_state_lock(state, true, error);
}

int named_suspend(const char *name, struct error *error)
{
	AUTO(named_state) struct named_state state = {0};
	AUTO(stored_spec) struct stored_spec stored = {0};
	AUTO(fd) int turn = TRY(take_turn(name, &state, error));

	TRY(spec_load(state.directory, &stored, error));

	int result = save_and_end(&state, stored.spec, true, error);
	if (result < 0 && result != -ESRCH)
		return error_prefix(error, result, "cannot suspend %s: ", name);
	TRY(named_state_explain(&state, result, error));
	/* Its state and its options must outlast a loss of power too. */
	static const char *const files[] = {"state.json", "spec", "."};
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		AUTO(fd) int file = openat(state.directory, files[i], O_RDONLY | O_CLOEXEC);

		fsync(file);
	}
	return 0;
}

/* The directory is locked. */
static int launch(struct named_state *state, struct snapshot *snapshot, enum restore_kind kind,
		  struct error *error)
{
	AUTO(stored_spec) struct stored_spec stored = {0};

	closed_streams_fill();
	TRY(named_state_read(state, error));
	TRY(spec_load(state->directory, &stored, error));
	TRY(named_state_lock_for_launcher(state, error));
	free(TAKE(state->reason));
	snapshot->source.kind = kind;
	return named_launch(state, stored.spec, snapshot, error);
}

static int wake(struct named_state *state, struct error *error)
{
	AUTO(snapshot) struct snapshot snapshot = {0};
	AUTO(string) char *path = suspended_path(state);
	int result = snapshot_open(path, false, &snapshot, error)
			     ?: launch(state, &snapshot, RESTORE_SAME, error);

	if (result == 0)
		return 0;

	struct error cause = *error;
	return error_set(error, -EIO,
			 "cannot wake %s: %.600s. It stays suspended, and diff, apply and cp can "
			 "read its snapshot %s",
			 state->name, cause.message, path);
}

int named_wake(const char *name, struct error *error)
{
	AUTO(named_state) struct named_state state = {0};

	/* Every `exec` comes this way, so the usual answer is found quickly. */
	TRY(named_state_find(name, &state, error));
	if (faccessat(state.directory, SUSPENDED_DIRECTORY, F_OK, 0) < 0)
		return 0;
	named_state_cleanup(&state);

	AUTO(fd) int turn = TRY(take_turn(name, &state, error));
	if (state.status != NAMED_SUSPENDED)
		return 0;
	TRY(named_state_lock(&state, true, error));
	return wake(&state, error);
}

int refuse_writable_mounts(const char *name, const struct sandbox_spec *spec,
			   const struct restore_choices *choices, struct error *error)
{
	for (size_t i = 0; i < spec->view_count && !choices->shares_writable_mounts; i++) {
		if (spec->view[i].kind == VIEW_READ_WRITE)
			return error_set(
				error, -EPERM,
				"%s writes to the host's %.600s, and a snapshot does not hold "
				"those files; to go on with them as they are, add --share-rw",
				name, spec->view[i].source);
	}
	return 0;
}

int named_rollback(const char *name, const char *path, const struct restore_choices *choices,
		   struct error *error)
{
	AUTO(named_state) struct named_state state = {0};
	AUTO(stored_spec) struct stored_spec stored = {0};
	AUTO(snapshot) struct snapshot snapshot = {0};
	AUTO(fd) int turn = TRY(take_turn(name, &state, error));
	bool was_running = state.status < NAMED_ENDED;

	TRY(spec_load(state.directory, &stored, error));
	TRY(refuse_writable_mounts(name, stored.spec, choices, error));
	TRY(snapshot_open(path, choices->verify, &snapshot, error));
	if (needs_check(snapshot.manifest, stored.spec, NEEDS_ALL, error) < 0)
		return error_prefix(
			error, -EACCES,
			"cannot restore %.200s as %s, which would have to be created anew: ", path,
			name);

	/* Only a restore proves that a snapshot works, so the present is kept until then. */
	int result = save_and_end(&state, stored.spec, false, error);
	if (result < 0 && result != -ESRCH)
		return error_prefix(error, result,
				    "cannot roll %s back, since it must first be saved in case the "
				    "restore fails: ",
				    name);
	TRY(named_state_explain(&state, result, error));

	struct error next;

	result = launch(&state, &snapshot, RESTORE_COPY, error);
	/* Or a SIGKILL would bring back the changes that have just been undone. */
	if (result == 0 && checkpoint_update(state.path, &next) < 0)
		log_message("%s", next.message);
	if (result == 0)
		return 0;
	if (was_running && wake(&state, &next) < 0)
		log_message("%s", next.message);
	return error_prefix(error, result, "cannot restore %.200s: ", path);
}
