/* Finds what the settings of git and Mercurial would have the host run or read. */
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path_text.h"
#include "host/protection/git_config.h"
#include "host/protection/surveyor.h"
#include "host/text/prefix.h"

#define MAX_INCLUDE_DEPTH 10 /* as in git */
#define MAX_INCLUDES 1000    /* of one configuration, counting repeats */
#define SHA1_DIGITS 40

/* clang-format off */
static const char *const hook_names[] = {
	"applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit",
	"prepare-commit-msg", "commit-msg", "post-commit", "pre-rebase", "post-checkout",
	"post-merge", "pre-push", "pre-receive", "update", "proc-receive", "post-receive",
	"post-update", "reference-transaction", "push-to-checkout", "pre-auto-gc", "post-rewrite",
	"sendemail-validate", "fsmonitor-watchman", "p4-changelist", "p4-prepare-changelist",
	"p4-post-changelist", "p4-pre-submit", "post-index-change",
};
/* clang-format on */

void git_settings_cleanup(struct git_settings *settings)
{
	string_list_cleanup(&settings->hook_directories);
	string_list_cleanup(&settings->hook_programs);
	string_list_cleanup(&settings->work_trees);
}

struct reading {
	struct surveyor *surveyor;
	struct git_settings *settings;
	const char *directory; /* where relative includes start */
	size_t depth, includes;
};

static void take_setting(void *context, const char *key, const char *value);

/* An include starts beside the file as it was named, not beside what that links to. */
static void read_settings(struct reading *reading, const char *path)
{
	const char *outer = reading->directory;
	const char *slash = strrchr(path, '/');
	AUTO(string) char *named = must_have(strndup(path, slash ? slash + 1 - path : 0));
	AUTO(string) char *directory = survey_follow(reading->surveyor, outer, named);
	AUTO(string) char *file = path_normalized(directory, slash ? slash + 1 : path);

	reading->directory = directory;
	reading->depth++;
	git_config_read(file, take_setting, reading);
	reading->depth--;
	reading->directory = outer;
}

static void include(struct reading *reading, const char *path)
{
	survey_protect(reading->surveyor, reading->directory, path);
	if (reading->depth <= MAX_INCLUDE_DEPTH && reading->includes++ < MAX_INCLUDES)
		read_settings(reading, path);
}

/* Every value counts, not only the last, and so does every include, whatever its condition. */
static void take_setting(void *context, const char *key, const char *value)
{
	struct reading *reading = context;
	AUTO(string) char *path = git_config_expand(value);

	if (!*path)
		return;
	if (strcmp(key, "include.path") == 0 || strcmp(key, "includeif.path") == 0)
		include(reading, path);
	else if (strcmp(key, "core.hookspath") == 0)
		string_list_add(&reading->settings->hook_directories, TAKE(path));
	else if (strcmp(key, "core.fsmonitor") == 0 && strchr(path, '/'))
		string_list_add(&reading->settings->hook_programs, TAKE(path));
	else if (strcmp(key, "core.worktree") == 0)
		string_list_add(&reading->settings->work_trees, TAKE(path));
	else if (strcmp(key, "init.templatedir") == 0 && path[0] == '/')
		survey_protect(reading->surveyor, "/", path);
}

void survey_hooks(struct surveyor *surveyor, const char *holder, const char *hooks)
{
	bool holds_project = path_is_within(holder, hooks);

	/* Hooks read the files beside them, but to protect those here would stop all work. */
	if (!holds_project)
		survey_protect(surveyor, "/", hooks);
	for (size_t i = 0; holds_project && i < ARRAY_SIZE(hook_names); i++)
		survey_protect(surveyor, hooks, hook_names[i]);
}

static bool has_unprotected_relative_path(const struct string_list *paths)
{
	for (size_t i = 0; i < paths->count; i++) {
		const char *path = paths->items[i];

		if (path[0] != '/' &&
		    (strstr(path, "..") ||
		     !guard_protects(guard_walk(NULL, (struct guard_place){ZONE_PLAIN}, path))))
			return true;
	}
	return false;
}

/* `start` is a directory in which git runs hooks. */
static void protect_hooks(struct surveyor *surveyor, const struct git_settings *settings,
			  const char *start)
{
	surveyor->found.has_relative_hooks |=
		has_unprotected_relative_path(&settings->hook_directories) ||
		has_unprotected_relative_path(&settings->hook_programs);
	for (size_t i = 0; i < settings->hook_directories.count; i++) {
		AUTO(string)
		char *hooks = survey_follow(surveyor, start, settings->hook_directories.items[i]);

		survey_hooks(surveyor, start, hooks);
	}
	for (size_t i = 0; i < settings->hook_programs.count; i++)
		survey_protect(surveyor, start, settings->hook_programs.items[i]);
}

static void include_from(struct reading *reading, const char *variable, const char *rest)
{
	const char *value = getenv(variable);
	AUTO(string)
	char *path = value && value[0] == '/' ? string_format("%s%s", value, rest) : NULL;

	if (path)
		include(reading, path);
}

static void take_environment_settings(struct reading *reading)
{
	for (unsigned i = 0;; i++) {
		AUTO(string) char *key_variable = string_format("GIT_CONFIG_KEY_%u", i);
		AUTO(string) char *value_variable = string_format("GIT_CONFIG_VALUE_%u", i);
		const char *key = getenv(key_variable), *value = getenv(value_variable);

		if (!key || !value)
			return;
		if (strcasecmp(key, "core.hookspath") == 0)
			take_setting(reading, "core.hookspath", value);
		else if (strcasecmp(key, "include.path") == 0)
			take_setting(reading, "include.path", value);
	}
}

void survey_global_settings(struct surveyor *surveyor)
{
	struct reading reading = {surveyor, &surveyor->global, "/"};

	include(&reading, "/etc/gitconfig");
	include_from(&reading, "GIT_CONFIG_SYSTEM", "");
	include_from(&reading, "GIT_CONFIG_GLOBAL", "");
	include_from(&reading, "XDG_CONFIG_HOME", "/git/config");
	include_from(&reading, "HOME", "/.config/git/config");
	include_from(&reading, "HOME", "/.gitconfig");
	take_environment_settings(&reading);
	protect_hooks(surveyor, &surveyor->global, "/");
	surveyor->found.has_global_relative_hooks = surveyor->found.has_relative_hooks;
}

/* Outside a repository HEAD is protected, so one that git would refuse stays so. */
bool survey_is_repository(const char *directory)
{
	AUTO(string) char *head_path = path_normalized(directory, "HEAD");
	AUTO(string) char *config_path = path_normalized(directory, "config");
	AUTO(string) char *head = read_first_line(head_path);
	struct stat status;

	if (after_prefix(head, "ref:") ||
	    (head && strspn(head, "0123456789abcdefABCDEF") >= SHA1_DIGITS))
		return true;
	if (lstat(head_path, &status) == 0 && S_ISLNK(status.st_mode))
		return true;
	return stat(config_path, &status) == 0 && S_ISREG(status.st_mode);
}

void survey_repository(struct surveyor *surveyor, const char *directory, const char *work_tree)
{
	AUTO(git_settings) struct git_settings settings = {0};
	AUTO(string) char *pointer = path_normalized(directory, "commondir");
	AUTO(string) char *named = read_first_line(pointer);
	AUTO(string) char *common = survey_follow(surveyor, directory, named ?: ".");
	struct reading reading = {surveyor, &settings, common};

	if (named)
		survey_as(surveyor, common, ZONE_GIT_BARE);
	read_settings(&reading, "config");
	reading.directory = directory;
	read_settings(&reading, "config.worktree");

	/* Paths here may be relative, so the repository must stay where it is, and readable. */
	if (reading.includes || settings.hook_directories.count || settings.hook_programs.count ||
	    surveyor->global.hook_directories.count)
		survey_protect(surveyor, directory, "config");

	size_t named_work_trees = settings.work_trees.count;

	/* The hooks of a push run in the repository itself, and the others in the work tree. */
	string_list_add(&settings.work_trees, string_copy(directory));
	if (work_tree)
		string_list_add(&settings.work_trees, string_copy(work_tree));
	for (size_t i = 0; i < settings.work_trees.count; i++) {
		AUTO(string)
		char *start = survey_follow(surveyor, directory, settings.work_trees.items[i]);

		/* Git would fill whatever directory a symlink in its place led to. */
		if (i < named_work_trees)
			survey_keep_in_place(surveyor, start);
		protect_hooks(surveyor, &settings, start);
		protect_hooks(surveyor, &surveyor->global, start);
	}
}

void survey_work_tree(struct surveyor *surveyor, const char *directory)
{
	AUTO(string) char *repository = survey_follow(surveyor, directory, ".git");
	AUTO(string) char *line = read_first_line(repository);
	AUTO(string) char *usual = path_normalized(directory, ".git");
	const char *named = after_prefix(line, "gitdir: ");

	if (named) {
		survey_protect(surveyor, "/", repository);
		free(repository);
		repository = survey_follow(surveyor, directory, named);
	}
	if (strcmp(repository, usual) != 0)
		survey_as(surveyor, repository, ZONE_GIT_BARE);
	survey_repository(surveyor, repository, directory);
}

void survey_mercurial_settings(struct surveyor *surveyor, const char *path)
{
	AUTO(string) char *directory = path_normalized(path, "..");
	struct string_list included = {0};
	char line[PATH_MAX];

	if (!survey_first_time(surveyor, "mercurial", path))
		return;

	FILE *file = open_regular_file(path);
	while (file && included.count < MAX_INCLUDES && fgets(line, sizeof(line), file) && *line) {
		const char *rest = after_prefix(line, "%include");

		for (size_t length = strlen(line); length && strchr(" \t\r\n", line[length - 1]);)
			line[--length] = '\0';
		if (rest && *rest)
			string_list_add(&included, git_config_expand(rest + strspn(rest, " \t")));
	}
	stream_cleanup(&file);
	for (size_t i = 0; i < included.count; i++) {
		AUTO(string) char *next = survey_follow(surveyor, directory, included.items[i]);

		survey_protect(surveyor, "/", path);
		survey_protect(surveyor, "/", next);
		survey_mercurial_settings(surveyor, next);
	}
	string_list_cleanup(&included);
}
