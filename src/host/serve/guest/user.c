/* As which of a sandbox's users a request acts, and what its paths then mean. */
#include "base/path_text.h"
#include "base/text.h"
#include "host/serve/accounts.h"
#include "host/serve/call.h"
#include "host/serve/guest/environment.h"
#include "host/serve/http/query.h"
#include "host/text/encodings.h"
#include "host/text/user_path.h"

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
	call->home =
		path_normalized("/", string_list_after(&call->user.environment, "HOME=") ?: "/");
	environment_build(&call->environment, &call->user.environment, &call->record);
	if (name && strcmp(name, DEFAULT_USER) != 0)
		TRY(become(call, name));
	if (name || !string_list_after(&call->environment, "USER="))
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
	return path_from_user(call->user.directory, call->home, path);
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
