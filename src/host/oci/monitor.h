/*
 * A monitor stands on the host for one guest process: a container's first, or one of `exec`. It is
 * the pid that an engine is given. It passes signals in, relays the terminal, and exits with the
 * guest's status. The first container's monitor also holds the sandbox, and a later one's its
 * gofer.
 *
 * The command that forks it leads it through three steps. If the command dies before the last, the
 * monitor undoes what it has done and exits.
 */
#pragma once

#include "host/oci/bundle.h"
#include "host/oci/state.h"
#include "host/snapshot/open.h"

struct monitor_plan {
	const struct container_state *state;
	const struct process_config *process;
	struct bundle *bundle; /* NULL for `exec` */
	bool takes_network;
	bool detached;
	int preserved_count; /* of --preserve-fds */
	const char *console_socket;
	struct snapshot *snapshot; /* to start from, or NULL */
};

struct monitor_handle {
	pid_t pid; /* 0 in a zeroed one */
	int link;
	bool committed;
};

/* Returns once it is in its network namespace, and has done nothing else. */
int monitor_fork(const struct monitor_plan *plan, struct monitor_handle *monitor,
		 struct error *error);
/* Returns once the guest's program is loaded. */
int monitor_load(struct monitor_handle *monitor, struct error *error);
/* Writes `pid_file` unless it is NULL, and lets the monitor live on. A process of `exec` starts. */
int monitor_commit(struct monitor_handle *monitor, const char *pid_file, struct error *error);
/* Ends and reaps one that has not been committed. */
void monitor_handle_cleanup(struct monitor_handle *monitor);

/* For one that is not detached: passes signals on to it, and returns its exit status. */
int monitor_wait(const struct monitor_handle *monitor);

/* Asks any monitor to signal its guest. SIGKILL works even if the sentry does not obey. */
int monitor_signal(struct host_process monitor, int signal, bool to_all);
/* Kills its guest, and waits until it has gone. */
int monitor_end(struct host_process monitor, struct error *error);
