#include "host/supervise/host_limits.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "base/host_fd.h"
#include "host/cgroup/delegation.h"

#define FIRST_TO_BE_KILLED "1000"

void host_limits_init(struct host_limits *host_limits)
{
	*host_limits = (struct host_limits){.oom_events = -1, .oom_score = -1};
}

/* It counts from the CPU that the host chose for us, so that sandboxes do not pile up on the first.
 */
static int keep_to_cpus(uint64_t count, struct error *error)
{
	cpu_set_t all, chosen;
	int first = sched_getcpu();

	CPU_ZERO(&chosen);
	if (first < 0 || sched_getaffinity(0, sizeof(all), &all) < 0)
		return error_from_errno(error, "--cpus: cannot learn the host's CPUs");
	for (int i = 0; i < CPU_SETSIZE && count > 0; i++) {
		int cpu = (first + i) % CPU_SETSIZE;

		if (CPU_ISSET(cpu, &all)) {
			CPU_SET(cpu, &chosen);
			count--;
		}
	}
	if (sched_setaffinity(0, sizeof(chosen), &chosen) < 0)
		return error_from_errno(error, "--cpus: cannot choose CPUs");
	return 0;
}

int host_limits_prepare(struct host_limits *host_limits, const struct rules *rules,
			struct error *error)
{
	const struct limits *limits = &rules->limits;
	struct cgroup_limits *wanted = &host_limits->limits;

	/* To move a process between groups takes longer than all the rest of a start. */
	if (!limits_need_the_host(limits))
		return 0;
	wanted->memory = (int64_t)limits_memory(limits, host_memory_bytes());
	wanted->memory_and_swap = wanted->memory;
	if (limits->pids)
		wanted->tasks = (int64_t)limits_host_threads(limits) + 1;
	if (limits->milli_cpus) {
		uint64_t milli_cpus =
			MIN(limits->milli_cpus, (uint64_t)CPU_SETSIZE * MILLI_PER_CPU);

		TRY(keep_to_cpus((milli_cpus + MILLI_PER_CPU - 1) / MILLI_PER_CPU, error));
		wanted->cpu_period = CPU_PERIOD_MICROSECONDS;
		wanted->cpu_quota = (int64_t)milli_cpus * CPU_PERIOD_MICROSECONDS / MILLI_PER_CPU;
	}
	/* A container is in its engine's group, which is not ours to divide. */
	host_limits->in_cgroup = rules->has_safe_defaults &&
				 cgroup_open_delegated(&host_limits->group, CGROUP_ROOT, wanted);
	return 0;
}

/* Stubs inherit the score. The file is opened now, as it is closed to us once the sentry is
 * confined. */
static void raise_oom_score(struct host_limits *host_limits, pid_t sentry)
{
	AUTO(string) char *path = string_format("/proc/%d/oom_score_adj", sentry);
	AUTO(fd) int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd >= 0 &&
	    read(fd, host_limits->usual_oom_score, sizeof(host_limits->usual_oom_score) - 1) > 0 &&
	    write(fd, FIRST_TO_BE_KILLED, strlen(FIRST_TO_BE_KILLED)) > 0)
		host_limits->oom_score = fd_take(&fd);
}

int host_limits_admit(struct host_limits *host_limits, pid_t sentry, struct error *error)
{
	if (!host_limits->in_cgroup)
		return 0;
	TRY(cgroup_create(&host_limits->group, &host_limits->limits, sentry, error));
	host_limits->oom_events = TRY(cgroup_watch_oom(&host_limits->group, error));
	raise_oom_score(host_limits, sentry);
	return 0;
}

void host_limits_spare_sentry(struct host_limits *host_limits)
{
	AUTO(fd) int fd = fd_take(&host_limits->oom_score);

	if (fd >= 0 &&
	    write(fd, host_limits->usual_oom_score, strlen(host_limits->usual_oom_score)) < 0)
		log_message("cannot restore the sentry's oom_score_adj: %s", errno_text(errno));
}

static struct cgroup_stats read_stats(const struct host_limits *host_limits)
{
	struct cgroup_stats stats;
	struct error ignored;

	if (host_limits->oom_events < 0 ||
	    cgroup_read_stats(&host_limits->group, &stats, &ignored) < 0)
		return (struct cgroup_stats){.oom_kills = host_limits->kills_seen};
	return stats;
}

uint64_t host_limits_new_kills(struct host_limits *host_limits)
{
	uint64_t seen = host_limits->kills_seen;
	char events[4 * KIB];

	while (host_limits->oom_events >= 0 &&
	       read(host_limits->oom_events, events, sizeof(events)) > 0)
		;
	host_limits->kills_seen = read_stats(host_limits).oom_kills;
	return host_limits->kills_seen - seen;
}

uint64_t host_limits_peak_memory(const struct host_limits *host_limits)
{
	return read_stats(host_limits).memory_peak;
}

void host_limits_release(struct host_limits *host_limits)
{
	struct error error;

	fd_cleanup(&host_limits->oom_events);
	fd_cleanup(&host_limits->oom_score);
	if (host_limits->in_cgroup && cgroup_remove(&host_limits->group, &error) < 0)
		log_message("%s", error.message);
	cgroup_cleanup(&host_limits->group);
	host_limits_init(host_limits);
}
