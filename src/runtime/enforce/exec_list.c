#include "runtime/enforce/exec_list.h"

#include <string.h>

#include "base/heap.h"
#include "runtime/enforce/events.h"
#include "sentry/task.h"
#include "vfs/open.h"
#include "vfs/overlay/overlay.h"
#include "vfs/setup.h"

struct allowed {
	struct path place;
	struct file *held; /* a regular file is kept from being written */
};

static struct {
	const struct sandbox_spec *spec;
	const struct guest_tree *tree;
	struct allowed *items;
	size_t count;
} list;

/* The guest's root may write to these, but what it leaves there is not what the user meant. */
static bool is_system_tree(const struct filesystem *fs)
{
	for (size_t i = 0; i < list.tree->filesystem_count; i++) {
		const struct view_entry *entry = &list.spec->view[i];

		if (list.tree->filesystems[i] == fs)
			return entry->kind == VIEW_COPY_ON_WRITE &&
			       (entry->public_only || strcmp(entry->target, "/") == 0);
	}
	return false;
}

/* It does not climb out of a mount that the guest has made. */
static bool lies_within(struct path at, const struct inode *directory)
{
	while (at.dentry->inode != directory) {
		if (at.dentry != at.mount->root && at.dentry->parent)
			at.dentry = at.dentry->parent;
		else if (at.mount->locked && at.mount->parent)
			at = (struct path){at.mount->parent, at.mount->mount_point};
		else
			return false;
	}
	return true;
}

static bool directory_holds(const struct path *directory, const struct path *program)
{
	if (!lies_within(*program, path_inode(directory)))
		return false;
	if (!is_system_tree(program->dentry->fs))
		return true;

	const struct dentry *original = overlay_original(program->dentry);
	if (!original || program->dentry->fs != directory->dentry->fs)
		return original != NULL;
	return dentry_is_within(original, overlay_original(directory->dentry));
}

static bool is_allowed(const struct path *program)
{
	for (size_t i = 0; i < list.count; i++) {
		const struct allowed *allowed = &list.items[i];

		if (allowed->held ? allowed->held->inode == path_inode(program)
				  : directory_holds(&allowed->place, program))
			return true;
	}
	return false;
}

static int check_exec(struct task *task, struct file *program)
{
	AUTO(text) struct text path = {0};
	AUTO(text) struct text remedy = {0};
	/* The user has named this one on the command line. */
	bool is_first = task->process == task->kernel->main_process && !task->process->has_execed;

	if (is_first || is_allowed(&program->path))
		return 0;
	events_format_path(&program->path, &path);
	if (is_system_tree(program->inode->fs) && !overlay_original(program->path.dentry))
		text_puts(&remedy, "--allow-exec covers no system file that the guest wrote");
	else
		text_printf(&remedy, "allow it with --allow-exec %s", text_string(&path));
	events_refuse(
		&(struct refusal){"exec", "running", text_string(&path), text_string(&remedy)});
	return -EACCES;
}

static const char *search_path(void)
{
	for (char **variable = list.spec->environment.items; variable && *variable; variable++) {
		if (strncmp(*variable, "PATH=", strlen("PATH=")) == 0)
			return *variable + strlen("PATH=");
	}
	return "";
}

/* A bare name is a command if PATH has one of that name, as in a shell. */
static int find(struct caller *root, const char *name, struct path *found)
{
	for (const char *next = strchr(name, '/') ? "" : search_path(); *next;) {
		AUTO(text) struct text candidate = {0};
		AUTO(file) struct file *file = NULL;
		int length = (int)strcspn(next, ":");

		text_printf(&candidate, "%.*s/%s", length, next, name);
		if (vfs_open_exec(root, NULL, text_string(&candidate), LOOKUP_FOLLOW, &file) == 0) {
			*found = path_get(&file->path);
			return 0;
		}
		next += length + (next[length] == ':');
	}
	return path_lookup(root, NULL, name, LOOKUP_FOLLOW, found);
}

static int add(struct caller *root, const char *name)
{
	struct allowed *allowed = &list.items[list.count++];

	TRY(find(root, name, &allowed->place));

	mode_t mode = path_inode(&allowed->place)->mode;
	if (S_ISDIR(mode))
		return 0;
	if (!S_ISREG(mode))
		return -EACCES;
	TRY(vfs_open_unchecked(root, &allowed->place, O_PATH, &allowed->held));
	return file_deny_write(allowed->held);
}

int exec_list_attach(struct kernel *kernel, const struct sandbox_spec *spec,
		     const struct guest_tree *tree, struct error *error)
{
	const struct string_list *names = &spec->rules.allow_exec;
	AUTO(setup_caller) struct caller root = {0};

	if (names->count == 0)
		return 0;
	list.spec = spec;
	list.tree = tree;
	list.items = heap_alloc_array(names->count, sizeof(*list.items));
	if (!list.items || setup_caller_init(&root, tree->fs, 0, 0) < 0)
		return error_set(error, -ENOMEM, "--allow-exec: out of memory");
	for (size_t i = 0; i < names->count; i++) {
		int result = add(&root, names->items[i]);

		if (result < 0)
			return error_set(error, result, "--allow-exec %s: %s in the sandbox",
					 names->items[i], errno_text(result));
	}
	kernel->oversight.check_exec = check_exec;
	return 0;
}

void exec_list_release(void)
{
	for (; list.count > 0; list.count--) {
		file_cleanup(&list.items[list.count - 1].held);
		path_cleanup(&list.items[list.count - 1].place);
	}
	heap_free(TAKE(list.items));
}
