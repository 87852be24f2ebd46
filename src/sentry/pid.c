#include "sentry/pid.h"

#include "base/heap.h"
#include "sentry/task.h"

/* After wrapping, Linux leaves the numbers below this to the daemons that have them. */
#define FIRST_REUSED_PID 300

static pid_t first_free_from(const struct kernel *kernel, pid_t number)
{
	for (const struct tree_node *node = tree_find(&kernel->pids, number);
	     node && node->key == (uint64_t)number; node = tree_next(node))
		number++;
	return number;
}

int pid_allocate(struct kernel *kernel, struct pid **allocated)
{
	pid_t number = first_free_from(kernel, kernel->last_pid + 1);

	if (number >= kernel->pid_max)
		number = first_free_from(kernel, FIRST_REUSED_PID);
	if (number >= kernel->pid_max)
		return -EAGAIN;

	struct pid *pid = NEW(struct pid);
	if (!pid)
		return -ENOMEM;
	ref_init(&pid->ref);
	pid->kernel = kernel;
	pid->number = kernel->last_pid = number;
	tree_insert(&kernel->pids, &pid->node, number);
	*allocated = pid;
	return 0;
}

struct pid *pid_get(struct pid *pid)
{
	ref_get(&pid->ref);
	return pid;
}

void pid_put(struct pid *pid)
{
	if (!ref_put(&pid->ref))
		return;
	tree_remove(&pid->kernel->pids, &pid->node);
	heap_free(pid);
}

struct pid *pid_find(const struct task *viewer, pid_t number)
{
	return TREE_ITEM(tree_find(&viewer->kernel->pids, (uint64_t)number), struct pid, node);
}

struct task *task_find(const struct task *viewer, pid_t tid)
{
	const struct pid *pid = pid_find(viewer, tid);

	return pid ? pid->task : NULL;
}

struct process *process_find(const struct task *viewer, pid_t pid)
{
	const struct pid *found = pid_find(viewer, pid);

	return found ? found->process : NULL;
}
