/* The state of a socket, in the terms in which Linux reports it. */
#include <linux/tcp.h>

#include "sockets/inet/internal.h"

#define UNLIMITED_THRESHOLD 0x7fffffff
#define DEFAULT_REORDERING 3

static void summarize_timer(const struct tcp *tcp, struct inet_summary *summary)
{
	nanos deadline = 0;

	if (tcp->state == STATE_TIME_WAIT || tcp->deadlines[TIMER_EXPIRY]) {
		summary->timer = SHOWN_TIMER_TIME_WAIT;
		deadline = tcp->deadlines[TIMER_EXPIRY];
	} else if (tcp->deadlines[TIMER_RETRANSMIT]) {
		summary->timer = SHOWN_TIMER_RETRANSMIT;
		deadline = tcp->deadlines[TIMER_RETRANSMIT];
	} else if (tcp->deadlines[TIMER_PERSIST]) {
		summary->timer = SHOWN_TIMER_PERSIST;
		deadline = tcp->deadlines[TIMER_PERSIST];
	} else if (tcp->deadlines[TIMER_KEEPALIVE]) {
		summary->timer = SHOWN_TIMER_KEEPALIVE;
		deadline = tcp->deadlines[TIMER_KEEPALIVE];
	}
	summary->timer_left = MAX(deadline - clock_now(), 0);
}

bool inet_summarize(struct net_socket *socket, struct inet_summary *summary)
{
	const struct inet_socket *inet = socket->options.internal ? NULL : socket->owner;

	*summary = (struct inet_summary){.inode = inet ? socket_inode_number(&inet->socket) : 0};
	if (socket->protocol != PROTOCOL_TCP) {
		const struct datagram_socket *datagram = datagram_of(socket);

		summary->type = datagram->kind == DATAGRAM_RAW ? SOCK_RAW : SOCK_DGRAM;
		summary->state = datagram_connected(datagram) ? STATE_ESTABLISHED : STATE_CLOSED;
		summary->receive_queue = datagram->queued_bytes;
		summary->drops = datagram->drops;
		return socket->port || summary->type == SOCK_RAW;
	}
	const struct tcp *tcp = tcp_of(socket);
	summary->type = SOCK_STREAM;
	summary->state = tcp->state;
	summary->receive_queue =
		socket->listening ? tcp->listener.ready_count : tcp_unread_bytes(tcp);
	summary->send_queue = tcp_unacked_bytes(tcp);
	summary->backlog = socket->listening ? tcp->listener.backlog : 0;
	summary->retries = tcp->live.recovery.retries;
	summarize_timer(tcp, summary);
	return tcp->state != STATE_CLOSED;
}

static void describe_sending(const struct tcp *tcp, struct tcp_info *info)
{
	static const uint8_t phases[] = {
		[PHASE_OPEN] = TCP_CA_Open,
		[PHASE_RECOVERY] = TCP_CA_Recovery,
		[PHASE_TIMEOUT] = TCP_CA_Loss,
	};
	const struct tcp_connection *live = &tcp->live;
	const struct tcp_sender *send = &live->send;
	const struct tcp_recovery *recovery = &live->recovery;
	uint32_t mss = send->mss;
	bool limited = live->congestion.threshold && live->congestion.threshold < GIB;

	info->tcpi_ca_state = phases[recovery->phase];
	info->tcpi_retransmits = recovery->retries;
	info->tcpi_backoff = recovery->backoff;
	info->tcpi_snd_wscale = send->scale;
	info->tcpi_snd_mss = mss;
	info->tcpi_unacked = (send->next - send->unacked + mss - 1) / mss;
	info->tcpi_sacked = send->sacked_bytes / mss;
	info->tcpi_lost = send->lost_bytes / mss;
	info->tcpi_last_data_sent = (clock_now() - send->last_data_time) / MILLISECOND;
	info->tcpi_pmtu = live->flow.mtu;
	info->tcpi_rtt = recovery->smoothed_rtt / MICROSECOND;
	info->tcpi_rttvar = recovery->rtt_variation / MICROSECOND;
	info->tcpi_min_rtt = recovery->min_rtt / MICROSECOND;
	info->tcpi_snd_ssthresh = limited ? live->congestion.threshold / mss : UNLIMITED_THRESHOLD;
	info->tcpi_snd_cwnd = live->congestion.window / mss;
	info->tcpi_total_retrans = live->totals.retransmissions;
	info->tcpi_bytes_acked = send->unacked - send->initial;
	info->tcpi_segs_out = live->totals.segments_out;
	info->tcpi_notsent_bytes = tcp_unsent_bytes(tcp);
	info->tcpi_data_segs_out = live->totals.data_segments_out;
	info->tcpi_bytes_sent = live->totals.bytes_sent;
	info->tcpi_bytes_retrans = live->totals.bytes_retransmitted;
	info->tcpi_snd_wnd = send->window;
}

static void describe_receiving(const struct tcp *tcp, struct tcp_info *info)
{
	const struct tcp_connection *live = &tcp->live;
	const struct tcp_receiver *receive = &live->receive;

	info->tcpi_options = (live->timestamps ? TCPI_OPT_TIMESTAMPS : 0) |
			     (live->sack ? TCPI_OPT_SACK : 0) |
			     (live->scaling ? TCPI_OPT_WSCALE : 0);
	info->tcpi_probes = live->keepalive_probes_sent;
	info->tcpi_rcv_wscale = receive->scale;
	info->tcpi_rcv_mss = receive->mss;
	info->tcpi_advmss = live->send.mss;
	info->tcpi_last_data_recv = (clock_now() - receive->last_data_time) / MILLISECOND;
	info->tcpi_last_ack_recv = (clock_now() - receive->last_time) / MILLISECOND;
	info->tcpi_rcv_ssthresh = tcp->socket.options.receive_buffer;
	info->tcpi_rcv_space = tcp->socket.options.receive_buffer;
	info->tcpi_bytes_received = MAX(receive->next - receive->initial - 1, 0);
	info->tcpi_segs_in = live->totals.segments_in;
	info->tcpi_data_segs_in = live->totals.data_segments_in;
}

void inet_append_tcp_info(struct net_socket *socket, struct text *text)
{
	const struct tcp *tcp = tcp_of(socket);
	struct tcp_info info;

	memset(&info, 0, sizeof(info));
	info.tcpi_state = tcp_is_closed(tcp) ? STATE_CLOSED : tcp->state;
	info.tcpi_reordering = DEFAULT_REORDERING;
	if (socket->listening) {
		info.tcpi_unacked = tcp->listener.ready_count;
		info.tcpi_sacked = tcp->listener.backlog;
	} else {
		info.tcpi_rto = tcp_retransmit_timeout(tcp) / MICROSECOND;
	}
	if (tcp->live.send.mss) {
		describe_sending(tcp, &info);
		describe_receiving(tcp, &info);
	}
	text_append(text, &info, sizeof(info));
}
