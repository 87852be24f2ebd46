/* Masks secrets in what a WebSocket server sends (RFC 6455), also across a message's frames. */
#pragma once

#include "egress/inspect/mask.h"

#define WEBSOCKET_MAX_CONTROL_BYTES 125

/* Zero it, and set mask.secrets. Release it with mask_cleanup(). */
struct websocket_filter {
	struct mask mask;
	uint8_t header[10];
	size_t header_length;
	bool in_payload;
	uint64_t left;
	uint8_t next_opcode; /* of the next data frame that we write */
	char control[WEBSOCKET_MAX_CONTROL_BYTES];
	size_t control_length;
};

/* Appends to `out`. -EBADMSG for a frame whose payload cannot be read, such as a compressed one. */
int websocket_filter_feed(struct websocket_filter *filter, const char *bytes, size_t length,
			  struct text *out);
