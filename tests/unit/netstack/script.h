/*
 * Scripted tests: the stack is host 1, and the test plays host 2, packet by packet.
 *
 * The script builds and reads packets with code of its own, and verifies every checksum. What the
 * stack sends is compared as text, much as tcpdump prints it, with relative sequence numbers:
 *
 *	PEER(FLAG_SYN);
 *	EXPECT("S. 0 ack 1");
 */
#pragma once

#include "host.h"

#define US 1
#define THEM 2
#define OUR_PORT 80
#define PEER_MSS 1000
#define RTT (100 * MILLISECOND)
/* Close to the end, so that the peer's sequence numbers wrap. */
#define PEER_INITIAL 0xfffffc00U

struct segment {
	uint8_t flags;
	uint32_t seq, ack;
	size_t length;
	int window;    /* 0: 65535; negative: shut */
	uint16_t mss;  /* this and the rest are options, sent unless 0 */
	uint8_t scale; /* a SYN's */
	bool sack_permitted;
	uint32_t timestamp, echo;
	uint32_t sacks[3][2];
};

struct bytes {
	uint8_t data[2 * LINK_MTU];
	size_t length;
};

/* An IP header. What is zero gets the obvious value. */
struct envelope {
	bool v6;
	uint8_t protocol, hop_limit;
	const struct ip_address *source, *destination;
	uint16_t id, offset;
	bool more;
};

extern struct script {
	struct host host;
	struct net_counters *counters;
	bool v6;	      /* of TCP */
	bool answers_queries; /* ARP and NDP are answered, and left out of the text */
	uint16_t peer_port, our_port;
	uint32_t our_initial;
	size_t written, read;
	/* Of the last segment that the stack sent. */
	struct segment last;
	struct bytes last_packet;
} script;

void script_begin(void);
/* Closes the sockets that are left, and checks that all memory and timers have gone. */
void script_end(void);

#define SCRIPT(suite, name)                                                                        \
	static void suite##_##name##_body(void);                                                   \
	Test(suite, name)                                                                          \
	{                                                                                          \
		script_begin();                                                                    \
		suite##_##name##_body();                                                           \
		script_end();                                                                      \
	}                                                                                          \
	static void suite##_##name##_body(void)

/* What the stack has sent since the last call, joined by "; ". */
const char *take_sent(void);
#define EXPECT(text)                                                                               \
	do {                                                                                       \
		const char *sent = take_sent();                                                    \
		cr_assert_str_eq(sent, text, "sent \"%s\", not \"%s\"", sent, text);               \
	} while (0)
/* Nothing is sent until just before `delay` has passed, and `text` just after. */
#define EXPECT_AFTER(delay, text)                                                                  \
	do {                                                                                       \
		advance((delay)-1);                                                                \
		EXPECT("");                                                                        \
		advance(1);                                                                        \
		EXPECT(text);                                                                      \
	} while (0)

void append(struct bytes *bytes, const void *data, size_t length);
void append_number(struct bytes *bytes, uint32_t value, size_t size);
/* Fills in the checksum at `offset` of a transport's message. */
void seal(struct bytes *message, size_t offset, struct envelope envelope);
struct bytes build_frame(struct envelope envelope, const uint8_t *payload, size_t length);
struct bytes build_segment(struct segment segment);
struct bytes build_arp(uint16_t operation, uint8_t sender, uint8_t target);
void inject(const struct bytes *frame);
void inject_ip(struct envelope envelope, const struct bytes *payload);
/* `rest` is the header's second word. */
void inject_icmp(struct envelope envelope, uint8_t type, uint8_t code, uint32_t rest,
		 const struct bytes *body);

void inject_segment(struct segment segment);
#define PEER(...) inject_segment((struct segment){__VA_ARGS__})

struct tcp *new_listener(size_t backlog);
/* Has sent its SYN. */
struct tcp *new_client(void);
/* Connected to the peer in one RTT. The peer's SYN has an MSS of PEER_MSS, and these options. */
struct tcp *established_with(struct segment options);
#define ESTABLISHED(...) established_with((struct segment){__VA_ARGS__})
void user_writes(struct tcp *tcp, size_t length);
ssize_t user_reads(struct tcp *tcp);
