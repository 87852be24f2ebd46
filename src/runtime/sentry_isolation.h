/* Every layer around the sentry but its seccomp filter. The stubs inherit them. */
#pragma once

#include "base/log.h"
#include "runtime/sentry_process.h"

int sentry_isolate(const struct sentry_start *start, struct error *error);
