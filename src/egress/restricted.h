/* The addresses that are not public. */
#pragma once

#include "netstack/address.h"

struct restriction {
	const char *what; /* "a private address"; NULL for a public one */
	/* Of the narrowest such range. A rule that is wider does not count as naming the address.
	 */
	unsigned prefix_length;
};

/* The IPv4 address inside one of NAT64; any other is returned as it is. */
struct ip_address address_behind_nat64(struct ip_address address);
struct restriction address_restriction(struct ip_address address);
