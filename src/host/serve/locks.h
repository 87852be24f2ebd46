/* The service's locks, which are bytes of the file `lock` in its directory. */
#pragma once

#include "host/serve/service.h"

/* Each returns a descriptor that holds the lock; without `waits`, perhaps -EAGAIN. */

int lock_service(const struct service *service, struct error *error);
/* For adding a record, or giving a pooled one away. Nothing slow may be done under it. */
int lock_admission(const struct service *service, struct error *error);
int lock_snapshots(const struct service *service, struct error *error);
/* For changing one. */
int lock_record(const struct service *service, const char *id, bool waits, struct error *error);
/*
 * For a process apart that is to start these sandboxes, and would outlive a service that is killed.
 * It holds their locks until it exits, so no record goes while its sandbox is yet to appear.
 * -ENOENT if one has gone already.
 */
int lock_records_until_exit(const struct service *service, const char *const *ids, size_t count,
			    struct error *error);
bool service_is_locked(const struct service *service);
