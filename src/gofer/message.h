/* Messages that carry descriptors. */
#pragma once

#include <sys/uio.h>

#include "gofer/protocol.h"

struct descriptors {
	int numbers[GOFER_MAX_NAMES];
	size_t count;
};

/* Closes those that have not been replaced by -1, and leaves the set empty. */
void descriptors_cleanup(struct descriptors *descriptors);

/* `descriptors` may be NULL. Returns 0 or a negative errno. */
int message_send(int socket, struct iovec *parts, size_t part_count,
		 const struct descriptors *descriptors);

/*
 * Returns the length, -EPIPE at the end of the connection, -EMSGSIZE for a message that does not
 * fit, or another negative errno. Descriptors for which there is no room are lost; with NULL, all.
 */
ssize_t message_receive(int socket, struct iovec *parts, size_t part_count,
			struct descriptors *descriptors, int flags);
