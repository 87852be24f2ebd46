/* The descriptors and addresses that the socket calls take. */
#pragma once

#include "sentry/task.h"
#include "sockets/socket.h"

/* Gives a new reference to the file, whose socket it also gives; -EBADF or -ENOTSOCK. */
int socket_lookup(struct task *task, int fd, struct file **file, struct socket **socket);

int socket_address_read(struct task *task, guest_addr from, int length,
			struct socket_address *address);
/* Writes as much of the address as `room` allows. */
int socket_address_write(struct task *task, guest_addr to, int room,
			 const struct socket_address *address);
/* The same, where the guest's socklen_t at `length` gives the room and receives the full length. */
int socket_address_report(struct task *task, guest_addr to, guest_addr length,
			  const struct socket_address *address);
