/* What the manuals of OpenSSL and nghttp2 ask of their callers. */
#include <criterion/criterion.h>
#include <nghttp2/nghttp2.h>
#include <openssl/err.h>

#include "base/heap.h"
#include "egress/broker/stream.h"
#include "egress/inspect/http2_filter.h"

/* Two ends that have shaken hands in memory, with no certificate. */
static void connect_pair(SSL **client, SSL **server)
{
	SSL_CTX *context = SSL_CTX_new(TLS_method());
	BIO *near, *far;

	cr_assert(SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION));
	cr_assert(SSL_CTX_set_cipher_list(context, "AECDH:@SECLEVEL=0"));
	cr_assert(BIO_new_bio_pair(&near, 0, &far, 0));
	*client = SSL_new(context);
	*server = SSL_new(context);
	SSL_CTX_free(context);
	SSL_set_bio(*client, near, near);
	SSL_set_bio(*server, far, far);
	for (int turn = 0; turn < 4; turn++) {
		SSL_connect(*client);
		SSL_accept(*server);
	}
	cr_assert(SSL_is_init_finished(*client) && SSL_is_init_finished(*server));
}

Test(libraries, an_error_of_another_connection_does_not_fail_a_stream)
{
	struct stream stream = CLOSED_STREAM;
	static char bytes[64 * KIB];
	SSL *server;

	connect_pair(&stream.tls, &server);
	ERR_raise(ERR_LIB_X509, ERR_R_MALLOC_FAILURE);
	cr_assert_eq(stream_read_some(&stream, bytes, sizeof(bytes)), -EAGAIN);
	ERR_raise(ERR_LIB_X509, ERR_R_MALLOC_FAILURE);
	cr_assert_eq(stream_write_some(&stream, bytes, sizeof(bytes)), -EAGAIN);
	SSL_free(stream.tls);
	SSL_free(server);
}

Test(libraries, an_http2_session_that_has_lacked_memory_ends)
{
	static const struct inspection inspection;
	struct http2_filter filter;
	size_t limit = heap_limit();

	cr_assert_eq(http2_filter_init(&filter, &inspection), 0);
	heap_set_limit(heap_in_use());
	cr_assert_eq(nghttp2_submit_ping(filter.peers[HTTP2_SERVER].session, 0, NULL),
		     NGHTTP2_ERR_NOMEM);
	heap_set_limit(limit);
	cr_assert_eq(http2_filter_produce(&filter, HTTP2_GUEST), -ENOMEM);
	http2_filter_cleanup(&filter);
}
