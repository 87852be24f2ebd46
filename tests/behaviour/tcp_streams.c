/* Data on a TCP connection, and its options. */
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>

#include <linux/sockios.h>

#include "inet_sockets.h"

#define LARGE (4 << 20)

static int ask(int fd, unsigned request)
{
	int answer = -1;

	CHECK_OK(ioctl(fd, request, &answer));
	return answer;
}

static void check_stream_is_intact(struct connection pair, size_t size)
{
	pid_t writer = IN_CHILD(send_pattern(pair.client, size));

	close(pair.client);
	CHECK_EQ(receive_pattern(pair.server), size);
	CHECK_EXITS(writer, 0);
}

TEST(a_long_stream_arrives_intact)
{
	check_stream_is_intact(tcp_pair(), LARGE);
}

TEST(a_stream_arrives_intact_through_small_buffers_and_segments)
{
	int listener = listening_at("127.0.0.1");
	int client = socket_for("127.0.0.1", SOCK_STREAM);

	CHECK_OK(set_int(listener, SOL_SOCKET, SO_RCVBUF, 8192));
	CHECK_OK(set_int(client, SOL_SOCKET, SO_SNDBUF, 8192));
	CHECK_OK(set_int(client, SOL_TCP, TCP_MAXSEG, 500));
	CHECK_OK(connect_at(client, "127.0.0.1", port_of(listener)));
	CHECK(get_int(client, SOL_TCP, TCP_MAXSEG) <= 500);
	check_stream_is_intact((struct connection){client, CHECK_OK(accept(listener, NULL, NULL))},
			       LARGE / 16);
}

TEST(peek_leaves_data_and_trunc_discards_it)
{
	struct connection pair = tcp_pair();

	put(pair.client, "abcdef");
	CHECK_STREQ(receive(pair.server, 3, MSG_PEEK), "abc");
	CHECK_EQ(unread(pair.server), 6);
	CHECK_EQ(recv(pair.server, NULL, 2, MSG_TRUNC), 2);
	CHECK_STREQ(get(pair.server), "cdef");
	CHECK_FAILS(recv(pair.server, &pair, 1, MSG_DONTWAIT), EAGAIN);
}

TEST(waitall_waits_for_the_whole_or_the_end)
{
	struct connection pair = tcp_pair();

	put(pair.client, "abc");
	ONCE_BLOCKED(put(pair.client, "defgh"));
	CHECK_STREQ(receive(pair.server, 6, MSG_WAITALL | MSG_PEEK), "abcdef");
	CHECK_STREQ(receive(pair.server, 6, MSG_WAITALL), "abcdef");
	CHECK_OK(shutdown(pair.client, SHUT_WR));
	CHECK_STREQ(receive(pair.server, 6, MSG_WAITALL), "gh");
}

TEST(a_signal_ends_waitall_with_what_has_come)
{
	struct connection pair = tcp_pair();

	put(pair.client, "abc");
	await(pair.server, POLLIN);
	interrupt_next_wait(SA_RESTART);
	CHECK_STREQ(receive(pair.server, 6, MSG_WAITALL), "abc");
}

TEST(the_low_water_mark_holds_back_readiness)
{
	struct connection pair = tcp_pair();

	CHECK_OK(set_int(pair.server, SOL_SOCKET, SO_RCVLOWAT, 4));
	put(pair.client, "abc");
	CHECK_EQ(readiness(pair.server), POLLOUT);
	put(pair.client, "d");
	CHECK_EQ(await(pair.server, POLLIN), POLLIN | POLLOUT);
}

TEST(reads_and_writes_time_out)
{
	static char block[1 << 20];
	struct connection pair = tcp_pair();
	struct timeval brief = {.tv_usec = 10000};

	CHECK_OK(setsockopt(pair.client, SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof(brief)));
	CHECK_OK(setsockopt(pair.client, SOL_SOCKET, SO_SNDTIMEO, &brief, sizeof(brief)));
	CHECK_FAILS(read(pair.client, block, 1), EAGAIN);
	while (write(pair.client, block, sizeof(block)) > 0)
		continue;
	CHECK_EQ(errno, EAGAIN);
	CHECK(ask(pair.client, SIOCOUTQ) > 0);
	CHECK(ask(pair.client, SIOCOUTQNSD) > 0);
}

TEST(a_full_connection_becomes_writable_again)
{
	struct connection pair = tcp_pair();
	int poller = CHECK_OK(epoll_create1(0));
	struct epoll_event event = {EPOLLOUT | EPOLLET};

	CHECK_OK(epoll_ctl(poller, EPOLL_CTL_ADD, pair.client, &event));
	CHECK_EQ(epoll_wait(poller, &event, 1, 0), 1);
	long sent = fill(pair.client);
	CHECK_EQ(recv(pair.server, NULL, sent, MSG_TRUNC | MSG_WAITALL), sent);
	CHECK_EQ(epoll_wait(poller, &event, 1, EVENT_PATIENCE_MS), 1);
}

TEST(each_arrival_is_an_edge)
{
	struct connection pair = tcp_pair();
	int poller = CHECK_OK(epoll_create1(0));
	struct epoll_event event = {EPOLLIN | EPOLLET};

	CHECK_OK(epoll_ctl(poller, EPOLL_CTL_ADD, pair.server, &event));
	for (int i = 0; i < 2; i++) {
		put(pair.client, "x");
		CHECK_EQ(epoll_wait(poller, &event, 1, EVENT_PATIENCE_MS), 1);
		CHECK_EQ(epoll_wait(poller, &event, 1, 0), 0);
	}
}

TEST(a_bad_buffer_loses_nothing)
{
	struct connection pair = tcp_pair();

	CHECK_FAILS(write(pair.client, bad_address, 10), EFAULT);
	put(pair.client, "kept");
	CHECK_FAILS(read(pair.server, bad_address, 10), EFAULT);
	CHECK_STREQ(get(pair.server), "kept");
}

TEST(urgent_data_is_read_apart_and_marks_the_stream)
{
	struct connection pair = tcp_pair();

	CHECK_FAILS(recv(pair.server, &pair, 1, MSG_OOB), EINVAL);
	CHECK_EQ(send(pair.client, "ab!", 3, MSG_OOB), 3);
	put(pair.client, "cd");
	CHECK(await(pair.server, POLLPRI) & POLLPRI);
	CHECK_EQ(sockatmark(pair.server), 0);
	CHECK_STREQ(get(pair.server), "ab");
	CHECK_EQ(sockatmark(pair.server), 1);
	CHECK_STREQ(receive(pair.server, 1, MSG_OOB), "!");
	CHECK_STREQ(get(pair.server), "cd");
}

TEST(urgent_data_can_stay_inline)
{
	struct connection pair = tcp_pair();

	CHECK_OK(set_int(pair.server, SOL_SOCKET, SO_OOBINLINE, 1));
	CHECK_EQ(send(pair.client, "ab!", 3, MSG_OOB), 3);
	CHECK_STREQ(get(pair.server), "ab");
	CHECK_STREQ(get(pair.server), "!");
}

TEST(urgent_data_signals_the_owner)
{
	struct connection pair = tcp_pair();
	sigset_t urgent;

	sigemptyset(&urgent);
	sigaddset(&urgent, SIGURG);
	CHECK_OK(sigprocmask(SIG_BLOCK, &urgent, NULL));
	CHECK_OK(fcntl(pair.server, F_SETOWN, getpid()));
	CHECK_EQ(send(pair.client, "!", 1, MSG_OOB), 1);
	CHECK_EQ(sigtimedwait(&urgent, NULL, &(struct timespec){.tv_sec = 5}), SIGURG);
}

TEST(corked_data_goes_when_uncorked_or_after_a_while)
{
	struct connection pair = tcp_pair();

	CHECK_OK(set_int(pair.client, SOL_TCP, TCP_CORK, 1));
	put(pair.client, "a");
	put(pair.client, "b");
	CHECK_OK(set_int(pair.client, SOL_TCP, TCP_CORK, 0));
	CHECK_STREQ(receive(pair.server, 2, MSG_WAITALL), "ab");
	CHECK_EQ(send(pair.client, "c", 1, MSG_MORE), 1);
	CHECK_STREQ(get(pair.server), "c");
}

TEST(sendfile_sends_a_file)
{
	struct connection pair = tcp_pair();
	int file = CHECK_OK(open("file", O_RDWR | O_CREAT, 0600));

	send_pattern(file, LARGE);
	pid_t sender = IN_CHILD({
		for (off_t offset = 0; offset < LARGE;)
			CHECK(sendfile(pair.client, file, &offset, LARGE) > 0);
	});
	close(pair.client);
	CHECK_EQ(receive_pattern(pair.server), LARGE);
	CHECK_EXITS(sender, 0);
}

TEST(a_nonblocking_sendfile_counts_only_what_it_sent)
{
	struct connection pair = tcp_pair();
	int file = CHECK_OK(open("file", O_RDWR | O_CREAT, 0600));
	off_t offset = 0;

	send_pattern(file, LARGE);
	CHECK_OK(set_int(pair.client, SOL_SOCKET, SO_SNDBUF, 65536));
	CHECK_OK(fcntl(pair.client, F_SETFL, O_NONBLOCK));
	while (sendfile(pair.client, file, &offset, LARGE) > 0)
		continue;
	CHECK_EQ(errno, EAGAIN);
	close(pair.client);
	CHECK_EQ(receive_pattern(pair.server), offset);
}

TEST(splice_joins_two_connections_through_a_pipe)
{
	struct connection from = tcp_pair();
	struct connection to = tcp_pair();
	struct ends pipe = make_pipe(0);

	put(from.client, "relayed");
	CHECK_EQ(splice(from.server, NULL, pipe.out, NULL, 4096, 0), 7);
	CHECK_EQ(splice(pipe.in, NULL, to.client, NULL, 4096, 0), 7);
	CHECK_STREQ(get(to.server), "relayed");
	close(from.client);
	CHECK_EQ(splice(from.server, NULL, pipe.out, NULL, 4096, 0), 0);
}

TEST(a_stream_message_has_no_sender)
{
	struct connection pair = tcp_pair();
	struct inet_name name = {.length = sizeof(name.v4)};
	struct iovec parts[] = {{"ab", 2}, {"", 0}, {"cd", 2}};
	char text[5] = "";

	CHECK_EQ(sendmsg(pair.client, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 3}, 0), 4);
	CHECK_EQ(recvfrom(pair.server, text, 4, 0, &name.any, &name.length), 4);
	CHECK_STREQ(text, "abcd");
	CHECK_EQ(name.length, 0);
}

TEST(options_read_back_and_are_inherited)
{
	static const struct {
		int level, name, value;
	} options[] = {
		{SOL_TCP, TCP_NODELAY, 1},	   {SOL_TCP, TCP_KEEPIDLE, 33},
		{SOL_TCP, TCP_KEEPINTVL, 7},	   {SOL_TCP, TCP_KEEPCNT, 4},
		{SOL_TCP, TCP_SYNCNT, 3},	   {SOL_TCP, TCP_LINGER2, 20},
		{SOL_TCP, TCP_USER_TIMEOUT, 9000}, {SOL_TCP, TCP_NOTSENT_LOWAT, 16384},
		{SOL_SOCKET, SO_KEEPALIVE, 1},	   {SOL_IP, IP_TTL, 17},
	};
	int listener = listening_at("127.0.0.1");

	for (size_t i = 0; i < sizeof(options) / sizeof(options[0]); i++)
		CHECK_OK(set_int(listener, options[i].level, options[i].name, options[i].value));
	connected_to("127.0.0.1", port_of(listener), SOCK_STREAM);
	int server = CHECK_OK(accept(listener, NULL, NULL));
	for (size_t i = 0; i < sizeof(options) / sizeof(options[0]); i++)
		CHECK_EQ(get_int(server, options[i].level, options[i].name), options[i].value);
}

TEST(bad_options_are_refused)
{
	int fd = socket_for("127.0.0.1", SOCK_STREAM);

	CHECK_FAILS(set_int(fd, SOL_TCP, TCP_KEEPIDLE, 0), EINVAL);
	CHECK_FAILS(set_int(fd, SOL_TCP, TCP_KEEPCNT, 128), EINVAL);
	CHECK_FAILS(set_int(fd, SOL_TCP, TCP_MAXSEG, 10), EINVAL);
	CHECK_FAILS(set_int(fd, SOL_TCP, TCP_USER_TIMEOUT, -1), EINVAL);
	CHECK_FAILS(set_int(fd, SOL_TCP, 9999, 1), ENOPROTOOPT);
	CHECK_FAILS(set_int(fd, SOL_IP, IP_TTL, 256), EINVAL);
	CHECK_FAILS(set_int(fd, SOL_IPV6, IPV6_V6ONLY, 1), ENOPROTOOPT);
	CHECK_FAILS(setsockopt(fd, SOL_TCP, TCP_NODELAY, "", 1), EINVAL);
	CHECK_FAILS(setsockopt(fd, SOL_TCP, TCP_CONGESTION, "", 0), EINVAL);
}

TEST(tcp_info_describes_a_connection_and_a_listener)
{
	int listener = listening_at("127.0.0.1");
	int client = connected_to("127.0.0.1", port_of(listener), SOCK_STREAM);
	struct tcp_info info;
	socklen_t length = sizeof(info);

	CHECK_OK(getsockopt(client, SOL_TCP, TCP_INFO, &info, &length));
	CHECK_EQ(length, sizeof(info));
	CHECK_EQ(info.tcpi_state, TCP_ESTABLISHED);
	CHECK_EQ(info.tcpi_snd_mss, get_int(client, SOL_TCP, TCP_MAXSEG));
	CHECK(info.tcpi_snd_cwnd >= 4 && info.tcpi_rto >= 200000 && info.tcpi_pmtu == 65535);

	await(listener, POLLIN);
	CHECK_OK(getsockopt(listener, SOL_TCP, TCP_INFO, &info, &length));
	CHECK_EQ(info.tcpi_state, TCP_LISTEN);
	CHECK_EQ(info.tcpi_unacked, 1);
	CHECK_EQ(info.tcpi_sacked, 64);
}
