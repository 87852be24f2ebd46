/*
 * Two stacks exchange streams over a link that loses, reorders, duplicates, damages and delays.
 * A seed decides everything, so a failure is repeated with FIRST_SEED=N SEEDS=1.
 */
#include <stdlib.h>

#include "base/heap.h"
#include "host.h"
#include "netstack/checksum.h"
#include "netstack/neighbour.h"

#define DEFAULT_SEEDS 200
#define MAX_STREAM_BYTES 200000
#define PORT 80
/* Of the simulated clock. */
#define PATIENCE (100000 * SECOND)

struct side {
	struct host host;
	struct side *other;
	struct tcp *tcp;
	struct timer turn;
	size_t to_write, written, read;
	bool at_end, closed;
};

struct flight {
	struct timer arrival;
	struct side *to;
	bool checksum_trusted;
	size_t length;
	uint8_t frame[];
};

static struct {
	uint64_t seed, random;
	/* In thousandths. */
	unsigned loss, duplication, damage, reordering;
	nanos delay;
	struct side sides[2];
	struct tcp *listener;
} world;

static uint64_t below(uint64_t limit)
{
	return next_random(&world.random) % limit;
}

static bool chance(unsigned thousandths)
{
	return below(1000) < thousandths;
}

static void arrive(struct timer *timer)
{
	AUTO(heap) struct flight *flight = CONTAINER_OF(timer, struct flight, arrival);

	interface_receive(&flight->to->host.link,
			  &(struct frame){flight->frame, flight->length, flight->checksum_trusted});
}

static void carry(struct side *from, const uint8_t *frame, size_t length)
{
	for (int copies = !chance(world.loss) + chance(world.duplication); copies > 0; copies--) {
		struct flight *flight = heap_alloc(sizeof(*flight) + length);
		nanos lateness = chance(world.reordering) ? (nanos)below(4 * world.delay) : 0;

		*flight = (struct flight){{arrive}, from->other, from->host.link.offloads, length};
		memcpy(flight->frame, frame, length);
		if (!flight->checksum_trusted && chance(world.damage))
			flight->frame[below(length)] ^= 1 << below(8);
		timer_start(&fake_timers, &flight->arrival, fake_now + world.delay + lateness);
	}
}

static void set_ip_length(uint8_t *packet, size_t length)
{
	struct ipv4_header *v4 = (struct ipv4_header *)packet;

	if (packet[0] >> 4 == 6) {
		((struct ipv6_header *)packet)->payload_length =
			htobe16(length - sizeof(struct ipv6_header));
		return;
	}
	v4->total_length = htobe16(length);
	v4->checksum = 0;
	v4->checksum = checksum_finish(checksum_add(0, v4, sizeof(*v4)));
}

/* Cuts a large segment as a link with offload would, so that its pieces fare differently. */
static void send_frame(struct host *host, uint8_t *frame, size_t length, size_t segment_size)
{
	struct side *side = CONTAINER_OF(host, struct side, host);
	uint8_t *packet = frame + sizeof(struct ethernet_header);

	if (!segment_size) {
		carry(side, frame, length);
		return;
	}
	struct tcp_header *tcp = (struct tcp_header *)(packet + (packet[0] >> 4 == 6 ? 40 : 20));
	uint8_t *data = (uint8_t *)tcp + tcp->words / 16 * sizeof(uint32_t);
	for (uint8_t *next = data; next < frame + length; next += segment_size) {
		size_t piece = MIN(segment_size, (size_t)(frame + length - next));

		memmove(data, next, piece);
		set_ip_length(packet, data + piece - packet);
		carry(side, frame, data + piece - frame);
		tcp->sequence = htobe32(be32toh(tcp->sequence) + piece);
	}
}

/* A user acts only when notified, so one that is not woken when it should be stalls the run. */
static void wake(struct net_socket *socket, unsigned events)
{
	struct side *side = socket->owner;
	nanos slowness = chance(5) ? (nanos)below(3 * SECOND) : (nanos)below(MILLISECOND);

	if (!timer_pending(&side->turn))
		timer_start(&fake_timers, &side->turn, fake_now + slowness);
}

static void watch(struct side *side, struct tcp *tcp)
{
	tcp->socket.notify = wake;
	tcp->socket.owner = side;
}

static size_t some_length(void)
{
	return 1 + below(1U << (4 + below(14)));
}

static bool progressed(ssize_t result)
{
	if (result < 0 && result != -EAGAIN)
		cr_assert_fail("seed %lu: error %zd", world.seed, result);
	return result >= 0;
}

static bool write_some(struct side *side)
{
	size_t length = some_length();

	if (side->tcp->socket.write_shut || tcp_is_connecting(side->tcp))
		return false;
	if (side->written == side->to_write)
		return progressed(tcp_shutdown(side->tcp, false, true));
	return progressed(write_stream(side->tcp, &side->written,
				       MIN(length, side->to_write - side->written)));
}

static bool read_some(struct side *side)
{
	if (side->at_end)
		return false;
	ssize_t result = read_stream(side->tcp, &side->read, some_length());

	side->at_end = result == 0;
	return progressed(result);
}

static void take_turn(struct timer *timer)
{
	struct side *side = CONTAINER_OF(timer, struct side, turn);

	if (side->closed || (!side->tcp && tcp_accept(world.listener, &side->tcp) < 0))
		return;
	watch(side, side->tcp);
	bool wrote = write_some(side);
	if (read_some(side) || wrote)
		wake(&side->tcp->socket, 0);
	side->closed = side->at_end && side->tcp->socket.write_shut;
	if (side->closed)
		tcp_close(side->tcp, false);
}

static struct tcp *start_side(size_t index, bool v6)
{
	struct side *side = &world.sides[index];

	*side = (struct side){.host.sent = send_frame,
			      .other = &world.sides[!index],
			      .turn.fire = take_turn,
			      .to_write = below(MAX_STREAM_BYTES) >> below(3) * below(8)};
	host_start(&side->host, index + 1, world.seed);
	side->host.link.offloads = chance(500);
	struct net_settings *settings = &side->host.stack->settings;
	settings->tcp_sack = chance(850);
	settings->tcp_timestamps = chance(850);
	settings->tcp_window_scaling = chance(850);
	settings->tcp_receive_buffer.first = 2304 << below(7);
	settings->tcp_synack_retries = settings->tcp_syn_retries = 15;

	struct tcp *tcp = tcp_create(side->host.stack, v6);
	tcp->socket.options.receive_buffer_locked = chance(300);
	tcp->options.no_delay = chance(500);
	tcp->options.delay_acks = chance(500);
	tcp->options.max_segment = chance(200) ? 200 + (int)below(1000) : 0;
	tcp->options.fin_timeout = PATIENCE / SECOND;
	watch(side, tcp);
	return tcp;
}

/* Three unanswered questions would rightly make the peer unreachable, which is no test of TCP. */
static void introduce_neighbours(bool v6)
{
	for (size_t i = 0; i < 2; i++)
		neighbour_add_permanent(&world.sides[i].host.link, host_address(2 - i, v6),
					host_mac(2 - i));
}

static void run_until_quiet(void)
{
	nanos end = fake_now + PATIENCE;

	while (timer_queue_next(&fake_timers) < end)
		advance(MAX(timer_queue_next(&fake_timers) - fake_now, 0));
}

static void simulate(uint64_t seed)
{
	world.random = world.seed = seed;
	world.loss = below(100) >> below(3);
	world.duplication = below(50);
	world.damage = below(10);
	world.reordering = below(300) * below(2);
	world.delay = (nanos)(50 * MICROSECOND << below(13));
	bool v6 = chance(500);
	struct endpoint server = {host_address(2, v6), PORT};
	struct tcp *client = start_side(0, v6);

	world.sides[0].tcp = client;
	world.listener = start_side(1, v6);
	introduce_neighbours(v6);
	net_socket_bind(&world.listener->socket, server);
	tcp_listen(world.listener, 1);
	tcp_connect(client, server);
	run_until_quiet();
	tcp_close(world.listener, false);

	for (struct side *side = world.sides; side < world.sides + 2; side++) {
		if (!side->closed || side->read != side->other->to_write ||
		    !list_empty(&side->host.stack->sockets))
			cr_assert_fail("seed %lu: read %zu of %zu, and %s", seed, side->read,
				       side->other->to_write, side->closed ? "closed" : "stalled");
		netstack_destroy(side->host.stack);
	}
	if (heap_in_use() > 0)
		cr_assert_fail("seed %lu leaks", seed);
}

static uint64_t setting(const char *name, uint64_t fallback)
{
	const char *text = getenv(name);

	return text ? strtoull(text, NULL, 10) : fallback;
}

Test(simulation, delivers_every_byte_in_order)
{
	uint64_t first = setting("FIRST_SEED", 1);

	for (uint64_t seed = first; seed < first + setting("SEEDS", DEFAULT_SEEDS); seed++)
		simulate(seed);
}
