/*
 * The kernel's half of the shortcuts, which platform/shortcuts.h explains. A task holds a grant
 * only while it runs guest code, so one that is in the sentry has nothing in its stub.
 *
 *	shortcuts.c	grants, and the journal		files.c		delegated files
 *	self.c		ids, signals, free addresses	names.c		the name cache
 *	writes.c	writes that wait
 *
 * None of these blocks.
 */
#pragma once

#include "platform/platform.h"
#include "vfs/files/delegation.h"

struct creds;
struct kernel;
struct path;
struct process;
struct task;
struct tmpfs_budget;

struct kernel_shortcuts {
	struct list holders; /* the tasks that have a grant */
	size_t holder_count;
	uint64_t host_inputs; /* loop_inputs(), when it was last acted on */
	uint64_t calls;	      /* that guests have made, whoever answered them */

	struct kernel_names {
		struct name_cache *cache; /* NULL if the platform has none */
		size_t used;		  /* bytes of its entries */
		/* Whose view it shows. While tasks differ in theirs, `viewer` is NULL. */
		struct creds *viewer;
		int root_mount_id;
		uint64_t root_number;
		size_t lookups_until_retry;
	} names;
};

/* What a call has done with a descriptor, which tells what the next calls are likely to do. */
enum file_use {
	USE_OTHER,
	USE_OPEN,
	USE_READ,
	USE_LIST,
};

/* It starts zeroed. */
struct task_shortcuts {
	struct shortcuts *shared; /* NULL while it has no grant */
	struct list holder_link;
	unsigned granted;
	bool revoked;
	/* Journal entries that have been replayed. Those about signals may be replayed early. */
	size_t replayed, signals_replayed;
	size_t bytes_replayed;	     /* of deferred writes */
	unsigned trips_with_actions; /* for how many more it gets a copy of the signal actions */
	uint64_t gaps_for_bytes;     /* `mapped_bytes`, when its free addresses were worked out */

	/* The descriptors that it has used lately, the latest first. */
	struct task_delegation {
		struct delegation delegation;
		struct task *task; /* NULL if this place is empty */
		int fd;
		unsigned rights;
		struct tmpfs_budget *reserved_in; /* the room for its writes, or NULL */
	} files[DELEGATED_FILES];
	enum file_use last_use; /* of the first of them */
	size_t last_read_size;
	int read_ahead_credit;
	bool holds_host_contents;
	bool awaits_first_read; /* of the file that it opened last */
};

void shortcuts_init_kernel(struct kernel *kernel);
void shortcuts_destroy_kernel(struct kernel *kernel);

/* Call right before thread_run(), and right after it. */
void shortcuts_grant(struct task *task);
void shortcuts_end(struct task *task);
/* Brings the kernel up to date with every call that a stub has answered. */
void shortcuts_catch_up(struct kernel *kernel);
/* Something that the process's stubs have copies of has changed from outside. */
void shortcuts_revoke(struct process *process);
/* The same, and makes the process's signal masks and actions current. */
void shortcuts_recall_signals(struct process *process);

/* Hints from the calls' handlers. `size` is what a read asked for. */
void shortcuts_note_file(struct task *task, int fd, enum file_use use, size_t size);
void shortcuts_note_signal_action(struct task *task);
/* The task has looked `path` up. If the outcome can last, every stub gets it. */
void shortcuts_publish_name(struct task *task, const char *path, bool follow);
/* So that a new command's misses are noticed afresh. */
void shortcuts_forget_names(struct kernel *kernel);

/* vfs_stat(), with what only statx(2) tells. */
int file_status_of(struct task *task, const struct path *path, struct file_status *status);
