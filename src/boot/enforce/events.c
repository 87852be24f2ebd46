#include "boot/enforce/events.h"

#include <string.h>

#include "boot/commands/misses.h"
#include "boot/commands/notes.h"
#include "boot/enforce/offline.h"
#include "sentry/task.h"
#include "vfs/goferfs/goferfs.h"
#include "vfs/vfs.h"
#include "wire/notice.h"

#define MAX_WORDS 1024

static struct {
	const struct sentry_settings *settings;
	const struct guest_tree *tree;
} events;

void events_refuse(const struct refusal *refusal)
{
	notes_show_refusal(refusal, notes_current_command());
	if (events.settings->audits)
		notice_send_strings(
			(struct notice){NOTICE_REFUSAL},
			(const char *[]){refusal->kind, refusal->target, refusal->remedy, NULL});
}

/* A guest can bind a file anywhere, but the record must name it as the user knows it. */
static struct path where_launched(const struct path *path)
{
	/* The oldest come first, so the original is found before any copy. */
	LIST_EACH(mount, &path->mount->fs->vfs->all_mounts, struct mount, vfs_link) {
		if (mount->fixed && mount->namespace && mount->fs == path->mount->fs &&
		    dentry_is_within(path->dentry, mount->root))
			return (struct path){mount, path->dentry};
	}
	return *path;
}

void events_format_path(const struct path *path, struct text *text)
{
	struct path original = where_launched(path);

	path_format(&original, &(struct path){0}, text);
}

static void execed(struct task *task, struct file *program, const char *words, size_t count)
{
	AUTO(text) struct text path = {0};
	const char *strings[1 + MAX_WORDS + 1] = {0};

	events_format_path(&program->path, &path);
	strings[0] = text_string(&path);
	for (size_t i = 0; i < MIN(count, MAX_WORDS); i++, words += strlen(words) + 1)
		strings[1 + i] = words;
	notice_send_strings(
		(struct notice){NOTICE_EXEC, pid_outermost_number(task->process->pid), count},
		strings);
}

static void changed(enum file_event event, const struct path *path,
		    const struct path *old_directory, const char *old_name)
{
	AUTO(text) struct text now = {0};
	AUTO(text) struct text before = {0};

	/* Pipes, memfds and the standard streams are in no directory. */
	if (!path->mount->namespace && path->dentry != path->mount->root && !path->dentry->parent)
		return;
	if (path->mount == path->mount->fs->vfs->memory_mount)
		return;
	events_format_path(path, &now);
	if (old_directory) {
		events_format_path(old_directory, &before);
		text_printf(&before, "%s%s", before.length > 1 ? "/" : "", old_name);
	}
	notice_send_strings((struct notice){NOTICE_FILE, event},
			    (const char *[]){text_string(&now), before.data, NULL});
}

static void append_beneath(const char *top, const struct dentry *dentry, const char *name,
			   struct text *text)
{
	struct mount whole = {.root = dentry->fs->root};

	if (strcmp(top, "/") != 0 || (!dentry->parent && !name))
		text_puts(text, top);
	if (dentry->parent) {
		AUTO(text) struct text within = {0};

		path_format(&(struct path){&whole, (struct dentry *)dentry}, &(struct path){0},
			    &within);
		text_puts(text, text_string(&within));
	}
	if (name)
		text_printf(text, "/%s", name);
}

/* Under an overlay, the file that is opened is the export's own. */
static const struct view_entry *entry_of_export(int export)
{
	for (size_t i = 0; i < events.tree->spec->view_count; i++) {
		if (view_is_host_tree(&events.tree->spec->view[i]) && export -- == 0)
			return &events.tree->spec->view[i];
	}
	return NULL;
}

static void explain_mask(enum file_refusal why, const struct dentry *dentry, const char *name)
{
	const struct view_entry *entry = entry_of_export(goferfs_export_of(dentry->fs));
	AUTO(text) struct text whole = {0};
	AUTO(text) struct text remedy = {0};

	if (!entry || !entry->caller_path)
		return;
	append_beneath(entry->caller_path, dentry, name, &whole);

	const char *path = text_string(&whole);
	if (strncmp(path, "./", 2) == 0)
		path += 2;
	if (why == FILE_MASKED)
		text_puts(&remedy, "it may hold credentials; allow it");
	else
		text_printf(&remedy, "may hold credentials, so the program saw it %s; show it",
			    dentry->inode->size ? "without them" : "empty");
	text_printf(&remedy, " with --reveal %s", path);
	events_refuse(&(struct refusal){"credentials", why == FILE_MASKED ? "a change to" : NULL,
					path, text_string(&remedy)});
}

/* What the guest itself has made read-only or noexec is its own affair, and no flag would help. */
static void refused(enum file_refusal why, const struct dentry *dentry, const char *name)
{
	const struct view_entry *entry = guest_tree_entry_of(events.tree, dentry->fs);
	AUTO(text) struct text target = {0};
	AUTO(text) struct text remedy = {0};
	struct refusal refusal;

	if (why == FILE_MASKED || why == FILE_READ_MASKED)
		explain_mask(why, dentry, name);
	if (!entry || !entry->origin)
		return;
	append_beneath(entry->target, dentry, name, &target);
	if (why == FILE_READ_ONLY && entry->kind == VIEW_READ_ONLY) {
		refusal = (struct refusal){"read-only", "a write to"};
		text_puts(&remedy, "allow it with --cow or --rw in place of --ro");
	} else if (why == FILE_NOEXEC && entry->noexec) {
		refusal = (struct refusal){"noexec", "running"};
		text_printf(&remedy, "allow it by taking :noexec off %s", entry->origin);
	} else if (why == FILE_PROTECTED) {
		refusal = (struct refusal){"protected", "a change to"};
		text_puts(&remedy, "the host may run it or obey it; allow it with --unprotect ");
		append_beneath(entry->source, dentry, name, &remedy);
	} else {
		return;
	}
	refusal.target = text_string(&target);
	refusal.remedy = text_string(&remedy);
	events_refuse(&refusal);
}

void events_attach(struct kernel *kernel, const struct sentry_settings *settings,
		   const struct guest_tree *tree)
{
	struct vfs_observer *observer = &kernel->options.vfs->observer;

	events.settings = settings;
	events.tree = tree;
	if (settings->explains_refusals) {
		observer->refused = refused;
		misses_attach(kernel, tree);
	}
	if (settings->explains_refusals && settings->links.link_count == 0 && settings->broker < 0)
		kernel->hooks.unreachable = offline_refuse;
	if (settings->audits) {
		observer->changed = changed;
		kernel->hooks.execed = execed;
	}
}
