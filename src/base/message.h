/* Messages between our processes. This is the one place where descriptors are passed. */
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include "base/log.h"

#define MESSAGE_MAX_DESCRIPTORS 32

struct descriptors {
	int numbers[MESSAGE_MAX_DESCRIPTORS];
	size_t count;
};

/* Closes those that have not been replaced by -1, and leaves the set empty. */
void descriptors_cleanup(struct descriptors *descriptors);

/* An AF_UNIX SOCK_SEQPACKET pair, which keeps messages apart. */
int channel_open(int ends[2], struct error *error);

/* `descriptors` may be NULL. Returns 0, -EPIPE if the other end has gone, or a negative errno. */
int message_send(int socket, struct iovec *parts, size_t part_count,
		 const struct descriptors *descriptors);
/* The same, but it gives -EAGAIN and does not wait for room. */
int message_try_send(int socket, struct iovec *parts, size_t part_count,
		     const struct descriptors *descriptors);

/*
 * Returns the length, -EPIPE at the end of the connection, -EMSGSIZE for a message that does not
 * fit, or another negative errno. Descriptors for which there is no room are lost; with NULL, all.
 */
ssize_t message_receive(int socket, struct iovec *parts, size_t part_count,
			struct descriptors *descriptors, int flags);

union message_control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(MESSAGE_MAX_DESCRIPTORS * sizeof(int))];
};

/* The same in three steps, so that the second can be the work of a host job (base/host_job.h). */
struct incoming_message {
	int socket, flags;
	struct msghdr header;
	union message_control control;
	long result;
};

void incoming_message_prepare(struct incoming_message *message, int socket, struct iovec *parts,
			      size_t part_count);
void incoming_message_receive(struct incoming_message *message);
ssize_t incoming_message_open(struct incoming_message *message, struct descriptors *descriptors);
