/* Making a snapshot of a sandbox that runs (wire/snapshot.h). */
#pragma once

#include "host/spec/spec.h"

struct snapshot_order {
	const char *sandbox; /* its directory */
	const char *container;
	const struct sandbox_spec *spec; /* optional: for the list of what it needs */
	const char *path;		 /* nothing is there, or an empty directory */
	bool durable;			 /* it is on the disk by the time that this returns */
	/* The sandbox is about to end, so it stays frozen until `*connection` is closed. */
	int *connection;
};

/* The directory appears whole or not at all. */
int snapshot_take(const struct snapshot_order *order, struct error *error);
