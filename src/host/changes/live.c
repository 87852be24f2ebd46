#include "host/changes/live.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "base/host_fd.h"
#include "host/changes/apply.h"
#include "host/changes/host_file.h"
#include "host/changes/scratch.h"
#include "host/sandbox/client.h"
#include "host/state/listing.h"
#include "wire/changes.h"

/* In the sandbox's directory. It holds one directory for each save that is in use. */
#define SAVES "saves"

void saved_view_carry(struct parcel *parcel, struct sandbox_spec *spec)
{
	struct rules *rules = &spec->rules;

	CARRY_ARRAY(parcel, spec->view, spec->view_count);
	for (size_t i = 0; i < spec->view_count; i++)
		view_entry_carry(parcel, &spec->view[i], true);
	carry_strings(parcel, &spec->hidden);
	CARRY(parcel, rules->limits);
	carry_strings(parcel, &rules->protect);
	carry_strings(parcel, &rules->unprotect);
	mask_rules_carry(parcel, &rules->masks);
}

static int fetch_spec(struct live_changes *live, const char *sandbox, struct error *error)
{
	AUTO(parcel) struct parcel attachment = {0};

	live->link = TRY(sandbox_dial(sandbox, CONTROL_SOCKET, error));
	TRY(sandbox_call(live->link, request_for(REQUEST_SAVED_VIEW, ""), &live->parcel, error));
	TRY(sandbox_call(live->link, request_for(REQUEST_ATTACH, ""), &attachment, error));
	saved_view_carry(&live->parcel, &live->spec);
	if (live->parcel.failure)
		return error_set(error, live->parcel.failure,
				 "cannot learn the sandbox's mounts: %s",
				 errno_text(live->parcel.failure));
	return 0;
}

static int make_directory(struct live_changes *live, const char *sandbox, struct error *error)
{
	AUTO(string) char *saves = string_format("%s/" SAVES, sandbox);
	AUTO(string) char *prefix = string_format("%s/sentry-", saves);

	if (mkdir(saves, S_IRWXU) < 0 && errno != EEXIST)
		return error_from_errno(error, "cannot make %s", saves);
	live->lock = scratch_create_locked(prefix, &live->directory);
	if (live->lock < 0)
		return error_set(error, live->lock, "cannot make a directory in %s: %s", sandbox,
				 errno_text(live->lock));
	return 0;
}

static void tell_kept_stamps(const struct live_changes *live)
{
	static uint64_t stamps[NOTICE_MAX_DATA / sizeof(uint64_t)];
	struct notice notice = {NOTICE_CONTENTS_KEPT};
	AUTO(listing) DIR *listing = listing_open_at(live->kept, ".");
	size_t count = 0;

	if (!listing)
		return;
	LISTING_EACH(name, listing) {
		if (count < ARRAY_SIZE(stamps))
			stamps[count++] = strtoull(name, NULL, 16);
	}

	struct iovec parts[] = {{&notice, sizeof(notice)}, {stamps, count * sizeof(*stamps)}};
	message_send(live->channel, parts, ARRAY_SIZE(parts), NULL);
}

static int ask_for_report(struct live_changes *live, const char *sandbox, struct error *error)
{
	static const struct timeval patience = {REPLY_SECONDS};
	AUTO(fd) int connection = TRY(sandbox_connect(sandbox, error));
	AUTO(parcel) struct parcel parcel = {0};
	int ends[2];

	TRY(channel_open(ends, error));
	live->channel = ends[0];

	AUTO(fd) int far_end = ends[1];
	setsockopt(live->channel, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(live->channel, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	tell_kept_stamps(live);
	carry_fd(&parcel, &far_end);
	TRY(sandbox_send(connection, request_for(REQUEST_REPORT_CHANGES, MAIN_CONTAINER), &parcel,
			 error));
	return sandbox_await_reply(connection, NULL, error);
}

static int receive_report(struct live_changes *live, struct error *error)
{
	static char data[NOTICE_MAX_DATA + 1];

	for (int is_complete = 0; !is_complete;) {
		struct notice notice;
		struct iovec parts[] = {{&notice, sizeof(notice)}, {data, NOTICE_MAX_DATA}};
		ssize_t size = message_receive(live->channel, parts, ARRAY_SIZE(parts), NULL, 0);

		if (changes_are_interrupted())
			return error_set(error, -EINTR, "interrupted, so nothing was applied");
		if (size < (ssize_t)sizeof(notice))
			return error_set(error, -EIO,
					 "the sandbox %s while it reported its changes",
					 size == -EAGAIN ? "stopped answering" : "ended");
		data[size - sizeof(notice)] = '\0';
		is_complete = TRY(changes_saver_take(live->saver, &notice, data,
						     size - sizeof(notice), error));
	}
	return 0;
}

/* A command that is stopped by Control-Z must not leave the guest waiting. */
static int take_report(struct live_changes *live, const char *sandbox, bool to_apply,
		       struct error *error)
{
	sigset_t mask;

	changes_hold_signals(&mask);

	int result = ask_for_report(live, sandbox, error);
	if (result >= 0)
		result = receive_report(live, error);
	if (!to_apply)
		fd_drop(&live->channel);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	return result;
}

int live_changes_save(struct live_changes *live, const char *sandbox, bool to_apply,
		      struct error *error)
{
	TRY(fetch_spec(live, sandbox, error));
	TRY(make_directory(live, sandbox, error));
	TRY(changes_saver_create(&live->spec, live->directory, &live->saver, error));
	changes_saver_keep_in(live->saver, live->kept);
	TRY(take_report(live, sandbox, to_apply, error));
	return changes_saver_write(live->saver, !to_apply, &live->counts, error);
}

static void send_answer(int channel, struct notice notice, void *data, size_t length)
{
	struct iovec parts[] = {{&notice, sizeof(notice)}, {data, length}};

	message_send(channel, parts, ARRAY_SIZE(parts), NULL);
}

static void send_version(int channel, const struct reported_file *reported)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;

	if (host_file_examine(reported->path, &file) < 0 || !S_ISREG(file.state.mode))
		return;

	struct file_report facts = {.mode = file.status.st_mode,
				    .inode = file.state.inode,
				    .size = file.state.size,
				    .modified = file.state.modified,
				    .changed = file.state.changed};
	send_answer(channel, (struct notice){NOTICE_FORMER_FILE, (int32_t)reported->tree}, &facts,
		    sizeof(facts));
}

static bool host_has(const struct change_set *set, const struct reported_file *file)
{
	const struct change *change = change_set_find(set, file->path);

	return file->is_settled || (change && change->is_made);
}

void live_changes_settle(struct live_changes *live, const struct change_set *set)
{
	static uint32_t numbers[NOTICE_MAX_DATA / sizeof(uint32_t)];
	const struct report *report = changes_saver_report(live->saver);
	size_t count = 0;

	for (size_t i = 0; i < report->count; i++) {
		const struct reported_file *file = &report->files[i];
		/* A rename that is in conflict stays a rename. */
		bool is_settled = host_has(set, file) && (!file->is_former || !file->partner ||
							  host_has(set, file->partner));

		if (is_settled)
			numbers[count++] = file->number;
		if (is_settled && !file->is_former && !live->spec.view[file->tree].is_directory)
			send_version(live->channel, file);
		if (count == ARRAY_SIZE(numbers) || i + 1 == report->count) {
			send_answer(live->channel, (struct notice){NOTICE_CHANGES_SETTLED}, numbers,
				    count * sizeof(*numbers));
			count = 0;
		}
	}
	send_answer(live->channel, (struct notice){NOTICE_CHANGES_DONE}, NULL, 0);
	/* The sentry hangs up when it has finished. A host's edit before then would pass for ours.
	 */
	recv(live->channel, numbers, sizeof(numbers), 0);
}

void live_changes_cleanup(struct live_changes *live)
{
	fd_drop(&live->channel);
	changes_saver_cleanup(&live->saver);
	scratch_cleanup(&live->directory);
	fd_drop(&live->lock);
	fd_drop(&live->link);
	parcel_cleanup(&live->parcel);
}

int live_changes_stamp(const char *sandbox, struct error *error)
{
	AUTO(fd) int connection = TRY(sandbox_connect(sandbox, error));

	return sandbox_call(connection, request_for(REQUEST_HAS_CHANGES, MAIN_CONTAINER), NULL,
			    error);
}

long live_changes_count(const char *sandbox, struct error *error)
{
	AUTO(live_changes) struct live_changes live = NO_LIVE_CHANGES;

	if (!TRY(live_changes_stamp(sandbox, error)))
		return 0;
	TRY(live_changes_save(&live, sandbox, false, error));
	return (long)live.counts.changes;
}
