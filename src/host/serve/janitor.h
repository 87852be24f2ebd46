/*
 * The process that ends or pauses sandboxes when their time is up, and clears away those that have
 * died. If the service stops, it goes on until none is running or another service has started.
 */
#pragma once

#include "host/serve/records.h"

/* Sets `service->janitor`, which polls as an error if the process dies. */
int janitor_start(struct service *service, struct error *error);
/* Some record ends at this time of CLOCK_REALTIME. */
void janitor_wake_by(const struct service *service, nanos time);
/* Saves it with an end that is `lifetime` from now, and tells the janitor. */
int record_save_with_lifetime(const struct service *service, struct record *record, nanos lifetime,
			      struct error *error);
