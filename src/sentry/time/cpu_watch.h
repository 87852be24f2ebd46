/* Watching CPU time for alarms and for RLIMIT_CPU. See struct cpu_watch. */
#pragma once

#include "sentry/time/alarm.h"

/* Does nothing if the clock's owner has exited. */
void cpu_watch_add(struct alarm *alarm);
/* Its owner has exited: no alarm on it will ever ring. */
void cpu_watch_close(struct cpu_watch *watch);
