/* sentry run and sentry create. */
#include <stdio.h>

#include "host/cli/command.h"
#include "host/launch/blank.h"
#include "host/options/defaults.h"
#include "host/options/flag.h"
#include "host/sandbox/named/create.h"
#include "host/sandbox/named/snapshots.h"
#include "host/sandbox/named/state.h"
#include "host/sandbox/once.h"
#include "host/view/explain.h"

static int explain(const struct arguments *arguments, char *const *program, struct error *error)
{
	AUTO(run_options) struct run_options options = {0};
	AUTO(spec) struct sandbox_spec spec = {0};

	TRY(run_options_read(&options, arguments, program, error));
	TRY(run_options_to_spec(&options, &spec, error));
	explain_sandbox(&spec);
	return 0;
}

static int read_spec_and_run(const struct arguments *arguments, struct error *error)
{
	AUTO(run_options) struct run_options options = {0};
	AUTO(spec) struct sandbox_spec spec = {0};

	TRY(run_options_read(&options, arguments, arguments->operands, error));
	/* Children that are to have a cgroup or fewer CPUs must not start before those are set up.
	 */
	if (!limits_need_the_host(&options.given.rules.limits))
		blanks_start_early();
	TRY(run_options_to_spec(&options, &spec, error));
	return sandbox_run_once(&spec, error);
}

static int run(const struct arguments *arguments, struct error *error)
{
	char *const *program = arguments->operand_count > 0 ? arguments->operands : NULL;

	if (arguments_switch(arguments, "explain"))
		return explain(arguments, program, error);

	int status = read_spec_and_run(arguments, error);
	blanks_discard();
	return status;
}

static int create(const struct arguments *arguments, struct error *error)
{
	AUTO(run_options) struct run_options options = {0};
	AUTO(spec) struct sandbox_spec spec = {0};
	const char *name = arguments->operands[0];
	const struct given_flag *from = arguments_find(arguments, "from");
	struct restore_choices choices = {arguments_switch(arguments, "verify"),
					  arguments_switch(arguments, "files-only")};

	if (!from && (choices.verify || choices.files_only))
		return error_set(error, -EINVAL, "--%s needs --from",
				 choices.verify ? "verify" : "files-only");
	TRY(named_check_name(name, error));
	TRY(run_options_read(&options, arguments, NULL, error));
	if (arguments_switch(arguments, "explain")) {
		TRY(named_options_to_spec(&options, &spec, error));
		explain_sandbox(&spec);
		return 0;
	}
	if (from) {
		TRY(named_restore(name, &options, from->value, &choices, error));
	} else {
		TRY(named_options_to_spec(&options, &spec, error));
		TRY(named_create(name, &spec, error));
	}
	puts(name);
	return 0;
}

const struct cli_command run_command = {
	.name = "run",
	.summary = "run a program in a sandbox",
	.usage = "[OPTION...] [--] PROGRAM [ARG...]",
	.description =
		"Runs PROGRAM in a sandbox. It sees the host's system directories, the current\n"
		"project and the tools on your PATH, and what it writes is thrown away. It has no\n"
		"access to the host's network, processes or environment, or the rest of your "
		"home.\n"
		"With --image it sees that and the project, and PROGRAM may be left out.",
	.epilogue =
		"The exit status is PROGRAM's, or 128+N if signal N ended it, 127 if it was not\n"
		"found, 126 if it cannot be run, 125 if the sandbox itself failed, and 124 if it\n"
		"timed out.",
	.grammar = {"sentry run", .groups = flag_groups, .program_operand = 1},
	.max_operands = ANY_NUMBER,
	.run = run,
};

static const struct flag create_flags[] = {
	{"--from", "DIR", "start with the processes and files of this snapshot"},
	{"--verify", NULL, "check the snapshot's memory against its checksums too"},
	{"--files-only", NULL, "leave out the snapshot's processes"},
	{0},
};

const struct cli_command create_command = {
	.name = "create",
	.summary = "start a named sandbox, which lives across commands",
	.usage = "[OPTION...] NAME",
	.description =
		"Starts a sandbox as 'sentry run' would, and prints its name. 'sentry exec' runs\n"
		"programs in it, and its files and processes stay until 'sentry rm'. The options\n"
		"hold for its whole life.",
	.grammar = {"sentry create", create_flags, .groups = flag_groups},
	.min_operands = 1,
	.max_operands = 1,
	.missing = "no name for the sandbox",
	.run = create,
};
