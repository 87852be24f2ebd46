#include "sentry/wait.h"

#include "sentry/cpu_time.h"
#include "sentry/lifecycle.h"

#define CONTINUED_STATUS 0xffff

int wait_report_status(const struct wait_report *report)
{
	switch (report->code) {
	case CLD_EXITED:
		return W_EXITCODE(report->status, 0);
	case CLD_KILLED:
		return report->status;
	case CLD_DUMPED:
		return report->status | WCOREFLAG;
	case CLD_CONTINUED:
		return CONTINUED_STATUS;
	default:
		return W_STOPCODE(report->status);
	}
}

static bool is_wanted(const struct wait_request *request, const struct process *child)
{
	bool is_clone = child->exit_signal != SIGCHLD;

	if (request->type == P_PID && process_id(child) != request->id)
		return false;
	if (request->type == P_PGID && process_group_id(child) != request->id)
		return false;
	/* One that can only exit is no reason to wait for anything else. */
	if (child->zombie && !(request->options & WEXITED))
		return false;
	return (request->options & __WALL) || is_clone == !!(request->options & __WCLONE);
}

static struct wait_report report_on(struct process *child, int code, int status)
{
	return (struct wait_report){
		.pid = process_id(child),
		.uid = task_creds(child->leader)->uid.real,
		.code = code,
		.status = status,
		.cpu_time = cpu_time_sum(process_cpu_time(child), child->children_cpu_time),
	};
}

static struct wait_report report_exit(struct process *child)
{
	int status = child->exit_status;

	if (WIFEXITED(status))
		return report_on(child, CLD_EXITED, WEXITSTATUS(status));
	return report_on(child, WCOREDUMP(status) ? CLD_DUMPED : CLD_KILLED, WTERMSIG(status));
}

/* True if there was something to report. It may free the child. */
static bool collect(struct process *child, int options, struct wait_report *report)
{
	struct process_signals *signals = &child->signals;
	bool consume = !(options & WNOWAIT);

	if (child->zombie) {
		struct process *parent = child->parent;

		*report = report_exit(child);
		if (consume) {
			parent->children_cpu_time =
				cpu_time_sum(parent->children_cpu_time, report->cpu_time);
			process_release(child);
		}
	} else if (child->exiting) {
		return false;
	} else if ((options & WSTOPPED) && signals->unreported_stop) {
		*report = report_on(child, CLD_STOPPED, signals->unreported_stop);
		if (consume)
			signals->unreported_stop = 0;
	} else if ((options & WCONTINUED) && signals->unreported_continue) {
		*report = report_on(child, CLD_CONTINUED, SIGCONT);
		if (consume)
			signals->unreported_continue = false;
	} else {
		return false;
	}
	return true;
}

/* Returns 1 with a report, 0 if one may yet come, or -ECHILD. */
static int look(struct task *task, const struct wait_request *request, struct wait_report *report)
{
	int result = -ECHILD;

	if (request->type == P_PID) {
		struct process *child = process_find(task, request->id);

		if (child && child->parent == task->process && is_wanted(request, child))
			return collect(child, request->options, report);
		return result;
	}
	LIST_EACH(child, &task->process->children, struct process, sibling_link) {
		if (!is_wanted(request, child))
			continue;
		if (collect(child, request->options, report))
			return 1;
		result = 0;
	}
	return result;
}

int wait_for_child(struct task *task, const struct wait_request *request,
		   struct wait_report *report)
{
	*report = (struct wait_report){0};
	while (TRY(look(task, request, report)) == 0 && !(request->options & WNOHANG))
		TRY(wait_on(&task->process->child_events, ANY_EVENT, NO_DEADLINE));
	return 0;
}
