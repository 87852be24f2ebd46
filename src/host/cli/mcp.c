/* sentry mcp. */
#include <signal.h>
#include <sys/syscall.h>

#include "base/host_fd.h"
#include "host/cli/command.h"
#include "host/mcp/session.h"
#include "host/options/defaults.h"
#include "host/options/flag.h"
#include "host/sandbox/named/control.h"
#include "host/sandbox/named/create.h"
#include "host/sandbox/named/visit.h"
#include "host/text/encodings.h"
#include "host/view/explain.h"

#define NAME_BYTES 4

/* Returns 1 if it has started one. */
static int create(const struct arguments *arguments, const char *name, struct error *error)
{
	AUTO(run_options) struct run_options options = {0};
	AUTO(spec) struct sandbox_spec spec = {0};

	TRY(named_check_name(name, error));
	TRY(run_options_read(&options, arguments, NULL, error));
	if (options.given.rules.limits.max_output)
		return error_set(error, -EINVAL,
				 "--max-output does not apply here, since each tool cuts its own; "
				 "leave it out");
	TRY(named_options_to_spec(&options, &spec, error));
	if (arguments_switch(arguments, "explain")) {
		explain_sandbox(&spec);
		return 0;
	}
	TRY(named_create(name, &spec, error));
	return 1;
}

/* Unapplied changes are never dropped: an orderly end saves them, and `rm` then says where. */
static void end(struct named_state *state)
{
	struct error error;
	int result = named_remove(state->name, false, &error);

	if (result == -EBUSY && named_state_read(state, &error) == 0) {
		AUTO(fd) int launcher = host_process_open(state->launcher);

		syscall(SYS_pidfd_send_signal, launcher, SIGTERM, NULL, 0);
		named_state_lock(state, true, &error);
		fd_drop(&state->lock);
		result = named_remove(state->name, false, &error);
	}
	if (result < 0 && result != -ENOENT)
		log_message("%s", error.message);
}

static int serve(const struct arguments *arguments, struct error *error)
{
	AUTO(string)
	char *digits = random_hex(NAME_BYTES), *chosen = string_format("mcp-%s", digits);
	const char *name = arguments_value(arguments, "name") ?: chosen;
	AUTO(visit) struct visit visit = NO_VISIT;

	if (!TRY(create(arguments, name, error)))
		return 0;
	log_message("the sandbox is %s; see its changes with 'sentry diff --sandbox %s'", name,
		    name);

	/* While we visit, it is not idle. */
	int result = visit_begin(&visit, name, error);
	if (result == 0)
		result = mcp_serve(name, error);
	if (visit.state.name)
		end(&visit.state);
	return result;
}

static const struct flag flags[] = {
	{"--name", "NAME", "name the sandbox, for 'sentry diff', 'apply' and 'exec'"},
	{0},
};

const struct cli_command mcp_command = {
	.name = "mcp",
	.summary = "give an MCP client a sandbox, over the standard streams",
	.usage = "[OPTION...]",
	.description = "Starts a sandbox as 'sentry create' would, and serves tools that run "
		       "commands and code\n"
		       "in it, read and write its files, and show its changes. It ends when the "
		       "client leaves.",
	.grammar = {"sentry mcp", flags, flag_groups},
	.run = serve,
};
