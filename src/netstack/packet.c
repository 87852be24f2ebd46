#include "netstack/packet.h"

#include "base/heap.h"
#include "netstack/checksum.h"
#include "netstack/netstack.h"

struct packet *packet_create(struct netstack *stack, struct slice payload)
{
	struct packet *packet = heap_alloc_uninitialized(sizeof(*packet));

	if (!packet) {
		slice_cleanup(&payload);
		stack->counters.ip.out_discards++;
		return NULL;
	}
	memset(packet, 0, offsetof(struct packet, room));
	packet->payload = payload;
	packet->head = packet->room + sizeof(packet->room);
	return packet;
}

void packet_free(struct packet *packet)
{
	slice_cleanup(&packet->payload);
	heap_free(packet);
}

void packet_finish_checksum(struct packet *packet)
{
	uint8_t *start = TAKE(packet->checksum_start);
	struct reader summed = packet_reader(packet);

	if (!start)
		return;
	reader_pull(&summed, start - packet->head);
	/* To UDP, zero means that there is no checksum (RFC 768). */
	uint16_t checksum = checksum_finish(checksum_add_reader(0, &summed)) ?: UINT16_MAX;
	memcpy(start + packet->checksum_offset, &checksum, sizeof(checksum));
}
