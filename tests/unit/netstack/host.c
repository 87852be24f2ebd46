#include "host.h"

nanos fake_now = 1000 * SECOND;
struct timer_queue fake_timers;

struct ip_address host_address(uint8_t number, bool v6)
{
	return v6 ? (struct ip_address){.bytes = {0xfd, [15] = number}} : IPV4(10, 0, 0, number);
}

struct mac_address host_mac(uint8_t number)
{
	return (struct mac_address){{2, 0, 0, 0, 0, number}};
}

static nanos read_clock(void *context)
{
	return fake_now;
}

static size_t transmit(struct interface *link, struct packet *const *frames, size_t count)
{
	static uint8_t bytes[FRAME_BYTES];
	struct host *host = CONTAINER_OF(link, struct host, link);

	for (size_t i = 0; i < count; i++) {
		const struct packet *frame = frames[i];

		memcpy(bytes, frame->head, packet_head_length(frame));
		if (frame->payload.length > 0)
			memcpy(bytes + packet_head_length(frame), frame->payload.data,
			       frame->payload.length);
		host->sent(host, bytes, packet_length(frame), frame->segment_size);
	}
	return count;
}

void host_start(struct host *host, uint8_t number, uint64_t secret)
{
	host->stack = netstack_create(&(struct netstack_environment){
		.now = read_clock, .timers = &fake_timers, .secret = {{secret, number}}});
	host->link = (struct interface){
		.name = "eth0",
		.mac = host_mac(number),
		.mtu = LINK_MTU,
		.addresses = {{host_address(number, false), IPV4_PREFIX_BITS + 24},
			      {host_address(number, true), 64}},
		.address_count = 2,
		.transmit = transmit,
	};
	interface_attach(host->stack, &host->link);
	for (size_t i = 0; i < host->link.address_count; i++)
		route_add(host->stack, &(struct route){.destination = host->link.addresses[i],
						       .interface = &host->link});
}

void advance(nanos duration)
{
	nanos end = fake_now + duration;

	while (timer_queue_next(&fake_timers) <= end) {
		fake_now = MAX(fake_now, timer_queue_next(&fake_timers));
		timer_queue_run(&fake_timers, fake_now);
	}
	fake_now = end;
}

uint8_t stream_byte(size_t offset)
{
	return (uint8_t)(offset * 0x9e3779b97f4a7c15 >> 56);
}

static ssize_t produce(void *context, void *bytes, size_t length)
{
	size_t *offset = context;

	for (size_t i = 0; i < length; i++)
		((uint8_t *)bytes)[i] = stream_byte(*offset + i);
	*offset += length;
	return (ssize_t)length;
}

static ssize_t verify(void *context, void *bytes, size_t length)
{
	size_t *offset = context;

	for (size_t i = 0; i < length; i++) {
		if (((uint8_t *)bytes)[i] != stream_byte(*offset + i))
			cr_assert_fail("byte %zu is wrong", *offset + i);
	}
	*offset += length;
	return (ssize_t)length;
}

struct copier stream_source(size_t *offset)
{
	return (struct copier){produce, offset};
}

ssize_t write_stream(struct tcp *tcp, size_t *offset, size_t length)
{
	return tcp_write(tcp, &(struct tcp_write){length, .copier = stream_source(offset)});
}

ssize_t read_stream(struct tcp *tcp, size_t *offset, size_t length)
{
	return tcp_read(tcp, &(struct tcp_read){length, .copier = {verify, offset}});
}

/* SplitMix64 */
uint64_t next_random(uint64_t *state)
{
	uint64_t value = *state += 0x9e3779b97f4a7c15;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}
