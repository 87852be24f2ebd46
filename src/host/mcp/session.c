#include "host/mcp/session.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/host_fd.h"
#include "base/host_io.h"
#include "host/mcp/tools.h"

#define MAX_LINE_BYTES (32 * MIB)
#define MAX_USES 32
#define MAX_BATCH 100
#define MODERN_VERSION "2026-07-28"
#define VERSION_KEY "io.modelcontextprotocol/protocolVersion"
#define CAPABILITIES_KEY "io.modelcontextprotocol/clientCapabilities"

enum rpc_error {
	PARSE_ERROR = -32700,
	INVALID_REQUEST = -32600,
	METHOD_NOT_FOUND = -32601,
	INVALID_PARAMETERS = -32602,
	INTERNAL_ERROR = -32603,
	UNSUPPORTED_VERSION = -32022,
};

/* The newest first. */
static const char *const handshake_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26",
						 "2024-11-05"};

struct caller {
	json_t *id;    /* NULL if it cannot be read */
	json_t *batch; /* where the answers to its batch gather; NULL for a request on its own */
};

/* A child that uses a tool. It writes the result to its channel, and ends. */
struct use {
	struct caller caller; /* it holds references to both */
	int channel;
	struct text result;
};

struct session {
	const char *sandbox;
	struct text input;
	bool skips_line, has_input, is_deaf; /* the last: the client takes no more */
	struct use uses[MAX_USES];
	size_t use_count;
};

static void send_message(struct session *session, const json_t *message)
{
	AUTO(string) char *text = must_have(json_dumps(message, JSON_COMPACT | JSON_ENSURE_ASCII));

	session->is_deaf |= host_write_all(STDOUT_FILENO, text, strlen(text)) < 0 ||
			    host_write_all(STDOUT_FILENO, "\n", 1) < 0;
}

/* Takes the reference to `content`. */
static void answer(struct session *session, struct caller caller, const char *key, json_t *content)
{
	AUTO(json)
	json_t *message = json_pack("{ss sO* so}", "jsonrpc", "2.0", "id", caller.id, key, content);

	if (caller.batch)
		json_array_append(caller.batch, message);
	else
		send_message(session, message);
}

/* `batch` may be NULL. Whoever drops the last reference to it sends its answers. */
static void release_batch(struct session *session, json_t *batch)
{
	if (json_array_size(batch) > 0 && batch->refcount == 1)
		send_message(session, batch);
	json_decref(batch);
}

static void refuse(struct session *session, struct caller caller, enum rpc_error code,
		   const char *message)
{
	answer(session, caller, "error", json_pack("{si ss}", "code", code, "message", message));
}

/* The newest version requires these, and the others ignore them. */
static void succeed(struct session *session, struct caller caller, json_t *result,
		    bool may_be_cached)
{
	json_object_set_new(result, "resultType", json_string("complete"));
	if (may_be_cached)
		json_object_update_new(result,
				       json_pack("{ss si}", "cacheScope", "private", "ttlMs", 0));
	answer(session, caller, "result", result);
}

static json_t *introduction(const struct session *session)
{
	AUTO(string)
	char *instructions = string_format("These tools act in the Linux sandbox %s, which lasts "
					   "for this session. Unless it was "
					   "set up otherwise, it has its own copy of the user's "
					   "project and no network. The user "
					   "keeps changes with 'sentry apply --sandbox %s'. If "
					   "something is blocked, the output "
					   "names the command by which the user can allow it.",
					   session->sandbox, session->sandbox);

	return json_pack("{s{s{}} ss}", "capabilities", "tools", "instructions", instructions);
}

static json_t *server_info(void)
{
	return json_pack("{ss ss}", "name", "sentry", "version", SENTRY_VERSION);
}

static json_t *initialize(const struct session *session, const json_t *parameters)
{
	const char *wanted =
		json_string_value(json_object_get(parameters, "protocolVersion")) ?: "";
	const char *version = handshake_versions[0];
	json_t *result = introduction(session);

	for (size_t i = 0; i < ARRAY_SIZE(handshake_versions); i++) {
		if (strcmp(wanted, handshake_versions[i]) == 0)
			version = wanted;
	}
	json_object_update_new(result, json_pack("{ss so}", "protocolVersion", version,
						 "serverInfo", server_info()));
	return result;
}

static json_t *discover(const struct session *session)
{
	json_t *result = introduction(session);

	json_object_update_new(
		result, json_pack("{s[s] s{so}}", "supportedVersions", MODERN_VERSION, "_meta",
				  "io.modelcontextprotocol/serverInfo", server_info()));
	return result;
}

static _Noreturn void use_tool(const struct session *session, const struct tool *tool,
			       json_t *arguments, int channel)
{
	/* Another's channel would not hang up while we held it. */
	for (size_t i = 0; i < session->use_count; i++)
		close(session->uses[i].channel);
	dup2(STDERR_FILENO, STDOUT_FILENO);
	json_dumpfd(tool_run(tool, session->sandbox, arguments, channel), channel, JSON_COMPACT);
	/* If the tool has woken a suspended sandbox, that one's launcher holds the channel too. */
	_exit(shutdown(channel, SHUT_WR) < 0);
}

static void begin_use(struct session *session, struct caller caller, const json_t *parameters)
{
	const struct tool *tool =
		tool_find(json_string_value(json_object_get(parameters, "name")) ?: "");
	int ends[2];

	if (!tool) {
		refuse(session, caller, INVALID_PARAMETERS, "there is no such tool");
		return;
	}
	if (session->use_count == MAX_USES ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
		refuse(session, caller, INTERNAL_ERROR, "too many tools are in use at once");
		return;
	}
	session->uses[session->use_count++] =
		(struct use){{json_incref(caller.id), json_incref(caller.batch)}, ends[0]};
	if (fork() == 0)
		use_tool(session, tool, json_object_get(parameters, "arguments"), ends[1]);
	close(ends[1]);
}

/* A child that is still at work takes this as the order to stop. */
static void end_use(struct session *session, struct use *use)
{
	struct caller caller = use->caller;

	close(use->channel);
	text_cleanup(&use->result);
	*use = session->uses[--session->use_count];
	json_decref(caller.id);
	release_batch(session, caller.batch);
}

static void hear_use(struct session *session, struct use *use)
{
	char block[64 * KIB];
	ssize_t length = read(use->channel, block, sizeof(block));

	if (length > 0) {
		text_append(&use->result, block, length);
		return;
	}

	json_t *result =
		json_loadb(text_string(&use->result), use->result.length, JSON_ALLOW_NUL, NULL);
	if (result)
		succeed(session, use->caller, result, false);
	else
		refuse(session, use->caller, INTERNAL_ERROR, "the tool's process has died");
	end_use(session, use);
}

static void take_request(struct session *session, struct caller caller, const char *method,
			 const json_t *parameters)
{
	const json_t *notes = json_object_get(parameters, "_meta");
	json_t *version = json_object_get(notes, VERSION_KEY);

	if (json_is_string(version) && strcmp(json_string_value(version), MODERN_VERSION) != 0)
		answer(session, caller, "error",
		       json_pack("{si ss s{s[s] sO}}", "code", UNSUPPORTED_VERSION, "message",
				 "this version is not supported", "data", "supported",
				 MODERN_VERSION, "requested", version));
	else if (version && !json_is_object(json_object_get(notes, CAPABILITIES_KEY)))
		refuse(session, caller, INVALID_PARAMETERS, "_meta lacks " CAPABILITIES_KEY);
	else if (strcmp(method, "initialize") == 0)
		answer(session, caller, "result", initialize(session, parameters));
	else if (strcmp(method, "ping") == 0 && !version) /* the newest version has none */
		answer(session, caller, "result", json_object());
	else if (strcmp(method, "server/discover") == 0)
		succeed(session, caller, discover(session), true);
	else if (strcmp(method, "tools/list") == 0)
		succeed(session, caller, json_pack("{so}", "tools", tools_describe()), true);
	else if (strcmp(method, "tools/call") == 0)
		begin_use(session, caller, parameters);
	else
		refuse(session, caller, METHOD_NOT_FOUND, "there is no such method");
}

static void take_message(struct session *session, const json_t *message, json_t *batch)
{
	const char *method = json_string_value(json_object_get(message, "method"));
	json_t *id = json_object_get(message, "id"),
	       *parameters = json_object_get(message, "params");
	struct caller caller = {json_is_string(id) || json_is_number(id) ? id : NULL, batch};

	if (!method) {
		refuse(session, caller, INVALID_REQUEST, "the message names no method");
	} else if (caller.id) {
		take_request(session, caller, method, parameters);
	} else if (id) {
		refuse(session, caller, INVALID_REQUEST, "the id is no string or number");
	} else if (strcmp(method, "notifications/cancelled") == 0) {
		for (size_t i = session->use_count; i-- > 0;) {
			if (json_equal(session->uses[i].caller.id,
				       json_object_get(parameters, "requestId")))
				end_use(session, &session->uses[i]);
		}
	}
}

static void take_batch(struct session *session, const json_t *messages)
{
	const json_t *message;
	size_t i;

	if (json_array_size(messages) == 0 || json_array_size(messages) > MAX_BATCH) {
		refuse(session, (struct caller){0}, INVALID_REQUEST,
		       "a batch has from 1 to 100 messages");
		return;
	}

	json_t *batch = must_have(json_array());
	json_array_foreach(messages, i, message)
		take_message(session, message, batch);
	release_batch(session, batch);
}

/*
 * JavaScript writes half of a surrogate pair as an escape, which jansson refuses. Without the id in
 * the answer, the client would wait for ever. So the line is read again, with other escapes there.
 */
static void refuse_unreadable(struct session *session)
{
	for (char *next = session->input.data; (next = strchr(next, '\\')) && next[1]; next += 2) {
		if (strncasecmp(next, "\\ud", strlen("\\ud")) == 0)
			next[2] = '1';
	}

	AUTO(json)
	json_t *message =
		json_loadb(session->input.data, session->input.length, JSON_ALLOW_NUL, NULL);
	refuse(session, (struct caller){json_object_get(message, "id")}, PARSE_ERROR,
	       message ? "a string has half of a surrogate pair" : "the line is not JSON");
}

static void take_line(struct session *session)
{
	const char *line = text_string(&session->input);
	AUTO(json) json_t *message = json_loadb(line, session->input.length, JSON_ALLOW_NUL, NULL);

	if (session->skips_line)
		refuse(session, (struct caller){0}, INVALID_REQUEST,
		       "the message is larger than 32 MiB");
	else if (json_is_array(message))
		take_batch(session, message);
	else if (message)
		take_message(session, message, NULL);
	else if (line[strspn(line, " \t\r")])
		refuse_unreadable(session);
	text_cleanup(&session->input);
	session->skips_line = false;
}

static void read_input(struct session *session)
{
	char block[64 * KIB];
	ssize_t length = host_result(read(STDIN_FILENO, block, sizeof(block)));

	session->has_input = length > 0 || length == -EAGAIN;
	if (!session->has_input)
		take_line(session);
	for (const char *next = block, *end = block + MAX(length, 0); next < end;) {
		const char *newline = memchr(next, '\n', end - next);

		session->skips_line |= session->input.length > MAX_LINE_BYTES;
		if (!session->skips_line)
			text_append(&session->input, next, (newline ?: end) - next);
		if (!newline)
			break;
		take_line(session);
		next = newline + 1;
	}
}

static int open_signals(struct error *error)
{
	sigset_t signals;

	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	int fd = signalfd(-1, &signals, SFD_CLOEXEC);
	return fd < 0 ? error_from_errno(error, "cannot wait for signals") : fd;
}

int mcp_serve(const char *sandbox, struct error *error)
{
	AUTO(fd) int signals = TRY(open_signals(error));
	struct session session = {sandbox, .has_input = true};

	while ((session.has_input || session.use_count > 0) && !session.is_deaf) {
		struct pollfd fds[2 + MAX_USES] = {{signals, POLLIN},
						   {session.has_input ? STDIN_FILENO : -1, POLLIN}};

		for (size_t i = 0; i < session.use_count; i++)
			fds[2 + i] = (struct pollfd){session.uses[i].channel, POLLIN};
		poll(fds, 2 + session.use_count, -1);
		if (fds[0].revents)
			break;
		for (size_t i = session.use_count; i-- > 0;) {
			if (fds[2 + i].revents)
				hear_use(&session, &session.uses[i]);
		}
		if (fds[1].revents)
			read_input(&session);
		while (waitpid(-1, NULL, WNOHANG) > 0)
			continue;
	}
	while (session.use_count > 0)
		end_use(&session, &session.uses[0]);
	text_cleanup(&session.input);
	return 0;
}
