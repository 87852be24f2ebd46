#include "boot/streams/streams.h"

#include "base/device_numbers.h"
#include "boot/streams/console.h"
#include "sentry/process/container.h"
#include "sentry/process/controlling_tty.h"
#include "sockets/host_socket.h"
#include "vfs/files/open.h"
#include "vfs/streams/host_stream.h"
#include "vfs/vfs.h"

void guest_streams_init(struct guest_streams *streams)
{
	*streams = (struct guest_streams){0};
	list_init(&streams->channels);
}

void guest_streams_take(struct guest_streams *streams, const struct stream_set *set,
			struct parcel *parcel)
{
	streams->set = *set;
	for (int fd = 0; fd < stream_count(set); fd++) {
		struct stream *stream = &streams->set.streams[fd];

		stream->fd = stream_has_fd(stream) ? parcel_take_fd(parcel, stream->fd) : -1;
	}
	for (size_t i = 0; i < set->terminal_count; i++)
		parcel_take_fd(parcel, set->terminals[i].channel);
}

static enum host_stream_kind host_kind(enum stream_kind kind)
{
	switch (kind) {
	case STREAM_FILE:
		return HOST_FILE;
	case STREAM_PRIVATE_PIPE:
		return HOST_PRIVATE_PIPE;
	case STREAM_SHARED_PIPE:
		return HOST_SHARED_PIPE;
	case STREAM_SOCKET:
		return HOST_SOCKET;
	default:
		return HOST_LOG;
	}
}

MAY_BLOCK static int open_stream(struct guest_streams *streams, struct stream *stream,
				 uint64_t inode_number, struct task *task, struct file **file)
{
	struct caller *caller = &task->caller;

	if (stream->kind == STREAM_DEVICE)
		return vfs_open(caller, NULL, memory_device_path(stream->device),
				&(struct open_request){.flags = stream->flags}, file);
	if (stream->kind == STREAM_TERMINAL)
		return vfs_open_unchecked(caller, &streams->consoles[stream->terminal]->node,
					  stream->flags | O_NOCTTY, file);
	if (stream->kind == STREAM_SOCKET)
		return host_socket_open(task, fd_take(&stream->fd), stream->socket_type,
					stream->flags & O_NONBLOCK, &streams->channels, file);

	struct host_stream_spec spec = {
		fd_take(&stream->fd),
		host_kind(stream->kind),
		stream->flags,
		inode_number,
		&streams->channels,
		{task->process->command, (int)(stream - streams->set.streams)}};
	return host_stream_open(caller, &spec, file);
}

int guest_streams_open(struct guest_streams *streams, struct task *task)
{
	struct filesystem *anonymous = caller_vfs(&task->caller)->anonymous_mount->fs;
	struct stream_set *set = &streams->set;
	uint64_t inode_numbers[MAX_STREAMS] = {0};

	for (size_t i = 0; i < set->terminal_count; i++)
		TRY(console_create(&task->caller, set->terminals[i].channel,
				   &set->terminals[i].start, &streams->consoles[i]));
	if (set->raw) {
		streams->consoles[0]->foreground_moved = true;
		tty_update(streams->consoles[0]);
	}
	for (int fd = 0; fd < stream_count(set); fd++) {
		struct stream *stream = &set->streams[fd];
		AUTO(file) struct file *file = NULL;

		if (stream->kind == STREAM_CLOSED)
			continue;
		/* One file of the host is one for the guest too: `cat f >> f` looks for that. */
		inode_numbers[fd] = stream->first_of_file < fd
					    ? inode_numbers[stream->first_of_file]
					    : filesystem_next_inode_number(anonymous);

		struct list *last = streams->channels.prev;
		TRY(open_stream(streams, stream, inode_numbers[fd], task, &file));
		if (streams->channels.prev != last) {
			struct host_channel *channel =
				CONTAINER_OF(streams->channels.prev, struct host_channel, link);

			channel->command = streams->reclaimable_as;
			channel->number = fd;
		}
		TRY(fd_install_at(task->files, file, fd, false));
	}
	return 0;
}

void guest_streams_reclaim(struct guest_streams *streams, uint64_t command)
{
	for (int fd = 0; fd < STANDARD_STREAMS; fd++) {
		struct stream *stream = &streams->set.streams[fd];
		enum host_stream_kind kind = host_kind(stream->kind);

		if (stream_has_fd(stream) && kind != HOST_FILE &&
		    host_channel_reclaim(command, fd, stream->fd, kind, &streams->channels))
			stream->fd = -1;
	}
}

/* It stays a socket for the guest, whatever its new stream is. */
static void reattach_socket(struct guest_streams *streams, struct host_channel *channel)
{
	int number = channel->number;

	if (channel->kind != HOST_LOG || !channel->events || number < 0 ||
	    number >= stream_count(&streams->set))
		return;

	struct stream *stream = &streams->set.streams[number];
	if (stream->fd < 0)
		return;
	/* A regular file can be read and written as a pipe that is always ready. */
	host_channel_init(channel, fd_take(&stream->fd),
			  stream->kind == STREAM_FILE ? HOST_SHARED_PIPE : host_kind(stream->kind),
			  channel->events, &streams->channels);
	channel->number = number;
}

static int reattach_file(struct guest_streams *streams, struct file *file,
			 const struct process *holder, uint64_t command)
{
	struct host_channel *socket = host_socket_channel(file);

	if (socket && holder->command == command)
		reattach_socket(streams, socket);
	if (!file_is_host_stream(file))
		return 0;

	struct stream_label label = host_stream_label(file);
	if (label.command != command || label.descriptor < 0 ||
	    label.descriptor >= stream_count(&streams->set))
		return 0;

	struct stream *stream = &streams->set.streams[label.descriptor];
	struct host_stream_spec spec = {fd_take(&stream->fd), host_kind(stream->kind),
					stream->flags, .siblings = &streams->channels};
	return host_stream_reattach(file, &spec);
}

static int reattach_terminal(struct guest_streams *streams, const struct process *first,
			     struct error *error)
{
	struct tty *terminal =
		first->job.tty && tty_is_console(first->job.tty) ? first->job.tty : NULL;

	if (!terminal != !streams->set.raw)
		return error_set(error, -EINVAL, "process.terminal: it was %s at the checkpoint",
				 terminal ? "true" : "false");
	if (!terminal)
		return 0;
	console_reattach(terminal, streams->set.terminals[0].channel,
			 &streams->set.terminals[0].start);
	streams->consoles[0] = tty_get(terminal);
	return 0;
}

int guest_streams_reattach(struct guest_streams *streams, const struct process *first,
			   struct error *error)
{
	TRY(reattach_terminal(streams, first, error));
	CONTAINER_EACH(process, first->container) {
		LIST_EACH(task, &process->tasks, struct task, process_link) {
			for (int fd = -1;
			     task->files && (fd = fd_next_open(task->files, fd + 1)) >= 0;) {
				if (reattach_file(streams, fd_peek(task->files, fd), process,
						  first->command) < 0)
					return error_set(error, -ENOMEM,
							 "the sandbox is out of memory");
			}
		}
	}
	return 0;
}

MAY_BLOCK static void release_console(struct tty *console, bool to_log)
{
	if (!to_log) {
		console_close(console);
	} else {
		if (console->session)
			session_lose_tty(console);
		console_leave_to_log(console);
	}
	tty_put(console);
}

void guest_streams_release(struct guest_streams *streams, bool to_log)
{
	struct stream_set *set = &streams->set;

	host_channels_leave(&streams->channels, to_log);
	for (int fd = 0; fd < stream_count(set); fd++) {
		if (stream_has_fd(&set->streams[fd]))
			fd_cleanup(&set->streams[fd].fd);
	}
	for (size_t i = 0; i < set->terminal_count; i++) {
		if (streams->consoles[i])
			release_console(streams->consoles[i], to_log);
		close(set->terminals[i].channel);
	}
}
