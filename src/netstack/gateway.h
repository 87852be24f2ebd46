/*
 * A link with nothing behind it but the stack's owner, who answers for every address out there.
 *
 * What is routed through it comes back by the loopback queue, so it costs no copy and no checksum,
 * and it reaches only the owner's stand-in sockets. Those have ports of their own, and are in no
 * list that a guest sees.
 */
#pragma once

#include "netstack/datagram.h"
#include "netstack/tcp/tcp.h"

#define DNS_PORT 53

/* The owner fills it in, and attaches `interface`. Its callbacks must not call the stack. */
struct gateway {
	struct interface interface;
	/* Is notified of each SYN for the outside; see tcp_take_held(). */
	struct tcp *listener;
	/* Gets every datagram for port 53 that no other socket takes. */
	struct datagram_socket *name_server;
	/* Whether a SYN for a local port that nothing listens on goes to `listener` too. */
	bool (*takes_local)(struct gateway *gateway, const struct endpoint *destination);
	/* Is told of any other datagram for the outside, which is refused. */
	void (*refused_datagram)(struct gateway *gateway, const struct endpoint *destination);
};

static inline bool gateway_answers_for(struct netstack *stack, struct ip_address unicast)
{
	return stack->gateway && !interface_by_address(stack, unicast);
}
