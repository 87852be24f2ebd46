/* An open connection: acknowledgements, windows, loss recovery and timers. */
#include "script.h"

#define ACK FLAG_ACK
/* After one sample: the RTT, and four times half of it (RFC 6298 2.2). */
#define FIRST_RTO (3 * RTT)

SCRIPT(receiving, an_ack_waits_for_a_second_segment_or_a_reply_or_40_ms)
{
	struct tcp *tcp = ESTABLISHED();

	tcp->options.delay_acks = true;
	PEER(ACK, 1, 1, 1000);
	EXPECT_AFTER(40 * MILLISECOND, ". 1 ack 1001");
	PEER(ACK, 1001, 1, 1000);
	PEER(ACK, 2001, 1, 1000);
	EXPECT(". 1 ack 3001");
	PEER(ACK, 3001, 1, 10);
	user_writes(tcp, 5);
	advance(RTT);
	EXPECT("P. 1:6 ack 3011");
}

SCRIPT(receiving, holes_are_reported_newest_first_and_filled)
{
	struct tcp *tcp = ESTABLISHED(.sack_permitted = true);

	PEER(ACK, 301, 1, 100);
	EXPECT(". 1 ack 1 sack 301:401");
	PEER(ACK, 101, 1, 100);
	EXPECT(". 1 ack 1 sack 101:201 sack 301:401");
	PEER(ACK, 151, 1, 200);
	EXPECT(". 1 ack 1 sack 151:201 sack 101:401");
	cr_assert_eq(user_reads(tcp), -EAGAIN);
	PEER(ACK, 1, 1, 150);
	EXPECT(". 1 ack 401");
	cr_assert_eq(user_reads(tcp), 400);
	PEER(ACK, 1, 1, 100);
	EXPECT(". 1 ack 401 sack 1:101");
}

SCRIPT(receiving, the_window_shuts_and_reading_opens_it)
{
	script.host.stack->settings.tcp_receive_buffer = (struct buffer_sizes){4000, 4000, 4000};
	struct tcp *tcp = ESTABLISHED();

	for (uint32_t seq = 1; seq < 4000; seq += 1000)
		PEER(ACK, seq, 1, 1000);
	take_sent();
	cr_assert_eq(script.last.window, 0);
	PEER(ACK, 4001, 1, 1000);
	EXPECT(". 1 ack 4001");
	cr_assert_eq(read_stream(tcp, &script.read, 10), 10);
	EXPECT("");
	cr_assert_eq(user_reads(tcp), 3990);
	EXPECT(". 1 ack 4001");
	cr_assert_eq(script.last.window, 4000);
}

SCRIPT(receiving, the_buffer_grows_with_the_reader_s_pace)
{
	struct tcp *tcp = ESTABLISHED(.scale = 7);
	int first = tcp->socket.options.receive_buffer;

	for (uint32_t seq = 1; seq < 300000; seq += 1000) {
		PEER(ACK, seq, 1, 1000);
		advance(RTT / 100);
		user_reads(tcp);
	}
	cr_assert_geq(script.last.window << 7, 2 * first);
}

SCRIPT(receiving, scattered_bytes_are_bounded)
{
	struct tcp *tcp = ESTABLISHED(.sack_permitted = true);

	for (uint32_t seq = 3; seq < 4000; seq += 2)
		PEER(ACK, seq, 1, 1);
	cr_assert_leq(tcp->live.receive.out_of_order_count, 200);
	cr_assert_gt(script.counters->tcp.out_of_order_drops, 0);
}

SCRIPT(sending, nagle_keeps_one_short_segment_in_flight)
{
	struct tcp *tcp = ESTABLISHED();

	for (int i = 0; i < 3; i++)
		user_writes(tcp, 10);
	EXPECT("P. 1:11 ack 1");
	PEER(ACK, 1, 11);
	EXPECT("P. 11:31 ack 1");
	tcp->options.no_delay = true;
	user_writes(tcp, 10);
	EXPECT("P. 31:41 ack 1");
}

SCRIPT(sending, slow_start_begins_at_ten_segments_and_doubles)
{
	struct tcp *tcp = ESTABLISHED();

	user_writes(tcp, 50000);
	cr_assert_eq(script.last.seq, 9001);
	PEER(ACK, 1, 10001);
	cr_assert_eq(script.last.seq, 29001);
}

SCRIPT(sending, a_shut_window_is_probed_for_as_long_as_the_peer_answers)
{
	struct tcp *tcp = ESTABLISHED(.window = 1500);

	user_writes(tcp, 3000);
	EXPECT(". 1:1001 ack 1");
	advance(RTT);
	PEER(ACK, 1, 1001, .window = -1);
	EXPECT_AFTER(FIRST_RTO, ". 1000 ack 1");
	EXPECT_AFTER(2 * FIRST_RTO, ". 1000 ack 1");
	for (int i = 0; i < 30; i++) {
		advance(120 * SECOND);
		PEER(ACK, 1, 1001, .window = -1);
	}
	take_sent();
	PEER(ACK, 1, 1001);
	EXPECT(". 1001:2001 ack 1; P. 2001:3001 ack 1");
}

SCRIPT(sending, a_router_s_word_makes_segments_smaller)
{
	struct tcp *tcp = ESTABLISHED();

	user_writes(tcp, 1000);
	EXPECT("P. 1:1001 ack 1");
	inject_icmp((struct envelope){0}, ICMP4_UNREACHABLE, ICMP4_CODE_TOO_BIG, 640,
		    &script.last_packet);
	EXPECT(". 1:601 ack 1; P. 601:1001 ack 1");
	new_client();
	cr_assert_eq(script.last.mss, 600);
}

SCRIPT(sending, ipv6_never_goes_below_its_least_mtu)
{
	script.v6 = true;
	user_writes(ESTABLISHED(.mss = 1440), 1440);
	EXPECT("P. 1:1441 ack 1");
	inject_icmp((struct envelope){true}, ICMPV6_TOO_BIG, 0, 100, &script.last_packet);
	EXPECT(". 1:1221 ack 1; P. 1221:1441 ack 1");
}

SCRIPT(loss, the_time_out_doubles_and_at_last_ends_the_connection)
{
	struct tcp *tcp = ESTABLISHED();

	user_writes(tcp, 2000);
	take_sent();
	for (nanos wait = FIRST_RTO; wait < 60 * SECOND; wait *= 2)
		EXPECT_AFTER(wait, ". 1:1001 ack 1");
	advance(1200 * SECOND);
	cr_assert_eq(user_reads(tcp), -ETIMEDOUT);
}

SCRIPT(loss, the_user_s_time_out_comes_first)
{
	struct tcp *tcp = ESTABLISHED();

	tcp->options.user_timeout = 5 * SECOND;
	user_writes(tcp, 10);
	advance(5 * SECOND - 1);
	cr_assert_eq(user_reads(tcp), -EAGAIN);
	advance(1);
	cr_assert_eq(user_reads(tcp), -ETIMEDOUT);
}

static struct tcp *with_five_in_flight(struct segment options)
{
	struct tcp *tcp = established_with(options);

	user_writes(tcp, 5000);
	take_sent();
	advance(RTT);
	return tcp;
}

SCRIPT(loss, without_sack_three_duplicates_and_each_partial_ack_retransmit)
{
	with_five_in_flight((struct segment){0});
	PEER(ACK, 1, 1);
	PEER(ACK, 1, 1);
	EXPECT("");
	PEER(ACK, 1, 1);
	EXPECT(". 1:1001 ack 1");
	PEER(ACK, 1, 2001);
	EXPECT(". 2001:3001 ack 1");
}

SCRIPT(loss, sack_retransmits_only_the_holes_and_cuts_the_window_once)
{
	struct tcp *tcp = with_five_in_flight((struct segment){.sack_permitted = true});

	PEER(ACK, 1, 1, .sacks = {{3001, 5001}, {1001, 2001}});
	EXPECT(". 1:1001 ack 1; . 2001:3001 ack 1");
	advance(RTT);
	PEER(ACK, 1, 5001);
	cr_assert_eq(tcp->live.congestion.window, 7000);
	cr_assert_eq(tcp->live.recovery.phase, PHASE_OPEN);
}

SCRIPT(loss, rack_allows_a_quarter_of_a_round_trip_for_reordering)
{
	with_five_in_flight((struct segment){.sack_permitted = true});
	PEER(ACK, 1, 1, .sacks = {{1001, 2001}});
	EXPECT_AFTER(RTT / 4, ". 1:1001 ack 1");
}

SCRIPT(loss, rack_notices_a_lost_retransmission)
{
	struct tcp *tcp = with_five_in_flight((struct segment){.sack_permitted = true});

	PEER(ACK, 1, 1, .sacks = {{1001, 5001}});
	user_writes(tcp, 1000);
	EXPECT(". 1:1001 ack 1; P. 5001:6001 ack 1");
	advance(RTT);
	PEER(ACK, 1, 1, .sacks = {{1001, 6001}});
	EXPECT(". 1:1001 ack 1");
	cr_assert_eq(script.counters->tcp.timeouts, 0);
}

SCRIPT(loss, a_lost_tail_is_probed_before_the_time_out)
{
	with_five_in_flight((struct segment){.sack_permitted = true});
	EXPECT_AFTER(RTT + 2 * MILLISECOND, "P. 4001:5001 ack 1");
	cr_assert_eq(script.counters->tcp.timeouts, 0);
}

SCRIPT(loss, a_needless_recovery_is_undone)
{
	struct tcp *tcp =
		with_five_in_flight((struct segment){.sack_permitted = true, .timestamp = 1});
	uint32_t original = script.last.timestamp;

	PEER(ACK, 1, 1, .timestamp = 2, .echo = original, .sacks = {{1001, 5001}});
	EXPECT(". 1:1001 ack 1");
	PEER(ACK, 1, 5001, .timestamp = 3, .echo = original);
	cr_assert_geq(tcp->live.congestion.window, 10000);
}

SCRIPT(loss, a_peer_may_go_back_on_its_sacks)
{
	with_five_in_flight((struct segment){.sack_permitted = true});
	PEER(ACK, 1, 1, .sacks = {{1001, 5001}});
	PEER(ACK, 1, 1001);
	take_sent();
	advance(FIRST_RTO + RTT);
	EXPECT(". 1001:2001 ack 1");
}

static size_t window_after_round_trips(struct tcp *tcp, int count)
{
	for (; count > 0; count--) {
		write_stream(tcp, &script.written, MIB);
		advance(10 * RTT);
		PEER(ACK, 1, script.last.seq + script.last.length);
	}
	return tcp->live.congestion.window / PEER_MSS;
}

/* From 112 segments, the curve regains 160 after the cube root of 48 / 0.4 seconds: about 5. */
SCRIPT(loss, cubic_returns_to_the_old_window_lingers_and_then_probes)
{
	struct tcp *tcp = ESTABLISHED(.scale = 7, .sack_permitted = true);

	tcp->live.recovery.smoothed_rtt = tcp->live.recovery.rtt_variation = 10 * RTT;
	cr_assert_eq(window_after_round_trips(tcp, 4), 160);
	uint32_t unacked = (uint32_t)tcp->live.send.unacked - script.our_initial;
	uint32_t next = script.last.seq + script.last.length;
	PEER(ACK, 1, unacked, .sacks = {{unacked + PEER_MSS, next}});
	cr_assert_eq(tcp->live.congestion.window, 112 * PEER_MSS);

	size_t near = window_after_round_trips(tcp, 5);
	size_t flat = window_after_round_trips(tcp, 2);
	size_t beyond = window_after_round_trips(tcp, 4);
	cr_assert(near >= 155 && flat <= 165 && beyond >= 200, "%zu %zu %zu", near, flat, beyond);
}

SCRIPT(keepalive, probes_an_idle_peer_and_gives_up)
{
	struct tcp *tcp = ESTABLISHED();

	tcp->socket.options.keep_alive = true;
	tcp->options.keepalive_idle = 10;
	tcp->options.keepalive_interval = 2;
	tcp->options.keepalive_probes = 2;
	tcp_options_changed(tcp);
	EXPECT_AFTER(10 * SECOND, ". 0 ack 1");
	PEER(ACK, 1, 1);
	EXPECT_AFTER(10 * SECOND, ". 0 ack 1");
	EXPECT_AFTER(2 * SECOND, ". 0 ack 1");
	EXPECT_AFTER(2 * SECOND, "R. 1 ack 1");
	cr_assert_eq(user_reads(tcp), -ETIMEDOUT);
}

SCRIPT(keepalive, a_peer_s_probe_is_answered)
{
	ESTABLISHED();
	PEER(ACK, 0, 1);
	EXPECT(". 1 ack 1");
}
