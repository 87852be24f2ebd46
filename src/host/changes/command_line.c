#include "host/changes/command_line.h"

#include <unistd.h>

#include "base/path_text.h"
#include "host/changes/protection.h"
#include "host/changes/snapshot_save.h"
#include "host/held/held.h"
#include "host/sandbox/named/snapshot_files.h"
#include "host/sandbox/named/state.h"
#include "host/sandbox/named/suspension.h"
#include "host/snapshot/open.h"

int command_line_add_path(struct string_list *paths, const char *path, struct error *error)
{
	AUTO(string) char *here = getcwd(NULL, 0);

	if (!*path)
		return error_set(error, -EINVAL, "a path may not be empty");
	if (!here && path[0] != '/')
		return error_from_errno(error, "%s", path);
	string_list_add(paths, path_normalized(here ?: "/", path));
	return 0;
}

int command_line_read(struct command_line *line, const char *command,
		      const struct arguments *arguments, struct error *error)
{
	char *const *word = arguments->operands;

	line->is_for_held = arguments_switch(arguments, "held");
	line->sandbox = arguments_value(arguments, "sandbox");
	if (line->is_for_held && line->sandbox)
		return error_set(error, -EINVAL, "give --held or --sandbox, and not both");
	if (!line->is_for_held && !line->sandbox && !(line->directory = *word++))
		return error_set(
			error, -EINVAL,
			"no directory of changes, and no --sandbox; see 'sentry %s --help'",
			command);
	line->is_snapshot = line->directory && is_snapshot(line->directory);
	for (; *word; word++)
		TRY(command_line_add_path(&line->paths, *word, error));
	return 0;
}

bool change_set_covers(const struct change_set *set, const char *path)
{
	for (size_t i = 0; i < set->count; i++) {
		if (path_is_within(set->changes[i].path, path))
			return true;
	}
	return false;
}

static int load_saved(const char *directory, struct change_set *set, struct error *error)
{
	TRY(change_set_load(directory, set, error));
	change_set_mark_protected(set);
	return 0;
}

static int load_from_sandbox(const char *name, bool to_apply, struct live_changes *live,
			     struct change_set *set, struct error *error)
{
	AUTO(named_state) struct named_state state = {0};

	TRY(named_wake(name, error));
	TRY(named_state_find(name, &state, error));
	TRY(named_state_read(&state, error));
	if (state.status == NAMED_ENDED)
		return state.changes ? load_saved(state.changes, set, error) : 0;

	int result = live_changes_save(live, state.path, to_apply, error);
	TRY(named_state_explain(&state, result, error));
	/* We have judged these a moment ago, by the flags with which the sandbox was made. */
	return change_set_load(live->directory, set, error);
}

static int load_from_snapshot(const char *snapshot, struct live_changes *live,
			      struct change_set *set, struct error *error)
{
	AUTO(string) char *save = snapshot_save_find(snapshot);
	const char *sandbox;

	if (save)
		return load_saved(save, set, error);
	TRY(snapshot_files_open(snapshot, NEEDS_CHANGED_MOUNTS, &sandbox, error));
	/* Nothing runs in that sandbox, so it need not hear of an apply. */
	return load_from_sandbox(sandbox, false, live, set, error);
}

int command_line_load(const struct command_line *line, bool to_apply, struct live_changes *live,
		      struct change_set *set, struct error *error)
{
	if (line->is_for_held)
		return held_load(set, error);
	if (line->sandbox)
		return load_from_sandbox(line->sandbox, to_apply, live, set, error);
	if (line->is_snapshot)
		return load_from_snapshot(line->directory, live, set, error);
	return load_saved(line->directory, set, error);
}
