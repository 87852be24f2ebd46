/* Beginning and ending grants, and replaying their journals. */
#include "base/loop.h"
#include "sentry/futex/board.h"
#include "sentry/shortcuts/internal.h"

/* Every call looks at each holder's journal, so there must not be many. */
#define MAX_HOLDERS 64

#define EACH_HOLDER(task, kernel)                                                                  \
	LIST_EACH(task, &(kernel)->shortcuts.holders, struct task, shortcuts.holder_link)

void shortcuts_init_kernel(struct kernel *kernel)
{
	list_init(&kernel->shortcuts.holders);
	names_init(kernel);
}

static size_t journal_length(uint32_t state)
{
	return MIN(state & ~JOURNAL_CLOSED, JOURNAL_ENTRIES);
}

static size_t current_length(const struct task *task)
{
	return journal_length(
		__atomic_load_n(&task->shortcuts.shared->journal_state, __ATOMIC_ACQUIRE));
}

static struct journal_entry read_entry(const struct task *task, size_t index)
{
	struct journal_entry entry = task->shortcuts.shared->journal[index];

	/* Makes the compiler use this copy, instead of reading the guest's memory again. */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return entry;
}

static size_t close_journal(struct task *task)
{
	return journal_length(__atomic_fetch_or(&task->shortcuts.shared->journal_state,
						JOURNAL_CLOSED, __ATOMIC_SEQ_CST));
}

static void replay_signals(struct task *task, size_t length)
{
	while (task->shortcuts.signals_replayed < length) {
		struct journal_entry entry = read_entry(task, task->shortcuts.signals_replayed++);

		if (entry_is_about_signals(&entry))
			self_replay(task, &entry);
	}
}

static void replay(struct task *task)
{
	size_t length = current_length(task);

	replay_signals(task, length);
	while (task->shortcuts.replayed < length) {
		struct journal_entry entry = read_entry(task, task->shortcuts.replayed++);

		/* The room for writes is given back at the first, so the rest must follow now. */
		if (entry_is_write(&entry)) {
			task->shortcuts.revoked = true;
			length = close_journal(task);
			replay_signals(task, length);
		}
		if (entry.kind >= JOURNAL_CLOSE)
			files_replay(task, &entry);
		else if (!entry_is_about_signals(&entry))
			self_replay(task, &entry);
	}
}

void shortcuts_revoke_task(struct task *task)
{
	if (!task->shortcuts.shared || task->shortcuts.revoked)
		return;
	task->shortcuts.revoked = true;
	/* Someone may be about to wait for what the rest of the journal does, such as a close. */
	if (close_journal(task) > task->shortcuts.replayed)
		thread_interrupt(task->thread);
}

void shortcuts_revoke(struct process *process)
{
	EACH_HOLDER(task, process->kernel)
	{
		if (task->process == process)
			shortcuts_revoke_task(task);
	}
}

void shortcuts_recall_signals(struct process *process)
{
	EACH_HOLDER(task, process->kernel)
	{
		if (task->process != process)
			continue;
		replay_signals(task, close_journal(task));
		/* A stub that opens its journal again must not change them under a pending signal.
		 */
		task->shortcuts.granted &= ~(SHORTCUT_SIGNAL_MASK | SHORTCUT_SIGNAL_ACTIONS);
	}
}

void shortcuts_catch_up(struct kernel *kernel)
{
	EACH_HOLDER(task, kernel)
	{
		replay(task);
	}
}

void shortcuts_end(struct task *task)
{
	struct task_shortcuts *own = &task->shortcuts;
	struct kernel_shortcuts *all = &task->kernel->shortcuts;

	if (!own->shared)
		return;
	own->revoked = true;
	close_journal(task);
	replay(task);
	files_end_delegations(task);
	all->calls += own->shared->answered;
	all->holder_count--;
	list_remove(&own->holder_link);
	own->shared = NULL;
}

/*
 * What has come from the host may say that it has changed a file, and the task that is about to run
 * could pass that on without a call.
 */
static void follow_host_inputs(struct kernel *kernel)
{
	if (kernel->shortcuts.host_inputs == loop_inputs())
		return;
	kernel->shortcuts.host_inputs = loop_inputs();
	EACH_HOLDER(task, kernel)
	{
		if (task->shortcuts.holds_host_contents)
			shortcuts_revoke_task(task);
	}
}

/* Whoever watches or filters a task's calls must see them all. */
static bool may_have_grant(const struct task *task)
{
	const struct kernel *kernel = task->kernel;

	return !kernel->options.watches_calls && !task->ptrace.tracer &&
	       !task->identity.seccomp_mode && kernel->shortcuts.holder_count < MAX_HOLDERS;
}

void shortcuts_grant(struct task *task)
{
	struct task_shortcuts *own = &task->shortcuts;
	struct kernel_shortcuts *all = &task->kernel->shortcuts;
	struct shortcuts *shared = thread_shortcuts(task->thread);

	if (!shared)
		return;
	futex_board_leave(task);
	names_check_viewer(task);
	follow_host_inputs(task->kernel);
	if (!may_have_grant(task)) {
		shared->granted = 0;
		return;
	}
	files_delegate(task, shared);
	own->granted = self_grant(task, shared) | names_grant(task);
	own->shared = shared;
	own->revoked = false;
	own->replayed = own->signals_replayed = own->bytes_replayed = 0;
	list_append(&all->holders, &own->holder_link);
	all->holder_count++;
	shared->granted = own->granted;
	shared->answered = shared->bytes_deferred = 0;
	shared->journal_state = 0;
}
