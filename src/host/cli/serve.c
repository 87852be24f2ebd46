/* sentry serve. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/quantity.h"
#include "egress/host.h"
#include "host/cgroup/delegation.h"
#include "host/cli/command.h"
#include "host/options/flag.h"
#include "host/serve/key.h"
#include "host/serve/listener.h"
#include "host/serve/locks.h"
#include "host/serve/log.h"
#include "host/serve/records.h"
#include "host/serve/templates.h"
#include "host/state/home.h"
#include "host/streams/closed_streams.h"
#include "host/text/encodings.h"
#include "host/view/explain.h"

#define DEFAULT_MAX_SANDBOXES 256
#define DEFAULT_MAX_SNAPSHOTS 64
#define DEFAULT_MAX_CONNECTIONS 1024
#define MOST_CONNECTIONS 65536
#define INSTANCE_BYTES 20
#define MAX_REPLICA_LENGTH 36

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
	service.key = key_take_variable();
	service.total_memory = host_memory_bytes();
	service.instance = random_hex(INSTANCE_BYTES);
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
	TRY(key_settle(&service, error));

	int port = TRY(listener_open(address, arguments_switch(arguments, "behind-tls-proxy"),
				     &service, error));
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
