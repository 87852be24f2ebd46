#include "host/images/defaults.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/path_text.h"
#include "host/images/pull.h"

static const json_t *setting(const struct stored_image *image, const char *key)
{
	const json_t *configuration = json_object_get(image->description, "configuration");

	return json_object_get(json_object_get(configuration, "config"), key);
}

static uint32_t id_at(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

int image_find_for_run(const struct run_options *options, struct stored_image *image,
		       struct error *error)
{
	struct reference reference;

	TRY(reference_parse(options->image, &reference, error));

	int result = image_open(&reference, image, error);
	if (result != -ENOENT || options->wants_explanation)
		return result;
	log_message("pulling %s, which is not stored yet", reference.name);
	TRY(image_pull(&reference, error));
	return image_open(&reference, image, error);
}

/* The user. */

static bool parse_id(const char *text, uint32_t *id)
{
	char *end;
	unsigned long long number = strtoull(text, &end, 10);

	*id = number;
	return isdigit((unsigned char)text[0]) && !*end && number < UINT32_MAX;
}

/* `wanted` is a name or a number. Gives its id, and its line of the image's file if it has one. */
static int find_account(const struct stored_image *image, const char *list, const char *id_key,
			const char *wanted, uint32_t *id, const json_t **account)
{
	bool is_number = parse_id(wanted, id);
	size_t i;

	json_array_foreach(json_object_get(image->description, list), i, *account) {
		if (is_number ? id_at(*account, id_key) == *id
			      : strcmp(json_string_at(*account, "name"), wanted) == 0) {
			*id = id_at(*account, id_key);
			return *id == UINT32_MAX ? -ENOENT : 0;
		}
	}
	*account = NULL;
	return is_number ? 0 : -ENOENT;
}

static void add_memberships(const struct stored_image *image, const char *user,
			    struct sandbox_spec *spec)
{
	const json_t *groups = json_object_get(image->description, "groups"), *group, *member;
	size_t i, j;

	spec->groups = must_have(calloc(json_array_size(groups) + 1, sizeof(gid_t)));
	json_array_foreach(groups, i, group) {
		bool is_member = false;

		json_array_foreach(json_object_get(group, "members"), j, member)
			is_member |= strcmp(json_string_value(member) ?: "", user) == 0;
		if (is_member && id_at(group, "gid") != UINT32_MAX &&
		    spec->group_count < NGROUPS_MAX)
			spec->groups[spec->group_count++] = id_at(group, "gid");
	}
}

static char *wanted_user(const struct stored_image *image, const struct run_options *options)
{
	if (options->has_gid)
		return string_format("%u:%u", options->given.uid, options->given.gid);
	if (options->has_uid)
		return string_format("%u", options->given.uid);
	return string_copy(json_string_value(setting(image, "User")) ?: "");
}

static int choose_user(const struct stored_image *image, const struct run_options *options,
		       struct sandbox_spec *spec, struct error *error)
{
	AUTO(string) char *wanted = wanted_user(image, options);
	char *group = wanted;
	const char *user = strsep(&group, ":");
	const json_t *account, *unused;

	if (find_account(image, "users", "uid", *user ? user : "0", &spec->uid, &account) < 0)
		return error_set(error, -ENOENT,
				 "the image runs as %.100s, who is not in its /etc/passwd; choose "
				 "another with --user",
				 user);
	spec->gid = id_at(account, "gid");
	if (group && *group) {
		if (find_account(image, "groups", "gid", group, &spec->gid, &unused) < 0)
			return error_set(error, -ENOENT,
					 "the image runs in the group %.100s, which is not in its "
					 "/etc/group; choose another with --user",
					 group);
	} else if (account) {
		add_memberships(image, json_string_at(account, "name"), spec);
	}

	const char *home = json_string_at(account, "home");
	AUTO(string) char *variable = string_format("HOME=%s", *home ? home : "/");
	environment_set(&spec->environment, variable);
	return 0;
}

/* The program. */

static void add_words(struct string_list *words, const json_t *list)
{
	const json_t *word;
	size_t i;

	json_array_foreach(list, i, word)
		string_list_add(words, string_copy(json_string_value(word) ?: ""));
}

/* As under Docker, the caller's words take the place of the command, and follow the entry point. */
static int choose_program(const struct stored_image *image, const struct run_options *options,
			  struct sandbox_spec *spec, struct error *error)
{
	const json_t *entry_point = setting(image, "Entrypoint");
	AUTO(string_list) struct string_list given = spec->arguments;

	spec->arguments = (struct string_list){0};
	if (!options->skips_entry_point &&
	    *(json_string_value(json_array_get(entry_point, 0)) ?: ""))
		add_words(&spec->arguments, entry_point);
	if (given.count == 0 && !options->skips_entry_point)
		add_words(&spec->arguments, setting(image, "Cmd"));
	for (size_t i = 0; i < given.count; i++)
		string_list_add(&spec->arguments, string_copy(given.items[i]));
	if (spec->arguments.count == 0)
		return error_set(error, -EINVAL, "no program to run, and the image %s names none",
				 image->reference.short_name);
	free(spec->program);
	spec->program = string_copy(spec->arguments.items[0]);
	return 0;
}

int image_describe_process(const struct stored_image *image, const struct run_options *options,
			   struct sandbox_spec *spec, struct error *error)
{
	const json_t *variable;
	size_t i;

	TRY(choose_user(image, options, spec, error));
	json_array_foreach(setting(image, "Env"), i, variable) {
		const char *assignment = json_string_value(variable) ?: "";

		if (assignment[0] == '=' || !strchr(assignment, '='))
			continue;
		environment_set(&spec->environment, assignment);
		environment_set(&spec->image_environment, assignment);
	}
	if (!spec->program && !options->needs_program)
		return 0;
	return choose_program(image, options, spec, error);
}

char *image_working_directory(const struct stored_image *image)
{
	return path_normalized("/", json_string_value(setting(image, "WorkingDir")) ?: "");
}
