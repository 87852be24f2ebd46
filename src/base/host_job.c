#include "base/host_job.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/baton.h"

enum progress {
	WORKING,
	WORKING_AWAITED, /* and the holder of the lock sleeps until it ends */
	WORKED,
};

static struct {
	bool is_enabled;
	const struct host_job *job; /* until its `done` is called */
	bool is_taken;		    /* until the thread that took it has come back */
	uint32_t progress;	    /* a futex */
} current;

void host_job_enable(void)
{
	current.is_enabled = true;
}

bool host_job_can_start(void)
{
	return current.is_enabled && !current.job && !current.is_taken;
}

void host_job_start(const struct host_job *job)
{
	current.job = job;
	current.progress = WORKING;
}

bool host_job_take(void)
{
	if (!current.job || current.is_taken)
		return false;
	current.is_taken = true;
	return true;
}

void host_job_run(void)
{
	current.job->work();
	if (__atomic_exchange_n(&current.progress, WORKED, __ATOMIC_SEQ_CST) == WORKING_AWAITED)
		bare_call(SYS_futex, (long)&current.progress, FUTEX_WAKE_PRIVATE, 1, 0);
}

void host_job_come_back(void)
{
	current.is_taken = false;
	if (current.job)
		TAKE(current.job)->done();
}

static void await_work(void)
{
	uint32_t expected = WORKING;

	__atomic_compare_exchange_n(&current.progress, &expected, WORKING_AWAITED, false,
				    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(&current.progress, __ATOMIC_SEQ_CST) != WORKED)
		bare_call(SYS_futex, (long)&current.progress, FUTEX_WAIT_PRIVATE, WORKING_AWAITED,
			  0);
}

void host_job_finish(void)
{
	if (!current.job)
		return;
	if (current.is_taken)
		await_work();
	else
		current.job->work();
	TAKE(current.job)->done();
}
