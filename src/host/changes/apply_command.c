#include "host/changes/apply.h"
#include "host/changes/checkpoint.h"
#include "host/changes/command_line.h"
#include "host/changes/snapshot_save.h"
#include "host/changes/unfinished.h"
#include "host/held/held.h"
#include "host/sandbox/named/state.h"

#define EXIT_CONFLICT 1

struct request {
	struct command_line line;
	struct apply_choices choices;
	bool discards;
	struct named_state sandbox; /* with --sandbox */
};

static void request_cleanup(struct request *request)
{
	named_state_cleanup(&request->sandbox);
	string_list_cleanup(&request->line.paths);
	string_list_cleanup(&request->choices.skipped);
	string_list_cleanup(&request->choices.unprotected);
}

static int take_flags(struct apply_choices *choices, const struct arguments *arguments,
		      struct error *error)
{
	ARGUMENTS_EACH(given, arguments, "skip")
		TRY(command_line_add_path(&choices->skipped, given->value, error));
	ARGUMENTS_EACH(given, arguments, "unprotect")
		TRY(command_line_add_path(&choices->unprotected, given->value, error));
	choices->dry_run = arguments_switch(arguments, "dry-run");
	return 0;
}

/* A mistyped path must not let through what the user meant to leave out. */
static int check_skipped(const struct change_set *set, const struct string_list *paths,
			 struct error *error)
{
	for (size_t i = 0; i < paths->count; i++) {
		if (!change_set_covers(set, paths->items[i]))
			return error_set(error, -ENOENT,
					 "--skip %s: there is no change at or beneath it",
					 paths->items[i]);
	}
	return 0;
}

static int discard_held(const struct request *request, struct error *error)
{
	AUTO(change_set) struct change_set set = NO_CHANGE_SET;
	const struct apply_choices *choices = &request->choices;

	TRY(held_load(&set, error));
	TRY(check_skipped(&set, &choices->skipped, error));

	long count = TRY(held_discard(&set, &choices->skipped, choices->dry_run, error));
	printf("%s %ld %s\n", choices->dry_run ? "would discard" : "discarded", count,
	       count == 1 ? "change" : "changes");
	return 0;
}

struct live_apply {
	const struct request *request;
	struct live_changes *live;
};

/* So that the next apply can finish this one. */
static int keep_save(void *context, struct error *error)
{
	const struct live_apply *apply = context;

	if (apply->request->line.is_snapshot)
		return snapshot_save_keep(apply->request->line.directory, apply->live, error);
	return unfinished_apply_begin(apply->request->sandbox.path, apply->live,
				      &apply->request->choices, error);
}

static long finish_earlier_apply(struct request *request, size_t *applied, struct error *error)
{
	if (!request->line.sandbox || request->choices.dry_run)
		return 0;
	TRY(named_state_find(request->line.sandbox, &request->sandbox, error));
	return unfinished_apply_finish(request->sandbox.path, &request->choices.skipped, applied,
				       error);
}

/* Returns the number of conflicts. The guest of a sandbox waits from its start to its end. */
static long load_and_apply(struct request *request, size_t *applied, struct error *error)
{
	AUTO(live_changes) struct live_changes live = NO_LIVE_CHANGES;
	AUTO(change_set) struct change_set set = NO_CHANGE_SET;
	struct apply_choices *choices = &request->choices;
	bool is_for_held = request->line.is_for_held;

	TRY(command_line_load(&request->line, !choices->dry_run, &live, &set, error));
	TRY(check_skipped(&set, &choices->skipped, error));
	if (changes_are_interrupted())
		return error_set(error, -EINTR, "interrupted, so nothing was applied");
	/* To ask for held writes is to consent, though all are protected. */
	if (is_for_held)
		string_list_add(&choices->unprotected, string_copy("/"));

	bool is_running = live.saver && request->line.sandbox;
	/* Only a directory of the user's own is sure to be there afterwards. */
	choices->keeps_old_files = !is_running && !is_for_held && !request->line.is_snapshot;
	choices->runs_to_the_end = is_running;

	struct apply_choices noting = *choices;
	noting.before_writing = live.saver ? keep_save : NULL;
	noting.context = &(struct live_apply){request, &live};

	long conflicts = changes_apply(&set, &noting, applied, error);
	if (choices->dry_run || conflicts > 0)
		return conflicts;
	if (is_running) {
		struct error unsaved;

		unfinished_apply_end(&live, conflicts);
		live_changes_settle(&live, &set);
		if (checkpoint_renew(request->sandbox.path, &unsaved) < 0)
			log_message("%s", unsaved.message);
	} else if (is_for_held && conflicts == 0) {
		return held_forget(&set, error);
	} else if (request->line.is_snapshot) {
		snapshot_save_release(request->line.directory, &set);
	} else if (conflicts == 0) {
		change_set_note_applied(&set);
	}
	return conflicts;
}

/* Returns the exit status, or a negative errno. */
static int make_changes(struct request *request, struct error *error)
{
	size_t applied = 0, finished = 0;
	sigset_t mask;

	changes_hold_signals(&mask);

	long conflicts = finish_earlier_apply(request, &finished, error);
	if (conflicts != 0)
		finished = 0;
	else
		conflicts = load_and_apply(request, &applied, error);
	/* The signal that interrupted it is about to end us. */
	if (conflicts == -EINTR)
		log_message("%s", error->message);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	if (conflicts < 0)
		return (int)conflicts;
	if (conflicts > 0) {
		log_message("%ld %s, so nothing%s was applied; leave a path out with --skip PATH",
			    conflicts, conflicts == 1 ? "conflict" : "conflicts",
			    finished ? " but the rest of an earlier apply" : "");
		return EXIT_CONFLICT;
	}
	applied += finished;
	printf("%s %zu %s\n", request->choices.dry_run ? "would apply" : "applied", applied,
	       applied == 1 ? "change" : "changes");
	return 0;
}

static int apply(const struct arguments *arguments, struct error *error)
{
	AUTO(request) struct request request = {0};

	TRY(take_flags(&request.choices, arguments, error));
	TRY(command_line_read(&request.line, "apply", arguments, error));
	request.discards = arguments_switch(arguments, "discard");
	if (request.line.paths.count > 0)
		return error_set(error, -EINVAL,
				 "unexpected argument %s; see 'sentry apply --help'",
				 request.line.paths.items[0]);
	if (request.discards && !request.line.is_for_held)
		return error_set(error, -EINVAL, "--discard goes only with --held");
	return request.discards ? discard_held(&request, error) : make_changes(&request, error);
}

static const struct flag flags[] = {
	{"--sandbox", "NAME", "in place of DIR, the changes of a sandbox, even while it runs"},
	{"--held", NULL, "in place of DIR, the protected writes that wait from --rw"},
	{"--discard", NULL, "with --held, throw them away"},
	{"--skip", "PATH", "leave out the changes at and beneath PATH"},
	{"--unprotect", "PATH", "allow those to git hooks and the like, at and beneath PATH"},
	{"--dry-run", NULL, "only check"},
	{0},
};

const struct cli_command apply_command = {
	.name = "apply",
	.summary = "make those changes on the host",
	.usage = "[OPTION...] DIR",
	.description = "Makes on the host the changes that 'sentry run --changes DIR' saved. If "
		       "any is in\n"
		       "conflict, it makes none, and the exit status is 1.",
	.grammar = {"sentry apply", flags},
	.max_operands = 1,
	.run = apply,
};
