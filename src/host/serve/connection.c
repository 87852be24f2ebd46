/* One connection: its requests in turn, and what a failure looks like. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/audit.h"
#include "base/text.h"
#include "host/sandbox/kept/kept.h"
#include "host/serve/call.h"
#include "host/serve/http/connect.h"
#include "host/serve/log.h"
#include "host/serve/slots.h"

#define HEAD_TIME (10 * SECOND)
#define IDLE_TIME (600 * SECOND)
#define LINGER_TIME (5 * SECOND)
#define MAX_LOGGED_PATH 200

static bool is_unary_connect(const struct exchange *exchange)
{
	return has_prefix(exchange->path, "/process.") ||
	       has_prefix(exchange->path, "/filesystem.");
}

static void report_failure(struct exchange *exchange, int result)
{
	struct failure failure = failure_of(result);

	if (result == -ECONNRESET)
		return;
	if (connect_is_stream(exchange)) {
		connect_end(exchange, result);
	} else if (!exchange->status) {
		json_t *code = is_unary_connect(exchange) ? json_string(failure.code)
							  : json_integer(failure.status);

		exchange_reply(exchange, failure.status,
			       json_pack("{so so}", "code", code, "message",
					 json_from_bytes(exchange->error.message)));
	}
}

/* The query may hold a signature, and so is left out. */
static void log_request(const struct call *call, int result, nanos start)
{
	const struct exchange *exchange = &call->http;
	AUTO(string) char *path = string_format("%.*s", MAX_LOGGED_PATH, exchange->path);

	slots_counters()->responses[exchange->status / 100 % STATUS_CLASSES]++;
	log_event("request",
		  json_pack("{ss so si ss* ss* sI}", "method", exchange->method, "path",
			    json_from_bytes(path), "status", exchange->status, "sandbox",
			    call->record.id, "error", result < 0 ? failure_of(result).code : NULL,
			    "milliseconds", (json_int_t)((clock_now() - start) / MILLISECOND)));
}

static void call_cleanup(struct call *call)
{
	exchange_cleanup(&call->http);
	free(call->operand);
	json_decref(call->body);
	record_cleanup(&call->record);
	visit_cleanup(&call->visit);
	string_list_cleanup(&call->environment);
	free(call->home);
	files_cleanup(&call->files);
	text_cleanup(&call->users.lines);
	text_cleanup(&call->groups.lines);
}

/* Returns whether the connection can take another. */
static bool serve_request(const struct service *service, struct http_reader *reader)
{
	AUTO(call)
	struct call call = {
		{reader}, &call.http.error, service, .visit = NO_VISIT, .files = NO_FILES};
	int result = http_read_head(reader, HTTP_REQUEST, clock_now() + HEAD_TIME, call.error);
	nanos start = clock_now();

	if (result == -ECONNRESET)
		return false;
	exchange_begin(&call.http);
	if (result == 0 && call.http.path[0] != '/')
		result = error_set(call.error, -EINVAL, "the request's target is no path");
	if (result == 0)
		result = call_route(&call);
	call.http.closes |= !call.is_trusted;
	if (result < 0)
		report_failure(&call.http, result);
	log_request(&call, result, start);
	return call.http.is_answered && !call.http.closes;
}

/* To close with input unread would reset the connection, and the client could lose the answer. */
static void linger(struct http_reader *reader)
{
	nanos deadline = clock_now() + LINGER_TIME;

	shutdown(reader->fd, SHUT_WR);
	while (clock_now() < deadline && await_for_client(reader->fd, POLLIN, -1, deadline) == 0 &&
	       recv(reader->fd, reader->input, sizeof(reader->input), MSG_DONTWAIT) > 0)
		continue;
}

void connection_serve(const struct service *service, int client)
{
	static struct http_reader reader;
	const int on = 1;

	reader.fd = client;
	setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	while (serve_request(service, &reader)) {
		slot_be_idle();
		http_reader_cleanup(&reader);
		if (reader.input_start == reader.input_end &&
		    await_for_client(client, POLLIN, -1, clock_now() + IDLE_TIME) < 0)
			return;
	}
	slot_be_idle();
	linger(&reader);
}
