/* One connection: its requests in turn, whom each is for, and what a failure looks like. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/audit.h"
#include "base/text.h"
#include "egress/host.h"
#include "host/sandbox/kept/kept.h"
#include "host/serve/call.h"
#include "host/serve/http/connect.h"
#include "host/serve/http/query.h"
#include "host/serve/log.h"
#include "host/serve/slots.h"

#define HEAD_TIME (10 * SECOND)
#define IDLE_TIME (600 * SECOND)
#define LINGER_TIME (5 * SECOND)
#define MAX_LOGGED_PATH 200

bool secrets_equal(const char *given, const char *secret)
{
	size_t length = strlen(secret);
	unsigned difference = 0;

	if (!given || strlen(given) != length)
		return false;
	for (size_t i = 0; i < length; i++)
		difference |= (uint8_t)(given[i] ^ secret[i]);
	return difference == 0;
}

static bool route_matches(const char *pattern, const char *path, char **operand)
{
	const char *star = strchr(pattern, '*');

	if (!star)
		return strcmp(pattern, path) == 0;
	if (strncmp(pattern, path, star - pattern) != 0)
		return false;
	path += star - pattern;
	if (star[1] == '*')
		return true;

	size_t length = strcspn(path, "/");
	if (length == 0 || strcmp(star + 1, path + length) != 0)
		return false;
	*operand = must_have(strndup(path, length));
	return true;
}

int call_dispatch(struct call *call, const struct route *routes)
{
	for (const struct route *route = routes; route->path; route++) {
		if ((route->method && strcmp(route->method, call->http.method) != 0) ||
		    !route_matches(route->path, call->http.path, &call->operand))
			continue;
		if (route->body == BODY_JSON)
			TRY(exchange_read_json(&call->http, &call->body));
		if (route->body == BODY_ONE_MESSAGE)
			TRY(connect_receive_only(&call->http, &call->body));
		TRY(route->handle(call));
		return 0;
	}
	return 1;
}

static int serve_control_request(struct call *call)
{
	const char *key = exchange_header(&call->http, "X-API-Key");
	const char *authorization = exchange_header(&call->http, "Authorization") ?: "";

	if (strcmp(call->http.path, "/health") == 0) {
		call->http.closes = true;
		return exchange_reply(&call->http, HTTP_STATUS_NO_CONTENT, NULL);
	}
	/* Prometheus can send only this header. */
	if (!key && strncasecmp(authorization, "Bearer ", strlen("Bearer ")) == 0)
		key = authorization + strlen("Bearer ");
	if (!secrets_equal(key, call->service->key))
		return error_set(
			call->error, -EKEYREJECTED,
			"the API key is missing or wrong; set E2B_API_KEY to the service's");
	call->is_trusted = true;
	slot_be_busy();
	if (TRY(call_dispatch(call, control_routes)))
		return error_set(call->error, -EOPNOTSUPP,
				 "this service does not support %s %.200s", call->http.method,
				 call->http.path);
	return 0;
}

/* Reads PORT-ID.DOMAIN. Returns the id, or NULL if the host is of another form. */
static char *sandbox_in_host(const char *host, uint16_t *port)
{
	size_t digits = strspn(host, "0123456789"), label = strcspn(host, ".");

	/* The service's own name may begin with a number too, but no id is that short. */
	if (host[digits] != '-' || !host[label] || label - digits <= 2 * ID_BYTES ||
	    !port_parse(host, digits, port))
		return NULL;
	return must_have(strndup(host + digits + 1, label - digits - 1));
}

static int route(struct call *call)
{
	const char *named_port = exchange_header(&call->http, "E2b-Sandbox-Port");
	const char *query = strchr(text_string(&call->http.request->target), '?');
	uint16_t port = ENVD_PORT;
	AUTO(string)
	char *in_host = sandbox_in_host(exchange_header(&call->http, "Host") ?: "", &port);
	const char *id = in_host ?: exchange_header(&call->http, "E2b-Sandbox-Id");

	if (id && !in_host && named_port && !port_parse(named_port, strlen(named_port), &port))
		return error_set(call->error, -EINVAL, "E2b-Sandbox-Port is no port");
	/* What the query of a guest's own server means is that server's affair. */
	if (query && port == ENVD_PORT && query_read(query + 1, &call->http.query) < 0)
		return error_set(call->error, -EINVAL, "the URL's query has a bad escape");
	if (id || strcmp(call->http.path, "/files") == 0)
		return serve_guest_request(call, id, port);
	return serve_control_request(call);
}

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
		result = route(&call);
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
