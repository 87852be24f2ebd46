/*
 * Requests of a hostile sentry to a broker that allows one pinned name. Nothing leaves the process:
 * connect() is replaced by a check of where it was to go, and a refusal.
 */
#include "egress/broker/broker.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "egress/socket_address.h"
#include "support/input.h"

#define ALLOWED_PORT 8080
#define NAME_SERVER_PORT 53
#define MAX_REQUESTS 32

static struct broker broker;
static int gateway;
static bool has_asked_for_dns;

int __wrap_connect(int fd, const struct sockaddr *to, socklen_t length);
int __wrap_connect(int fd, const struct sockaddr *to, socklen_t length)
{
	ASSERT(ip_equal(ip_from_socket_address(to), IPV4_LOOPBACK));
	ASSERT(((const struct sockaddr_in *)to)->sin_port == htobe16(ALLOWED_PORT));
	errno = ECONNREFUSED;
	return -1;
}

static void start(void)
{
	static char *const settings[] = {"--allow-host=a.test:8080", "--add-host=a.test:127.0.0.1",
					 NULL};
	struct error error;
	int ends[2];

	ASSERT(egress_policy_build(&broker.policy, settings, &error) == 0);
	broker.names.policy = &broker.policy;
	broker.max_connections = MAX_REQUESTS / 4;
	ASSERT(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) == 0);
	gateway = ends[0];
	ASSERT(loop_init() == 0 && server_start(&broker, ends[1]) == 0);
	audit_set_fd(open("/dev/null", O_WRONLY));
}

static void send_request(struct input *input)
{
	struct egress_message request = {.address = FIRST_NAME_ADDRESS};

	request.kind = input_byte(input);
	request.id = input_number(input);
	request.port = input_number(input);
	request.record_type = input_number(input);
	if (input_byte(input) & 1)
		input_fill(input, &request.address, sizeof(request.address));

	struct input name = input_record(input);
	input_fill(&name, request.name, sizeof(request.name));
	has_asked_for_dns |= request.kind == EGRESS_CONNECT && request.port == NAME_SERVER_PORT;
	/* Any other ends the broker, as it should. */
	if (egress_request_is_valid(&request))
		ASSERT(egress_send(gateway, &request, -1) == 0);
}

/* The broker answers DNS over TCP itself, on a socket pair. No other connection gets so far. */
static void check_and_close_stream(int stream)
{
	socklen_t size = sizeof(int);
	int domain;

	ASSERT(getsockopt(stream, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_UNIX);
	ASSERT(has_asked_for_dns);
	close(stream);
}

static void check_answers(void)
{
	struct egress_message answer;
	struct egress_note note;
	int stream;

	for (bool goes_on = true; goes_on;) {
		for (loop_dispatch(); fibers_ready(); loop_dispatch())
			fibers_run();
		for (goes_on = false; egress_receive(gateway, &answer, &stream, &note) == 0;
		     goes_on = true) {
			if (stream >= 0)
				check_and_close_stream(stream);
			ASSERT(ip_is_any(answer.address) ||
			       ip_equal(answer.address, FIRST_NAME_ADDRESS));
		}
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};

	if (!gateway)
		start();
	/* Each input is a run with a record of its own: a full one would end the broker. */
	audit_set_fd(audit_fd());
	has_asked_for_dns = false;
	for (int i = 0; i < MAX_REQUESTS && input.length > 0; i++)
		send_request(&input);
	check_answers();
	ASSERT(broker.connection_count == 0 && broker.question_count == 0);
	return 0;
}
