/* The host calls that the confined sentry may make. */
#pragma once

#include "base/confine.h"

extern const struct seccomp_policy sentry_policy;
