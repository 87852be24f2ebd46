/* ICMP (RFC 792) and ICMPv6 (RFC 4443). */
#pragma once

#include "netstack/ip.h"

enum icmp_problem {
	NO_SUCH_HOST,
	NO_SUCH_PROTOCOL,
	NO_SUCH_PORT,
};

/* An error that has come back about a packet of ours. */
struct icmp_error {
	const struct arrival *report; /* the message itself */
	uint8_t type, code;
	int number;   /* the errno that it stands for; EMSGSIZE if the packet was too big */
	bool fatal;   /* trying again will not help (RFC 1122 4.2.3.9) */
	uint32_t mtu; /* with EMSGSIZE */
	/* The packet, whose `data` stands at its transport's header. */
	struct arrival sent;
};

void icmp_input(struct arrival *arrival);
/* Tells the sender of a packet why it was dropped, unless the rules or the rate forbid that. */
void icmp_report(const struct arrival *arrival, enum icmp_problem problem);
/* Tells our own socket that no neighbour answered for its packet. */
void icmp_report_undeliverable(struct netstack *stack, const struct packet *packet);
/* Sends a message along a routed flow, with its checksum. Returns 0 or a negative errno. */
int icmp_send(struct netstack *stack, const struct flow *flow, struct icmp_header header,
	      const struct reader *body);
