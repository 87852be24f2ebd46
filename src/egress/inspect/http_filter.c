#include "egress/inspect/http_filter.h"

#define SWITCHING_PROTOCOLS 101
#define NO_CONTENT 204
#define NOT_MODIFIED 304
/* Placeholders are shorter than secrets, so requests grow. */
#define MAX_OUTPUT_BYTES MIB

enum waiting_request {
	PLAIN_REQUEST,
	HEAD_REQUEST,
	UPGRADE_REQUEST,
};

static int check_authority(struct http_filter *filter, const char *text, size_t length)
{
	struct host *asked = &filter->other_host;

	if (!host_parse(text, length, asked))
		return http_reject(&filter->requests, "the name of its host is malformed");
	asked->port = asked->port ?: filter->host->port;
	return host_equal(asked, filter->host) && asked->port == filter->host->port ? 0 : -EACCES;
}

/* A server takes the host in a whole URL before the Host header (RFC 9112 3.2.2). */
static int check_target(struct http_filter *filter, const char *target)
{
	static const char *const schemes[] = {"http://", "https://"};

	if (strpbrk(target, " \t"))
		return http_reject(&filter->requests, "its target holds white space");
	if (target[0] == '/' || strcmp(target, "*") == 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(schemes); i++) {
		size_t skipped = strlen(schemes[i]);

		if (strncasecmp(target, schemes[i], skipped) == 0)
			return check_authority(filter, target + skipped,
					       strcspn(target + skipped, "/?"));
	}
	return http_reject(&filter->requests, "its target is neither a path nor a URL");
}

static int check_request(struct http_filter *filter)
{
	struct http_parser *parser = &filter->requests;
	size_t hosts = 0;

	if (parser->state.method == HTTP_CONNECT)
		return http_reject(parser, "CONNECT could lead to any host");
	if (parser->state.method == HTTP_TRACE && filter->offered)
		return http_reject(parser, "TRACE would repeat a secret");
	if (filter->request_count - filter->reply_count == HTTP_MAX_PIPELINED)
		return http_reject(parser, "1024 requests before it have had no reply");
	for (struct http_field field = {0}; http_next_field(parser, &field);) {
		if (strcasecmp(field.name, "Host") != 0)
			continue;
		if (hosts++)
			return http_reject(parser, "it has two Host headers");
		TRY(check_authority(filter, field.value, strlen(field.value)));
	}
	return check_target(filter, text_string(&parser->subject));
}

/* Any other upgrade is left out, since HTTP/2 in particular would carry unchecked requests. */
static bool asks_for_websocket(const struct http_parser *parser)
{
	const char *protocol = http_find_field(parser, "Upgrade");

	return parser->state.upgrade && parser->state.method == HTTP_GET && !parser->chunked &&
	       parser->state.content_length == 0 && protocol &&
	       strcasecmp(protocol, "websocket") == 0;
}

static bool carries_secret(const struct http_filter *filter)
{
	AUTO(text) struct text discarded = {0};

	for (struct http_field field = {0}; http_next_field(&filter->requests, &field);) {
		if (secrets_insert(filter->secrets, filter->offered, field.value, &discarded))
			return true;
	}
	return false;
}

static int put_request_fields(struct http_filter *filter)
{
	/* Connection could have a proxy drop any header, Host or the length among them. */
	static const char *const hop_by_hop[] = {"Connection", "Upgrade", "HTTP2-Settings",
						 "TE",	       "Trailer", NULL};
	/* A reply that is compressed, or cut into ranges, could not be masked. */
	static const char *const compression[] = {"Accept-Encoding", "Sec-WebSocket-Extensions",
						  NULL};
	static const char *const ranges[] = {"Range", "Request-Range", "If-Range", NULL};
	bool drops_ranges = filter->offered && carries_secret(filter);
	struct text *out = &filter->to_server;

	for (struct http_field field = {0}; http_next_field(&filter->requests, &field);) {
		if (http_field_is_framing(&field) || http_field_is_among(&field, hop_by_hop) ||
		    (filter->offered && http_field_is_among(&field, compression)) ||
		    (drops_ranges && http_field_is_among(&field, ranges)))
			continue;
		secret_set offered = strcasecmp(field.name, "Host") == 0 ? 0 : filter->offered;
		text_printf(out, "%s: ", field.name);
		filter->used |= secrets_insert(filter->secrets, offered, field.value, out);
		text_puts(out, "\r\n");
		if (out->length > MAX_OUTPUT_BYTES)
			return http_reject(&filter->requests, "its secrets make it too long");
	}
	return 0;
}

static void put_own_fields(struct http_filter *filter)
{
	const struct http_parser *parser = &filter->requests;
	struct text *out = &filter->to_server;

	if (!http_find_field(parser, "Host"))
		text_printf(out, "Host: %s\r\n", host_and_port_text(filter->host).text);
	if (filter->offered)
		text_puts(out, "Accept-Encoding: identity\r\n");
	if (filter->wants_upgrade)
		text_puts(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
	else if (parser->state.flags & F_CONNECTION_CLOSE)
		text_puts(out, "Connection: close\r\n");
	else if (parser->state.flags & F_CONNECTION_KEEP_ALIVE)
		text_puts(out, "Connection: keep-alive\r\n");
}

static int request_head(struct http_parser *parser)
{
	struct http_filter *filter = CONTAINER_OF(parser, struct http_filter, requests);
	struct text *out = &filter->to_server;
	size_t earlier = out->length;

	TRY(check_request(filter));
	filter->wants_upgrade = asks_for_websocket(parser);
	text_printf(out, "%s %s HTTP/1.%u\r\n", llhttp_method_name(parser->state.method),
		    text_string(&parser->subject), parser->state.http_minor);
	int result = put_request_fields(filter);
	if (result < 0) {
		out->length = earlier;
		return result;
	}
	put_own_fields(filter);
	http_end_head(parser, out);
	filter->request_is_open = true;

	enum waiting_request kind =
		parser->state.method == HTTP_HEAD ? HEAD_REQUEST : PLAIN_REQUEST;
	filter->waiting[filter->request_count++ % HTTP_MAX_PIPELINED] =
		filter->wants_upgrade ? UPGRADE_REQUEST : kind;
	return 0;
}

static int request_body(struct http_parser *parser, const char *bytes, size_t length)
{
	struct http_filter *filter = CONTAINER_OF(parser, struct http_filter, requests);

	http_put_body(parser, bytes, length, &filter->to_server);
	return 0;
}

static int request_end(struct http_parser *parser)
{
	struct http_filter *filter = CONTAINER_OF(parser, struct http_filter, requests);

	http_end_body(parser, &filter->to_server);
	filter->request_is_open = false;
	return 0;
}

int http_filter_requests(struct http_filter *filter, const char *bytes, size_t length, size_t *used)
{
	int result = 0;

	*used = length;
	if (filter->upgraded)
		text_append(&filter->to_server, bytes, length);
	else
		result = http_parser_feed(&filter->requests, bytes, length, used);
	if (result == HTTP_UPGRADE && !filter->wants_upgrade)
		result = 0;
	return filter->to_server.failed ? -ENOMEM : result;
}

static bool is_encoded(const struct http_parser *parser)
{
	for (struct http_field field = {0}; http_next_field(parser, &field);) {
		if (strcasecmp(field.name, "Content-Encoding") == 0 && field.value[0] &&
		    strcasecmp(field.value, "identity") != 0)
			return true;
	}
	return false;
}

static int put_reply_head(struct http_filter *filter)
{
	const struct http_parser *parser = &filter->replies;
	AUTO(text) struct text head = {0};

	text_printf(&head, "HTTP/1.%u %03u %s\r\n", parser->state.http_minor,
		    parser->state.status_code, text_string(&parser->subject));
	for (struct http_field field = {0}; http_next_field(parser, &field);) {
		if (!http_field_is_framing(&field))
			text_printf(&head, "%s: %s\r\n", field.name, field.value);
	}
	http_end_head(parser, &head);
	if (head.failed)
		return -ENOMEM;
	if (filter->offered)
		return mask_append(filter->secrets, head.data, head.length, &filter->to_guest);
	text_append(&filter->to_guest, head.data, head.length);
	return 0;
}

static int reply_head(struct http_parser *parser)
{
	struct http_filter *filter = CONTAINER_OF(parser, struct http_filter, replies);
	unsigned status = parser->state.status_code;
	/* A server may speak unasked, to say that it is closing an idle connection. */
	enum waiting_request request =
		filter->reply_count < filter->request_count
			? filter->waiting[filter->reply_count % HTTP_MAX_PIPELINED]
			: PLAIN_REQUEST;
	bool switches = status == SWITCHING_PROTOCOLS;

	if (switches && request != UPGRADE_REQUEST)
		return http_reject(parser, "it switches protocols unasked");
	filter->reply_is_final = switches || status / 100 != 1;
	filter->reply_has_body = status / 100 != 1 && status != NO_CONTENT &&
				 status != NOT_MODIFIED && request != HEAD_REQUEST;
	if (filter->offered && filter->reply_has_body && is_encoded(parser))
		return http_reject(parser, "it is compressed unasked, so it cannot be masked");
	TRY(put_reply_head(filter));
	filter->reply_begun = true;
	filter->upgraded = switches;
	if (switches)
		return HTTP_UPGRADE;
	return filter->reply_has_body ? 0 : HTTP_NO_BODY;
}

static int put_reply_body(struct http_filter *filter, const char *bytes, size_t length, bool last)
{
	struct piece ready = {bytes, length};

	if (filter->offered)
		TRY(mask_feed(&filter->mask, bytes, length, last, &ready));
	http_put_body(&filter->replies, ready.bytes, ready.length, &filter->to_guest);
	return 0;
}

static int reply_body(struct http_parser *parser, const char *bytes, size_t length)
{
	return put_reply_body(CONTAINER_OF(parser, struct http_filter, replies), bytes, length,
			      false);
}

static int reply_end(struct http_parser *parser)
{
	struct http_filter *filter = CONTAINER_OF(parser, struct http_filter, replies);

	if (filter->reply_has_body) {
		TRY(put_reply_body(filter, "", 0, true));
		http_end_body(parser, &filter->to_guest);
	}
	if (filter->reply_is_final && filter->reply_count < filter->request_count)
		filter->reply_count++;
	filter->reply_begun = filter->upgraded;
	return 0;
}

static int pass_upgraded(struct http_filter *filter, const char *bytes, size_t length)
{
	if (!filter->offered) {
		text_append(&filter->to_guest, bytes, length);
		return 0;
	}
	int result = websocket_filter_feed(&filter->websocket, bytes, length, &filter->to_guest);
	if (result == -EBADMSG)
		return http_reject(&filter->replies,
				   "it has a WebSocket frame that cannot be masked");
	return result;
}

int http_filter_replies(struct http_filter *filter, const char *bytes, size_t length)
{
	size_t used = 0;

	if (!filter->upgraded && length == 0)
		TRY(http_parser_finish(&filter->replies));
	else if (!filter->upgraded)
		TRY(http_parser_feed(&filter->replies, bytes, length, &used));
	if (filter->upgraded)
		TRY(pass_upgraded(filter, bytes + used, length - used));
	return filter->to_guest.failed ? -ENOMEM : 0;
}

void http_filter_init(struct http_filter *filter, const struct host *host,
		      const struct secrets *secrets, secret_set offered)
{
	static const struct http_handlers requests = {request_head, request_body, request_end};
	static const struct http_handlers replies = {reply_head, reply_body, reply_end};

	*filter = (struct http_filter){
		.host = host,
		.secrets = secrets,
		.offered = offered,
		.mask.secrets = secrets,
		.websocket.mask.secrets = secrets,
	};
	http_parser_init(&filter->requests, HTTP_REQUEST, &requests);
	http_parser_init(&filter->replies, HTTP_RESPONSE, &replies);
}

void http_filter_cleanup(struct http_filter *filter)
{
	http_parser_cleanup(&filter->requests);
	http_parser_cleanup(&filter->replies);
	text_cleanup(&filter->to_server);
	text_cleanup(&filter->to_guest);
	mask_cleanup(&filter->mask);
	mask_cleanup(&filter->websocket.mask);
}
