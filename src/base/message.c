#include "base/message.h"

#include <string.h>
#include <sys/syscall.h>

#include "base/baton.h"
#include "base/host_fd.h"

void descriptors_cleanup(struct descriptors *descriptors)
{
	while (descriptors->count > 0)
		fd_cleanup(&descriptors->numbers[--descriptors->count]);
}

int channel_open(int ends[2], struct error *error)
{
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_from_errno(error, "cannot create a socket pair");
	return 0;
}

static int send_with_flags(int socket, struct iovec *parts, size_t part_count,
			   const struct descriptors *descriptors, int flags)
{
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = part_count};
	union message_control control = {.bytes = {0}};

	if (descriptors && descriptors->count > 0) {
		size_t size = descriptors->count * sizeof(int);

		control.header.cmsg_len = CMSG_LEN(size);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), descriptors->numbers, size);
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(size);
	}
	while (sendmsg(socket, &message, flags | MSG_NOSIGNAL) < 0) {
		if (errno != EINTR)
			return errno == ECONNRESET ? -EPIPE : -errno;
	}
	return 0;
}

int message_send(int socket, struct iovec *parts, size_t part_count,
		 const struct descriptors *descriptors)
{
	return send_with_flags(socket, parts, part_count, descriptors, 0);
}

int message_try_send(int socket, struct iovec *parts, size_t part_count,
		     const struct descriptors *descriptors)
{
	return send_with_flags(socket, parts, part_count, descriptors, MSG_DONTWAIT);
}

void incoming_message_prepare(struct incoming_message *message, int socket, struct iovec *parts,
			      size_t part_count)
{
	message->socket = socket;
	message->flags = MSG_CMSG_CLOEXEC;
	message->header = (struct msghdr){
		.msg_iov = parts,
		.msg_iovlen = part_count,
		.msg_control = &message->control,
		.msg_controllen = sizeof(message->control),
	};
}

/* A peer that ended with a message unread gives ECONNRESET before its last words. */
static bool should_receive_again(long result)
{
	return result == -EINTR || result == -ECONNRESET;
}

void incoming_message_receive(struct incoming_message *message)
{
	do
		message->result = bare_call(SYS_recvmsg, message->socket, (long)&message->header,
					    message->flags, 0);
	while (should_receive_again(message->result));
}

ssize_t incoming_message_open(struct incoming_message *message, struct descriptors *descriptors)
{
	ssize_t length = TRY(message->result);
	struct cmsghdr *header = CMSG_FIRSTHDR(&message->header);

	if (descriptors && header && header->cmsg_type == SCM_RIGHTS) {
		descriptors->count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(descriptors->numbers, CMSG_DATA(header), descriptors->count * sizeof(int));
	}
	if (message->header.msg_flags & MSG_TRUNC)
		return -EMSGSIZE;
	return length > 0 ? length : -EPIPE;
}

ssize_t message_receive(int socket, struct iovec *parts, size_t part_count,
			struct descriptors *descriptors, int flags)
{
	struct incoming_message message;

	incoming_message_prepare(&message, socket, parts, part_count);
	if (!descriptors)
		message.header.msg_controllen = 0;
	do
		message.result =
			host_result(recvmsg(socket, &message.header, message.flags | flags));
	while (should_receive_again(message.result));
	return incoming_message_open(&message, descriptors);
}
