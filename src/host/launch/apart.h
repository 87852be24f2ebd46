/* Forks a process that can outlive us: it is no child of ours, and is in another session. */
#pragma once

#include "base/log.h"

/* Closes every descriptor above the standard streams but `kept`, where -1 stands for none. */
void close_all_but(const int *kept, size_t count);

/*
 * Returns 1 in it, and 0 here. Of our descriptors it has only `kept`, where -1 stands for none, and
 * its standard streams are /dev/null. Its signals are as in a new program, but SIGPIPE is ignored.
 */
int fork_apart(const int *kept, size_t count, struct error *error);

/*
 * Runs `job` in such a process, and returns its result. It is for a job that starts a launcher,
 * which is forked from its creator and would otherwise hold our descriptors for all its life.
 */
int call_apart(int (*job)(const void *context, struct error *error), const void *context,
	       struct error *error);
