/* The two sessions of nghttp2, whose events it hands to the exchanges. */
#include "base/heap.h"
#include "egress/inspect/fields.h"
#include "egress/inspect/http2_exchange.h"

#define MAX_STREAMS 128
#define MAX_QUEUED_FRAMES 1024
#define MAX_OUTPUT_BYTES (256 * KIB)
#define MAX_SENT_HEAD_BYTES (2 * MIB)
#define CONNECTION_WINDOW (16 * MIB)
/* The guest is near, so it needs less than a server does to keep the stream full. */
#define GUEST_STREAM_WINDOW (256 * KIB)
#define SERVER_STREAM_WINDOW (4 * MIB)

DEFINE_AUTO(callbacks, nghttp2_session_callbacks *, nghttp2_session_callbacks_del);
DEFINE_AUTO(options, nghttp2_option *, nghttp2_option_del);

static enum http2_side side_of(const struct http2_peer *peer)
{
	return peer - peer->filter->peers;
}

static int for_nghttp2(int result)
{
	return result < 0 ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int on_head_begin(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	struct http2_peer *peer = context;

	text_cleanup(&peer->head);
	return 0;
}

/* nghttp2 has checked that neither holds a NUL or a line break, and ends both with NUL. */
static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
		    size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
		    void *context)
{
	struct http2_peer *peer = context;

	if (peer->head.length + name_length + value_length > HTTP_MAX_HEAD_BYTES)
		return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
	http_add_field(&peer->head, (const char *)name, (const char *)value);
	return 0;
}

static bool ends_stream(const nghttp2_frame *frame)
{
	return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
	       (frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	struct http2_peer *peer = context;
	nghttp2_session *guest = peer->filter->peers[HTTP2_GUEST].session;
	struct http2_exchange *exchange =
		nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
	bool is_head = frame->hd.type == NGHTTP2_HEADERS, ends = ends_stream(frame);

	/* Requests that the server has not taken are refused, so the guest tries them again. */
	if (frame->hd.type == NGHTTP2_GOAWAY && session != guest)
		return for_nghttp2(nghttp2_submit_goaway(
			guest, NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(guest),
			frame->goaway.error_code, NULL, 0));
	if (is_head && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
		return for_nghttp2(http2_exchange_start(peer->filter, frame->hd.stream_id,
							&peer->head, !ends));
	if (exchange && is_head)
		return for_nghttp2(
			http2_exchange_take_head(exchange, side_of(peer), &peer->head, ends));
	if (exchange && ends)
		return for_nghttp2(http2_exchange_take_body(exchange, side_of(peer), "", 0, true));
	return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *bytes,
		   size_t length, void *context)
{
	struct http2_exchange *exchange = nghttp2_session_get_stream_user_data(session, id);

	if (!exchange)
		return for_nghttp2(nghttp2_session_consume(session, id, length));
	return for_nghttp2(http2_exchange_take_body(exchange, side_of(context), (const char *)bytes,
						    length, false));
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	struct http2_exchange *exchange =
		nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

	if (exchange && ends_stream(frame))
		http2_exchange_end_sent(exchange, side_of(context));
	return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t id, uint32_t error_code, void *context)
{
	struct http2_exchange *exchange = nghttp2_session_get_stream_user_data(session, id);

	if (exchange) {
		nghttp2_session_set_stream_user_data(session, id, NULL);
		http2_exchange_stream_closed(exchange, side_of(context), error_code);
	}
	return 0;
}

/*
 * A session must not be used once an allocation has failed, and a lost window update or reset would
 * stall its stream for ever. So a failure is noted here, whichever call has met it.
 */
static void *noted(struct http2_filter *filter, void *block, size_t size)
{
	filter->lacked_memory |= !block && size > 0;
	return block;
}

static void *counted_malloc(size_t size, void *filter)
{
	return noted(filter, heap_alloc_uninitialized(size), size);
}

static void counted_free(void *block, void *filter)
{
	heap_free(block);
}

static void *counted_calloc(size_t count, size_t size, void *filter)
{
	return noted(filter, heap_alloc_array(count, size), size);
}

static void *counted_realloc(void *block, size_t size, void *filter)
{
	return noted(filter, heap_resize(block, size), size);
}

static int create_session(struct http2_peer *peer)
{
	nghttp2_mem heap = {peer->filter, counted_malloc, counted_free, counted_calloc,
			    counted_realloc};
	AUTO(callbacks) nghttp2_session_callbacks *callbacks = NULL;
	AUTO(options) nghttp2_option *options = NULL;

	TRY(nghttp2_session_callbacks_new(&callbacks));
	TRY(nghttp2_option_new(&options));
	nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_head_begin);
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
	nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
	nghttp2_option_set_no_auto_window_update(options, true);
	nghttp2_option_set_no_closed_streams(options, true);
	nghttp2_option_set_max_send_header_block_length(options, MAX_SENT_HEAD_BYTES);
	if (side_of(peer) == HTTP2_GUEST)
		return nghttp2_session_server_new3(&peer->session, callbacks, peer, options, &heap);
	return nghttp2_session_client_new3(&peer->session, callbacks, peer, options, &heap);
}

static int start_session(struct http2_peer *peer)
{
	static const nghttp2_settings_entry settings[HTTP2_SIDES][2] = {
		[HTTP2_GUEST] = {{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, GUEST_STREAM_WINDOW},
				 {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS}},
		[HTTP2_SERVER] = {{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, SERVER_STREAM_WINDOW},
				  {NGHTTP2_SETTINGS_ENABLE_PUSH, false}},
	};

	TRY(create_session(peer));
	TRY(nghttp2_submit_settings(peer->session, NGHTTP2_FLAG_NONE, settings[side_of(peer)],
				    ARRAY_SIZE(settings[0])));
	return nghttp2_session_set_local_window_size(peer->session, NGHTTP2_FLAG_NONE, 0,
						     CONNECTION_WINDOW);
}

int http2_filter_init(struct http2_filter *filter, const struct inspection *inspection)
{
	*filter = (struct http2_filter){inspection, {{filter}, {filter}}};
	list_init(&filter->exchanges);
	for (size_t side = 0; side < HTTP2_SIDES; side++) {
		if (start_session(&filter->peers[side]) < 0)
			return -ENOMEM;
	}
	return 0;
}

void http2_filter_cleanup(struct http2_filter *filter)
{
	for (struct http2_peer *peer = filter->peers; peer < filter->peers + HTTP2_SIDES; peer++) {
		nghttp2_session_del(peer->session);
		text_cleanup(&peer->head);
		text_cleanup(&peer->output);
	}
	LIST_EACH_SAFE(exchange, &filter->exchanges, struct http2_exchange, link)
		http2_exchange_free(exchange);
}

/* The windows bound the bodies. This bounds the rest, such as requests that are reset at once. */
bool http2_filter_has_room(struct http2_filter *filter, enum http2_side from)
{
	for (size_t side = 0; side < HTTP2_SIDES; side++) {
		/* Requests that wait their turn at the server need its replies to be read. */
		if ((from == HTTP2_GUEST || side == HTTP2_GUEST) &&
		    nghttp2_session_get_outbound_queue_size(filter->peers[side].session) >=
			    MAX_QUEUED_FRAMES)
			return false;
	}
	return true;
}

static int errno_of(const struct http2_filter *filter, ssize_t result)
{
	if (filter->lacked_memory)
		return -ENOMEM;
	if (result >= 0)
		return 0;
	return result == NGHTTP2_ERR_NOMEM || result == NGHTTP2_ERR_CALLBACK_FAILURE ? -ENOMEM
										     : -EPROTO;
}

int http2_filter_feed(struct http2_filter *filter, enum http2_side from, const char *bytes,
		      size_t length)
{
	return errno_of(filter, nghttp2_session_mem_recv(filter->peers[from].session,
							 (const uint8_t *)bytes, length));
}

int http2_filter_produce(struct http2_filter *filter, enum http2_side to)
{
	struct http2_peer *peer = &filter->peers[to];

	while (peer->output.length < MAX_OUTPUT_BYTES && !peer->output.failed) {
		const uint8_t *bytes;
		ssize_t length = nghttp2_session_mem_send(peer->session, &bytes);

		if (length <= 0)
			return errno_of(filter, length);
		text_append(&peer->output, bytes, length);
	}
	return peer->output.failed ? -ENOMEM : errno_of(filter, 0);
}

bool http2_filter_owes(struct http2_filter *filter, enum http2_side to)
{
	LIST_EACH(exchange, &filter->exchanges, struct http2_exchange, link) {
		const struct http2_stream *stream = &exchange->streams[to];

		if (stream->id && !stream->end_sent &&
		    (stream->is_complete || stream->body.length > 0))
			return true;
	}
	return nghttp2_session_want_write(filter->peers[to].session);
}

bool http2_filter_is_over(struct http2_filter *filter, enum http2_side side)
{
	nghttp2_session *session = filter->peers[side].session;

	return !nghttp2_session_want_read(session) && !nghttp2_session_want_write(session);
}
