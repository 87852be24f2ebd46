#include "boot/enforce/exec_list.h"

#include <string.h>

#include "base/heap.h"
#include "boot/enforce/events.h"
#include "sentry/task.h"
#include "vfs/files/open.h"
#include "vfs/overlay/overlay.h"
#include "vfs/tree/setup.h"

struct allowed {
	struct path place;
	struct file *held; /* a regular file is kept from being written */
};

struct exec_list {
	struct list link;
	const struct container *container;
	const struct guest_tree *tree;
	size_t count;
	struct allowed items[];
};

static struct {
	const struct string_list *names; /* NULL without --allow-exec */
	uint64_t exempt_command;
	struct list lists;
} all;

static struct exec_list *list_of(const struct container *container)
{
	LIST_EACH(list, &all.lists, struct exec_list, link) {
		if (list->container == container)
			return list;
	}
	return NULL;
}

/* The guest's root may write to these, but what it leaves there is not what the user meant. */
static bool is_system_tree(const struct guest_tree *tree, const struct filesystem *fs)
{
	const struct view_entry *entry = guest_tree_entry_of(tree, fs);

	if (entry && entry->kind == VIEW_COPY_ON_WRITE)
		return entry->public_only || strcmp(entry->target, "/") == 0;
	return entry && entry->kind == VIEW_IMAGE;
}

/* It does not climb out of a mount that the guest has made. */
static bool lies_within(struct path at, const struct inode *directory)
{
	while (at.dentry->inode != directory) {
		if (at.dentry != at.mount->root && at.dentry->parent)
			at.dentry = at.dentry->parent;
		else if (at.mount->fixed && at.mount->parent)
			at = (struct path){at.mount->parent, at.mount->mount_point};
		else
			return false;
	}
	return true;
}

static bool directory_holds(const struct guest_tree *tree, const struct path *directory,
			    const struct path *program)
{
	if (!lies_within(*program, path_inode(directory)))
		return false;
	if (!is_system_tree(tree, program->dentry->fs))
		return true;

	const struct dentry *original = overlay_original(program->dentry);
	if (!original || program->dentry->fs != directory->dentry->fs)
		return original != NULL;
	return dentry_is_within(original, overlay_original(directory->dentry));
}

static bool is_allowed(const struct exec_list *list, const struct path *program)
{
	for (size_t i = 0; list && i < list->count; i++) {
		const struct allowed *allowed = &list->items[i];

		if (allowed->held ? allowed->held->inode == path_inode(program)
				  : directory_holds(list->tree, &allowed->place, program))
			return true;
	}
	return false;
}

static bool may_exec(struct task *task, struct file *program)
{
	AUTO(text) struct text path = {0};
	AUTO(text) struct text remedy = {0};
	const struct process *process = task->process;
	const struct exec_list *list = list_of(process->container);
	bool is_exempt = process->command == all.exempt_command && process->job.is_users_job &&
			 !process->has_execed;

	if (is_exempt || is_allowed(list, &program->path))
		return true;
	events_format_path(&program->path, &path);
	if (list && is_system_tree(list->tree, program->inode->fs) &&
	    !overlay_original(program->path.dentry))
		text_puts(&remedy, "--allow-exec covers no system file that the guest wrote");
	else
		text_printf(&remedy, "allow it with --allow-exec %s", text_string(&path));
	events_refuse(
		&(struct refusal){"exec", "running", text_string(&path), text_string(&remedy)});
	return false;
}

/* A bare name is a command if PATH has one of that name, as in a shell. */
MAY_BLOCK static int find(struct caller *root, const char *search_path, const char *name,
			  struct path *found)
{
	for (const char *next = strchr(name, '/') ? "" : search_path; *next;) {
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

MAY_BLOCK static int add(struct exec_list *list, struct caller *root, const char *name)
{
	struct allowed *allowed = &list->items[list->count];

	TRY(find(root, list->tree->spec->search_path ?: DEFAULT_SEARCH_PATH, name,
		 &allowed->place));
	list->count++;
	if (S_ISDIR(path_inode(&allowed->place)->mode))
		return 0;
	TRY(vfs_open_unchecked(root, &allowed->place, O_PATH, &allowed->held));
	return S_ISREG(allowed->held->inode->mode) ? file_deny_write(allowed->held) : -EACCES;
}

void exec_lists_attach(struct kernel *kernel, const struct string_list *names)
{
	list_init(&all.lists);
	if (names->count == 0)
		return;
	all.names = names;
	kernel->hooks.may_exec = may_exec;
}

void exec_list_exempt(uint64_t command)
{
	all.exempt_command = command;
}

int exec_list_create(const struct container *container, const struct guest_tree *tree,
		     struct error *error)
{
	AUTO(setup_caller) struct caller root = {0};

	if (!all.names)
		return 0;

	const struct string_list *names = all.names;
	AUTO(heap)
	struct exec_list *created =
		heap_alloc(sizeof(*created) + names->count * sizeof(struct allowed));
	if (!created || setup_caller_init(&root, tree->fs, 0, 0) < 0)
		return error_set(error, -ENOMEM, "--allow-exec: out of memory");

	struct exec_list *list = TAKE(created);
	list->container = container;
	list->tree = tree;
	list_append(&all.lists, &list->link);
	for (size_t i = 0; i < names->count; i++) {
		int result = add(list, &root, names->items[i]);

		if (result < 0 && !(tree->spec->is_oci && result == -ENOENT))
			return error_set(error, result, "--allow-exec %s: %s in the sandbox",
					 names->items[i], errno_text(result));
	}
	return 0;
}

void exec_list_release(const struct container *container)
{
	AUTO(heap) struct exec_list *list = list_of(container);

	if (!list)
		return;
	list_remove(&list->link);
	for (size_t i = 0; i < list->count; i++) {
		file_cleanup(&list->items[i].held);
		path_cleanup(&list->items[i].place);
	}
}
