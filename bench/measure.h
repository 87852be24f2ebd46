/* What the benchmark programs share. */
#pragma once

#include <err.h>
#include <time.h>

#define MUST(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

static inline double now_in_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}
