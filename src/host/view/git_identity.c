#include "host/view/git_identity.h"

#include <fnmatch.h>
#include <string.h>

#include "base/path_text.h"
#include "base/text.h"
#include "host/protection/git_config.h"

#define MAX_INCLUDE_DEPTH 10 /* as in git */
#define MAX_INCLUDES 100

struct identity {
	char *name, *email, *default_branch;
	const char *git_directory;
	const char *directory; /* of the file that is being read */
	unsigned depth, includes;
};

static void identity_cleanup(struct identity *identity)
{
	free(identity->name);
	free(identity->email);
	free(identity->default_branch);
}

static void take_setting(void *context, const char *key, const char *subsection, const char *value);

static void read_settings(struct identity *identity, const char *path)
{
	const char *outer = identity->directory;
	AUTO(string) char *expanded = git_config_expand(path);
	AUTO(string) char *file = path_normalized(outer, expanded);
	AUTO(string) char *directory = path_normalized(file, "..");

	if (identity->depth > MAX_INCLUDE_DEPTH || identity->includes++ > MAX_INCLUDES)
		return;
	identity->directory = directory;
	identity->depth++;
	git_config_read_subsections(file, take_setting, identity);
	identity->depth--;
	identity->directory = outer;
}

/* Of the conditions of an include, only those on the repository's path are known. */
static bool holds(const struct identity *identity, const char *condition)
{
	bool ignores_case = fnmatch("gitdir/i:?*", condition, 0) == 0;

	if (!identity->git_directory || (!ignores_case && fnmatch("gitdir:?*", condition, 0) != 0))
		return false;

	AUTO(string) char *named = git_config_expand(strchr(condition, ':') + 1);
	bool is_beside = has_prefix(named, "./");
	const char *start = is_beside ? identity->directory : named[0] == '/' ? "" : "*/";
	AUTO(string)
	char *pattern = string_format("%s%s%s", start, named + is_beside,
				      named[strlen(named) - 1] == '/' ? "*" : "");

	return fnmatch(pattern, identity->git_directory, ignores_case ? FNM_CASEFOLD : 0) == 0;
}

static void keep(char **kept, const char *value)
{
	free(*kept);
	*kept = string_copy(value);
}

static void take_setting(void *context, const char *key, const char *subsection, const char *value)
{
	struct identity *identity = context;

	if (*subsection ? strcmp(key, "includeif.path") == 0 && holds(identity, subsection)
			: strcmp(key, "include.path") == 0)
		read_settings(identity, value);
	else if (!*subsection && strcmp(key, "user.name") == 0)
		keep(&identity->name, value);
	else if (!*subsection && strcmp(key, "user.email") == 0)
		keep(&identity->email, value);
	else if (!*subsection && strcmp(key, "init.defaultbranch") == 0)
		keep(&identity->default_branch, value);
}

static void read_callers_settings(struct identity *identity)
{
	const char *global = getenv("GIT_CONFIG_GLOBAL"), *xdg = getenv("XDG_CONFIG_HOME");
	AUTO(string) char *in_xdg = string_format("%s/git/config", xdg && *xdg ? xdg : "~/.config");

	if (!getenv("GIT_CONFIG_NOSYSTEM"))
		read_settings(identity, getenv("GIT_CONFIG_SYSTEM") ?: "/etc/gitconfig");
	if (!global)
		read_settings(identity, in_xdg);
	read_settings(identity, global ?: "~/.gitconfig");
}

static void write_setting(FILE *file, const char *name, const char *value)
{
	if (!value)
		return;
	fprintf(file, "\t%s = \"", name);
	for (; *value; value++) {
		if (strchr("\"\\\n", *value))
			fputc('\\', file);
		fputc(*value == '\n' ? 'n' : *value, file);
	}
	fputs("\"\n", file);
}

void git_identity_add(struct view_plan *plan, const char *git_directory)
{
	static const char *const variables[] = {"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL",
						"GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"};
	AUTO(identity)
	struct identity identity = {.git_directory = git_directory, .directory = "/"};
	AUTO(string) char *target = path_normalized(plan->home, ".gitconfig");
	AUTO(string) char *text = NULL;
	size_t length;

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		plan_pass_variable(plan, variables[i]);
	read_callers_settings(&identity);
	if (!identity.name && !identity.email && !identity.default_branch)
		return;

	FILE *file = must_have(open_memstream(&text, &length));
	fputs("[user]\n", file);
	write_setting(file, "name", identity.name);
	write_setting(file, "email", identity.email);
	if (identity.default_branch)
		fputs("[init]\n", file);
	write_setting(file, "defaultBranch", identity.default_branch);
	if (fclose(file) == 0)
		plan_add_default(
			plan, &(struct view_entry){
				      VIEW_TEXT, target, must_have(text), .owned_by_guest = true,
				      .reason = "your name, address and default branch for git"});
}
