#include "host/sandbox/kept/piped.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "base/default_termios.h"
#include "base/device_numbers.h"
#include "base/host_fd.h"
#include "host/sandbox/client.h"

/* Each of these leaves the guest's ends in `theirs`, to be closed once they are sent. */

static int open_pipe(struct command_spec *command, int stream, int *ours,
		     struct descriptors *theirs, struct error *error)
{
	int its = stream == STDIN_FILENO ? 0 : 1;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_from_errno(error, "cannot make a pipe");
	*ours = ends[!its];
	theirs->numbers[theirs->count++] = ends[its];
	command->streams.streams[stream] =
		(struct stream){STREAM_PRIVATE_PIPE, ends[its], its ? O_WRONLY : O_RDONLY, stream};
	return 0;
}

/* Returns the guest's end. */
static int open_pair(int type, int *ours, struct descriptors *theirs, struct error *error)
{
	int ends[2];

	if (socketpair(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
		return error_from_errno(error, "cannot make a socket pair");
	*ours = ends[0];
	theirs->numbers[theirs->count++] = ends[1];
	return ends[1];
}

static int open_streams(struct piped *piped, struct command_spec *command, struct winsize size,
			struct descriptors *theirs, struct error *error)
{
	struct stream_set *set = &command->streams;

	*set = (struct stream_set){
		{{STREAM_DEVICE, .flags = O_RDONLY, .device = makedev(MEMORY_MAJOR, NULL_MINOR)}}};
	if (piped->input_kind == INPUT_TERMINAL) {
		set->terminals[0].channel =
			TRY(open_pair(SOCK_SEQPACKET, &piped->input, theirs, error));
		set->terminals[0].start = (struct console_start){default_termios, size};
		set->terminal_count = 1;
		set->raw = true;
		for (int stream = 0; stream < STANDARD_STREAMS; stream++)
			set->streams[stream] = (struct stream){STREAM_TERMINAL, .flags = O_RDWR};
		command->notes_fd = set->terminals[0].channel;
		return 0;
	}
	if (piped->input_kind == INPUT_PIPE)
		TRY(open_pipe(command, STDIN_FILENO, &piped->input, theirs, error));
	if (piped->input_kind == INPUT_CHANNEL) {
		int fd = TRY(open_pair(SOCK_STREAM, &piped->input, theirs, error));

		set->streams[STDIN_FILENO] =
			(struct stream){STREAM_SOCKET, fd, O_RDWR, .socket_type = SOCK_STREAM};
		piped->held = must_have(malloc(PIECE_BYTES));
	}
	TRY(open_pipe(command, STDOUT_FILENO, &piped->output[0], theirs, error));
	TRY(open_pipe(command, STDERR_FILENO, &piped->output[1], theirs, error));
	command->notes_fd = set->streams[STDERR_FILENO].fd;
	return 0;
}

static int explain_refusal(const struct reply *reply, const char *program, struct error *error)
{
	const char *message = reply->error.message;

	switch (reply->error.code) {
	case ERROR_WORKING_DIRECTORY:
		return error_set(error, -EINVAL, "cannot start in the directory %s", message);
	case ERROR_NOT_IN_PATH:
		return error_set(error, -EINVAL, "the sandbox has no program %.200s", program);
	case ERROR_PROGRAM:
		return error_set(error, -EINVAL, "cannot run %s", message);
	default:
		*error = reply->error;
		return reply->result;
	}
}

int piped_start(struct piped *piped, struct visit *visit, struct command_spec command,
		enum input_kind input, struct winsize size, struct error *error)
{
	AUTO(descriptors) struct descriptors theirs = {0};
	struct reply reply;

	piped->input_kind = input;
	piped->input_is_silent = input == INPUT_NONE || input == INPUT_PIPE;
	piped->terminal_flags = default_termios.c_oflag;
	command.has_notes_fd = true;
	TRY(open_streams(piped, &command, size, &theirs, error));
	piped->sentry = TRY(visit_connect(visit, error));
	TRY(sandbox_send_command(piped->sentry, MAIN_CONTAINER, &command, error));
	if (command_await_start(piped->sentry, &reply) < 0)
		return error_set(error, -ESRCH, "the sandbox %s has ended", visit->state.name);
	if (reply.result < 0)
		return explain_refusal(&reply, command.program, error);
	piped->pid = reply.pid;
	return 0;
}

void piped_cleanup(struct piped *piped)
{
	fd_drop(&piped->sentry);
	fd_drop(&piped->input);
	fd_drop(&piped->output[0]);
	fd_drop(&piped->output[1]);
	free(TAKE(piped->held));
}

void piped_hear_sentry(struct piped *piped)
{
	if (reply_receive(piped->sentry, &piped->end, NULL) < 0)
		piped->end = (struct reply){REPLY_ENDED, -ESRCH};
	if (piped->end.kind == REPLY_STOPPED || piped->end.kind == REPLY_MISSED)
		return;
	piped->has_ended = true;
	fd_drop(&piped->sentry);
}

/* The guest's terminal leaves it to the screen to turn a newline into two characters. */
static void put_on_screen(const struct piped *piped, const uint8_t *bytes, size_t length,
			  struct piece *piece)
{
	bool adds_returns = (piped->terminal_flags & (OPOST | ONLCR)) == (OPOST | ONLCR);

	for (size_t i = 0; i < length; i++) {
		if (bytes[i] == '\n' && adds_returns)
			piece->bytes[piece->length++] = '\r';
		piece->bytes[piece->length++] = (char)bytes[i];
	}
}

static bool read_terminal(struct piped *piped, struct piece *piece)
{
	struct console_packet packet;

	piece->kind = PIECE_TERMINAL;
	piece->length = 0;
	while (!piped->input_is_silent && piece->length + 2 * sizeof(packet) <= PIECE_BYTES) {
		ssize_t length = console_receive(piped->input, &packet);

		if (length <= 0) {
			piped->input_is_silent = length != -EAGAIN;
			break;
		}
		if (packet.marker != CONSOLE_MARKER) /* a note of the sentry's */
			put_on_screen(piped, (const uint8_t *)&packet, length, piece);
		else if (packet.kind == CONSOLE_MODE)
			piped->terminal_flags = packet.mode.output_flags;
		else if (packet.kind == CONSOLE_OUTPUT && length > (ssize_t)CONSOLE_HEADER_BYTES)
			put_on_screen(piped, packet.bytes, length - CONSOLE_HEADER_BYTES, piece);
	}
	return piece->length > 0;
}

static void begin_round(struct piped *piped)
{
	piped->is_due[0] = piped->is_due[1] = true;
	if (piped->input_is_silent)
		return;

	ssize_t length = host_result(read(piped->input, piped->held, PIECE_BYTES));
	piped->held_length = MAX(length, 0);
	piped->input_is_silent = length <= 0 && length != -EAGAIN;
}

/* A round reads the channel, and gives each output once and then that. None starves another. */
static bool go_on_with_round(struct piped *piped, struct piece *piece)
{
	for (int i = 0; i < 2; i++) {
		if (!piped->is_due[i] || piped->output[i] < 0)
			continue;
		piped->is_due[i] = false;

		ssize_t length = host_result(read(piped->output[i], piece->bytes, PIECE_BYTES));
		if (length > 0) {
			piece->kind = i == 0 ? PIECE_STDOUT : PIECE_STDERR;
			piece->length = length;
			return true;
		}
		if (length != -EAGAIN)
			fd_drop(&piped->output[i]);
	}
	if (piped->held_length == 0)
		return false;
	piece->kind = PIECE_CHANNEL;
	piece->length = piped->held_length;
	memcpy(piece->bytes, piped->held, piece->length);
	piped->held_length = 0;
	return true;
}

static bool read_streams(struct piped *piped, struct piece *piece)
{
	if (go_on_with_round(piped, piece))
		return true;
	begin_round(piped);
	return go_on_with_round(piped, piece);
}

bool piped_next(struct piped *piped, struct piece *piece)
{
	if (piped->input_kind == INPUT_TERMINAL ? read_terminal(piped, piece)
						: read_streams(piped, piece))
		return true;
	if (!piped->has_ended)
		return false;
	piece->kind = PIECE_END;
	piece->length = sizeof(piece->end);
	piece->end = piped->end;
	return true;
}

void piped_watch_outputs(const struct piped *piped, struct pollfd fds[PIPED_OUTPUTS])
{
	fds[0] = (struct pollfd){piped->output[0], POLLIN};
	fds[1] = (struct pollfd){piped->output[1], POLLIN};
	fds[2] = (struct pollfd){piped->input_is_silent ? -1 : piped->input, POLLIN};
}
