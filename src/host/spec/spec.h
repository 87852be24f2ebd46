/*
 * A sandbox, fully described. Each front end makes one, with every default settled and every host
 * path resolved, and its launcher needs nothing else.
 */
#pragma once

#include "base/string_list.h"
#include "host/spec/rules.h"
#include "wire/command.h"
#include "wire/container.h"
#include "wire/snapshot.h"

#define HIDDEN_BY_FLAG "--hide" /* among the reasons */

struct sandbox_spec {
	char *program; /* NULL for a sandbox that is only created */
	struct string_list arguments;
	struct string_list environment;
	struct string_list image_environment; /* what an image gave of it, before the flags */
	char *directory;
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	size_t group_count;
	mode_t umask;
	uint64_t capabilities; /* the bounding set, which root holds */

	/* After spec_order_view(), the first is the root, and each comes after those above it. */
	struct view_entry *view;
	size_t view_count;
	char *image_id;			   /* if the root is an image */
	struct string_list hidden;	   /* host paths */
	struct string_list hidden_reasons; /* one for each, for --explain */

	const char *name; /* of a named sandbox, or NULL; borrowed */
	/* The flags for the egress broker, as "--allow-host=NAME". Without any, there is none. */
	struct string_list egress;
	char *netns;	/* the network namespace to take over; NULL for the loopback alone */
	bool netns_dns; /* relay to Docker's name server, if that namespace has one */
	char *pcap;	/* the file in which to record traffic, or NULL */

	char *platform; /* NULL for the default */
	const char
		*apparmor_profile; /* for the sentry, the stubs and the gofer, or NULL; borrowed */
	char *uid_map, *gid_map;   /* of a container's user namespace, for its gofer; or NULL */

	struct rules rules;
	bool strace;
	bool is_named; /* it lives across commands */

	/* Both are borrowed, and optional. */
	const struct snapshot_source *snapshot; /* that it starts from */
	const char *authority; /* the file in which the broker keeps its certificate authority */
};

/* Copies `entry` and its strings, and takes over an image. It replaces an earlier entry for the
 * same target. */
void spec_add_view(struct sandbox_spec *spec, const struct view_entry *entry);
/* The same for a container, whose mounts may cover one another. */
void spec_append_view(struct sandbox_spec *spec, const struct view_entry *entry);
void spec_remove_view(struct sandbox_spec *spec, size_t index);
/* Whether what a guest writes to this mount can reach the host, at once or by `sentry apply`. */
bool spec_keeps_writes(const struct sandbox_spec *spec, const struct view_entry *entry);
void spec_order_view(struct sandbox_spec *spec);
/* The deepest entry at or above a path of the guest, or NULL. */
const struct view_entry *spec_view_at(const struct sandbox_spec *spec, const char *path);

/* Whether this item of `egress` is a --publish, which no other sandbox can share. */
bool flag_publishes(const char *flag);

/* For `sentry run` and `sentry create`: the one container, and a command in it. Both borrow. */
struct container_spec spec_container(const struct sandbox_spec *spec);
struct command_spec spec_command(const struct sandbox_spec *spec);

void spec_cleanup(struct sandbox_spec *spec);
