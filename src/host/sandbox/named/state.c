#include "host/sandbox/named/state.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/host_fd.h"
#include "host/cgroup/cgroup.h"
#include "host/changes/change.h"
#include "host/changes/checkpoint.h"
#include "host/state/files.h"
#include "host/state/home.h"
#include "host/state/listing.h"
#include "host/state/path_json.h"

#define STATE_VERSION 1
#define SANDBOXES "sandboxes"
#define STATE_FILE "state.json"
#define LOCK_FILE "lock"
#define MAX_NAME 64
#define EXIT_PATIENCE (5 * SECOND)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

/* Offsets in the lock file. */
enum {
	DIRECTORY_LOCK,
	LAUNCHER_LOCK,
};

static const char *const status_texts[] = {
	[NAMED_STARTING] = "starting",	   [NAMED_RUNNING] = "running",
	[NAMED_PAUSED] = "paused",	   [NAMED_ENDED] = "ended",
	[NAMED_SUSPENDED] = "suspended",   [NAMED_LOST] = "lost",
	[NAMED_INCOMPLETE] = "incomplete",
};

const char *named_status_text(enum named_status status)
{
	return status_texts[status];
}

static bool is_name(const char *name)
{
	return isalnum((unsigned char)name[0]) && strlen(name) <= MAX_NAME &&
	       !name[strspn(name, NAME_CHARACTERS)];
}

int named_check_name(const char *name, struct error *error)
{
	if (is_name(name))
		return 0;
	return error_set(error, -EINVAL,
			 "\"%.200s\" cannot name a sandbox: use up to %d letters, digits and _.- "
			 "and start with a letter or a digit",
			 name, MAX_NAME);
}

int named_list(struct string_list *names, struct error *error)
{
	AUTO(string) char *path = NULL;
	AUTO(string_list) struct string_list all = {0};

	TRY(state_home_find(SANDBOXES, &path, error));

	int result = listing_read_sorted(AT_FDCWD, path, alphasort, &all);
	if (result < 0 && result != -ENOENT)
		return error_set(error, result, "cannot list %s: %s", path, errno_text(result));
	for (size_t i = 0; i < all.count; i++) {
		if (is_name(all.items[i]))
			string_list_add(names, string_copy(all.items[i]));
	}
	return 0;
}

/* The directory and its locks. */

static int no_such_sandbox(const struct named_state *state, struct error *error)
{
	return error_set(error, -ENOENT, "there is no sandbox named %s; 'sentry ls' lists them",
			 state->name);
}

int named_state_find(const char *name, struct named_state *state, struct error *error)
{
	AUTO(string) char *sandboxes = NULL;
	struct stat status;

	TRY(named_check_name(name, error));
	TRY(state_home_find(SANDBOXES, &sandboxes, error));
	*state = (struct named_state){string_copy(name), string_format("%s/%s", sandboxes, name),
				      .lock = -1};
	state->directory = open(state->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (state->directory < 0 || fstat(state->directory, &status) < 0)
		return errno == ENOENT ? no_such_sandbox(state, error)
				       : error_from_errno(error, "cannot open %s", state->path);
	/* Its socket would be given our streams, and its state could name any process. */
	if (status.st_uid != geteuid())
		return error_set(error, -EACCES, "the sandbox %s belongs to another user", name);
	return 0;
}

static int set_lock(int file, int command, int offset)
{
	struct flock range = {F_WRLCK, SEEK_SET, offset, 1};

	return fcntl(file, command, &range);
}

static bool is_locked(const struct named_state *state, int offset)
{
	AUTO(fd) int file = openat(state->directory, LOCK_FILE, O_RDONLY | O_CLOEXEC);
	struct flock range = {F_WRLCK, SEEK_SET, offset, 1};

	return file >= 0 && fcntl(file, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

bool named_state_has_launcher(const struct named_state *state)
{
	return is_locked(state, LAUNCHER_LOCK);
}

int named_state_lock(struct named_state *state, bool waits, struct error *error)
{
	struct stat status = {0};

	/* A file that its last holder has unlinked locks nothing. */
	while (status.st_nlink == 0) {
		fd_drop(&state->lock);
		state->lock =
			openat(state->directory, LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
		if (state->lock < 0 && errno == ENOENT)
			return no_such_sandbox(state, error);
		if (state->lock < 0 || fchmod(state->lock, 0600) < 0 ||
		    set_lock(state->lock, waits ? F_OFD_SETLKW : F_OFD_SETLK, DIRECTORY_LOCK) < 0 ||
		    fstat(state->lock, &status) < 0)
			return error_from_errno(error, "cannot lock %s/" LOCK_FILE, state->path);
	}
	return 0;
}

/* The state goes first, so that it never speaks of files that are half gone. */
static int empty_directory(const struct named_state *state, struct error *error)
{
	/* A launcher that was killed has left its group. */
	if (state->cgroup)
		TRY(cgroup_remove(&(struct cgroup){CGROUP_ROOT, state->cgroup, .v2 = true}, error));
	unlinkat(state->directory, STATE_FILE, 0);

	int result = remove_contents(state->directory, LOCK_FILE);
	if (result < 0)
		return error_set(error, result, "cannot empty %s: %s", state->path,
				 errno_text(result));
	return 0;
}

int named_state_remove(const struct named_state *state, struct error *error)
{
	TRY(empty_directory(state, error));
	unlinkat(state->directory, LOCK_FILE, 0);
	/* A `create` may have taken the name again at once. */
	if (rmdir(state->path) < 0 && errno != ENOTEMPTY && errno != ENOENT)
		return error_from_errno(error, "cannot remove %s", state->path);
	return 0;
}

/* A launcher records its end a moment before it exits, and holds its locks until then. */
static int lock_unless_in_use(struct named_state *state, struct error *error)
{
	struct timespec pause = nanos_to_timespec(10 * MILLISECOND);
	nanos deadline = clock_now() + EXIT_PATIENCE;
	int result;

	while ((result = named_state_lock(state, false, error)) == -EAGAIN &&
	       clock_now() < deadline && named_state_read(state, error) == 0 &&
	       state->status == NAMED_ENDED)
		nanosleep(&pause, NULL);
	return result;
}

static int claim_directory(const char *name, struct named_state *state, struct error *error)
{
	AUTO(string) char *sandboxes = NULL;

	TRY(state_home_make(SANDBOXES, &sandboxes, error));

	AUTO(string) char *path = string_format("%s/%s", sandboxes, name);
	for (;;) {
		if (mkdir(path, 0700) == 0)
			chmod(path, 0700); /* whatever the umask */
		else if (errno != EEXIST)
			return error_from_errno(error, "cannot make %s", path);

		int result = named_state_find(name, state, error);
		if (result == 0)
			result = lock_unless_in_use(state, error);
		if (result == -ENOSPC || result == -EDQUOT)
			rmdir(path);
		/* An `rm` may have been just ahead of us. */
		if (result != -ENOENT)
			return result;
		named_state_cleanup(state);
	}
}

int named_state_create(const char *name, struct named_state *state, struct error *error)
{
	int result = claim_directory(name, state, error);

	if (result == -EAGAIN)
		return error_set(error, -EEXIST,
				 "a sandbox named %s exists; use another name, or remove it with "
				 "'sentry rm %s'",
				 name, name);
	TRY(result);
	TRY(named_state_read(state, error));
	if (state->status == NAMED_LOST || state->status == NAMED_SUSPENDED ||
	    named_state_holds_changes(state)) {
		AUTO(string) char *end = named_state_describe_end(state);

		return error_set(error, -EEXIST,
				 "a sandbox named %s is still listed: %s. Use another name, or "
				 "remove it with 'sentry rm %s'",
				 name, end, name);
	}
	TRY(empty_directory(state, error));
	TRY(named_state_read(state, error));
	return named_state_lock_for_launcher(state, error);
}

int named_state_lock_for_launcher(const struct named_state *state, struct error *error)
{
	if (set_lock(state->lock, F_OFD_SETLK, LAUNCHER_LOCK) < 0)
		return error_from_errno(error, "cannot lock %s/" LOCK_FILE, state->path);
	return 0;
}

/* state.json. */

static void forget_contents(struct named_state *state)
{
	free(state->cgroup);
	free(state->created);
	free(state->working_directory);
	free(state->changes);
	free(state->reason);
	*state = (struct named_state){state->name, state->path, state->directory, state->lock};
}

void named_state_cleanup(struct named_state *state)
{
	if (!state->name)
		return;
	forget_contents(state);
	free(state->name);
	free(state->path);
	fd_cleanup(&state->directory);
	fd_cleanup(&state->lock);
	*state = (struct named_state){0};
}

int named_state_save(const struct named_state *state, struct error *error)
{
	/* clang-format off */
	AUTO(json) json_t *root = json_pack("{si ss si sI so? ss so? so? sb so? sI}",
		"version", STATE_VERSION,
		"status", status_texts[state->status],
		"launcher", state->launcher.pid,
		"launcher_start", (json_int_t)state->launcher.start_time,
		"cgroup", path_to_json(state->cgroup),
		"created", state->created,
		"directory", path_to_json(state->working_directory),
		"changes", path_to_json(state->changes),
		"changes_were_asked_for", state->changes_were_asked_for,
		"reason", path_to_json(state->reason),
		"change_count", (json_int_t)state->change_count);
	/* clang-format on */
	int result = write_json_atomically(state->directory, STATE_FILE, root);

	if (result < 0)
		return error_set(error, result, "cannot write %s/" STATE_FILE ": %s", state->path,
				 errno_text(result));
	return 0;
}

static void take_contents(const json_t *root, struct named_state *state)
{
	const char *status = json_string_value(json_object_get(root, "status")) ?: "";

	state->status = NAMED_LOST;
	for (enum named_status known = 0; known < NAMED_LOST; known++) {
		if (strcmp(status, status_texts[known]) == 0)
			state->status = known;
	}
	state->launcher.pid = (pid_t)json_integer_value(json_object_get(root, "launcher"));
	state->launcher.start_time = json_integer_value(json_object_get(root, "launcher_start"));
	state->cgroup = path_from_json(json_object_get(root, "cgroup"));
	state->created = path_from_json(json_object_get(root, "created"));
	state->working_directory = path_from_json(json_object_get(root, "directory"));
	state->changes = path_from_json(json_object_get(root, "changes"));
	state->changes_were_asked_for =
		json_is_true(json_object_get(root, "changes_were_asked_for"));
	state->reason = path_from_json(json_object_get(root, "reason"));
	state->change_count = json_integer_value(json_object_get(root, "change_count"));
}

/* One that had no chance to save counts as having ended with those changes. */
static void fall_back_on_checkpoint(struct named_state *state)
{
	long count;
	char *checkpoint = checkpoint_find(state->path, &count);

	if (!checkpoint)
		return;

	AUTO(string) char *reason = state->reason;
	state->reason =
		string_format("%s, so what changed after its last finished command was lost",
			      reason ?: "it was killed");
	free(state->changes);
	state->changes = checkpoint;
	state->changes_were_asked_for = false;
	state->change_count = count;
	state->status = NAMED_ENDED;
}

int named_state_read(struct named_state *state, struct error *error)
{
	/* In this order, a launcher that ends in between has written its last state. */
	bool has_launcher = named_state_has_launcher(state);
	AUTO(fd) int file = openat(state->directory, STATE_FILE, O_RDONLY | O_CLOEXEC);
	AUTO(json) json_t *root = NULL;

	if (file < 0 && errno != ENOENT)
		return error_from_errno(error, "cannot read %s/" STATE_FILE, state->path);
	forget_contents(state);
	/* One that cannot be read was cut off by a loss of power, and counts as lost. */
	if (file >= 0 && json_read_fd(file, STATE_FILE, &root, error) == 0 &&
	    json_check_version(root, STATE_VERSION, error) < 0)
		return error_prefix(error, -ENOTSUP, "%s/" STATE_FILE ": ", state->path);
	if (file >= 0)
		take_contents(root, state);
	if ((has_launcher && state->status != NAMED_LOST) || state->status == NAMED_ENDED ||
	    state->status == NAMED_SUSPENDED)
		return 0;
	if (state->status != NAMED_STARTING)
		state->status = NAMED_LOST;
	else if (state->lock >= 0 || !(is_locked(state, DIRECTORY_LOCK)))
		state->status = NAMED_INCOMPLETE;
	state->was_killed = state->status == NAMED_LOST;
	if (state->was_killed)
		fall_back_on_checkpoint(state);
	return 0;
}

/* Words for the user. */

bool named_state_holds_changes(const struct named_state *state)
{
	return state->status == NAMED_ENDED && state->change_count > 0 &&
	       !state->changes_were_asked_for && !changes_were_applied(state->changes);
}

char *named_state_describe_end(const struct named_state *state)
{
	const char *reason = state->reason ?: "it was killed, or the host restarted";

	if (state->status == NAMED_SUSPENDED)
		return string_copy("it is suspended");
	if (state->status == NAMED_INCOMPLETE)
		return string_copy("its creation or removal was cut short");
	if (state->status == NAMED_LOST && state->changes)
		return string_format("%s; any unapplied changes were lost", reason);
	if (state->change_count <= 0 || changes_were_applied(state->changes))
		return string_copy(reason);
	return string_format("%s; %ld unapplied %s saved in %s", reason, state->change_count,
			     state->change_count == 1 ? "change is" : "changes are",
			     state->changes);
}

int named_state_explain(struct named_state *state, int result, struct error *error)
{
	if (result != -ESRCH || named_state_read(state, error) < 0)
		return result;
	if (state->status == NAMED_STARTING)
		return error_set(error, result, "the sandbox %s is still starting", state->name);
	if (state->status == NAMED_SUSPENDED)
		return error_set(error, result,
				 "the sandbox %s is suspended; wake it with 'sentry resume %s'",
				 state->name, state->name);
	if (state->status < NAMED_ENDED)
		return error_set(error, result, "the sandbox %s is ending", state->name);

	AUTO(string) char *end = named_state_describe_end(state);
	return error_set(error, result, "the sandbox %s has ended: %s", state->name, end);
}
