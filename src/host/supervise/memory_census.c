#include "host/supervise/memory_census.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "base/host_fd.h"
#include "base/string_list.h"
#include "host/state/listing.h"
#include "host/supervise/proc_text.h"
#include "host/supervise/stub_list.h"

#define KERNEL_BYTES_PER_THREAD (24 * KIB)
/* Memory files are added up again when the host's shared memory has changed by this much. */
#define NOTABLE_CHANGE (4 * MIB)
/* And this often in any case, since others may free as much as the sandbox takes. */
#define FILES_INTERVAL (100 * MILLISECOND)
/* The sentry's writes fill a stub that does not run, so after this many faults all are read. */
#define SENTRY_FAULTS_PER_SWEEP 64

static uint64_t excess(uint64_t value, uint64_t over)
{
	return value - MIN(value, over);
}

static uint64_t resident(const struct process_memory *process)
{
	return process->overhead + process->anonymous + process->shared;
}

/* Returns an upper bound on its growth. */
static uint64_t read_process(struct process_memory *process, bool even_if_idle)
{
	const struct process_memory before = *process;
	char text[PROC_FILE_BYTES];
	clockid_t clock;

	process->cpu_time = clock_getcpuclockid(process->pid, &clock) == 0 ? clock_read(clock) : 0;
	if (!even_if_idle && process->cpu_time != 0 && process->cpu_time == before.cpu_time)
		return 0;
	proc_read(process->pid, "stat", text);
	process->faults = proc_stat_field(text, STAT_MINOR_FAULTS);
	proc_read(process->pid, "status", text);
	process->overhead = proc_labelled(text, "\nVmPTE:") * KIB +
			    proc_labelled(text, "\nThreads:") * KERNEL_BYTES_PER_THREAD;
	process->anonymous =
		(proc_labelled(text, "\nRssAnon:") + proc_labelled(text, "\nVmSwap:")) * KIB;
	process->shared = proc_labelled(text, "\nRssShmem:") * KIB;

	/* A copy on write shows only as a fault, and a huge page only in the resident size. */
	return MAX(excess(process->faults, before.faults) * PAGE_BYTES,
		   excess(resident(process), resident(&before)));
}

/* Sets its fair share, and returns the part of that which is shared memory. */
static uint64_t read_fair_share(struct process_memory *process)
{
	char text[PROC_FILE_BYTES];

	if (!proc_read(process->pid, "smaps_rollup", text)) {
		read_process(process, true);
		process->fair_share = resident(process);
		return process->shared;
	}

	uint64_t shared = proc_labelled(text, "\nPss_Shmem:") * KIB;
	process->fair_share =
		process->overhead + shared +
		(proc_labelled(text, "\nPss_Anon:") + proc_labelled(text, "\nSwapPss:")) * KIB;
	return shared;
}

static dev_t device_of_memory_files(void)
{
	AUTO(fd) int probe = memfd_create("probe", MFD_CLOEXEC);
	struct stat status;

	return probe >= 0 && fstat(probe, &status) == 0 ? status.st_dev : 0;
}

/*
 * The pages of a memfd count for no process unless they are mapped. The sentry's descriptors are
 * closed to us, but every stub shares them.
 */
static uint64_t size_of_memory_files(pid_t stub)
{
	AUTO(string) char *path = string_format("/proc/%d/fd", stub);
	dev_t device = device_of_memory_files();
	AUTO(listing) DIR *descriptors = opendir(path);
	uint64_t bytes = 0;

	if (!descriptors)
		return 0;
	LISTING_EACH(name, descriptors) {
		struct stat status;

		if (fstatat(dirfd(descriptors), name, &status, 0) == 0 && status.st_dev == device)
			bytes += (uint64_t)status.st_blocks * S_BLKSIZE;
	}
	return bytes;
}

/* Returns their growth. */
static uint64_t read_memory_files(struct census *census, bool exactly)
{
	uint64_t before = census->memory_files;
	struct sysinfo host = {0};

	sysinfo(&host);

	uint64_t shared = (uint64_t)host.sharedram * host.mem_unit;
	uint64_t change = excess(shared, census->host_shared_memory) +
			  excess(census->host_shared_memory, shared);
	if (!exactly && change < NOTABLE_CHANGE &&
	    clock_now() < census->files_read_at + FILES_INTERVAL)
		return 0;
	census->host_shared_memory = shared;
	census->files_read_at = clock_now();
	census->memory_files = 0;
	for (size_t i = 0; i < census->count && census->memory_files == 0; i++)
		census->memory_files = size_of_memory_files(census->stubs[i].pid);
	return excess(census->memory_files, before);
}

static void list_stubs(struct census *census)
{
	AUTO(stub_list) struct stub_list found = {0};
	size_t known = 0;

	for (size_t i = 0; i < census->count; i++)
		stub_list_offer(&found, census->sentry.pid, census->stubs[i].pid);
	stub_list_find(&found, census->sentry.pid);

	struct process_memory *stubs = must_have(calloc(found.count + 1, sizeof(*stubs)));
	for (size_t i = 0; i < found.count; i++) {
		pid_t pid = found.pids[i];

		while (known < census->count && census->stubs[known].pid < pid)
			known++;
		stubs[i] = known < census->count && census->stubs[known].pid == pid
				   ? census->stubs[known]
				   : (struct process_memory){.pid = pid};
	}
	free(census->stubs);
	census->stubs = stubs;
	census->count = found.count;
}

void census_cleanup(struct census *census)
{
	free(TAKE(census->stubs));
	census->count = 0;
}

uint64_t census_update(struct census *census)
{
	uint64_t growth = read_process(&census->sentry, false);
	bool sweeps = census->sentry.faults >= census->next_sweep;

	if (sweeps)
		census->next_sweep = census->sentry.faults + SENTRY_FAULTS_PER_SWEEP;
	list_stubs(census);
	for (size_t i = 0; i < census->count; i++) {
		struct process_memory *stub = &census->stubs[i];
		bool is_new = stub->cpu_time == 0;
		uint64_t own_growth = read_process(stub, sweeps);

		/* Most of a new process's pages may be its parent's, which have been counted. */
		if (is_new) {
			read_fair_share(stub);
			own_growth = MAX(stub->fair_share, stub->faults * PAGE_BYTES);
		}
		growth += own_growth;
	}
	return growth + read_memory_files(census, false);
}

static uint64_t sentry_share(const struct census *census)
{
	return census->sentry.overhead + census->sentry.anonymous;
}

uint64_t census_resident(const struct census *census)
{
	uint64_t total = sentry_share(census) + census->memory_files;

	for (size_t i = 0; i < census->count; i++)
		total += resident(&census->stubs[i]);
	return total;
}

uint64_t census_count(struct census *census, uint64_t *unmapped)
{
	uint64_t total = sentry_share(census), mapped = 0;

	for (size_t i = 0; i < census->count; i++) {
		mapped += read_fair_share(&census->stubs[i]);
		total += census->stubs[i].fair_share;
	}
	read_memory_files(census, true);
	*unmapped = excess(census->memory_files, mapped);
	return total + *unmapped;
}
