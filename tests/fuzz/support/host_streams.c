#include "support/host_streams.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/loop.h"
#include "boot/streams/streams.h"
#include "support/host_project.h"

static const struct stream models[][STANDARD_STREAMS] = {
	{{STREAM_SHARED_PIPE, .flags = O_RDONLY},
	 {STREAM_FILE, .flags = O_RDWR},
	 {STREAM_SOCKET, .flags = O_RDWR, .socket_type = SOCK_STREAM}},
	{{STREAM_PRIVATE_PIPE, .flags = O_RDONLY},
	 {STREAM_SHARED_PIPE, .flags = O_WRONLY},
	 {STREAM_FILE, .flags = O_WRONLY | O_APPEND}},
	{{STREAM_SOCKET, .flags = O_RDWR | O_NONBLOCK, .socket_type = SOCK_SEQPACKET},
	 {STREAM_PRIVATE_PIPE, .flags = O_WRONLY},
	 {STREAM_LOG, .flags = O_WRONLY}},
};

static struct guest_streams commands[ARRAY_SIZE(models)];
static int far_ends[ARRAY_SIZE(models) * STANDARD_STREAMS];
static size_t command_count;

/* Returns the far end, or -1. */
static int connect_stream(struct stream *stream)
{
	int ends[2] = {-1, -1};

	if (stream->kind == STREAM_FILE)
		ends[0] = open(HOST_DISK "/stream", stream->flags | O_CREAT, 0666);
	else if (stream->kind == STREAM_SOCKET)
		ASSERT(socketpair(AF_UNIX, stream->socket_type, 0, ends) == 0);
	else if (stream->kind != STREAM_LOG)
		ASSERT(pipe2(ends, stream->kind == STREAM_PRIVATE_PIPE ? O_NONBLOCK : 0) == 0);

	bool writes_to_pipe = stream->flags == O_WRONLY;
	stream->fd = ends[writes_to_pipe];
	fcntl(ends[!writes_to_pipe], F_SETFL, O_NONBLOCK);
	return ends[!writes_to_pipe];
}

int host_streams_open(struct task *task)
{
	if (command_count == ARRAY_SIZE(commands))
		return -EMFILE;

	size_t index = command_count++;
	struct guest_streams *streams = &commands[index];
	signal(SIGPIPE, SIG_IGN);
	guest_streams_init(streams);
	for (int fd = 0; fd < STANDARD_STREAMS; fd++) {
		struct stream *stream = &streams->set.streams[fd];

		*stream = models[index][fd];
		stream->first_of_file = fd;
		far_ends[index * STANDARD_STREAMS + fd] = connect_stream(stream);
	}
	return guest_streams_open(streams, task);
}

void host_streams_release(void)
{
	for (size_t i = 0; i < command_count; i++)
		guest_streams_release(&commands[i], i % 2);
	for (size_t i = 0; i < command_count * STANDARD_STREAMS; i++)
		fd_cleanup(&far_ends[i]);
	command_count = 0;
}

void host_streams_act(size_t index, enum far_end_action action)
{
	static char bytes[64 * KIB];

	if (command_count == 0)
		return;

	int *end = &far_ends[index % (command_count * STANDARD_STREAMS)];
	if (action == FAR_END_CLOSES)
		close(fd_take(end));
	else if ((action == FAR_END_WRITES ? write(*end, "typed\n", strlen("typed\n"))
					   : read(*end, bytes, sizeof(bytes))) < 0)
		return;
	loop_dispatch();
}
