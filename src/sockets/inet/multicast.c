/* The multicast options of datagram sockets. */
#include "sockets/inet/internal.h"

int multicast_get_option(struct inet_socket *inet, struct socket_option *option)
{
	const struct datagram_socket *socket = datagram_of(inet->net);
	uint32_t source = ip_to_v4(socket->multicast.source);

	if (option->level == SOL_IPV6 && !inet->net->is_v6)
		return -ENOPROTOOPT;
	switch (AT(option->level, option->name)) {
	case AT(SOL_IP, IP_MULTICAST_TTL):
	case AT(SOL_IPV6, IPV6_MULTICAST_HOPS):
		return ip_option_write(option, socket->multicast.hop_limit);
	case AT(SOL_IP, IP_MULTICAST_LOOP):
	case AT(SOL_IPV6, IPV6_MULTICAST_LOOP):
		return ip_option_write(option, socket->multicast.loop);
	case AT(SOL_IP, IP_MULTICAST_IF):
		return option_write(option, &source, sizeof(source));
	case AT(SOL_IPV6, IPV6_MULTICAST_IF):
		return option_write_int(option, socket->multicast.interface);
	default:
		return -ENOPROTOOPT;
	}
}

/* Reads a struct ip_mreqn, or the struct ip_mreq that it extends. */
static int read_request_v4(const struct socket_option *option, struct ip_mreqn *request)
{
	*request = (struct ip_mreqn){0};
	return option_read(option, request,
			   option->length >= sizeof(*request) ? sizeof(*request)
							      : sizeof(struct ip_mreq));
}

/* Returns the index of the interface that a request names, 0 if it names none, or -ENODEV. */
static int requested_interface(struct netstack *stack, const struct ip_mreqn *request)
{
	const struct interface *interface;

	if (request->imr_ifindex)
		interface = interface_by_index(stack, request->imr_ifindex);
	else if (request->imr_address.s_addr)
		interface = interface_by_address(stack, ip_from_v4(request->imr_address.s_addr));
	else
		return 0;
	return interface ? interface->index : -ENODEV;
}

static int set_interface_v4(struct datagram_socket *socket, const struct socket_option *option)
{
	struct ip_mreqn request = {0};

	if (option->length >= sizeof(struct ip_mreq))
		TRY(read_request_v4(option, &request));
	else
		TRY(option_read(option, &request.imr_address, sizeof(request.imr_address)));
	int interface = requested_interface(socket->socket.stack, &request);
	if (interface < 0)
		return -EADDRNOTAVAIL;
	socket->multicast.interface = interface;
	socket->multicast.source = ip_from_v4(request.imr_address.s_addr);
	return 0;
}

static int read_membership(struct netstack *stack, const struct socket_option *option,
			   struct membership *membership)
{
	if (option->name == MCAST_JOIN_GROUP || option->name == MCAST_LEAVE_GROUP) {
		struct group_req request;
		struct socket_address group;

		TRY(option_read(option, &request, sizeof(request)));
		group.storage = request.gr_group;
		if (group.family != (option->level == SOL_IP ? AF_INET : AF_INET6))
			return -EINVAL;
		membership->group = option->level == SOL_IP ? ip_from_v4(group.in.sin_addr.s_addr)
							    : ip_from_v6(&group.in6.sin6_addr);
		membership->interface = (int)request.gr_interface;
	} else if (option->level == SOL_IP) {
		struct ip_mreqn request;

		TRY(read_request_v4(option, &request));
		membership->group = ip_from_v4(request.imr_multiaddr.s_addr);
		membership->interface = TRY(requested_interface(stack, &request));
	} else {
		struct ipv6_mreq request;

		TRY(option_read(option, &request, sizeof(request)));
		membership->group = ip_from_v6(&request.ipv6mr_multiaddr);
		membership->interface = (int)request.ipv6mr_interface;
	}
	return 0;
}

int multicast_set_option(struct inet_socket *inet, struct socket_option *option)
{
	struct datagram_socket *socket = datagram_of(inet->net);
	struct netstack *stack = inet->net->stack;
	struct membership membership;
	int value;

	if (option->level == SOL_IPV6 && !inet->net->is_v6)
		return -ENOPROTOOPT;
	switch (AT(option->level, option->name)) {
	case AT(SOL_IP, IP_MULTICAST_TTL):
	case AT(SOL_IPV6, IPV6_MULTICAST_HOPS):
		TRY(ip_option_read(option, &value));
		if (value < -1 || value > UINT8_MAX)
			return -EINVAL;
		socket->multicast.hop_limit = value < 0 ? 1 : value;
		return 0;
	case AT(SOL_IP, IP_MULTICAST_LOOP):
	case AT(SOL_IPV6, IPV6_MULTICAST_LOOP):
		TRY(ip_option_read(option, &value));
		socket->multicast.loop = value;
		return 0;
	case AT(SOL_IP, IP_MULTICAST_IF):
		return set_interface_v4(socket, option);
	case AT(SOL_IPV6, IPV6_MULTICAST_IF):
		TRY(option_read_int(option, &value));
		if (value && !interface_by_index(stack, value))
			return -ENODEV;
		socket->multicast.interface = value;
		return 0;
	case AT(SOL_IP, IP_ADD_MEMBERSHIP):
	case AT(SOL_IP, MCAST_JOIN_GROUP):
	case AT(SOL_IPV6, IPV6_ADD_MEMBERSHIP):
	case AT(SOL_IPV6, MCAST_JOIN_GROUP):
		TRY(read_membership(stack, option, &membership));
		return datagram_join(socket, membership.group, membership.interface);
	case AT(SOL_IP, IP_DROP_MEMBERSHIP):
	case AT(SOL_IP, MCAST_LEAVE_GROUP):
	case AT(SOL_IPV6, IPV6_DROP_MEMBERSHIP):
	case AT(SOL_IPV6, MCAST_LEAVE_GROUP):
		TRY(read_membership(stack, option, &membership));
		return datagram_leave(socket, membership.group, membership.interface);
	default:
		return -ENOPROTOOPT;
	}
}
