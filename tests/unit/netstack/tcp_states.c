/* Every edge of TCP's state diagram (RFC 9293 3.3.2), and the defences of RFC 5961. */
#include "script.h"

#define SYN FLAG_SYN
#define ACK FLAG_ACK
#define FIN (FLAG_FIN | FLAG_ACK)
#define RST FLAG_RST

static struct tcp *accept_one(struct tcp *listener)
{
	struct tcp *tcp = NULL;

	cr_assert_eq(tcp_accept(listener, &tcp), 0);
	return tcp;
}

static size_t connections(void)
{
	return script.host.stack->tcp.connections.count;
}

SCRIPT(open, passively_with_every_option)
{
	struct tcp *listener = new_listener(4);

	PEER(SYN, .mss = 1200, .scale = 3, .sack_permitted = true, .timestamp = 77);
	EXPECT("S. 0 ack 1");
	cr_assert(script.last.mss == 1460 && script.last.scale == 7 && script.last.sack_permitted);
	cr_assert_eq(script.last.echo, 77);
	cr_assert_eq(tcp_poll(listener), 0);
	PEER(ACK, 1, 1, .window = 100, .timestamp = 78);
	struct tcp *tcp = accept_one(listener);
	cr_assert_eq(tcp->state, STATE_ESTABLISHED);
	cr_assert_eq(tcp->live.send.window, 800);
	cr_assert_eq(tcp->live.send.mss, 1188);
}

SCRIPT(open, offers_back_only_the_options_that_were_offered)
{
	script.v6 = true;
	new_listener(4);
	PEER(SYN);
	EXPECT("S. 0 ack 1");
	cr_assert_eq(script.last.mss, 1440);
	cr_assert(!script.last.scale && !script.last.sack_permitted && !script.last.timestamp);
}

SCRIPT(open, a_closed_port_resets_all_but_a_reset)
{
	PEER(SYN);
	EXPECT("R. 0 ack 1");
	PEER(ACK, 1, 55, 10);
	EXPECT("R 55");
	PEER(RST);
	EXPECT("");
}

SCRIPT(open, a_syn_is_repeated_with_backoff_and_then_given_up)
{
	struct tcp *tcp = new_client();

	for (nanos wait = SECOND; wait <= 32 * SECOND; wait *= 2)
		EXPECT_AFTER(wait, "S 0");
	cr_assert_eq(tcp_connect_result(tcp), -EINPROGRESS);
	advance(64 * SECOND);
	cr_assert_eq(tcp_connect_result(tcp), -ETIMEDOUT);
}

SCRIPT(open, only_a_reset_that_acknowledges_our_syn_refuses)
{
	struct tcp *tcp = new_client();

	PEER(RST);
	PEER(RST | ACK, 0, 2);
	PEER(SYN | ACK, 0, 2);
	EXPECT("R 2");
	cr_assert_eq(tcp->state, STATE_SYN_SENT);
	PEER(RST | ACK, 0, 1);
	cr_assert_eq(tcp_connect_result(tcp), -ECONNREFUSED);
}

SCRIPT(open, simultaneously)
{
	struct tcp *tcp = new_client();

	PEER(SYN);
	EXPECT("S. 0 ack 1");
	cr_assert_eq(tcp->state, STATE_SYN_RECEIVED);
	PEER(ACK, 1, 1);
	cr_assert_eq(tcp_connect_result(tcp), 0);
}

SCRIPT(open, a_half_open_connection_repeats_itself_and_expires)
{
	new_listener(4);
	PEER(SYN);
	EXPECT("S. 0 ack 1");
	uint32_t first = script.our_initial;
	PEER(SYN);
	EXPECT("S. 0 ack 1");
	EXPECT_AFTER(SECOND, "S. 0 ack 1");
	cr_assert_eq(script.our_initial, first);
	PEER(ACK, 1, 9);
	EXPECT("R 9");
	advance(62 * SECOND);
	cr_assert_eq(connections(), 0);
}

SCRIPT(open, a_reset_ends_a_half_open_connection_and_not_its_listener)
{
	struct tcp *listener = new_listener(4);

	PEER(SYN);
	PEER(RST, 1);
	cr_assert_eq(connections(), 0);
	cr_assert_eq(listener->state, STATE_LISTEN);
}

SCRIPT(open, a_full_accept_queue_leaves_syns_unanswered)
{
	new_listener(0);
	PEER(SYN);
	PEER(ACK, 1, 1);
	EXPECT("S. 0 ack 1");
	script.peer_port++;
	PEER(SYN);
	EXPECT("");
	cr_assert_eq(script.counters->tcp.listen_overflows, 1);
}

static struct tcp *flooded_listener(void)
{
	struct tcp *listener = new_listener(4);

	for (int i = 0; i < 300; i++, script.peer_port++)
		PEER(SYN);
	take_sent();
	PEER(SYN, .mss = 1460, .scale = 5, .sack_permitted = true);
	EXPECT("S. 0 ack 1");
	cr_assert_eq(connections(), 5);
	return listener;
}

SCRIPT(open, a_cookie_lets_a_client_through_a_flood)
{
	struct tcp *listener = flooded_listener();

	PEER(ACK, 1, 0x101);
	EXPECT("R 257");
	PEER(ACK, 1, 1, 10);
	struct tcp *tcp = accept_one(listener);
	cr_assert(tcp->live.sack && tcp->live.send.scale == 5 && tcp->live.send.mss == 1460);
	cr_assert_eq(user_reads(tcp), 10);
}

SCRIPT(open, a_cookie_goes_stale)
{
	struct tcp *listener = flooded_listener();

	advance(129 * SECOND);
	take_sent();
	PEER(ACK, 1, 1);
	EXPECT("R 1");
	cr_assert_eq(tcp_poll(listener), 0);
}

SCRIPT(open, ports_and_sequence_numbers_show_no_pattern)
{
	uint32_t steps_seen = 0;
	uint32_t port_steps_seen = 0;

	for (int i = 0; i < 200; i++) {
		uint32_t initial = script.our_initial;
		uint16_t port = script.our_port;

		new_client();
		steps_seen |= 1U << ((script.our_initial - initial) >> 28);
		port_steps_seen |= 1U << ((script.our_port - port) & 15);
	}
	cr_assert(steps_seen == 0xffff && port_steps_seen == 0xffff);
}

SCRIPT(close, first_and_wait_out_the_time)
{
	struct tcp *tcp = ESTABLISHED();

	tcp_shutdown(tcp, false, true);
	EXPECT("F. 1 ack 1");
	cr_assert_eq(tcp->state, STATE_FIN_WAIT_1);
	PEER(ACK, 1, 2, 10);
	EXPECT(". 2 ack 11");
	cr_assert_eq(tcp->state, STATE_FIN_WAIT_2);
	PEER(FIN, 11, 2);
	EXPECT(". 2 ack 12");
	cr_assert_eq(tcp->state, STATE_TIME_WAIT);
	cr_assert_eq(user_reads(tcp), 10);
	cr_assert_eq(user_reads(tcp), 0);
	PEER(FIN, 11, 2);
	EXPECT(". 2 ack 12");
	PEER(RST, 12);
	advance(59 * SECOND);
	cr_assert_eq(tcp->state, STATE_TIME_WAIT);
	advance(SECOND);
	cr_assert_eq(tcp->state, STATE_CLOSED);
}

SCRIPT(close, second)
{
	struct tcp *tcp = ESTABLISHED();

	PEER(FIN, 1, 1);
	EXPECT(". 1 ack 2");
	cr_assert_eq(tcp->state, STATE_CLOSE_WAIT);
	user_writes(tcp, 10);
	tcp_shutdown(tcp, false, true);
	EXPECT("P. 1:11 ack 2; F. 11 ack 2");
	PEER(ACK, 2, 11);
	cr_assert_eq(tcp->state, STATE_LAST_ACK);
	PEER(ACK, 2, 12);
	cr_assert_eq(tcp->state, STATE_CLOSED);
	cr_assert_eq(tcp->socket.error, 0);
}

SCRIPT(close, simultaneously)
{
	struct tcp *tcp = ESTABLISHED();

	tcp_shutdown(tcp, false, true);
	PEER(FIN, 1, 1);
	EXPECT("F. 1 ack 1; . 2 ack 2");
	cr_assert_eq(tcp->state, STATE_CLOSING);
	EXPECT_AFTER(3 * RTT, "F. 1 ack 2");
	PEER(ACK, 2, 2);
	cr_assert_eq(tcp->state, STATE_TIME_WAIT);
}

SCRIPT(close, a_fin_waits_for_the_hole_before_it)
{
	struct tcp *tcp = ESTABLISHED();

	PEER(FIN, 11, 1, 10);
	EXPECT(". 1 ack 1");
	cr_assert_eq(tcp->state, STATE_ESTABLISHED);
	PEER(ACK, 1, 1, 10);
	EXPECT(". 1 ack 22");
	cr_assert_eq(user_reads(tcp), 20);
}

SCRIPT(close, with_unread_data_resets)
{
	struct tcp *tcp = ESTABLISHED();

	PEER(ACK, 1, 1, 10);
	tcp_close(tcp, false);
	EXPECT(". 1 ack 11; R. 1 ack 11");
}

SCRIPT(close, an_orphan_resets_new_data)
{
	tcp_close(ESTABLISHED(), false);
	PEER(ACK, 1, 2, 10);
	EXPECT("F. 1 ack 1; R. 2 ack 1");
	cr_assert_eq(connections(), 0);
}

SCRIPT(close, an_orphan_does_not_wait_for_a_fin_for_ever)
{
	tcp_close(ESTABLISHED(), false);
	PEER(ACK, 1, 2);
	advance(59 * SECOND);
	cr_assert_eq(connections(), 1);
	advance(SECOND);
	cr_assert_eq(connections(), 0);
}

SCRIPT(close, only_a_newer_syn_ends_time_wait)
{
	struct tcp *listener = new_listener(4);

	PEER(SYN);
	PEER(ACK, 1, 1);
	tcp_close(accept_one(listener), false);
	PEER(FIN, 1, 2);
	EXPECT("S. 0 ack 1; F. 1 ack 1; . 2 ack 2");
	PEER(SYN);
	EXPECT(". 2 ack 2");
	PEER(SYN, 5000);
	EXPECT("S. 0 ack 5001");
}

SCRIPT(close, time_wait_is_bounded)
{
	script.host.stack->settings.tcp_max_time_wait = 3;
	for (int i = 0; i < 10; i++) {
		tcp_close(ESTABLISHED(), false);
		PEER(FIN, 1, 2);
		take_sent();
	}
	cr_assert_eq(connections(), 3);
}

SCRIPT(forgery, a_reset_must_be_exact)
{
	struct tcp *tcp = ESTABLISHED();

	PEER(RST, 10000000);
	EXPECT("");
	PEER(RST, 2);
	EXPECT(". 1 ack 1");
	PEER(RST, 1);
	cr_assert_eq(user_reads(tcp), -ECONNRESET);
}

SCRIPT(forgery, a_syn_is_challenged_at_a_limited_rate)
{
	struct tcp *tcp = ESTABLISHED();

	for (int i = 0; i < 100; i++)
		PEER(SYN, i);
	cr_assert_eq(script.counters->tcp.challenge_acks, 5);
	cr_assert_eq(tcp->state, STATE_ESTABLISHED);
}

SCRIPT(forgery, data_needs_a_plausible_acknowledgement)
{
	struct tcp *tcp = ESTABLISHED();

	PEER(ACK, 1, 2, 10);
	PEER(ACK, 1, -100000, 10);
	PEER(0, 1, 1, 10);
	EXPECT(". 1 ack 1; . 1 ack 1");
	cr_assert_eq(user_reads(tcp), -EAGAIN);
}

SCRIPT(forgery, an_old_timestamp_is_refused)
{
	struct tcp *tcp = ESTABLISHED(.timestamp = 500);

	PEER(ACK, 1, 1, 10, .timestamp = 499);
	EXPECT(". 1 ack 1");
	cr_assert_eq(user_reads(tcp), -EAGAIN);
	PEER(ACK, 1, 1, 10, .timestamp = 501);
	EXPECT(". 1 ack 11");
	cr_assert_eq(script.last.echo, 501);
}

SCRIPT(forgery, icmp_ends_an_attempt_but_no_open_connection)
{
	struct tcp *tcp = new_client();

	inject_icmp((struct envelope){0}, ICMP4_UNREACHABLE, 1, 0, &script.last_packet);
	cr_assert_eq(tcp_connect_result(tcp), -EHOSTUNREACH);

	tcp = ESTABLISHED();
	user_writes(tcp, 10);
	inject_icmp((struct envelope){0}, ICMP4_UNREACHABLE, 3, 0, &script.last_packet);
	cr_assert(tcp->state == STATE_ESTABLISHED && !tcp->socket.error);
}
