/* Opening and closing TCP connections. */
#include <netinet/tcp.h>

#include <linux/capability.h>

#include "inet_sockets.h"

#define HOME "127.0.0.1"

static int state_of(int fd)
{
	struct tcp_info info;

	CHECK_OK(getsockopt(fd, SOL_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}));
	return info.tcpi_state;
}

static void close_with_reset(int fd)
{
	CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
			    sizeof(struct linger)));
	close(fd);
}

static void check_both_ends_agree(const char *address)
{
	int listener = listening_at(address);
	int client = connected_to(address, port_of(listener), SOCK_STREAM);
	struct inet_name accepted = {.length = sizeof(accepted.v6)};
	struct inet_name peer = accepted;
	int server = CHECK_OK(accept4(listener, &accepted.any, &accepted.length, SOCK_NONBLOCK));

	CHECK_STREQ(address_text(&accepted), address);
	CHECK_EQ(accepted.length, inet_name(address, 0).length);
	CHECK_EQ(ntohs(accepted.v4.sin_port), port_of(client));
	CHECK_OK(getpeername(client, &peer.any, &peer.length));
	CHECK_EQ(ntohs(peer.v4.sin_port), port_of(listener));
	CHECK_EQ(port_of(server), port_of(listener));
	CHECK(fcntl(server, F_GETFL) & O_NONBLOCK);
	put(server, "hello");
	CHECK_STREQ(get(client), "hello");
}

TEST(both_ends_agree_on_their_addresses)
{
	check_both_ends_agree(HOME);
}

TEST(both_ends_agree_on_their_ipv6_addresses)
{
	require_ipv6();
	check_both_ends_agree("::1");
}

TEST(creation_checks_type_and_protocol)
{
	CHECK_FAILS(socket(AF_INET, SOCK_STREAM, IPPROTO_UDP), EPROTONOSUPPORT);
	CHECK_FAILS(socket(AF_INET, SOCK_DGRAM, IPPROTO_TCP), EPROTONOSUPPORT);
	CHECK_FAILS(socket(AF_INET, SOCK_RDM, 0), ESOCKTNOSUPPORT);
	CHECK_FAILS(socket(AF_INET, SOCK_STREAM, -1), EINVAL);
	CHECK_FAILS(socketpair(AF_INET, SOCK_STREAM, 0, (int[2]){0}), EOPNOTSUPP);
	CHECK_EQ(get_int(socket_for(HOME, SOCK_STREAM), SOL_SOCKET, SO_PROTOCOL), IPPROTO_TCP);
}

TEST(a_new_socket_is_not_connected)
{
	int fd = socket_for(HOME, SOCK_STREAM);
	struct inet_name name = local_name(fd);

	CHECK_STREQ(address_text(&name), "0.0.0.0");
	CHECK_EQ(port_of(fd), 0);
	CHECK_EQ(readiness(fd), POLLOUT | POLLHUP);
	CHECK_FAILS(getpeername(fd, &name.any, &name.length), ENOTCONN);
	CHECK_FAILS(recv(fd, &name, 1, 0), ENOTCONN);
	CHECK_FAILS(send(fd, "x", 1, MSG_NOSIGNAL), EPIPE);
	CHECK_FAILS(accept(fd, NULL, NULL), EINVAL);
	CHECK_FAILS(shutdown(fd, SHUT_WR), ENOTCONN);
}

TEST(bind_checks_its_address)
{
	int fd = socket_for(HOME, SOCK_STREAM);
	struct inet_name name = inet_name(HOME, 0);

	CHECK_FAILS(bind(fd, &name.any, name.length - 1), EINVAL);
	CHECK_FAILS(bind(fd, bad_address, name.length), EFAULT);
	name.any.sa_family = AF_UNIX;
	CHECK_FAILS(bind(fd, &name.any, name.length), EAFNOSUPPORT);
	CHECK_FAILS(bind_at(fd, "203.0.113.77", 0), EADDRNOTAVAIL);
	CHECK_OK(bind_at(fd, "127.4.5.6", 0));
	CHECK_FAILS(bind_at(fd, HOME, 0), EINVAL);
}

TEST(a_low_port_needs_privilege)
{
	if (strcmp(read_file("/proc/sys/net/ipv4/ip_unprivileged_port_start"), "1024\n") != 0)
		SKIP("low ports are open to all here");
	become_ordinary_user();
	CHECK_FAILS(bind_at(socket_for(HOME, SOCK_STREAM), HOME, 1023), EACCES);
}

TEST(a_port_is_shared_only_between_different_addresses)
{
	int port = port_of(bound_at(HOME, SOCK_STREAM));
	int fd = socket_for(HOME, SOCK_STREAM);

	CHECK_FAILS(bind_at(fd, HOME, port), EADDRINUSE);
	CHECK_FAILS(bind_at(fd, "0.0.0.0", port), EADDRINUSE);
	CHECK_OK(bind_at(fd, "127.4.5.6", port));
}

static int socket_with(int option)
{
	int fd = socket_for(HOME, SOCK_STREAM);

	CHECK_OK(set_int(fd, SOL_SOCKET, option, 1));
	return fd;
}

TEST(reuseaddr_lets_a_server_restart_but_not_run_twice)
{
	int listener = socket_with(SO_REUSEADDR);

	CHECK_OK(bind_at(listener, HOME, 0));
	CHECK_OK(listen(listener, 1));
	int port = port_of(listener);
	int client = connected_to(HOME, port, SOCK_STREAM);
	CHECK_FAILS(bind_at(socket_with(SO_REUSEADDR), HOME, port), EADDRINUSE);
	close(CHECK_OK(accept(listener, NULL, NULL)));
	close(listener);
	CHECK_STREQ(get(client), "");
	close(client);

	CHECK_FAILS(bind_at(socket_for(HOME, SOCK_STREAM), HOME, port), EADDRINUSE);
	listener = socket_with(SO_REUSEADDR);
	CHECK_OK(bind_at(listener, HOME, port));
	CHECK_OK(listen(listener, 1));
}

TEST(reuseport_spreads_connections_over_listeners)
{
	int listeners[2];
	int port = 0;

	for (int i = 0; i < 2; i++) {
		listeners[i] = socket_with(SO_REUSEPORT);
		CHECK_OK(bind_at(listeners[i], HOME, port));
		CHECK_OK(listen(listeners[i], 64));
		port = port_of(listeners[i]);
	}
	CHECK_FAILS(bind_at(socket_for(HOME, SOCK_STREAM), HOME, port), EADDRINUSE);
	for (int i = 0; i < 48; i++)
		connected_to(HOME, port, SOCK_STREAM);
	CHECK_EQ(await(listeners[0], POLLIN), POLLIN);
	CHECK_EQ(await(listeners[1], POLLIN), POLLIN);
}

TEST(reuseport_is_for_one_user)
{
	int first = socket_with(SO_REUSEPORT);

	require_capability(CAP_SETUID);
	CHECK_OK(bind_at(first, HOME, 0));
	become_ordinary_user();
	CHECK_FAILS(bind_at(socket_with(SO_REUSEPORT), HOME, port_of(first)), EADDRINUSE);
}

TEST(a_closed_port_refuses_and_the_socket_can_try_again)
{
	int closed = bound_at(HOME, SOCK_STREAM);
	int fd = socket_for(HOME, SOCK_STREAM);

	CHECK_FAILS(connect_at(fd, HOME, port_of(closed)), ECONNREFUSED);
	CHECK_OK(listen(closed, 1));
	CHECK_OK(connect_at(fd, HOME, port_of(closed)));
	CHECK_FAILS(connect_at(fd, HOME, port_of(closed)), EISCONN);
	CHECK_FAILS(listen(fd, 1), EINVAL);
}

TEST(a_nonblocking_connect_reports_success_later)
{
	int port = port_of(listening_at(HOME));
	int fd = socket_for(HOME, SOCK_STREAM | SOCK_NONBLOCK);

	CHECK_FAILS(connect_at(fd, HOME, port), EINPROGRESS);
	CHECK_EQ(await(fd, POLLOUT), POLLOUT);
	CHECK_EQ(get_int(fd, SOL_SOCKET, SO_ERROR), 0);
	CHECK_OK(connect_at(fd, HOME, port));
	CHECK_FAILS(connect_at(fd, HOME, port), EISCONN);
}

TEST(a_nonblocking_connect_reports_refusal_once)
{
	int fd = socket_for(HOME, SOCK_STREAM | SOCK_NONBLOCK);

	CHECK_FAILS(connect_at(fd, HOME, port_of(bound_at(HOME, SOCK_STREAM))), EINPROGRESS);
	CHECK_EQ(await(fd, POLLOUT), POLLIN | POLLOUT | POLLERR | POLLHUP | POLLRDHUP);
	CHECK_EQ(get_int(fd, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
	CHECK_EQ(get_int(fd, SOL_SOCKET, SO_ERROR), 0);
}

TEST(a_full_backlog_makes_a_connect_wait)
{
	int listener = bound_at(HOME, SOCK_STREAM);
	int late = socket_for(HOME, SOCK_STREAM);
	struct timeval brief = {.tv_usec = 20000};

	CHECK_OK(listen(listener, 0));
	connected_to(HOME, port_of(listener), SOCK_STREAM);
	await(listener, POLLIN);
	CHECK_OK(setsockopt(late, SOL_SOCKET, SO_SNDTIMEO, &brief, sizeof(brief)));
	CHECK_FAILS(connect_at(late, HOME, port_of(listener)), EINPROGRESS);
	CHECK_FAILS(connect_at(late, HOME, port_of(listener)), EALREADY);
	CHECK_EQ(state_of(late), TCP_SYN_SENT);
	CHECK_OK(accept(listener, NULL, NULL));
	CHECK_EQ(await(late, POLLOUT), POLLOUT);
}

TEST(accept_waits_and_can_be_interrupted_or_time_out)
{
	int listener = listening_at(HOME);
	struct timeval brief = {.tv_usec = 10000};

	ONCE_BLOCKED(connected_to(HOME, port_of(listener), SOCK_STREAM));
	CHECK_OK(accept(listener, NULL, NULL));
	interrupt_next_wait(0);
	CHECK_FAILS(accept(listener, NULL, NULL), EINTR);
	CHECK_OK(setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof(brief)));
	CHECK_FAILS(accept(listener, NULL, NULL), EAGAIN);
}

TEST(shutting_a_listener_wakes_accept)
{
	int listener = listening_at(HOME);

	ONCE_BLOCKED(CHECK_OK(shutdown(listener, SHUT_RD)));
	CHECK_FAILS(accept(listener, NULL, NULL), EINVAL);
	CHECK_EQ(get_int(listener, SOL_SOCKET, SO_ACCEPTCONN), 0);
}

TEST(closing_a_listener_resets_those_who_wait)
{
	int listener = listening_at(HOME);
	int client = connected_to(HOME, port_of(listener), SOCK_STREAM);

	await(listener, POLLIN);
	close(listener);
	CHECK_FAILS(recv(client, &listener, 1, 0), ECONNRESET);
}

TEST(a_deferred_accept_waits_for_data)
{
	int listener = listening_at(HOME);

	CHECK_OK(set_int(listener, SOL_TCP, TCP_DEFER_ACCEPT, 30));
	int client = connected_to(HOME, port_of(listener), SOCK_STREAM);
	CHECK_EQ(readiness(listener), 0);
	put(client, "request");
	CHECK_STREQ(get(CHECK_OK(accept(listener, NULL, NULL))), "request");
}

TEST(half_close_leaves_the_other_direction_open)
{
	struct connection pair = tcp_pair();

	put(pair.client, "question");
	CHECK_OK(shutdown(pair.client, SHUT_WR));
	CHECK_EQ(await(pair.server, POLLRDHUP), POLLIN | POLLOUT | POLLRDHUP);
	CHECK_EQ(state_of(pair.server), TCP_CLOSE_WAIT);
	CHECK_STREQ(get(pair.server), "question");
	CHECK_STREQ(get(pair.server), "");
	put(pair.server, "answer");
	CHECK_STREQ(get(pair.client), "answer");
	CHECK_EQ(state_of(pair.client), TCP_FIN_WAIT2);
	CHECK_FAILS(send(pair.client, "x", 1, MSG_NOSIGNAL), EPIPE);
	close(pair.server);
	CHECK_EQ(await(pair.client, POLLIN), POLLIN | POLLOUT | POLLRDHUP | POLLHUP);
}

TEST(writing_to_a_closed_peer_raises_sigpipe_the_second_time)
{
	struct connection pair = tcp_pair();

	handle(SIGPIPE, 0);
	close(pair.server);
	await(pair.client, POLLRDHUP);
	put(pair.client, "lost");
	CHECK(await(pair.client, 0) & POLLERR);
	CHECK_FAILS(write(pair.client, "x", 1), EPIPE);
	CHECK_EQ(*signals_handled(), 1);
}

TEST(closing_with_unread_data_resets)
{
	struct connection pair = tcp_pair();
	char byte;

	put(pair.client, "unread");
	await(pair.server, POLLIN);
	close(pair.server);
	CHECK_FAILS(read(pair.client, &byte, 1), ECONNRESET);
	CHECK_EQ(read(pair.client, &byte, 1), 0);
}

TEST(a_linger_of_zero_resets_after_what_has_arrived)
{
	struct connection pair = tcp_pair();
	struct inet_name name = {.length = sizeof(name.v4)};

	put(pair.client, "last");
	close_with_reset(pair.client);
	await(pair.server, 0);
	CHECK_STREQ(get(pair.server), "last");
	CHECK_FAILS(read(pair.server, &name, 1), ECONNRESET);
	CHECK_FAILS(getpeername(pair.server, &name.any, &name.length), ENOTCONN);
}

static long fill_and_linger(int fd, int seconds)
{
	CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, seconds},
			    sizeof(struct linger)));
	return fill(fd);
}

static long drain(int fd)
{
	static char sink[65536];
	long total = 0;

	for (ssize_t count; (count = CHECK_OK(read(fd, sink, sizeof(sink)))) > 0;)
		total += count;
	return total;
}

TEST(a_lingering_close_waits_for_the_peer_to_read)
{
	struct connection pair = tcp_pair();
	long sent = fill_and_linger(pair.client, 600);
	struct ends ready = make_pipe(0);
	struct ends reading = make_pipe(0);
	pid_t reader = IN_CHILD({
		close(pair.client);
		put(ready.out, "x");
		get(reading.in);
		wait_until_asleep(getppid());
		put(ready.out, "reading");
		CHECK_EQ(drain(pair.server), sent);
	});

	get(ready.in);
	put(reading.out, "x");
	CHECK_OK(close(pair.client));
	CHECK_EQ(unread(ready.in), strlen("reading"));
	CHECK_EXITS(reader, 0);
}

TEST(a_lingering_close_gives_up_waiting_but_still_delivers)
{
	struct connection pair = tcp_pair();
	long sent = fill_and_linger(pair.client, 1);
	long start = now_ms();

	CHECK_OK(close(pair.client));
	CHECK(now_ms() - start >= 900);
	CHECK_EQ(drain(pair.server), sent);
}

TEST(connecting_to_no_family_disconnects)
{
	struct connection pair = tcp_pair();
	struct sockaddr none = {AF_UNSPEC};

	CHECK_OK(connect(pair.client, &none, sizeof(none)));
	CHECK_FAILS(read(pair.server, &none, 1), ECONNRESET);
	CHECK_OK(connect_at(pair.client, HOME, port_of(listening_at(HOME))));
}

TEST(a_socket_can_connect_to_itself)
{
	int fd = bound_at(HOME, SOCK_STREAM);

	CHECK_OK(connect_at(fd, HOME, port_of(fd)));
	put(fd, "echo");
	CHECK_STREQ(get(fd), "echo");
}

TEST(an_ipv6_socket_speaks_ipv4_unless_told_not_to)
{
	require_ipv6();
	int listener = listening_at("::ffff:127.0.0.1");
	int only = socket_for("::1", SOCK_STREAM);
	struct inet_name peer = {.length = sizeof(peer.v6)};

	connected_to(HOME, port_of(listener), SOCK_STREAM);
	CHECK_OK(accept(listener, &peer.any, &peer.length));
	CHECK_STREQ(address_text(&peer), "::ffff:127.0.0.1");
	CHECK_FAILS(set_int(listener, SOL_IPV6, IPV6_V6ONLY, 1), EINVAL);

	CHECK_OK(set_int(only, SOL_IPV6, IPV6_V6ONLY, 1));
	CHECK_FAILS(connect_at(only, "::ffff:127.0.0.1", port_of(listener)), ENETUNREACH);
}

TEST(the_ipv6_wildcard_covers_ipv4_unless_told_not_to)
{
	require_ipv6();
	int port = port_of(bound_at(HOME, SOCK_STREAM));
	int fd = socket_for("::", SOCK_STREAM);

	CHECK_OK(set_int(fd, SOL_IPV6, IPV6_V6ONLY, 0));
	CHECK_FAILS(bind_at(fd, "::", port), EADDRINUSE);
	CHECK_OK(set_int(fd, SOL_IPV6, IPV6_V6ONLY, 1));
	CHECK_OK(bind_at(fd, "::", port));
}
