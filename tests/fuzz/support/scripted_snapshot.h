/* Snapshots of a scripted kernel, in memory. */
#pragma once

#include "boot/containers.h"
#include "wire/snapshot.h"

/*
 * Saves a frozen kernel, and with `shares_pages` maps its memory from the snapshot. On success the
 * caller owns the descriptors of `saved`. A failure must have a message.
 */
MAY_BLOCK int scripted_snapshot_save(struct named_container *named, bool shares_pages,
				     struct snapshot_source *saved);
void scripted_snapshot_close(struct snapshot_source *saved);

/* False if the host may be right to refuse it. The sentry then exits, which a fuzzer cannot. */
bool scripted_snapshot_must_restore(struct kernel *kernel);
/* The first steps of boot/snapshot/restore.h. It takes over the descriptors. */
struct kernel *scripted_snapshot_load(const struct snapshot_source *saved,
				      struct kernel_options *options);
