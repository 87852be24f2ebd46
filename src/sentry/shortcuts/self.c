/* What a stub is told about its own thread and process. */
#include <string.h>

#include "arch/base/cpu.h"
#include "sentry/mm/table.h"
#include "sentry/shortcuts/internal.h"
#include "sentry/signal/action.h"
#include "sentry/signal/queue.h"

/* The actions are large, so only a task that has used them lately gets a copy. */
#define TRIPS_WITH_ACTIONS 64

_Static_assert(sizeof(struct copied_action) == sizeof(struct signal_action), "the same layout");

void shortcuts_note_signal_action(struct task *task)
{
	task->shortcuts.trips_with_actions = TRIPS_WITH_ACTIONS;
}

/* If the stub ran on another core, a write would take these cache lines away from it. */
static void update(void *copy, const void *original, size_t size)
{
	if (memcmp(copy, original, size) != 0)
		memcpy(copy, original, size);
}

static void copy_identity(const struct task *task, struct shortcuts *shared)
{
	const struct process *process = task->process;
	const struct creds *creds = task_creds(task);
	struct copied_identity self;

	memset(&self, 0, sizeof(self)); /* its padding reaches the guest */
	self.process = process_id(process);
	self.thread = task_id(task);
	self.parent = process_parent_id(process);
	self.uid = uid_shown(creds, creds->uid.real);
	self.effective_uid = uid_shown(creds, creds->uid.effective);
	self.gid = gid_shown(creds, creds->gid.real);
	self.effective_gid = gid_shown(creds, creds->gid.effective);
	self.stack_limit = process->limits.of[RLIMIT_STACK];
	self.descriptor_limit = process->limits.of[RLIMIT_NOFILE];
	update(&shared->self, &self, sizeof(self));
}

/* With a signal pending, a change of either may have to deliver or discard it. */
static unsigned grant_signals(struct task *task, struct shortcuts *shared)
{
	const struct signal_actions *actions = task->process->signals.actions;

	if (signals_pending(task))
		return 0;
	shared->signal_mask = task->signals.blocked;
	if (task->shortcuts.trips_with_actions == 0 || actions->ref.count > 1 ||
	    task->process->live_tasks > 1)
		return SHORTCUT_SIGNAL_MASK;
	task->shortcuts.trips_with_actions--;
	shared->known_action_flags = KNOWN_ACTION_FLAGS;
	update(shared->actions, &actions->of[1], sizeof(shared->actions));
	return SHORTCUT_SIGNAL_MASK | SHORTCUT_SIGNAL_ACTIONS;
}

static void copy_gaps(struct task *task, struct shortcuts *shared)
{
	const struct mm *mm = task->mm;
	uint64_t size = 0;

	if (task->shortcuts.gaps_for_bytes == mm->mapped_bytes)
		return;
	task->shortcuts.gaps_for_bytes = mm->mapped_bytes;
	for (size_t i = 0; i < GUESSED_GAPS; i++) {
		uint64_t wanted = size + PAGE_BYTES;
		guest_addr start = table_find_gap(mm, MIN_MAP_ADDRESS, mm->mmap_base, wanted);
		const struct vma *above = start ? mm_find_from(mm, start) : NULL;
		const struct vma *below = above ? vma_prev(above) : NULL;

		if (above)
			size = start + wanted - (below ? below->end : MIN_MAP_ADDRESS);
		shared->gaps[i] = (struct guessed_gap){start + wanted, above ? size : 0};
	}
}

/* A thread that is alone in its address space has nobody to be woken by. */
static unsigned grant_waits(const struct task *task, struct shortcuts *shared)
{
	if (task->mm->ref.count == 1)
		return 0;
	shared->futex_clocks.cycles = read_cycles();
	shared->futex_clocks.monotonic = clock_now();
	shared->futex_clocks.realtime = clock_read(CLOCK_REALTIME);
	return SHORTCUT_WAITS;
}

unsigned self_grant(struct task *task, struct shortcuts *shared)
{
	copy_identity(task, shared);
	copy_gaps(task, shared);
	shared->program_break = task->mm->brk;
	return SHORTCUT_SELF | SHORTCUT_GUESSES | grant_signals(task, shared) |
	       grant_waits(task, shared) | (task->mm->ref.count == 1 ? SHORTCUT_BREAK : 0);
}

bool entry_is_about_signals(const struct journal_entry *entry)
{
	return entry->kind == JOURNAL_SIGNAL_MASK || entry->kind == JOURNAL_SIGNAL_ACTION;
}

static void replay_action(struct task *task, int signal, const struct copied_action *copied)
{
	struct signal_action action;

	if (!signal_valid(signal) || (SIGNAL_BIT(signal) & UNBLOCKABLE_SIGNALS))
		return;
	memcpy(&action, copied, sizeof(action));
	signal_set_action(task->process, signal, &action);
	shortcuts_note_signal_action(task);
}

void self_replay(struct task *task, const struct journal_entry *entry)
{
	unsigned granted = task->shortcuts.granted;

	/* No signal is pending, so a new mask has nothing to deliver or to pass to another thread.
	 */
	if (entry->kind == JOURNAL_SIGNAL_MASK && (granted & SHORTCUT_SIGNAL_MASK))
		task->signals.blocked = entry->value & ~UNBLOCKABLE_SIGNALS;
	else if (entry->kind == JOURNAL_SIGNAL_ACTION && (granted & SHORTCUT_SIGNAL_ACTIONS))
		replay_action(task, (int)entry->subject, &entry->action);
	else if (entry->kind == JOURNAL_TID_ADDRESS)
		task->clear_child_tid = entry->value;
	else if (entry->kind == JOURNAL_ROBUST_LIST)
		task->futexes.robust_list = entry->value;
}
