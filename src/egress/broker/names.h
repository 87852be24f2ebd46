/* The names that the guest has looked up. Each has an address of GATEWAY_RANGE for the whole run.
 */
#pragma once

#include "base/hash.h"
#include "egress/broker/resolver.h"
#include "egress/policy.h"

#define MAX_NAMES 65536

struct name {
	struct hash_node node;
	struct ip_address stand_in;
	struct mutex lookup;
	int lookup_result;
	struct addresses real;
	char text[];
};

/* Zero it, and set the first two. */
struct names {
	const struct egress_policy *policy;
	struct resolver *resolver;
	struct hash_table by_text;
	struct name *by_number[MAX_NAMES];
	size_t count;
};

/* Finds or adds a name in canonical form. NULL when there is no room. */
struct name *names_enter(struct names *names, const char *text);
/* NULL if the address stands for no name. */
struct name *names_find(struct names *names, struct ip_address stand_in);
/* Copies out its real addresses, which are kept for a short while. As resolver_look_up(). */
MAY_BLOCK int names_resolve(struct names *names, struct name *name, struct addresses *found);
