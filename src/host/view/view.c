#include "host/view/view.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "gofer/gofer.h"
#include "host/credentials/plan.h"
#include "host/held/held.h"
#include "host/images/defaults.h"
#include "host/protection/path_trace.h"
#include "host/state/home.h"
#include "host/view/apt.h"
#include "host/view/caches.h"
#include "host/view/git_identity.h"
#include "host/view/home.h"
#include "host/view/program.h"
#include "host/view/project.h"
#include "host/view/system_view.h"
#include "host/view/tools.h"
#include "host/view/view_guard.h"
#include "host/view/view_lookup.h"
#include "host/view/wildcards.h"

static void add_system(const struct run_options *options, struct stored_image *image,
		       struct sandbox_spec *spec)
{
	struct view_entry rootfs = {VIEW_COPY_ON_WRITE, "/", options->rootfs, "--rootfs",
				    .is_directory = true};

	spec->image_id = options->image ? string_copy(image_id(image)) : NULL;
	if (options->image)
		system_view_add_image(spec, image->reference.short_name, fd_take(&image->fd));
	else if (options->rootfs)
		spec_add_view(spec, &rootfs);
	else
		system_view_add_host(spec);
	if (!has_own_root(options) && spec->uid == 0)
		apt_add(spec);

	/* A default beneath what the user mounts would cover it, or be written into it. */
	for (size_t i = spec->view_count; i-- > 0;) {
		if (spec_view_at(&options->given, spec->view[i].target))
			spec_remove_view(spec, i);
	}
	system_view_add_fresh(spec);
}

/* Gives the reason for all that has been hidden since the last call. */
static void explain_hidden(struct sandbox_spec *spec, const char *reason)
{
	while (spec->hidden_reasons.count < spec->hidden.count)
		string_list_add(&spec->hidden_reasons, string_copy(reason));
}

/* The user may mean a path of the host or one of the guest. Adds the host's files for both. */
static void resolve_both_ways(const struct sandbox_spec *spec, const char *path,
			      struct string_list *files)
{
	char *as_guest = path[0] == '/' ? view_resolve(spec, path) : NULL;
	AUTO(string) char *as_host = realpath(path, NULL);

	if (as_guest)
		string_list_add(files, as_guest);
	if (as_host && (!as_guest || strcmp(as_host, as_guest) != 0))
		string_list_add(files, TAKE(as_host));
}

static void hide_matches(struct sandbox_spec *spec, const char *pattern, size_t fixed_length)
{
	AUTO(string) char *start = string_format("%.*s.", (int)fixed_length, pattern);
	AUTO(string_list) struct string_list directories = {0}, matches = {0};

	resolve_both_ways(spec, start, &directories);
	for (size_t i = 0; i < directories.count; i++)
		wildcards_expand(directories.items[i], pattern + fixed_length, GOFER_MAX_HIDDEN + 1,
				 &matches);
	for (size_t i = 0; i < matches.count; i++) {
		AUTO(path_trace) struct path_trace trace;

		if (path_trace("/", matches.items[i], &trace) == 0)
			string_list_add(&spec->hidden, TAKE(trace.path));
		/* Without such a link, the next run would not hide its target. */
		for (size_t link = 0; link < trace.links.count; link++)
			string_list_add(&spec->rules.protect, string_copy(trace.links.items[link]));
	}
}

/* The gofer does not serve an image, so what is hidden there is covered. */
static bool mask_in_image(struct sandbox_spec *spec, const char *path)
{
	AUTO(string) char *target = path_normalized("/", path);
	const struct view_entry *above = spec_view_at(spec, target);

	if (path[0] != '/' || !above || above->kind != VIEW_IMAGE || !target[1] ||
	    wildcards_fixed_length(path) >= 0)
		return false;
	spec_add_view(spec, &(struct view_entry){VIEW_MASKED, target, .reason = "--hide"});
	return true;
}

static int hide(struct sandbox_spec *spec, const char *path, struct error *error)
{
	size_t count = spec->hidden.count;
	long fixed_length = wildcards_fixed_length(path);

	resolve_both_ways(spec, path, &spec->hidden);
	if (mask_in_image(spec, path) || spec->hidden.count > count)
		return 0;
	if (fixed_length < 0)
		return error_from_errno(error, "--hide %s", path);
	hide_matches(spec, path, fixed_length);
	return 0;
}

static int remove_hidden_trees(struct sandbox_spec *spec, struct error *error)
{
	for (size_t i = spec->view_count; i-- > 0;) {
		const struct view_entry *entry = &spec->view[i];

		if (entry->kind == VIEW_TEXT && view_hides(spec, entry->target)) {
			spec_remove_view(spec, i);
			continue;
		}
		if (!view_is_host_tree(entry) || !view_hides(spec, entry->source))
			continue;
		if (entry->origin)
			return error_set(error, -EINVAL,
					 "%s %s: --hide hides it; leave out one of them",
					 entry->origin, entry->source);
		spec_remove_view(spec, i);
	}
	return 0;
}

/* Keeps out what a system directory would bring along, unless the user asked for a part of it. */
static void hide_by_default(const struct view_plan *plan, const char *path)
{
	struct sandbox_spec *spec = plan->spec;
	const struct view_entry *entry = spec_view_at(spec, path);
	bool is_covered = entry && entry->kind == VIEW_TMPFS && strcmp(path, plan->home) == 0;
	AUTO(string) char *parent = path_normalized(path, "..");

	if (is_covered)
		entry = spec_view_at(spec, parent);
	if (!entry || !entry->public_only || strcmp(entry->target, path) == 0)
		return;

	struct stat status;
	if (!view_shows_anything_within(spec, path))
		string_list_add(&spec->hidden, string_copy(path));
	else if (!is_covered && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		spec_add_view(spec, &(struct view_entry){VIEW_TMPFS, (char *)path, .mode = 0755,
							 .reason = "covers what is private there"});
}

static int add_flags(const struct run_options *options, struct sandbox_spec *spec,
		     struct error *error)
{
	explain_hidden(spec, "a record of this run");
	for (size_t i = 0; i < options->given.view_count; i++)
		spec_add_view(spec, &options->given.view[i]);
	for (size_t i = 0; i < options->hide.count; i++)
		TRY(hide(spec, options->hide.items[i], error));
	explain_hidden(spec, HIDDEN_BY_FLAG);
	return remove_hidden_trees(spec, error);
}

/* Returns whether the guest has the current directory. */
static bool add_project(struct view_plan *plan, const struct string_list *private_paths)
{
	AUTO(repository) struct repository repository = {0};

	if (plan->options->host_directory)
		repository_find(plan, plan->options->host_directory, &repository);

	bool has_current_directory = project_add(plan, &repository, private_paths);
	explain_hidden(plan->spec, "another worktree of the project's repository");
	if (!plan->options->image)
		git_identity_add(plan, repository.git_directory);
	return has_current_directory;
}

static void hide_private(const struct view_plan *plan, const struct string_list *private_paths)
{
	for (size_t i = 0; i < private_paths->count; i++)
		hide_by_default(plan, private_paths->items[i]);
	explain_hidden(plan->spec, "it may hold private keys");
	for (size_t i = 0; i < plan->users->homes.count; i++)
		hide_by_default(plan, plan->users->homes.items[i]);
	explain_hidden(plan->spec, "a home directory");
}

int run_view_build(const struct run_options *options, const struct host_users *users,
		   struct stored_image *image, const char *home, struct sandbox_spec *spec,
		   struct error *error)
{
	AUTO(view_plan) struct view_plan plan = {options, users, spec};
	AUTO(string_list) struct string_list private_paths = {0};

	held_recover();
	add_system(options, image, spec);
	TRY(add_flags(options, spec, error));
	home_add(&plan, home);
	home_add_account(&plan, home);
	system_view_list_private(&private_paths);

	bool has_current_directory = !options->is_for_others && add_project(&plan, &private_paths);
	if (!has_own_root(options) && !options->is_for_others)
		tools_add(&plan);
	explain_hidden(spec, "a tool's settings, which may hold credentials");
	if (!options->is_for_others)
		TRY(caches_add(&plan, error));
	/* An image may have chosen the program, and must not have a file of the host shown so. */
	if (!options->image)
		run_program_expose(options, has_current_directory, spec);
	hide_private(&plan, &private_paths);
	plan_add_parents(&plan);

	spec_order_view(spec);
	TRY(state_home_hide(spec, error));
	explain_hidden(spec, "sentry's own state");

	AUTO(string_list) struct string_list sighted = {0};
	view_guard_for_writing(spec, &spec->rules.guard, &sighted);
	credentials_plan(spec, &sighted, options->host_directory);

	AUTO(string)
	char *fallback = options->image ? image_working_directory(image) : string_copy(home);
	spec->directory =
		path_normalized(has_current_directory ? options->host_directory : fallback,
				options->given.directory ? options->given.directory : ".");
	return 0;
}
