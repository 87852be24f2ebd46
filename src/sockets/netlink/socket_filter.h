/* The small programs with which a request for socket diagnostics picks its sockets. */
#pragma once

#include "netstack/reader.h"
#include "netstack/socket.h"

/* 1 if the program accepts the socket, 0 if not; -EINVAL or -EOPNOTSUPP if it cannot be run. */
int socket_filter_run(struct reader program, const struct net_socket *socket);
