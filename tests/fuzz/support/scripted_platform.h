/* platform.h, with a script in place of a guest. No guest code runs, and time is simulated. */
#pragma once

#include "sentry/kernel.h"
#include "support/input.h"

/* For each input. Between these two, the clock is simulated. */
void scripted_platform_begin(struct input program, struct input script);
void scripted_platform_end(void);

/* For each kernel. Its tasks follow the script, whose end ends the main process. */
struct platform *scripted_platform(bool with_shortcuts);
void scripted_platform_follow(struct kernel *kernel, struct input script);
/* Returns the steps that are left, which this kernel will not get. */
struct input scripted_platform_take_script(void);
