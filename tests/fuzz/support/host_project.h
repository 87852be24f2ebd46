/*
 * A directory of the host, and the real gofer that serves it. The gofer runs in this process, at
 * the moment when a request is sent, so a reply may be out of date when a deferred trip takes it.
 */
#pragma once

#include "vfs/goferfs/goferfs.h"

/* It is a small tmpfs, made anew for each input. */
#define HOST_DISK "/tmp/host"
#define PROJECT HOST_DISK "/project"
#define PROJECT_FD 200

/* For each input. */
void host_project_create(void);
void host_project_remove(void);
bool host_project_exists(void);
/* `flags` are added to those that create it. A failure leaves the file as it is. */
void host_project_write(const char *path, const char *text, int flags);

/*
 * For each kernel. The first export is writable, and the second is to be copied on write. The
 * second function gives the vfs a small budget that spills.
 */
struct goferfs_cache *host_project_serve(void);
void host_project_allow_spilling(struct vfs *vfs);
void host_project_stop_serving(void);

/* Hands over the reply to a deferred trip and the results of syncs. False if none was due. */
bool host_project_deliver(void);
