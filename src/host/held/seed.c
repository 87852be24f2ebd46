#include "host/held/seed.h"

#include <fcntl.h>
#include <string.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "host/changes/install.h"
#include "host/changes/sparse.h"
#include "host/held/versions.h"
#include "host/protection/work_tree.h"

#define MAX_COMPARED_BYTES (64 * MIB)

static bool entry_agrees(const struct waiting *waiting, const struct git_index *index,
			 const struct file_state *state)
{
	if (S_ISLNK(state->mode))
		return S_ISLNK(index->mode) &&
		       git_entry_has_contents(index, state->target, strlen(state->target));
	if (!S_ISREG(state->mode) || (index->mode ^ state->mode) & (S_IFMT | S_IXUSR))
		return false;

	AUTO(string) char *bytes = waiting_read_content(waiting, state, MAX_COMPARED_BYTES);
	return bytes && git_entry_has_contents(index, bytes, state->size);
}

/* Git tracks nothing there, whatever an index says. */
static bool lies_in_repository(const char *path)
{
	return strcasestr(path, "/.git/") || strcasecmp(strrchr(path, '/'), "/.git") == 0;
}

/* Judges the changes whose entry in `tops` is `top`, and takes those entries. */
static void compare_work_tree(const struct waiting *waiting, char **tops, const char *top,
			      bool *agrees)
{
	const struct change_set *set = &waiting->set;
	AUTO(work_tree) struct work_tree tree = {0};
	bool has_index = work_tree_open(&tree, top);

	for (size_t i = 0; i < set->count; i++) {
		if (tops[i] && strcmp(tops[i], top) == 0)
			agrees[i] = has_index && !set->changes[i].after.mode;
	}
	while (has_index && git_index_next(&tree.index)) {
		AUTO(string) char *path = path_normalized(top, tree.index.path);
		const struct change *change = change_set_find(set, path);
		size_t i = change ? (size_t)(change - set->changes) : 0;

		if (change && tops[i] && strcmp(tops[i], top) == 0)
			agrees[i] = entry_agrees(waiting, &tree.index, &change->after);
	}
	for (size_t i = 0; i < set->count; i++) {
		if (tops[i] && strcmp(tops[i], top) == 0)
			free(TAKE(tops[i]));
	}
}

bool *waiting_compare_with_index(const struct waiting *waiting)
{
	const struct change_set *set = &waiting->set;
	bool *agrees = must_have(calloc(set->count + 1, sizeof(bool)));
	char **tops = must_have(calloc(set->count + 1, sizeof(char *)));

	for (size_t i = 0; i < set->count; i++) {
		AUTO(string) char *directory = path_normalized(set->changes[i].path, "..");

		if (!lies_in_repository(set->changes[i].path))
			tops[i] = work_tree_top(directory);
	}
	for (size_t i = 0; i < set->count; i++) {
		AUTO(string) char *top = tops[i] ? string_copy(tops[i]) : NULL;

		if (top)
			compare_work_tree(waiting, tops, top, agrees);
	}
	free(tops);
	return agrees;
}

bool *waiting_choose_seeds(const struct waiting *waiting, const struct string_list *own)
{
	const struct change_set *set = &waiting->set;
	bool *chosen = waiting_compare_with_index(waiting);

	for (size_t i = 0; i < set->count; i++)
		chosen[i] |= versions_have(own, &set->changes[i]);

	/* A directory is made if anything in it is, and goes only if everything in it does. */
	for (size_t i = set->count; i-- > 0;) {
		AUTO(string) char *directory = path_normalized(set->changes[i].path, "..");
		const struct change *above = change_set_find(set, directory);

		if (above && S_ISDIR(above->after.mode))
			chosen[above - set->changes] |= chosen[i];
		else if (above)
			chosen[above - set->changes] &= chosen[i];
	}
	return chosen;
}

/* The name that is held, with all that the layer is to have beneath it. */
struct top {
	const char *path;
	int store;
	struct stat directory; /* of the host, which lends its owner */
};

static void top_cleanup(struct top *top)
{
	fd_cleanup(&top->store);
}

static int record_top(int layer, const char *path, struct top *top)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;
	AUTO(string) char *directory = path_normalized(path, "..");
	struct statx status;

	TRY(host_file_examine(path, &file));
	TRY(host_result(statx(file.directory, "", AT_EMPTY_PATH, STATX_WANTED, &status)));
	TRY(host_result(fstat(file.directory, &top->directory)));

	struct file_id id = file_id_of(&status);
	fd_drop(&top->store);
	top->store = TRY(held_record(layer, &id, directory, file.name,
				     held_stamp(file.directory, file.name)));
	top->path = path;
	return 0;
}

static int make_file(const struct waiting *waiting, int store, const char *name,
		     const struct file_state *state)
{
	if (S_ISLNK(state->mode))
		return (int)host_result(symlinkat(state->target, store, name));
	if (S_ISDIR(state->mode)) {
		TRY(host_result(mkdirat(store, name, S_IRWXU)));
		return (int)host_result(
			fchmodat(store, name, (state->mode & ACCESSPERMS) | S_IRWXU, 0));
	}

	AUTO(fd) int from = content_open(waiting->set.contents, state->content, O_RDONLY);
	AUTO(fd)
	int to = (int)host_result(
		openat(store, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
	TRY(sparse_copy(TRY(from), TRY(to), state->size, NULL));
	TRY(install_time(to, state));
	return (int)host_result(fchmod(to, state->mode & ACCESSPERMS));
}

int layer_seed(int layer, const struct waiting *waiting, const bool *chosen,
	       struct manifest *manifest)
{
	AUTO(top) struct top top = {.store = -1};

	for (size_t i = 0; i < waiting->set.count; i++) {
		const struct change *change = &waiting->set.changes[i];

		if (!chosen[i])
			continue;
		/* What is removed is in a directory of the host's, also beneath another removal. */
		if (!top.path || change->before.mode || !path_is_within(change->path, top.path))
			TRY(record_top(layer, change->path, &top));

		const char *name = change->path + (strrchr(top.path, '/') + 1 - top.path);
		if (change->after.mode)
			TRY(make_file(waiting, top.store, name, &change->after));
		if (change->after.mode && geteuid() == 0)
			(void)!fchownat(top.store, name, top.directory.st_uid, top.directory.st_gid,
					AT_SYMLINK_NOFOLLOW);
		if (!manifest_tree_of(manifest, change->path))
			continue;
		manifest_add_known(manifest, change->path, held_stamp(top.store, name));
		versions_add(&manifest->own, change);
	}
	versions_sort(&manifest->own);
	return 0;
}
