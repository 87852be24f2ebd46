/* NETLINK_ROUTE: rtnetlink(7), for reading. */
#include <sys/socket.h>

#include <linux/if.h>
#include <linux/rtnetlink.h>

#include "netstack/neighbour.h"
#include "sentry/task.h"
#include "sockets/netlink/request.h"
#include "sockets/network.h"

/* Message types come in fours: new, delete, get and set. */
#define KIND_MASK 3
#define KIND_GET (RTM_GETLINK & KIND_MASK)
#define FOREVER UINT32_MAX

static uint8_t family_of(struct ip_address address)
{
	return ip_is_v4(address) ? AF_INET : AF_INET6;
}

/* The fixed part of every request begins with the family that it asks about. */
static bool is_asked_for(const struct netlink_request *request, struct ip_address address)
{
	struct reader body = request->body;
	const uint8_t *family = READ(&body, uint8_t);

	return !family || (*family != AF_INET && *family != AF_INET6) ||
	       *family == family_of(address);
}

static void put_statistics(struct text *out, const struct interface *interface)
{
	struct rtnl_link_stats64 wide = {
		.rx_packets = interface->received.packets,
		.tx_packets = interface->sent.packets,
		.rx_bytes = interface->received.bytes,
		.tx_bytes = interface->sent.bytes,
		.rx_errors = interface->received.errors,
		.tx_errors = interface->sent.errors,
		.rx_dropped = interface->received.drops,
		.tx_dropped = interface->sent.drops,
	};
	struct rtnl_link_stats narrow = {wide.rx_packets, wide.tx_packets, wide.rx_bytes,
					 wide.tx_bytes,	  wide.rx_errors,  wide.tx_errors,
					 wide.rx_dropped, wide.tx_dropped};

	netlink_put_attribute(out, IFLA_STATS64, &wide, sizeof(wide));
	netlink_put_attribute(out, IFLA_STATS, &narrow, sizeof(narrow));
}

static void put_link(const struct netlink_request *request, const struct interface *interface)
{
	struct text *out = request->replies;
	bool loopback = interface_is_loopback(interface);
	struct ifinfomsg fixed = {
		.ifi_type = interface_hardware_type(interface),
		.ifi_index = interface->index,
		.ifi_flags = interface_flags(interface) | IFF_LOWER_UP,
	};
	struct mac_address broadcast =
		loopback ? interface->mac : ethernet_group_address(IPV4_BROADCAST);
	uint8_t state = loopback ? IF_OPER_UNKNOWN : IF_OPER_UP;
	size_t place = netlink_begin_reply(request, RTM_NEWLINK, &fixed, sizeof(fixed));

	netlink_put_string(out, IFLA_IFNAME, interface->name);
	netlink_put_u32(out, IFLA_TXQLEN, INTERFACE_QUEUE_LENGTH);
	netlink_put_attribute(out, IFLA_OPERSTATE, &state, sizeof(state));
	netlink_put_u32(out, IFLA_MTU, interface->mtu);
	netlink_put_u32(out, IFLA_GROUP, 0);
	netlink_put_string(out, IFLA_QDISC, "noqueue");
	netlink_put_attribute(out, IFLA_ADDRESS, &interface->mac, MAC_BYTES);
	netlink_put_attribute(out, IFLA_BROADCAST, &broadcast, MAC_BYTES);
	put_statistics(out, interface);
	netlink_end(out, place);
}

static int get_link(struct netlink_request *request)
{
	char name[INTERFACE_NAME_BYTES];
	const struct interface *interface;
	struct ifinfomsg fixed;

	netlink_take(&request->body, &fixed, sizeof(fixed));
	if (fixed.ifi_index > 0)
		interface = interface_by_index(request->stack, fixed.ifi_index);
	else if (netlink_find_string(request->body, IFLA_IFNAME, name, sizeof(name)) ||
		 netlink_find_string(request->body, IFLA_ALT_IFNAME, name, sizeof(name)))
		interface = interface_by_name(request->stack, name);
	else
		return -EINVAL;
	if (!interface)
		return -ENODEV;
	put_link(request, interface);
	return 0;
}

static uint8_t scope_of(struct ip_address address)
{
	if (ip_is_loopback(address))
		return RT_SCOPE_HOST;
	return ip_is_link_scoped(address) ? RT_SCOPE_LINK : RT_SCOPE_UNIVERSE;
}

static void put_address(const struct netlink_request *request, const struct interface *interface,
			struct ip_prefix own)
{
	struct text *out = request->replies;
	struct ifaddrmsg fixed = {
		.ifa_family = family_of(own.address),
		.ifa_prefixlen = ip_prefix_written_length(own),
		.ifa_flags = IFA_F_PERMANENT,
		.ifa_scope = scope_of(own.address),
		.ifa_index = interface->index,
	};
	struct ifa_cacheinfo lifetime = {.ifa_prefered = FOREVER, .ifa_valid = FOREVER};
	size_t place = netlink_begin_reply(request, RTM_NEWADDR, &fixed, sizeof(fixed));

	netlink_put_address(out, IFA_ADDRESS, own.address);
	if (ip_is_v4(own.address)) {
		netlink_put_address(out, IFA_LOCAL, own.address);
		if (!interface_is_loopback(interface) &&
		    interface_has_broadcast(interface, ip_prefix_broadcast(own)))
			netlink_put_address(out, IFA_BROADCAST, ip_prefix_broadcast(own));
		netlink_put_string(out, IFA_LABEL, interface->name);
	}
	netlink_put_u32(out, IFA_FLAGS, IFA_F_PERMANENT);
	netlink_put_attribute(out, IFA_CACHEINFO, &lifetime, sizeof(lifetime));
	netlink_end(out, place);
}

static void dump_addresses(const struct netlink_request *request, uint8_t family)
{
	LIST_EACH(interface, &request->stack->interfaces, struct interface, link) {
		for (size_t i = 0; i < interface->address_count; i++) {
			struct ip_prefix own = interface->addresses[i];

			if (family_of(own.address) == family && is_asked_for(request, own.address))
				put_address(request, interface, own);
		}
	}
}

static void put_route(const struct netlink_request *request, const struct route *route, bool local)
{
	struct text *out = request->replies;
	bool direct = ip_is_any(route->gateway);
	bool scoped = request->dump && direct && ip_is_v4(route->destination.address);
	struct rtmsg fixed = {
		.rtm_family = family_of(route->destination.address),
		.rtm_dst_len = ip_prefix_written_length(route->destination),
		.rtm_table = RT_TABLE_MAIN,
		.rtm_protocol = request->dump && direct ? RTPROT_KERNEL : RTPROT_BOOT,
		.rtm_scope = scoped ? RT_SCOPE_LINK : RT_SCOPE_UNIVERSE,
		.rtm_type = local ? RTN_LOCAL : RTN_UNICAST,
	};
	size_t place = netlink_begin_reply(request, RTM_NEWROUTE, &fixed, sizeof(fixed));

	netlink_put_u32(out, RTA_TABLE, RT_TABLE_MAIN);
	if (fixed.rtm_dst_len > 0)
		netlink_put_address(out, RTA_DST, route->destination.address);
	if (route->metric)
		netlink_put_u32(out, RTA_PRIORITY, route->metric);
	if (!ip_is_any(route->source))
		netlink_put_address(out, RTA_PREFSRC, route->source);
	if (!direct)
		netlink_put_address(out, RTA_GATEWAY, route->gateway);
	netlink_put_u32(out, RTA_OIF, route->interface->index);
	netlink_end(out, place);
}

static int get_route(struct netlink_request *request)
{
	NETSTACK_CALL(request->stack);
	struct flow flow = {0};
	struct rtmsg fixed;
	uint32_t interface = 0;

	netlink_take(&request->body, &fixed, sizeof(fixed));
	if (!netlink_find_address(request->body, RTA_DST, &flow.destination))
		return -EINVAL;
	netlink_find_address(request->body, RTA_SRC, &flow.source);
	netlink_find_u32(request->body, RTA_OIF, &interface);
	TRY(route_flow(request->stack, &flow, (int)interface));

	struct route found = {
		.destination = {flow.destination, ADDRESS_BITS},
		.gateway = ip_equal(flow.next_hop, flow.destination) ? IPV6_ANY : flow.next_hop,
		.source = flow.source,
		.interface = flow.interface,
	};
	put_route(request, &found, interface_is_loopback(flow.interface));
	return 0;
}

static void put_neighbour(const struct netlink_request *request, const struct neighbour *neighbour)
{
	uint16_t known = clock_now() < neighbour->trusted_until ? NUD_REACHABLE : NUD_STALE;

	if (neighbour->permanent)
		known = NUD_PERMANENT;
	struct ndmsg fixed = {
		.ndm_family = family_of(neighbour->address),
		.ndm_ifindex = neighbour->interface->index,
		.ndm_state = neighbour->resolved ? known : NUD_INCOMPLETE,
		.ndm_type = RTN_UNICAST,
	};
	size_t place = netlink_begin_reply(request, RTM_NEWNEIGH, &fixed, sizeof(fixed));

	netlink_put_address(request->replies, NDA_DST, neighbour->address);
	if (neighbour->resolved)
		netlink_put_attribute(request->replies, NDA_LLADDR, &neighbour->mac, MAC_BYTES);
	netlink_end(request->replies, place);
}

static int dump(const struct netlink_request *request)
{
	struct netstack *stack = request->stack;

	switch (request->header.nlmsg_type) {
	case RTM_GETLINK:
		LIST_EACH(interface, &stack->interfaces, struct interface, link)
			put_link(request, interface);
		return 0;
	case RTM_GETADDR:
		dump_addresses(request, AF_INET);
		dump_addresses(request, AF_INET6);
		return 0;
	case RTM_GETROUTE:
		LIST_EACH(route, &stack->routes, struct route, link) {
			if (is_asked_for(request, route->destination.address))
				put_route(request, route, false);
		}
		return 0;
	case RTM_GETNEIGH:
		LIST_EACH(neighbour, &stack->neighbours_by_use, struct neighbour, use_link) {
			if (is_asked_for(request, neighbour->address))
				put_neighbour(request, neighbour);
		}
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

int netlink_answer_route(struct netlink_request *request)
{
	uint16_t type = request->header.nlmsg_type;

	if ((type & KIND_MASK) != KIND_GET)
		return task_capable(request->task, CAP_NET_ADMIN) ? -EOPNOTSUPP : -EPERM;
	if (request->dump)
		return dump(request);
	if (type == RTM_GETLINK)
		return get_link(request);
	return type == RTM_GETROUTE ? get_route(request) : -EOPNOTSUPP;
}
