#include "host/serve/janitor.h"

#include <fcntl.h>

#include "base/host_fd.h"
#include "host/launch/apart.h"
#include "host/sandbox/kept/kept.h"
#include "host/serve/locks.h"
#include "host/serve/pausing.h"
#include "host/serve/snapshots.h"
#include "host/text/process_title.h"

#define SWEEP_INTERVAL (60 * SECOND)
/* Without a service, nobody tells it of changes. */
#define LONE_SWEEP_INTERVAL (2 * SECOND)

static bool is_due(const struct service *service, const struct record *record, bool is_alone)
{
	/* Another service's pool may have another policy, and one that has stopped needs none. */
	if (record->stage == STAGE_POOLED &&
	    (strcmp(record->pool_of ?: "", service->instance) == 0) == is_alone)
		return true;
	if (record->stage == STAGE_STARTING ? record_is_abandoned(record) : !record->is_alive)
		return true;
	return !record->is_paused && clock_read(CLOCK_REALTIME) >= record->end;
}

static int settle(const struct service *service, const char *id, bool is_alone, struct error *error)
{
	AUTO(fd) int lock = TRY(lock_record(service, id, false, error));
	AUTO(record) struct record record = {0};

	TRY(record_load(service, id, &record, error));
	if (!is_due(service, &record, is_alone))
		return 0;
	if (record_is_in_use(&record) && pause_record(service, &record, error) == 0)
		return 0;
	return record_destroy(service, id, error);
}

/* Returns when the next running sandbox ends, or NO_DEADLINE. */
static nanos sweep(const struct service *service, bool is_alone)
{
	AUTO(record_list) struct record_list records = {0};
	nanos next = NO_DEADLINE;
	struct error error;

	records_load(service, &records);
	for (const struct record *record = records.items; record < records.items + records.count;
	     record++) {
		if (!is_due(service, record, is_alone)) {
			next = record->is_paused ? next : MIN(next, record->end);
			continue;
		}
		/* Apart, since a sandbox may be slow to end. The next sweep sees whether it has. */
		if (fork_apart(NULL, 0, &error) > 0)
			_exit(settle(service, record->id, is_alone, &error) < 0);
		next = MIN(next, clock_read(CLOCK_REALTIME) + LONE_SWEEP_INTERVAL);
	}
	return next;
}

/* False once the service has gone. */
static bool sleep_until(int news, nanos time)
{
	for (nanos left; (left = time - clock_read(CLOCK_REALTIME)) > 0;) {
		nanos told;

		if (await_for_client(news, POLLIN, -1, clock_now() + left) < 0)
			break;
		if (read(news, &told, sizeof(told)) != sizeof(told))
			return false;
		time = MIN(time, told);
	}
	return true;
}

/* What an earlier service has left, or this one once it has gone. */
static void remove_scraps(const struct service *service, bool is_alone)
{
	models_remove(service, is_alone);
	snapshots_remove_drafts(service);
	records_remove_drafts(service);
}

static _Noreturn void janitor_main(const struct service *service, int news)
{
	nanos next;

	set_process_title("sentry: janitor");
	remove_scraps(service, false);
	do
		next = sweep(service, false);
	while (sleep_until(news, MIN(next, clock_read(CLOCK_REALTIME) + SWEEP_INTERVAL)));
	remove_scraps(service, true);
	while ((next = sweep(service, true)) != NO_DEADLINE) {
		sleep_until(-1, MIN(next, clock_read(CLOCK_REALTIME) + LONE_SWEEP_INTERVAL));
		if (service_is_locked(service))
			break;
	}
	_exit(0);
}

int janitor_start(struct service *service, struct error *error)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_from_errno(error, "cannot make a pipe");

	AUTO(fd) int news = ends[0];
	fd_cleanup(&service->janitor);
	service->janitor = ends[1];
	if (TRY(fork_apart(&news, 1, error)))
		janitor_main(service, news);
	return 0;
}

void janitor_wake_by(const struct service *service, nanos time)
{
	/* If the pipe is full, the janitor is sweeping, and will soon do so again. */
	if (write(service->janitor, &time, sizeof(time)) < 0)
		return;
}

int record_save_with_lifetime(const struct service *service, struct record *record, nanos lifetime,
			      struct error *error)
{
	record->end = clock_read(CLOCK_REALTIME) + lifetime;
	TRY(record_save(service, record, error));
	janitor_wake_by(service, record->end);
	return 0;
}
