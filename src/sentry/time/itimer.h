/* The three interval timers of setitimer(2). `which` is a valid ITIMER_ value. */
#pragma once

#include "sentry/time/alarm.h"

#define INTERVAL_TIMERS 3

struct process;

struct alarm_setting itimer_get(const struct process *process, int which);
/* Returns 0 or -ENOMEM. */
int itimer_set(struct process *process, int which, struct alarm_setting setting);
/* A task has taken the process's SIGALRM. */
void itimer_alarm_taken(struct process *process);
void itimers_release(struct process *process);
