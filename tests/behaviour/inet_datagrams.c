/* UDP, ping sockets and raw ICMP sockets. */
#include <net/if.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <time.h>

#include <linux/capability.h>
#include <linux/errqueue.h>

#include "inet_sockets.h"

#define HOME "127.0.0.1"
#define LARGEST_V4 65507
#define LARGEST_V6 65527

struct message {
	struct msghdr header;
	struct iovec part;
	struct inet_name sender;
	char text[64];
	_Alignas(struct cmsghdr) char control[256];
};

/* It lasts until the next call. */
static struct message *receive_message(int fd, int flags)
{
	static struct message message;

	message = (struct message){
		.header = {&message.sender.any, sizeof(message.sender.v6), &message.part, 1,
			   message.control, sizeof(message.control)},
		.part = {message.text, sizeof(message.text) - 1},
	};
	CHECK_OK(recvmsg(fd, &message.header, flags));
	return &message;
}

static void *control_of(struct message *message, int level, int type)
{
	for (struct cmsghdr *each = CMSG_FIRSTHDR(&message->header); each;
	     each = CMSG_NXTHDR(&message->header, each)) {
		if (each->cmsg_level == level && each->cmsg_type == type)
			return CMSG_DATA(each);
	}
	FAIL("no control message of type %d", type);
}

static struct connection udp_pair(const char *address)
{
	int server = bound_at(address, SOCK_DGRAM);

	return (struct connection){connected_to(address, port_of(server), SOCK_DGRAM), server};
}

/* A port that stays ours, and where nothing hears a new socket. */
static int deaf_port(void)
{
	return port_of(udp_pair(HOME).client);
}

TEST(datagrams_keep_their_bounds_and_their_sender)
{
	int server = bound_at(HOME, SOCK_DGRAM);
	int client = socket_for(HOME, SOCK_DGRAM);

	CHECK_EQ(send_at(client, "one", HOME, port_of(server)), 3);
	CHECK_EQ(send_at(client, "", HOME, port_of(server)), 0);
	CHECK_EQ(send_at(client, "three", HOME, port_of(server)), 5);
	struct message *first = receive_message(server, 0);
	CHECK_STREQ(first->text, "one");
	CHECK_STREQ(address_text(&first->sender), HOME);
	CHECK_EQ(ntohs(first->sender.v4.sin_port), port_of(client));
	CHECK_STREQ(get(server), "");
	await(server, POLLIN);
	CHECK_EQ(unread(server), 5);
	CHECK_EQ(recv(server, NULL, 0, MSG_PEEK | MSG_TRUNC), 5);
	CHECK_STREQ(receive(server, 2, 0), "th");
	CHECK_EQ(readiness(server), POLLOUT);
}

TEST(sending_needs_a_destination)
{
	int fd = socket_for(HOME, SOCK_DGRAM);

	CHECK_FAILS(write(fd, "x", 1), EDESTADDRREQ);
	CHECK_FAILS(send_at(fd, "x", HOME, 0), EINVAL);
	CHECK_FAILS(send(fd, "x", 1, MSG_OOB), EOPNOTSUPP);
	CHECK_FAILS(listen(fd, 1), EOPNOTSUPP);
	CHECK_FAILS(accept(fd, NULL, NULL), EOPNOTSUPP);
}

static void check_largest(const char *address, ssize_t size)
{
	static char block[65536];
	struct connection pair = udp_pair(address);

	block[size - 1] = 'z';
	CHECK_FAILS(write(pair.client, block, size + 1), EMSGSIZE);
	CHECK_EQ(write(pair.client, block, size), size);
	block[size - 1] = 0;
	CHECK_EQ(read(pair.server, block, sizeof(block)), size);
	CHECK_EQ(block[size - 1], 'z');
}

TEST(the_largest_datagram_arrives_whole)
{
	check_largest(HOME, LARGEST_V4);
	require_ipv6();
	check_largest("::1", LARGEST_V6);
}

TEST(a_connected_socket_hears_only_its_peer)
{
	struct connection pair = udp_pair(HOME);
	struct sockaddr none = {AF_UNSPEC};

	send_at(socket_for(HOME, SOCK_DGRAM), "stranger", HOME, port_of(pair.client));
	send_at(pair.server, "peer", HOME, port_of(pair.client));
	CHECK_STREQ(get(pair.client), "peer");
	CHECK_OK(connect(pair.client, &none, sizeof(none)));
	CHECK_EQ(port_of(pair.client), 0);
	CHECK_FAILS(write(pair.client, "x", 1), EDESTADDRREQ);
}

TEST(a_closed_port_is_reported_to_a_connected_socket)
{
	int fd = connected_to(HOME, deaf_port(), SOCK_DGRAM);

	put(fd, "anyone?");
	CHECK_EQ(await(fd, POLLIN), POLLOUT | POLLERR);
	CHECK_FAILS(read(fd, &fd, 1), ECONNREFUSED);
	CHECK_EQ(readiness(fd), POLLOUT);
}

TEST(the_error_queue_quotes_what_was_sent)
{
	int fd = socket_for(HOME, SOCK_DGRAM);
	int port = deaf_port();

	CHECK_OK(set_int(fd, SOL_IP, IP_RECVERR, 1));
	send_at(fd, "anyone?", HOME, port);
	await(fd, 0);
	struct message *message = receive_message(fd, MSG_ERRQUEUE);
	const struct sock_extended_err *error = control_of(message, SOL_IP, IP_RECVERR);
	CHECK_STREQ(message->text, "anyone?");
	CHECK_EQ(ntohs(message->sender.v4.sin_port), port);
	CHECK_EQ(error->ee_errno, ECONNREFUSED);
	CHECK_EQ(error->ee_origin, SO_EE_ORIGIN_ICMP);
	CHECK_EQ(error->ee_code, ICMP_PORT_UNREACH);
	CHECK_EQ(readiness(fd), POLLOUT);
}

TEST(a_full_socket_drops_the_newest)
{
	struct connection pair = udp_pair(HOME);
	int received = 0;

	CHECK_OK(set_int(pair.server, SOL_SOCKET, SO_RCVBUF, 4096));
	for (int i = 0; i < 200; i++)
		CHECK_EQ(write(pair.client, &i, sizeof(i)), sizeof(i));
	for (int number; recv(pair.server, &number, sizeof(number), MSG_DONTWAIT) > 0; received++)
		CHECK_EQ(number, received);
	CHECK(received > 1 && received < 50);
}

TEST(several_messages_go_in_one_call)
{
	struct connection pair = udp_pair(HOME);
	char texts[3][4] = {"a", "bb", "ccc"};
	struct iovec parts[3];
	struct mmsghdr messages[3];

	for (int i = 0; i < 3; i++) {
		parts[i] = (struct iovec){texts[i], i + 1};
		messages[i] = (struct mmsghdr){{.msg_iov = &parts[i], .msg_iovlen = 1}};
	}
	CHECK_EQ(sendmmsg(pair.client, messages + 1, 2, 0), 2);
	CHECK_EQ(messages[2].msg_len, 3);
	CHECK_EQ(recvmmsg(pair.server, messages, 2, 0, NULL), 2);
	CHECK_STREQ(texts[0], "b");
	CHECK_STREQ(texts[1], "cc");
	CHECK_EQ(messages[1].msg_hdr.msg_flags, MSG_TRUNC);
	put(pair.client, "x");
	CHECK_EQ(recvmmsg(pair.server, messages, 3, MSG_WAITFORONE, NULL), 1);
}

TEST(corking_joins_writes_into_one_datagram)
{
	struct connection pair = udp_pair(HOME);

	CHECK_EQ(send(pair.client, "a", 1, MSG_MORE), 1);
	put(pair.client, "b");
	CHECK_STREQ(get(pair.server), "ab");
	CHECK_OK(set_int(pair.client, SOL_UDP, UDP_CORK, 1));
	put(pair.client, "c");
	put(pair.client, "d");
	CHECK_OK(set_int(pair.client, SOL_UDP, UDP_CORK, 0));
	CHECK_STREQ(get(pair.server), "cd");
}

TEST(packet_info_tells_how_a_datagram_came)
{
	struct connection pair = udp_pair("127.4.5.6");

	CHECK_OK(set_int(pair.server, SOL_IP, IP_PKTINFO, 1));
	CHECK_OK(set_int(pair.server, SOL_IP, IP_RECVTTL, 1));
	CHECK_OK(set_int(pair.server, SOL_IP, IP_RECVTOS, 1));
	CHECK_OK(set_int(pair.server, SOL_SOCKET, SO_TIMESTAMP, 1));
	CHECK_OK(set_int(pair.client, SOL_IP, IP_TTL, 9));
	CHECK_OK(set_int(pair.client, SOL_IP, IP_TOS, 0x10));
	put(pair.client, "x");
	struct message *message = receive_message(pair.server, 0);
	const struct in_pktinfo *info = control_of(message, SOL_IP, IP_PKTINFO);
	const struct timeval *arrival = control_of(message, SOL_SOCKET, SCM_TIMESTAMP);
	CHECK_STREQ(inet_ntoa(info->ipi_addr), "127.4.5.6");
	CHECK_EQ(info->ipi_ifindex, if_nametoindex("lo"));
	CHECK_EQ(*(int *)control_of(message, SOL_IP, IP_TTL), 9);
	CHECK_EQ(*(char *)control_of(message, SOL_IP, IP_TOS), 0x10);
	CHECK(labs(arrival->tv_sec - time(NULL)) < CHECK_DEFAULT_SECONDS);
}

TEST(packet_info_chooses_the_source)
{
	int server = bound_at(HOME, SOCK_DGRAM);
	struct inet_name to = local_name(server);
	struct {
		struct cmsghdr header;
		struct in_pktinfo info;
	} control = {{CMSG_LEN(sizeof(control.info)), SOL_IP, IP_PKTINFO},
		     {.ipi_spec_dst = {inet_addr("127.4.5.6")}}};
	struct msghdr message = {&to.any, to.length, &(struct iovec){"x", 1},
				 1,	  &control,  sizeof(control)};

	CHECK_EQ(sendmsg(socket_for(HOME, SOCK_DGRAM), &message, 0), 1);
	CHECK_STREQ(address_text(&receive_message(server, 0)->sender), "127.4.5.6");
}

TEST(ipv6_packet_info_tells_how_a_datagram_came)
{
	require_ipv6();
	struct connection pair = udp_pair("::1");

	CHECK_OK(set_int(pair.server, SOL_IPV6, IPV6_RECVPKTINFO, 1));
	CHECK_OK(set_int(pair.server, SOL_IPV6, IPV6_RECVHOPLIMIT, 1));
	CHECK_OK(set_int(pair.server, SOL_IPV6, IPV6_RECVTCLASS, 1));
	CHECK_OK(set_int(pair.client, SOL_IPV6, IPV6_UNICAST_HOPS, 9));
	CHECK_OK(set_int(pair.client, SOL_IPV6, IPV6_TCLASS, 0x20));
	put(pair.client, "x");
	struct message *message = receive_message(pair.server, 0);
	const struct in6_pktinfo *info = control_of(message, SOL_IPV6, IPV6_PKTINFO);
	CHECK(IN6_IS_ADDR_LOOPBACK(&info->ipi6_addr));
	CHECK_EQ(*(int *)control_of(message, SOL_IPV6, IPV6_HOPLIMIT), 9);
	CHECK_EQ(*(int *)control_of(message, SOL_IPV6, IPV6_TCLASS), 0x20);
}

TEST(an_ipv6_socket_exchanges_datagrams_with_ipv4)
{
	require_ipv6();
	int server = bound_at("::ffff:127.0.0.1", SOCK_DGRAM);
	int client = connected_to(HOME, port_of(server), SOCK_DGRAM);

	put(client, "x");
	CHECK_STREQ(address_text(&receive_message(server, 0)->sender), "::ffff:127.0.0.1");
	CHECK_EQ(send_at(server, "y", "::ffff:127.0.0.1", port_of(client)), 1);
	CHECK_STREQ(get(client), "y");
}

TEST(broadcast_must_be_asked_for)
{
	int server = bound_at("127.255.255.255", SOCK_DGRAM);
	int client = socket_for(HOME, SOCK_DGRAM);

	CHECK_FAILS(send_at(client, "all", "127.255.255.255", port_of(server)), EACCES);
	CHECK_OK(set_int(client, SOL_SOCKET, SO_BROADCAST, 1));
	CHECK_EQ(send_at(client, "all", "127.255.255.255", port_of(server)), 3);
	CHECK_STREQ(get(server), "all");
}

TEST(a_member_hears_its_group_on_the_loopback)
{
	struct ip_mreqn group = {{inet_addr("239.4.5.6")}, {inet_addr(HOME)}};
	int server = bound_at("239.4.5.6", SOCK_DGRAM);
	int client = socket_for(HOME, SOCK_DGRAM);

	CHECK_OK(setsockopt(server, SOL_IP, IP_ADD_MEMBERSHIP, &group, sizeof(group)));
	CHECK_FAILS(setsockopt(server, SOL_IP, IP_ADD_MEMBERSHIP, &group, sizeof(group)),
		    EADDRINUSE);
	CHECK_OK(setsockopt(client, SOL_IP, IP_MULTICAST_IF, &group, sizeof(group)));
	CHECK_EQ(send_at(client, "members", "239.4.5.6", port_of(server)), 7);
	CHECK_STREQ(get(server), "members");
	CHECK_OK(setsockopt(server, SOL_IP, IP_DROP_MEMBERSHIP, &group, sizeof(group)));
}

TEST(shutdown_wakes_a_reader)
{
	struct connection pair = udp_pair(HOME);

	ONCE_BLOCKED(CHECK_OK(shutdown(pair.client, SHUT_RDWR)));
	CHECK_STREQ(get(pair.client), "");
	CHECK_FAILS(write(pair.client, "x", 1), EPIPE);
}

TEST(a_ping_socket_gets_the_reply_to_its_own_id)
{
	struct icmphdr echo = {ICMP_ECHO, .un.echo.sequence = htons(7)};
	int fd = socket(AF_INET, SOCK_DGRAM, IPPROTO_ICMP);

	if (fd < 0 && errno == EACCES)
		SKIP("ping_group_range leaves us out");
	CHECK_OK(connect_at(fd, HOME, 0));
	CHECK_EQ(write(fd, &echo, sizeof(echo)), sizeof(echo));
	CHECK_EQ(read(fd, &echo, sizeof(echo)), sizeof(echo));
	CHECK_EQ(echo.type, ICMP_ECHOREPLY);
	CHECK_EQ(ntohs(echo.un.echo.id), port_of(fd));
	CHECK_EQ(ntohs(echo.un.echo.sequence), 7);
	CHECK_FAILS(write(fd, &echo, sizeof(echo)), EINVAL);
}

TEST(a_raw_socket_sees_request_and_reply_with_their_ip_headers)
{
	struct icmphdr echo = {ICMP_ECHO, .checksum = htons(0xffff - (ICMP_ECHO << 8))};
	struct {
		struct iphdr ip;
		struct icmphdr icmp;
	} packet;

	require_capability(CAP_NET_RAW);
	int fd = CHECK_OK(socket(AF_INET, SOCK_RAW, IPPROTO_ICMP));
	CHECK_OK(bind_at(fd, "127.7.8.9", 0));
	CHECK_OK(connect_at(fd, "127.7.8.9", 0));
	CHECK_EQ(write(fd, &echo, sizeof(echo)), sizeof(echo));
	CHECK_EQ(read(fd, &packet, sizeof(packet)), sizeof(packet));
	CHECK_EQ(packet.icmp.type, ICMP_ECHO);
	CHECK_EQ(read(fd, &packet, sizeof(packet)), sizeof(packet));
	CHECK_EQ(packet.icmp.type, ICMP_ECHOREPLY);
	CHECK_EQ(ntohs(packet.ip.tot_len), sizeof(packet));
	become_ordinary_user();
	CHECK_FAILS(socket(AF_INET, SOCK_RAW, IPPROTO_ICMP), EPERM);
}
