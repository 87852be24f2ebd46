/* Addresses. One type serves both versions of IP: IPv4 is held as ::ffff:a.b.c.d (RFC 4291). */
#pragma once

#include <endian.h>
#include <string.h>

#include "base/macros.h"

#define MAC_BYTES 6
#define ADDRESS_BITS 128
/* Prefix lengths count from the start of the 128 bits, so 10.0.0.0/8 has this plus 8. */
#define IPV4_PREFIX_BITS 96

struct mac_address {
	uint8_t bytes[MAC_BYTES];
};

struct ip_address {
	union {
		uint8_t bytes[16];
		uint32_t words[4]; /* in network order */
		uint64_t halves[2];
	};
};

struct ip_prefix {
	struct ip_address address;
	unsigned length;
};

struct endpoint {
	struct ip_address address;
	uint16_t port; /* in host order */
};

#define IPV4(a, b, c, d) ((struct ip_address){.bytes = {[10] = 0xff, 0xff, a, b, c, d}})
#define IPV4_ANY IPV4(0, 0, 0, 0)
#define IPV4_LOOPBACK IPV4(127, 0, 0, 1)
#define IPV4_BROADCAST IPV4(255, 255, 255, 255)
#define IPV6_ANY ((struct ip_address){.bytes = {0}})
#define IPV6_LOOPBACK ((struct ip_address){.bytes = {[15] = 1}})
#define IPV6_ALL_NODES ((struct ip_address){.bytes = {0xff, 0x02, [15] = 1}})

static inline struct ip_address ip_from_v4(uint32_t network_order)
{
	return (struct ip_address){.words = {0, 0, htobe32(0xffff), network_order}};
}

static inline uint32_t ip_to_v4(struct ip_address address)
{
	return address.words[3];
}

static inline struct ip_address ip_from_v6(const void *bytes)
{
	struct ip_address address;

	memcpy(address.bytes, bytes, sizeof(address.bytes));
	return address;
}

static inline bool ip_is_v4(struct ip_address address)
{
	return address.halves[0] == 0 && address.words[2] == htobe32(0xffff);
}

static inline bool ip_equal(struct ip_address a, struct ip_address b)
{
	return a.halves[0] == b.halves[0] && a.halves[1] == b.halves[1];
}

static inline bool ip_is_any(struct ip_address address)
{
	return ip_equal(address, IPV6_ANY) || ip_equal(address, IPV4_ANY);
}

static inline bool ip_is_loopback(struct ip_address address)
{
	return ip_is_v4(address) ? address.bytes[12] == 127 : ip_equal(address, IPV6_LOOPBACK);
}

static inline bool ip_is_multicast(struct ip_address address)
{
	return ip_is_v4(address) ? (address.bytes[12] & 0xf0) == 0xe0 : address.bytes[0] == 0xff;
}

/* fe80::/10 and ff02::/16, which mean nothing without an interface. */
static inline bool ip_is_link_scoped(struct ip_address address)
{
	return (address.bytes[0] == 0xfe && (address.bytes[1] & 0xc0) == 0x80) ||
	       (address.bytes[0] == 0xff && (address.bytes[1] & 0x0f) == 0x02);
}

static inline struct ip_address ip_mask(unsigned length)
{
	struct ip_address mask = IPV6_ANY;

	memset(mask.bytes, 0xff, length / 8);
	if (length % 8)
		mask.bytes[length / 8] = (uint8_t)(0xff00 >> (length % 8));
	return mask;
}

/* The first address of a prefix. */
static inline struct ip_address ip_prefix_base(struct ip_prefix prefix)
{
	struct ip_address mask = ip_mask(prefix.length);

	return (struct ip_address){.halves = {prefix.address.halves[0] & mask.halves[0],
					      prefix.address.halves[1] & mask.halves[1]}};
}

/* The last address of an IPv4 prefix. */
static inline struct ip_address ip_prefix_broadcast(struct ip_prefix prefix)
{
	return ip_from_v4(ip_to_v4(prefix.address) | ~ip_to_v4(ip_mask(prefix.length)));
}

/* The length as it is written: 8 for 10.0.0.0/8. */
static inline unsigned ip_prefix_written_length(struct ip_prefix prefix)
{
	return prefix.length - (ip_is_v4(prefix.address) ? IPV4_PREFIX_BITS : 0);
}

static inline bool ip_prefix_contains(struct ip_prefix prefix, struct ip_address address)
{
	return ip_is_v4(prefix.address) == ip_is_v4(address) &&
	       ip_equal(ip_prefix_base(prefix),
			ip_prefix_base((struct ip_prefix){address, prefix.length}));
}

/* The multicast group in which neighbours ask for an IPv6 address (RFC 4291 2.7.1). */
static inline struct ip_address ip_solicited_node(struct ip_address address)
{
	return (struct ip_address){.bytes = {0xff, 0x02, [11] = 1, 0xff, address.bytes[13],
					     address.bytes[14], address.bytes[15]}};
}

static inline bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
	return a->port == b->port && ip_equal(a->address, b->address);
}
