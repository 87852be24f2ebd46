#include "host/changes/judge.h"

#include <fcntl.h>
#include <string.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "host/changes/git_notes.h"
#include "host/changes/host_file.h"
#include "host/changes/pairing.h"
#include "host/changes/sparse.h"
#include "host/changes/staged.h"
#include "host/credentials/changes.h"
#include "host/credentials/plan.h"
#include "host/protection/whole_index.h"
#include "host/protection/work_tree.h"
#include "host/view/view_lookup.h"
#include "wire/changes.h"

#define HOST_CHANGED_IT "the host changed it during the run"

struct judge {
	struct report *report;
	const struct guard *guard;
	bool for_review;
	FILE *list;
	struct change_counts *counts;
	bool *is_needed; /* by content, for those that came with the report */
	uint64_t reported_contents;
};

/* One path of one mount. */
struct subject {
	struct reported_file *former, *present; /* either may be NULL */
	struct host_file host;
	/* For a rename: the file that has come here, as the guest saw it and as the host has it. */
	const struct reported_file *source;
	struct host_file host_source;
	struct change change;
};

static void subject_cleanup(struct subject *subject)
{
	host_file_cleanup(&subject->host);
	host_file_cleanup(&subject->host_source);
	change_cleanup(&subject->change);
}

static void note_loss(struct change *change, int code)
{
	AUTO(string) char *why = string_format("it could not be saved: %s", errno_text(code));

	if (code == EFBIG)
		change_set_problem(change, "it was too large to save");
	else
		change_set_problem(change, code == ESTALE ? HOST_CHANGED_IT : why);
}

/* Whether all that the guest did to the host's file is to move its times. */
static bool was_only_touched(const struct subject *subject)
{
	const struct reported_file *present = subject->present;

	return is_in_place(present) && subject->former && !present->state.content &&
	       !present->state.attributes && present->state.mode == subject->former->state.mode;
}

static bool moves_masked(const struct mask_rules *masks, const struct reported_file *present)
{
	return present && !present->state.content && !present->state.attributes &&
	       credentials_stay_masked(masks, present->source, present->path);
}

/* A file that the guest saw masked may only move along with its directory. */
static bool harms_credentials(const struct mask_rules *masks, const struct subject *subject)
{
	const struct change *change = &subject->change;

	if (change->from && credentials_are_masked(masks, change->from) &&
	    !moves_masked(masks, subject->present))
		return true;
	if (!credentials_are_masked(masks, change->path) || was_only_touched(subject))
		return false;
	return subject->present || !subject->former ||
	       !moves_masked(masks, subject->former->partner);
}

/* The guest's version of the file beside an index, or else the host's. */
static int open_shared_index(const struct judge *judge, const struct subject *subject,
			     const struct shared_index_name *name)
{
	AUTO(string) char *directory = path_normalized(subject->change.path, "..");
	AUTO(string) char *path = path_normalized(directory, name->text);
	const struct reported_file *own =
		find_group(judge->report, subject->present->tree, path).present;

	return own && own->state.content
		       ? content_open(judge->report->contents, own->state.content, O_RDONLY)
		       : whole_index_open_shared(subject->host.directory, name);
}

/* Saves a split index in one piece, so that it can be read without the guest's other files. */
static void join_index(const struct judge *judge, struct subject *subject)
{
	struct file_state *after = &subject->change.after;
	AUTO(fd) int fd = content_open(judge->report->contents, after->content, O_RDWR);
	AUTO(text) struct text bytes = {0};
	struct shared_index_name name;

	if (!whole_index_begin(fd, &bytes, &name) || !name.text[0])
		return;

	AUTO(fd) int shared = open_shared_index(judge, subject, &name);
	long size = whole_index_join(&bytes, shared)
			    ? git_file_rewrite(fd, bytes.data, bytes.length)
			    : (long)after->size;
	if (size < 0)
		note_loss(&subject->change, (int)-size);
	else
		after->size = size;
}

/* Makes both versions of a file of git's what they would have been without our additions. */
static void unmask_git_file(const struct judge *judge, struct subject *subject)
{
	struct change *change = &subject->change;

	if (subject->former && subject->former->state.content) {
		AUTO(fd)
		int old = content_open(judge->report->contents, subject->former->state.content,
				       O_RDWR);

		if (old >= 0)
			git_file_unmask(&judge->report->spec->rules.masks, change->path, old);
	}
	if (subject->former)
		subject->former->state.size = subject->host.state.size;
	if (!change->after.content)
		return;

	AUTO(fd) int fd = content_open(judge->report->contents, change->after.content, O_RDWR);
	long size =
		fd < 0 ? fd : git_file_unmask(&judge->report->spec->rules.masks, change->path, fd);
	if (size < 0)
		note_loss(change, (int)-size);
	else
		change->after.size = size;
}

/* On the host, a checkout would then put the masked form in place of the real file. */
static void refuse_newly_tracked_credentials(const struct judge *judge, struct subject *subject)
{
	struct change *change = &subject->change;
	AUTO(string) char *repository = path_normalized(change->path, "..");
	AUTO(string) char *top = work_tree_of_repository(repository);
	AUTO(fd)
	int guests = content_open(judge->report->contents, change->after.content, O_RDONLY);
	AUTO(fd) int hosts = host_file_open(&subject->host, O_RDONLY);
	AUTO(staged) struct staged before = {0}, after = {0};

	if (!top || !staged_read(guests, subject->host.directory, &after))
		return;
	staged_read(hosts, subject->host.directory, &before);
	for (size_t i = 0; i < after.paths.count && !change->problem; i++) {
		const char *name = after.paths.items[i];
		AUTO(string)
		char *path = staged_has(&before, name) ? NULL : path_normalized(top, name);

		if (!path || !credentials_are_masked(&judge->report->spec->rules.masks, path))
			continue;

		AUTO(string)
		char *why = string_format("it adds %.200s, which the guest saw without "
					  "its credentials; take that out of git in the sandbox",
					  name);
		change_set_problem(change, why);
	}
}

/* Returns whether the host's files may be compared and copied. */
static bool examine(const struct judge *judge, struct subject *subject)
{
	const struct sandbox_spec *spec = judge->report->spec;
	struct change *change = &subject->change;

	if (view_hides(spec, change->path) || (change->from && view_hides(spec, change->from))) {
		change_set_problem(change, "the path was hidden from the guest");
		return false;
	}
	if (harms_credentials(&spec->rules.masks, subject)) {
		change_set_problem(change, "the guest saw it without its credentials; "
					   "to change it, run with --reveal PATH");
		return false;
	}
	if (host_file_examine(change->path, &subject->host) < 0 ||
	    (change->from && host_file_examine(change->from, &subject->host_source) < 0)) {
		change_set_problem(change, "the host's file could not be examined");
		return false;
	}

	mode_t mode = subject->host.state.mode;
	if (mode && !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode)) {
		change_set_problem(change, "the host has a special file there");
		return false;
	}
	if (change->after.content && strcmp(basename(change->path), GIT_INDEX_NAME) == 0) {
		join_index(judge, subject);
		refuse_newly_tracked_credentials(judge, subject);
	}
	if (git_file_is_masked(&spec->rules.masks, change->path))
		unmask_git_file(judge, subject);
	return true;
}

/* Leaves in the new state only what differs from the file that it takes over. */
static void drop_what_stays(const struct judge *judge, struct subject *subject)
{
	const struct host_file *old = subject->source ? &subject->host_source : &subject->host;
	struct file_state *after = &subject->change.after;
	AUTO(json) json_t *attributes = NULL;

	if (!after->mode || !same_type(old->state.mode, after->mode))
		return;
	if (!subject->source && S_ISREG(after->mode) && subject->former && subject->former->partner)
		return;
	/* The same bytes in a file with other hard links are not the same file. */
	if (after->content && subject->present->links == old->status.st_nlink &&
	    host_file_has_content(old, after, judge->report->contents) == 1) {
		after->content = 0;
		after->size = old->state.size;
		/* git trusts a file that is older than its index, so that time is the host's. */
		if (strcmp(old->name, GIT_INDEX_NAME) == 0)
			after->modified = old->state.modified;
	}
	if (after->attributes && host_file_attributes(old, &attributes) == 0 &&
	    json_equal(attributes, after->attributes))
		json_decref(TAKE(after->attributes));
}

/* Whether the host has the new state already, times aside. */
static bool host_agrees(const struct subject *subject)
{
	const struct file_state *now = &subject->host.state, *after = &subject->change.after;
	const struct reported_file *present = subject->present;

	if (S_ISLNK(now->mode) && S_ISLNK(after->mode))
		return strcmp(now->target, after->target) == 0;
	if (now->mode != after->mode || after->content || after->attributes)
		return false;
	/* If the guest has no bytes of its own, it cares only that these are as many. */
	return !S_ISREG(now->mode) || present->state.content || now->size == after->size;
}

static bool is_part_of_a_move(const struct subject *subject)
{
	const struct reported_file *former = subject->former;

	return subject->source || (former && former->partner && subject->host.state.mode);
}

/*
 * Where the guest has no bytes of its own, a host's edit of them is in no conflict with a new mode
 * or name. Returns whether it has taken the host's version for the one that the guest saw.
 */
static bool follow_host_edit(struct subject *subject)
{
	const struct reported_file *seen = subject->source ?: subject->former;
	const struct host_file *old = subject->source ? &subject->host_source : &subject->host;
	struct file_state *after = &subject->change.after;

	if (!S_ISREG(after->mode) || subject->present->state.content || !seen ||
	    subject->present->state.attributes || old->state.mode != seen->state.mode)
		return false;
	if (subject->source ? !same_inode(&old->state, &seen->state)
			    : !is_in_place(subject->present))
		return false;
	after->size = old->state.size;
	if (old->state.modified != seen->state.modified)
		after->modified = old->state.modified;
	return true;
}

/* Whether the old file leaves by a rename that follow_host_edit() lets pass. */
static bool leaves_with_host_edit(const struct subject *subject)
{
	const struct reported_file *former = subject->former;

	return former && former->partner && S_ISREG(former->state.mode) &&
	       !former->partner->state.content && !former->partner->state.attributes &&
	       subject->host.state.mode == former->state.mode &&
	       same_inode(&subject->host.state, &former->state);
}

/* The sentry sends the bytes of a former file only for git's index. */
static bool has_former_index(const struct subject *subject)
{
	const struct reported_file *former = subject->former;

	return former && former->state.content && !former->lost && !former->partner &&
	       !subject->source && subject->change.after.content;
}

static bool guest_only_refreshed_index(const struct judge *judge, const struct subject *subject)
{
	int contents = judge->report->contents;
	AUTO(fd) int former = content_open(contents, subject->former->state.content, O_RDONLY);
	AUTO(fd) int present = content_open(contents, subject->change.after.content, O_RDONLY);

	return git_indexes_agree(former, present, subject->host.directory);
}

/* Returns whether the path needs a line. */
static bool find_difference(const struct judge *judge, struct subject *subject)
{
	struct change *change = &subject->change;
	const struct reported_file *former = subject->former;
	bool as_seen = is_as_seen(&subject->host, former) ||
		       (change->after.content && !S_ISDIR(subject->host.state.mode) &&
			is_git_note(change->path));

	if (change->problem)
		return true;
	if (has_former_index(subject)) {
		if (guest_only_refreshed_index(judge, subject))
			return false;
		as_seen = as_seen || host_file_has_content(&subject->host, &former->state,
							   judge->report->contents) == 1;
	}
	drop_what_stays(judge, subject);

	bool follows = follow_host_edit(subject);
	if (was_only_touched(subject) || (!is_part_of_a_move(subject) && host_agrees(subject))) {
		change->is_touch = as_seen && S_ISREG(change->after.mode) &&
				   change->after.modified != subject->host.state.modified;
		return change->is_touch;
	}
	if (!as_seen && !(follows && !subject->source) && !leaves_with_host_edit(subject))
		change_set_problem(change, subject->host.state.mode
						   ? HOST_CHANGED_IT
						   : "the host removed it during the run");
	if (subject->source && S_ISREG(subject->source->state.mode) && !follows &&
	    !is_as_seen(&subject->host_source, subject->source))
		change_set_problem(change, "the host changed the renamed file during the run");
	return true;
}

/* Whether `sentry diff` would show the old bytes, or an apply has to look into them. */
static bool needs_old_bytes(const struct judge *judge, const struct subject *subject)
{
	const struct change *change = &subject->change;
	const struct reported_file *moved = subject->former ? subject->former->partner : NULL;
	bool is_index = strcmp(subject->host.name, GIT_INDEX_NAME) == 0;

	if (!S_ISREG(change->before.mode) || (!judge->for_review && !is_index) ||
	    change->before.size > (is_index ? GIT_INDEX_MAX_BYTES : MAX_SHOWN_BYTES))
		return false;
	if (moved)
		return moved->state.content;
	return !S_ISREG(change->after.mode) || change->after.content || change->from;
}

/* A file that cannot be copied is known by its version, as a large one is. */
static void keep_old_state(struct judge *judge, struct subject *subject)
{
	struct change *change = &subject->change;

	change->before = file_state_copy(&subject->host.state);
	if (change->after.attributes && !change->from && !change_replaces_type(change) &&
	    host_file_attributes(&subject->host, &change->before.attributes) < 0)
		json_decref(TAKE(change->before.attributes));
	if (!needs_old_bytes(judge, subject))
		return;

	AUTO(fd) int original = host_file_open(&subject->host, O_RDONLY);
	AUTO(fd)
	int copy = original < 0 ? -1
				: report_new_content(judge->report, change->path, &change->before);
	struct stat status;

	if (copy < 0 || sparse_copy(original, copy, change->before.size, NULL) < 0 ||
	    fstat(original, &status) < 0 ||
	    nanos_from_timespec(status.st_ctim) != change->before.changed)
		change->before.content = 0;
}

static int write_change(struct judge *judge, struct subject *subject, uint32_t tree)
{
	struct change *change = &subject->change;
	struct change_counts *counts = judge->counts;
	bool only_leaves = !change->after.mode && subject->former && subject->former->partner;

	change->is_protected =
		!guard_permits_edit(judge->guard, judge->report->spec->view[tree].source,
				    change->path, change->before.mode, change->after.mode);
	if (change->after.content <= judge->reported_contents)
		judge->is_needed[change->after.content] = true;
	if (++counts->lines > MAX_CHANGES)
		return -E2BIG;
	if (!change->is_touch) {
		counts->changes += !only_leaves;
		counts->protected_changes += change->is_protected;
		counts->problems += change->problem != NULL;
	}
	return change_write(judge->list, change);
}

/* Returns whether it wrote a line. */
static int judge_path(struct judge *judge, const struct group *group, struct reported_file *present)
{
	AUTO(subject)
	struct subject subject = {group->former, present, .host = NO_HOST_FILE,
				  .host_source = NO_HOST_FILE};
	struct change *change = &subject.change;

	change->path = string_copy(group->first->path);
	if (present) {
		change->after = file_state_copy(&present->state);
		subject.source = present->partner;
		change->from = subject.source ? string_copy(subject.source->path) : NULL;
	}
	for (const struct reported_file *file = group->first; file < group->end; file++) {
		if (file->lost && !file->is_former) {
			note_loss(change, file->lost);
			change->after.content = 0;
		}
	}
	if (examine(judge, &subject)) {
		if (!find_difference(judge, &subject))
			return 0;
		keep_old_state(judge, &subject);
	}
	TRY(write_change(judge, &subject, group->first->tree));
	return 1;
}

/* A path has several present files only if the guest changed rival versions of the host's. */
static int judge_group(struct judge *judge, const struct group *group)
{
	int lines = group->present ? 0 : TRY(judge_path(judge, group, NULL));

	for (struct reported_file *file = group->first; file < group->end; file++) {
		bool is_outdated =
			file != group->present && is_in_place(file) && !file->state.content;

		if (!file->is_former && file->state.mode && !is_outdated)
			lines += TRY(judge_path(judge, group, file));
	}
	for (struct reported_file *file = group->first; file < group->end; file++)
		file->is_settled = lines == 0;
	return 0;
}

static int judge_all(struct judge *judge)
{
	struct report *report = judge->report;
	struct reported_file *end = report->files + report->count;

	for (struct reported_file *file = report->files; file < end;) {
		struct group group = group_at(report, file);

		TRY(judge_group(judge, &group));
		file = group.end;
	}
	return 0;
}

int report_judge(struct report *report, const struct guard *guard, bool for_review, FILE *list,
		 struct change_counts *counts)
{
	struct judge judge = {report, guard,  for_review,
			      list,   counts, .reported_contents = report->last_content};

	judge.is_needed = must_have(calloc(judge.reported_contents + 1, sizeof(bool)));
	report_pair(report);

	int result = judge_all(&judge);
	for (uint64_t content = 1; result == 0 && content <= judge.reported_contents; content++) {
		if (!judge.is_needed[content])
			content_remove(report->contents, content);
	}
	free(judge.is_needed);
	return result;
}
