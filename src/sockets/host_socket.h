/*
 * A connected socket of the host, that the user gave as a standard stream. Only its bytes pass: the
 * guest sees an unnamed Unix socket, and no address, option or descriptor of the host's.
 */
#pragma once

#include "sockets/socket.h"
#include "vfs/streams/host_stream.h"

/* Takes ownership of `fd` in any case. `siblings` is as in vfs/streams/host_stream.h. */
int host_socket_open(struct task *task, int fd, int type, bool nonblocking, struct list *siblings,
		     struct file **opened);
/* NULL for any other file. */
struct host_channel *host_socket_channel(const struct file *file);

/* For another kind of socket whose bytes travel on such a channel. */
MAY_BLOCK ssize_t host_socket_send(struct socket *socket, struct host_channel *channel,
				   struct socket_message *message);
MAY_BLOCK ssize_t host_socket_receive(struct socket *socket, struct host_channel *channel,
				      struct socket_message *message);
