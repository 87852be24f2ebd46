#include "host/sandbox/named/snapshots.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/host_fd.h"
#include "host/changes/scratch.h"
#include "host/images/store.h"
#include "host/options/defaults.h"
#include "host/sandbox/client.h"
#include "host/sandbox/named/create.h"
#include "host/sandbox/named/suspension.h"
#include "host/snapshot/restrictions.h"
#include "host/snapshot/take.h"
#include "host/spec/stored.h"

static int find_awake(const char *name, struct named_state *state, struct stored_spec *stored,
		      struct error *error)
{
	TRY(named_wake(name, error));
	TRY(named_state_find(name, state, error));
	return spec_load(state->directory, stored, error);
}

static int take(struct named_state *state, const struct sandbox_spec *spec, const char *path,
		struct error *error)
{
	int result = snapshot_take(
		&(struct snapshot_order){state->path, MAIN_CONTAINER, spec, path}, error);

	if (result < 0 && result != -ESRCH)
		return error_prefix(error, result, "cannot save %s: ", state->name);
	return named_state_explain(state, result, error);
}

int named_snapshot(const char *name, const char *path, struct error *error)
{
	AUTO(named_state) struct named_state state = {0};
	AUTO(stored_spec) struct stored_spec stored = {0};

	TRY(find_awake(name, &state, &stored, error));
	return take(&state, stored.spec, path, error);
}

/* A snapshot may not make us fetch anything, so an image that is not stored must be asked for. */
static void adopt_image(const struct snapshot *snapshot, struct run_options *options)
{
	AUTO(stored_image) struct stored_image image = {0};
	const char *name = needs_image(snapshot->manifest);
	struct reference reference;
	struct error error;

	if (name && !options->image && !options->rootfs &&
	    reference_parse(name, &reference, &error) == 0 &&
	    image_open(&reference, &image, &error) == 0)
		options->image = string_copy(name);
}

int named_restore(const char *name, struct run_options *options, const char *path,
		  const struct restore_choices *choices, struct error *error)
{
	AUTO(snapshot) struct snapshot snapshot = {0};
	AUTO(spec) struct sandbox_spec spec = {0};

	TRY(snapshot_open(path, choices->verify, &snapshot, error));
	snapshot.source.kind = choices->files_only ? RESTORE_FILES : RESTORE_COPY;
	adopt_image(&snapshot, options);
	TRY(restrictions_inherit(snapshot.manifest, options, error));
	TRY(named_options_to_spec(options, &spec, error));

	int result = needs_check(snapshot.manifest, &spec,
				 choices->files_only ? choices->needs : NEEDS_ALL, error)
			     ?: named_create_from(name, &spec, &snapshot, error);
	if (result < 0 && result != -EEXIST)
		return error_prefix(error, result, "cannot restore %.200s: ", path);
	return result;
}

/* Forks. */

static void give_own_file(char **path, const char *name)
{
	if (*path)
		*path = string_format("%s.%s", *path, name);
}

/* In a child, which may change the spec. */
static int start_copy(const char *name, struct sandbox_spec *spec, struct snapshot *snapshot,
		      struct error *error)
{
	struct string_list inherited = {0};

	for (size_t i = 0; i < spec->egress.count; i++) {
		if (!flag_publishes(spec->egress.items[i]))
			string_list_add(&inherited, spec->egress.items[i]);
	}
	spec->egress = inherited;
	spec->rules.time_used = 0;
	spec->rules.output_used = 0;
	spec->rules.own_held_writes = (struct string_list){0};
	give_own_file(&spec->rules.audit, name);
	give_own_file(&spec->rules.report, name);
	give_own_file(&spec->rules.changes, name);
	give_own_file(&spec->pcap, name);
	return named_create_from(name, spec, snapshot, error);
}

/* A launcher keeps its creator's locks, so each copy has a creator of its own. They work at once.
 */
static int start_copies(char *const *names, size_t count, struct sandbox_spec *spec,
			struct snapshot *snapshot, struct fork_outcome *outcomes,
			struct error *error)
{
	size_t size = count * sizeof(*outcomes);
	struct fork_outcome *shared =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED)
		return error_from_errno(error, "cannot start the copies");

	pid_t *creators = must_have(calloc(count, sizeof(*creators)));
	signal(SIGCHLD, SIG_DFL);
	for (size_t i = 0; i < count; i++) {
		shared[i].result = error_set(&shared[i].error, -ECHILD,
					     "the process that was to start it has died");
		creators[i] = fork();
		if (creators[i] < 0)
			shared[i].result =
				error_from_errno(&shared[i].error, "cannot start a process");
		if (creators[i] == 0) {
			shared[i].result = start_copy(names[i], spec, snapshot, &shared[i].error);
			_exit(0);
		}
	}
	for (size_t i = 0; i < count; i++) {
		if (creators[i] > 0)
			waitpid(creators[i], NULL, 0);
		outcomes[i] = shared[i];
	}
	free(creators);
	munmap(shared, size);
	return 0;
}

int named_fork(const char *name, char *const *names, size_t count,
	       const struct restore_choices *choices, struct fork_outcome *outcomes,
	       struct error *error)
{
	AUTO(named_state) struct named_state state = {0};
	AUTO(stored_spec) struct stored_spec stored = {0};
	AUTO(snapshot) struct snapshot snapshot = {0};

	for (size_t i = 0; i < count; i++)
		TRY(named_check_name(names[i], error));
	TRY(find_awake(name, &state, &stored, error));
	TRY(refuse_writable_mounts(name, stored.spec, choices, error));
	if (stored.spec->netns)
		return error_set(error, -EINVAL,
				 "%s has the network of --netns, which a copy cannot share; use "
				 "'sentry snapshot', and give the copy its own",
				 name);

	AUTO(string) char *prefix = string_format("%s/fork-", state.path);
	AUTO(scratch) char *scratch = NULL;
	AUTO(fd) int lock = scratch_create_locked(prefix, &scratch);
	if (lock < 0)
		return error_set(error, lock, "cannot make a directory in %s: %s", state.path,
				 errno_text(lock));
	/* Without FD_CLOEXEC, each copy's launcher closes it as one of its caller's. */
	fcntl(lock, F_SETFD, 0);

	AUTO(string) char *path = string_format("%s/snapshot", scratch);
	TRY(take(&state, NULL, path, error));
	TRY(snapshot_open(path, false, &snapshot, error));
	snapshot.source.kind = RESTORE_COPY;
	return start_copies(names, count, stored.spec, &snapshot, outcomes, error);
}
