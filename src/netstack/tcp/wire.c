/* Between struct tcp_message and the bytes of a segment (RFC 9293 3.1 and 3.2). */
#include "netstack/tcp/internal.h"

#define MAX_OPTION_BYTES 40

enum option_kind {
	OPTION_END = 0,
	OPTION_NOP = 1,
	OPTION_MSS = 2,
	OPTION_SCALE = 3,
	OPTION_SACK_PERMITTED = 4,
	OPTION_SACK = 5,
	OPTION_TIMESTAMP = 8,
};

/* The kind and the length. */
#define OPTION_PREFIX_BYTES 2

struct PACKED wire_pair {
	uint32_t first, second;
};

/* An option of the wrong length is skipped like an unknown one. */
static void parse_option(uint8_t kind, struct reader *value, struct tcp_message *message)
{
	size_t length = reader_left(value);
	const struct wire_u16 *mss;
	const struct wire_pair *pair;
	const uint8_t *scale;

	if (kind == OPTION_MSS && length == sizeof(*mss) && (mss = READ(value, struct wire_u16))) {
		message->mss = be16toh(mss->value);
	} else if (kind == OPTION_SCALE && length == 1 && (scale = READ(value, uint8_t))) {
		message->has_scale = true;
		message->scale = MIN(*scale, MAX_WINDOW_SCALE);
	} else if (kind == OPTION_SACK_PERMITTED && length == 0) {
		message->sack_permitted = true;
	} else if (kind == OPTION_TIMESTAMP && length == sizeof(*pair) &&
		   (pair = READ(value, struct wire_pair))) {
		message->has_timestamp = true;
		message->timestamp = be32toh(pair->first);
		message->echoed_timestamp = be32toh(pair->second);
	} else if (kind == OPTION_SACK && length % sizeof(*pair) == 0) {
		while (message->sack_count < MAX_SACK_BLOCKS &&
		       (pair = READ(value, struct wire_pair)))
			message->sacks[message->sack_count++] =
				(struct sack_block){be32toh(pair->first), be32toh(pair->second)};
	}
}

static bool parse_options(struct reader *options, struct tcp_message *message)
{
	for (const uint8_t *kind; (kind = READ(options, uint8_t)) && *kind != OPTION_END;) {
		struct reader value;

		if (*kind == OPTION_NOP)
			continue;
		const uint8_t *length = READ(options, uint8_t);
		if (!length || *length < OPTION_PREFIX_BYTES ||
		    !reader_split(options, *length - OPTION_PREFIX_BYTES, &value))
			return false;
		parse_option(*kind, &value, message);
	}
	return true;
}

bool tcp_parse(struct arrival *arrival, struct tcp_message *message)
{
	const struct tcp_header *header = READ(&arrival->data, struct tcp_header);
	struct reader options;

	if (!header)
		return false;
	size_t header_length = (header->words >> 4) * sizeof(uint32_t);
	if (header_length < sizeof(*header) ||
	    !reader_split(&arrival->data, header_length - sizeof(*header), &options))
		return false;
	*message = (struct tcp_message){
		.local = {arrival->destination, be16toh(header->ports.destination)},
		.remote = {arrival->source, be16toh(header->ports.source)},
		.sequence = be32toh(header->sequence),
		.ack = be32toh(header->ack),
		.flags = header->flags,
		.window = be16toh(header->window),
		.urgent = be16toh(header->urgent),
		.data = arrival->data.body,
	};
	return parse_options(&options, message);
}

/* Each option is padded in front to whole words. */
static void push_option(struct packet *packet, uint8_t kind, const void *value, size_t size)
{
	size_t length = OPTION_PREFIX_BYTES + size;
	size_t padding = ALIGN_UP(length, sizeof(uint32_t)) - length;
	uint8_t *option = packet_push(packet, padding + length);

	memset(option, OPTION_NOP, padding);
	option[padding] = kind;
	option[padding + 1] = length;
	if (size > 0)
		memcpy(option + padding + OPTION_PREFIX_BYTES, value, size);
}

static void push_options(struct packet *packet, const struct tcp_message *message)
{
	if (message->sack_count) {
		struct wire_pair blocks[MAX_SACK_BLOCKS];

		for (size_t i = 0; i < message->sack_count; i++)
			blocks[i] = (struct wire_pair){htobe32(message->sacks[i].start),
						       htobe32(message->sacks[i].end)};
		push_option(packet, OPTION_SACK, blocks, message->sack_count * sizeof(blocks[0]));
	}
	if (message->has_timestamp) {
		struct wire_pair times = {htobe32(message->timestamp),
					  htobe32(message->echoed_timestamp)};

		push_option(packet, OPTION_TIMESTAMP, &times, sizeof(times));
	}
	if (message->has_scale)
		push_option(packet, OPTION_SCALE, &message->scale, sizeof(message->scale));
	if (message->sack_permitted)
		push_option(packet, OPTION_SACK_PERMITTED, NULL, 0);
	if (message->mss) {
		uint16_t mss = htobe16(message->mss);

		push_option(packet, OPTION_MSS, &mss, sizeof(mss));
	}
	ASSERT(packet_head_length(packet) <= MAX_OPTION_BYTES);
}

/* A segment that cannot be sent is as good as lost, and is recovered in the same way. */
void tcp_emit(const struct flow *flow, const struct tcp_message *message)
{
	struct netstack *stack = flow->interface->stack;
	struct packet *packet =
		packet_create(stack, slice_share(&message->data, 0, message->data.length));

	if (!packet)
		return;
	push_options(packet, message);
	struct tcp_header *header = PUSH(packet, struct tcp_header);
	*header = (struct tcp_header){
		.ports = {htobe16(message->local.port), htobe16(message->remote.port)},
		.sequence = htobe32(message->sequence),
		.ack = htobe32(message->ack),
		.words = packet_head_length(packet) / sizeof(uint32_t) << 4,
		.flags = message->flags,
		.window = htobe16(message->window),
		.urgent = htobe16(message->urgent),
	};
	packet->segment_size = message->segment_size;
	ip_prepare_checksum(flow, packet, offsetof(struct tcp_header, checksum));
	stack->counters.tcp.out_segments++;
	stack->counters.tcp.out_resets += !!(message->flags & FLAG_RST);
	ip_output(flow, packet);
}

/* RFC 9293 3.10.7.1 */
void tcp_refuse(const struct arrival *arrival, const struct tcp_message *message)
{
	struct tcp_message reset = {.local = message->local, .remote = message->remote};
	struct flow flow;

	if ((message->flags & FLAG_RST) || arrival_may_be_shared(arrival, message->remote.port) ||
	    arrival_reply_flow(arrival, &flow) < 0)
		return;
	if (message->flags & FLAG_ACK) {
		reset.flags = FLAG_RST;
		reset.sequence = message->ack;
	} else {
		reset.flags = FLAG_RST | FLAG_ACK;
		reset.ack = message->sequence + message->data.length +
			    !!(message->flags & FLAG_SYN) + !!(message->flags & FLAG_FIN);
	}
	tcp_emit(&flow, &reset);
}

uint32_t tcp_timestamp(const struct tcp *tcp)
{
	return tcp_now(tcp) / MILLISECOND + tcp->live.timestamp_offset;
}
