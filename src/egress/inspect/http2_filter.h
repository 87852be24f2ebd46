/*
 * An inspection of HTTP/2, as a function from bytes to bytes.
 *
 * It is a server to the guest and a client to the server, through nghttp2, and joins each stream of
 * the one to a stream of the other. A sender's window opens again only once its bytes have gone on,
 * so a slow reader holds back its own stream, and what is buffered is bounded.
 */
#pragma once

#include "base/list.h"
#include "egress/inspect/inspection.h"

enum http2_side {
	HTTP2_GUEST,
	HTTP2_SERVER,
	HTTP2_SIDES,
};

struct http2_peer {
	struct http2_filter *filter;
	struct nghttp2_session *session;
	struct text head;   /* the fields that are arriving */
	struct text output; /* the caller sends this on, and empties it */
};

struct http2_filter {
	const struct inspection *inspection;
	struct http2_peer peers[HTTP2_SIDES];
	struct list exchanges;
	bool lacked_memory; /* in either session */
};

/* Returns 0 or -ENOMEM. Clean it up in either case. */
int http2_filter_init(struct http2_filter *filter, const struct inspection *inspection);
void http2_filter_cleanup(struct http2_filter *filter);

/* False while that side must wait for the other. */
bool http2_filter_has_room(struct http2_filter *filter, enum http2_side from);
/* These return 0, -EPROTO or -ENOMEM. */
int http2_filter_feed(struct http2_filter *filter, enum http2_side from, const char *bytes,
		      size_t length);
/* Adds to that side's `output`. */
int http2_filter_produce(struct http2_filter *filter, enum http2_side to);
/* Whether something that has come from the other side has yet to be produced. */
bool http2_filter_owes(struct http2_filter *filter, enum http2_side to);
/* Whether that side's session has ended, by a GOAWAY. */
bool http2_filter_is_over(struct http2_filter *filter, enum http2_side side);
