/*
 * Runs the gofer on the sentry's own core.
 *
 * A message on a socket wakes its reader on an idle core, and waking that core costs ten times as
 * much as the rest of a trip. A seccomp notification can hand the core over directly. So the gofer
 * does not wait on the socket: the sentry's recvmsg() for the reply is held by a notification, and
 * the gofer lets it continue once the reply is there. The notification carries no data and no
 * authority.
 */
#pragma once

#include <linux/seccomp.h>

#include "base/macros.h"

#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

/* For the sentry: holds every thread's recvmsg() on `socket`. Returns the listener, or -errno. */
int sync_wake_install(int socket);

/* For the gofer. */
void sync_wake_adopt(int listener);
/* Fails with -ENOENT or -EINTR if a signal has made the sentry let go; it will call again. */
int sync_wake_take(int listener, uint64_t *id);
void sync_wake_answer(int listener, uint64_t id);
