/* The tools that save the sandbox and go back. Its snapshots are in its directory, and end with it.
 */
#include <string.h>
#include <unistd.h>

#include "host/interpreter/interpreter.h"
#include "host/launch/apart.h"
#include "host/mcp/tools.h"
#include "host/sandbox/kept/saved.h"
#include "host/sandbox/named/suspension.h"
#include "host/state/listing.h"

#define MAX_SNAPSHOTS 8
#define MAX_NAME_LENGTH 64
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define NAME_PARAMETER                                                                             \
	{                                                                                          \
		"name", JSON_STRING, false, "Letters, digits, - and _. The default is \"last\"."   \
	}

static const char *name_of(const struct tool_use *use)
{
	return tool_text(use, "name") ?: "last";
}

static bool is_name(const char *name)
{
	return *name && strlen(name) <= MAX_NAME_LENGTH && !name[strspn(name, NAME_CHARACTERS)];
}

static int find_path(const struct tool_use *use, char **path)
{
	if (!is_name(name_of(use)))
		return error_set(use->error, -EINVAL, "name: use up to %d letters, digits, - and _",
				 MAX_NAME_LENGTH);
	*path = string_format("%s/snapshots/%s", use->visit.state.path, name_of(use));
	return 0;
}

/* Returns how many there are. */
static int list_names(const struct tool_use *use, struct text *names)
{
	AUTO(string_list) struct string_list all = {0};
	int count = 0;

	listing_read_sorted(use->visit.state.directory, "snapshots", alphasort, &all);
	for (size_t i = 0; i < all.count; i++) {
		if (is_name(all.items[i]))
			text_printf(names, "%s%s", count++ ? ", " : "", all.items[i]);
	}
	return count;
}

static int snapshot(struct tool_use *use)
{
	AUTO(json) json_t *about = json_object();
	AUTO(text) struct text names = {0};
	AUTO(string) char *path = NULL;

	TRY(find_path(use, &path));
	if (list_names(use, &names) >= MAX_SNAPSHOTS && access(path, F_OK) < 0)
		return error_set(use->error, -ENOSPC,
				 "there can be %d snapshots; replace one of %s", MAX_SNAPSHOTS,
				 text_string(&names));
	TRY(saved_make(&use->visit.state, path, about, use->error));
	text_printf(&use->text, "Saved as %s.", name_of(use));
	return 0;
}

const struct tool snapshot_tool = {
	"snapshot",
	"Saves the sandbox's files, processes and variables, for rollback. It replaces an earlier "
	"snapshot of that name.",
	snapshot,
	.parameters = {NAME_PARAMETER},
};

struct rewinding {
	const char *sandbox, *snapshot;
};

static int rewind_sandbox(const void *context, struct error *error)
{
	const struct rewinding *rewinding = context;

	return named_rollback(rewinding->sandbox, rewinding->snapshot, &(struct restore_choices){0},
			      error);
}

static int rollback(struct tool_use *use)
{
	AUTO(visit) struct visit restored = NO_VISIT;
	AUTO(text) struct text names = {0};
	AUTO(json) json_t *about = NULL;
	AUTO(string) char *path = NULL;

	TRY(find_path(use, &path));
	if (saved_read(path, &about, use->error) < 0)
		return error_set(use->error, -ENOENT,
				 "there is no snapshot named %s; there are: %s", name_of(use),
				 list_names(use, &names) ? text_string(&names) : "none");

	AUTO(string) char *saved = saved_snapshot(path);
	TRY(call_apart(rewind_sandbox, &(struct rewinding){use->sandbox, saved}, use->error));
	TRY(visit_begin(&restored, use->sandbox, use->error));
	TRY(kept_reclaim(&restored, json_object_get(about, "kept"), use->error));
	contexts_note_copy(&restored.state, NULL);
	text_printf(&use->text, "The sandbox is as it was at %s.", name_of(use));
	return 0;
}

const struct tool rollback_tool = {
	"rollback",
	"Takes the sandbox back to a snapshot. All that has happened in it since is lost.",
	rollback,
	.parameters = {NAME_PARAMETER},
};
