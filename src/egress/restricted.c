#include "egress/restricted.h"

/* clang-format off */
#define V4(a, b, c, d, length) {{.bytes = {[10] = 0xff, 0xff, a, b, c, d}}, IPV4_PREFIX_BITS + length}
#define V6(length, ...) {{.bytes = {__VA_ARGS__}}, length}
/* clang-format on */

#define LOOPBACK "a loopback address"
#define PRIVATE "a private address"
#define LINK_LOCAL "a link-local address"
#define METADATA "a cloud's metadata service"
#define RESERVED "a reserved address"
#define TUNNEL "an address that holds an IPv4 address"

static const struct ip_prefix global_unicast = V6(3, 0x20);
static const struct ip_prefix nat64 = V6(96, 0x00, 0x64, 0xff, 0x9b);

/* After the special-purpose registries (RFC 6890). */
static const struct {
	struct ip_prefix prefix;
	const char *what;
} ranges[] = {
	{V4(0, 0, 0, 0, 8), LOOPBACK}, /* to Linux, 0.0.0.0 is this machine */
	{V4(127, 0, 0, 0, 8), LOOPBACK},
	{V6(127, 0), LOOPBACK},

	{V4(10, 0, 0, 0, 8), PRIVATE},
	{V4(100, 64, 0, 0, 10), PRIVATE},
	{V4(172, 16, 0, 0, 12), PRIVATE},
	{V4(192, 168, 0, 0, 16), PRIVATE},
	{V6(7, 0xfc), PRIVATE},
	{V6(10, 0xfe, 0xc0), PRIVATE},

	{V4(169, 254, 0, 0, 16), LINK_LOCAL},
	{V6(10, 0xfe, 0x80), LINK_LOCAL},

	{V4(169, 254, 169, 254, 32), METADATA},
	{V4(169, 254, 170, 2, 32), METADATA},
	{V4(169, 254, 170, 23, 32), METADATA},
	{V4(100, 100, 100, 200, 32), METADATA},
	{V4(168, 63, 129, 16, 32), METADATA},
	{V4(192, 0, 0, 192, 32), METADATA},
	{V6(128, 0xfd, 0x00, 0x0e, 0xc2, [14] = 0x02, 0x54), METADATA},
	{V6(128, 0xfd, 0x00, 0x0e, 0xc2, [15] = 0x23), METADATA},
	{V6(128, 0xfd, 0x20, 0x00, 0xce, [14] = 0x02, 0x54), METADATA},

	{V4(192, 0, 0, 0, 24), RESERVED},
	{V4(192, 0, 2, 0, 24), RESERVED},
	{V4(192, 88, 99, 0, 24), RESERVED},
	{V4(198, 18, 0, 0, 15), RESERVED},
	{V4(198, 51, 100, 0, 24), RESERVED},
	{V4(203, 0, 113, 0, 24), RESERVED},
	{V4(224, 0, 0, 0, 3), RESERVED},
	{V6(23, 0x20, 0x01), RESERVED},
	{V6(32, 0x20, 0x01, 0x0d, 0xb8), RESERVED},
	{V6(20, 0x3f, 0xff), RESERVED},

	{V6(96, 0), TUNNEL},				      /* IPv4-compatible */
	{V6(96, [8] = 0xff, 0xff), TUNNEL},		      /* IPv4-translated */
	{V6(48, 0x00, 0x64, 0xff, 0x9b, 0x00, 0x01), TUNNEL}, /* a site's NAT64 */
	{V6(32, 0x20, 0x01), TUNNEL},			      /* Teredo */
	{V6(16, 0x20, 0x02), TUNNEL},			      /* 6to4 */
};

static struct restriction look_up(struct ip_address address)
{
	struct restriction found = {0};

	if (!ip_is_v4(address) && !ip_prefix_contains(global_unicast, address))
		found = (struct restriction){RESERVED, global_unicast.length};
	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		if (ranges[i].prefix.length > found.prefix_length &&
		    ip_prefix_contains(ranges[i].prefix, address))
			found = (struct restriction){ranges[i].what, ranges[i].prefix.length};
	}
	return found;
}

/* A network without IPv4 reaches all of it this way, so only what is inside counts. */
struct ip_address address_behind_nat64(struct ip_address address)
{
	return ip_prefix_contains(nat64, address) ? ip_from_v4(address.words[3]) : address;
}

struct restriction address_restriction(struct ip_address address)
{
	return look_up(address_behind_nat64(address));
}
