#include <string.h>

#include "base/path_text.h"
#include "base/text.h"
#include "host/held/harmless.h"
#include "host/protection/path_trace.h"
#include "host/protection/work_tree.h"
#include "host/state/listing.h"

#define POINTER_PREFIX "gitdir: "

bool is_in_repository(const struct manifest *manifest, const char *path)
{
	enum guard_zone zone = manifest_place(manifest, path).zone;

	return zone == ZONE_GIT_TOP || zone == ZONE_GIT_BARE || zone == ZONE_GIT;
}

char *resolve_in_project(const struct manifest *manifest, const char *start, const char *named)
{
	AUTO(path_trace) struct path_trace trace;
	const char *downwards = named;
	struct stat status;

	/* After a name, ".." would lead wherever a later symlink of that name made it. */
	while (has_prefix(downwards, "../"))
		downwards += 3;
	if (path_trace(start, named, &trace) < 0 || trace.links.count > 0 ||
	    (strstr(downwards, "..") && strcmp(downwards, "..") != 0) ||
	    !manifest_tree_of(manifest, trace.path) || stat(trace.path, &status) < 0 ||
	    !S_ISDIR(status.st_mode))
		return NULL;
	return TAKE(trace.path);
}

static const char *last_name(const char *path)
{
	return strrchr(path, '/') + 1;
}

static bool has_word(const char *words, const char *word, size_t length)
{
	AUTO(string) char *wanted = string_format(" %.*s ", (int)length, word);

	return !memchr(word, ' ', length) && strstr(words, wanted);
}

/* Hooks. */

static bool is_sample(const char *name)
{
	return strcmp(strrchr(name, '.') ?: "", ".sample") == 0;
}

static bool is_hooks_directory(const struct manifest *manifest, const char *path)
{
	AUTO(string) char *repository = path_normalized(path, "..");

	return strcmp(last_name(path), "hooks") == 0 && is_in_repository(manifest, repository);
}

/* Git runs no sample, but a hook beside it might run every file there. */
static bool holds_only_samples(const char *path)
{
	AUTO(listing) DIR *listing = opendir(path);

	LISTING_EACH(name, listing) {
		if (!is_sample(name))
			return false;
	}
	return listing;
}

/* What `git init --bare` and `git clone --bare` write. */
static bool has_only_plain_settings(const char *path)
{
	static const char plain[] =
		" core.repositoryformatversion core.filemode core.bare "
		"core.logallrefupdates core.symlinks core.ignorecase "
		"extensions.objectformat remote.url remote.fetch remote.mirror ";
	size_t length;
	AUTO(string) char *text = read_whole_file(path, MAX_SETTINGS_BYTES, &length);
	AUTO(settings) struct settings settings = {0};
	bool is_plain = text && !strpbrk(text, "\\\r") && !strstr(text, "::") &&
			settings_parse(&settings, text, length);

	for (const struct setting *item = settings.items;
	     is_plain && item < settings.items + settings.count; item++) {
		AUTO(string) char *key = string_format("%s.%s", item->section, item->name);

		is_plain = !*item->name || has_word(plain, key, strlen(key));
	}
	return is_plain;
}

bool head_activates_unreviewed_files(const char *path)
{
	AUTO(string) char *config = path_normalized(path, "../config");
	AUTO(string) char *hooks = path_normalized(path, "../hooks");
	AUTO(string) char *common = path_normalized(path, "../commondir");
	struct stat status;

	if (strcmp(last_name(path), "HEAD") != 0)
		return false;
	return lstat(common, &status) == 0 ||
	       (lstat(hooks, &status) == 0 &&
		(!S_ISDIR(status.st_mode) || !holds_only_samples(hooks))) ||
	       (lstat(config, &status) == 0 &&
		(!S_ISREG(status.st_mode) || !has_only_plain_settings(config)));
}

/* The files that join a work tree to its repository. */

static bool is_harmless_pointer(const struct manifest *manifest, const char *directory,
				const char *bytes)
{
	const char *named = bytes + strnlen(bytes, strlen(POINTER_PREFIX));
	AUTO(string) char *line = must_have(strndup(named, strcspn(named, "\r\n")));
	AUTO(string) char *repository = resolve_in_project(manifest, directory, line);

	return has_prefix(bytes, POINTER_PREFIX) && strcmp(named + strlen(line), "\n") == 0 &&
	       repository && is_in_repository(manifest, repository);
}

static bool is_harmless_commondir(const struct manifest *manifest, const char *directory,
				  const char *bytes)
{
	AUTO(string) char *holder = path_normalized(directory, "..");
	AUTO(string) char *common = path_normalized(directory, "../..");

	return strcmp(bytes, "../..\n") == 0 && strcmp(last_name(holder), "worktrees") == 0 &&
	       is_in_repository(manifest, directory) && is_in_repository(manifest, common);
}

/* The lists of a rebase, a cherry-pick and `git am`. */

static bool is_known_strategy(const char *name)
{
	return has_word(" ort recursive resolve ours subtree octopus ", name,
			strcspn(name, "\n")) &&
	       strlen(name + strcspn(name, "\n")) <= 1;
}

/* A line that runs a command may stay if the host's own list has it. */
static bool has_only_harmless_steps(const char *path, const char *bytes)
{
	static const char commands[] =
		" pick p revert reword r edit e squash s fixup f drop d label "
		"l reset t merge m break b update-ref u noop ";
	size_t length;
	AUTO(string) char *hosts = read_whole_file(path, MAX_SETTINGS_BYTES, &length);
	AUTO(string) char *known = string_format("\n%s\n", hosts ?: "");

	for (const char *line = bytes; *line; line += length + (line[length] == '\n')) {
		length = strcspn(line, "\n");

		AUTO(string) char *whole = string_format("\n%.*s\n", (int)length, line);
		if (length > 0 && line[0] != '#' &&
		    !has_word(commands, line, strcspn(line, " \n")) && !strstr(known, whole))
			return false;
	}
	return true;
}

static bool names_only_known_strategies(const char *bytes)
{
	AUTO(settings) struct settings settings = {0};
	bool harmless = settings_parse(&settings, bytes, strlen(bytes));
	size_t mentions = 0;

	/* Counted in the text, so that none can hide in what git would read otherwise than we do.
	 */
	for (const char *at = bytes; (at = strcasestr(at, "strategy")); at++)
		mentions += at[strlen("strategy")] != '-';

	struct values strategies = settings_find(&settings, "options", "", "strategy");
	for (size_t i = 0; i < strategies.count; i++)
		harmless &= is_known_strategy(strategies.items[i]->value ?: "");
	return harmless && mentions == strategies.count && !strchr(bytes, '\\');
}

static bool is_harmless_list(const char *path, const char *bytes)
{
	const char *name = last_name(path);

	if (strcmp(name, "git-rebase-todo") == 0 || strcmp(name, "todo") == 0)
		return has_only_harmless_steps(path, bytes);
	if (strcmp(name, "strategy") == 0)
		return is_known_strategy(bytes);
	if (strcmp(name, "opts") == 0)
		return names_only_known_strategies(bytes);
	return !bytes[strspn(bytes, " \n")];
}

/* A guest could as well move such a repository away. That of the project itself stays. */
static bool goes_with_nested_repository(const struct manifest *manifest,
					const struct change_set *all, const char *directory)
{
	const struct change *above = change_set_find(all, directory);
	AUTO(string) char *own = path_normalized(manifest_tree_of(manifest, directory), ".git");

	return above && !above->after.mode && strcmp(directory, own) != 0;
}

static bool is_harmless_removal(const struct manifest *manifest, const struct change_set *all,
				const struct change *change, const char *directory)
{
	const char *name = last_name(change->path);

	/* Only an empty one can go. */
	if (S_ISDIR(change->before.mode))
		return true;
	if (is_sample(name))
		return is_hooks_directory(manifest, directory);
	if (strcmp(name, ".git") == 0)
		return strcmp(directory, manifest_tree_of(manifest, directory)) != 0;
	return (strcmp(name, "config") == 0 || strcmp(name, "commondir") == 0) &&
	       is_in_repository(manifest, directory) &&
	       goes_with_nested_repository(manifest, all, directory);
}

bool change_is_harmless(const struct manifest *manifest, const struct change_set *all,
			const struct change *change, const char *bytes)
{
	const char *path = change->path, *name = last_name(path);
	AUTO(string) char *directory = path_normalized(path, "..");
	struct guard_place place = manifest_place(manifest, path);

	if (guard_permits_edit(&manifest->guard, manifest_tree_of(manifest, path), path,
			       change->before.mode, change->after.mode))
		return true;
	if (place.zone > ZONE_PROTECTED)
		return false;
	if (!change->after.mode)
		return is_harmless_removal(manifest, all, change, directory);
	if (S_ISDIR(change->after.mode))
		return !change->before.mode && is_hooks_directory(manifest, path);
	if (!bytes || strlen(bytes) != change->after.size)
		return false;
	if (place.zone == ZONE_GIT_LIST)
		return is_harmless_list(path, bytes);
	if (change->before.mode)
		return false;
	if (is_sample(name))
		return is_hooks_directory(manifest, directory) && holds_only_samples(directory);
	/* The new work tree would bring hooks of the guest's. */
	if (manifest->guard.has_relative_hooks)
		return false;
	if (strcmp(name, ".git") == 0)
		return guard_may_start_work_tree(place) &&
		       is_harmless_pointer(manifest, directory, bytes);
	return strcmp(name, "commondir") == 0 && is_harmless_commondir(manifest, directory, bytes);
}
