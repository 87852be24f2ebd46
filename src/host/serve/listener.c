#include "host/serve/listener.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <string.h>

#include "egress/host.h"

/* Until a client has sent something, it costs no process. */
#define DEFER_SECONDS 10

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

int listener_open(const char *text, bool is_behind_tls, struct service *service,
		  struct error *error)
{
	union socket_address address = {.v6 = {0}};
	const int on = 1, defer = DEFER_SECONDS;
	socklen_t size = sizeof(address);

	if (!TRY(parse_address(text, &address, error)) && !is_behind_tls)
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
