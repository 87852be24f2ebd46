#include "host/supervise/figures.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/host_fd.h"
#include "base/host_figures.h"
#include "base/string_list.h"
#include "base/text.h"
#include "host/supervise/memory_census.h"
#include "host/supervise/proc_text.h"
#include "host/supervise/stub_ids.h"
#include "wire/notice.h"

/* Exact counts of the sandbox's memory take at most this part of one CPU. */
#define COST_DIVISOR 20
#define PAGES_PER_READ 4096
/* The most that the stub's window can hold. */
#define MAX_EXCLUDED_BYTES (4 * GIB)
#define SHOWN_PAGE_STATES (PAGE_EXCLUSIVE | PAGE_OF_FILE | PAGE_SWAPPED | PAGE_PRESENT)

struct figures {
	struct stub_ids ids;
	struct census census;
	/* The last exact count, the resident sizes at that time, and the growth since. */
	uint64_t counted, resident_at_count, growth;
	nanos next_count;
	uint64_t highest_reset_peak;

	union {
		struct process_figures process;
		struct thread_figures thread;
		struct region_figures regions[FIGURES_MAX_BYTES / sizeof(struct region_figures)];
		uint8_t pages[FIGURES_MAX_BYTES];
		uint64_t runs[FIGURES_MAX_BYTES / (2 * sizeof(uint64_t))][2];
		struct sandbox_figures sandbox;
	} answer;
};

static int open_proc(pid_t pid, const char *name)
{
	AUTO(string) char *path = string_format("/proc/%d/%s", pid, name);

	return (int)host_result(open(path, O_RDONLY | O_CLOEXEC));
}

/* Returns how many it read. */
static size_t read_page_states(int pagemap, uint64_t start, size_t count, uint8_t *states)
{
	uint64_t entries[PAGES_PER_READ];
	size_t done = 0;

	while (done < count) {
		size_t size = MIN(count - done, PAGES_PER_READ) * sizeof(*entries);
		ssize_t got = pread(pagemap, entries, size,
				    (off_t)((start / PAGE_BYTES + done) * sizeof(*entries)));

		if (got < (ssize_t)sizeof(*entries))
			break;
		for (size_t i = 0; i < (size_t)got / sizeof(*entries); i++)
			states[done++] = entries[i] >> PAGE_STATE_SHIFT & SHOWN_PAGE_STATES;
	}
	return done;
}

static uint64_t bytes_present(pid_t pid, uint64_t start, uint64_t end)
{
	AUTO(fd) int pagemap = open_proc(pid, "pagemap");
	uint8_t states[PAGES_PER_READ];
	uint64_t bytes = 0;

	for (size_t count = 1; start < end && count > 0; start += count * PAGE_BYTES) {
		count = read_page_states(pagemap, start,
					 MIN((end - start) / PAGE_BYTES, PAGES_PER_READ), states);
		for (size_t i = 0; i < count; i++)
			bytes += states[i] & PAGE_PRESENT ? PAGE_BYTES : 0;
	}
	return bytes;
}

static struct host_counts counts_in(const char *stat, const char *status)
{
	return (struct host_counts){
		.minor_faults = proc_stat_field(stat, STAT_MINOR_FAULTS),
		.major_faults = proc_stat_field(stat, STAT_MAJOR_FAULTS),
		.preemptions = proc_labelled(status, "\nnonvoluntary_ctxt_switches:"),
	};
}

static ssize_t measure_process(pid_t pid, const struct figures_query *query,
			       struct process_figures *process)
{
	char stat[PROC_FILE_BYTES], status[PROC_FILE_BYTES];

	if (query->end - query->start > MAX_EXCLUDED_BYTES)
		return -EINVAL;
	if (!proc_read(pid, "stat", stat) || !proc_read(pid, "status", status))
		return -ESRCH;
	*process = (struct process_figures){
		.anonymous = proc_labelled(status, "\nRssAnon:") * KIB,
		.file = proc_labelled(status, "\nRssFile:") * KIB,
		.shared = proc_labelled(status, "\nRssShmem:") * KIB,
		.peak_resident = proc_labelled(status, "\nVmHWM:") * KIB,
		.swapped = proc_labelled(status, "\nVmSwap:") * KIB,
		.page_tables = proc_labelled(status, "\nVmPTE:") * KIB,
		.counts = counts_in(stat, status),
	};

	uint64_t excluded = bytes_present(pid, query->start, query->end);
	process->shared -= MIN(excluded, process->shared);
	process->peak_resident -= MIN(excluded, process->peak_resident);
	return sizeof(*process);
}

static bool read_of_thread(pid_t id, const char *name, char text[PROC_FILE_BYTES])
{
	AUTO(string) char *path = string_format("task/%d/%s", id, name);

	return proc_read(id, path, text);
}

static ssize_t measure_thread(pid_t id, struct thread_figures *thread)
{
	char stat[PROC_FILE_BYTES], text[PROC_FILE_BYTES];
	char *rest;

	if (!read_of_thread(id, "stat", stat) || !read_of_thread(id, "status", text))
		return -ESRCH;
	*thread = (struct thread_figures){
		.user_ticks = proc_stat_field(stat, STAT_USER_TICKS),
		.system_ticks = proc_stat_field(stat, STAT_SYSTEM_TICKS),
		.counts = counts_in(stat, text),
	};
	read_of_thread(id, "schedstat", text);
	thread->running = strtoll(text, &rest, 10);
	thread->waiting_for_cpu = strtoll(rest, NULL, 10);
	/* Not every kernel is built with that file. */
	if (thread->running == 0)
		thread->running = (nanos)(thread->user_ticks + thread->system_ticks) * SECOND /
				  sysconf(_SC_CLK_TCK);
	return sizeof(*thread);
}

/* A mapping's first line starts with its addresses, and no other line has a hyphen there. */
static bool parse_addresses(const char *line, struct region_figures *region)
{
	char *end;
	uint64_t start = strtoull(line, &end, 16);

	if (*end != '-')
		return false;
	*region = (struct region_figures){.start = start, .end = strtoull(end + 1, NULL, 16)};
	return true;
}

static void parse_size(const char *line, struct region_figures *region)
{
	for (size_t i = 0; i < REGION_SIZES; i++) {
		if (has_prefix(line, region_size_labels[i]))
			region->sizes[i] = proc_labelled(line, ":") * KIB;
	}
}

static ssize_t measure_regions(pid_t pid, const struct figures_query *query,
			       struct region_figures *regions, size_t capacity)
{
	AUTO(string) char *path = string_format("/proc/%d/smaps", pid);
	AUTO(string) char *line = NULL;
	FILE *smaps = fopen(path, "re");
	size_t count = 0, line_size = 0;

	if (!smaps)
		return -ESRCH;
	while (getline(&line, &line_size, smaps) > 0) {
		struct region_figures next;

		if (!parse_addresses(line, &next)) {
			if (count > 0)
				parse_size(line, &regions[count - 1]);
		} else if (next.start >= query->end || count == capacity) {
			break;
		} else if (next.end > query->start) {
			regions[count++] = next;
		}
	}
	fclose(smaps);
	return (ssize_t)(count * sizeof(*regions));
}

static ssize_t measure_pages(pid_t pid, const struct figures_query *query, uint8_t *states)
{
	AUTO(fd) int pagemap = open_proc(pid, "pagemap");
	size_t count = MIN((query->end - query->start) / PAGE_BYTES, FIGURES_MAX_BYTES);

	return pagemap < 0 ? pagemap
			   : (ssize_t)read_page_states(pagemap, query->start, count, states);
}

/* `code` is one of those that proc(5) lists for clear_refs. */
static ssize_t clear_refs(pid_t pid, char code)
{
	AUTO(string) char *path = string_format("/proc/%d/clear_refs", pid);
	AUTO(fd) int file = (int)host_result(open(path, O_WRONLY | O_CLOEXEC));

	return file < 0 ? file : MIN(host_result(write(file, &code, 1)), 0);
}

static ssize_t reset_peak(struct figures *figures, pid_t pid)
{
	char status[PROC_FILE_BYTES];

	if (!proc_read(pid, "status", status))
		return -ESRCH;
	figures->highest_reset_peak =
		MAX(figures->highest_reset_peak, proc_labelled(status, "\nVmHWM:") * KIB);
	return clear_refs(pid, '5');
}

uint64_t figures_highest_reset_peak(const struct figures *figures)
{
	return figures ? figures->highest_reset_peak : 0;
}

struct own_pages {
	uint64_t (*runs)[2];
	size_t count;
	bool is_incomplete;
};

static void add_own_pages(int pagemap, struct region_figures region, struct own_pages *own)
{
	const size_t capacity = FIGURES_MAX_BYTES / sizeof(*own->runs);
	uint8_t states[PAGES_PER_READ];

	for (size_t count = 1; region.start < region.end && count > 0;) {
		count = read_page_states(
			pagemap, region.start,
			MIN((region.end - region.start) / PAGE_BYTES, PAGES_PER_READ), states);
		for (size_t i = 0; i < count; i++, region.start += PAGE_BYTES) {
			bool is_own = (states[i] & (PAGE_PRESENT | PAGE_SWAPPED)) &&
				      !(states[i] & PAGE_OF_FILE);

			if (!is_own)
				continue;
			if (own->count > 0 && own->runs[own->count - 1][1] == region.start) {
				own->runs[own->count - 1][1] += PAGE_BYTES;
				continue;
			}
			if (own->count == capacity)
				return;
			own->runs[own->count][0] = region.start;
			own->runs[own->count++][1] = region.start + PAGE_BYTES;
		}
	}
	/* A snapshot must not take what could not be read for untouched. */
	own->is_incomplete |= region.start < region.end;
}

/* Programs reserve terabytes that they never touch, so smaps says which mappings to look at. */
static ssize_t measure_own_pages(pid_t pid, const struct figures_query *query, struct own_pages own)
{
	AUTO(string) char *path = string_format("/proc/%d/smaps", pid);
	AUTO(fd) int pagemap = open_proc(pid, "pagemap");
	FILE *smaps = pagemap < 0 ? NULL : fopen(path, "re");
	AUTO(string) char *line = NULL;
	struct region_figures region = {0};
	size_t line_size = 0;

	if (!smaps)
		return -errno;
	while (getline(&line, &line_size, smaps) > 0) {
		bool counts = has_prefix(line, "Anonymous:") || has_prefix(line, "Swap:");

		if (counts && proc_labelled(line, ":") > 0) {
			add_own_pages(pagemap,
				      (struct region_figures){MAX(region.start, query->start),
							      MIN(region.end, query->end)},
				      &own);
			region.start = region.end;
		} else if (!isupper((unsigned char)line[0])) {
			parse_addresses(line, &region);
		}
	}
	own.is_incomplete |= ferror(smaps) || region.end == 0;
	fclose(smaps);
	return own.is_incomplete ? -EIO : (ssize_t)(own.count * sizeof(*own.runs));
}

/* Forks inflate the resident sizes, and memory that is used and freed inflates the growth. */
static uint64_t estimate_use(const struct figures *figures, uint64_t resident)
{
	if (resident < figures->resident_at_count)
		return (uint64_t)((__int128)figures->counted * resident /
				  figures->resident_at_count);
	return figures->counted + MIN(figures->growth, resident - figures->resident_at_count);
}

static ssize_t measure_sandbox(struct figures *figures, struct sandbox_figures *sandbox)
{
	struct census *census = &figures->census;

	figures->growth += census_update(census);
	if (clock_now() >= figures->next_count) {
		nanos started = clock_read(CLOCK_THREAD_CPUTIME_ID);
		uint64_t unmapped;

		figures->counted = census_count(census, &unmapped);
		figures->resident_at_count = census_resident(census);
		figures->growth = 0;
		figures->next_count =
			clock_now() +
			(clock_read(CLOCK_THREAD_CPUTIME_ID) - started) * COST_DIVISOR;
	}
	*sandbox = (struct sandbox_figures){
		.used = estimate_use(figures, census_resident(census)),
		.by_sentry = census->sentry.overhead + census->sentry.anonymous,
		.in_memory_files = census->memory_files,
	};
	return sizeof(*sandbox);
}

/* Returns the length of figures->answer, or a negative errno. */
static ssize_t measure(struct figures *figures, const struct figures_query *query)
{
	pid_t sentry = figures->census.sentry.pid;

	if (query->subject == FIGURES_OF_SANDBOX)
		return measure_sandbox(figures, &figures->answer.sandbox);

	pid_t pid = stub_ids_find_process(&figures->ids, sentry, query->process);
	if (!pid)
		return -ESRCH;
	switch (query->subject) {
	case FIGURES_OF_PROCESS:
		return measure_process(pid, query, &figures->answer.process);
	case FIGURES_OF_THREAD:
		pid = stub_ids_find_thread(&figures->ids, sentry, pid, query->thread);
		return pid ? measure_thread(pid, &figures->answer.thread) : -ESRCH;
	case FIGURES_OF_REGIONS:
		return measure_regions(pid, query, figures->answer.regions,
				       ARRAY_SIZE(figures->answer.regions));
	case FIGURES_OF_OWN_PAGES:
		return measure_own_pages(pid, query, (struct own_pages){figures->answer.runs});
	case FIGURES_OF_PAGES:
		return measure_pages(pid, query, figures->answer.pages);
	case FIGURES_RESET_PEAK:
		return reset_peak(figures, pid);
	case FIGURES_RESET_REFERENCED:
		return clear_refs(pid, '2');
	default:
		return -EINVAL;
	}
}

void figures_answer(struct figures *figures, int channel, const void *question, size_t length)
{
	struct figures_query query;
	ssize_t result = -EINVAL;

	if (length == sizeof(query)) {
		memcpy(&query, question, sizeof(query));
		result = measure(figures, &query);
	}

	struct notice notice = {NOTICE_ANSWER, (int32_t)MIN(result, 0)};
	struct iovec parts[] = {{&notice, sizeof(notice)}, {&figures->answer, MAX(result, 0)}};
	sendmsg(channel, &(struct msghdr){.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)},
		MSG_DONTWAIT | MSG_NOSIGNAL);
}

struct figures *figures_create(pid_t sentry)
{
	struct figures *figures = must_have(calloc(1, sizeof(*figures)));

	figures->census.sentry.pid = sentry;
	return figures;
}

void figures_destroy(struct figures *figures)
{
	if (figures)
		census_cleanup(&figures->census);
	free(figures);
}
