#include "egress/protocol.h"

#include <sys/socket.h>

#include "base/host_fd.h"

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

bool egress_request_is_valid(const struct egress_message *message)
{
	if (message->port > UINT16_MAX || message->record_type > UINT16_MAX ||
	    !memchr(message->name, '\0', sizeof(message->name)))
		return false;
	if (message->kind == EGRESS_CONNECT)
		return !(message->id & EGRESS_INBOUND_ID);
	return message->kind >= EGRESS_RESOLVE && message->kind <= EGRESS_DATAGRAM;
}

int egress_send(int channel, const struct egress_message *message, int stream)
{
	struct iovec part = {(void *)message, sizeof(*message)};
	struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
	union control control = {.bytes = {0}};

	if (stream >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(stream));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &stream, sizeof(stream));
		header.msg_control = &control;
		header.msg_controllen = sizeof(control);
	}
	return sendmsg(channel, &header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int egress_receive(int channel, struct egress_message *message, int *stream)
{
	struct iovec part = {message, sizeof(*message)};
	union control control;
	struct msghdr header = {
		.msg_iov = &part,
		.msg_iovlen = 1,
		.msg_control = stream ? &control : NULL,
		.msg_controllen = stream ? CMSG_LEN(sizeof(*stream)) : 0,
	};
	ssize_t length = recvmsg(channel, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (length <= 0)
		return length < 0 && errno == EAGAIN ? -EAGAIN : -EPIPE;
	if (stream) {
		*stream = -1;
		if (CMSG_FIRSTHDR(&header) && control.header.cmsg_type == SCM_RIGHTS)
			memcpy(stream, CMSG_DATA(&control.header), sizeof(*stream));
	}
	return length == sizeof(*message) && !(header.msg_flags & MSG_TRUNC) ? 0 : -EPROTO;
}
