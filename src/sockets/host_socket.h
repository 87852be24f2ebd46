/*
 * A connected socket of the host, that the user gave as a standard stream. Only its bytes pass: the
 * guest sees an unnamed Unix socket, and no address, option or descriptor of the host's.
 */
#pragma once

#include "sockets/socket.h"

/* Takes ownership of `fd` in any case. */
int host_socket_open(struct task *task, int fd, int type, bool nonblocking, struct file **opened);
