#include "boot/network/dns_front.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/heap.h"
#include "base/host_fd.h"
#include "base/loop.h"
#include "base/message.h"
#include "egress/dns_relay/relay.h"
#include "netstack/datagram.h"
#include "netstack/tcp/tcp.h"

/* Further ones wait in the backlog. */
#define MAX_CLIENTS 64
#define CLIENT_SEND_BUFFER (256 * KIB)

struct client {
	struct tcp *tcp; /* NULL if the place is free */
	size_t unanswered;
};

struct dns_front {
	struct host_watch channel;
	struct timer wake; /* since a notification may not call the stack */
	struct datagram_socket *udp;
	struct tcp *listener;
	struct client clients[MAX_CLIENTS];
	struct dns_relay_message message;
};

static ssize_t copy_into_stack(void *cursor, void *bytes, size_t length)
{
	memcpy(bytes, *(uint8_t **)cursor, length);
	*(uint8_t **)cursor += length;
	return (ssize_t)length;
}

static ssize_t copy_from_stack(void *cursor, void *bytes, size_t length)
{
	memcpy(*(uint8_t **)cursor, bytes, length);
	*(uint8_t **)cursor += length;
	return (ssize_t)length;
}

static void notify(struct net_socket *socket, unsigned events)
{
	struct dns_front *front = socket->owner;

	timer_start(loop_timers(), &front->wake, socket->stack->now);
}

static void adopt(struct dns_front *front, struct net_socket *socket)
{
	socket->options.internal = true;
	socket->notify = notify;
	socket->owner = front;
}

static void dismiss(struct client *client)
{
	tcp_close(client->tcp, false);
	*client = (struct client){0};
}

/* Sends what is in front->message.bytes. False if the relay has too much to do. */
static bool ask(struct dns_front *front, const struct endpoint *asker, bool over_tcp, size_t length)
{
	struct iovec whole = {&front->message, DNS_RELAY_HEADER_BYTES + length};

	front->message.asker = *asker;
	front->message.over_tcp = over_tcp;
	return message_try_send(front->channel.fd, &whole, 1, NULL) == 0;
}

static ssize_t read_client(struct dns_front *front, struct client *client, size_t length, bool peek)
{
	uint8_t *cursor = front->message.bytes;
	struct tcp_read request = {
		.length = length, .peek = peek, .copier = {copy_from_stack, &cursor}};

	return tcp_read(client->tcp, &request);
}

static void serve_client(struct dns_front *front, struct client *client)
{
	const struct net_socket *socket = &client->tcp->socket;

	while (read_client(front, client, DNS_LENGTH_BYTES, true) == DNS_LENGTH_BYTES) {
		size_t length = dns_framed_length(front->message.bytes);

		if (tcp_readable_bytes(client->tcp) < length)
			break;
		read_client(front, client, length, false);
		if (!ask(front, &socket->remote, true, length)) {
			dismiss(client);
			return;
		}
		client->unanswered++;
	}
	if (socket->read_shut && client->unanswered == 0)
		dismiss(client);
}

static void serve(struct timer *timer)
{
	struct dns_front *front = CONTAINER_OF(timer, struct dns_front, wake);
	NETSTACK_CALL(front->udp->socket.stack);

	for (struct datagram *question; (question = datagram_first(&front->udp->received));) {
		if (question->data.length > 0) {
			memcpy(front->message.bytes, question->data.data, question->data.length);
			ask(front, &question->peer, false, question->data.length);
		}
		datagram_discard(front->udp, question);
	}
	for (struct client *client = front->clients; client < front->clients + MAX_CLIENTS;
	     client++) {
		if (client->tcp)
			serve_client(front, client);
		while (!client->tcp && tcp_accept(front->listener, &client->tcp) == 0) {
			adopt(front, &client->tcp->socket);
			serve_client(front, client);
		}
	}
}

static void answer_client(struct dns_front *front, size_t length, struct copier bytes)
{
	for (struct client *client = front->clients; client < front->clients + MAX_CLIENTS;
	     client++) {
		if (!client->unanswered ||
		    !endpoint_equal(&client->tcp->socket.remote, &front->message.asker))
			continue;
		client->unanswered--;
		notify(&client->tcp->socket, 0);
		if (length == 0 ||
		    tcp_write(client->tcp, &(struct tcp_write){length, .copier = bytes}) <
			    (ssize_t)length)
			dismiss(client);
		return;
	}
}

static void take_answer(struct host_watch *watch, unsigned events)
{
	struct dns_front *front = CONTAINER_OF(watch, struct dns_front, channel);
	struct iovec whole = {&front->message, sizeof(front->message)};
	ssize_t received = host_result(recvmsg(
		watch->fd, &(struct msghdr){.msg_iov = &whole, .msg_iovlen = 1}, MSG_DONTWAIT));
	uint8_t *cursor = front->message.bytes;
	struct copier bytes = {copy_into_stack, &cursor};

	if (received == -EAGAIN)
		return;
	if (received < (ssize_t)DNS_RELAY_HEADER_BYTES) {
		log_message("the DNS relay has ended, so 127.0.0.11 no longer answers");
		loop_unwatch(watch);
		return;
	}
	size_t length = received - DNS_RELAY_HEADER_BYTES;
	if (front->message.over_tcp)
		answer_client(front, length, bytes);
	else if (length > 0)
		datagram_send(front->udp, &(struct datagram_request){.to = &front->message.asker,
								     .length = length,
								     .copier = bytes});
}

static int open_sockets(struct dns_front *front, struct netstack *stack)
{
	struct endpoint server = {DNS_RELAY_ADDRESS, DNS_RELAY_PORT};

	front->udp = datagram_create(stack, DATAGRAM_UDP, false);
	front->listener = tcp_create(stack, false);
	if (!front->udp || !front->listener)
		return -ENOMEM;
	adopt(front, &front->udp->socket);
	adopt(front, &front->listener->socket);
	front->listener->socket.options.send_buffer = CLIENT_SEND_BUFFER;
	TRY(net_socket_bind(&front->udp->socket, server));
	TRY(net_socket_bind(&front->listener->socket, server));
	return tcp_listen(front->listener, MAX_CLIENTS);
}

DEFINE_AUTO(dns_front, struct dns_front *, dns_front_destroy);

int dns_front_create(struct netstack *stack, int channel, struct dns_front **created)
{
	AUTO(dns_front) struct dns_front *front = NEW(struct dns_front);

	if (!front)
		return -ENOMEM;
	front->channel = (struct host_watch){.fd = channel, .ready = take_answer};
	front->wake.fire = serve;
	TRY(open_sockets(front, stack));
	TRY(loop_watch(&front->channel, EPOLLIN));
	stack->shared_peer_port = DNS_RELAY_PORT;
	*created = TAKE(front);
	return 0;
}

void dns_front_destroy(struct dns_front *front)
{
	loop_unwatch(&front->channel);
	for (size_t i = 0; i < MAX_CLIENTS; i++) {
		if (front->clients[i].tcp)
			dismiss(&front->clients[i]);
	}
	if (front->listener)
		tcp_close(front->listener, true);
	if (front->udp)
		datagram_close(front->udp);
	timer_cancel(&front->wake);
	heap_free(front);
}
