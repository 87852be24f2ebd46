#include "host/sandbox/named/exec.h"
#include "host/changes/checkpoint.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/device_numbers.h"
#include "base/exit_status.h"
#include "base/host_fd.h"
#include "base/path_text.h"
#include "base/quantity.h"
#include "host/launch/broker_process.h"
#include "host/sandbox/job.h"
#include "host/sandbox/named/attachment.h"
#include "host/sandbox/named/held_writes.h"
#include "host/sandbox/named/suspension.h"
#include "host/streams/closed_streams.h"
#include "host/text/host_users.h"

/* How long past --timeout the sentry may take to say that it has ended the command. */
#define TIMEOUT_GRACE (5 * SECOND)

struct execution {
	struct named_state state;
	int link;	/* to the launcher, which counts us as a user for as long as it is open */
	int connection; /* to the sentry, until the job has it */
	struct parcel parcel;
	struct attachment attachment;

	struct command_spec command;
	struct string_list environment;
	char *directory;

	struct job job;
	struct delivery delivery;
	bool has_last_word;
	struct reply last_word; /* of the launcher, if the sandbox has ended */
};

static void execution_cleanup(struct execution *execution)
{
	named_state_cleanup(&execution->state);
	fd_cleanup(&execution->link);
	fd_cleanup(&execution->connection);
	parcel_cleanup(&execution->parcel);
	string_list_cleanup(&execution->environment);
	free(execution->directory);
}

static int attach(struct execution *execution, struct error *error)
{
	execution->link = TRY(sandbox_dial(execution->state.path, CONTROL_SOCKET, error));
	execution->connection = TRY(sandbox_connect_through(execution->link, error));
	return attachment_fetch(execution->link, &execution->parcel, &execution->attachment, error);
}

/* The command. */

static void build_environment(struct execution *execution, const struct string_list *given)
{
	const struct string_list *defaults = &execution->attachment.defaults.environment;

	for (size_t i = 0; i < defaults->count; i++)
		string_list_add(&execution->environment, string_copy(defaults->items[i]));
	/* This terminal may be of another kind than the one that the sandbox was created from. */
	if (getenv("TERM") && (isatty(STDIN_FILENO) || isatty(STDOUT_FILENO))) {
		AUTO(string) char *assignment = string_format("TERM=%s", getenv("TERM"));

		environment_set(&execution->environment, assignment);
	}
	for (size_t i = 0; i < given->count; i++)
		environment_set(&execution->environment, given->items[i]);
}

static gid_t choose_gid(const struct execution *execution, const struct run_options *options)
{
	AUTO(host_users) struct host_users users = {0};

	if (options->has_gid)
		return options->given.gid;
	if (execution->attachment.has_host_users)
		host_users_read(options->given.uid, &users);
	return users.home ? users.gid : options->given.uid;
}

static int describe_command(struct execution *execution, const struct exec_choices *choices,
			    struct error *error)
{
	const struct sandbox_spec *given = &choices->options->given;
	struct command_spec *command = &execution->command;

	*command = execution->attachment.defaults;
	command->program = choices->words[0];
	command->arguments = (struct string_list){(char **)choices->words};
	while (choices->words[command->arguments.count])
		command->arguments.count++;
	build_environment(execution, &given->environment);
	command->environment = execution->environment;
	execution->directory = path_normalized(command->directory, given->directory ?: ".");
	command->directory = execution->directory;
	if (choices->options->has_uid) {
		command->identity.uid = given->uid;
		command->identity.group_count = 0;
		command->identity.gid = choose_gid(execution, choices->options);
	}
	command->umask = given->umask;
	command->timeout = given->rules.limits.timeout;
	command->detached = choices->detached;

	struct sandbox_spec exposed = {.arguments = command->arguments,
				       .environment = given->environment,
				       .egress = execution->attachment.egress};
	return broker_process_check(&exposed, error);
}

static int status_of_reply(struct execution *execution, const struct reply *reply,
			   struct error *error)
{
	const char *name = execution->state.name;

	if (reply->error.code == ERROR_PAUSED)
		return error_set(error, reply->result,
				 "the sandbox %s is paused; let it go on with 'sentry resume %s'",
				 name, name);
	return job_exit_status(reply, execution->command.program, error);
}

/* Detached. */

static int start_detached(struct execution *execution, struct error *error)
{
	struct stream *streams = execution->command.streams.streams;
	struct reply reply;

	streams[STDIN_FILENO] = (struct stream){STREAM_DEVICE, .flags = O_RDONLY,
						.device = makedev(MEMORY_MAJOR, NULL_MINOR)};
	streams[STDOUT_FILENO] =
		(struct stream){STREAM_LOG, .flags = O_WRONLY, .first_of_file = STDOUT_FILENO};
	streams[STDERR_FILENO] = streams[STDOUT_FILENO];
	TRY(sandbox_send_command(execution->connection, MAIN_CONTAINER, &execution->command,
				 error));

	int result = command_await_start(execution->connection, &reply);
	if (result == -EAGAIN)
		return error_set(error, -ETIMEDOUT, "the sandbox %s does not answer",
				 execution->state.name);
	if (result < 0 || reply.result == -ESRCH)
		return named_state_explain(&execution->state, -ESRCH, error);
	return reply.result < 0 ? status_of_reply(execution, &reply, error) : 0;
}

/* Attached. */

static void hear_launcher(struct execution *execution)
{
	struct reply reply;

	if (reply_receive(execution->link, &reply, NULL) < 0) {
		fd_drop(&execution->link);
	} else if (reply.kind == REPLY_NOTE) {
		log_line(reply.error.message);
	} else {
		execution->has_last_word = true;
		execution->last_word = reply;
		fd_drop(&execution->link);
	}
}

static bool ended_with_sandbox(const struct job *job)
{
	return job->connection < 0 && (!job->has_ended || job->end.result == -ESRCH);
}

/* If the sandbox ends under the command, it is the launcher that knows why. */
static bool has_more_to_hear(const struct execution *execution)
{
	const struct job *job = &execution->job;

	return job->connection >= 0 ||
	       (ended_with_sandbox(job) && execution->link >= 0 && !job->has_unsent_signal);
}

static int attend(struct execution *execution, struct error *error)
{
	nanos deadline = nanos_add(execution->delivery.deadline, TIMEOUT_GRACE);
	struct job *job = &execution->job;

	while (has_more_to_hear(execution)) {
		struct pollfd fds[1 + JOB_POLL_FDS] = {{execution->link, POLLIN}};
		struct timespec left = nanos_to_timespec(MAX(deadline - clock_now(), 0));

		job_before_poll(job, fds + 1);

		int ready =
			ppoll(fds, ARRAY_SIZE(fds), deadline == NO_DEADLINE ? NULL : &left, NULL);
		if (ready < 0 && errno != EINTR)
			return error_from_errno(error, "cannot wait for the command");
		if (fds[0].revents)
			hear_launcher(execution);
		job_after_poll(job, fds + 1);
		if (clock_now() >= deadline && job->connection >= 0) {
			job->has_ended = true;
			job->end = reply_for(REPLY_TIMED_OUT, 0, NULL);
			fd_drop(&job->connection);
		}
		if (clock_now() >= deadline)
			break;
	}
	return 0;
}

static int exit_status(struct execution *execution, struct error *error)
{
	const struct job *job = &execution->job;
	const struct reply *last_word = &execution->last_word;

	if (ended_with_sandbox(job) && !execution->has_last_word)
		return named_state_explain(&execution->state, -ESRCH, error);
	if (ended_with_sandbox(job))
		return last_word->result < 0 ? command_explain_refusal(last_word, error)
					     : last_word->result;
	if (job->end.kind != REPLY_TIMED_OUT)
		return status_of_reply(execution, &job->end, error);
	log_message("%s timed out after %s; raise that with --timeout", job->program,
		    format_duration(execution->command.timeout).text);
	return EXIT_TIMEOUT;
}

static int start_attached(struct execution *execution, struct error *error)
{
	struct command_spec *command = &execution->command;

	execution->delivery.deadline =
		command->timeout ? nanos_add(clock_now(), command->timeout) : NO_DEADLINE;
	TRY(output_limit_join(execution->attachment.output, error));
	TRY(job_open(&execution->job, &execution->delivery,
		     execution->attachment.unfiltered_terminal, error));
	command->has_notes_fd = true;
	command->notes_fd = stdio_log_fd(execution->job.stdio);
	return job_start(&execution->job, fd_take(&execution->connection), command, error);
}

/* A command whose changes were lost before they could be saved must not pass for a success. */
static int save_changes(struct execution *execution, struct error *error)
{
	struct named_state *state = &execution->state;
	struct error unsaved;
	int result = checkpoint_update(state->path, &unsaved);

	if (result < 0)
		log_message("%s", unsaved.message);
	if (result != CHECKPOINT_TOO_LATE || ended_with_sandbox(&execution->job))
		return 0;
	while (execution->link >= 0)
		hear_launcher(execution);
	if (named_state_read(state, &unsaved) < 0 || !state->changes)
		return 0;

	/* A launcher that is killed may hang up a moment before it lets go of its lock. */
	bool is_dying = state->status < NAMED_ENDED && !execution->has_last_word;
	return state->was_killed || is_dying ? named_state_explain(state, -ESRCH, error) : 0;
}

static int run_attached(struct execution *execution, struct error *error)
{
	int result = start_attached(execution, error);

	if (result == 0)
		result = attend(execution, error);
	job_close(&execution->job);
	if (execution->attachment.holds_writes && execution->link >= 0)
		named_await_held(execution->link);
	if (result == 0 && execution->job.has_ended)
		result = save_changes(execution, error);

	bool was_cut = output_limit_finish(&execution->delivery);
	if (result == 0)
		result = exit_status(execution, error);
	if (was_cut && !execution->has_last_word)
		output_limit_explain();
	return delivery_finish(&execution->delivery, was_cut ? EXIT_SIGNAL_BASE + SIGKILL : result);
}

int named_exec(const char *name, const struct exec_choices *choices, struct error *error)
{
	AUTO(execution) struct execution execution = {.link = -1, .connection = -1};
	unsigned closed = closed_streams_fill();

	TRY(named_wake(name, error));
	TRY(named_state_find(name, &execution.state, error));
	TRY(named_state_explain(&execution.state, attach(&execution, error), error));
	TRY(describe_command(&execution, choices, error));
	closed_streams_restore(closed);
	return choices->detached ? start_detached(&execution, error)
				 : run_attached(&execution, error);
}
