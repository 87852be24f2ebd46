#include "host/spec/spec.h"

#include <string.h>
#include <unistd.h>

#include "base/path_text.h"
#include "base/text.h"

void spec_remove_view(struct sandbox_spec *spec, size_t index)
{
	struct view_entry *entry = &spec->view[index];

	if (entry->kind == VIEW_IMAGE)
		close(entry->image);
	free(entry->target);
	free(entry->source);
	free(entry->caller_path);
	spec->view_count--;
	memmove(entry, entry + 1, (spec->view_count - index) * sizeof(*entry));
}

void spec_append_view(struct sandbox_spec *spec, const struct view_entry *entry)
{
	struct view_entry copy = *entry;

	copy.target = string_copy(entry->target);
	copy.source = entry->source ? string_copy(entry->source) : NULL;
	copy.caller_path = entry->caller_path ? string_copy(entry->caller_path) : NULL;
	spec->view = must_have(reallocarray(spec->view, spec->view_count + 1, sizeof(copy)));
	spec->view[spec->view_count++] = copy;
}

void spec_add_view(struct sandbox_spec *spec, const struct view_entry *entry)
{
	spec_append_view(spec, entry);
	for (size_t i = spec->view_count - 1; i-- > 0;) {
		if (strcmp(spec->view[i].target, spec->view[spec->view_count - 1].target) == 0)
			spec_remove_view(spec, i);
	}
}

bool spec_keeps_writes(const struct sandbox_spec *spec, const struct view_entry *entry)
{
	return entry->kind == VIEW_READ_WRITE ||
	       ((spec->rules.changes || spec->is_named) && view_has_changes_to_save(entry));
}

static int compare_targets(const void *first, const void *second)
{
	const struct view_entry *a = first, *b = second;

	return strcmp(a->target, b->target);
}

void spec_order_view(struct sandbox_spec *spec)
{
	/* A path sorts after each of its prefixes. */
	qsort(spec->view, spec->view_count, sizeof(*spec->view), compare_targets);
}

const struct view_entry *spec_view_at(const struct sandbox_spec *spec, const char *path)
{
	const struct view_entry *deepest = NULL;

	for (size_t i = 0; i < spec->view_count; i++) {
		const struct view_entry *entry = &spec->view[i];

		if (path_is_within(path, entry->target) &&
		    (!deepest || strlen(entry->target) > strlen(deepest->target)))
			deepest = entry;
	}
	return deepest;
}

bool flag_publishes(const char *flag)
{
	return has_prefix(flag, "--publish=");
}

struct container_spec spec_container(const struct sandbox_spec *spec)
{
	return (struct container_spec){
		.view = spec->view,
		.view_count = spec->view_count,
		.uid = spec->uid,
		.gid = spec->gid,
		.directory = spec->directory,
		.search_path = string_list_after(&spec->environment, "PATH="),
		.gofer = -1,
	};
}

struct command_spec spec_command(const struct sandbox_spec *spec)
{
	return (struct command_spec){
		.program = spec->program,
		.arguments = spec->arguments,
		.environment = spec->environment,
		.directory = spec->directory,
		.identity = {.uid = spec->uid,
			     .gid = spec->gid,
			     .groups = spec->groups,
			     .group_count = spec->group_count,
			     .bounding = spec->capabilities},
		.umask = spec->umask,
	};
}

void spec_cleanup(struct sandbox_spec *spec)
{
	while (spec->view_count > 0)
		spec_remove_view(spec, spec->view_count - 1);
	free(spec->view);
	free(spec->program);
	free(spec->image_id);
	free(spec->groups);
	free(spec->uid_map);
	free(spec->gid_map);
	free(spec->platform);
	free(spec->directory);
	free(spec->netns);
	free(spec->pcap);
	string_list_cleanup(&spec->arguments);
	string_list_cleanup(&spec->environment);
	string_list_cleanup(&spec->image_environment);
	string_list_cleanup(&spec->hidden);
	string_list_cleanup(&spec->hidden_reasons);
	string_list_cleanup(&spec->egress);
	rules_cleanup(&spec->rules);
	*spec = (struct sandbox_spec){0};
}
