/*
 * The host's control groups: v1, v2, and either one through systemd.
 *
 * A group is a function of its name alone. So a front end stores the name before it creates
 * anything, and a later process can open the group again and remove whatever part of it exists.
 */
#pragma once

#include "base/log.h"
#include "base/string_list.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define CGROUP_UNLIMITED (-1)

/* A zeroed value changes nothing: 0 and NULL leave a setting as it is. */
struct cgroup_limits {
	int64_t memory, memory_reservation;
	int64_t memory_and_swap; /* their sum; equal to `memory`, it forbids swap */
	bool has_swappiness;
	int64_t swappiness;
	bool disable_oom_killer;
	bool checks_memory_use; /* an update refuses a limit below what is in use */

	int64_t cpu_shares;			  /* on the scale of v1, where 1024 is usual */
	int64_t cpu_quota, cpu_period, cpu_burst; /* microseconds */
	int64_t cpu_idle;
	char *cpus, *memory_nodes; /* lists such as "0-2,5" */

	int64_t tasks;	   /* of the host, so the sandbox's own count too */
	int64_t io_weight; /* on the scale of v1: 10 to 1000 */

	/* "FILE=VALUE" for all else. Only the list for the host's version is written. */
	struct string_list v1_files, v2_files;
	const char *needs_v2; /* a field that v1 cannot honour, for the refusal */
};

bool cgroup_limits_empty(const struct cgroup_limits *limits);
void cgroup_limits_cleanup(struct cgroup_limits *limits);

struct cgroup {
	char *root; /* NULL in a zeroed or failed group, which only cgroup_cleanup() accepts */
	char *path; /* absolute, within each hierarchy */
	bool v2;
	char *unit, *slice; /* under systemd */
	bool user_manager;  /* the caller's own systemd, and not the system's */
	bool delegated, left_own_group;
};

/*
 * Works out where a group is, and creates nothing. `name` is an OCI cgroupsPath: a path, or under
 * systemd "SLICE:PREFIX:NAME". If it is NULL or empty, the name is made from `id`.
 */
int cgroup_open(struct cgroup *group, const char *root, const char *name, const char *id,
		bool systemd, struct error *error);
/* Frees the memory only. */
void cgroup_cleanup(struct cgroup *group);

/*
 * Creates the group, sets its limits and moves `pid` into it. Later children of `pid` follow. If
 * the caller may not create groups and no limit is asked for, it succeeds without one.
 */
int cgroup_create(const struct cgroup *group, const struct cgroup_limits *limits, pid_t pid,
		  struct error *error);
/* Moves one more process in. Does nothing if cgroup_create() made no group. */
int cgroup_join(const struct cgroup *group, pid_t pid, struct error *error);
/*
 * Finds the process of the group that has the positive number `inner` in a PID namespace below
 * ours. Gives -ESRCH if there is none, and -ENOENT if there is no group.
 */
pid_t cgroup_find_member(const struct cgroup *group, pid_t inner);
int cgroup_update(const struct cgroup *group, const struct cgroup_limits *limits,
		  struct error *error);
/*
 * Removes the group, if it exists. It waits for dying processes and kills none, since a name does
 * not prove whose they are: end them first. A group that stays in use is logged and left.
 */
int cgroup_remove(const struct cgroup *group, struct error *error);

/* What the host does not count is 0. A limit that is not set is UINT64_MAX. */
struct cgroup_stats {
	uint64_t cpu_ns, user_ns, system_ns;
	uint64_t periods, throttled_periods, throttled_ns;
	uint64_t memory, memory_peak, memory_limit, memory_limit_hits, cache;
	uint64_t oom_kills;
	uint64_t tasks, task_limit;
};

int cgroup_read_stats(const struct cgroup *group, struct cgroup_stats *stats, struct error *error);
/*
 * Returns a non-blocking descriptor that becomes readable when `oom_kills` may have grown. Drain it
 * with read() into at least 4 KiB.
 */
int cgroup_watch_oom(const struct cgroup *group, struct error *error);
