#include "host/view/repository.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path_text.h"
#include "base/text.h"
#include "host/protection/git_config.h"
#include "host/state/listing.h"
#include "host/view/system_view.h"

#define POINTER_PREFIX "gitdir: "

void repository_cleanup(struct repository *repository)
{
	free(repository->work_tree);
	free(repository->git_directory);
	free(repository->shared);
	free(repository->top);
	free(repository->top_shared);
}

static bool look_at(const char *directory, const char *name, struct stat *status)
{
	AUTO(string) char *path = path_normalized(directory, name);

	return lstat(path, status) == 0;
}

static bool is_ceiling(const char *directory)
{
	AUTO(string) char *list = string_copy(getenv("GIT_CEILING_DIRECTORIES") ?: "");

	for (char *rest = list, *item; (item = strsep(&rest, ":"));) {
		AUTO(string) char *ceiling = item[0] == '/' ? realpath(item, NULL) : NULL;

		if (ceiling && strcmp(ceiling, directory) == 0)
			return true;
	}
	return false;
}

/* Root works in others' projects. For anyone else, a .git that another user planted is nothing. */
static bool is_owned_like(const struct stat *file, const struct stat *start)
{
	return file->st_uid == geteuid() || (geteuid() == 0 && file->st_uid == start->st_uid);
}

/* The nearest directory with a .git, as git would search for it; or NULL. */
static char *find_work_tree(const struct view_plan *plan, const char *start, bool only_above)
{
	AUTO(string) char *directory = string_copy(start);
	struct stat first, status, git;

	if (stat(start, &first) < 0)
		return NULL;
	for (bool is_start = true;; is_start = false) {
		if (plan_holds_a_home(plan, directory) || stat(directory, &status) < 0 ||
		    status.st_dev != first.st_dev ||
		    (!is_start &&
		     (is_ceiling(directory) || system_view_holds_system_directory(directory))))
			return NULL;
		if (!(is_start && only_above) && look_at(directory, ".git", &git))
			return is_owned_like(&status, &first) && is_owned_like(&git, &first)
				       ? TAKE(directory)
				       : NULL;

		AUTO(string) char *below = directory;
		directory = path_normalized(below, "..");
	}
}

static char *resolve_from(const char *directory, const char *path)
{
	AUTO(string)
	char *joined = path[0] == '/' ? string_copy(path) : string_format("%s/%s", directory, path);

	return realpath(joined, NULL);
}

/* Where the first line of a file in `directory` leads, after `prefix`; or NULL. */
static char *follow_pointer(const char *directory, const char *name, const char *prefix)
{
	AUTO(string) char *path = path_normalized(directory, name);
	AUTO(string) char *line = read_first_line(path);

	if (!line || !has_prefix(line, prefix))
		return NULL;
	return resolve_from(directory, line + strlen(prefix));
}

static bool is_repository_of(const char *directory, const char *work_tree)
{
	struct stat owner, status;

	return stat(work_tree, &owner) == 0 && look_at(directory, "objects", &status) &&
	       look_at(directory, "refs", &status) && look_at(directory, "HEAD", &status) &&
	       look_at(directory, ".", &status) && is_owned_like(&status, &owner);
}

/* Gives the main repository if `git_directory` is its record of this linked worktree, or NULL. */
static char *main_repository_of(const char *git_directory, const char *work_tree)
{
	AUTO(string) char *records = path_normalized(git_directory, "..");
	AUTO(string) char *main = path_normalized(records, "..");
	AUTO(string) char *own_pointer = path_normalized(work_tree, ".git");
	AUTO(string) char *back = follow_pointer(git_directory, "gitdir", "");

	if (strcmp(strrchr(records, '/'), "/worktrees") != 0 || !back ||
	    strcmp(back, own_pointer) != 0 || !is_repository_of(main, work_tree))
		return NULL;
	return TAKE(main);
}

static void keep_work_tree(void *context, const char *key, const char *value)
{
	if (strcmp(key, "core.worktree") == 0) {
		free(*(char **)context);
		*(char **)context = string_copy(value);
	}
}

/* Whether its settings name this work tree, as those of a submodule's repository do. */
static bool names_work_tree(const char *git_directory, const char *work_tree)
{
	AUTO(string) char *config = path_normalized(git_directory, "config");
	AUTO(string) char *named = NULL;

	git_config_read(config, keep_work_tree, &named);

	AUTO(string) char *back = named ? resolve_from(git_directory, named) : NULL;
	return back && strcmp(back, work_tree) == 0 && is_repository_of(git_directory, work_tree);
}

/* Fills in the first three fields. */
static void read_work_tree(const struct view_plan *plan, char *work_tree, struct repository *found)
{
	struct stat git;

	found->work_tree = work_tree;
	if (!work_tree || !look_at(work_tree, ".git", &git))
		return;
	if (S_ISDIR(git.st_mode)) {
		found->git_directory = path_normalized(work_tree, ".git");
		found->shared = string_copy(found->git_directory);
		return;
	}

	AUTO(string)
	char *named =
		S_ISREG(git.st_mode) ? follow_pointer(work_tree, ".git", POINTER_PREFIX) : NULL;
	if (!named || path_is_within(named, work_tree))
		return;

	AUTO(string) char *shared = main_repository_of(named, work_tree);
	if (!shared && names_work_tree(named, work_tree))
		shared = string_copy(named);
	if (shared && !plan_holds_a_home(plan, shared)) {
		found->git_directory = TAKE(named);
		found->shared = TAKE(shared);
	}
}

static bool is_submodule_of(const char *git_directory, const struct repository *outer)
{
	if (!git_directory || !outer->git_directory)
		return false;

	AUTO(string) char *modules = path_normalized(outer->git_directory, "modules");
	return path_is_within(git_directory, modules);
}

void repository_find(const struct view_plan *plan, const char *directory, struct repository *found)
{
	read_work_tree(plan, find_work_tree(plan, directory, false), found);
	if (!found->work_tree)
		return;
	found->top = string_copy(found->work_tree);
	found->top_shared = found->shared ? string_copy(found->shared) : NULL;

	/* The repositories of all nested submodules lie beneath that of each superproject. */
	while (found->top_shared && !path_is_within(found->top_shared, found->top)) {
		AUTO(repository) struct repository outer = {0};

		read_work_tree(plan, find_work_tree(plan, found->top, true), &outer);
		if (!is_submodule_of(found->git_directory, &outer))
			return;
		free(found->top);
		free(found->top_shared);
		found->top = TAKE(outer.work_tree);
		found->top_shared = TAKE(outer.shared);
	}
}

void repository_list_inner_work_trees(const char *shared, const char *own,
				      struct string_list *paths)
{
	AUTO(string) char *records = path_normalized(shared, "worktrees");
	AUTO(listing) DIR *listing = opendir(records);

	LISTING_EACH(name, listing) {
		AUTO(string) char *record = path_normalized(records, name);
		AUTO(string) char *pointer = follow_pointer(record, "gitdir", "");
		AUTO(string) char *other = pointer ? path_normalized(pointer, "..") : NULL;

		if (other && path_is_within(other, shared) && !path_is_within(own, other) &&
		    !path_is_within(other, own) && strcmp(other, shared) != 0)
			string_list_add(paths, TAKE(other));
	}
}
