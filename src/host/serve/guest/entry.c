/* Requests into a sandbox: who may make them, and which handler gets them. */
#include "base/text.h"
#include "host/serve/call.h"
#include "host/serve/http/query.h"
#include "host/serve/lifecycle.h"
#include "host/serve/slots.h"

/* The SDKs take a 502 with these words for a sandbox that has ended. */
static int as_gone(struct call *call, int result, const char *id)
{
	if (result != -ENOENT && result != -ESRCH)
		return result;
	return error_set(call->error, -ESRCH, "the sandbox %.100s was not found", id);
}

static bool is_let_in(const struct call *call, uint16_t port)
{
	const struct exchange *http = &call->http;
	bool is_own_port = port == ENVD_PORT || port == INTERPRETER_PORT;
	/* The SDKs send only the traffic token with these. */
	bool manages_contexts = port == INTERPRETER_PORT && has_prefix(http->path, "/contexts");

	if (secrets_equal(exchange_header(http, "X-Access-Token"), call->record.token))
		return true;
	if (!is_own_port && call->record.has_public_ports && call->service->has_public_ports)
		return true;
	return (!is_own_port || manages_contexts) &&
	       secrets_equal(exchange_header(http, "E2B-Traffic-Access-Token"),
			     call->record.traffic_token);
}

static int authorize(struct call *call, const char *id, uint16_t port)
{
	if (port == ENVD_PORT && strcmp(call->http.path, "/files") == 0 &&
	    (!id || query_value(&call->http.query, "signature")))
		return find_signer(call, id);
	TRY(as_gone(call, record_load_in_use(call->service, id, &call->record, call->error), id));
	if (is_let_in(call, port))
		return 0;
	return error_set(call->error, -EKEYREJECTED, "the sandbox's token is missing or wrong");
}

static int wake(struct call *call, const char *id)
{
	if (!call->record.is_paused)
		return 0;
	if (!call->record.resumes_on_use)
		return error_set(
			call->error, -ESRCH,
			"the sandbox %s was not found running: it is paused; connect to it "
			"to resume it",
			id);
	return as_gone(call,
		       sandbox_renew(call->service, id, &call->record, call->record.lifetime,
				     RENEW_ONLY_EXTENDS | RENEW_RESUMES, call->error),
		       id);
}

static int dispatch(struct call *call, uint16_t port)
{
	static const struct route *const envd[] = {process_routes, filesystem_routes, watch_routes,
						   transfer_routes};

	if (port != ENVD_PORT && port != INTERPRETER_PORT)
		return proxy_to_port(call, port);
	if (strcmp(call->http.path, "/health") == 0)
		return exchange_reply(&call->http, HTTP_STATUS_NO_CONTENT, NULL);
	if (port == INTERPRETER_PORT && !TRY(call_dispatch(call, interpreter_routes)))
		return 0;
	for (size_t i = 0; port == ENVD_PORT && i < ARRAY_SIZE(envd); i++) {
		if (!TRY(call_dispatch(call, envd[i])))
			return 0;
	}
	return error_set(call->error, -EOPNOTSUPP, "this service does not support %s %.200s",
			 call->http.method, call->http.path);
}

int serve_guest_request(struct call *call, const char *id, uint16_t port)
{
	TRY(authorize(call, id, port));
	call->is_trusted = true;
	slot_be_busy();

	AUTO(string) char *own_id = string_copy(call->record.id);
	if (!slot_serve_sandbox(sandbox_id_digest(own_id)))
		return error_set(call->error, -EAGAIN,
				 "the sandbox has its share of the service's --max-connections");
	TRY(wake(call, own_id));
	TRY(as_gone(call, visit_begin(&call->visit, own_id, call->error), own_id));

	int result = dispatch(call, port);
	return result == -ESRCH ? as_gone(call, result, own_id) : result;
}
