/* Requests into a sandbox: who may make them, and as which of its users. */
#include "base/path_text.h"
#include "base/text.h"
#include "host/serve/call.h"
#include "host/serve/guest/environment.h"
#include "host/serve/http/query.h"
#include "host/serve/lifecycle.h"
#include "host/serve/slots.h"
#include "host/text/encodings.h"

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

/* Users. */

/* NULL if the request names none. */
static char *named_user(const struct exchange *http)
{
	const char *authorization = exchange_header(http, "Authorization") ?: "";
	AUTO(text) struct text pair = {0};

	/* A signature covers only the query. */
	if (strcmp(http->path, "/files") == 0)
		return query_value(&http->query, "username")
			       ? string_copy(query_value(&http->query, "username"))
			       : NULL;
	if (strncasecmp(authorization, "Basic ", strlen("Basic ")) != 0)
		return NULL;
	base64_read(authorization + strlen("Basic "), &pair);
	return must_have(strndup(pair.data, MIN(pair.length, strcspn(pair.data, ":"))));
}

static const char *variable(const struct string_list *environment, const char *prefix)
{
	for (size_t i = 0; i < environment->count; i++) {
		if (has_prefix(environment->items[i], prefix))
			return environment->items[i] + strlen(prefix);
	}
	return NULL;
}

static void set_variable(struct call *call, const char *name, const char *value)
{
	AUTO(string) char *assignment = string_format("%s=%s", name, value);

	environment_set(&call->environment, assignment);
}

static int become(struct call *call, const char *name)
{
	AUTO(files) struct files files = NO_FILES;
	struct command_spec reader = call->user;
	struct account account;

	reader.directory = "/";
	TRY(visit_files(&call->visit, &reader, &files, call->error));
	account_table_read(&call->users, &files, "/etc/passwd");
	if (!account_find(&call->users, name, 0, &account))
		return error_set(call->error, -EKEYREJECTED, "the sandbox has no user %.100s",
				 name);
	/* The guest may have written that file, so the ids are compared, and not the names. */
	if (call->record.has_fixed_user &&
	    (account.id != call->user.identity.uid || account.group != call->user.identity.gid))
		return error_set(call->error, -EACCES,
				 "the service's --user does not allow acting as %.100s", name);
	call->user.identity.uid = account.id;
	call->user.identity.gid = account.group;
	free(call->home);
	call->home = path_normalized("/", account.home);
	call->user.directory = call->home;
	set_variable(call, "HOME", call->home);
	return 0;
}

int call_choose_user(struct call *call)
{
	AUTO(string) char *name = named_user(&call->http);

	call->user = call->visit.attachment.defaults;
	call->home = path_normalized("/", variable(&call->user.environment, "HOME=") ?: "/");
	environment_build(&call->environment, &call->user.environment, &call->record);
	if (name && strcmp(name, DEFAULT_USER) != 0)
		TRY(become(call, name));
	if (name || !variable(&call->environment, "USER="))
		set_variable(call, "USER", name ?: call->user.identity.uid ? DEFAULT_USER : "root");
	call->user.environment = call->environment;
	return 0;
}

int call_open_files(struct call *call)
{
	TRY(call_choose_user(call));

	struct command_spec user = call->user;
	user.directory = "/";
	return visit_files(&call->visit, &user, &call->files, call->error);
}

char *call_resolve(const struct call *call, const char *path)
{
	if (path[0] == '~' && (!path[1] || path[1] == '/'))
		return path_normalized(call->home, path + 1 + strspn(path + 1, "/"));
	return path_normalized(call->user.directory, path);
}

int call_path(struct call *call, const char *key, char **path)
{
	json_t *given;

	/* An empty string is left out of the message, and would mean the user's home. */
	TRY(json_require(call->body, key, JSON_STRING, &given, call->error));
	if (json_string_length(given) == 0)
		return error_set(call->error, -EINVAL, "%s: it is empty", key);
	*path = call_resolve(call, json_string_value(given));
	return 0;
}
