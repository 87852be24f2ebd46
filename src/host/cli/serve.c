/* sentry serve. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/quantity.h"
#include "base/text.h"
#include "egress/host.h"
#include "host/cgroup/delegation.h"
#include "host/cli/command.h"
#include "host/options/flag.h"
#include "host/serve/log.h"
#include "host/serve/records.h"
#include "host/serve/templates.h"
#include "host/state/files.h"
#include "host/state/home.h"
#include "host/streams/closed_streams.h"
#include "host/text/encodings.h"
#include "host/view/explain.h"

#define DEFAULT_ADDRESS "127.0.0.1:49980"
#define DEFAULT_MAX_SANDBOXES 256
#define DEFAULT_MAX_SNAPSHOTS 64
#define DEFAULT_MAX_CONNECTIONS 1024
#define MOST_CONNECTIONS 65536
#define KEY_VARIABLE "SENTRY_API_KEY"
#define KEY_PREFIX "e2b_"
#define KEY_BYTES 20
#define MIN_KEY_LENGTH 20
#define MAX_REPLICA_LENGTH 36
/* Until a client has sent something, it costs no process. */
#define DEFER_SECONDS 10

static int read_number(const struct arguments *arguments, const char *key,
		       int (*parse)(const char *text, uint64_t *value, struct error *error),
		       uint64_t *value, struct error *error)
{
	const char *text = arguments_value(arguments, key);
	int result = text ? parse(text, value, error) : 0;

	return result < 0 ? error_prefix(error, result, "--%s %s: ", key, text) : 0;
}

static int read_settings(const struct arguments *arguments, struct service *service,
			 struct error *error)
{
	const char *domain = arguments_value(arguments, "domain");
	struct host host;

	TRY(read_number(arguments, "max-sandboxes", parse_count, &service->max_sandboxes, error));
	TRY(read_number(arguments, "max-connections", parse_count, &service->max_connections,
			error));
	TRY(read_number(arguments, "max-snapshots", parse_count, &service->max_snapshots, error));
	TRY(read_number(arguments, "total-memory", parse_size, &service->total_memory, error));
	if (service->max_connections > MOST_CONNECTIONS)
		return error_set(error, -EINVAL, "--max-connections: the most is %d",
				 MOST_CONNECTIONS);
	if (domain && !host_parse(domain, strlen(domain), &host))
		return error_set(error, -EINVAL, "--domain %s: it is no NAME[:PORT]", domain);
	service->domain = domain ? string_copy(domain) : NULL;
	service->has_public_ports = arguments_switch(arguments, "public-ports");
	service->replica = arguments_value(arguments, "replica") ?: "box";
	if (!is_sandbox_id(service->replica) || strlen(service->replica) > MAX_REPLICA_LENGTH)
		return error_set(error, -EINVAL,
				 "--replica %s: use up to %d small letters, digits and dashes",
				 service->replica, MAX_REPLICA_LENGTH);
	return 0;
}

/* No sandbox's launcher or broker inherits the variable, and no --env can pass it on. */
static char *take_key_variable(void)
{
	char *value = getenv(KEY_VARIABLE);
	char *key = value ? string_copy(value) : NULL;

	if (value)
		explicit_bzero(value, strlen(value));
	unsetenv(KEY_VARIABLE);
	return key;
}

static int load_stored_key(struct service *service, struct error *error)
{
	AUTO(string) char *path = string_format("%s/key", service->directory);
	char stored[256];
	int result = (int)host_read_small_file(path, stored, sizeof(stored));

	if (result == -ENOENT) {
		AUTO(string) char *digits = random_hex(KEY_BYTES);

		snprintf(stored, sizeof(stored), KEY_PREFIX "%s\n", digits);
		result = write_file_atomically(AT_FDCWD, path, stored, 0600);
	}
	if (result < 0)
		return error_set(error, result, "cannot keep the key in %s: %s", path,
				 errno_text(result));
	service->key = string_copy(stored);
	return 0;
}

/* A key that was saved in a file often ends with a line break, which no header can hold. */
static int check_key(char *key, const char *origin, struct error *error)
{
	size_t length = strlen(key);

	while (length > 0 && strchr(" \r\n", key[length - 1]))
		key[--length] = '\0';
	if (length >= MIN_KEY_LENGTH && has_prefix(key, KEY_PREFIX) &&
	    !key[strlen(KEY_PREFIX) + strspn(key + strlen(KEY_PREFIX), "0123456789abcdef")])
		return 0;
	return error_set(error, -EINVAL,
			 "%s must be " KEY_PREFIX
			 " and at least 16 hexadecimal digits, as from: echo " KEY_PREFIX
			 "$(openssl rand -hex 20)",
			 origin);
}

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* The port may be 0, for any that is free. Returns whether it is on the loopback. */
static int parse_address(const char *text, union socket_address *address, struct error *error)
{
	const char *colon = strrchr(text, ':');
	bool is_v6 = text[0] == '[' && colon && colon[-1] == ']';
	AUTO(string)
	char *host =
		string_format("%.*s", colon ? (int)(colon - text) - 2 * is_v6 : 0, text + is_v6);
	uint16_t port = 0;

	if (colon &&
	    (strcmp(colon, ":0") == 0 || port_parse(colon + 1, strlen(colon + 1), &port))) {
		address->any.sa_family = is_v6 ? AF_INET6 : AF_INET;
		address->v4.sin_port = htons(port);
		if (is_v6 && inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1)
			return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
		if (!is_v6 &&
		    inet_pton(AF_INET, strcmp(host, "localhost") == 0 ? "127.0.0.1" : host,
			      &address->v4.sin_addr) == 1)
			return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
			       IN_LOOPBACKNET;
	}
	return error_set(error, -EINVAL,
			 "--listen %s: it is no ADDRESS:PORT, such as " DEFAULT_ADDRESS, text);
}

/* Returns the port. */
static int open_listener(const struct arguments *arguments, const char *text,
			 struct service *service, struct error *error)
{
	union socket_address address = {.v6 = {0}};
	const int on = 1, defer = DEFER_SECONDS;
	socklen_t size = sizeof(address);

	if (!TRY(parse_address(text, &address, error)) &&
	    !arguments_switch(arguments, "behind-tls-proxy"))
		return error_set(
			error, -EINVAL,
			"--listen %s: keys and tokens would cross the network in the clear; "
			"put a proxy with TLS in front, and say so with --behind-tls-proxy",
			text);

	int fd = service->listener =
		socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &defer, sizeof(defer)) < 0 ||
	    bind(fd, &address.any, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, &address.any, &size) < 0)
		return error_from_errno(error, "cannot listen on %s (--listen)", text);
	return ntohs(address.v4.sin_port);
}

/* Only a terminal or a pipe is shown the key: a service manager would put it in its log. */
static void announce(const struct service *service, const char *url, bool shows_key)
{
	struct stat status;

	printf("export E2B_API_URL='%s'\nexport E2B_SANDBOX_URL='%s'\n", url, url);
	if (shows_key && (isatty(STDOUT_FILENO) ||
			  (fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode))))
		printf("export E2B_API_KEY=%s\n", service->key);
	else if (shows_key)
		printf("export E2B_API_KEY=\"$(cat '%s/key')\"\n", service->directory);
	fflush(stdout);
	log_event("start", json_pack("{ss}", "url", url));
}

static int explain(const struct service *service, struct error *error)
{
	const struct template *base = template_find(service, "base");
	struct narrowing ceiling = template_ceiling(base);
	AUTO(spec) struct sandbox_spec spec = {0};

	TRY(template_spec(base, &ceiling, &spec, error));
	explain_sandbox(&spec);
	return 0;
}

static int serve(const struct arguments *arguments, struct error *error)
{
	/* It lasts as long as the process. */
	static struct service service = {.max_sandboxes = DEFAULT_MAX_SANDBOXES,
					 .max_snapshots = DEFAULT_MAX_SNAPSHOTS,
					 .max_connections = DEFAULT_MAX_CONNECTIONS,
					 .janitor = -1};
	const char *address = arguments_value(arguments, "listen") ?: DEFAULT_ADDRESS;

	closed_streams_fill();
	service.key = take_key_variable();
	service.total_memory = host_memory_bytes();
	service.instance = random_hex(KEY_BYTES);
	TRY(read_settings(arguments, &service, error));
	TRY(templates_load(&service, arguments, error));
	if (arguments_switch(arguments, "explain"))
		return explain(&service, error);
	TRY(state_home_make("serve", &service.directory, error));

	AUTO(fd) int lock = lock_service(&service, error);
	if (lock == -EAGAIN)
		return error_set(error, lock,
				 "another service uses %s; give this one a SENTRY_HOME of its own",
				 service.directory);
	TRY(lock);

	bool is_stored = !service.key;
	if (is_stored)
		TRY(load_stored_key(&service, error));
	TRY(check_key(service.key, is_stored ? "the stored key" : KEY_VARIABLE, error));

	int port = TRY(open_listener(arguments, address, &service, error));
	AUTO(string)
	char *url = string_format("http://%.*s:%d", (int)(strrchr(address, ':') - address), address,
				  port);
	service.domain = service.domain ?: string_format("localhost:%d", port);
	cgroup_share_delegated(CGROUP_ROOT);
	announce(&service, url, is_stored);
	return server_run(&service, lock, error);
}

static const struct flag flags[] = {
	{"--listen", "ADDR:PORT", "listen there (default: " DEFAULT_ADDRESS ")"},
	{"--behind-tls-proxy", NULL, "allow an address off the loopback: a proxy has the TLS"},
	{"--domain", "NAME[:PORT]", "name guests' ports PORT-ID.NAME (default: under localhost)"},
	{"--public-ports", NULL, "let guests' ports be reached without a token"},
	{"--template", "FILE", "add a template"},
	{"--max-sandboxes", "N", "limit the sandboxes (default: 256)"},
	{"--max-snapshots", "N", "limit the snapshots (default: 64)"},
	{"--total-memory", "SIZE", "limit the sum of their --memory (default: the host's)"},
	{"--max-connections", "N", "limit the connections (default: 1024)"},
	{"--replica", "NAME", "begin each sandbox's id with this, for a proxy to route by"},
	{0},
};

const struct cli_command serve_command = {
	.name = "serve",
	.summary = "serve sandboxes to E2B's SDKs, over HTTP",
	.usage = "[OPTION...]",
	.description = "Serves E2B's API, and prints the variables that lead its SDKs here. The "
		       "options of\n"
		       "'sentry run' are the most that a request can ask for. By default a sandbox "
		       "has 1G of\n"
		       "memory and the host's system directories, and no network.",
	.grammar = {"sentry serve", flags, flag_groups},
	.run = serve,
};
