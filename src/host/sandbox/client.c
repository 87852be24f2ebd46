#include "host/sandbox/client.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/host_fd.h"

#define RETRY_INTERVAL (10 * MILLISECOND)

/* By way of a descriptor, since an address has room for only 108 bytes of path. */
static struct sockaddr_un address_in(int directory, const char *name)
{
	struct sockaddr_un address = {AF_UNIX};

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", directory,
		 name);
	return address;
}

int sandbox_listen(int directory, const char *name, struct error *error)
{
	AUTO(fd) int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = address_in(directory, name);

	unlinkat(directory, name, 0);
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, SOMAXCONN) < 0)
		return error_from_errno(error, "cannot make the sandbox's socket \"%s\"", name);
	return fd_take(&listener);
}

static int not_running(struct error *error)
{
	return error_set(error, -ESRCH, "container not running");
}

static int limit_patience(int connection)
{
	static const struct timeval patience = {REPLY_SECONDS};

	TRY(setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)));
	return setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
}

int sandbox_dial(const char *directory, const char *name, struct error *error)
{
	AUTO(fd) int place = open(directory, O_PATH | O_CLOEXEC);
	AUTO(fd) int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = address_in(place, name);

	if (connection < 0 || limit_patience(connection) < 0)
		return error_from_errno(error, "cannot make a socket");
	if (connect(connection, (struct sockaddr *)&address, sizeof(address)) == 0)
		return fd_take(&connection);
	if (errno == ENOENT || errno == ECONNREFUSED)
		return not_running(error);
	return error_from_errno(error, "cannot reach the sandbox in %s", directory);
}

int sandbox_await_reply(int connection, struct parcel *received, struct error *error)
{
	struct reply reply;
	int result = reply_receive(connection, &reply, received);

	if (result == -EPIPE)
		return not_running(error);
	if (result == -EPROTO)
		return error_set(error, result,
				 "another version of this program started the sandbox");
	if (result < 0)
		return error_set(error, -ETIMEDOUT, "the sandbox does not answer: %s",
				 errno_text(result));
	if (reply.result < 0)
		*error = reply.error;
	return reply.result;
}

int sandbox_send(int connection, struct request request, const struct parcel *parcel,
		 struct error *error)
{
	int result = request_send(connection, request, parcel);

	if (result < 0 && result != -EPIPE)
		return error_set(error, -EIO, "cannot reach the sandbox: %s", errno_text(result));
	return 0;
}

int sandbox_call(int connection, struct request request, struct parcel *received,
		 struct error *error)
{
	TRY(sandbox_send(connection, request, NULL, error));
	return sandbox_await_reply(connection, received, error);
}

int sandbox_connect_through(int link, struct error *error)
{
	nanos deadline = clock_now() + REPLY_SECONDS * SECOND;

	for (;;) {
		AUTO(parcel) struct parcel parcel = {0};
		int result = sandbox_call(link, request_for(REQUEST_CONNECT, ""), &parcel, error);
		struct timespec pause = nanos_to_timespec(RETRY_INTERVAL);
		int connection = -1;

		if (result == -EAGAIN && clock_now() < deadline) {
			nanosleep(&pause, NULL);
			continue;
		}
		TRY(result);
		carry_fd(&parcel, &connection);
		if (connection < 0 || limit_patience(connection) < 0)
			return error_set(error, -EMFILE, "cannot take a connection to the sandbox");
		return parcel_take_fd(&parcel, connection);
	}
}

int sandbox_connect(const char *directory, struct error *error)
{
	AUTO(fd) int link = TRY(sandbox_dial(directory, CONTROL_SOCKET, error));

	return sandbox_connect_through(link, error);
}

int sandbox_send_container(int connection, const char *id, struct container_spec *spec,
			   struct error *error)
{
	AUTO(parcel) struct parcel parcel = {0};

	container_spec_carry(&parcel, spec);
	return sandbox_send(connection, request_for(REQUEST_ADD_CONTAINER, id), &parcel, error);
}

int sandbox_send_command(int connection, const char *container, struct command_spec *spec,
			 struct error *error)
{
	AUTO(parcel) struct parcel parcel = {0};

	command_spec_carry(&parcel, spec);
	return sandbox_send(connection, request_for(REQUEST_EXEC, container), &parcel, error);
}

int command_await_start(int connection, struct reply *reply)
{
	/* What a command lacked comes ahead of its failure, in any number of replies. */
	do
		TRY(reply_receive(connection, reply, NULL));
	while (reply->kind == REPLY_MISSED);
	return 0;
}

int command_explain_refusal(const struct reply *reply, struct error *error)
{
	if (reply->error.code == ERROR_WORKING_DIRECTORY)
		return error_set(error, reply->result,
				 "cannot start in %s in the sandbox; name another with --cwd",
				 reply->error.message);
	*error = reply->error;
	return reply->result;
}

int sandbox_ask(const char *directory, enum request_kind kind, const char *container,
		struct error *error)
{
	AUTO(fd) int connection = TRY(sandbox_connect(directory, error));

	return sandbox_call(connection, request_for(kind, container), NULL, error);
}

static int read_listing(int listing, struct listed_process **processes)
{
	off_t size = lseek(listing, 0, SEEK_END);
	size_t count = MIN((size_t)MAX(size, 0) / sizeof(**processes), MAX_LISTED_PROCESSES);

	*processes = must_have(calloc(count + 1, sizeof(**processes)));
	size = pread(listing, *processes, count * sizeof(**processes), 0);
	count = (size_t)MAX(size, 0) / sizeof(**processes);
	for (struct listed_process *entry = *processes; entry < *processes + count; entry++) {
		entry->name[sizeof(entry->name) - 1] = '\0';
		entry->command_line[sizeof(entry->command_line) - 1] = '\0';
	}
	return (int)count;
}

int sandbox_list_processes(const char *directory, const char *container,
			   struct listed_process **processes, struct error *error)
{
	AUTO(fd) int connection = TRY(sandbox_connect(directory, error));
	AUTO(fd) int listing = memfd_create("processes", MFD_CLOEXEC);
	AUTO(parcel) struct parcel parcel = {0};

	if (listing < 0)
		return error_from_errno(error, "cannot make a memory file");
	carry_fd(&parcel, &listing);
	TRY(sandbox_send(connection, request_for(REQUEST_LIST, container), &parcel, error));
	TRY(sandbox_await_reply(connection, NULL, error));
	return read_listing(listing, processes);
}

int sandbox_dial_port(int connection, uint16_t port, struct error *error)
{
	AUTO(parcel) struct parcel parcel = {0};
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
		return error_from_errno(error, "cannot make a socket pair");

	AUTO(fd) int ours = ends[0], its = ends[1];
	CARRY(&parcel, port);
	carry_fd(&parcel, &its);
	TRY(sandbox_send(connection, request_for(REQUEST_DIAL, MAIN_CONTAINER), &parcel, error));
	TRY(sandbox_await_reply(connection, NULL, error));
	return fd_take(&ours);
}

int sandbox_measure(int connection, struct sandbox_usage *usage, struct error *error)
{
	struct reply reply;

	TRY(sandbox_send(connection, request_for(REQUEST_MEASURE, MAIN_CONTAINER), NULL, error));
	if (reply_receive(connection, &reply, NULL) < 0 || reply.result < 0)
		return not_running(error);
	*usage = reply.usage;
	return 0;
}
