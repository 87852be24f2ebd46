/* A stack on a fake clock, with one Ethernet link whose frames the test handles. */
#pragma once

#include <criterion/criterion.h>

#include "netstack/datagram.h"
#include "netstack/tcp/tcp.h"
#include "netstack/wire.h"

#define LINK_MTU 1500
#define FRAME_BYTES (IP_MAX_BYTES + 64)

struct host {
	struct netstack *stack;
	struct interface link;
	/* Gets each frame that the stack sends. `segment_size` is as in struct packet. */
	void (*sent)(struct host *host, uint8_t *frame, size_t length, size_t segment_size);
};

extern nanos fake_now;
extern struct timer_queue fake_timers;

/* Host `number` is 10.0.0.NUMBER/24 and fd00::NUMBER/64. */
struct ip_address host_address(uint8_t number, bool v6);
struct mac_address host_mac(uint8_t number);
void host_start(struct host *host, uint8_t number, uint64_t secret);

/* Moves the clock, and fires each timer at its own time. */
void advance(nanos duration);

/* Every stream carries the same bytes. These return as tcp_write() and tcp_read(). */
uint8_t stream_byte(size_t offset);
ssize_t write_stream(struct tcp *tcp, size_t *offset, size_t length);
/* Fails the test if a byte is wrong. */
ssize_t read_stream(struct tcp *tcp, size_t *offset, size_t length);
struct copier stream_source(size_t *offset);

uint64_t next_random(uint64_t *state);
