#include "runtime/supervise/allotment.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "base/host_fd.h"

#define CPU_PERIOD_MICROSECONDS 100000
#define FIRST_TO_BE_KILLED "1000"

void allotment_init(struct allotment *allotment)
{
	*allotment = (struct allotment){.oom_events = -1, .oom_score = -1};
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

int allotment_prepare(struct allotment *allotment, const struct rules *rules, struct error *error)
{
	const struct limits *limits = &rules->limits;
	struct cgroup_limits *wanted = &allotment->limits;

	/* To move a process between groups takes longer than all the rest of a start. */
	if (!limits->memory && !limits->milli_cpus && !limits->pids)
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
	allotment->in_cgroup = rules->has_safe_defaults &&
			       cgroup_open_delegated(&allotment->group, CGROUP_ROOT, wanted);
	return 0;
}

/* Stubs inherit the score. The file is opened now, as it is closed to us once the sentry is
 * confined. */
static void raise_oom_score(struct allotment *allotment, pid_t sentry)
{
	AUTO(string) char *path = string_format("/proc/%d/oom_score_adj", sentry);
	AUTO(fd) int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd >= 0 &&
	    read(fd, allotment->usual_oom_score, sizeof(allotment->usual_oom_score) - 1) > 0 &&
	    write(fd, FIRST_TO_BE_KILLED, strlen(FIRST_TO_BE_KILLED)) > 0)
		allotment->oom_score = fd_take(&fd);
}

int allotment_admit(struct allotment *allotment, pid_t sentry, struct error *error)
{
	if (!allotment->in_cgroup)
		return 0;
	TRY(cgroup_create(&allotment->group, &allotment->limits, sentry, error));
	allotment->oom_events = TRY(cgroup_watch_oom(&allotment->group, error));
	raise_oom_score(allotment, sentry);
	return 0;
}

void allotment_spare_sentry(struct allotment *allotment)
{
	AUTO(fd) int fd = fd_take(&allotment->oom_score);

	if (fd >= 0 &&
	    write(fd, allotment->usual_oom_score, strlen(allotment->usual_oom_score)) < 0)
		log_message("cannot restore the sentry's oom_score_adj: %s", errno_text(errno));
}

static struct cgroup_stats read_stats(const struct allotment *allotment)
{
	struct cgroup_stats stats;
	struct error ignored;

	if (allotment->oom_events < 0 || cgroup_read_stats(&allotment->group, &stats, &ignored) < 0)
		return (struct cgroup_stats){.oom_kills = allotment->kills_seen};
	return stats;
}

uint64_t allotment_new_kills(struct allotment *allotment)
{
	uint64_t seen = allotment->kills_seen;
	char events[4 * KIB];

	while (allotment->oom_events >= 0 &&
	       read(allotment->oom_events, events, sizeof(events)) > 0)
		;
	allotment->kills_seen = read_stats(allotment).oom_kills;
	return allotment->kills_seen - seen;
}

uint64_t allotment_peak_memory(const struct allotment *allotment)
{
	return read_stats(allotment).memory_peak;
}

void allotment_release(struct allotment *allotment)
{
	struct error error;

	fd_cleanup(&allotment->oom_events);
	fd_cleanup(&allotment->oom_score);
	if (allotment->in_cgroup && cgroup_remove(&allotment->group, &error) < 0)
		log_message("%s", error.message);
	cgroup_cleanup(&allotment->group);
	allotment_init(allotment);
}
