/* Timers that are read as files. */
#pragma once

#include "sentry/time/alarm.h"

struct file;

/* `flags` is 0 or O_NONBLOCK. */
int timerfd_open(struct task *task, clockid_t clock_id, int flags, struct file **created);
/* These return 0, or -EINVAL if the file is no timerfd. `flags` are TFD_TIMER_ bits. */
int timerfd_get(struct file *file, struct alarm_setting *setting);
int timerfd_set(struct task *task, struct file *file, struct alarm_setting setting, int flags);
