#include "host/options/policy_file.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "host/options/flag.h"
#include "host/text/json_reader.h"

#define POLICY_VERSION 1

static bool takes_path(const struct flag *flag)
{
	return has_prefix(flag->value, "PATH") || strcmp(flag->value, "DIR") == 0 ||
	       strcmp(flag->value, "FILE") == 0;
}

/* As it would stand on the command line, where a shell has dealt with "~". */
static char *value_text(const struct flag *flag, const json_t *value)
{
	const char *text = json_string_value(value);
	const char *home = getenv("HOME");

	if (!text)
		return string_format("%.15g", json_number_value(value));
	if (takes_path(flag) && home && text[0] == '~' && (!text[1] || text[1] == '/'))
		return string_format("%s%s", home, text + 1);
	return string_copy(text);
}

/* With one, a path to hide or protect would match nothing, and nobody would be told. */
static bool has_stray_space(const char *path)
{
	return (isspace((unsigned char)path[0]) ||
		isspace((unsigned char)path[strlen(path) - 1])) &&
	       access(path, F_OK) < 0;
}

static int take_value(struct run_options *options, const struct flag *flag, const json_t *value,
		      struct error *error)
{
	AUTO(string) char *key = string_format("\"%s\"", flag_key(flag));
	struct error cause;

	if (!flag->value) {
		TRY(json_expect(value, key, JSON_TRUE, error));
		return json_is_true(value) ? flag->take(options, flag, NULL, error) : 0;
	}
	if (!(json_is_number(value) && (flag->traits & FLAG_NUMERIC)) &&
	    json_expect(value, key, JSON_STRING, &cause) < 0)
		return error_set(error, -EINVAL, "%s; its form is \"%s\"", cause.message,
				 flag->value);

	AUTO(string) char *text = value_text(flag, value);
	if (!*text)
		return error_set(error, -EINVAL, "%s needs a value: %s", key, flag->value);
	if (takes_path(flag) && has_stray_space(text))
		return error_set(
			error, -EINVAL,
			"%s: \"%.256s\" starts or ends with a space, and no file has that name",
			key, text);

	int result = flag->take(options, flag, text, &cause);
	if (result < 0)
		return error_set(error, result, "%s: %.256s: %s", key, text, cause.message);
	return 0;
}

static int refuse_unknown(const char *key, struct error *error)
{
	const struct flag *nearest = grammar_nearest(&run_grammar, key, strlen(key));

	if (nearest && !(nearest->traits & FLAG_COMMAND_LINE_ONLY))
		return error_set(error, -EINVAL, "unknown key \"%.256s\"; did you mean \"%s\"?",
				 key, flag_key(nearest));
	return error_set(error, -EINVAL,
			 "unknown key \"%.256s\"; the keys are the options of 'sentry run --help'",
			 key);
}

static int take_key(struct run_options *options, const char *key, const json_t *value,
		    unsigned required_traits, struct error *error)
{
	const struct flag *flag = grammar_find(&run_grammar, key, strlen(key));

	if (strcmp(key, "version") == 0)
		return 0;
	if (strcmp(key, "$schema") == 0 || strcmp(key, "description") == 0)
		return json_expect(value, key, JSON_STRING, error);
	if (!flag)
		return refuse_unknown(key, error);
	if (flag->traits & FLAG_COMMAND_LINE_ONLY)
		return error_set(error, -EINVAL, "\"%s\" is for the command line only", key);
	if ((flag->traits & required_traits) != required_traits)
		return error_set(error, -ENOTSUP, "\"%s\" cannot be honoured for a container", key);
	if (!json_is_array(value) || !(flag->traits & FLAG_REPEATS))
		return take_value(options, flag, value, error);

	/* Without the flag, anything may be run: the opposite of what an empty list says. */
	if (json_array_size(value) == 0 && (flag->traits & FLAG_NEVER_EMPTY))
		return error_set(error, -EINVAL, "\"%s\" is empty; name something, or leave it out",
				 key);
	for (size_t i = 0; i < json_array_size(value); i++)
		TRY(take_value(options, flag, json_array_get(value, i), error));
	return 0;
}

static int take_keys(struct run_options *options, json_t *root, unsigned required_traits,
		     struct error *error)
{
	TRY(json_check_version(root, POLICY_VERSION, error));
	for (void *at = json_object_iter(root); at; at = json_object_iter_next(root, at))
		TRY(take_key(options, json_object_iter_key(at), json_object_iter_value(at),
			     required_traits, error));
	return 0;
}

int policy_file_read(int fd, const char *name, unsigned required_traits,
		     struct run_options *options, struct error *error)
{
	AUTO(json) json_t *root = NULL;
	struct error cause;

	TRY(json_read_fd(fd, name, &root, error));

	int result = take_keys(options, root, required_traits, &cause);
	return result < 0 ? error_set(error, result, "%s: %s", name, cause.message) : 0;
}

static json_t *schema_of(const struct flag *flag)
{
	if (!flag->value)
		return json_pack("{ss ss}", "description", flag->help, "type", "boolean");

	json_t *types = json_pack("[s]", "string");
	json_t *schema = json_pack("{so so si}", "description",
				   json_sprintf("%s: %s", flag->value, flag->help), "type", types,
				   "minLength", 1);
	if (flag->traits & FLAG_NUMERIC)
		json_array_append_new(types, json_string("number"));
	if (flag->traits & FLAG_REPEATS) {
		json_object_set_new(schema, "items",
				    json_pack("{so si}", "type", json_copy(types), "minLength", 1));
		json_array_append_new(types, json_string("array"));
	}
	if (flag->traits & FLAG_NEVER_EMPTY)
		json_object_set_new(schema, "minItems", json_integer(1));
	return schema;
}

void policy_file_print_schema(void)
{
	json_t *keys = json_pack("{s{ss} s{si} s{ss}}", "$schema", "type", "string", "version",
				 "const", POLICY_VERSION, "description", "type", "string");

	for (const struct flag_group *const *group = flag_groups; *group; group++) {
		for (size_t i = 0; i < (*group)->count; i++) {
			const struct flag *flag = &(*group)->flags[i];

			if (!(flag->traits & FLAG_COMMAND_LINE_ONLY))
				json_object_set_new(keys, flag_key(flag), schema_of(flag));
		}
	}

	AUTO(json)
	json_t *schema = json_pack("{ss ss ss s[s] sb so}", "$schema",
				   "http://json-schema.org/draft-07/schema#", "title",
				   "A policy for sentry run", "type", "object", "required",
				   "version", "additionalProperties", false, "properties", keys);
	json_dumpf(must_have(schema), stdout, JSON_INDENT(2));
	putchar('\n');
}
