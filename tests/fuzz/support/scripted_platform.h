/* platform.h, with a script in place of a guest. No guest code runs, and time is simulated. */
#pragma once

#include "sentry/kernel.h"
#include "support/input.h"

struct platform *scripted_platform(bool with_shortcuts);
/* Between these two, the kernel's tasks follow the script. Its end ends the main process. */
void scripted_platform_begin(struct kernel *kernel, struct input program, struct input script);
void scripted_platform_end(void);
