#include "host/held/waiting.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sha1.h>
#include <string.h>
#include <sys/file.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "base/random.h"
#include "host/changes/sparse.h"
#include "host/protection/git_config.h"
#include "host/protection/work_tree.h"
#include "host/state/listing.h"

#define LISTS "waiting"
#define TREE_LINK "tree"
#define PROJECT_LINK "project"
#define DRAFT "draft"
/* Every reader of JSON holds so many exactly. */
#define CONTENT_NUMBER_BITS 52

int waiting_lock(const char *home, struct error *error)
{
	AUTO(string) char *path = path_normalized(home, "lock");
	AUTO(fd) int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0)
		return error_from_errno(error, "cannot lock %s", path);
	return fd_take(&lock);
}

void waiting_cleanup(struct waiting *waiting)
{
	change_set_cleanup(&waiting->set);
	change_set_cleanup(&waiting->aside);
	string_list_cleanup(&waiting->trees);
	string_list_cleanup(&waiting->projects);
	free(waiting->home);
	fd_cleanup(&waiting->lock);
}

/* Contents. */

static int new_content(const struct waiting *waiting, struct file_state *state)
{
	random_fill(&state->content, sizeof(state->content));
	state->content = state->content >> (64 - CONTENT_NUMBER_BITS) | 1;
	return content_open(waiting->set.contents, state->content, O_WRONLY | O_CREAT | O_EXCL);
}

int waiting_copy_content(const struct waiting *waiting, int from, struct file_state *state)
{
	AUTO(fd) int to = new_content(waiting, state);

	return sparse_copy(from, TRY(to), state->size, NULL);
}

int waiting_write_content(const struct waiting *waiting, const char *bytes,
			  struct file_state *state)
{
	AUTO(fd) int to = new_content(waiting, state);

	TRY(host_result(ftruncate(TRY(to), (off_t)state->size)));
	return sparse_write(to, bytes, state->size, 0);
}

char *waiting_read_content(const struct waiting *waiting, const struct file_state *state,
			   size_t limit)
{
	AUTO(string)
	char *path =
		string_format("%s/" CHANGES_CONTENTS "/%" PRIu64, waiting->home, state->content);
	size_t length;
	AUTO(string) char *bytes = state->content ? read_whole_file(path, limit, &length) : NULL;

	return bytes && length == state->size ? TAKE(bytes) : NULL;
}

void waiting_remove_contents(const struct waiting *waiting, const struct change *change)
{
	uint64_t numbers[] = {change->before.content, change->after.content};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		AUTO(string) char *name = string_format("%" PRIu64, numbers[i]);

		if (numbers[i])
			unlinkat(waiting->set.contents, name, 0);
	}
}

/* The set. */

static void move_to(struct change_set *set, struct change *change)
{
	set->changes = array_grown(set->changes, set->count, sizeof(*change));
	set->changes[set->count++] = *change;
	*change = (struct change){0};
}

struct change *waiting_find(const struct waiting *waiting, const char *path)
{
	struct change *change = change_set_find(&waiting->set, path);

	return change && !change->is_made ? change : NULL;
}

void waiting_add(struct waiting *waiting, struct change *change)
{
	struct change *old = waiting_find(waiting, change->path);

	if (old)
		old->is_made = true;
	change->is_protected = true;
	move_to(&waiting->aside, change);
}

void waiting_add_list(struct waiting *waiting, const char *tree, const char *project)
{
	for (size_t i = 0; i < waiting->trees.count; i++) {
		if (strcmp(waiting->trees.items[i], tree) == 0) {
			free(waiting->projects.items[i]);
			waiting->projects.items[i] = string_copy(project);
			return;
		}
	}
	string_list_add(&waiting->trees, string_copy(tree));
	string_list_add(&waiting->projects, string_copy(project));
}

/* Loading. */

static bool is_superseded(const struct waiting *waiting, const struct change *change)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;
	AUTO(string) char *directory = path_normalized(change->path, "..");
	const struct change *above = waiting_find(waiting, directory);

	/* What cannot be examined now may be there again later. */
	if (host_file_examine(change->path, &file) < 0)
		return false;
	if (change->after.mode && (above ? !S_ISDIR(above->after.mode) : file.directory < 0))
		return true;
	if (S_ISDIR(file.state.mode))
		return !S_ISDIR(change->before.mode);
	return host_file_matches(&file, &change->before, waiting->set.contents) == 0;
}

/* The removal of a directory goes too, if the host has kept something in it. */
static void drop_removals_above(const struct waiting *waiting, const char *path)
{
	AUTO(string) char *directory = path_normalized(path, "..");
	struct change *above = waiting_find(waiting, directory);
	struct stat status;

	if (!above || !S_ISDIR(above->before.mode) || lstat(path, &status) < 0)
		return;
	above->is_made = true;
	drop_removals_above(waiting, directory);
}

static size_t drop_superseded(const struct waiting *waiting)
{
	size_t count = 0;

	for (size_t i = 0; i < waiting->set.count; i++) {
		struct change *change = &waiting->set.changes[i];

		if (!is_superseded(waiting, change))
			continue;
		change->is_made = true;
		drop_removals_above(waiting, change->path);
		count++;
	}
	return count;
}

static char *read_link_in(const char *directory, const char *name)
{
	AUTO(string) char *path = path_normalized(directory, name);
	char target[PATH_MAX];
	ssize_t length = readlink(path, target, sizeof(target));

	return length > 0 ? must_have(strndup(target, length)) : NULL;
}

static bool is_within_any(const char *path, const struct string_list *trees)
{
	for (size_t i = 0; i < trees->count; i++) {
		if (path_is_within(path, trees->items[i]))
			return true;
	}
	return false;
}

static int load_list(struct waiting *waiting, const char *directory,
		     const struct string_list *trees, const char *project, struct error *error)
{
	AUTO(string) char *tree = read_link_in(directory, TREE_LINK);
	AUTO(string) char *its_project = read_link_in(directory, PROJECT_LINK);
	AUTO(change_set) struct change_set list = NO_CHANGE_SET;

	if (!tree || !its_project)
		return 0;

	bool is_ours = project && strcmp(its_project, project) == 0;
	bool overlaps = is_ours || is_within_any(tree, trees);
	for (size_t i = 0; i < trees->count; i++)
		overlaps |= path_is_within(trees->items[i], tree);
	if (!overlaps)
		return 0;

	int result = change_set_load(directory, &list, error);
	if (result < 0)
		return result == -ENOENT ? 0 : result;
	waiting_add_list(waiting, tree, its_project);
	for (struct change *change = list.changes; change < list.changes + list.count; change++) {
		if (path_is_within(change->path, tree))
			move_to(is_ours || is_within_any(change->path, trees) ? &waiting->set
									      : &waiting->aside,
				change);
	}
	return 0;
}

static int load_lists(struct waiting *waiting, const struct string_list *trees, const char *project,
		      struct error *error)
{
	AUTO(string) char *path = path_normalized(waiting->home, LISTS);
	AUTO(listing) DIR *lists = opendir(path);

	if (!lists)
		return errno == ENOENT ? 0 : error_from_errno(error, "cannot read %s", path);
	LISTING_EACH(name, lists) {
		AUTO(string) char *directory = path_normalized(path, name);

		if (name[0] != '.')
			TRY(load_list(waiting, directory, trees, project, error));
	}
	return 0;
}

/* Saving. */

/* The list of the deepest mount that holds it. */
static const char *list_for(const struct waiting *waiting, const char *path)
{
	const char *deepest = NULL;

	for (size_t i = 0; i < waiting->trees.count; i++) {
		const char *tree = waiting->trees.items[i];

		if (path_is_within(path, tree) && (!deepest || path_is_within(tree, deepest)))
			deepest = tree;
	}
	return deepest;
}

static int set_link(int directory, const char *name, const char *target)
{
	unlinkat(directory, DRAFT, 0);
	TRY(host_result(symlinkat(target, directory, DRAFT)));
	return (int)host_result(renameat(directory, DRAFT, directory, name));
}

/* Returns how many changes it has written. */
static long write_list(const struct waiting *waiting, const char *tree, FILE *file)
{
	const struct change_set *sets[] = {&waiting->set, &waiting->aside};
	long count = 0;

	TRY(changes_write_header(file));
	for (size_t set = 0; set < ARRAY_SIZE(sets); set++) {
		for (size_t i = 0; i < sets[set]->count; i++) {
			const struct change *change = &sets[set]->changes[i];

			if (change->is_made || list_for(waiting, change->path) != tree)
				continue;
			TRY(change_write(file, change));
			count++;
		}
	}
	TRY(changes_write_end(file, count));
	if (count > 0 && (fflush(file) != 0 || fsync(fileno(file)) < 0))
		return -errno;
	return count;
}

static void remove_list(int directory, const char *path)
{
	static const char *const parts[] = {CHANGES_LIST, CHANGES_CONTENTS, TREE_LINK, PROJECT_LINK,
					    DRAFT};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		unlinkat(directory, parts[i], 0);
	rmdir(path);
}

static int save_list(const struct waiting *waiting, const char *tree, const char *project)
{
	char hash[SHA1_DIGEST_STRING_LENGTH];
	AUTO(string) char *lists = path_normalized(waiting->home, LISTS);
	AUTO(string)
	char *path = path_normalized(lists, SHA1Data((const uint8_t *)tree, strlen(tree), hash));
	AUTO(string) char *draft = path_normalized(path, DRAFT);

	mkdir(lists, S_IRWXU);
	mkdir(path, S_IRWXU);

	AUTO(fd) int directory = (int)host_result(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
	TRY(set_link(TRY(directory), TREE_LINK, tree));
	TRY(set_link(directory, PROJECT_LINK, project));
	TRY(set_link(directory, CHANGES_CONTENTS, "../../" CHANGES_CONTENTS));

	AUTO(stream) FILE *file = fopen(draft, "wxe");
	if (!file)
		return -errno;
	if (TRY(write_list(waiting, tree, file)) > 0)
		return (int)host_result(renameat(directory, DRAFT, directory, CHANGES_LIST));
	remove_list(directory, path);
	return 0;
}

/* Only now that no list names them can their contents go. */
static void forget_dropped(struct waiting *waiting)
{
	struct change_set *set = &waiting->set;
	size_t kept = 0;

	for (struct change *change = set->changes; change < set->changes + set->count; change++) {
		if (change->is_made) {
			waiting_remove_contents(waiting, change);
			change_cleanup(change);
		} else {
			set->changes[kept++] = *change;
		}
	}
	set->count = kept;
}

static int save_lists(struct waiting *waiting, struct error *error)
{
	for (size_t i = 0; i < waiting->trees.count; i++) {
		int result =
			save_list(waiting, waiting->trees.items[i], waiting->projects.items[i]);

		if (result < 0)
			return error_set(error, result, "cannot keep the held changes in %s: %s",
					 waiting->home, errno_text(result));
	}
	forget_dropped(waiting);
	return 0;
}

int waiting_save(struct waiting *waiting, struct error *error)
{
	struct change_set *set = &waiting->set, *aside = &waiting->aside;

	TRY(save_lists(waiting, error));
	set->changes = must_have(
		reallocarray(set->changes, set->count + aside->count + 1, sizeof(*set->changes)));
	for (size_t i = 0; i < aside->count; i++)
		set->changes[set->count++] = aside->changes[i];
	aside->count = 0;
	change_set_sort(set);
	return 0;
}

int waiting_open(struct waiting *waiting, const char *home, const struct string_list *trees,
		 const char *project, struct error *error)
{
	AUTO(string) char *contents = path_normalized(home, CHANGES_CONTENTS);

	waiting->home = string_copy(home);
	waiting->lock = TRY(waiting_lock(home, error));
	mkdir(contents, S_IRWXU);
	waiting->set.contents = open(contents, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (waiting->set.contents < 0)
		return error_from_errno(error, "cannot open %s", contents);
	TRY(load_lists(waiting, trees, project, error));
	change_set_sort(&waiting->set);
	return drop_superseded(waiting) > 0 ? save_lists(waiting, error) : 0;
}
