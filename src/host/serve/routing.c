/* Whom a request is for: the service itself, or one of its sandboxes. */
#include "egress/host.h"
#include "host/serve/call.h"
#include "host/serve/http/connect.h"
#include "host/serve/http/query.h"
#include "host/serve/slots.h"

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

int call_route(struct call *call)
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
