#include "host/snapshot/restrictions.h"

#include <string.h>
#include <unistd.h>

#include "base/path_text.h"
#include "host/state/path_json.h"

void restrictions_describe(const struct sandbox_spec *spec, json_t *manifest)
{
	AUTO(string_list) struct string_list hidden = {0};

	for (size_t i = 0; i < spec->hidden_reasons.count; i++) {
		if (strcmp(spec->hidden_reasons.items[i], HIDDEN_BY_FLAG) == 0)
			string_list_add(&hidden, string_copy(spec->hidden.items[i]));
	}
	json_object_set_new(manifest, "hide", paths_to_json(&hidden));
	json_object_set_new(manifest, "protect", paths_to_json(&spec->rules.protect));
	json_object_set_new(manifest, "allow-exec", paths_to_json(&spec->rules.allow_exec));
	json_object_set_new(manifest, "deny-syscall", paths_to_json(&spec->rules.deny_syscall));
}

static int append(const json_t *manifest, const char *key, struct string_list *values,
		  struct error *error)
{
	const json_t *item;
	size_t index;

	json_array_foreach(json_object_get(manifest, key), index, item) {
		AUTO(string) char *value = path_from_json(item);

		if (!value || !*value)
			return error_set(error, -EBADMSG, "its list for --%s is damaged", key);
		string_list_add(values, TAKE(value));
	}
	return 0;
}

static void keep_unless_lifted(const struct string_list *paths, const struct string_list *lifted,
			       bool must_exist, struct string_list *kept)
{
	for (size_t i = 0; i < paths->count; i++) {
		AUTO(string) char *path = path_normalized("/", paths->items[i]);
		bool is_kept = !must_exist || access(path, F_OK) == 0;

		for (size_t k = 0; k < lifted->count; k++)
			is_kept &= strcmp(path, lifted->items[k]) != 0;
		if (is_kept)
			string_list_add(kept, TAKE(path));
	}
}

int restrictions_inherit(const json_t *manifest, struct run_options *options, struct error *error)
{
	struct rules *rules = &options->given.rules;
	AUTO(string_list) struct string_list hidden = {0}, protected = {0};

	TRY(append(manifest, "hide", &hidden, error));
	TRY(append(manifest, "protect", &protected, error));
	keep_unless_lifted(&hidden, &rules->masks.revealed, true, &options->hide);
	keep_unless_lifted(&protected, &rules->unprotect, false, &rules->protect);
	/* To add to the caller's list would allow more. */
	if (rules->allow_exec.count == 0)
		TRY(append(manifest, "allow-exec", &rules->allow_exec, error));
	if (rules->deny_syscall.count == 0)
		TRY(append(manifest, "deny-syscall", &rules->deny_syscall, error));
	return 0;
}
