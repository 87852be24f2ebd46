/* Copy-on-write: changes to a read-only filesystem are kept in the sentry's memory. */
#pragma once

#include "base/macros.h"

struct filesystem;
struct vfs;

/*
 * Gives a new reference, and takes its own on the other two. The root of `lower` may be a regular
 * file. `upper` is a tmpfs, mounted nowhere, that holds the data of written files within its limit
 * of size. Several overlays may share one.
 */
int overlay_create(struct vfs *vfs, struct filesystem *lower, struct filesystem *upper,
		   struct filesystem **created);

/* Whether anything in it differs from the lower filesystem, timestamps of directories aside. */
bool overlay_has_changes(const struct filesystem *overlay);
/* Makes what has been done so far, such as making mount points, not count as a change. */
void overlay_accept_changes(struct filesystem *overlay);
