/*
 * Frames move in batches, one host call for each. A virtio-net header in front of a frame asks the
 * host to finish its checksum and to cut it into segments. Between veths neither is ever done, so
 * TCP crosses in pieces of 64 KiB, both ways.
 */
#include "runtime/packet_link.h"

#include <linux/virtio_net.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/heap.h"
#include "base/loop.h"
#include "netstack/wire.h"

/* Linux 6.2. */
#ifndef VIRTIO_NET_HDR_GSO_UDP_L4
#define VIRTIO_NET_HDR_GSO_UDP_L4 5
#endif

#define RECEIVE_BATCH 16
#define MAX_FRAME_BYTES (sizeof(struct ethernet_header) + sizeof(struct ipv6_header) + IP_MAX_BYTES)

struct incoming {
	struct virtio_net_hdr offload;
	uint8_t frame[MAX_FRAME_BYTES];
};

struct outgoing {
	struct virtio_net_hdr offload;
	struct iovec parts[3];
};

struct packet_link {
	struct interface interface;
	struct host_watch watch;
	struct incoming *incoming; /* RECEIVE_BATCH of them; only what is used takes memory */
};

static struct virtio_net_hdr describe_offload(const struct packet *frame)
{
	const struct ethernet_header *ethernet = (const void *)frame->head;
	struct virtio_net_hdr offload = {.hdr_len = packet_head_length(frame)};

	if (frame->checksum_start) {
		offload.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM;
		offload.csum_start = frame->checksum_start - frame->head;
		offload.csum_offset = frame->checksum_offset;
	}
	if (frame->segment_size) {
		offload.gso_type = be16toh(ethernet->type) == ETHERTYPE_FOR_IPV4
					   ? VIRTIO_NET_HDR_GSO_TCPV4
					   : VIRTIO_NET_HDR_GSO_TCPV6;
		offload.gso_size = frame->segment_size;
	}
	return offload;
}

static size_t transmit(struct interface *interface, struct packet *const *frames, size_t count)
{
	struct packet_link *link = CONTAINER_OF(interface, struct packet_link, interface);
	struct outgoing outgoing[LINK_BATCH];
	struct mmsghdr messages[LINK_BATCH];
	size_t sent = 0;

	for (size_t i = 0; i < count; i++) {
		outgoing[i] = (struct outgoing){
			.offload = describe_offload(frames[i]),
			.parts = {{&outgoing[i].offload, sizeof(outgoing[i].offload)},
				  {frames[i]->head, packet_head_length(frames[i])},
				  {frames[i]->payload.data, frames[i]->payload.length}},
		};
		messages[i] =
			(struct mmsghdr){.msg_hdr = {.msg_iov = outgoing[i].parts,
						     .msg_iovlen = ARRAY_SIZE(outgoing[i].parts)}};
	}
	/* A frame that the host refuses is lost, as on any link, and the rest go on. */
	for (size_t next = 0; next < count;) {
		int taken = sendmmsg(link->watch.fd, messages + next, count - next, MSG_DONTWAIT);

		sent += MAX(taken, 0);
		next += MAX(taken, 1);
	}
	return sent;
}

static void deliver(struct packet_link *link, const struct incoming *incoming,
		    const struct mmsghdr *message)
{
	const struct virtio_net_hdr *offload = &incoming->offload;
	bool joined_udp = offload->gso_type == VIRTIO_NET_HDR_GSO_UDP_L4;
	struct frame frame = {
		.bytes = incoming->frame,
		.length = message->msg_len - sizeof(*offload),
		.checksum_trusted = offload->flags &
				    (VIRTIO_NET_HDR_F_NEEDS_CSUM | VIRTIO_NET_HDR_F_DATA_VALID),
		.datagram_size = joined_udp ? offload->gso_size : 0,
	};

	if (message->msg_len < sizeof(*offload) || (message->msg_hdr.msg_flags & MSG_TRUNC))
		link->interface.received.errors++;
	else
		interface_receive(&link->interface, &frame);
}

/* One batch at a time, so that a flood cannot keep the worker from the guests. */
static void receive(struct host_watch *watch, unsigned events)
{
	struct packet_link *link = CONTAINER_OF(watch, struct packet_link, watch);
	struct iovec buffers[RECEIVE_BATCH];
	struct mmsghdr messages[RECEIVE_BATCH];

	for (size_t i = 0; i < RECEIVE_BATCH; i++) {
		buffers[i] = (struct iovec){&link->incoming[i], sizeof(link->incoming[i])};
		messages[i] =
			(struct mmsghdr){.msg_hdr = {.msg_iov = &buffers[i], .msg_iovlen = 1}};
	}
	int count = recvmmsg(watch->fd, messages, RECEIVE_BATCH, MSG_DONTWAIT, NULL);

	NETSTACK_CALL(link->interface.stack);
	for (int i = 0; i < count; i++)
		deliver(link, &link->incoming[i], &messages[i]);
}

int packet_link_create(struct netstack *stack, const struct netns_link *source,
		       struct packet_link **created)
{
	AUTO(heap) struct packet_link *link = NEW(struct packet_link);
	AUTO(heap)
	struct incoming *incoming = heap_alloc_uninitialized(RECEIVE_BATCH * sizeof(*incoming));

	if (!link || !incoming)
		return -ENOMEM;
	link->watch = (struct host_watch){.fd = source->socket, .ready = receive};
	TRY(loop_watch(&link->watch, EPOLLIN));
	link->incoming = TAKE(incoming);
	link->interface = source->interface;
	link->interface.offloads = true;
	link->interface.transmit = transmit;
	interface_attach(stack, &link->interface);
	*created = TAKE(link);
	return 0;
}

struct interface *packet_link_interface(struct packet_link *link)
{
	return &link->interface;
}

void packet_link_destroy(struct packet_link *link)
{
	loop_unwatch(&link->watch);
	heap_free(link->incoming);
	heap_free(link);
}
