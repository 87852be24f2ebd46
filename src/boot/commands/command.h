/* The life of a command (wire/command.h), on the fiber of the connection that asked for it. */
#pragma once

#include "base/audit.h"
#include "boot/commands/timeouts.h"
#include "boot/connection.h"
#include "boot/containers.h"
#include "boot/streams/streams.h"

struct command {
	struct list link;
	uint64_t id; /* each of its processes has this as `command` */
	struct connection *connection;
	struct container *container;
	struct container_program program;
	struct guest_streams streams;
	/*
	 * A job of the user's shell, as under `sentry run` and `sentry exec`. A container's program
	 * leads a session instead, and its engine deals with whatever it leaves behind.
	 */
	bool is_job;

	int notes_fd; /* or -1 */
	struct refusals_shown refusals_shown;
	unsigned limits_told; /* see notes_report_limit() */

	struct timer timeout;
	bool timed_out;
	struct waiter stop_waiter;
	bool stop_reported;
};

/*
 * Runs the command that `parcel` describes, and sends every reply. With `ends_container`, that ends
 * when the command's first process does.
 */
MAY_BLOCK void command_run(struct connection *connection, struct named_container *named,
			   struct parcel *parcel, bool ends_container);

/* NULL once its first process has ended. */
struct command *command_find(uint64_t id);

/* For snapshots. */
int commands_list_timeouts(struct saved_timeouts *saved);
void commands_number_after(uint64_t id);
