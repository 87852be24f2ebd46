/*
 * A host call that may take long, made without the kernel lock. The thread that holds the lock
 * makes it itself, once it has nothing else to run, so the job costs no wake-up. A spare thread
 * stands in for it meanwhile (platform/seccomp/runners.c). There is one job at a time.
 */
#pragma once

#include "base/macros.h"

struct host_job {
	/* It runs without the lock, under the rules of a runner's `wait` (base/baton.h). */
	void (*work)(void);
	NEVER_BLOCKS void (*done)(void);
};

/* False while another job is under way, and on a platform that has no thread to spare. */
bool host_job_can_start(void);
void host_job_start(const struct host_job *job);
/* Sees the job that is under way to its end, and keeps the lock meanwhile. */
void host_job_finish(void);

/* For the platform. */

void host_job_enable(void);
/* If a job is due, the caller has taken it on: it gives up the lock, runs it, and comes back. */
bool host_job_take(void);
void host_job_run(void);
void host_job_come_back(void);
