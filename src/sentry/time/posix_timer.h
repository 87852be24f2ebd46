/* The timers of timer_create(2). */
#pragma once

#include "sentry/signal/queue.h"
#include "sentry/time/alarm.h"

/* The start of the guest's struct sigevent. */
struct timer_event {
	uint64_t value;
	int32_t signal;
	int32_t notify; /* a SIGEV_ value */
	int32_t thread_id;
};

struct posix_timer {
	struct tree_node node; /* by id */
	struct process *process;
	struct pid *thread; /* the one to signal, or NULL for the process */
	struct alarm alarm;
	struct queued_signal signal;
	int notify;
	clockid_t clock_id;
	uint64_t overruns;     /* since its signal was last taken */
	int reported_overruns; /* with that signal */
};

/* With a NULL `event`, it sends SIGALRM and its id. Returns the id. */
int posix_timer_create(struct task *task, clockid_t clock_id, const struct timer_event *event);
/* The timer, or NULL. Valid until the next block. */
struct posix_timer *posix_timer_find(const struct process *process, int id);
int posix_timer_set(struct posix_timer *timer, struct alarm_setting setting, bool absolute);
void posix_timer_delete(struct posix_timer *timer);
void posix_timers_delete_all(struct process *process);
