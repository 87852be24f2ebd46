#include "gofer/guard.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

/* docs/agents.md has the same lists. Case is ignored, as some filesystems ignore it. */
/* clang-format off */
static const char *const settings[] = {
	/* Shells. */
	".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".profile",
	".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout", ".cshrc", ".tcshrc", ".kshrc",
	".envrc", ".ssh",
	/* Git, and the tools that run its hooks. */
	".gitconfig", ".githooks", ".husky", ".pre-commit-config.yaml",
	/* Editors. */
	".vscode", ".idea", ".zed", ".devcontainer", ".vim", ".vimrc", ".exrc", ".nvimrc",
	".nvim.lua", ".emacs", ".emacs.d", ".dir-locals.el",
	/* Agents. */
	".claude", ".claude.json", ".mcp.json", ".cursor", ".codex", ".gemini", ".aider.conf.yml",
	NULL,
};
static const char *const in_config[] = {
	"git", "fish", "nvim", "Code", "systemd", "autostart", "environment.d", NULL,
};
/* clang-format on */
static const char *const in_git[] = {"config", "config.worktree", "hooks", "commondir", NULL};
static const char *const git_refs[] = {"refs", "logs", NULL};
/* With a HEAD beside it, either would make a repository of a directory of branches. */
static const char *const in_git_refs[] = {"objects", "commondir", NULL};
static const char *const packages[] = {"node_modules", "site-packages", "dist-packages", NULL};

static bool is_among(const char *name, const char *const *names)
{
	for (; *names; names++) {
		if (strcasecmp(name, *names) == 0)
			return true;
	}
	return false;
}

static bool ends_in_git(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot && strcasecmp(dot, ".git") == 0;
}

static enum guard_zone zone_in_tree(enum guard_zone parent, const char *name)
{
	if (ends_in_git(name))
		return ZONE_GIT_TOP;
	/* Git takes any directory that has one for a bare repository, and obeys its config. */
	if (strcmp(name, "HEAD") == 0)
		return ZONE_PROTECTED;
	if (parent == ZONE_PACKAGES || is_among(name, packages))
		return ZONE_PACKAGES;
	if (parent == ZONE_CONFIG && is_among(name, in_config))
		return ZONE_PROTECTED;
	if (name[0] != '.')
		return ZONE_PLAIN;
	if (is_among(name, settings))
		return ZONE_PROTECTED;
	return strcasecmp(name, ".config") == 0 ? ZONE_CONFIG : ZONE_PLAIN;
}

static enum guard_zone zone_of(enum guard_zone parent, const char *name)
{
	switch (parent) {
	case ZONE_PLAIN:
	case ZONE_PACKAGES:
	case ZONE_CONFIG:
		return zone_in_tree(parent, name);
	case ZONE_GIT_TOP:
	case ZONE_GIT:
		if (parent == ZONE_GIT_TOP && is_among(name, git_refs))
			return ZONE_GIT_REFS;
		return is_among(name, in_git) || is_among(name, settings) ? ZONE_PROTECTED
									  : ZONE_GIT;
	case ZONE_GIT_REFS:
		return is_among(name, in_git_refs) ? ZONE_PROTECTED : ZONE_GIT_REFS;
	default:
		return parent;
	}
}

/* Of two marks for one path, the later wins. */
static void follow_marks(const struct guard *guard, struct guard_place directory, const char *name,
			 struct guard_place *place)
{
	size_t length = strlen(name);

	place->path_length = directory.path_length + 1 + length;
	for (size_t i = 0; i < guard->count; i++) {
		const struct guard_mark *mark = &guard->marks[i];

		if (!(directory.marks_ahead >> i & 1) ||
		    strncmp(mark->path + directory.path_length + 1, name, length) != 0)
			continue;
		if (mark->path[place->path_length] == '/') {
			place->marks_ahead |= 1ULL << i;
		} else if (!mark->path[place->path_length]) {
			place->zone = mark->protects ? ZONE_MARKED : ZONE_OPEN;
			place->is_git_link = false;
		}
	}
}

struct guard_place guard_step(const struct guard *guard, struct guard_place directory,
			      const char *name)
{
	struct guard_place place = {.zone = zone_of(directory.zone, name)};

	place.is_git_link = place.zone != ZONE_OPEN && strcasecmp(name, ".git") == 0;
	if (directory.marks_ahead)
		follow_marks(guard, directory, name, &place);
	return place;
}

/* Returns the rest of the path, or NULL if it has no name left. */
static const char *take_name(const char *path, char name[NAME_MAX + 1])
{
	path += strspn(path, "/");

	size_t length = strcspn(path, "/");
	*(char *)mempcpy(name, path, MIN(length, NAME_MAX)) = '\0';
	return length > 0 ? path + length : NULL;
}

struct guard_place guard_walk(const struct guard *guard, struct guard_place start, const char *path)
{
	for (char name[NAME_MAX + 1]; (path = take_name(path, name));)
		start = guard_step(guard, start, name);
	return start;
}

struct guard_place guard_root(const struct guard *guard, const char *host_path)
{
	struct guard_place place = {.zone = ZONE_PLAIN};

	for (size_t i = 0; i < guard->count; i++) {
		if (guard->marks[i].path[1])
			place.marks_ahead |= 1ULL << i;
		else
			place.zone = guard->marks[i].protects ? ZONE_MARKED : ZONE_OPEN;
	}
	for (char name[NAME_MAX + 1]; (host_path = take_name(host_path, name));) {
		place = guard_step(guard, place, name);
		place.is_git_link = false;
		if (place.zone == ZONE_PROTECTED || place.zone == ZONE_PACKAGES)
			place.zone = ZONE_PLAIN;
	}
	return place;
}

static bool is_protected(struct guard_place place)
{
	return place.zone == ZONE_PROTECTED || place.zone == ZONE_MARKED;
}

static bool leads_to_protected_names(const struct guard *guard, struct guard_place place)
{
	for (size_t i = 0; place.marks_ahead && i < guard->count; i++) {
		if ((place.marks_ahead >> i & 1) && guard->marks[i].protects)
			return true;
	}
	return place.zone == ZONE_CONFIG || place.zone == ZONE_GIT_TOP || place.zone == ZONE_GIT;
}

bool guard_permits_name(const struct guard *guard, struct guard_place place, mode_t type)
{
	/* Through a symlink, the host would find those names where the guest may write them. */
	if (type == S_IFLNK && leads_to_protected_names(guard, place))
		return false;
	/* Git appends to a branch's log wherever that leads, and the guest names the branch. */
	if (type == S_IFLNK && place.zone == ZONE_GIT_REFS)
		return false;
	return !is_protected(place) && !place.is_git_link;
}

bool guard_permits_change(struct guard_place place, mode_t type)
{
	return !is_protected(place) && (!place.is_git_link || type == S_IFDIR);
}

bool guard_permits_move(struct guard_place from, struct guard_place to)
{
	if (from.marks_ahead || to.marks_ahead)
		return false;
	return from.zone == to.zone || to.zone == ZONE_OPEN ||
	       (from.zone == ZONE_PLAIN && to.zone == ZONE_PACKAGES);
}
