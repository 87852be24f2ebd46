/* What clone, exec and exit do to timers. */
#include "sentry/task.h"
#include "sentry/time/cpu_watch.h"
#include "sentry/time/itimer.h"
#include "sentry/time/posix_timer.h"

void timers_init_process(struct process *process)
{
	/* No timer is inherited, but RLIMIT_CPU is. */
	process->timers.cpu.due = true;
}

void timers_exec(struct process *process)
{
	posix_timers_delete_all(process);
}

void timers_exit_task(struct task *task)
{
	cpu_watch_close(&task->timers.cpu);
}

void timers_exit_process(struct process *process)
{
	posix_timers_delete_all(process);
	itimers_release(process);
	cpu_watch_close(&process->timers.cpu);
}
