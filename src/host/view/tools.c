#include "host/view/tools.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path_text.h"
#include "gofer/gofer.h"
#include "host/protection/work_tree.h"
#include "host/state/listing.h"
#include "host/view/known_tools.h"
#include "host/view/system_view.h"
#include "host/view/venv.h"
#include "host/view/view_lookup.h"
#include "host/view/wildcards.h"

#define ON_PATH "on your PATH"
#define LEADS_TO_TOOL "leads to a tool"

enum venv_standing {
	VENV_IN_PROJECT, /* these two lead only into a known tool */
	VENV_ON_PATH,
	VENV_THE_CALLERS,
};

struct installed_tool {
	const struct known_tool *known;
	struct path_trace trace; /* to its top */
	bool shown;
};

struct toolbox {
	struct view_plan *plan;
	struct installed_tool *tools;
	size_t count;
	char *local;			/* ~/.local, which holds much besides programs */
	struct string_list system_tops; /* those that have been searched for settings */
};

static void toolbox_cleanup(struct toolbox *box)
{
	for (size_t i = 0; i < box->count; i++)
		path_trace_cleanup(&box->tools[i].trace);
	free(box->tools);
	free(box->local);
	string_list_cleanup(&box->system_tops);
}

static bool has_file(const char *directory, const char *name)
{
	AUTO(string) char *path = path_normalized(directory, name);

	return access(path, F_OK) == 0;
}

static bool is_named(const char *path, const char *name)
{
	return strcmp(strrchr(path, '/') + 1, name) == 0;
}

/* A dozen patterns may start with the same directory of versions, which is listed only once. */
static void expand_all(const char *top, char *wildcards, struct string_list *matches)
{
	AUTO(string_list) struct string_list directories = {0};
	const char *listed = "";

	for (char *rest = wildcards, *wildcard; (wildcard = strsep(&rest, " "));) {
		char *last_star = strrchr(wildcard, '*');

		if (!last_star || last_star[1] != '/') {
			if (*wildcard)
				wildcards_expand(top, wildcard, GOFER_MAX_HIDDEN, matches);
			continue;
		}
		last_star[1] = '\0';
		if (strcmp(listed, wildcard) != 0) {
			string_list_cleanup(&directories);
			wildcards_expand(top, wildcard, SIZE_MAX, &directories);
			listed = wildcard;
		}
		for (size_t i = 0; i < directories.count; i++)
			wildcards_expand(directories.items[i], last_star + 2, GOFER_MAX_HIDDEN,
					 matches);
	}
}

/* `wildcards` are those beyond the common ones, or NULL. */
static void hide_credentials(struct view_plan *plan, const char *top, const char *wildcards)
{
	AUTO(string) char *copy = string_format("%s %s", common_tool_settings, wildcards ?: "");
	AUTO(string_list) struct string_list matches = {0};

	expand_all(top, copy, &matches);
	for (size_t i = 0; i < matches.count; i++) {
		AUTO(string) char *file = realpath(matches.items[i], NULL);

		if (file && path_is_within(file, top) && strcmp(file, top) != 0 &&
		    !view_hides(plan->spec, file) && !plan_is_project_file(plan, file) &&
		    !view_shows_anything_within(&plan->options->given, file))
			string_list_add(&plan->spec->hidden, TAKE(file));
	}
}

static void pass_variables(struct view_plan *plan, const char *names)
{
	AUTO(string) char *copy = string_copy(names ?: "");

	for (char *rest = copy, *name; (name = strsep(&rest, " "));) {
		if (*name)
			plan_pass_variable(plan, name);
	}
}

/* The known tools. */

static void find_known_tools(struct toolbox *box)
{
	for (const struct known_tool *known = known_tools; known->reason; known++) {
		AUTO(string) char *path = tool_place_path(box->plan, &known->place);
		AUTO(path_trace) struct path_trace trace = {0};

		if (access(path, X_OK) < 0 || !tool_place_trace(box->plan, path, &trace) ||
		    plan_holds_a_home(box->plan, trace.path))
			continue;
		box->tools =
			must_have(reallocarray(box->tools, box->count + 1, sizeof(*box->tools)));
		box->tools[box->count++] = (struct installed_tool){known, trace};
		trace = (struct path_trace){0};
	}
}

static struct installed_tool *tool_holding(const struct toolbox *box, const char *path)
{
	for (size_t i = 0; i < box->count; i++) {
		if (path_is_within(path, box->tools[i].trace.path))
			return &box->tools[i];
	}
	return NULL;
}

static void show_tool(struct view_plan *plan, struct installed_tool *tool)
{
	const struct known_tool *known = tool->known;

	if (tool->shown)
		return;
	tool->shown = true;
	if (plan_show(plan, tool->trace.path, known->only_names, known->reason))
		hide_credentials(plan, tool->trace.path, known->credentials);
	if (!plan_shows(plan, tool->trace.path))
		return;
	plan_add_links(plan, &tool->trace, known->reason);
	pass_variables(plan, known->place.variable);
	pass_variables(plan, known->variables);
}

/* Returns whether the trace ends in the system, or in a known tool that has these traits. */
static bool follow_into_known(struct toolbox *box, const struct path_trace *trace, unsigned traits)
{
	struct installed_tool *tool = tool_holding(box, trace->path);

	if (tool && (tool->known->traits & traits) == traits)
		show_tool(box->plan, tool);
	else if (!system_view_overlaps(trace->path) || !plan_shows(box->plan, trace->path))
		return false;
	plan_add_links(box->plan, trace, LEADS_TO_TOOL);
	return true;
}

/* Any other installation. */

static bool is_the_callers_link(const struct toolbox *box, const char *link)
{
	AUTO(string) char *directory = path_normalized(link, "..");

	return !plan_is_project_file(box->plan, link) &&
	       (plan_holds_a_home(box->plan, directory) || strcmp(directory, box->local) == 0 ||
		tool_holding(box, link));
}

static bool is_the_callers_choice(const struct toolbox *box, const struct path_trace *trace,
				  size_t first_link)
{
	for (size_t i = first_link; i < trace->links.count; i++) {
		if (!is_the_callers_link(box, trace->links.items[i]))
			return false;
	}
	return !trace->by_kernel && !plan_is_project_file(box->plan, trace->path);
}

static bool holds_the_project(const struct view_plan *plan, const char *path)
{
	return plan->project && path_is_within(plan->project, path);
}

/* For what may be another project, with a .env and the like. */
static void mask_as_project(struct view_plan *plan, const char *path)
{
	string_list_add(&plan->spec->rules.masks.trees, string_copy(path));
}

static void show_beside(struct view_plan *plan, const char *top, const char *const *names)
{
	for (; *names; names++) {
		AUTO(string) char *path = path_normalized(top, *names);

		if (!holds_the_project(plan, path) &&
		    plan_show(plan, path, NULL, "beside programs " ON_PATH))
			mask_as_project(plan, path);
	}
}

static const char *const libraries[] = {"lib", "lib64", "libexec", "include", NULL};

/* Shows the interpreter behind a virtual environment. */
static void show_interpreter(struct toolbox *box, const char *environment,
			     enum venv_standing standing)
{
	AUTO(path_trace) struct path_trace trace = {0};

	if (!venv_trace_interpreter(environment, &trace) ||
	    follow_into_known(box, &trace, TOOL_HOLDS_PYTHON) || plan_shows(box->plan, trace.path))
		return;

	AUTO(string) char *top = venv_find_installation(trace.path);
	if (!top || plan_holds_a_home(box->plan, top))
		return;
	if (standing == VENV_THE_CALLERS) {
		show_beside(box->plan, top, (const char *const[]){"bin", NULL});
		show_beside(box->plan, top, libraries);
		plan_add_links(box->plan, &trace, LEADS_TO_TOOL);
	} else if (standing == VENV_ON_PATH) {
		log_message("the Python behind %s is left out, since a project may have chosen it; "
			    "show it with --ro %s/bin --ro %s/lib",
			    environment, top, top);
	}
}

static void show_outside_environment(struct toolbox *box, const char *top)
{
	AUTO(string) char *work_tree = work_tree_top(top);
	bool is_in_a_project = work_tree && !plan_holds_a_home(box->plan, work_tree);

	mask_as_project(box->plan, top);
	show_interpreter(box, top, is_in_a_project ? VENV_ON_PATH : VENV_THE_CALLERS);
}

static const struct installation_mark *mark_in(const char *top)
{
	for (const struct installation_mark *mark = installation_marks; mark->file; mark++) {
		if (has_file(top, mark->file))
			return mark;
	}
	return NULL;
}

/* Returns whether `top` is a whole installation of a kind that is known by a file in it. */
static bool show_marked(struct toolbox *box, const char *top)
{
	const struct installation_mark *mark = mark_in(top);

	if (!mark)
		return false;
	if (plan_show(box->plan, top, NULL, "an installation " ON_PATH))
		hide_credentials(box->plan, top, mark->credentials);
	if (has_file(top, VENV_SETTINGS))
		show_outside_environment(box, top);
	return true;
}

/* One in /opt or /usr/local is shown with the system, and its settings are often readable by all.
 */
static void hide_system_credentials(struct toolbox *box, const char *programs)
{
	struct view_plan *plan = box->plan;
	AUTO(string) char *top = path_normalized(programs, "..");
	const struct view_entry *entry = spec_view_at(plan->spec, top);

	if (!entry || !entry->public_only || !string_list_add_new(&box->system_tops, top))
		return;

	const struct installation_mark *mark = mark_in(top);
	hide_credentials(plan, top, mark ? mark->credentials : NULL);
}

static void show_programs(struct toolbox *box, const char *directory)
{
	AUTO(string) char *top = path_normalized(directory, "..");
	bool is_installed = (is_named(directory, "bin") || is_named(directory, "condabin")) &&
			    !plan_holds_a_home(box->plan, top) &&
			    !holds_the_project(box->plan, top);
	bool is_local = strcmp(top, box->local) == 0;

	if (is_installed && !is_local && show_marked(box, top))
		return;
	if (holds_the_project(box->plan, directory) ||
	    !plan_show(box->plan, directory, NULL, ON_PATH))
		return;
	mask_as_project(box->plan, directory);
	hide_credentials(box->plan, directory, NULL);
	if (!is_installed)
		return;
	show_beside(box->plan, top, libraries);
	if (!is_local)
		show_beside(box->plan, top, (const char *const[]){"share", NULL});
}

static void show_linked_program(struct toolbox *box, const char *link)
{
	AUTO(path_trace) struct path_trace trace;
	struct stat status;

	if (path_trace("/", link, &trace) < 0 || trace.links.count == 0 ||
	    stat(trace.path, &status) < 0 || !S_ISREG(status.st_mode) ||
	    access(trace.path, X_OK) < 0 || follow_into_known(box, &trace, 0) ||
	    !is_the_callers_choice(box, &trace, 1))
		return;

	AUTO(string) char *directory = path_normalized(trace.path, "..");
	if (is_named(directory, "bin"))
		show_programs(box, directory);
	else
		plan_show(box->plan, trace.path, NULL, "a program " ON_PATH " links to it");
	plan_add_links(box->plan, &trace, LEADS_TO_TOOL);
}

/* pipx, uv and many installers put only a link in the caller's own directories of programs. */
static void show_linked_programs(struct toolbox *box, const char *directory)
{
	AUTO(listing) DIR *listing = opendir(directory);

	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		AUTO(string) char *path = path_normalized(directory, entry->d_name);

		if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN)
			show_linked_program(box, path);
	}
}

static bool is_the_callers_own_bin(const struct toolbox *box, const char *directory)
{
	AUTO(string) char *in_home = path_normalized(box->plan->home, "bin");
	AUTO(string) char *in_local = path_normalized(box->local, "bin");

	return strcmp(directory, in_home) == 0 || strcmp(directory, in_local) == 0;
}

/* WSL puts dozens of Windows' directories on PATH, where no program of ours can run. */
static bool is_on_windows_drive(const char *path)
{
	return fnmatch("/mnt/[a-z]/*", path, 0) == 0 && getenv("WSL_DISTRO_NAME");
}

static bool passes_through_project(const struct view_plan *plan, const struct path_trace *trace)
{
	for (size_t i = 0; i < trace->links.count; i++) {
		if (plan_is_project_file(plan, trace->links.items[i]))
			return true;
	}
	return plan_is_project_file(plan, trace->path);
}

static void take_directory(struct toolbox *box, const char *named, enum venv_standing standing)
{
	AUTO(path_trace) struct path_trace trace = {0};
	AUTO(string) char *above = path_normalized(named, "..");

	if (access(named, X_OK) < 0 || path_trace("/", named, &trace) < 0)
		return;
	hide_system_credentials(box, trace.path);
	if (!is_the_callers_choice(box, &trace, 0)) {
		follow_into_known(box, &trace,
				  passes_through_project(box->plan, &trace) ? TOOL_HOLDS_PYTHON
									    : 0);
		if (has_file(above, VENV_SETTINGS))
			show_interpreter(box, above, standing);
	} else if (!follow_into_known(box, &trace, 0)) {
		show_programs(box, trace.path);
		if (!plan_shows(box->plan, trace.path))
			return;
		plan_add_links(box->plan, &trace, LEADS_TO_TOOL);
		if (is_the_callers_own_bin(box, named) || is_the_callers_own_bin(box, trace.path))
			show_linked_programs(box, trace.path);
	} else if (has_file(above, VENV_SETTINGS)) {
		show_interpreter(box, above, standing);
	}
}

static bool is_in_search_path(const char *search_path, const char *entry)
{
	AUTO(string) char *list = string_format(":%s:", search_path);
	AUTO(string) char *item = string_format(":%s:", entry);

	return strstr(list, item);
}

/* A directory that a flag has taken off the guest's PATH is of no use to it. */
static void take_search_path(struct toolbox *box)
{
	AUTO(string) char *callers = string_copy(getenv("PATH") ?: "");
	AUTO(string) char *guests = string_copy(plan_variable(box->plan, "PATH"));

	for (char *rest = callers, *entry; (entry = strsep(&rest, ":"));) {
		if (entry[0] != '/' || is_on_windows_drive(entry) ||
		    !is_in_search_path(guests, entry))
			continue;

		AUTO(string) char *named = path_normalized("/", entry);
		take_directory(box, named, VENV_ON_PATH);
	}
}

static void take_project_environments(struct toolbox *box, const char *directory)
{
	static const char *const usual[] = {".venv/bin", "venv/bin"};

	for (size_t i = 0; directory && i < ARRAY_SIZE(usual); i++) {
		AUTO(string) char *programs = path_normalized(directory, usual[i]);

		if (plan_is_project_file(box->plan, programs))
			take_directory(box, programs, VENV_IN_PROJECT);
	}
}

/* These are passed on only if the guest has what they name. */
static void take_variables(struct toolbox *box)
{
	static const struct {
		const char *name;
		bool has_programs; /* that others run without looking in PATH */
		const char *companion;
	} variables[] = {
		{"JAVA_HOME", true},
		{"GOROOT", true},
		{"VIRTUAL_ENV"},
		{"CONDA_EXE"},
		{"CONDA_PREFIX", false, "CONDA_DEFAULT_ENV"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *value = getenv(variables[i].name);
		AUTO(string) char *path = value && value[0] == '/' ? realpath(value, NULL) : NULL;

		if (!path)
			continue;
		if (variables[i].has_programs) {
			AUTO(string) char *programs = path_normalized(value, "bin");

			take_directory(box, programs, VENV_ON_PATH);
		}
		if (!plan_shows(box->plan, path))
			continue;
		plan_pass_variable(box->plan, variables[i].name);
		pass_variables(box->plan, variables[i].companion);
	}
}

void tools_add(struct view_plan *plan)
{
	AUTO(toolbox) struct toolbox box = {plan, .local = path_normalized(plan->home, ".local")};

	find_known_tools(&box);
	for (size_t i = 0; i < box.count; i++) {
		if (box.tools[i].known->traits & TOOL_ALWAYS_SHOWN)
			show_tool(plan, &box.tools[i]);
	}
	take_search_path(&box);
	take_project_environments(&box, plan->options->host_directory);
	take_project_environments(&box, plan->project);
	take_variables(&box);
}
