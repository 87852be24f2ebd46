/* A packet on its way out: a payload, and headers that each layer pushes in front of it. */
#pragma once

#include "base/list.h"
#include "netstack/reader.h"

/* Ethernet, IPv6 and TCP with all its options. */
#define PACKET_HEADER_ROOM 128

struct netstack;

struct packet {
	struct list link;
	struct slice payload;
	uint8_t *head; /* in `room`, at whose end the headers stop */
	/*
	 * Set while the transport's checksum holds only the sum of the pseudo-header: where the
	 * summed bytes start, and how far into them the field is.
	 */
	uint8_t *checksum_start;
	uint16_t checksum_offset;
	/* If not 0, the link cuts the payload into TCP segments of this size. */
	uint16_t segment_size;
	uint8_t room[PACKET_HEADER_ROOM];
};

/* Takes over the reference of `payload`, also when it returns NULL for want of memory. */
struct packet *packet_create(struct netstack *stack, struct slice payload);
void packet_free(struct packet *packet);
DEFINE_AUTO(packet, struct packet *, packet_free);

/* Completes the transport's checksum, if that is still to do. */
void packet_finish_checksum(struct packet *packet);

static inline void *packet_push(struct packet *packet, size_t length)
{
	ASSERT(length <= (size_t)(packet->head - packet->room));
	packet->head -= length;
	return packet->head;
}

#define PUSH(packet, type) ((type *)packet_push(packet, sizeof(type)))

static inline size_t packet_head_length(const struct packet *packet)
{
	return packet->room + sizeof(packet->room) - packet->head;
}

static inline size_t packet_length(const struct packet *packet)
{
	return packet_head_length(packet) + packet->payload.length;
}

static inline struct reader packet_reader(const struct packet *packet)
{
	return (struct reader){packet->head, packet_head_length(packet), packet->payload};
}
