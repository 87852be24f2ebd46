#include "host/supervise/supervisor.h"

#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "base/exit_status.h"
#include "base/host_fd.h"
#include "base/quantity.h"
#include "host/changes/save.h"
#include "host/supervise/figures.h"
#include "host/supervise/host_limits.h"
#include "host/supervise/memory_watch.h"
#include "host/supervise/output_limit.h"
#include "host/supervise/record.h"
#include "host/supervise/watchdog.h"

/* How long a sentry that is told to end the guest may take to end itself. */
#define GRACE (2 * SECOND)
#define GRACE_WITH_CHANGES (60 * SECOND)
/* A sentry that never stops sending must not keep the launcher from its other work. */
#define NOTICES_PER_TURN 64

struct supervisor {
	const struct sandbox_spec *spec;
	const struct limits *limits;
	int channel, sentry_channel;
	nanos deadline;
	bool ending; /* the sentry has been told to */
	bool failed; /* the record is incomplete, and `failure` says why */
	struct error failure;
	struct delivery delivery;
	struct host_limits host_limits;
	struct memory_watch memory;
	struct figures *figures;
	struct record record;
	struct guest_news news;
	struct changes_saver *changes;
};

int supervisor_create(const struct sandbox_spec *spec, struct supervisor **created,
		      struct error *error)
{
	struct supervisor *supervisor = must_have(calloc(1, sizeof(*supervisor)));

	supervisor->spec = spec;
	supervisor->limits = &spec->rules.limits;
	supervisor->channel = supervisor->sentry_channel = -1;
	supervisor->deadline = supervisor->delivery.deadline = NO_DEADLINE;
	host_limits_init(&supervisor->host_limits);
	memory_watch_init(&supervisor->memory);
	record_init(&supervisor->record, spec);
	*created = supervisor;
	return output_limit_create(supervisor->limits->max_output,
				   supervisor->spec->rules.output_used, error);
}

int supervisor_open(struct supervisor *supervisor, struct error *error)
{
	int ends[2];

	TRY(record_open(&supervisor->record, error));
	if (supervisor->spec->rules.changes)
		TRY(changes_saver_create(supervisor->spec, supervisor->spec->rules.changes,
					 &supervisor->changes, error));
	TRY(host_limits_prepare(&supervisor->host_limits, &supervisor->spec->rules, error));
	TRY(channel_open(ends, error));
	supervisor->channel = ends[0];
	supervisor->sentry_channel = ends[1];
	return 0;
}

void supervisor_describe(const struct supervisor *supervisor, struct sentry_settings *settings)
{
	const struct rules *rules = &supervisor->spec->rules;

	settings->limits = rules->limits;
	settings->in_cgroup = supervisor->host_limits.in_cgroup;
	settings->allow_exec = rules->allow_exec;
	settings->deny_syscall = rules->deny_syscall;
	settings->explains_refusals = rules->has_safe_defaults;
	settings->audits = rules->audit;
	settings->reports = rules->report;
	settings->saves_changes = rules->changes;
	settings->notices = supervisor->sentry_channel;
}

struct delivery *supervisor_delivery(struct supervisor *supervisor)
{
	return &supervisor->delivery;
}

static nanos grace(const struct supervisor *supervisor)
{
	return supervisor->changes ? GRACE_WITH_CHANGES : GRACE;
}

int supervisor_adopt(struct supervisor *supervisor, pid_t sentry, struct error *error)
{
	const struct rules *rules = &supervisor->spec->rules;

	watchdog_adopt(sentry);
	supervisor->figures = figures_create(sentry);
	TRY(host_limits_admit(&supervisor->host_limits, sentry, error));
	if (!supervisor->host_limits.in_cgroup &&
	    (rules->has_safe_defaults || rules->limits.memory))
		memory_watch_start(&supervisor->memory, sentry,
				   limits_memory(&rules->limits, host_memory_bytes()),
				   rules->report != NULL);
	return 0;
}

int supervisor_start(struct supervisor *supervisor, struct error *error)
{
	fd_drop(&supervisor->sentry_channel);
	if (!supervisor->limits->timeout)
		return 0;
	supervisor->deadline =
		clock_now() +
		MAX(supervisor->limits->timeout - supervisor->spec->rules.time_used, MILLISECOND);
	supervisor->delivery.deadline = supervisor->deadline;
	if (watchdog_arm(supervisor->deadline, grace(supervisor)) < 0)
		return error_from_errno(error, "--timeout: cannot set a timer");
	return 0;
}

static void direct(const struct supervisor *supervisor, uint8_t directive)
{
	send(supervisor->channel, &directive, sizeof(directive), MSG_DONTWAIT | MSG_NOSIGNAL);
}

const struct guest_news *supervisor_news(const struct supervisor *supervisor)
{
	return &supervisor->news;
}

void supervisor_ask_last_visit(const struct supervisor *supervisor)
{
	direct(supervisor, DIRECT_TELL_LAST_VISIT);
}

void supervisor_discard_changes(struct supervisor *supervisor)
{
	direct(supervisor, DIRECT_DISCARD_CHANGES);
	changes_saver_cleanup(&supervisor->changes);
	supervisor->changes = NULL;
}

void supervisor_note_reason(struct supervisor *supervisor, const char *reason)
{
	supervisor->record.orderly_reason = reason;
}

void supervisor_end_guest(struct supervisor *supervisor)
{
	if (supervisor->ending)
		return;
	supervisor->ending = true;
	direct(supervisor, DIRECT_END);
	if (watchdog_arm(clock_now(), grace(supervisor)) < 0)
		watchdog_kill_now();
}

bool supervisor_is_ending(const struct supervisor *supervisor)
{
	return supervisor->ending;
}

void supervisor_stop_delivering(const struct supervisor *supervisor)
{
	direct(supervisor, DIRECT_STOP_DELIVERING);
}

void supervisor_note_program(struct supervisor *supervisor, int wait_status, const char *failure)
{
	supervisor->record.wait_status = wait_status;
	supervisor->record.start_failure = failure ? string_copy(failure) : NULL;
}

static void fail(struct supervisor *supervisor, const struct error *error)
{
	if (!supervisor->failed)
		supervisor->failure = *error;
	supervisor->failed = true;
	watchdog_kill_now();
}

/* A save that makes progress is never cut off. The saver bounds how much there can be. */
static int take_change(struct supervisor *supervisor, const struct notice *notice, const char *data,
		       size_t length, struct error *error)
{
	watchdog_pause();

	int result = changes_saver_take(supervisor->changes, notice, data, length, error);
	watchdog_resume();
	return result;
}

static void take_last_visit(struct guest_news *news, uint64_t time)
{
	news->visit_told = clock_now();
	news->last_visit = (nanos)MIN(time, (uint64_t)news->visit_told);
}

static int take_notice(struct supervisor *supervisor, const struct notice *notice, const char *data,
		       size_t length, struct error *error)
{
	if (notice->kind == NOTICE_READY)
		host_limits_spare_sentry(&supervisor->host_limits);
	else if (notice->kind == NOTICE_BUSY)
		memory_watch_schedule(&supervisor->memory);
	else if (notice->kind == NOTICE_QUESTION)
		figures_answer(supervisor->figures, supervisor->channel, data, length);
	else if (notice->kind == NOTICE_PAUSED)
		supervisor->news.paused = notice->number;
	else if (notice->kind == NOTICE_LAST_VISIT)
		take_last_visit(&supervisor->news, notice->amount);
	else if (notice->kind < NOTICE_CHANGED_TREE)
		return record_take(&supervisor->record, notice, data, length, error);
	else if (supervisor->changes)
		return take_change(supervisor, notice, data, length, error);
	return 0;
}

/* Returns whether more may be waiting. */
static bool take_notices(struct supervisor *supervisor)
{
	static char data[NOTICE_MAX_DATA + 1];

	for (int turn = 0; turn < NOTICES_PER_TURN; turn++) {
		struct notice notice;
		struct iovec parts[] = {{&notice, sizeof(notice)}, {data, NOTICE_MAX_DATA}};
		struct msghdr message = {.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)};
		ssize_t size = recvmsg(supervisor->channel, &message, MSG_DONTWAIT);
		struct error error;

		/* A sentry that ended with a directive unread gives this, before its last words. */
		if (size < 0 && errno == ECONNRESET)
			continue;
		if (size < 0)
			return false;
		if (size < (ssize_t)sizeof(notice)) {
			close(fd_take(&supervisor->channel));
			return false;
		}

		size_t length = size - sizeof(notice);
		data[length] = '\0';
		if (!supervisor->failed &&
		    take_notice(supervisor, &notice, data, length, &error) < 0)
			fail(supervisor, &error);
	}
	return true;
}

static void note_limit(struct supervisor *supervisor, enum limit_kind kind)
{
	struct error error;

	if (record_limit(&supervisor->record, kind, &error) < 0)
		fail(supervisor, &error);
}

static void note_memory_kills(struct supervisor *supervisor, uint64_t kills)
{
	if (kills == 0)
		return;
	if (!supervisor->record.limit_hit[LIMIT_MEMORY])
		log_message(
			"the sandbox has reached its memory limit of %s, so its largest process "
			"is killed; raise it with --memory",
			format_size(limits_memory(supervisor->limits, host_memory_bytes())).text);
	note_limit(supervisor, LIMIT_MEMORY);
}

int supervisor_before_poll(struct supervisor *supervisor, struct pollfd fds[SUPERVISOR_POLL_FDS])
{
	nanos next = MIN(supervisor->ending ? NO_DEADLINE : supervisor->deadline,
			 supervisor->memory.next_sample);

	fds[0] = (struct pollfd){supervisor->channel, POLLIN};
	fds[1] = (struct pollfd){supervisor->host_limits.oom_events, POLLIN};
	fds[2] = (struct pollfd){supervisor->ending ? -1 : output_limit_fd(), POLLIN};
	if (next == NO_DEADLINE)
		return -1;

	nanos wait = next - clock_now();
	return wait <= 0 ? 0 : (int)MIN(wait / MILLISECOND + 1, INT_MAX);
}

void supervisor_after_poll(struct supervisor *supervisor,
			   const struct pollfd fds[SUPERVISOR_POLL_FDS])
{
	if (fds[0].revents)
		take_notices(supervisor);
	if (fds[1].revents)
		note_memory_kills(supervisor, host_limits_new_kills(&supervisor->host_limits));
	if (fds[2].revents)
		supervisor_end_guest(supervisor);

	nanos now = clock_now();
	if (now >= supervisor->deadline && !supervisor->ending) {
		if (!supervisor->record.guest_ended)
			note_limit(supervisor, LIMIT_TIMEOUT);
		supervisor_end_guest(supervisor);
	}
	if (now >= supervisor->memory.next_sample) {
		note_memory_kills(supervisor,
				  memory_watch_sample(&supervisor->memory, supervisor->channel));
	}
}

void supervisor_stop(struct supervisor *supervisor)
{
	watchdog_adopt(0);
}

/* Where a limit ended the sandbox, that is the outcome, whatever became of the sentry. */
static int status_for_limits(struct supervisor *supervisor, int result)
{
	if (output_limit_finish(&supervisor->delivery)) {
		note_limit(supervisor, LIMIT_MAX_OUTPUT);
		result = EXIT_SIGNAL_BASE + SIGKILL;
	}
	result = delivery_finish(&supervisor->delivery, result);
	/* The launcher may have been stuck in a write, and never have seen the deadline pass. */
	if (watchdog_has_killed() && !supervisor->ending)
		note_limit(supervisor, LIMIT_TIMEOUT);
	return supervisor->record.limit_hit[LIMIT_TIMEOUT] ? EXIT_TIMEOUT : result;
}

static void explain_limits(const struct supervisor *supervisor)
{
	if (supervisor->record.limit_hit[LIMIT_MAX_OUTPUT])
		output_limit_explain();
	if (supervisor->record.limit_hit[LIMIT_TIMEOUT])
		log_message("the sandbox timed out after %s; raise that with --timeout",
			    format_duration(supervisor->limits->timeout).text);
}

int supervisor_finish(struct supervisor *supervisor, int result, struct sandbox_summary *summary,
		      struct error *error)
{
	struct record *record = &supervisor->record;
	struct error cause;

	supervisor_stop(supervisor);
	while (supervisor->channel >= 0 && take_notices(supervisor))
		;
	result = status_for_limits(supervisor, result);
	note_memory_kills(supervisor, host_limits_new_kills(&supervisor->host_limits));
	record->in_cgroup = supervisor->host_limits.in_cgroup;
	record->peak_memory =
		MAX(supervisor->memory.peak, host_limits_peak_memory(&supervisor->host_limits));
	record->peak_memory =
		MAX(record->peak_memory, figures_highest_reset_peak(supervisor->figures));
	host_limits_release(&supervisor->host_limits);
	memory_watch_cleanup(&supervisor->memory);
	figures_destroy(supervisor->figures);
	if (supervisor->changes) {
		record->change_count = changes_saver_finish(supervisor->changes, &cause);
		if (record->change_count < 0 && record->guest_ended)
			fail(supervisor, &cause);
		else if (record->change_count < 0 && watchdog_has_killed())
			log_message("%s", cause.message);
	}
	if (supervisor->failed) {
		*error = supervisor->failure;
		result = -EIO;
	}
	if (record_finish(record, result, error, &cause) < 0 && result >= 0)
		result = error_set(error, -EIO, "%s", cause.message);
	explain_limits(supervisor);
	if (summary)
		*summary = (struct sandbox_summary){record->change_count};
	fd_cleanup(&supervisor->channel);
	fd_cleanup(&supervisor->sentry_channel);
	free(supervisor);
	return result;
}
