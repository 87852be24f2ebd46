#include <string.h>
#include <unistd.h>

#include "base/path_text.h"
#include "host/changes/command_line.h"
#include "host/changes/host_file.h"
#include "host/changes/pager.h"
#include "host/changes/review.h"
#include "host/view/view_lookup.h"

struct request {
	struct command_line line;
	enum review_detail detail;
	bool as_json, all, in_colour, with_pager;
};

static void request_cleanup(struct request *request)
{
	string_list_cleanup(&request->line.paths);
}

static bool is_on_a_terminal(void)
{
	return isatty(STDOUT_FILENO) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

static int take_colour(struct request *request, const char *when, struct error *error)
{
	if (strcmp(when, "auto") == 0)
		request->in_colour = is_on_a_terminal() && !*(getenv("NO_COLOR") ?: "");
	else if (strcmp(when, "always") == 0 || strcmp(when, "never") == 0)
		request->in_colour = strcmp(when, "always") == 0;
	else
		return error_set(error, -EINVAL, "--color %s: expected always, never or auto",
				 when);
	return 0;
}

static int take_flags(struct request *request, const struct arguments *arguments,
		      struct error *error)
{
	const struct given_flag *colour = arguments_find(arguments, "color");

	if (arguments_switch(arguments, "summary"))
		request->detail = REVIEW_HEADINGS;
	if (arguments_switch(arguments, "stat"))
		request->detail = REVIEW_LINE_COUNTS;
	request->as_json = arguments_switch(arguments, "json");
	request->all = arguments_switch(arguments, "all");
	request->with_pager = is_on_a_terminal() && !arguments_switch(arguments, "no-pager");
	return take_colour(request, colour ? colour->value ?: "always" : "auto", error);
}

static bool could_have_changes(const struct sandbox_spec *spec, const char *path)
{
	for (size_t i = 0; i < spec->view_count; i++) {
		const struct view_entry *entry = &spec->view[i];

		if (view_has_changes_to_save(entry) &&
		    (path_is_within(path, entry->source) || path_is_within(entry->source, path)))
			return true;
	}
	return false;
}

/*
 * A mistyped path must not pass for one that has not changed. `running` is the spec of a sandbox
 * that runs, or NULL. An MCP client chooses the path then, so the answer must not tell whether the
 * host has a file that the guest cannot see.
 */
static int check_unchanged_path(const struct sandbox_spec *running, const char *path,
				struct error *error)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;

	if (running && !could_have_changes(running, path))
		return error_set(error, -ENOENT,
				 "%s: it lies in no copy-on-write mount whose changes are kept",
				 path);
	if ((running && view_hides(running, path)) || host_file_examine(path, &file) < 0 ||
	    !file.state.mode)
		return error_set(error, -ENOENT, "%s: there is no such file, and no change", path);
	return 0;
}

static int show(const struct request *request, const struct change_set *set, struct error *error)
{
	AUTO(string) char *here = getcwd(NULL, 0);
	struct review_choices choices = {here, request->line.paths, request->all};
	AUTO(review) struct review review = {0};
	AUTO(pager) struct pager pager = {stdout};

	review_make(&review, set, &choices);
	if (request->as_json)
		return review_print_json(&review, request->detail, stdout, error);
	if (request->with_pager && set->count > 0)
		pager_start(&pager);
	return review_print(&review, request->detail, request->in_colour, pager.out, error);
}

static int diff(const struct arguments *arguments, struct error *error)
{
	AUTO(request) struct request request = {0};
	AUTO(live_changes) struct live_changes live = NO_LIVE_CHANGES;
	AUTO(change_set) struct change_set set = NO_CHANGE_SET;

	TRY(take_flags(&request, arguments, error));
	TRY(command_line_read(&request.line, "diff", arguments, error));
	TRY(command_line_load(&request.line, false, &live, &set, error));
	for (size_t i = 0; i < request.line.paths.count; i++) {
		const char *path = request.line.paths.items[i];

		if (!change_set_covers(&set, path))
			TRY(check_unchanged_path(live.saver ? &live.spec : NULL, path, error));
	}
	return show(&request, &set, error);
}

static const struct flag flags[] = {
	{"--sandbox", "NAME", "in place of DIR, the changes of a sandbox, even while it runs"},
	{"--held", NULL, "in place of DIR, the protected writes that wait from --rw"},
	{"--summary", NULL, "print one line for each path, without the contents"},
	{"--stat", NULL, "the same, with the numbers of lines added and removed"},
	{"--json", NULL, "print JSON"},
	{"--all", NULL, "fold nothing"},
	{"--color", "[=WHEN]", "always, never, or auto: on a terminal, unless NO_COLOR is set"},
	{"--no-pager", NULL, "on a terminal, do without $PAGER"},
	{0},
};

const struct cli_command diff_command = {
	.name = "diff",
	.summary = "show the changes of a sandbox, or that 'run --changes' saved",
	.usage = "[OPTION...] DIR [PATH...]",
	.description =
		"Shows the changes that 'sentry run --changes DIR' saved, or those at and beneath\n"
		"the paths. What git ignores is folded, and new commits are shown as commits.",
	.grammar = {"sentry diff", flags},
	.max_operands = ANY_NUMBER,
	.run = diff,
};
