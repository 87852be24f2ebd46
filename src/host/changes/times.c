#include "host/changes/times.h"

#include <fcntl.h>
#include <string.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "host/changes/install.h"
#include "host/changes/sources.h"
#include "host/changes/staged.h"

#define TICK_WAIT_MICROSECONDS 1000

/* The host's file that has the bytes, where a change has no content. */
static const struct file_state *kept_file(const struct change *change)
{
	return change->source ? &change->source->before : &change->before;
}

static bool has_kept_bytes(const struct change *change, const struct host_file *file)
{
	return S_ISREG(file->state.mode) && !change->after.content &&
	       file->state.inode == kept_file(change)->inode &&
	       file->state.size == change->after.size;
}

bool time_was_brought_forward(const struct change *change, const struct host_file *file)
{
	return has_kept_bytes(change, file) && file->state.modified > change->after.modified;
}

/* git trusts a file that is older than its index, so that keeps its time. */
static bool may_get_new_time(const struct change *change)
{
	return change->is_made && S_ISREG(change->after.mode) && change->after.has_times &&
	       !(strcmp(basename(change->path), GIT_INDEX_NAME) == 0 &&
		 strstr(change->path, "/.git/"));
}

/* Whether the guest's time for a new file must be one that it chose, as tar does. */
static bool predates_its_place(const struct change_set *set, const struct change *change)
{
	AUTO(string) char *place = path_normalized(change->path, "..");
	struct statx status;

	for (const struct change *above;
	     place[1] && (above = change_set_find(set, place)) && !S_ISDIR(above->before.mode);) {
		AUTO(string) char *inner = place;

		place = path_normalized(inner, "..");
	}
	return statx(AT_FDCWD, place, 0, STATX_BTIME, &status) == 0 &&
	       (status.stx_mask & STATX_BTIME) &&
	       change->after.modified / SECOND < status.stx_btime.tv_sec;
}

/* The guest's time for the first file that has other bytes. What is older keeps its time. */
static nanos find_first_edit(const struct change_set *set)
{
	nanos first = INT64_MAX;

	for (const struct change *change = set->changes; change < set->changes + set->count;
	     change++) {
		if (!may_get_new_time(change) || change->after.modified >= first)
			continue;
		if (change->before.mode ? change->after.content || change->source
					: change->after.content && !predates_its_place(set, change))
			first = change->after.modified;
	}
	return first;
}

/* A file that was only moved, or only got another mode, is as old as it was. */
static bool is_guests_work(const struct change *change)
{
	return change->after.content || (change->source && change->before.mode) ||
	       change->after.modified != kept_file(change)->modified;
}

struct chosen {
	struct change **changes;
	size_t count;
	bool is_due; /* one of them has yet to get its new time */
};

static void consider(const struct plan *plan, struct source_survey *survey, struct change *change,
		     struct chosen *chosen)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;

	if (host_file_examine(change->path, &file) < 0 || !S_ISREG(file.state.mode))
		return;

	bool is_due =
		plan_step(plan, change)->pending || file.state.modified == change->after.modified;
	if (!change->after.content && !(is_due && has_kept_bytes(change, &file)))
		return;
	if (source_survey_outdates(survey, change))
		return;
	chosen->changes = array_grown(chosen->changes, chosen->count, sizeof(struct change *));
	chosen->changes[chosen->count++] = change;
	chosen->is_due |= is_due;
}

static int by_guests_time(const void *first, const void *second)
{
	nanos a = (*(struct change *const *)first)->after.modified;
	nanos b = (*(struct change *const *)second)->after.modified;

	return (a > b) - (a < b);
}

static void set_time(const struct change *change, nanos time)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;

	if (host_file_examine(change->path, &file) < 0 || !S_ISREG(file.state.mode))
		return;

	AUTO(fd) int fd = host_file_open(&file, O_PATH);
	if (fd >= 0)
		install_time(fd, &(struct file_state){.has_times = true, .modified = time});
}

static void set_times(const struct chosen *chosen)
{
	nanos now = 0;

	qsort(chosen->changes, chosen->count, sizeof(struct change *), by_guests_time);
	for (size_t i = 0; i < chosen->count; i++) {
		if (i == 0 || by_guests_time(&chosen->changes[i - 1], &chosen->changes[i]) != 0)
			now = MAX(clock_read(CLOCK_REALTIME), now + 1);
		set_time(chosen->changes[i], now);
	}
	/* Filesystems use a clock that lags by up to a tick. The host's next edit must be newer. */
	while (clock_read(CLOCK_REALTIME_COARSE) <= now && clock_read(CLOCK_REALTIME) >= now)
		usleep(TICK_WAIT_MICROSECONDS);
}

void times_bring_forward(const struct plan *plan)
{
	const struct change_set *set = plan->set;
	nanos first = find_first_edit(set), now = clock_read(CLOCK_REALTIME);
	AUTO(source_survey) struct source_survey *survey = source_survey_create(set);
	struct chosen chosen = {0};

	for (struct change *change = set->changes; change < set->changes + set->count; change++) {
		if (may_get_new_time(change) && is_guests_work(change) &&
		    change->after.modified >= first && change->after.modified < now)
			consider(plan, survey, change, &chosen);
	}
	/* Those of an earlier apply too, or they would be out of order with the rest. */
	if (chosen.is_due)
		set_times(&chosen);
	free(chosen.changes);
}
