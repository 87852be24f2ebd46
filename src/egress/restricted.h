/* The addresses that are not public. */
#pragma once

#include "netstack/address.h"

struct restriction {
	const char *what; /* "a private address"; NULL for a public one */
	/* Of the narrowest such range. A rule that is wider does not count as naming the address.
	 */
	unsigned prefix_length;
};

struct restriction address_restriction(struct ip_address address);
