#include "host/sandbox/named/create.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/host_fd.h"
#include "host/changes/save.h"
#include "host/sandbox/client.h"
#include "host/sandbox/named/life.h"
#include "host/snapshot/files.h"
#include "host/spec/stored.h"
#include "host/streams/closed_streams.h"
#include "host/text/timestamp.h"

/* Changes are always saved at the end, so that none is dropped unseen. */
static void describe(struct named_state *state, struct sandbox_spec *spec)
{
	spec->name = state->name;
	spec->authority = string_format("%s/" AUTHORITY_FILE, state->path);
	state->changes_were_asked_for = spec->rules.changes != NULL;
	if (!spec->rules.changes && changes_can_be_saved(spec))
		spec->rules.changes = string_format("%s/" CHANGES_DIRECTORY, state->path);
	free(state->changes);
	state->changes = spec->rules.changes ? string_copy(spec->rules.changes) : NULL;
}

static int start_launcher(struct named_state *state, struct sandbox_spec *spec,
			  struct snapshot *snapshot, struct error *error)
{
	struct reply reply;
	int ends[2];

	TRY(channel_open(ends, error));

	AUTO(fd) int ours = ends[0], its = ends[1];
	signal(SIGCHLD, SIG_DFL);
	pid_t launcher = fork();
	if (launcher < 0)
		return error_from_errno(error, "cannot start the sandbox's launcher");
	if (launcher == 0) {
		fd_drop(&ours);
		describe(state, spec);
		spec->snapshot = snapshot ? &snapshot->source : NULL;
		named_live(state, spec, snapshot, its);
	}
	fd_drop(&its);

	int result = reply_receive(ours, &reply, NULL);
	if (result == 0 && reply.result == 0)
		return 0;
	waitpid(launcher, NULL, 0);
	if (result < 0)
		return error_set(error, -ECHILD, "the launcher of %s died while it started",
				 state->name);
	*error = reply.error;
	return reply.result;
}

int named_launch(struct named_state *state, struct sandbox_spec *spec, struct snapshot *snapshot,
		 struct error *error)
{
	int result, attempts = 0;

	if (snapshot)
		snapshot_furnish(snapshot, state->directory);
	do
		result = start_launcher(state, spec, snapshot, error);
	while (restore_deserves_retry(result, error, &attempts));
	return result;
}

int named_create_from(const char *name, struct sandbox_spec *spec, struct snapshot *snapshot,
		      struct error *error)
{
	AUTO(named_state) struct named_state state = {0};

	closed_streams_fill();
	TRY(named_state_create(name, &state, error));
	state.status = NAMED_STARTING;
	state.created = timestamp_now();
	state.working_directory = string_copy(spec->directory);

	int result = spec_store(state.directory, spec, error)
			     ?: named_launch(&state, spec, snapshot, error);
	if (result < 0)
		named_state_remove(&state, &(struct error){0});
	return result;
}

int named_create(const char *name, struct sandbox_spec *spec, struct error *error)
{
	return named_create_from(name, spec, NULL, error);
}
