/* The calls that need the API key. */
#include "base/audit.h"
#include "host/serve/admission.h"
#include "host/serve/api/ceiling.h"
#include "host/serve/api/describe.h"
#include "host/serve/api/listing.h"
#include "host/serve/api/metrics.h"
#include "host/serve/api/network.h"
#include "host/serve/api/prometheus.h"
#include "host/serve/api/snapshots.h"
#include "host/serve/lifecycle.h"

#define MAX_COPIES 100
#define MAX_IDEMPOTENCY_KEY 255

static int reply_with_sandbox(struct call *call, int status)
{
	return exchange_reply(&call->http, status,
			      describe_sandbox(call->service, &call->record, true));
}

static int read_idempotency_key(struct call *call, const char **key)
{
	*key = exchange_header(&call->http, "Idempotency-Key");

	AUTO(json) json_t *as_text = json_string(*key ?: "");
	if (!as_text || json_string_length(as_text) > MAX_IDEMPOTENCY_KEY)
		return error_set(call->error, -EINVAL,
				 "Idempotency-Key: it must be up to %d bytes of text",
				 MAX_IDEMPOTENCY_KEY);
	if (json_string_length(as_text) == 0)
		*key = NULL;
	return 0;
}

static int create(struct call *call)
{
	AUTO(narrowing) struct narrowing narrowing = {0};
	AUTO(ancestor) struct ancestor ancestor = {0};
	struct record wish = {0};
	json_t *name;

	TRY(json_require(call->body, "templateID", JSON_STRING, &name, call->error));
	TRY(read_idempotency_key(call, &wish.idempotency_key));
	TRY(ancestor_find(call->service, json_string_value(name), &ancestor, call->error));
	TRY(read_creation(call->service, ancestor.template, call->body, &narrowing, &wish,
			  call->error));

	/* A snapshot has the variables of its sandbox, under those of the request. */
	AUTO(json) json_t *environment = json_object();
	json_object_update(environment, json_object_get(ancestor.about, "environment"));
	json_object_update(environment, wish.environment);
	wish.environment = environment;

	AUTO(json) json_t *network = network_as_shown(json_object_get(call->body, "network"));
	wish.network = network;
	TRY(sandbox_give(call->service, &ancestor, &narrowing, wish, &call->record, call->error));
	return reply_with_sandbox(call, HTTP_STATUS_CREATED);
}

static int inspect(struct call *call)
{
	TRY(record_load_in_use(call->service, call->operand, &call->record, call->error));
	return reply_with_sandbox(call, HTTP_STATUS_OK);
}

static int kill_sandbox(struct call *call)
{
	TRY(sandbox_kill(call->service, call->operand, call->error));
	return exchange_reply(&call->http, HTTP_STATUS_NO_CONTENT, NULL);
}

static int renew(struct call *call, const char *key, unsigned flags)
{
	nanos lifetime = DEFAULT_LIFETIME;

	TRY(read_lifetime(call->body, key, &lifetime, call->error));
	return sandbox_renew(call->service, call->operand, &call->record, lifetime, flags,
			     call->error);
}

static int check_keeps_memory(struct call *call)
{
	if (!json_is_false(json_object_get(call->body, "memory")))
		return 0;
	return error_set(call->error, -EOPNOTSUPP, "a paused sandbox always keeps its memory here");
}

static int connect_to(struct call *call)
{
	static const char *const known[] = {"timeout", "memory", NULL};

	TRY(refuse_unknown_keys(call->body, known, call->error));
	TRY(check_keeps_memory(call));
	TRY(renew(call, "timeout", RENEW_ONLY_EXTENDS | RENEW_RESUMES));
	return reply_with_sandbox(call, HTTP_STATUS_OK);
}

static int set_timeout(struct call *call)
{
	TRY(renew(call, "timeout", 0));
	return exchange_reply(&call->http, HTTP_STATUS_NO_CONTENT, NULL);
}

static int refresh(struct call *call)
{
	TRY(renew(call, "duration", RENEW_ONLY_EXTENDS));
	return exchange_reply(&call->http, HTTP_STATUS_NO_CONTENT, NULL);
}

static int pause_sandbox(struct call *call)
{
	TRY(check_keeps_memory(call));
	TRY(sandbox_pause(call->service, call->operand, call->error));
	return exchange_reply(&call->http, HTTP_STATUS_NO_CONTENT, NULL);
}

static json_t *describe_copy(const struct call *call, const struct record *copy,
			     const struct fork_outcome *outcome)
{
	if (outcome->result == 0)
		return json_pack("{so}", "sandbox", describe_sandbox(call->service, copy, true));
	return json_pack("{s{si so}}", "error", "code", failure_of(outcome->result).status,
			 "message", json_from_bytes(outcome->error.message));
}

static int fork_sandbox(struct call *call)
{
	static struct fork_outcome outcomes[MAX_COPIES];
	AUTO(record_list) struct record_list copies = {0};
	nanos lifetime = DEFAULT_LIFETIME;
	json_t *given;

	TRY(refuse_unknown_keys(call->body, (const char *[]){"count", "timeout", NULL},
				call->error));
	TRY(read_lifetime(call->body, "timeout", &lifetime, call->error));
	TRY(json_find(call->body, "count", JSON_INTEGER, &given, call->error));

	json_int_t count = given ? json_integer_value(given) : 1;
	if (count < 1 || count > MAX_COPIES)
		return error_set(call->error, -EINVAL, "count: it must be from 1 to %d",
				 MAX_COPIES);
	TRY(sandbox_fork(call->service, call->operand, lifetime, count, &copies, outcomes,
			 call->error));

	json_t *results = json_array();
	for (size_t i = 0; i < copies.count; i++)
		json_array_append_new(results, describe_copy(call, &copies.items[i], &outcomes[i]));
	return exchange_reply(&call->http, HTTP_STATUS_CREATED, results);
}

static int refuse_template_builds(struct call *call)
{
	return error_set(call->error, -EOPNOTSUPP,
			 "this service does not support managing templates; its operator defines "
			 "them with --template");
}

/* Older SDKs leave out the /v2. */
const struct route control_routes[] = {
	{"POST", "/v2/sandboxes", create, BODY_JSON},
	{"POST", "/sandboxes", create, BODY_JSON},
	{"GET", "/v2/sandboxes", list_sandboxes},
	{"GET", "/sandboxes", list_sandboxes},
	{"GET", "/sandboxes/*", inspect},
	{"DELETE", "/sandboxes/*", kill_sandbox},
	{"POST", "/v2/sandboxes/*/connect", connect_to, BODY_JSON},
	{"POST", "/sandboxes/*/connect", connect_to, BODY_JSON},
	{"POST", "/sandboxes/*/timeout", set_timeout, BODY_JSON},
	{"POST", "/sandboxes/*/refreshes", refresh, BODY_JSON},
	{"POST", "/sandboxes/*/pause", pause_sandbox, BODY_JSON},
	{"GET", "/sandboxes/*/metrics", report_sandbox_metrics},
	{"GET", "/metrics", report_service_metrics},
	{"PUT", "/sandboxes/*/network", network_update, BODY_JSON},
	{"POST", "/sandboxes/*/snapshots", snapshot_sandbox, BODY_JSON},
	{"POST", "/sandboxes/*/fork", fork_sandbox, BODY_JSON},
	{"GET", "/snapshots", list_snapshots},
	{"DELETE", "/templates/*", delete_snapshot},
	{NULL, "/templates**", refuse_template_builds},
	{NULL, "/v2/templates**", refuse_template_builds},
	{NULL, "/v3/templates**", refuse_template_builds},
	{0},
};
