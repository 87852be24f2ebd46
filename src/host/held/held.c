#include "host/held/held.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "host/held/absent_work_trees.h"
#include "host/held/harmless.h"
#include "host/held/records.h"
#include "host/held/seed.h"
#include "host/held/settle.h"
#include "host/protection/survey.h"
#include "host/protection/work_tree.h"
#include "host/state/home.h"
#include "host/view/view_lookup.h"

#define LAYERS "running"
/* A gofer without capabilities must search it. The directories above it are private. */
#define LAYER_MODE 0755

struct held {
	char *home, *layer;
	int lock; /* on the layer, which shows that its sandbox is alive */
	struct manifest manifest;
};

static void held_destroy(struct held *held)
{
	manifest_cleanup(&held->manifest);
	fd_cleanup(&held->lock);
	free(held->home);
	free(held->layer);
	free(held);
}

DEFINE_AUTO(held, struct held *, held_destroy);

static struct held *held_create(const char *home)
{
	struct held *held = must_have(calloc(1, sizeof(*held)));

	held->home = string_copy(home);
	held->lock = -1;
	return held;
}

/* The work tree around the current directory, unless that is the whole home. */
static char *current_project(void)
{
	AUTO(string) char *here = getcwd(NULL, 0) ?: string_copy("/");
	AUTO(string) char *top = work_tree_top(here);
	AUTO(string) char *home = realpath(getenv("HOME") ?: "/", NULL);

	return top && !path_is_within(home ?: "/", top) ? TAKE(top) : TAKE(here);
}

static int lock_layer(const char *path)
{
	AUTO(fd) int lock = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0 ? -errno : fd_take(&lock);
}

int held_settle(struct held *held, struct error *error)
{
	return held ? layer_settle(held->home, held->layer, &held->manifest, true, error) : 0;
}

struct string_list held_own_writes(const struct held *held)
{
	return held ? held->manifest.own : (struct string_list){0};
}

int held_close(struct held *held, struct error *error)
{
	AUTO(held) struct held *owned = held;

	if (!owned)
		return 0;
	TRY(layer_settle(owned->home, owned->layer, &owned->manifest, false, error));
	layer_remove_tree(owned->layer);
	return 0;
}

static void recover_layer(const char *home, const char *path)
{
	AUTO(held) struct held *held = held_create(home);
	struct error error;

	held->layer = string_copy(path);
	held->lock = lock_layer(path);
	if (held->lock < 0)
		return;

	int result = manifest_read(&held->manifest, path);
	if (result == -ENOENT)
		layer_remove_tree(path);
	if (result == 0 && held_close(TAKE(held), &error) < 0)
		log_message("%s", error.message);
}

/* Settles the layers whose launchers were killed. */
static int recover_layers(const char *home, struct error *error)
{
	AUTO(string) char *layers = path_normalized(home, LAYERS);
	AUTO(string_list) struct string_list names = {0};
	int lock = TRY(waiting_lock(home, error));

	/* A layer is made and locked under this lock, so none of these is one that is starting. */
	layer_list_names(AT_FDCWD, layers, &names);
	close(lock);
	for (size_t i = 0; i < names.count; i++) {
		AUTO(string) char *path = path_normalized(layers, names.items[i]);

		recover_layer(home, path);
	}
	return 0;
}

/* The caller has the lock of the waiting changes. */
static int make_layer(struct held *held, const struct waiting *waiting, const bool *seeds,
		      const struct string_list *locks)
{
	AUTO(string) char *layers = path_normalized(held->home, LAYERS);

	mkdir(layers, S_IRWXU);
	held->layer = path_normalized(layers, "XXXXXX");
	if (!mkdtemp(held->layer) || chmod(held->layer, LAYER_MODE) < 0)
		return -errno;
	held->lock = TRY(lock_layer(held->layer));

	mode_t mask = umask(0);
	int result = layer_seed(held->lock, waiting, seeds, &held->manifest);
	if (result == 0)
		result = absent_work_trees_lock(held->lock, locks);
	umask(mask);
	return result < 0 ? result : manifest_write(&held->manifest, held->layer);
}

static void describe(const struct sandbox_spec *spec, struct manifest *manifest,
		     struct string_list *shown)
{
	const struct guard *guard = &spec->rules.guard;

	for (size_t i = 0; i < spec->view_count; i++) {
		const struct view_entry *entry = &spec->view[i];

		if (entry->caller_path)
			string_list_add(shown, string_copy(entry->source));
		if (view_is_guarded(entry) && entry->is_directory)
			string_list_add(&manifest->trees, string_copy(entry->source));
	}
	for (size_t i = 0; i < guard->count; i++)
		guard_mark(&manifest->guard, guard->marks[i].path, guard->marks[i].zone);
	manifest->guard.has_relative_hooks = guard->has_relative_hooks;
}

/* NULL if there is none, and none is to be made or can be. */
static char *find_home(bool is_needed)
{
	AUTO(string) char *home = NULL;
	struct error unused;

	if (is_needed)
		return state_home_make(HELD_DIRECTORY, &home, &unused) < 0 ? NULL : TAKE(home);
	if (state_home_find(HELD_DIRECTORY, &home, &unused) < 0 || access(home, W_OK) < 0)
		return NULL;
	return find_home(true);
}

static bool has_writable_mount(const struct sandbox_spec *spec)
{
	for (size_t i = 0; i < spec->view_count; i++) {
		if (view_is_guarded(&spec->view[i]) && spec->view[i].is_directory)
			return true;
	}
	return false;
}

int held_open(struct sandbox_spec *spec, struct held **opened, struct error *error)
{
	AUTO(string_list) struct string_list locks = {0};

	absent_work_trees_list(spec, &locks);

	bool is_needed = has_writable_mount(spec) || locks.count > 0;
	AUTO(string) char *home = spec->rules.has_safe_defaults ? find_home(is_needed) : NULL;

	*opened = NULL;
	if (!home || access(home, W_OK) < 0) {
		absent_work_trees_make_read_only(&spec->rules.guard, &locks);
		return 0;
	}

	AUTO(held) struct held *held = held_create(home);
	AUTO(string_list) struct string_list shown = {0};
	AUTO(waiting) struct waiting waiting = NO_WAITING;

	describe(spec, &held->manifest, &shown);
	if (shown.count == 0)
		return 0;
	TRY(waiting_open(&waiting, home, &shown, NULL, error));

	bool *seeds = waiting_choose_seeds(&waiting, &spec->rules.own_held_writes);
	for (size_t i = 0; i < waiting.set.count; i++) {
		seeds[i] = seeds[i] && !view_hides(spec, waiting.set.changes[i].path);
		is_needed |= seeds[i];
	}
	held->manifest.project = is_needed ? current_project() : NULL;

	int result = is_needed ? make_layer(held, &waiting, seeds, &locks) : 0;
	free(seeds);
	if (result < 0)
		return error_set(error, result, "cannot prepare %s for held writes: %s", home,
				 errno_text(result));
	spec->rules.held_layer = held->layer;
	*opened = is_needed ? TAKE(held) : NULL;
	return 0;
}

void held_recover(void)
{
	AUTO(string) char *home = find_home(false);
	struct error error;

	if (home && recover_layers(home, &error) < 0)
		log_message("%s", error.message);
}

static int open_waiting(struct waiting *waiting, struct error *error)
{
	AUTO(string) char *home = NULL;
	AUTO(string) char *project = current_project();

	TRY(state_home_find(HELD_DIRECTORY, &home, error));
	if (access(home, F_OK) < 0 && errno == ENOENT)
		return 0;
	TRY(recover_layers(home, error));
	return waiting_open(waiting, home, &(struct string_list){&project, 1}, project, error);
}

int held_load(struct change_set *set, struct error *error)
{
	AUTO(waiting) struct waiting waiting = NO_WAITING;

	TRY(open_waiting(&waiting, error));
	*set = waiting.set;
	waiting.set = (struct change_set)NO_CHANGE_SET;
	for (struct change *change = set->changes; change < set->changes + set->count; change++) {
		if (change->after.mode && head_activates_unreviewed_files(change->path))
			change_set_problem(change,
					   "git would obey the config, hooks or commondir beside "
					   "it, which were not held; move those away first");
	}
	return 0;
}

int held_forget(const struct change_set *set, struct error *error)
{
	AUTO(waiting) struct waiting waiting = NO_WAITING;

	TRY(open_waiting(&waiting, error));
	for (const struct change *change = set->changes; change < set->changes + set->count;
	     change++) {
		struct change *kept = waiting_find(&waiting, change->path);

		/* Another sandbox may have held a later version meanwhile. */
		if (kept && change->is_made && kept->after.content == change->after.content)
			kept->is_made = true;
	}
	return waiting_save(&waiting, error);
}

long held_discard(struct change_set *set, const struct string_list *kept, bool dry_run,
		  struct error *error)
{
	long count = 0;

	for (struct change *change = set->changes; change < set->changes + set->count; change++) {
		change->is_made = true;
		for (size_t i = 0; i < kept->count; i++) {
			if (path_is_within(change->path, kept->items[i]) ||
			    (S_ISDIR(change->after.mode) &&
			     path_is_within(kept->items[i], change->path)))
				change->is_made = false;
		}
		count += change->is_made;
	}
	if (!dry_run)
		TRY(held_forget(set, error));
	return count;
}
