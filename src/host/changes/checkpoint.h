/*
 * The changes of a named sandbox as of its last finished command, for when it is killed. They are
 * saved changes like any others, in checkpoint/ of its directory, which is only ever replaced
 * whole.
 */
#pragma once

#include "base/log.h"

/* The sandbox is ending, or has ended. It saves its changes itself then, unless it is killed. */
#define CHECKPOINT_TOO_LATE 1

/*
 * `sandbox` is its directory, here and below. It costs one request if nothing has changed. Returns
 * 0, CHECKPOINT_TOO_LATE or a negative errno.
 */
int checkpoint_update(const char *sandbox, struct error *error);
/* For when the host has taken some of them. */
int checkpoint_renew(const char *sandbox, struct error *error);

/*
 * Returns its directory and how many changes it has, or NULL. Nothing is synced, so one from before
 * the host last started may be torn, and does not count.
 */
char *checkpoint_find(const char *sandbox, long *count);
void checkpoint_remove(const char *sandbox);
