#include "host/changes/plan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "base/siphash.h"
#include "host/changes/git_notes.h"
#include "host/changes/times.h"
#include "host/state/listing.h"

#define MAX_CONFLICTS_SHOWN 50
#define HOST_CHANGED_IT "the host has changed it since the run"

void plan_cleanup(struct plan *plan)
{
	free(plan->steps);
}

static bool is_chosen(const struct string_list *paths, const char *path)
{
	for (size_t i = 0; i < paths->count; i++) {
		if (path_is_within(path, paths->items[i]))
			return true;
	}
	return false;
}

static struct change *change_above(const struct plan *plan, const struct change *change)
{
	AUTO(string) char *path = path_normalized(change->path, "..");

	return change->path[1] ? change_set_find(plan->set, path) : NULL;
}

static bool removes_directory(const struct change *change)
{
	return change && S_ISDIR(change->before.mode) && change_replaces_type(change);
}

char *plan_waiting_place(const struct plan *plan, const struct change *source)
{
	uint64_t hash = siphash(&(struct siphash_key){0}, source->path, strlen(source->path));
	AUTO(string) char *name = string_format("../.sentry-moved-%016" PRIx64, hash);
	const struct change *top = source;

	for (const struct change *above; removes_directory(above = change_above(plan, top));)
		top = above;
	return path_normalized(top->path, name);
}

/* Skipping. */

/* Half of a rename would lose a file. Renames may form a chain or a ring, which is left whole. */
static void skip_with_renames(struct plan *plan, struct change *change)
{
	plan_step(plan, change)->skipped = true;
	for (struct change *at = change->source; at && !plan_step(plan, at)->skipped;
	     at = at->source)
		plan_step(plan, at)->skipped = true;
	for (struct change *at = change->destination; at && !plan_step(plan, at)->skipped;
	     at = at->destination)
		plan_step(plan, at)->skipped = true;
}

static void mark_skipped(struct plan *plan)
{
	struct change *changes = plan->set->changes;

	for (size_t i = 0; i < plan->set->count; i++) {
		if (is_chosen(&plan->choices->skipped, changes[i].path))
			skip_with_renames(plan, &changes[i]);
	}
	/* A file that stays keeps the directories above it. */
	for (size_t i = plan->set->count; i-- > 0;) {
		struct change *above =
			plan->steps[i].skipped ? change_above(plan, &changes[i]) : NULL;

		if (removes_directory(above) && !above->after.mode)
			plan_step(plan, above)->skipped = true;
	}
}

/* Checking. */

static const struct change *unless_skipped(const struct plan *plan, const struct change *change)
{
	return change && !plan_step(plan, change)->skipped ? change : NULL;
}

static int conflict(struct plan *plan, const struct change *change, const char *why)
{
	if (plan->conflicts++ < MAX_CONFLICTS_SHOWN)
		log_message("%.*s%s: %s", MAX_PATH_SHOWN, change->path,
			    strlen(change->path) > MAX_PATH_SHOWN ? "..." : "", why);
	return 0;
}

/* Returns 1 if the directory holds anything that is not to be deleted. */
static int keeps_entries(const struct plan *plan, const struct change *change,
			 const struct host_file *file)
{
	int fd = TRY(host_file_open(file, O_RDONLY));
	AUTO(listing) DIR *listing = must_have(fdopendir(fd));

	LISTING_EACH(name, listing) {
		AUTO(string) char *path = path_normalized(change->path, name);
		const struct change *inner = unless_skipped(plan, change_set_find(plan->set, path));

		if (!inner || inner->after.mode)
			return 1;
	}
	return 0;
}

static const char *why_no_place(const struct plan *plan, const struct change *change,
				const struct host_file *file)
{
	const struct change *parent = unless_skipped(plan, change_above(plan, change));
	bool changes_entry = change_replaces_type(change) || change->after.content ||
			     change->source || change->destination || S_ISLNK(change->after.mode);

	if (change->after.mode && (parent ? !S_ISDIR(parent->after.mode) : file->directory < 0))
		return "its directory is missing, or lies behind a symlink";
	if (file->directory >= 0 && changes_entry && !parent &&
	    faccessat(file->directory, ".", W_OK | X_OK, AT_EACCESS) < 0)
		return "you may not write to its directory";
	return NULL;
}

static int check_content(const struct plan *plan, const struct file_state *state)
{
	struct stat status;

	if (!state->content)
		return 0;

	AUTO(fd) int fd = content_open(plan->set->contents, state->content, O_RDONLY);
	TRY((int)host_result(fstat(TRY(fd), &status)));
	return S_ISREG(status.st_mode) && (uint64_t)status.st_size == state->size ? 0 : -ENODATA;
}

static int is_at(const char *path, const struct file_state *state)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;

	TRY(host_file_examine(path, &file));
	return host_file_is(&file, state);
}

/* Gives NOT_MOVING also if the file is nowhere. */
static int locate(const struct plan *plan, const struct change *change)
{
	const struct change *source = change->source;

	if (!source || !change_moves_old_file(source))
		return NOT_MOVING;
	if (TRY(is_at(source->path, &source->before)))
		return AT_SOURCE;

	AUTO(string) char *waiting_place = plan_waiting_place(plan, source);
	if (TRY(is_at(waiting_place, &source->before)))
		return WAITING;
	return TRY(is_at(change->path, &source->before)) ? ARRIVED : NOT_MOVING;
}

/* An apply that was killed may have left a directory open to its owner. */
static bool was_opened_up(const struct host_file *file, const struct file_state *state)
{
	return S_ISDIR(state->mode) && file->state.mode == (state->mode | S_IRWXU) &&
	       file->state.mode != state->mode;
}

/* Returns 1 if the host has what the change starts from, or what an earlier apply left of it. */
static int is_as_expected(const struct plan *plan, const struct change *change,
			  const struct host_file *file)
{
	const struct file_state *before = &change->before;

	if (!file->state.mode && (change_replaces_type(change) || change_moves_old_file(change)))
		return 1;
	if (change->after.content && !change->destination && !S_ISDIR(file->state.mode) &&
	    is_git_note(change->path))
		return 1;
	if (was_opened_up(file, before) || was_opened_up(file, &change->after))
		return 1;
	if (change_moves_old_file(change) && !host_file_is(file, before))
		return 0;
	if (S_ISREG(before->mode) && !before->content) {
		/* An edit that restores the size and the time still moves ctime. So does a link. */
		bool loses_bytes =
			!change->destination &&
			(!S_ISREG(change->after.mode) || change->after.content || change->source);

		if (!host_file_is(file, before) || (loses_bytes && file->status.st_nlink == 1 &&
						    file->state.changed != before->changed))
			return 0;
	}
	return host_file_matches(file, before, plan->set->contents);
}

/* Returns 1 if nothing is left to do. */
static int is_made(const struct plan *plan, const struct change *change, const struct step *step,
		   const struct host_file *file)
{
	struct file_state wanted = change->after;

	if (step->moving == AT_SOURCE || step->moving == WAITING ||
	    (change_moves_old_file(change) && host_file_is(file, &change->before)))
		return 0;
	if (time_was_brought_forward(change, file))
		wanted.modified = file->state.modified;
	return host_file_matches(file, &wanted, plan->set->contents);
}

static bool needs_consent(const struct plan *plan, const struct change *change)
{
	return change->is_protected && !is_chosen(&plan->choices->unprotected, change->path);
}

static const char *why_in_conflict(const struct plan *plan, const struct change *change,
				   const struct step *step, const struct host_file *file)
{
	int result;

	if (needs_consent(plan, change))
		return "the host may run it or obey it; allow it with --unprotect PATH";
	if (step->moving == ARRIVED)
		return NULL;
	if (change->source && change_moves_old_file(change->source) && step->moving == NOT_MOVING)
		return "the host has changed the renamed file since the run";
	if ((result = is_as_expected(plan, change, file)) <= 0)
		return result < 0 ? errno_text(result) : HOST_CHANGED_IT;
	if (S_ISDIR(file->state.mode) && !S_ISDIR(change->after.mode) &&
	    (result = keeps_entries(plan, change, file)) != 0)
		return result < 0 ? errno_text(result)
				  : "it holds files that the guest did not delete";
	return why_no_place(plan, change, file);
}

static int check(struct plan *plan, struct change *change, struct step *step)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;

	if (change->problem)
		return conflict(plan, change, change->problem);
	if (check_content(plan, &change->before) < 0 || check_content(plan, &change->after) < 0)
		return conflict(plan, change, "what was saved of it is missing or damaged");
	TRY(host_file_examine(change->path, &file));
	step->found = file.state;
	step->found.target = NULL;
	step->moving = TRY(locate(plan, change));

	/* A time is no work that could be lost, so it yields to the host. */
	if (change->is_touch) {
		step->pending =
			host_file_is(&file, &change->before) && !needs_consent(plan, change);
		change->is_made = !step->pending;
		return 0;
	}
	change->is_made = TRY(is_made(plan, change, step, &file));
	if (change->is_made)
		return 0;

	const char *why = why_in_conflict(plan, change, step, &file);
	step->pending = !why;
	return why ? conflict(plan, change, why) : 0;
}

void plan_make(struct plan *plan)
{
	plan->steps = must_have(calloc(plan->set->count + 1, sizeof(*plan->steps)));
	mark_skipped(plan);
	for (size_t i = 0; i < plan->set->count; i++) {
		struct change *change = &plan->set->changes[i];
		int result = plan->steps[i].skipped ? 0 : check(plan, change, &plan->steps[i]);

		if (result < 0 && !change->is_touch)
			conflict(plan, change, errno_text(result));
	}
}
