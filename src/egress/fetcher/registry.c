#include "egress/fetcher/registry.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/json.h"

#define MAX_REDIRECTS 10
#define LONGEST_RETRY_SECONDS (24 * 60 * 60)
#define MANIFEST_TYPES                                                                             \
	"application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "    \
	"application/vnd.docker.distribution.manifest.list.v2+json, "                              \
	"application/vnd.docker.distribution.manifest.v2+json"

int registry_init(struct registry *registry, char *const *ca_files, struct error *error)
{
	AUTO(text) struct text origin = {0};

	text_printf(&origin, "https://%s/", registry->settings.registry);
	TRY(url_follow(&registry->origin, text_string(&origin), error));
	return http_client_init(&registry->client, ca_files, error);
}

/* An address that the registry names, for a redirect or for its tokens. */
static int follow(const struct registry *registry, struct url *url, const char *address,
		  struct error *error)
{
	TRY(url_follow(url, address, error));
	if (url->is_secure ||
	    (host_is_loopback(&url->host) && host_is_loopback(&registry->origin.host)))
		return 0;
	return error_set(error, -EACCES, "the registry leads to %s without TLS",
			 url_authority(url).text);
}

/* Refusals. */

/* In seconds, or as a date. */
static nanos read_retry_after(const char *text)
{
	struct tm date = {0};
	uint64_t seconds = 0;

	if (strptime(text, "%a, %d %b %Y %H:%M:%S GMT", &date)) {
		time_t then = timegm(&date), now = time(NULL);

		seconds = then > now ? then - now : 0;
	} else if (!http_read_number(&text, &seconds)) {
		return 0;
	}
	return (nanos)MIN(seconds, LONGEST_RETRY_SECONDS) * SECOND;
}

static bool may_pass(int status)
{
	return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
}

MAY_BLOCK static int explain_status(struct registry *registry, struct exchange *exchange,
				    struct error *error)
{
	AUTO(text) struct text advice = {0};
	const char *message = NULL, *withheld_from = registry->withheld_from.text;
	int status = exchange->status;

	registry->retry_after = read_retry_after(exchange_field(exchange, "Retry-After"));
	exchange_receive_all(exchange, error);

	AUTO(json) json_t *reply = json_loads(text_string(&exchange->body), 0, NULL);
	json_unpack(reply, "{s[{ss}]}", "errors", "message", &message);
	/* Some registries answer a stranger that a private image does not exist. */
	if ((status == 401 || status == 403 || status == 404) && *withheld_from)
		text_printf(&advice,
			    "; your credentials were kept from %s, which is another host. If you "
			    "know it to be the registry's own, set " TOKEN_SERVICES_VARIABLE
			    "=%s=%s",
			    withheld_from, registry->settings.registry_name, withheld_from);
	else if (status == 401 || status == 403)
		text_printf(&advice, "; check the name, and %s",
			    registry->settings.credential_kind
				    ? "the credentials that Docker has stored"
				    : "log in with 'docker login'");
	else if (status == 404)
		text_puts(&advice, "; check the name and the tag");
	return error_set(error, may_pass(status) ? -EAGAIN : -EACCES, "%s answered %d%s%.300s%s",
			 exchange->peer.text, status, message ? ": " : "", message ?: "",
			 text_string(&advice));
}

/* Authorization. */

/* Appends the value of `name` in a challenge, such as: Bearer realm="...",service="...". */
static void read_parameter(const char *challenge, const char *name, struct text *value)
{
	for (const char *next = challenge + strcspn(challenge, " "); *next;) {
		next += strspn(next, " ,");

		size_t length = strcspn(next, "=,");
		bool is_wanted = length == strlen(name) && strncasecmp(next, name, length) == 0;
		next += length + (next[length] == '=');

		bool is_quoted = *next == '"';
		for (next += is_quoted; *next && *next != (is_quoted ? '"' : ','); next++) {
			next += is_quoted && *next == '\\' && next[1];
			if (is_wanted)
				text_append(value, next, 1);
		}
		next += is_quoted && *next;
		if (is_wanted)
			return;
	}
}

static int add_authorization(struct text *fields, const char *scheme, const char *value,
			     struct error *error)
{
	for (const char *next = value; *next; next++) {
		if (!isgraph((uint8_t)*next))
			return error_set(error, -EINVAL,
					 "a token or a stored password is malformed");
	}
	text_printf(fields, "Authorization: %s %s\r\n", scheme, value);
	return 0;
}

static int add_password(const struct fetcher_settings *settings, struct text *fields,
			struct error *error)
{
	AUTO(text) struct text encoded = {0};

	if (settings->credential_kind == CREDENTIAL_PASSWORD)
		base64_append(&encoded, settings->credential, strlen(settings->credential));
	else if (settings->credential_kind == CREDENTIAL_ENCODED_PASSWORD)
		text_puts(&encoded, settings->credential);
	return encoded.length ? add_authorization(fields, "Basic", encoded.data, error) : 0;
}

static bool is_own_service(const struct registry *registry, const struct host *service)
{
	const struct fetcher_settings *settings = &registry->settings;
	const struct host *named = &settings->token_service;

	return host_equal(&registry->origin.host, service) ||
	       (settings->has_token_service && host_equal(named, service) &&
		(named->port == 0 || named->port == service->port));
}

MAY_BLOCK static int ask_for_token(struct registry *registry, const char *challenge,
				   struct exchange *exchange, struct error *error)
{
	const struct fetcher_settings *settings = &registry->settings;
	AUTO(text) struct text realm = {0}, service = {0}, scope = {0}, fields = {0}, form = {0};
	AUTO(url) struct url url = {registry->origin.is_secure, registry->origin.host};

	read_parameter(challenge, "realm", &realm);
	read_parameter(challenge, "service", &service);
	TRY(follow(registry, &url, text_string(&realm), error));

	bool is_own = is_own_service(registry, &url.host);
	bool refreshes = is_own && settings->credential_kind == CREDENTIAL_REFRESH_TOKEN;
	struct text *parameters = refreshes ? &form : &url.target;
	if (is_own)
		TRY(add_password(settings, &fields, error));
	else if (settings->credential_kind)
		registry->withheld_from = url_authority(&url);
	if (refreshes) {
		url_add_parameter(&form, "grant_type", "refresh_token");
		url_add_parameter(&form, "client_id", "sentry");
		url_add_parameter(&form, "refresh_token", settings->credential);
	} else if (!strchr(text_string(&url.target), '?')) {
		text_puts(&url.target, "?");
	}
	if (service.length)
		url_add_parameter(parameters, "service", service.data);
	/* Whatever the challenge says, no more is asked for than is needed. */
	text_printf(&scope, "repository:%s:pull", settings->repository);
	url_add_parameter(parameters, "scope", text_string(&scope));
	return exchange_start(exchange, &registry->client, &url, text_string(&fields), form.data,
			      error);
}

MAY_BLOCK static int authorize(struct registry *registry, const struct exchange *refused,
			       struct error *error)
{
	AUTO(exchange) struct exchange exchange = {0};
	const char *challenge = NULL;

	text_cleanup(&registry->authorization);
	for (struct http_field field = {0}; http_next_field(&refused->parser.fields, &field);) {
		if (strcasecmp(field.name, "WWW-Authenticate") == 0 &&
		    strncasecmp(field.value, "Bearer ", strlen("Bearer ")) == 0)
			challenge = field.value;
	}
	if (!challenge)
		return add_password(&registry->settings, &registry->authorization, error);
	TRY(ask_for_token(registry, challenge, &exchange, error));
	if (exchange.status != 200)
		return explain_status(registry, &exchange, error);
	TRY(exchange_receive_all(&exchange, error));

	AUTO(json) json_t *reply = json_loads(text_string(&exchange.body), 0, NULL);
	const char *token = json_string_at(reply, "token");
	if (!*token)
		token = json_string_at(reply, "access_token");
	if (!*token)
		return error_set(error, -EBADMSG, "%s gave no token", exchange.peer.text);
	return add_authorization(&registry->authorization, "Bearer", token, error);
}

/* Requests. */

MAY_BLOCK static int send_request(struct registry *registry, struct url *url, bool is_manifest,
				  uint64_t offset, struct exchange *exchange, struct error *error)
{
	AUTO(text) struct text fields = {0};

	if (url_same_origin(url, &registry->origin))
		text_puts(&fields, text_string(&registry->authorization));
	if (is_manifest)
		text_puts(&fields, "Accept: " MANIFEST_TYPES "\r\n");
	if (offset > 0)
		text_printf(&fields, "Range: bytes=%lu-\r\n", offset);

	int result =
		exchange_start(exchange, &registry->client, url, text_string(&fields), NULL, error);
	/* As under Docker, a registry on this machine need not have TLS. */
	if (result == -EPROTONOSUPPORT && !registry->has_answered && host_is_loopback(&url->host)) {
		registry->origin.is_secure = url->is_secure = false;
		result = exchange_start(exchange, &registry->client, url, text_string(&fields),
					NULL, error);
	}
	registry->has_answered |= result == 0;
	return result;
}

static bool resumes_at(const struct exchange *exchange, uint64_t offset)
{
	char expected[64];
	int length = snprintf(expected, sizeof(expected), "bytes %lu-", offset);

	return exchange->status == 206 &&
	       strncasecmp(exchange_field(exchange, "Content-Range"), expected, length) == 0;
}

int registry_get(struct registry *registry, const struct fetcher_request *request, uint64_t offset,
		 struct exchange *exchange, struct error *error)
{
	AUTO(url) struct url url = {registry->origin.is_secure, registry->origin.host};
	bool has_authorized = false;

	registry->retry_after = 0;
	text_printf(&url.target, "/v2/%s/%s/%s", registry->settings.repository,
		    request->is_manifest ? "manifests" : "blobs", request->name);
	for (int step = 0; step <= MAX_REDIRECTS; step++) {
		TRY(send_request(registry, &url, request->is_manifest, offset, exchange, error));

		const char *location = exchange_field(exchange, "Location");
		if (exchange->status == 200 || resumes_at(exchange, offset))
			return 0;
		if (exchange->status / 100 == 3 && *location) {
			TRY(follow(registry, &url, location, error));
			continue;
		}
		/* A host that we were sent on to has no say in where the credentials go. */
		if (exchange->status != 401 || has_authorized ||
		    !url_same_origin(&url, &registry->origin))
			return explain_status(registry, exchange, error);
		TRY(authorize(registry, exchange, error));
		has_authorized = true;
	}
	return error_set(error, -ELOOP, "the registry redirects more than %d times", MAX_REDIRECTS);
}
