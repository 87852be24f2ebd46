#include "egress/broker/stream.h"

#include <openssl/err.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/host_fd.h"

#define HANDSHAKE_TIMEOUT (30 * SECOND)
/* A stream that always has more must not starve the others. */
#define READS_PER_TURN 16
#define TLS_READ_AHEAD_BYTES (64 * KIB)

static void stream_ready(struct host_watch *watch, unsigned events)
{
	struct stream *stream = CONTAINER_OF(watch, struct stream, watch);

	stream->events_seen++;
	stream->hung_up |= !!(events & EPOLLHUP);
	wait_queue_wake(stream->queue, ANY_EVENT);
}

int stream_open(struct stream *stream, int fd, struct wait_queue *queue)
{
	*stream = (struct stream){.watch = {fd, stream_ready}, .queue = queue};
	return loop_watch(&stream->watch, EPOLLIN | EPOLLOUT | EPOLLET);
}

void stream_cleanup(struct stream *stream)
{
	if (stream->watch.fd < 0)
		return;
	SSL_free(stream->tls);
	loop_unwatch(&stream->watch);
	close(stream->watch.fd);
	*stream = CLOSED_STREAM;
}

void stream_cancel(struct stream *stream, bool reads, bool writes)
{
	stream->reads_cancelled |= reads;
	stream->writes_cancelled |= writes;
	wait_queue_wake(stream->queue, ANY_EVENT);
}

void stream_limit_writes(struct stream *stream, nanos patience)
{
	stream->write_patience = patience;
	stream_ready(&stream->watch, 0);
}

int stream_wait(struct stream *stream, bool writing, nanos deadline)
{
	for (unsigned seen = stream->events_seen; seen == stream->events_seen;) {
		if (writing ? stream->writes_cancelled : stream->reads_cancelled)
			return -ECANCELED;
		TRY(wait_on(stream->queue, ANY_EVENT, deadline));
	}
	return 0;
}

/*
 * SSL_get_error() judges by OpenSSL's queue of errors, which all fibers share, and we by errno too.
 * So both are emptied before each call: what another connection has left would fail this one.
 */
#define TLS_CALL(stream, call) (ERR_clear_error(), errno = 0, tls_result(stream, call))

static int tls_result(const struct stream *stream, int returned)
{
	int host_error = errno;
	int code = returned > 0 ? SSL_ERROR_NONE : SSL_get_error(stream->tls, returned);

	if (code == SSL_ERROR_NONE)
		return returned;
	if (code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE)
		return -EAGAIN;
	if (code == SSL_ERROR_ZERO_RETURN)
		return 0;
	return code == SSL_ERROR_SYSCALL && host_error ? -host_error : -EPROTO;
}

/* The host reports a broken connection once, and to a later read it looks like a clean end. */
static ssize_t remember_failure(struct stream *stream, ssize_t result)
{
	if (result < 0 && result != -EPIPE && result != -EAGAIN)
		stream->failure = (int)result;
	return result;
}

/* After a read gave 0. OpenSSL reads no further than a closure alert, so it meets no end then. */
static bool ended_with_alert(const struct stream *stream)
{
	return stream->tls && !BIO_eof(BIO_next(SSL_get_rbio(stream->tls)));
}

ssize_t stream_read_some(struct stream *stream, void *buffer, size_t size)
{
	ssize_t got = stream->tls ? TLS_CALL(stream, SSL_read(stream->tls, buffer, (int)size))
				  : host_result(read(stream->watch.fd, buffer, size));

	if (got == 0 && ended_with_alert(stream))
		return 0;
	return remember_failure(stream, got) ?: stream->failure;
}

ssize_t stream_write_some(struct stream *stream, const void *bytes, size_t length)
{
	ssize_t put = stream->tls ? TLS_CALL(stream, SSL_write(stream->tls, bytes, (int)length))
				  : host_result(write(stream->watch.fd, bytes, length));

	return remember_failure(stream, put) ?: -EPIPE;
}

ssize_t stream_read(struct stream *stream, void *buffer, size_t size, nanos deadline)
{
	ssize_t got;

	if (++stream->reads % READS_PER_TURN == 0)
		fiber_yield();
	while ((got = stream_read_some(stream, buffer, size)) == -EAGAIN)
		TRY(stream_wait(stream, false, deadline));
	return got;
}

int stream_write(struct stream *stream, const void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t put = stream_write_some(stream, (const char *)bytes + done, length - done);

		if (put != -EAGAIN) {
			done += TRY(put);
			continue;
		}
		nanos patience = stream->write_patience;
		int result =
			stream_wait(stream, true, patience ? clock_now() + patience : NO_DEADLINE);

		if (result == -ETIMEDOUT)
			stream->failure = result;
		TRY(result);
	}
	return 0;
}

static void set_reset_on_close(int fd, bool resets)
{
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = resets},
		   sizeof(struct linger));
}

void socket_reset_unless_finished(int fd)
{
	set_reset_on_close(fd, true);
}

static void finish_socket(struct stream *stream)
{
	set_reset_on_close(stream->watch.fd, false);
	shutdown(stream->watch.fd, SHUT_WR);
}

/* SSL_shutdown() gives 0 if the peer has yet to send its own, which is no failure. */
static int send_closure_alert(SSL *tls)
{
	return SSL_shutdown(tls) ?: 1;
}

void stream_finish(struct stream *stream)
{
	if (!stream->tls) {
		finish_socket(stream);
		return;
	}
	for (int result; (result = TLS_CALL(stream, send_closure_alert(stream->tls))) <= 0;) {
		if (result != -EAGAIN || stream_wait(stream, true, NO_DEADLINE) < 0)
			return;
	}
	/* No FIN yet: some servers take a half-closed TLS connection for a closed one. */
	set_reset_on_close(stream->watch.fd, false);
}

void stream_finish_like(struct stream *stream, const struct stream *source)
{
	if (source->tls && !ended_with_alert(source))
		finish_socket(stream);
	else
		stream_finish(stream);
}

int stream_start_tls(struct stream *stream, SSL *tls, const void *early, size_t length)
{
	nanos deadline = clock_now() + HANDSHAKE_TIMEOUT;

	stream->tls = tls;
	if (!tls)
		return -ENOMEM;
	BIO *buffer = BIO_new(BIO_f_buffer());
	BIO *input = BIO_new_fd(stream->watch.fd, BIO_NOCLOSE);
	SSL_set0_rbio(tls, buffer ? BIO_push(buffer, input) : input);
	SSL_set0_wbio(tls, BIO_new_fd(stream->watch.fd, BIO_NOCLOSE));
	if (!buffer || !input || !SSL_get_wbio(tls) ||
	    BIO_set_read_buffer_size(buffer, TLS_READ_AHEAD_BYTES) != 1 ||
	    (length > 0 && BIO_set_buffer_read_data(buffer, (void *)early, length) != 1))
		return -ENOMEM;
	for (;;) {
		int result = TLS_CALL(stream, SSL_do_handshake(tls));

		if (result != -EAGAIN)
			return result > 0 ? 0 : result ?: -EPIPE;
		TRY(stream_wait(stream, false, deadline));
	}
}
