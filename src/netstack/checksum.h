/* The Internet checksum (RFC 1071). Sums are in network order, so they are stored as they are. */
#pragma once

#include "netstack/address.h"
#include "netstack/reader.h"

/* Adds bytes to a running sum. Only the last piece may have an odd length. */
uint16_t checksum_add(uint16_t sum, const void *data, size_t length);
uint16_t checksum_add_reader(uint16_t sum, const struct reader *reader);
/* The sum of the pseudo-header (RFC 9293 3.1, RFC 8200 8.1); 0 for ICMP, which has none. */
uint16_t checksum_pseudo(struct ip_address source, struct ip_address destination, uint8_t protocol,
			 size_t length);

/* What goes in a checksum field; 0 if the sum covered a correct one. */
static inline uint16_t checksum_finish(uint16_t sum)
{
	return (uint16_t)~sum;
}
