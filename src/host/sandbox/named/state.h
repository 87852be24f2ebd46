/*
 * What is remembered of a named sandbox, in the state directory's sandboxes/NAME:
 *
 *   state.json  only ever replaced whole
 *   lock        whoever changes the directory holds its first byte, and a launcher its second too
 *   control     the launcher's socket
 *   output.N    the log
 *   changes/    the changes that were saved when it ended
 *   checkpoint/ those as of its last finished command (host/changes/checkpoint.h)
 *   spec        its options (spec/stored.h)
 *   suspended/  its snapshot, while it is suspended
 *
 * The host drops a lock when its holder dies, so the status is true after any crash.
 */
#pragma once

#include "base/log.h"
#include "base/string_list.h"
#include "host/state/host_process.h"

#define CHANGES_DIRECTORY "changes"
#define SUSPENDED_DIRECTORY "suspended"

enum named_status {
	NAMED_STARTING,
	NAMED_RUNNING,
	NAMED_PAUSED,
	NAMED_ENDED,
	NAMED_SUSPENDED,  /* it has no process, and goes on from its snapshot when it is needed */
	NAMED_LOST,	  /* it ended with no chance to save its changes */
	NAMED_INCOMPLETE, /* a `create` or an `rm` was cut short; never stored */
};

struct named_state {
	char *name, *path; /* NULL in a zeroed one */
	int directory, lock;

	enum named_status status;
	struct host_process launcher;
	char *cgroup; /* the group that its launcher may have made, or NULL */
	char *created;
	char *working_directory;
	/* Where its changes are saved when it ends, and whether --changes named that place. */
	char *changes;
	bool changes_were_asked_for;
	/* Once it has ended. */
	char *reason;
	long change_count;
	bool was_killed; /* so it has no changes, or only those of its checkpoint; not stored */
};

int named_check_name(const char *name, struct error *error);
const char *named_status_text(enum named_status status);
/* The names, sorted. */
int named_list(struct string_list *names, struct error *error);

/* In all of these `state` starts zeroed; clean it up either way. */

/* Only finds its directory. -ENOENT if there is no such sandbox. */
int named_state_find(const char *name, struct named_state *state, struct error *error);
/* After that, or again later. -ENOTSUP for the state of a later release. */
int named_state_read(struct named_state *state, struct error *error);
/* Makes an empty directory for a launcher, and holds both its locks. -EEXIST if the name is taken.
 */
int named_state_create(const char *name, struct named_state *state, struct error *error);
void named_state_cleanup(struct named_state *state);
bool named_state_has_launcher(const struct named_state *state);

/* Takes the first lock. -EAGAIN if another has it and `waits` is false; -ENOENT if it is removed.
 */
int named_state_lock(struct named_state *state, bool waits, struct error *error);
/* These need that lock. */
int named_state_lock_for_launcher(const struct named_state *state, struct error *error);
int named_state_save(const struct named_state *state, struct error *error);
int named_state_remove(const struct named_state *state, struct error *error);

/* Whether the directory has changes that would be gone with it. */
bool named_state_holds_changes(const struct named_state *state);
/* For a sandbox that does not run: what became of it and of its changes. Free it. */
char *named_state_describe_end(const struct named_state *state);
/* Explains a failure to reach it, if that is -ESRCH. Returns `result`. */
int named_state_explain(struct named_state *state, int result, struct error *error);
