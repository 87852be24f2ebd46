/* The broker's life: it reads what it needs, confines itself, greets the launcher, and serves. */
#include <fcntl.h>
#include <ifaddrs.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/heap.h"
#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/loop_wait.h"
#include "egress/broker/broker.h"
#include "egress/fetcher/fetcher.h"
#include "egress/fetcher/protocol.h"
#include "egress/launch.h"
#include "egress/socket_address.h"

#define HEAP_LIMIT (512 * MIB)
#define SPARE_DESCRIPTORS 64
#define DESCRIPTORS_PER_CONNECTION 3
/* After the sandbox has ended, for what its guests wrote last. */
#define LAST_BYTES_TIMEOUT (2 * SECOND)

static int find_own_addresses(struct egress_policy *policy, struct error *error)
{
	struct ifaddrs *first = NULL;
	int result = 0;

	if (getifaddrs(&first) < 0)
		return error_from_errno(error, "the broker cannot list this machine's addresses");
	for (const struct ifaddrs *next = first; next && result == 0; next = next->ifa_next) {
		const struct sockaddr *address = next->ifa_addr;

		if (address && (address->sa_family == AF_INET || address->sa_family == AF_INET6))
			result = egress_policy_add_own_address(policy,
							       ip_from_socket_address(address));
	}
	freeifaddrs(first);
	return result < 0 ? error_set(error, result, "this machine has too many addresses") : 0;
}

static int raise_descriptor_limit(struct broker *broker, struct error *error)
{
	size_t spare = SPARE_DESCRIPTORS + broker->policy.published.count;
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	if (limit.rlim_cur < 2 * spare || setrlimit(RLIMIT_NOFILE, &limit) < 0)
		return error_set(error, -EMFILE,
				 "the broker needs %zu descriptors; raise ulimit -Hn", 2 * spare);
	broker->max_connections =
		MIN(MAX_CONNECTIONS, (limit.rlim_cur - spare) / DESCRIPTORS_PER_CONNECTION);
	return 0;
}

/* All that comes from the host's files and the environment. */
static int read_settings(struct broker *broker, char *const *settings, struct error *error)
{
	TRY(egress_policy_build(&broker->policy, settings, error));
	for (size_t i = 0; i < broker->policy.secrets.count; i++) {
		const struct secret_rule *rule = &broker->policy.secrets.items[i];

		TRY(secrets_add(&broker->secrets, rule, getenv(rule->variable), error));
	}
	/* A sandbox that may not connect yet is told of a bad proxy when it first does. */
	int result = proxies_read_environment(&broker->proxies, error);
	if (result < 0 && (broker->policy.all_public || broker->policy.allowed.count > 0))
		return result;
	if (result < 0)
		text_puts(&broker->proxies.fault, error->message);
	TRY(find_own_addresses(&broker->policy, error));
	TRY(trust_init(&broker->trust, &broker->policy, error));
	broker->names.policy = &broker->policy;
	TRY(resolver_create(&broker->names.resolver, error));
	for (char **variable = environ; *variable; variable++)
		explicit_bzero(*variable, strlen(*variable));
	environ[0] = NULL;
	return 0;
}

static int prepare(struct broker *broker, char *const *settings, struct error *error)
{
	/* First of all, since the secrets are in the environment already. */
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_NAME, BROKER_PROGRAM_NAME);
	signal(SIGPIPE, SIG_IGN);
	heap_set_limit(HEAP_LIMIT);
	audit_set_source("broker");
	if (write(BROKER_AUDIT_FD, "", 0) == 0)
		audit_set_fd(BROKER_AUDIT_FD);

	/* Before anything is opened, which could take its number. */
	bool has_launcher = fcntl(BROKER_CONTROL_FD, F_GETFD) >= 0;
	int result = loop_init() ?: server_start(broker, BROKER_CHANNEL_FD);
	if (result == 0 && has_launcher)
		result = launcher_link_start(broker, BROKER_CONTROL_FD);
	if (result < 0)
		return error_set(error, result, "cannot start the broker: %s", errno_text(result));
	TRY(read_settings(broker, settings, error));
	TRY(raise_descriptor_limit(broker, error));
	return publish_ports(broker, error);
}

static void write_greeting(const void *bytes, size_t length)
{
	if (host_write_all(BROKER_GREETING_FD, bytes, length) < 0)
		_exit(BROKER_FAILED);
}

static void greet(char kind, const char *first, const char *second, const char *third)
{
	write_greeting(&kind, 1);
	write_greeting(first, strlen(first) + 1);
	write_greeting(second, strlen(second) + 1);
	write_greeting(third, strlen(third) + 1);
	close(BROKER_GREETING_FD);
}

/* A connection that is still being made has nothing of the guest's to deliver. */
static bool is_relaying(struct broker *broker)
{
	LIST_EACH(connection, &broker->connections, struct connection, link) {
		if (connection->guest.watch.fd >= 0)
			return true;
	}
	return false;
}

static void work(struct broker *broker)
{
	nanos end = NO_DEADLINE;

	for (;;) {
		timer_queue_run(loop_timers(), clock_now());
		bool busy = fibers_run();

		if (broker->sentry_has_gone && end == NO_DEADLINE)
			end = clock_now() + LAST_BYTES_TIMEOUT;
		if (broker->sentry_has_gone &&
		    (clock_now() >= end || !(busy || is_relaying(broker))))
			return;
		if (busy)
			loop_dispatch();
		else
			loop_wait_until(end);
	}
}

static bool serve(char *const *settings)
{
	static struct broker broker;
	struct error error;
	char code[16];

	if (prepare(&broker, settings, &error) < 0) {
		greet(GREETING_FAILED, error.message, "", "");
		return false;
	}
	int result = broker_confine(&error);
	if (result < 0) {
		snprintf(code, sizeof(code), "%d", result);
		greet(GREETING_UNCONFINED, error.message, code, "");
		return false;
	}
	greet(GREETING_READY, text_string(&broker.trust.added_roots),
	      text_string(&broker.trust.system_roots), text_string(&broker.trust.java_roots));
	text_cleanup(&broker.trust.java_roots);
	work(&broker);
	return true;
}

int main(int count, char **arguments)
{
	int status = 0;

	/* The fetcher of images needs the same libraries, so it is this program too. */
	if (count > 0 && strcmp(arguments[0], FETCHER_PROGRAM_NAME) == 0)
		fetcher_main(arguments + 1);
	else if (count == 0 || !serve(arguments + 1))
		status = BROKER_FAILED;

	/* The raw call, since sanitizers hook the other exits with calls that the policy lacks. */
	return (int)syscall(SYS_exit_group, status);
}
