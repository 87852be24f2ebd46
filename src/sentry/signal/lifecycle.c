/* What clone, exec and exit do to the state of signals. */
#include <linux/sched.h>

#include "sentry/signal/action.h"
#include "sentry/signal/send.h"
#include "sentry/signal/stack.h"
#include "sentry/signal/stop.h"
#include "sentry/task.h"

#define ALL_SIGNALS (~(signal_set)0)

void signals_init_kernel(struct kernel *kernel)
{
	wait_queue_init(&kernel->signals.arrivals);
}

static int init_process(struct process *process, struct task *parent, uint64_t clone_flags)
{
	struct signal_actions *inherited = parent ? parent->process->signals.actions : NULL;

	pending_init(&process->signals.pending);
	if (inherited && (clone_flags & CLONE_SIGHAND)) {
		ref_get(&inherited->ref);
		process->signals.actions = inherited;
		return 0;
	}
	process->signals.actions = signal_actions_copy(inherited);
	if (!process->signals.actions)
		return -ENOMEM;
	if (clone_flags & CLONE_CLEAR_SIGHAND)
		signal_actions_drop_handlers(process->signals.actions);
	return 0;
}

int signals_clone(struct task *child, struct task *parent, uint64_t clone_flags)
{
	/* Two tasks that run at once in one memory cannot share an alternate stack. */
	bool runs_alongside = (clone_flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM;

	pending_init(&child->signals.pending);
	child->signals.blocked = parent ? parent->signals.blocked : 0;
	child->signals.stack = parent && !runs_alongside ? parent->signals.stack : NO_SIGNAL_STACK;
	if (!(clone_flags & CLONE_THREAD))
		return init_process(child->process, parent, clone_flags);
	group_stop_inherit(child);
	return 0;
}

int signals_exec(struct task *task)
{
	struct process_signals *group = &task->process->signals;

	if (group->actions->ref.count > 1) {
		struct signal_actions *own = signal_actions_copy(group->actions);

		if (!own)
			return -ENOMEM;
		signal_actions_put(group->actions);
		group->actions = own;
	}
	signal_actions_drop_handlers(group->actions);
	task->signals.stack = NO_SIGNAL_STACK;
	return 0;
}

void signals_exit_task(struct task *task)
{
	if (!task->process->exiting)
		signals_retarget(task, ~task->signals.blocked);
	group_stop_join(task);
}

void signals_release_task(struct task *task)
{
	pending_discard(&task->signals.pending, ALL_SIGNALS);
	if (!task->process)
		return;
	group_stop_join(task);
	if (task->process->signals.last_receiver == task)
		task->process->signals.last_receiver = NULL;
}

void signals_release_process(struct process *process)
{
	pending_discard(&process->signals.pending, ALL_SIGNALS);
	if (process->signals.actions)
		signal_actions_put(TAKE(process->signals.actions));
}
