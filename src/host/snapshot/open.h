/* A snapshot on the disk. It is hostile input: its state is parsed only by the confined sentry. */
#pragma once

#include <jansson.h>

#include "base/log.h"
#include "wire/snapshot.h"

/* `AUTO(snapshot) struct snapshot snapshot = {0};` */
struct snapshot {
	char *path; /* absolute */
	json_t *manifest;
	struct snapshot_source source; /* its kind is the caller's to set */
	struct descriptors held;
	int stored_pages[MAX_PAGE_FILES]; /* the files themselves */
};

bool is_snapshot(const char *path);
/* Checks the state's checksum and each file's size, and with `verify` every checksum. */
int snapshot_open(const char *path, bool verify, struct snapshot *snapshot, struct error *error);
void snapshot_cleanup(struct snapshot *snapshot);

/* Puts in a sandbox's directory what it needs to start from the snapshot, and to be saved again. */
void snapshot_furnish(const struct snapshot *snapshot, int sandbox);

/*
 * One launch in some hundreds finds the snapshot's addresses taken. Says whether this one did, and
 * counts it in `attempts`, which starts at 0.
 */
bool restore_deserves_retry(int result, const struct error *error, int *attempts);
