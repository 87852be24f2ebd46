#include "sockets/host_socket.h"

#include "base/heap.h"
#include "base/saving/layout.h"
#include "sentry/task.h"

struct host_socket {
	struct socket socket;
	struct host_channel channel;
};

static struct host_channel *channel_of(struct socket *socket)
{
	return &CONTAINER_OF(socket, struct host_socket, socket)->channel;
}

static int get_name(struct socket *socket, bool of_peer, struct socket_address *address)
{
	address->family = AF_UNIX;
	address->length = sizeof(address->family);
	return 0;
}

ssize_t host_socket_send(struct socket *socket, struct host_channel *channel,
			 struct socket_message *message)
{
	struct io *io = message->io;
	size_t before = io->done;
	ssize_t outcome = 0;

	if (message->address)
		return -EISCONN;
	if (message->control.length > 0 || (message->flags & MSG_OOB))
		return -EOPNOTSUPP;
	while (outcome >= 0 && io->remaining > 0) {
		outcome = host_channel_write(channel, io);
		if (outcome == -EAGAIN)
			outcome = socket_wait(socket, POLLOUT, &message->patience);
	}
	return io->done > before ? (ssize_t)(io->done - before) : outcome;
}

ssize_t host_socket_receive(struct socket *socket, struct host_channel *channel,
			    struct socket_message *message)
{
	bool wants_all = (message->flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
			 socket->type == SOCK_STREAM;
	struct io *io = message->io;
	size_t before = io->done;
	ssize_t outcome;

	if (message->flags & MSG_OOB)
		return -EOPNOTSUPP;
	do {
		outcome = host_channel_read(channel, io, message->flags & MSG_PEEK);
		if (outcome == -EAGAIN)
			outcome = socket_wait(socket, POLLIN, &message->patience);
		else if (outcome == 0 || !wants_all)
			break;
	} while (outcome >= 0);
	return io->done > before ? (ssize_t)(io->done - before) : outcome;
}

MAY_BLOCK static ssize_t send_bytes(struct socket *socket, struct socket_message *message)
{
	return host_socket_send(socket, channel_of(socket), message);
}

MAY_BLOCK static ssize_t receive_bytes(struct socket *socket, struct socket_message *message)
{
	return host_socket_receive(socket, channel_of(socket), message);
}

static unsigned poll_host(struct socket *socket)
{
	return host_channel_poll(channel_of(socket));
}

static long control(struct socket *socket, struct task *task, unsigned request, guest_addr argument)
{
	return host_channel_ioctl(channel_of(socket), &task->caller, request, argument);
}

static void release(struct socket *socket)
{
	host_channel_close(channel_of(socket));
	heap_free(CONTAINER_OF(socket, struct host_socket, socket));
}

static const struct socket_ops host_socket_ops = {
	.get_name = get_name,
	.send = send_bytes,
	.receive = receive_bytes,
	.poll = poll_host,
	.ioctl = control,
	.release = release,
};

int host_socket_open(struct task *task, int fd, int type, bool nonblocking, struct list *siblings,
		     struct file **opened)
{
	struct host_socket *host = NEW(struct host_socket);

	if (!host) {
		close(fd);
		return -ENOMEM;
	}
	socket_init(&host->socket, &host_socket_ops, task->kernel, NULL, AF_UNIX, type, 0);
	host_channel_init(&host->channel, fd, HOST_SOCKET, &host->socket.events, siblings);
	return socket_open(&host->socket, task, nonblocking, opened);
}

/* Snapshots. */

struct host_channel *host_socket_channel(const struct file *file)
{
	struct socket *socket = socket_of(file);

	return socket && socket->ops == &host_socket_ops ? channel_of(socket) : NULL;
}

LAYOUT(host_socket, struct host_socket, PART(socket, socket), PART(channel, host_channel));
SAVED_SYMBOL(socket, ops, host, &host_socket_ops, host_socket);
