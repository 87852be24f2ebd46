/* Datagrams of IP: their control data, errors and groups. */
#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include "support/phrases.h"
#include "vocabularies/addresses.h"

#define DATAGRAMS NUMBERS(SOCK_DGRAM | SOCK_NONBLOCK)
#define ON OBJECTS(int, 1)
#define WANTED_V4                                                                                  \
	NUMBERS(IP_PKTINFO, IP_RECVTTL, IP_RECVTOS, IP_RECVORIGDSTADDR, IP_RECVERR, IP_RECVFRAGSIZE)
#define WANTED_V6                                                                                  \
	NUMBERS(IPV6_RECVPKTINFO, IPV6_RECVHOPLIMIT, IPV6_RECVTCLASS, IPV6_RECVORIGDSTADDR,        \
		IPV6_RECVERR, IPV6_2292PKTINFO, IPV6_2292HOPLIMIT, IPV6_DONTFRAG)
#define WANTED_BY_ANY NUMBERS(SO_TIMESTAMP, SO_TIMESTAMPNS, SO_RXQ_OVFL, SO_BROADCAST, SO_REUSEADDR)
#define RECEIVING NUMBERS(0, 0, MSG_ERRQUEUE, MSG_PEEK)
#define GROUP_OPTION                                                                               \
	NUMBERS(MCAST_JOIN_GROUP, MCAST_LEAVE_GROUP, MCAST_JOIN_SOURCE_GROUP, MCAST_BLOCK_SOURCE,  \
		MCAST_LEAVE_SOURCE_GROUP, MCAST_UNBLOCK_SOURCE)

/* As a struct sockaddr_storage. */
union stored_address {
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_storage room;
};

struct source_request {
	uint32_t interface;
	union stored_address group, source;
};

struct source_filter {
	uint32_t interface;
	union stored_address group;
	uint32_t mode, count;
	union stored_address source;
};

/* clang-format off */
#define ANY_V4 OBJECTS(struct sockaddr_in, {AF_INET, PORT})
#define ANY_V6 OBJECTS(struct sockaddr_in6, {AF_INET6, PORT})
#define PEER_V4                                                                                    \
	OBJECTS(struct sockaddr_in, {AF_INET, PORT, {LOOPBACK}}, {AF_INET, PORT + 1, {LOOPBACK}},  \
		{AF_INET, PORT, {NEIGHBOUR}}, {AF_INET, PORT, {GROUP}}, {AF_INET, PORT, {~0U}})
#define PEER_V6                                                                                    \
	OBJECTS(struct sockaddr_in6, {AF_INET6, PORT, 0, IN6ADDR_LOOPBACK_INIT},                   \
		{AF_INET6, PORT + 1, 0, IN6ADDR_LOOPBACK_INIT}, {AF_INET6, PORT, 0, NEIGHBOUR_V6}, \
		{AF_INET6, PORT, 0, GROUP_V6, 2},                                                  \
		{AF_INET6, PORT, 0, {{{[10] = 0xff, 0xff, 127, 0, 0, 1}}}})
#define STORED_GROUP_V4 {.v4 = {AF_INET, 0, {GROUP}}}
#define STORED_GROUP_V6 {.v6 = {AF_INET6, 0, 0, GROUP_V6}}
#define STORED_SOURCE_V4 {.v4 = {AF_INET, 0, {NEIGHBOUR}}}
#define STORED_SOURCE_V6 {.v6 = {AF_INET6, 0, 0, NEIGHBOUR_V6}}

#define MESSAGE(index, level, type, bytes, ...)                                                    \
	{{.msg_iov = (struct iovec *)&messages[index].data, .msg_iovlen = 1,                       \
	  .msg_control = (void *)&messages[index].control, .msg_controllen = CMSG_SPACE(bytes)},   \
	 {(void *)0x10000000, 2000}, {CMSG_LEN(bytes), level, type, {__VA_ARGS__}}}

static const struct {
	struct msghdr header;
	struct iovec data;
	struct {
		size_t length;
		int level, type, words[6];
	} control;
} messages[] = {
	MESSAGE(0, SOL_IP, IP_TTL, 4, 9), MESSAGE(1, SOL_IP, IP_TOS, 1, 16),
	MESSAGE(2, SOL_IP, IP_TOS, 4, 300), MESSAGE(3, SOL_IP, IP_PKTINFO, 12, 1, LOOPBACK),
	MESSAGE(4, SOL_IPV6, IPV6_HOPLIMIT, 4, -1), MESSAGE(5, SOL_IPV6, IPV6_TCLASS, 4, 8),
	MESSAGE(6, SOL_IPV6, IPV6_PKTINFO, 20, [4] = 1), MESSAGE(7, SOL_UDP, UDP_SEGMENT, 2, 500),
	MESSAGE(8, SOL_SOCKET, SCM_TXTIME, 8, 0), MESSAGE(9, SOL_IP, IP_TTL, 4, 0),
};

#define ROOM(index)                                                                                \
	{{(void *)0x10000000, 128, (struct iovec *)&rooms[index].data, 1, (void *)0x10000000, 512}, \
	 {(void *)0x10000000, 100}}

static const struct {
	struct msghdr header;
	struct iovec data;
} rooms[] = {ROOM(0)};

VOCABULARY(about_datagrams,
	/* These two talk to themselves. */
	{SYS_socket, {NUMBERS(AF_INET), DATAGRAMS}, true},
	{SYS_setsockopt, {RESULT, NUMBERS(SOL_IP), WANTED_V4, ON, LENGTH}, true},
	{SYS_setsockopt, {RESULT, NUMBERS(SOL_SOCKET), WANTED_BY_ANY, ON, LENGTH}, true},
	{SYS_bind, {RESULT, ANY_V4, LENGTH}, true},
	{SYS_connect, {RESULT, PEER_V4, LENGTH}, true},
	{SYS_sendmsg, {RESULT, OBJECTS_IN(messages)}, true},
	{SYS_recvmsg, {RESULT, OBJECTS_IN(rooms), RECEIVING}, true},
	{SYS_getsockopt, {RESULT, NUMBERS(SOL_IP), BELOW(53), OUTPUT, OBJECTS(int, 64)}, true},
	{SYS_close, {RESULT}},
	{SYS_socket, {NUMBERS(AF_INET6), DATAGRAMS}, true},
	{SYS_setsockopt, {RESULT, NUMBERS(SOL_IPV6), WANTED_V6, ON, LENGTH}, true},
	{SYS_bind, {RESULT, ANY_V6, LENGTH}, true},
	{SYS_connect, {RESULT, PEER_V6, LENGTH}, true},
	{SYS_sendmsg, {RESULT, OBJECTS_IN(messages)}, true},
	{SYS_recvmsg, {RESULT, OBJECTS_IN(rooms), RECEIVING}, true},
	{SYS_getsockopt, {RESULT, NUMBERS(SOL_IPV6), BELOW(80), OUTPUT, OBJECTS(int, 64)}},
	{SYS_socket, {NUMBERS(AF_INET), DATAGRAMS}, true},
	{SYS_setsockopt, {RESULT, NUMBERS(SOL_IP),
			  NUMBERS(IP_ADD_MEMBERSHIP, IP_ADD_MEMBERSHIP, IP_MULTICAST_IF),
			  OBJECTS(struct ip_mreqn, {{GROUP}, {0}, 1}, {{GROUP}, {OWN_ADDRESS}}),
			  NUMBERS(12, 8, 4)}, true},
	{SYS_setsockopt, {RESULT, NUMBERS(SOL_IP),
			  NUMBERS(IP_ADD_SOURCE_MEMBERSHIP, IP_DROP_SOURCE_MEMBERSHIP,
				  IP_BLOCK_SOURCE, IP_UNBLOCK_SOURCE, IP_MSFILTER),
			  OBJECTS(struct ip_msfilter, {{GROUP}, {LOOPBACK}, NEIGHBOUR},
				  {{GROUP}, {LOOPBACK}, MCAST_INCLUDE, 1, {{NEIGHBOUR}}}), LENGTH},
	 true},
	{SYS_setsockopt, {RESULT, NUMBERS(SOL_IP), GROUP_OPTION,
			  OBJECTS(struct source_request, {1, STORED_GROUP_V4, STORED_SOURCE_V4}),
			  LENGTH}, true},
	{SYS_setsockopt, {RESULT, NUMBERS(SOL_IP), NUMBERS(MCAST_MSFILTER),
			  OBJECTS(struct source_filter, {1, STORED_GROUP_V4, 1, 1, STORED_SOURCE_V4},
				  {1, STORED_GROUP_V4, 0, 99}, {1, STORED_GROUP_V4, 7}), LENGTH}, true},
	{SYS_getsockopt, {RESULT, NUMBERS(SOL_IP), NUMBERS(MCAST_MSFILTER),
			  OBJECTS(struct source_filter, {1, STORED_GROUP_V4, 0, 1}),
			  OBJECTS(int, sizeof(struct source_filter))}},
	{SYS_socket, {NUMBERS(AF_INET6), DATAGRAMS}, true},
	{SYS_setsockopt, {RESULT, NUMBERS(SOL_IPV6), NUMBERS(IPV6_JOIN_GROUP, IPV6_LEAVE_GROUP),
			  OBJECTS(struct ipv6_mreq, {GROUP_V6, 1}), LENGTH}, true},
	{SYS_setsockopt, {RESULT, NUMBERS(SOL_IPV6), GROUP_OPTION,
			  OBJECTS(struct source_request, {1, STORED_GROUP_V6, STORED_SOURCE_V6},
				  {1, STORED_GROUP_V6, STORED_SOURCE_V4}), LENGTH}, true},
	{SYS_getsockopt, {RESULT, NUMBERS(SOL_IPV6), NUMBERS(MCAST_MSFILTER),
			  OBJECTS(struct source_filter, {1, STORED_GROUP_V6, 0, 1}),
			  OBJECTS(int, sizeof(struct source_filter))}},
	{SYS_socket, {NUMBERS(AF_INET, AF_INET6), NUMBERS(SOCK_DGRAM, SOCK_RAW),
		      NUMBERS(IPPROTO_UDP, IPPROTO_ICMP, IPPROTO_ICMPV6)}, true},
	{SYS_setsockopt, {RESULT, NUMBERS(SOL_IP, SOL_IPV6, SOL_UDP, SOL_RAW), BELOW(105),
			  OBJECTS(int, 1, 0, -1, 300, 0x01000000), NUMBERS(4, 1)}, true},
	{SYS_sendto, {RESULT, TEXTS("\10\0\0\0echo"), SIZE, ZERO, PEER_V4, LENGTH}, true},
	{SYS_sendto, {RESULT, TEXTS("\x80"), SIZE, ZERO, PEER_V6, LENGTH}},
	{SYS_sendmsg, {DESCRIPTOR, OBJECTS_IN(messages)}},
	{SYS_recvmsg, {DESCRIPTOR, OBJECTS_IN(rooms), RECEIVING}});
/* clang-format on */
