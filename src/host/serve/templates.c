#include "host/serve/templates.h"

#include <string.h>

#include "base/heap.h"
#include "base/text.h"
#include "host/options/defaults.h"
#include "host/options/flag.h"
#include "host/serve/accounts.h"
#include "host/text/json_reader.h"

#define TEMPLATE_VERSION 1
#define MAX_POOL 4096
#define GUEST_UMASK 022

static int read_options(const struct arguments *arguments, struct run_options *options,
			struct error *error)
{
	struct limits *limits = &options->given.rules.limits;

	TRY(run_options_read(options, arguments, NULL, error));
	limits->memory = limits->memory ?: DEFAULT_SANDBOX_MEMORY;
	return 0;
}

/* A flag that cannot be honoured for many sandboxes at once, or NULL. */
static const char *unshareable_flag(const struct run_options *options)
{
	const struct sandbox_spec *given = &options->given;

	for (size_t i = 0; i < given->egress.count; i++) {
		if (flag_publishes(given->egress.items[i]))
			return "--publish";
	}
	if (given->netns)
		return "--netns";
	if (given->pcap)
		return "--pcap";
	if (given->rules.changes)
		return "--changes";
	if (given->rules.report)
		return "--report";
	if (given->rules.limits.max_output)
		return "--max-output";
	return options->keeps_caches ? "--keep-caches" : NULL;
}

void narrowing_cleanup(struct narrowing *narrowing)
{
	string_list_cleanup(&narrowing->egress);
	string_list_cleanup(&narrowing->secrets);
}

struct narrowing template_ceiling(const struct template *template)
{
	const struct limits *limits = &template->options.given.rules.limits;

	return (struct narrowing){limits->memory, limits->milli_cpus};
}

bool template_is_whole(const struct template *template, const struct narrowing *narrowing)
{
	struct narrowing ceiling = template_ceiling(template);

	return !narrowing->has_own_egress && narrowing->memory == ceiling.memory &&
	       narrowing->milli_cpus == ceiling.milli_cpus;
}

int template_spec(const struct template *template, const struct narrowing *narrowing,
		  struct sandbox_spec *spec, struct error *error)
{
	AUTO(run_options) struct run_options options = {0};
	struct sandbox_spec *given = &options.given;

	/* Again, since a path among the flags may lead elsewhere by now. */
	TRY(read_options(&template->arguments, &options, error));
	options.is_for_others = true;
	given->umask = GUEST_UMASK;
	given->rules.limits.memory = narrowing->memory;
	given->rules.limits.milli_cpus = narrowing->milli_cpus;
	if (narrowing->has_own_egress) {
		string_list_cleanup(&given->egress);
		given->egress = (struct string_list){0};
		for (size_t i = 0; i < narrowing->egress.count; i++)
			string_list_add(&given->egress, string_copy(narrowing->egress.items[i]));
	}
	/* An image names its own user. */
	if (!options.has_uid && !options.image) {
		options.has_uid = options.has_gid = true;
		given->uid = given->gid = DEFAULT_USER_ID;
	}
	TRY(named_options_to_spec(&options, spec, error));
	return has_own_root(&options) ? 0 : accounts_replace(spec, error);
}

const struct template *template_find(const struct service *service, const char *name)
{
	for (size_t i = 0; i < service->template_count; i++) {
		if (strcmp(service->templates[i].name, name) == 0)
			return &service->templates[i];
	}
	return NULL;
}

/* `words` are more flags. They, and the template's strings, are kept for the service's life. */
static int add(struct service *service, struct template template, const struct arguments *common,
	       char *const *words, struct error *error)
{
	AUTO(spec) struct sandbox_spec trial = {0};
	struct template *place = &service->templates[service->template_count++];

	*place = template;
	place->arguments.flags = must_have(calloc(common->flag_count + 1, sizeof(*common->flags)));
	for (size_t i = 0; i < common->flag_count; i++)
		place->arguments.flags[place->arguments.flag_count++] = common->flags[i];
	TRY(arguments_parse(&place->arguments, &run_grammar, words, error));
	if (place->arguments.operand_count > 0)
		return error_set(error, -EINVAL, "options: %s is no flag",
				 place->arguments.operands[0]);
	TRY(read_options(&place->arguments, &place->options, error));
	if (unshareable_flag(&place->options))
		return error_set(error, -EINVAL,
				 "%s is for a single sandbox, and a service has many; leave it out",
				 unshareable_flag(&place->options));

	struct narrowing ceiling = template_ceiling(place);
	if (ceiling.memory > service->total_memory)
		return error_set(error, -EINVAL,
				 "one sandbox's --memory is more than --total-memory; lower the "
				 "first, or raise the second");
	return template_spec(place, &ceiling, &trial, error);
}

static int refuse_unknown_keys(json_t *root, struct error *error)
{
	static const char *const known[] = {"version", "name",	  "options",
					    "start",   "preload", "pool"};
	const char *key;
	json_t *value;

	json_object_foreach(root, key, value) {
		bool is_known = false;

		for (size_t i = 0; i < ARRAY_SIZE(known); i++)
			is_known |= strcmp(key, known[i]) == 0;
		if (!is_known)
			return error_set(
				error, -EINVAL,
				"unknown key \"%s\"; a template has version, name, options, "
				"start, preload and pool",
				key);
	}
	return 0;
}

static int add_described(struct service *service, const struct arguments *common, json_t *root,
			 struct error *error)
{
	json_t *name, *options = NULL, *start = NULL, *preload = NULL, *pool = NULL, *word;
	size_t i;

	TRY(json_check_version(root, TEMPLATE_VERSION, error));
	TRY(refuse_unknown_keys(root, error));
	TRY(json_require(root, "name", JSON_STRING, &name, error));
	TRY(json_find(root, "options", JSON_ARRAY, &options, error));
	TRY(json_find(root, "start", JSON_STRING, &start, error));
	TRY(json_find(root, "preload", JSON_STRING, &preload, error));
	TRY(json_find(root, "pool", JSON_INTEGER, &pool, error));
	if (json_integer_value(pool) < 0 || json_integer_value(pool) > MAX_POOL)
		return error_set(error, -EINVAL, "pool: it must be from 0 to %d", MAX_POOL);
	if (template_find(service, json_string_value(name)))
		return error_set(error, -EINVAL, "another template is named %s",
				 json_string_value(name));

	AUTO(heap)
	char **words = must_have(heap_alloc_array(json_array_size(options) + 1, sizeof(char *)));
	json_array_foreach(options, i, word) {
		TRY(json_expect(word, "options", JSON_STRING, error));
		words[i] = (char *)json_string_value(word);
	}

	struct template template = {.name = json_string_value(name),
				    .start = json_string_value(start),
				    .preload = json_string_value(preload),
				    .pool = json_integer_value(pool),
				    .description = json_incref(root)};
	return add(service, template, common, words, error);
}

int templates_load(struct service *service, const struct arguments *arguments, struct error *error)
{
	static const char *const built_in[] = {"base", "code-interpreter-v1"};

	service->templates = must_have(
		calloc(arguments->flag_count + ARRAY_SIZE(built_in), sizeof(struct template)));
	ARGUMENTS_EACH(given, arguments, "template") {
		AUTO(json) json_t *root = NULL;

		TRY(json_read_file(given->value, &root, error));

		int result = add_described(service, arguments, root, error);
		if (result < 0)
			return error_prefix(error, result, "%s: ", given->value);
	}
	for (size_t i = 0; i < ARRAY_SIZE(built_in); i++) {
		if (!template_find(service, built_in[i]))
			TRY(add(service, (struct template){built_in[i]}, arguments,
				(char *[]){NULL}, error));
	}
	return 0;
}
