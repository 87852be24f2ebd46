/* Headers as they are on the wire. Every field of more than a byte is in network order. */
#pragma once

#include "netstack/address.h"

#define PACKED __attribute__((packed))

/* IP's length fields have 16 bits. */
#define IP_MAX_BYTES 65535
#define IPV4_MIN_MTU 552 /* the least that an ICMP error can lower a path's to, as on Linux */
#define IPV6_MIN_MTU 1280

enum ethertype {
	ETHERTYPE_FOR_IPV4 = 0x0800,
	ETHERTYPE_FOR_ARP = 0x0806,
	ETHERTYPE_FOR_IPV6 = 0x86dd,
};

enum protocol {
	PROTOCOL_HOP_OPTIONS = 0,
	PROTOCOL_ICMP = 1,
	PROTOCOL_TCP = 6,
	PROTOCOL_UDP = 17,
	PROTOCOL_ROUTING = 43,
	PROTOCOL_FRAGMENT = 44,
	PROTOCOL_ICMPV6 = 58,
	PROTOCOL_NONE = 59,
	PROTOCOL_DESTINATION_OPTIONS = 60,
};

struct PACKED wire_u16 {
	uint16_t value;
};

struct PACKED wire_u32 {
	uint32_t value;
};

struct PACKED ethernet_header {
	struct mac_address destination, source;
	uint16_t type;
};

/* RFC 826, for IPv4 on Ethernet. */
struct PACKED arp_message {
	uint16_t hardware_type, protocol_type;
	uint8_t hardware_length, protocol_length;
	uint16_t operation;
	struct mac_address sender_mac;
	uint32_t sender;
	struct mac_address target_mac;
	uint32_t target;
};

#define ARP_HARDWARE_ETHERNET 1
#define ARP_REQUEST 1
#define ARP_REPLY 2

/* RFC 791 3.1 */
struct PACKED ipv4_header {
	uint8_t version_and_words;
	uint8_t traffic_class;
	uint16_t total_length;
	uint16_t id;
	uint16_t fragment;
	uint8_t hop_limit;
	uint8_t protocol;
	uint16_t checksum;
	uint32_t source, destination;
};

#define IPV4_VERSION_AND_WORDS 0x45 /* without options */
#define IPV4_DONT_FRAGMENT 0x4000
#define IPV4_MORE_FRAGMENTS 0x2000
#define IPV4_OFFSET_MASK 0x1fff
#define FRAGMENT_UNIT 8

/* RFC 8200 3 */
struct PACKED ipv6_header {
	uint32_t version_class_flow;
	uint16_t payload_length;
	uint8_t protocol;
	uint8_t hop_limit;
	uint8_t source[16], destination[16];
};

/* RFC 8200 4.5 */
struct PACKED ipv6_fragment_header {
	uint8_t protocol;
	uint8_t reserved;
	uint16_t offset_and_more;
	uint32_t id;
};

#define IPV6_MORE_FRAGMENTS 1
#define IPV6_OFFSET_MASK 0xfff8

/* RFC 792 and RFC 4443 2.1 */
struct PACKED icmp_header {
	uint8_t type, code;
	uint16_t checksum;
	union PACKED {
		uint32_t value;
		struct PACKED {
			uint16_t id, sequence;
		};
	};
};

enum icmp_type {
	ICMP4_ECHO_REPLY = 0,
	ICMP4_UNREACHABLE = 3,
	ICMP4_ECHO = 8,
	ICMP4_EXPIRED = 11,
	ICMP4_BAD_PARAMETER = 12,

	ICMPV6_UNREACHABLE = 1,
	ICMPV6_TOO_BIG = 2,
	ICMPV6_EXPIRED = 3,
	ICMPV6_BAD_PARAMETER = 4,
	ICMPV6_ECHO = 128,
	ICMPV6_ECHO_ANSWER = 129,
	ICMPV6_SOLICITATION = 135,
	ICMPV6_ADVERTISEMENT = 136,
};

#define ICMP4_CODE_TOO_BIG 4

/* What UDP and TCP both begin with. */
struct PACKED port_pair {
	uint16_t source, destination;
};

/* RFC 768 */
struct PACKED udp_header {
	struct port_pair ports;
	uint16_t length;
	uint16_t checksum;
};

/* RFC 9293 3.1 */
struct PACKED tcp_header {
	struct port_pair ports;
	uint32_t sequence, ack;
	uint8_t words; /* in the high four bits */
	uint8_t flags;
	uint16_t window;
	uint16_t checksum;
	uint16_t urgent;
};

enum tcp_flag {
	FLAG_FIN = 0x01,
	FLAG_SYN = 0x02,
	FLAG_RST = 0x04,
	FLAG_PSH = 0x08,
	FLAG_ACK = 0x10,
	FLAG_URG = 0x20,
};

static inline size_t ip_header_bytes(struct ip_address address)
{
	return ip_is_v4(address) ? sizeof(struct ipv4_header) : sizeof(struct ipv6_header);
}

static inline uint8_t icmp_protocol_for(struct ip_address address)
{
	return ip_is_v4(address) ? PROTOCOL_ICMP : PROTOCOL_ICMPV6;
}
