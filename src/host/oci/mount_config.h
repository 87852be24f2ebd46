/* The `mounts` of a configuration. Nothing here looks at the host. */
#pragma once

#include "host/text/json_reader.h"

enum mount_kind {
	MOUNT_HOST, /* a tree of the gofer's */
	MOUNT_TMPFS,
	MOUNT_PROC,
	MOUNT_SYSFS,
	MOUNT_DEVPTS,
	MOUNT_CGROUP,
	MOUNT_EMPTY,  /* stands in for mqueue */
	MOUNT_DEVICE, /* a bind of the host's /dev/null or its like: the sandbox has its own */
};

struct mount_config {
	enum mount_kind kind;
	const char *destination, *source, *type; /* borrowed from the JSON */
	unsigned long flags;			 /* MS_ bits */
	char *data;				 /* the options that are for the filesystem */
	bool copies_up;
	bool wants_propagation, wants_sync;
	dev_t device;
};

struct mount_list {
	struct mount_config *items;
	size_t count;
};

/* `mounts` has passed schema_check(). `list` starts zeroed; clean it up either way. */
int mount_list_read(const json_t *mounts, struct mount_list *list, struct error *error);
void mount_list_cleanup(struct mount_list *list);

/* The names of the options, for `features`. */
json_t *mount_option_names(void);
/* The number of one of the sandbox's own devices, by its usual path; or 0. */
dev_t device_at_path(const char *path);
