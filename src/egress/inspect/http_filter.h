/*
 * All that is done to HTTP on one connection, as a function from bytes to bytes.
 *
 * Each request must be for the host that was dialled. Where that host has secrets, they are put
 * into the requests' headers, and masked in the replies.
 */
#pragma once

#include "egress/inspect/http_parser.h"
#include "egress/inspect/websocket.h"

#define HTTP_MAX_PIPELINED 1024

struct http_filter {
	const struct host *host;
	const struct secrets *secrets;
	secret_set offered;

	/* The caller sends these on, and empties them. */
	struct text to_server, to_guest;
	/* For the caller to record, and zero, before it sends `to_server`. */
	secret_set used;
	/* After -EACCES: the host that a request was for. */
	struct host other_host;

	struct http_parser requests, replies;
	/* Requests with no final reply yet, by their number modulo the size. */
	uint8_t waiting[HTTP_MAX_PIPELINED];
	uint64_t request_count, reply_count;
	bool request_is_open; /* the last one's head has been passed on, and not all its body */
	bool wants_upgrade;   /* the last request does */
	bool reply_has_body;  /* these two are of the reply in hand */
	bool reply_is_final;
	bool reply_begun; /* its head is in `to_guest`, or beyond */
	bool upgraded;
	struct mask mask;
	struct websocket_filter websocket;
};

void http_filter_init(struct http_filter *filter, const struct host *host,
		      const struct secrets *secrets, secret_set offered);
void http_filter_cleanup(struct http_filter *filter);

/*
 * Returns 0, -EACCES, -EBADMSG with requests.complaint, -ENOMEM, or HTTP_UPGRADE. After that one,
 * feed the bytes beyond `*used` only once every request has had its reply.
 */
int http_filter_requests(struct http_filter *filter, const char *bytes, size_t length,
			 size_t *used);
/* A length of 0 is the stream's end. Returns 0, -EBADMSG with replies.complaint, or -ENOMEM. */
int http_filter_replies(struct http_filter *filter, const char *bytes, size_t length);
