#include "host/changes/ignored.h"

#include <fcntl.h>
#include <string.h>

#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/path_text.h"
#include "base/text.h"
#include "host/changes/host_file.h"
#include "host/changes/ignore_rules.h"
#include "host/changes/staged.h"

/* A directory above the path that is being judged. */
struct level {
	struct level *parent;
	struct level *top; /* of its work tree: no rule from above that counts */
	char *path;
	size_t ignored_length;
	bool has_repository;
	bool is_in_git; /* where no rule counts */
	struct string_list rules;
	struct staged hosts_index, guests_index; /* at the top of a work tree */
};

struct ignore_walk {
	const struct change_set *set;
	const char *here;
	struct level *deepest;
};

static void read_rules(const struct ignore_walk *walk, struct level *level, const char *name)
{
	AUTO(fd) int fd = host_file_open_before(walk->set, level->path, name);
	AUTO(text) struct text text = {0};

	if (fd >= 0 && host_read_all(fd, MIB, &text) >= 0)
		ignore_rules_add(&level->rules, text_string(&text));
}

/* A linked work tree or a submodule has a file that says where its repository is. */
static char *find_repository(const struct ignore_walk *walk, const char *directory)
{
	static const char prefix[] = "gitdir: ";
	AUTO(string) char *path = path_normalized(directory, ".git");
	const struct change *change = change_set_find(walk->set, path);
	AUTO(host_file) struct host_file file = NO_HOST_FILE;
	AUTO(text) struct text link = {0};

	if ((change && !change->before.mode) || host_file_examine(path, &file) < 0 ||
	    !file.state.mode)
		return NULL;

	AUTO(fd) int fd = host_file_open_before(walk->set, directory, ".git");
	if (fd < 0 || host_read_all(fd, PAGE_BYTES, &link) < 0 ||
	    !has_prefix(text_string(&link), prefix))
		return TAKE(path);
	link.data[strcspn(link.data, "\r\n")] = '\0';
	return path_normalized(directory, link.data + strlen(prefix));
}

static void read_indexes(const struct ignore_walk *walk, struct level *level,
			 const char *repository)
{
	AUTO(string) char *path = path_normalized(repository, GIT_INDEX_NAME);
	const struct change *change = change_set_find(walk->set, path);
	AUTO(fd) int hosts = host_file_open_before(walk->set, repository, GIT_INDEX_NAME);
	AUTO(fd)
	int guests =
		change ? content_open(walk->set->contents, change->after.content, O_RDONLY) : -1;
	AUTO(host_file) struct host_file place = NO_HOST_FILE;

	host_file_examine(path, &place);
	staged_read(hosts, place.directory, &level->hosts_index);
	staged_read(guests, place.directory, &level->guests_index);
}

static const char *relative_to(const struct level *level, const char *path)
{
	return path + (level->path[1] ? strlen(level->path) + 1 : 1);
}

static bool is_tracked(const struct level *top, const char *path)
{
	return staged_has(&top->hosts_index, relative_to(top, path)) ||
	       staged_has(&top->guests_index, relative_to(top, path));
}

/* For a name in `directory`. The deepest rules win, and nothing comes back out of a directory. */
static size_t judge_name(const struct level *directory, const char *path, bool is_directory)
{
	enum ignore_verdict verdict = NO_RULE;

	if (directory->ignored_length)
		return directory->ignored_length;
	if (directory->is_in_git || strcmp(basename(path), ".git") == 0)
		return 0;
	for (const struct level *at = directory; verdict == NO_RULE && at != directory->top->parent;
	     at = at->parent)
		verdict = ignore_rules_judge(&at->rules, relative_to(at, path), is_directory);
	return verdict == IGNORED ? strlen(path) : 0;
}

/* Takes ownership of `path`. */
static void enter(struct ignore_walk *walk, char *path)
{
	struct level *level = must_have(calloc(1, sizeof(*level))), *parent = walk->deepest;

	*level = (struct level){parent, parent ? parent->top : level, path};
	walk->deepest = level;
	if (parent) {
		level->ignored_length = judge_name(parent, path, true);
		level->is_in_git = parent->is_in_git || strcmp(basename(path), ".git") == 0;
	}
	if (level->ignored_length && walk->here && path_is_within(walk->here, path)) {
		level->ignored_length = 0;
		level->top = level;
	}
	if (level->is_in_git)
		return;

	AUTO(string) char *repository = find_repository(walk, path);
	if (repository) {
		AUTO(string) char *excludes = path_normalized(repository, "info/exclude");

		level->top = level;
		level->has_repository = true;
		level->ignored_length = 0;
		read_indexes(walk, level, repository);
		read_rules(walk, level, excludes);
	}
	if (!level->ignored_length)
		read_rules(walk, level, ".gitignore");
}

static void leave(struct ignore_walk *walk)
{
	struct level *level = walk->deepest;

	walk->deepest = level->parent;
	string_list_cleanup(&level->rules);
	staged_cleanup(&level->hosts_index);
	staged_cleanup(&level->guests_index);
	free(level->path);
	free(level);
}

struct ignore_walk *ignore_walk_create(const struct change_set *set, const char *here)
{
	struct ignore_walk *walk = must_have(calloc(1, sizeof(*walk)));

	*walk = (struct ignore_walk){set, here};
	enter(walk, string_copy("/"));
	return walk;
}

void ignore_walk_destroy(struct ignore_walk *walk)
{
	while (walk->deepest)
		leave(walk);
	free(walk);
}

static bool is_file_or_link(mode_t mode)
{
	return mode && !S_ISDIR(mode);
}

size_t ignore_walk_judge(struct ignore_walk *walk, const struct change *change)
{
	const char *path = change->path;
	AUTO(string) char *directory = path_normalized(path, "..");

	if (walk->here && path_is_within(walk->here, path))
		return 0;
	while (!path_is_within(directory, walk->deepest->path))
		leave(walk);
	for (const char *slash; (slash = strchr(relative_to(walk->deepest, path), '/'));)
		enter(walk, must_have(strndup(path, slash - path)));

	bool is_directory =
		!is_file_or_link(change->before.mode) && !is_file_or_link(change->after.mode);
	size_t length = judge_name(walk->deepest, path, is_directory);
	return length && !is_tracked(walk->deepest->top, path) ? length : 0;
}

const char *ignore_walk_repository(const struct ignore_walk *walk)
{
	const struct level *top = walk->deepest->top;

	return top->has_repository ? top->path : NULL;
}
