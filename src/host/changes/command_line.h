/* What the command lines of `sentry diff` and `sentry apply` share. */
#pragma once

#include "host/changes/live.h"
#include "host/cli/command.h"

struct command_line {
	/* The changes are the held writes, those of a sandbox, or those in a directory. */
	bool is_for_held;
	const char *sandbox;
	const char *directory;	  /* the first argument that is no option */
	struct string_list paths; /* the others, as command_line_add_path() makes them */
	bool is_snapshot;	  /* of the directory */
};

/* Takes the operands, and the flag that says whose changes are meant. */
int command_line_read(struct command_line *line, const char *command,
		      const struct arguments *arguments, struct error *error);
/* A path is as `sentry diff` shows it, so it is made absolute, and not resolved. */
int command_line_add_path(struct string_list *paths, const char *path, struct error *error);
/* Whether a change is at or beneath the path. */
bool change_set_covers(const struct change_set *set, const char *path);

/*
 * Loads the changes that the command line names, with all that is protected marked. Those of a
 * sandbox that runs are saved in `live` first, as live_changes_save() does.
 */
int command_line_load(const struct command_line *line, bool to_apply, struct live_changes *live,
		      struct change_set *set, struct error *error);
