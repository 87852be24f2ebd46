/* Asking about links, addresses, routes and sockets, and changing them in a namespace. */
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <linux/veth.h>

#include "support/phrases.h"
#include "vocabularies/addresses.h"

#define ASKING (NLM_F_REQUEST | NLM_F_ACK)
#define DUMPING (NLM_F_REQUEST | NLM_F_DUMP)
#define CREATING (ASKING | NLM_F_CREATE)
#define WITHOUT_WAITING NUMBERS(SOCK_RAW | SOCK_NONBLOCK)

struct word_attribute {
	struct rtattr header;
	uint32_t value;
};

struct link_request {
	struct nlmsghdr header;
	struct ifinfomsg link;
	struct word_attribute attribute;
};

struct new_link_request {
	struct nlmsghdr header;
	struct ifinfomsg link;
	struct word_attribute name;
	struct rtattr info, kind;
	char kind_name[8];
	struct rtattr data, peer;
	struct ifinfomsg peer_link;
	struct word_attribute peer_name;
};

struct address_request {
	struct nlmsghdr header;
	struct ifaddrmsg address;
	struct word_attribute local, other;
};

struct route_request {
	struct nlmsghdr header;
	struct rtmsg route;
	struct word_attribute destination, link, other;
};

struct socket_request {
	struct nlmsghdr header;
	struct inet_diag_req_v2 sockets;
	struct rtattr filter;
	struct inet_diag_bc_op test;
	uint32_t operand[3];
};

/* clang-format off */
#define WORD(type, value) {{sizeof(struct word_attribute), type}, value}
#define NAME_A 0x61 /* "a" */
#define NAME_B 0x62
#define BYTES_FROM(member) (sizeof(struct new_link_request) - offsetof(struct new_link_request, member))

#define DUMP(type, family) {{NLMSG_LENGTH(sizeof(struct ifinfomsg)), type, DUMPING}, {family}}
#define OF_LINK(type, index, flags, first)                                                         \
	{{sizeof(struct link_request), type, ASKING},                                              \
	 {.ifi_index = (index), .ifi_flags = (flags), .ifi_change = IFF_UP}, first}
#define LINK_REQUEST                                                                               \
	OBJECTS(struct link_request, DUMP(RTM_GETLINK, 0), DUMP(RTM_GETADDR, 0),                   \
		DUMP(RTM_GETADDR, AF_INET6), DUMP(RTM_GETROUTE, 0), DUMP(RTM_GETROUTE, AF_INET),   \
		DUMP(RTM_GETROUTE, AF_INET6), DUMP(RTM_GETNEIGH, 0), DUMP(RTM_GETRULE, 0),         \
		DUMP(RTM_GETQDISC, 0), DUMP(RTM_GETNETCONF, 0), DUMP(RTM_GETNEXTHOP, 0),           \
		OF_LINK(RTM_GETLINK, 1, 0, WORD(IFLA_EXT_MASK, 1)),                                \
		OF_LINK(RTM_GETLINK, 0, 0, WORD(IFLA_IFNAME, NAME_A)),                             \
		OF_LINK(RTM_NEWLINK, 1, IFF_UP, WORD(IFLA_MTU, 1400)),                             \
		OF_LINK(RTM_NEWLINK, 2, IFF_UP, WORD(IFLA_MTU, 1400)),                             \
		OF_LINK(RTM_SETLINK, 3, IFF_UP, WORD(IFLA_MTU, 9)),                                \
		OF_LINK(RTM_SETLINK, 2, 0, WORD(IFLA_IFNAME, NAME_B)),                             \
		OF_LINK(RTM_SETLINK, 2, 0, WORD(IFLA_ADDRESS, 2)),                                 \
		OF_LINK(RTM_SETLINK, 2, 0, WORD(IFLA_NET_NS_PID, 3)),                              \
		OF_LINK(RTM_SETLINK, 2, 0, WORD(IFLA_NET_NS_FD, 3)),                               \
		OF_LINK(RTM_DELLINK, 0, 0, WORD(IFLA_IFNAME, NAME_A)))

#define NEW_LINK(kind_text, flags)                                                                 \
	{{sizeof(struct new_link_request), RTM_NEWLINK, CREATING | NLM_F_EXCL},                    \
	 {.ifi_flags = (flags), .ifi_change = IFF_UP}, WORD(IFLA_IFNAME, NAME_A),                  \
	 {BYTES_FROM(info), IFLA_LINKINFO}, {12, IFLA_INFO_KIND}, kind_text,                       \
	 {BYTES_FROM(data), IFLA_INFO_DATA}, {BYTES_FROM(peer), VETH_INFO_PEER}, {0},              \
	 WORD(IFLA_IFNAME, NAME_B)}
#define NEW_LINK_REQUEST                                                                           \
	OBJECTS(struct new_link_request, NEW_LINK("veth", IFF_UP), NEW_LINK("dummy", IFF_UP),      \
		NEW_LINK("veth", 0), NEW_LINK("bridge", 0))

#define OF_ADDRESS(type, index, length, value, other)                                              \
	{{sizeof(struct address_request), type, CREATING},                                         \
	 {AF_INET, length, .ifa_index = (index)}, WORD(IFA_LOCAL, value), other}
#define ADDRESS_REQUEST                                                                            \
	OBJECTS(struct address_request,                                                            \
		OF_ADDRESS(RTM_NEWADDR, 2, 24, OWN_ADDRESS, WORD(IFA_ADDRESS, OWN_ADDRESS)),       \
		OF_ADDRESS(RTM_NEWADDR, 3, 24, NEIGHBOUR, WORD(IFA_FLAGS, 0)),                     \
		OF_ADDRESS(RTM_NEWADDR, 1, 8, LOOPBACK, WORD(IFA_LABEL, NAME_A)),                  \
		OF_ADDRESS(RTM_NEWADDR, 2, 33, OWN_ADDRESS, WORD(IFA_FLAGS, 0)),                   \
		OF_ADDRESS(RTM_DELADDR, 2, 24, OWN_ADDRESS, WORD(IFA_FLAGS, 0)),                   \
		OF_ADDRESS(RTM_DELADDR, 1, 8, LOOPBACK, WORD(IFA_FLAGS, 0)))

#define OF_ROUTE(type, flags, length, value, other)                                                \
	{{sizeof(struct route_request), type, flags},                                              \
	 {AF_INET, length, .rtm_table = RT_TABLE_MAIN, .rtm_type = RTN_UNICAST},                   \
	 WORD(RTA_DST, value), WORD(RTA_OIF, 2), other}
#define ROUTE_REQUEST                                                                              \
	OBJECTS(struct route_request,                                                              \
		OF_ROUTE(RTM_NEWROUTE, CREATING, 0, 0, WORD(RTA_GATEWAY, NEIGHBOUR)),              \
		OF_ROUTE(RTM_NEWROUTE, CREATING, 16, SUBNET, WORD(RTA_PRIORITY, 5)),               \
		OF_ROUTE(RTM_NEWROUTE, CREATING | NLM_F_REPLACE, 24, SUBNET,                       \
			 WORD(RTA_PREFSRC, OWN_ADDRESS)),                                          \
		OF_ROUTE(RTM_NEWROUTE, CREATING, 8, NEIGHBOUR, WORD(RTA_TABLE, 7)),                \
		OF_ROUTE(RTM_DELROUTE, ASKING, 24, SUBNET, WORD(RTA_PRIORITY, 0)),                 \
		OF_ROUTE(RTM_GETROUTE, ASKING, 32, NEIGHBOUR, WORD(RTA_SRC, OWN_ADDRESS)),         \
		OF_ROUTE(RTM_GETROUTE, ASKING, 32, NEIGHBOUR + 1, WORD(RTA_PRIORITY, 0)),          \
		OF_ROUTE(RTM_GETROUTE, ASKING, 32, LOOPBACK, WORD(RTA_PRIORITY, 0)))

#define OF_SOCKETS(family, protocol, code, ...)                                                    \
	{{sizeof(struct socket_request), SOCK_DIAG_BY_FAMILY, DUMPING},                            \
	 {family, protocol, .idiag_ext = 0xff, .idiag_states = ~0U},                               \
	 {20, INET_DIAG_REQ_BYTECODE}, {code, 16, 20}, {__VA_ARGS__}}
#define OF_TCP(code, ...) OF_SOCKETS(AF_INET, IPPROTO_TCP, INET_DIAG_BC_##code, __VA_ARGS__)
#define SOCKET_REQUEST                                                                             \
	OBJECTS(struct socket_request, OF_SOCKETS(AF_INET6, IPPROTO_TCP, INET_DIAG_BC_NOP, 0),     \
		OF_SOCKETS(AF_INET, IPPROTO_UDP, INET_DIAG_BC_NOP, 0), OF_TCP(NOP, 0),             \
		OF_TCP(JMP, 0), OF_TCP(S_EQ, 0), OF_TCP(S_GE, 0), OF_TCP(S_LE, 0), OF_TCP(D_EQ, 0), \
		OF_TCP(D_GE, 0), OF_TCP(D_LE, 0), OF_TCP(AUTO, 0), OF_TCP(DEV_COND, 0),            \
		OF_TCP(MARK_COND, 0), OF_TCP(S_COND, AF_INET | 8 << 8, -1, LOOPBACK),              \
		OF_TCP(D_COND, AF_UNSPEC, -1), OF_TCP(S_COND, AF_INET6 | 200 << 8, 7000))

#define INTERFACE_REQUEST                                                                          \
	NUMBERS(SIOCGIFNAME, SIOCGIFMETRIC, SIOCGIFTXQLEN, SIOCGIFMAP, SIOCGIFADDR, SIOCGIFDSTADDR, \
		SIOCGIFBRDADDR, SIOCGIFNETMASK, SIOCETHTOOL, SIOCGIFCONF, SIOCGIFHWADDR,           \
		SIOCSIFFLAGS, SIOCSIFMTU, SIOCSIFNAME, SIOCSIFADDR, SIOCSIFNETMASK, SIOCADDRT)
#define WITH_ADDRESS(name, ...) {.ifr_name = name, .ifr_addr = {AF_INET, {0, 0, __VA_ARGS__}}}
#define INTERFACE                                                                                  \
	OBJECTS(struct ifreq, {.ifr_name = "lo", .ifr_flags = IFF_UP}, {.ifr_name = "eth0"},       \
		{.ifr_name = "a", .ifr_mtu = 1401}, WITH_ADDRESS("lo", 10, 0, 0, 1),               \
		WITH_ADDRESS("lo", -1, -1), WITH_ADDRESS("a", -84, 16, 0, 1), WITH_ADDRESS("lo", 0))

VOCABULARY(about_netlink,
	{SYS_unshare, {NUMBERS(CLONE_NEWNET, CLONE_NEWUSER | CLONE_NEWNET)}},
	{SYS_socket, {NUMBERS(AF_NETLINK), WITHOUT_WAITING}, true},
	{SYS_write, {RESULT, NEW_LINK_REQUEST, LENGTH}, true},
	{SYS_write, {RESULT, ADDRESS_REQUEST, LENGTH}, true},
	{SYS_write, {RESULT, ROUTE_REQUEST, LENGTH}, true},
	{SYS_write, {RESULT, LINK_REQUEST, LENGTH}, true},
	{SYS_read, {RESULT, OUTPUT, NUMBERS(8192, 16)}},
	{SYS_socket, {NUMBERS(AF_NETLINK), WITHOUT_WAITING}, true},
	{SYS_bind, {RESULT, OBJECTS(struct sockaddr_nl, {AF_NETLINK}, {AF_NETLINK, 0, 7, ~0U}),
		    LENGTH}, true},
	{SYS_setsockopt, {RESULT, NUMBERS(SOL_NETLINK), BELOW(14), OBJECTS(int, 1, 0, 99), LENGTH},
	 true},
	{SYS_getsockopt, {RESULT, NUMBERS(SOL_NETLINK), BELOW(14), OUTPUT, OBJECTS(int, 8)}, true},
	{SYS_write, {RESULT, LINK_REQUEST, LENGTH}, true},
	{SYS_recvfrom, {RESULT, OUTPUT, NUMBERS(8192, 16), NUMBERS(0, MSG_PEEK | MSG_TRUNC)}},
	{SYS_socket, {NUMBERS(AF_INET), NUMBERS(SOCK_STREAM)}, true},
	{SYS_listen, {RESULT, NUMBERS(1)}, true},
	{SYS_ioctl, {RESULT, INTERFACE_REQUEST, INTERFACE}},
	{SYS_socket, {NUMBERS(AF_NETLINK), WITHOUT_WAITING, NUMBERS(NETLINK_SOCK_DIAG)}, true},
	{SYS_write, {RESULT, SOCKET_REQUEST, LENGTH}, true},
	{SYS_read, {RESULT, OUTPUT, NUMBERS(8192)}},
	{SYS_write, {DESCRIPTOR, LINK_REQUEST, LENGTH}},
	{SYS_write, {DESCRIPTOR, ADDRESS_REQUEST, LENGTH}},
	{SYS_write, {DESCRIPTOR, ROUTE_REQUEST, LENGTH}},
	{SYS_ioctl, {DESCRIPTOR, INTERFACE_REQUEST, INTERFACE}});
/* clang-format on */
