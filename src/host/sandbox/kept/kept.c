#include "host/sandbox/kept/kept.h"

#include <signal.h>
#include <string.h>

#include "base/host_fd.h"
#include "host/launch/apart.h"
#include "host/sandbox/client.h"
#include "host/state/listing.h"

#define KILL_PATIENCE (2 * SECOND)

int await_for_client(int fd, short events, int client, nanos deadline)
{
	struct pollfd fds[] = {{fd, events}, {client, POLLRDHUP}};
	int ready;

	do {
		struct timespec left = nanos_to_timespec(MAX(deadline - clock_now(), 0));

		ready = ppoll(fds, ARRAY_SIZE(fds), deadline == NO_DEADLINE ? NULL : &left, NULL);
	} while (ready < 0 && errno == EINTR);
	if (fds[1].revents)
		return -ECONNRESET;
	return ready > 0 ? 0 : -ETIMEDOUT;
}

void kept_list(const struct named_state *state, const char *prefix, struct string_list *names)
{
	AUTO(string_list) struct string_list all = {0};

	listing_read_sorted(state->directory, KEPT_DIRECTORY, versionsort, &all);
	for (size_t i = 0; i < all.count; i++) {
		if (all.items[i][0] != '.' && has_prefix(all.items[i], prefix))
			string_list_add(names, string_copy(all.items[i]));
	}
}

int kept_directory_with_room(const struct named_state *state, struct error *error)
{
	AUTO(string_list) struct string_list names = {0};

	kept_list(state, "", &names);
	if (names.count >= MAX_KEPT)
		return error_set(
			error, -EAGAIN,
			"the sandbox has %d commands, watchers and contexts; end some first",
			MAX_KEPT);
	mkdirat(state->directory, KEPT_DIRECTORY, S_IRWXU);

	int directory = openat(state->directory, KEPT_DIRECTORY, O_PATH | O_CLOEXEC);
	if (directory < 0 && errno == ENOENT)
		return error_set(error, -ESRCH, "the sandbox %s has ended", state->name);
	return directory < 0 ? error_from_errno(error, "cannot open %s", state->path) : directory;
}

int kept_dial(const struct named_state *state, const char *name, struct error *error)
{
	AUTO(string) char *directory = string_format("%s/" KEPT_DIRECTORY, state->path);
	int result = strchr(name, '/') ? -ESRCH : sandbox_dial(directory, name, error);

	return result == -ESRCH ? error_set(error, -ENOENT, "%.200s was not found", name) : result;
}

int kept_start(struct kept *kept, struct visit *visit, const struct kept_plan *plan,
	       struct error *error)
{
	AUTO(fd) int directory = TRY(kept_directory_with_room(&visit->state, error));
	AUTO(piped) struct piped piped = NO_PIPED;
	struct command_spec command = plan->command;
	int ends[2];

	command.can_be_reclaimed = true;
	TRY(piped_start(&piped, visit, command, plan->input, plan->size, error));
	if (plan->closes_input)
		fd_drop(&piped.input);

	AUTO(string)
	char *name = plan->name ? string_copy(plan->name)
				: string_format(PROCESS_PREFIX "%d", piped.pid);
	AUTO(fd) int listener = TRY(sandbox_listen(directory, name, error));
	TRY(channel_open(ends, error));
	kept->keeper = ends[0];

	AUTO(fd) int follower = ends[1];
	int its[] = {directory,	  listener,	   follower,	   piped.sentry,
		     piped.input, piped.output[0], piped.output[1]};
	if (TRY(fork_apart(its, ARRAY_SIZE(its), error)))
		keeper_main(&(struct keeper_plan){&piped, plan->description, listener, directory,
						  name, follower});
	kept->command = (struct keeper_greeting){piped.pid, piped.input_kind,
						 fd_take(&piped.sentry), fd_take(&piped.input)};
	return 0;
}

int kept_find(struct kept *kept, const struct named_state *state, const char *name,
	      struct error *error)
{
	AUTO(parcel) struct parcel parcel = {0};
	struct keeper_greeting greeting = {0};
	struct reply reply;

	kept->keeper = TRY(kept_dial(state, name, error));
	if (reply_receive(kept->keeper, &reply, &parcel) < 0)
		return error_set(error, -ENOENT, "%.200s was not found", name);
	keeper_greeting_carry(&parcel, &greeting);
	if (parcel.failure)
		return error_set(error, -EPROTO, "cannot read the answer of the keeper of %s",
				 name);
	kept->command = (struct keeper_greeting){
		greeting.pid, greeting.input_kind, parcel_take_fd(&parcel, greeting.sentry),
		parcel_take_fd(&parcel, greeting.input), string_copy(greeting.description ?: "")};
	return 0;
}

void kept_cleanup(struct kept *kept)
{
	fd_cleanup(&kept->keeper);
	fd_cleanup(&kept->command.sentry);
	fd_cleanup(&kept->command.input);
	free(kept->command.description);
	*kept = NO_KEPT;
}

int kept_ask(struct kept *kept, enum keeper_request request)
{
	char byte = (char)request;

	return write(kept->keeper, &byte, 1) == 1 && read(kept->keeper, &byte, 1) == 1 ? 0
										       : -ENOENT;
}

int kept_receive(struct kept *kept, struct piece *piece, int client, nanos deadline)
{
	if (clock_now() >= deadline)
		return -ETIMEDOUT;
	TRY(await_for_client(kept->keeper, POLLIN, client, deadline));
	if (message_receive(kept->keeper, &(struct iovec){piece, sizeof(*piece)}, 1, NULL, 0) < 0) {
		piece->kind = PIECE_END;
		piece->end = (struct reply){REPLY_ENDED, -ESRCH};
	}
	return 0;
}

static int send_to_terminal(struct kept *kept, enum console_packet_kind kind, const void *payload,
			    size_t size, int client)
{
	int result;

	while ((result = console_send(kept->command.input, kind, payload, size)) == -EAGAIN)
		TRY(await_for_client(kept->command.input, POLLOUT, client, NO_DEADLINE));
	return result < 0 ? -EPIPE : 0;
}

int kept_write(struct kept *kept, const void *bytes, size_t length, int client)
{
	for (const char *next = bytes, *end = next + length; next < end;) {
		ssize_t written = MIN(end - next, CONSOLE_PAYLOAD_BYTES);

		if (kept->command.input_kind == INPUT_TERMINAL)
			TRY(send_to_terminal(kept, CONSOLE_TYPED, next, written, client));
		else
			written = host_result(write(kept->command.input, next, end - next));
		if (written == -EAGAIN)
			TRY(await_for_client(kept->command.input, POLLOUT, client, NO_DEADLINE));
		else if (written < 0)
			return -EPIPE;
		else
			next += written;
	}
	return 0;
}

int kept_resize(struct kept *kept, struct winsize size, int client)
{
	if (kept->command.input_kind != INPUT_TERMINAL)
		return -ENOTTY;
	return send_to_terminal(kept, CONSOLE_SIZE, &size, sizeof(size), client);
}

void kept_signal(struct kept *kept, int signal)
{
	bool has_terminal = kept->command.input_kind == INPUT_TERMINAL;

	request_signal(kept->command.sentry, signal, has_terminal ? SIGNAL_PROCESS : SIGNAL_JOB);
	if (signal == SIGKILL)
		await_for_client(kept->keeper, POLLRDHUP, -1, clock_now() + KILL_PATIENCE);
}
