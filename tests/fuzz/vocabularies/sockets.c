/* Unix and IP sockets. */
#include <fcntl.h>
#include <linux/filter.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "support/phrases.h"
#include "vocabularies/addresses.h"

#define UNIX_TYPE NUMBERS(SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_STREAM | SOCK_NONBLOCK)
#define IP_TYPE NUMBERS(SOCK_STREAM, SOCK_DGRAM, SOCK_STREAM | SOCK_NONBLOCK)
#define UNIX_ADDRESS OBJECTS(struct sockaddr_un, {AF_UNIX, "s"}, {AF_UNIX, "\0a"}, {AF_UNIX, "n"})
#define IP_ADDRESS                                                                                 \
	OBJECTS(struct sockaddr_in, {AF_INET, PORT, {LOOPBACK}}, {AF_INET, PORT}, {AF_INET},       \
		{AF_INET, PORT, {GROUP}}, {AF_UNSPEC})
#define LISTENER OBJECTS(struct sockaddr_in, {AF_INET, PORT, {LOOPBACK}})
#define IP6_ADDRESS                                                                                \
	OBJECTS(struct sockaddr_in6, {AF_INET6, PORT, 0, IN6ADDR_LOOPBACK_INIT}, {AF_INET6, PORT})
#define SENDING NUMBERS(0, MSG_DONTWAIT | MSG_NOSIGNAL, MSG_OOB | MSG_NOSIGNAL, MSG_MORE)
#define RECEIVING                                                                                  \
	NUMBERS(MSG_DONTWAIT, 0, MSG_PEEK | MSG_DONTWAIT, MSG_WAITALL, MSG_OOB, MSG_ERRQUEUE,      \
		MSG_TRUNC | MSG_DONTWAIT)
#define SWITCH OBJECTS(int, 1, 0, 2, 5000, -1)
#define SOCKET_OPTION                                                                              \
	NUMBERS(SO_REUSEADDR, SO_REUSEPORT, SO_KEEPALIVE, SO_BROADCAST, SO_SNDBUF, SO_RCVBUF,      \
		SO_OOBINLINE, SO_PASSCRED, SO_RCVLOWAT, SO_TIMESTAMP, SO_PEEK_OFF, SO_ERROR,       \
		SO_PEERCRED, SO_LINGER, SO_RCVTIMEO, SO_BINDTODEVICE)
#define LOW_OPTION NUMBERS(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 16, 18, 25, 26, 33, 34, 49)
#define LEVEL NUMBERS(IPPROTO_TCP, IPPROTO_IP, IPPROTO_IPV6, IPPROTO_UDP)

/* clang-format off */
#define MESSAGE(index, level, type, count, ...)                                                    \
	{{.msg_iov = (struct iovec *)&messages[index].data, .msg_iovlen = 1,                       \
	  .msg_control = (void *)&messages[index].control, .msg_controllen = CMSG_SPACE(4 * (count))}, \
	 {(void *)0x10000000, 100}, {CMSG_LEN(4 * (count)), level, type, {__VA_ARGS__}}}

static const struct {
	struct msghdr header;
	struct iovec data;
	struct {
		size_t length;
		int level, type, words[4];
	} control;
} messages[] = {
	MESSAGE(0, SOL_SOCKET, SCM_RIGHTS, 1, 3),
	MESSAGE(1, SOL_SOCKET, SCM_RIGHTS, 3, 4, 5, 3),
	MESSAGE(2, SOL_SOCKET, SCM_CREDENTIALS, 3, 2, 0, 0),
	MESSAGE(3, IPPROTO_IP, IP_PKTINFO, 3, 1, LOOPBACK, LOOPBACK),
};

#define FILTER(index, load, at)                                                                    \
	{{2, (struct sock_filter *)filters[index].steps},                                          \
	 {BPF_STMT(load, at), BPF_STMT(BPF_RET | BPF_A, 0)}}

static const struct {
	struct sock_fprog program;
	struct sock_filter steps[2];
} filters[] = {
	FILTER(0, BPF_LD | BPF_B | BPF_ABS, 0), FILTER(1, BPF_LD | BPF_W | BPF_IND, 98),
	FILTER(2, BPF_LD | BPF_H | BPF_ABS, SKF_NET_OFF), FILTER(3, BPF_LD | BPF_W | BPF_LEN, 0),
};

VOCABULARY(about_sockets,
	{SYS_socketpair, {NUMBERS(AF_UNIX), UNIX_TYPE, ZERO, OUTPUT}},
	{SYS_socket, {NUMBERS(AF_UNIX), UNIX_TYPE}, true},
	{SYS_bind, {RESULT, UNIX_ADDRESS, LENGTH}, true},
	{SYS_listen, {RESULT, NUMBERS(1, 0)}},
	{SYS_socket, {NUMBERS(AF_UNIX), UNIX_TYPE}, true},
	{SYS_connect, {RESULT, UNIX_ADDRESS, LENGTH}},
	{SYS_socket, {NUMBERS(AF_INET), IP_TYPE}, true},
	{SYS_bind, {RESULT, IP_ADDRESS, LENGTH}, true},
	{SYS_listen, {RESULT, NUMBERS(1, 0)}},
	{SYS_socket, {NUMBERS(AF_INET), IP_TYPE}, true},
	{SYS_connect, {RESULT, IP_ADDRESS, LENGTH}},
	{SYS_socket, {NUMBERS(AF_INET6), IP_TYPE}, true},
	{SYS_bind, {RESULT, IP6_ADDRESS, LENGTH}, true},
	{SYS_listen, {RESULT, NUMBERS(1)}},
	{SYS_socket, {NUMBERS(AF_INET6), IP_TYPE}, true},
	{SYS_connect, {RESULT, IP6_ADDRESS, LENGTH}},
	{SYS_socket, {NUMBERS(AF_INET, AF_INET6), NUMBERS(SOCK_RAW, SOCK_DGRAM),
		      NUMBERS(IPPROTO_ICMP, IPPROTO_ICMPV6, IPPROTO_UDP)}},
	{SYS_connect, {DESCRIPTOR, IP_ADDRESS, LENGTH}},
	{SYS_accept4, {DESCRIPTOR, OUTPUT, OBJECTS(int, 128, 4), NUMBERS(0, SOCK_NONBLOCK)}},
	{SYS_getsockname, {DESCRIPTOR, OUTPUT, OBJECTS(int, 128, 4)}},
	{SYS_getpeername, {DESCRIPTOR, OUTPUT, OBJECTS(int, 128, 4)}},
	{SYS_shutdown, {DESCRIPTOR, NUMBERS(SHUT_RD, SHUT_WR, SHUT_RDWR)}},
	{SYS_close, {DESCRIPTOR}},
	{SYS_sendto, {DESCRIPTOR, TEXTS("\10\0\0\0echo"), SIZE, SENDING}},
	{SYS_sendto, {DESCRIPTOR, TEXTS("\10\0\0\0echo"), SIZE, SENDING, IP_ADDRESS, LENGTH}},
	{SYS_sendto, {DESCRIPTOR, TEXTS("\x80"), SIZE, SENDING, IP6_ADDRESS, LENGTH}},
	{SYS_sendto, {DESCRIPTOR, TEXTS("data"), SIZE, SENDING, UNIX_ADDRESS, LENGTH}},
	{SYS_sendmsg, {DESCRIPTOR, OBJECTS_IN(messages), SENDING}},
	{SYS_recvmsg, {DESCRIPTOR, OBJECTS_IN(messages), RECEIVING}},
	{SYS_recvfrom, {DESCRIPTOR, OUTPUT, SIZE, RECEIVING, OUTPUT, OBJECTS(int, 128)}},
	{SYS_setsockopt, {DESCRIPTOR, NUMBERS(SOL_SOCKET), SOCKET_OPTION, SWITCH, NUMBERS(4, 16)}},
	{SYS_getsockopt, {DESCRIPTOR, NUMBERS(SOL_SOCKET), SOCKET_OPTION, OUTPUT, OBJECTS(int, 64)}},
	{SYS_setsockopt, {DESCRIPTOR, LEVEL, LOW_OPTION, SWITCH, LENGTH}},
	{SYS_getsockopt, {DESCRIPTOR, LEVEL, LOW_OPTION, OUTPUT, OBJECTS(int, 256, 1)}},
	{SYS_setsockopt, {DESCRIPTOR, NUMBERS(IPPROTO_IP),
			  NUMBERS(IP_ADD_MEMBERSHIP, IP_DROP_MEMBERSHIP, IP_MULTICAST_IF),
			  OBJECTS(struct ip_mreq, {{GROUP}, {LOOPBACK}}), LENGTH}},
	{SYS_ioctl, {DESCRIPTOR, NUMBERS(SIOCGIFFLAGS, SIOCSIFFLAGS, SIOCGIFADDR, SIOCGIFMTU,
					 SIOCGIFINDEX, SIOCGIFHWADDR, SIOCATMARK, FIONREAD, TIOCOUTQ),
		     OBJECTS(struct ifreq, {.ifr_name = "lo"}, {.ifr_name = "lo", .ifr_flags = IFF_UP})}},
	{SYS_socket, {NUMBERS(AF_INET, AF_INET6, AF_UNIX), IP_TYPE}, true},
	{SYS_setsockopt, {RESULT, NUMBERS(SOL_SOCKET), BELOW(80), SWITCH, NUMBERS(4, 16, 1)}, true},
	{SYS_getsockopt, {RESULT, NUMBERS(SOL_SOCKET), BELOW(80), OUTPUT, OBJECTS(int, 64, 2)}, true},
	{SYS_close, {RESULT}},
	{SYS_socket, {NUMBERS(AF_INET6), IP_TYPE}, true},
	{SYS_setsockopt, {RESULT, LEVEL, BELOW(80), SWITCH, NUMBERS(4, 20, 1)}, true},
	{SYS_getsockopt, {RESULT, LEVEL, BELOW(80), OUTPUT, OBJECTS(int, 256, 1)}, true},
	{SYS_close, {RESULT}},
	{SYS_socket, {NUMBERS(AF_INET), NUMBERS(SOCK_STREAM)}, true},
	{SYS_setsockopt, {RESULT, NUMBERS(IPPROTO_TCP), BELOW(40), SWITCH, LENGTH}, true},
	{SYS_getsockopt, {RESULT, NUMBERS(IPPROTO_TCP), BELOW(40), OUTPUT, OBJECTS(int, 256)}, true},
	{SYS_close, {RESULT}},
	/* Both ends of a connection, with bytes on their way. */
	{SYS_socket, {NUMBERS(AF_INET), NUMBERS(SOCK_STREAM)}, true},
	{SYS_bind, {RESULT, LISTENER, LENGTH}, true},
	{SYS_listen, {RESULT, NUMBERS(4)}},
	{SYS_socket, {NUMBERS(AF_INET), NUMBERS(SOCK_STREAM)}, true},
	{SYS_connect, {RESULT, LISTENER, LENGTH}, true},
	{SYS_accept4, {NUMBERS(3, 4)}, true},
	{SYS_setsockopt, {RESULT, NUMBERS(SOL_SOCKET), SOCKET_OPTION, OBJECTS(int, 1, 1),
			  NUMBERS(8)}, true},
	{SYS_sendto, {RESULT, TEXTS("data"), SIZE, SENDING}},
	{SYS_setsockopt, {DESCRIPTOR, NUMBERS(IPPROTO_TCP, SOL_SOCKET),
			  NUMBERS(TCP_CONGESTION, SO_BINDTODEVICE), TEXTS("reno", "cubic", "lo", "eth0"),
			  LENGTH}},
	{SYS_recvmmsg, {DESCRIPTOR, OBJECTS_IN(messages), NUMBERS(1, 2), RECEIVING,
			OBJECTS(struct timespec, {0}, {1}, {0, -1})}},
	{SYS_ioctl, {DESCRIPTOR, NUMBERS(FIOSETOWN, FIOGETOWN, SIOCSPGRP, FIOASYNC),
		     OBJECTS(int, 2, -2, 1)}},
	{SYS_setsockopt, {DESCRIPTOR, NUMBERS(SOL_SOCKET),
			  NUMBERS(SO_ATTACH_FILTER, SO_DETACH_FILTER, SO_LOCK_FILTER),
			  OBJECTS_IN(filters), NUMBERS(sizeof(struct sock_fprog))}});
/* clang-format on */
