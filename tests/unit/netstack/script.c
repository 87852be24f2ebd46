#include "script.h"

#include <stdio.h>

#include "base/heap.h"
#include "base/text.h"

#define ETHERNET_BYTES 14
#define FIRST_PEER_PORT 40000

struct script script;
static char sent_text[8192];
static struct bytes pending_reply;

void append(struct bytes *bytes, const void *data, size_t length)
{
	ASSERT(bytes->length + length <= sizeof(bytes->data));
	memcpy(bytes->data + bytes->length, data, length);
	bytes->length += length;
}

void append_number(struct bytes *bytes, uint32_t value, size_t size)
{
	while (size-- > 0)
		append(bytes, &(uint8_t){value >> 8 * size}, 1);
}

static uint32_t number_at(const uint8_t *bytes, size_t size)
{
	uint32_t value = 0;

	for (size_t i = 0; i < size; i++)
		value = value << 8 | bytes[i];
	return value;
}

static uint16_t sum_of(uint32_t sum, const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		sum += i % 2 ? bytes[i] : bytes[i] << 8;
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

static void append_address(struct bytes *bytes, const struct ip_address *given, uint8_t host,
			   bool v6)
{
	struct ip_address address = given ? *given : host_address(host, v6);

	append(bytes, address.bytes + (v6 ? 0 : 12), v6 ? 16 : 4);
}

static void append_addresses(struct bytes *bytes, struct envelope envelope)
{
	append_address(bytes, envelope.source, THEM, envelope.v6);
	append_address(bytes, envelope.destination, US, envelope.v6);
}

static uint16_t transport_sum(uint8_t protocol, const uint8_t *addresses, bool v6,
			      const uint8_t *message, size_t length)
{
	uint16_t pseudo = sum_of(protocol + length, addresses, v6 ? 32 : 8);

	return sum_of(protocol == PROTOCOL_ICMP ? 0 : pseudo, message, length);
}

static void store_checksum(uint8_t *field, uint16_t sum)
{
	field[0] = ~sum >> 8;
	field[1] = ~sum;
}

void seal(struct bytes *message, size_t offset, struct envelope envelope)
{
	struct bytes addresses = {0};

	append_addresses(&addresses, envelope);
	store_checksum(message->data + offset,
		       transport_sum(envelope.protocol, addresses.data, envelope.v6, message->data,
				     message->length));
}

static struct bytes begin_frame(uint16_t type)
{
	struct bytes frame = {0};

	append(&frame, host_mac(US).bytes, MAC_BYTES);
	append(&frame, host_mac(THEM).bytes, MAC_BYTES);
	append_number(&frame, type, 2);
	return frame;
}

struct bytes build_frame(struct envelope envelope, const uint8_t *payload, size_t length)
{
	struct bytes frame = begin_frame(envelope.v6 ? ETHERTYPE_FOR_IPV6 : ETHERTYPE_FOR_IPV4);
	bool is_fragment = envelope.offset || envelope.more;
	uint8_t hop_limit = envelope.hop_limit ?: UINT8_MAX;

	if (envelope.v6) {
		append_number(&frame, 6U << 28, 4);
		append_number(&frame, length + (is_fragment ? 8 : 0), 2);
		append_number(&frame, is_fragment ? PROTOCOL_FRAGMENT : envelope.protocol, 1);
		append_number(&frame, hop_limit, 1);
		append_addresses(&frame, envelope);
		if (is_fragment) {
			append_number(&frame,
				      envelope.protocol << 24 | envelope.offset | envelope.more, 4);
			append_number(&frame, envelope.id, 4);
		}
	} else {
		append_number(&frame, 0x45000000 | (20 + length), 4);
		append_number(&frame, envelope.id, 2);
		append_number(&frame, envelope.more << 13 | envelope.offset / 8, 2);
		append_number(&frame, (uint32_t)hop_limit << 24 | envelope.protocol << 16, 4);
		append_addresses(&frame, envelope);
		store_checksum(frame.data + ETHERNET_BYTES + 10,
			       sum_of(0, frame.data + ETHERNET_BYTES, 20));
	}
	append(&frame, payload, length);
	return frame;
}

struct bytes build_arp(uint16_t operation, uint8_t sender, uint8_t target)
{
	struct bytes frame = begin_frame(ETHERTYPE_FOR_ARP);

	append_number(&frame, 0x00010800, 4);
	append_number(&frame, 0x06040000 | operation, 4);
	append(&frame, host_mac(sender).bytes, MAC_BYTES);
	append_address(&frame, NULL, sender, false);
	append(&frame, host_mac(target).bytes, MAC_BYTES);
	append_address(&frame, NULL, target, false);
	return frame;
}

static void append_options(struct bytes *message, const struct segment *segment)
{
	size_t blocks = 0;

	if (segment->mss)
		append_number(message, 0x02040000 | segment->mss, 4);
	if (segment->scale)
		append_number(message, 0x01030300 | segment->scale, 4);
	if (segment->sack_permitted)
		append_number(message, 0x01010402, 4);
	if (segment->timestamp) {
		append_number(message, 0x0101080a, 4);
		append_number(message, segment->timestamp, 4);
		append_number(message, segment->echo, 4);
	}
	while (blocks < ARRAY_SIZE(segment->sacks) && segment->sacks[blocks][1])
		blocks++;
	if (blocks > 0)
		append_number(message, 0x01010502 + 8 * blocks, 4);
	for (size_t i = 0; i < 2 * blocks; i++)
		append_number(message, script.our_initial + segment->sacks[i / 2][i % 2], 4);
}

struct bytes build_segment(struct segment segment)
{
	struct envelope envelope = {script.v6, PROTOCOL_TCP};
	struct bytes message = {0};

	append_number(&message, script.peer_port, 2);
	append_number(&message, script.our_port, 2);
	append_number(&message, PEER_INITIAL + segment.seq, 4);
	append_number(&message, script.our_initial + segment.ack, 4);
	append_number(&message, segment.flags, 2);
	append_number(&message, segment.window ? MAX(segment.window, 0) : UINT16_MAX, 2);
	append_number(&message, 0, 4);
	append_options(&message, &segment);
	message.data[12] = message.length / 4 << 4;
	for (size_t i = 0; i < segment.length; i++)
		append_number(&message, stream_byte(segment.seq - 1 + i), 1);
	seal(&message, 16, envelope);
	return build_frame(envelope, message.data, message.length);
}

/* From a block of just its size, so that ASan sees a read beyond the end. */
static void deliver(const struct bytes *frame)
{
	AUTO(heap) void *exact = heap_alloc_uninitialized(frame->length);

	memcpy(exact, frame->data, frame->length);
	interface_receive(&script.host.link, &(struct frame){exact, frame->length});
}

static void answer_query(void)
{
	struct bytes reply = pending_reply;

	pending_reply.length = 0;
	if (reply.length > 0)
		deliver(&reply);
}

void inject(const struct bytes *frame)
{
	deliver(frame);
	answer_query();
}

void inject_ip(struct envelope envelope, const struct bytes *payload)
{
	struct bytes frame = build_frame(envelope, payload->data, payload->length);

	inject(&frame);
}

static struct bytes build_icmp(struct envelope envelope, uint8_t type, uint8_t code, uint32_t rest,
			       const struct bytes *body)
{
	struct bytes message = {0};

	envelope.protocol = envelope.v6 ? PROTOCOL_ICMPV6 : PROTOCOL_ICMP;
	append_number(&message, (uint32_t)type << 24 | code << 16, 4);
	append_number(&message, rest, 4);
	append(&message, body->data, MIN(body->length, LINK_MTU - 48));
	seal(&message, 2, envelope);
	return build_frame(envelope, message.data, message.length);
}

void inject_icmp(struct envelope envelope, uint8_t type, uint8_t code, uint32_t rest,
		 const struct bytes *body)
{
	struct bytes frame = build_icmp(envelope, type, code, rest, body);

	inject(&frame);
}

void inject_segment(struct segment segment)
{
	struct bytes frame = build_segment(segment);

	inject(&frame);
}

static void read_options(const uint8_t *option, const uint8_t *end, struct segment *segment)
{
	for (; option < end; option += *option == 1 ? 1 : option[1]) {
		if (*option == 2)
			segment->mss = number_at(option + 2, 2);
		if (*option == 3)
			segment->scale = option[2];
		segment->sack_permitted |= *option == 4;
		for (int i = 0; *option == 5 && i < MIN(option[1] / 4, 6); i++)
			segment->sacks[i / 2][i % 2] =
				number_at(option + 2 + 4L * i, 4) - PEER_INITIAL;
		if (*option == 8) {
			segment->timestamp = number_at(option + 2, 4);
			segment->echo = number_at(option + 6, 4);
		}
	}
}

static void describe_segment(struct text *out, const uint8_t *message, size_t length)
{
	size_t header_length = message[12] / 16 * 4UL;
	struct segment *segment = &script.last;

	if (message[13] & FLAG_SYN) {
		script.our_initial = number_at(message + 4, 4);
		script.our_port = number_at(message, 2);
	}
	*segment = (struct segment){
		.flags = message[13],
		.seq = number_at(message + 4, 4) - script.our_initial,
		.ack = number_at(message + 8, 4) - PEER_INITIAL,
		.length = length - header_length,
		.window = (int)number_at(message + 14, 2),
	};
	read_options(message + 20, message + header_length, segment);
	for (size_t i = 0; i < segment->length; i++)
		ASSERT(message[header_length + i] == stream_byte(segment->seq - 1 + i));

	for (const char *letter = "FSRP.U"; *letter; letter++) {
		if (segment->flags >> (strlen("FSRP.U") - strlen(letter)) & 1)
			text_append(out, letter, 1);
	}
	text_printf(out, " %d", (int)segment->seq);
	if (segment->length > 0)
		text_printf(out, ":%zu", segment->seq + segment->length);
	if (segment->flags & FLAG_ACK)
		text_printf(out, " ack %u", segment->ack);
	for (size_t i = 0; i < ARRAY_SIZE(segment->sacks) && segment->sacks[i][1]; i++)
		text_printf(out, " sack %u:%u", segment->sacks[i][0], segment->sacks[i][1]);
}

static void describe_icmp(struct text *out, const uint8_t *message, size_t length)
{
	struct bytes body = {0};

	if (message[0] != ICMPV6_SOLICITATION || !script.answers_queries) {
		text_printf(out, "icmp %u/%u of %zu", message[0], message[1], length);
		return;
	}
	append(&body, message + 8, sizeof(struct ip_address));
	append_number(&body, 0x0201, 2);
	append(&body, host_mac(THEM).bytes, MAC_BYTES);
	pending_reply =
		build_icmp((struct envelope){true}, ICMPV6_ADVERTISEMENT, 0, 3U << 29, &body);
}

static void describe_ip(struct text *out, const uint8_t *packet, size_t length)
{
	bool v6 = packet[0] >> 4 == 6;
	size_t header_length = v6 ? 40 : 20;
	uint8_t protocol = packet[v6 ? 6 : 9];
	const uint8_t *message = packet + header_length;
	uint32_t fragment = v6 ? 0 : number_at(packet + 6, 2) & ~IPV4_DONT_FRAGMENT;

	ASSERT(v6 ? number_at(packet + 4, 2) == length - header_length
		  : number_at(packet + 2, 2) == length && sum_of(0, packet, 20) == UINT16_MAX);
	length -= header_length;
	if (protocol == PROTOCOL_FRAGMENT) {
		text_printf(out, "fragment %u+%zu%s", number_at(message + 2, 2) & ~7U, length - 8,
			    message[3] & 1 ? "..." : "");
		return;
	}
	if (fragment) {
		text_printf(out, "fragment %u+%zu%s", (fragment & IPV4_OFFSET_MASK) * 8, length,
			    fragment & IPV4_MORE_FRAGMENTS ? "..." : "");
		return;
	}
	ASSERT(transport_sum(protocol, packet + (v6 ? 8 : 12), v6, message, length) == UINT16_MAX);
	if (protocol == PROTOCOL_TCP)
		describe_segment(out, message, length);
	else if (protocol == PROTOCOL_UDP)
		text_printf(out, "udp of %zu", length - 8);
	else
		describe_icmp(out, message, length);
}

static void describe_arp(struct text *out, const uint8_t *message)
{
	bool asks = message[7] == ARP_REQUEST;

	if (asks && script.answers_queries)
		pending_reply = build_arp(ARP_REPLY, message[27], US);
	else
		text_printf(out, "arp %s %u", asks ? "who-has" : "reply to", message[27]);
}

static void note_frame(struct host *host, uint8_t *frame, size_t length, size_t segment_size)
{
	AUTO(text) struct text line = {0};
	size_t used = strlen(sent_text);

	ASSERT(length <= ETHERNET_BYTES + LINK_MTU);
	if (number_at(frame + 12, 2) == ETHERTYPE_FOR_ARP)
		describe_arp(&line, frame + ETHERNET_BYTES);
	else
		describe_ip(&line, frame + ETHERNET_BYTES, length - ETHERNET_BYTES);
	if (line.length == 0)
		return;
	script.last_packet.length = 0;
	append(&script.last_packet, frame + ETHERNET_BYTES, length - ETHERNET_BYTES);
	snprintf(sent_text + used, sizeof(sent_text) - used, "%s%.*s", used ? "; " : "",
		 (int)line.length, line.data);
}

const char *take_sent(void)
{
	static char taken[sizeof(sent_text)];

	answer_query();
	memcpy(taken, sent_text, sizeof(taken));
	sent_text[0] = '\0';
	return taken;
}

static struct timer replier;

/* A timer of the stack may ask for a neighbour while the test only waits. */
static void keep_answering(struct timer *timer)
{
	answer_query();
	timer_start(&fake_timers, timer, fake_now + SECOND / 2);
}

void script_begin(void)
{
	script = (struct script){.host.sent = note_frame,
				 .answers_queries = true,
				 .peer_port = FIRST_PEER_PORT,
				 .our_port = OUR_PORT};
	host_start(&script.host, US, 0);
	script.counters = &script.host.stack->counters;
	replier.fire = keep_answering;
	keep_answering(&replier);
}

static bool close_one_socket(void)
{
	LIST_EACH(socket, &script.host.stack->sockets, struct net_socket, link) {
		if (socket->protocol != PROTOCOL_TCP) {
			datagram_close(CONTAINER_OF(socket, struct datagram_socket, socket));
			return true;
		}
		if (tcp_of(socket)->owned) {
			tcp_close(tcp_of(socket), false);
			return true;
		}
	}
	return false;
}

void script_end(void)
{
	while (close_one_socket())
		continue;
	timer_cancel(&replier);
	netstack_destroy(script.host.stack);
	cr_assert_eq(heap_in_use(), 0);
	cr_assert_eq(timer_queue_next(&fake_timers), NO_DEADLINE);
}

struct tcp *new_listener(size_t backlog)
{
	struct tcp *tcp = tcp_create(script.host.stack, true);

	cr_assert_eq(net_socket_bind(&tcp->socket, (struct endpoint){IPV6_ANY, OUR_PORT}), 0);
	cr_assert_eq(tcp_listen(tcp, backlog), 0);
	return tcp;
}

struct tcp *new_client(void)
{
	struct tcp *tcp = tcp_create(script.host.stack, script.v6);
	struct endpoint peer = {host_address(THEM, script.v6), script.peer_port};

	cr_assert_eq(tcp_connect(tcp, peer), 0);
	EXPECT("S 0");
	return tcp;
}

struct tcp *established_with(struct segment options)
{
	struct tcp *tcp = new_client();

	options.flags = FLAG_SYN | FLAG_ACK;
	options.ack = 1;
	options.mss = options.mss ?: PEER_MSS + (options.timestamp ? 12 : 0);
	options.echo = script.last.timestamp;
	advance(RTT);
	inject_segment(options);
	EXPECT(". 1 ack 1");
	cr_assert_eq(tcp_connect_result(tcp), 0);
	tcp->socket.options.send_buffer = MIB;
	return tcp;
}

void user_writes(struct tcp *tcp, size_t length)
{
	cr_assert_eq(write_stream(tcp, &script.written, length), (ssize_t)length);
}

ssize_t user_reads(struct tcp *tcp)
{
	return read_stream(tcp, &script.read, MIB);
}
