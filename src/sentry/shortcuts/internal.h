/* What the files of this folder share. */
#pragma once

#include "sentry/task.h"
#include "vfs/recall.h"
#include "vfs/tree/path.h"

/* shortcuts.c */
void shortcuts_revoke_task(struct task *task);

/* Each grant function returns the enum shortcut bits that it has prepared. */

/* self.c */
unsigned self_grant(struct task *task, struct shortcuts *shared);
bool entry_is_about_signals(const struct journal_entry *entry);
void self_replay(struct task *task, const struct journal_entry *entry);

/* files.c */
void files_delegate(struct task *task, struct shortcuts *shared);
void files_replay(struct task *task, const struct journal_entry *entry);
void files_end_delegations(struct task *task);

/* writes.c */
static inline bool entry_is_write(const struct journal_entry *entry)
{
	return entry->kind == JOURNAL_WRITE || entry->kind == JOURNAL_WRITE_AT;
}

/* Whether writes to a file that has no other user may wait. If so, it has set their room aside. */
bool writes_reserve(struct task_delegation *place, struct file *file);
void writes_release(struct task *task);
/* The journal must be closed, since this gives the room back. */
BLOCKING_RULED_OUT void writes_replay(struct task *task, struct file *file,
				      const struct journal_entry *entry);

/* names.c */
void names_init(struct kernel *kernel);
/* For every task that is about to run, with a grant or not, since any stub can read the cache. */
void names_check_viewer(struct task *task);
unsigned names_grant(struct task *task);
