#include "host/sandbox/kept/inventory.h"

#include <limits.h>
#include <string.h>

#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/text.h"
#include "host/state/files.h"
#include "host/state/path_json.h"

/* False if it is no regular file. */
static bool add_file(const struct named_state *state, const char *name, json_t *files)
{
	AUTO(string) char *path = string_format(KEPT_DIRECTORY "/%s", name);
	AUTO(fd) int file = openat(state->directory, path, O_RDONLY | O_CLOEXEC);
	AUTO(text) struct text content = {0};

	if (file < 0 || host_read_all(file, PATH_MAX, &content) < 0)
		return false;
	json_object_set_new(files, name, path_to_json(text_string(&content)));
	return true;
}

/* False if it cannot be reclaimed. */
static bool add_command(const struct named_state *state, const char *name, json_t *commands)
{
	AUTO(kept) struct kept kept = NO_KEPT;
	const struct keeper_greeting *command = &kept.command;

	if (has_prefix(name, WATCHER_PREFIX))
		return false;
	if (kept_find(&kept, state, name, &(struct error){0}) < 0)
		return true;
	if (command->input_kind == INPUT_TERMINAL)
		return false;
	json_object_set_new(commands, name,
			    json_pack("{si sb sb sb ss}", "pid", command->pid, "has_pipe",
				      command->input_kind == INPUT_PIPE, "has_channel",
				      command->input_kind == INPUT_CHANNEL, "input_is_closed",
				      command->input < 0, "description", command->description));
	return true;
}

json_t *kept_inventory(const struct named_state *state, bool *is_whole)
{
	AUTO(string_list) struct string_list names = {0};
	json_t *files = json_object(), *commands = json_object();

	*is_whole = true;
	kept_list(state, "", &names);
	for (size_t i = 0; i < names.count; i++) {
		if (!add_file(state, names.items[i], files) &&
		    !add_command(state, names.items[i], commands))
			*is_whole = false;
	}
	return json_pack("{so so}", "files", files, "commands", commands);
}

static int reclaim(struct visit *visit, const char *name, const json_t *command,
		   struct error *error)
{
	struct kept_plan plan = {
		.command.reclaims = (pid_t)json_integer_value(json_object_get(command, "pid")),
		.name = name,
		.description = json_string_value(json_object_get(command, "description")),
	};
	AUTO(kept) struct kept kept = NO_KEPT;

	if (json_is_true(json_object_get(command, "has_pipe")))
		plan.input = INPUT_PIPE;
	if (json_is_true(json_object_get(command, "has_channel")))
		plan.input = INPUT_CHANNEL;
	plan.closes_input = json_is_true(json_object_get(command, "input_is_closed"));
	if (plan.command.reclaims <= 0)
		return 0;

	int result = kept_start(&kept, visit, &plan, error);
	return result == -ECHILD ? 0 : result;
}

static bool is_plain_name(const char *name)
{
	return *name && *name != '.' && !strchr(name, '/');
}

int kept_reclaim(struct visit *visit, const json_t *inventory, struct error *error)
{
	AUTO(fd) int directory = TRY(kept_directory_with_room(&visit->state, error));
	const char *name;
	json_t *value;

	json_object_foreach(json_object_get(inventory, "files"), name, value) {
		AUTO(string) char *content = path_from_json(value);

		if (is_plain_name(name) &&
		    write_file_atomically(directory, name, content ?: "", 0600) < 0)
			return error_from_errno(error, "cannot write in %s", visit->state.path);
	}
	json_object_foreach(json_object_get(inventory, "commands"), name, value) {
		if (is_plain_name(name))
			TRY(reclaim(visit, name, value, error));
	}
	return 0;
}
