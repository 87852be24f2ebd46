/* The tools that run commands and code. */
#include <string.h>
#include <sys/wait.h>

#include "base/path_text.h"
#include "base/quantity.h"
#include "host/interpreter/interpreter.h"
#include "host/mcp/excerpt.h"
#include "host/mcp/tools.h"
#include "host/text/encodings.h"

#define DEFAULT_TIMEOUT (120 * SECOND)
#define MAX_TIMEOUT (24 * 3600 * SECOND)
/* How long past its time-out the sentry may take to say that it has ended a command. */
#define TIMEOUT_GRACE (5 * SECOND)
#define LOG_NAME_BYTES 4
#define TIMEOUT_PARAMETER                                                                          \
	{                                                                                          \
		"timeout", JSON_REAL, false,                                                       \
			"Seconds after which it is stopped. The default is 120."                   \
	}

static int read_timeout(const struct tool_use *use, nanos *timeout)
{
	const json_t *given = json_object_get(use->arguments, "timeout");
	double wanted = json_is_number(given) ? json_number_value(given) * SECOND : DEFAULT_TIMEOUT;

	if (wanted < 1 || wanted > MAX_TIMEOUT)
		return error_set(use->error, -EINVAL,
				 "timeout: it must be above 0, and at most a day");
	*timeout = (nanos)wanted;
	return 0;
}

/* bash, or else sh. */
static char *choose_shell(struct tool_use *use)
{
	AUTO(files) struct files files = NO_FILES;
	struct stat status;

	return visit_files(&use->visit, &use->visit.attachment.defaults, &files, use->error) == 0 &&
			       files_stat(&files, NO_HANDLE, "/bin/bash", 0, &status) == 0
		       ? "/bin/bash"
		       : "/bin/sh";
}

static int start_in_background(struct tool_use *use, struct command_spec command)
{
	AUTO(string) char *digits = random_hex(LOG_NAME_BYTES);
	AUTO(string) char *log = string_format("/tmp/output-%s", digits);
	/* On a line of its own, or a mistake in the command's syntax would reach no log. */
	AUTO(string)
	char *script = string_format("exec >%s 2>&1\n%s", log, command.arguments.items[2]);
	AUTO(kept) struct kept kept = NO_KEPT;

	command.arguments.items[2] = script;
	TRY(kept_start(&kept, &use->visit, &(struct kept_plan){command}, use->error));
	text_printf(&use->text, "It runs as process %d, and its output goes to %s.",
		    kept.command.pid, log);
	return 0;
}

static int gather_output(struct tool_use *use, struct piped *piped, nanos deadline,
			 struct excerpt *output)
{
	static struct piece piece;

	while (clock_now() < deadline) {
		struct pollfd fds[2 + PIPED_OUTPUTS] = {{use->client, POLLRDHUP},
							{piped->sentry, POLLIN}};
		bool is_busy = piped_next(piped, &piece);
		struct timespec left =
			nanos_to_timespec(is_busy ? 0 : MAX(deadline - clock_now(), 0));

		if (is_busy && piece.kind == PIECE_END)
			return 0;
		if (is_busy)
			excerpt_add(output, piece.bytes, piece.length);
		piped_watch_outputs(piped, fds + 2);
		ppoll(fds, ARRAY_SIZE(fds), &left, NULL);
		if (fds[0].revents)
			return -ECONNRESET;
		if (fds[1].revents)
			piped_hear_sentry(piped);
	}
	piped->end = (struct reply){REPLY_TIMED_OUT};
	return 0;
}

static int run_in_foreground(struct tool_use *use, struct command_spec command)
{
	AUTO(piped) struct piped piped = NO_PIPED;
	AUTO(excerpt) struct excerpt output = {0};

	TRY(read_timeout(use, &command.timeout));
	TRY(piped_start(&piped, &use->visit, command, INPUT_NONE, (struct winsize){0}, use->error));
	TRY(gather_output(use, &piped, clock_now() + command.timeout + TIMEOUT_GRACE, &output));
	excerpt_format(&output, &use->text);
	if (piped.end.kind == REPLY_TIMED_OUT)
		return error_set(
			use->error, -ETIMEDOUT,
			"[killed after %s; raise the timeout, or run it in the background]",
			format_duration(command.timeout).text);

	int status = piped.end.result;
	if (status < 0)
		return error_set(use->error, -ESRCH, "the sandbox has ended");
	use->has_failed = status != 0;
	if (WIFEXITED(status))
		text_printf(&use->text, "[exit status %d]", WEXITSTATUS(status));
	else
		text_printf(&use->text, "[killed by signal %d]", WTERMSIG(status));
	return 0;
}

static int run_command(struct tool_use *use)
{
	struct command_spec command = use->visit.attachment.defaults;
	AUTO(string)
	char *directory = tool_path(use, tool_text(use, "cwd") ?: ".");
	char *words[] = {choose_shell(use), "-c", (char *)tool_text(use, "command"), NULL};

	command.program = words[0];
	command.arguments = (struct string_list){words, ARRAY_SIZE(words) - 1};
	command.directory = directory;
	return tool_switch(use, "background") ? start_in_background(use, command)
					      : run_in_foreground(use, command);
}

const struct tool run_command_tool = {
	"run_command",
	"Runs a shell command in the sandbox, and gives its output and exit status. Files and "
	"background processes stay for later calls; the directory and variables do not. Of long "
	"output, only the start and the end are shown.",
	run_command,
	.parameters =
		{
			{"command", JSON_STRING, true, "For bash, or for sh where there is none."},
			{"cwd", JSON_STRING, false, "The directory to start in."},
			TIMEOUT_PARAMETER,
			{"background", JSON_TRUE, false,
			 "Return at once, with its pid and the file of its output. It has no "
			 "timeout."},
		},
};

struct transcript {
	struct tool_use *use;
	struct excerpt output;
};

static void transcript_cleanup(struct transcript *transcript)
{
	excerpt_cleanup(&transcript->output);
}

static void add_field(struct transcript *transcript, const json_t *event, const char *key,
		      const char *after)
{
	const json_t *value = json_object_get(event, key);

	excerpt_add(&transcript->output, json_string_value(value) ?: "", json_string_length(value));
	excerpt_add(&transcript->output, after, strlen(after));
}

static int take_event(void *context, json_t *event)
{
	struct transcript *transcript = context;
	AUTO(json) json_t *owned = event;
	const char *type = json_string_value(json_object_get(event, "type"));
	const char *png = json_string_value(json_object_get(event, "png"));
	const char *jpeg = json_string_value(json_object_get(event, "jpeg"));

	if (png || jpeg)
		tool_add_image(transcript->use, png ? "image/png" : "image/jpeg", png ?: jpeg);
	if (strcmp(type, "error") != 0) {
		add_field(transcript, event, "text", strcmp(type, "result") == 0 ? "\n" : "");
		return 0;
	}
	transcript->use->has_failed = true;
	if (json_string_length(json_object_get(event, "traceback")) > 0) {
		add_field(transcript, event, "traceback", "");
		return 0;
	}
	add_field(transcript, event, "name", ": ");
	add_field(transcript, event, "value", "\n");
	return 0;
}

static int run_code(struct tool_use *use)
{
	AUTO(transcript) struct transcript transcript = {use};
	struct execution execution = {.code = tool_text(use, "code"),
				      .client = use->client,
				      .emit = take_event,
				      .context = &transcript};
	nanos timeout = 0;

	TRY(read_timeout(use, &timeout));
	TRY(interpreter_language(tool_text(use, "language"), &execution.context_id, use->error));
	if (tool_switch(use, "restart"))
		TRY(context_restart(&use->visit.state, execution.context_id, use->error));
	execution.deadline = clock_now() + timeout;

	int result = interpreter_execute(&use->visit, use->visit.attachment.defaults, &execution,
					 use->error);
	excerpt_format(&transcript.output, &use->text);
	if (result == 0 && use->text.length == 0)
		text_puts(&use->text, "[no output]");
	return result;
}

const struct tool run_code_tool = {
	"run_code",
	"Runs code in the sandbox as a notebook would. Variables stay for later calls. It gives "
	"what "
	"the code prints, the value of its last expression, and its matplotlib figures.",
	run_code,
	.parameters =
		{
			{"code", JSON_STRING, true, "The code."},
			{"language", JSON_STRING, false,
			 "python (the default), javascript or bash."},
			TIMEOUT_PARAMETER,
			{"restart", JSON_TRUE, false,
			 "First end that language's interpreter, and forget its variables."},
		},
};
