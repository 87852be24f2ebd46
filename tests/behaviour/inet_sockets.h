/* What the tests of IP sockets share. They use the loopback alone, on ports that the kernel picks.
 */
#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "streams.h"

#define EVENT_PATIENCE_MS 10000

struct inet_name {
	socklen_t length;
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	};
};

struct connection {
	int client, server;
};

static inline struct inet_name inet_name(const char *address, int port)
{
	struct inet_name name = {sizeof(name.v4), .v6 = {AF_INET, htons(port)}};

	if (inet_pton(AF_INET, address, &name.v4.sin_addr) == 1)
		return name;
	name.length = sizeof(name.v6);
	name.v6.sin6_family = AF_INET6;
	CHECK_EQ(inet_pton(AF_INET6, address, &name.v6.sin6_addr), 1);
	return name;
}

/* It lasts until the next call. */
static inline const char *address_text(const struct inet_name *name)
{
	static char text[INET6_ADDRSTRLEN];
	bool v4 = name->any.sa_family == AF_INET;

	return inet_ntop(name->any.sa_family,
			 v4 ? (const void *)&name->v4.sin_addr : &name->v6.sin6_addr, text,
			 sizeof(text));
}

static inline struct inet_name local_name(int fd)
{
	struct inet_name name = {.length = sizeof(name.v6)};

	CHECK_OK(getsockname(fd, &name.any, &name.length));
	return name;
}

static inline int port_of(int fd)
{
	return ntohs(local_name(fd).v4.sin_port);
}

static inline int bind_at(int fd, const char *address, int port)
{
	struct inet_name name = inet_name(address, port);

	return bind(fd, &name.any, name.length);
}

static inline int connect_at(int fd, const char *address, int port)
{
	struct inet_name name = inet_name(address, port);

	return connect(fd, &name.any, name.length);
}

static inline ssize_t send_at(int fd, const char *text, const char *address, int port)
{
	struct inet_name name = inet_name(address, port);

	return sendto(fd, text, strlen(text), 0, &name.any, name.length);
}

static inline int socket_for(const char *address, int type)
{
	return CHECK_OK(socket(inet_name(address, 0).any.sa_family, type, 0));
}

static inline int bound_at(const char *address, int type)
{
	int fd = socket_for(address, type);

	CHECK_OK(bind_at(fd, address, 0));
	return fd;
}

static inline int listening_at(const char *address)
{
	int fd = bound_at(address, SOCK_STREAM);

	CHECK_OK(listen(fd, 64));
	return fd;
}

static inline int connected_to(const char *address, int port, int type)
{
	int fd = socket_for(address, type);

	CHECK_OK(connect_at(fd, address, port));
	return fd;
}

static inline struct connection connection_at(const char *address)
{
	int listener = listening_at(address);
	int client = connected_to(address, port_of(listener), SOCK_STREAM);
	int server = CHECK_OK(accept(listener, NULL, NULL));

	close(listener);
	return (struct connection){client, server};
}

static inline struct connection tcp_pair(void)
{
	return connection_at("127.0.0.1");
}

static inline void require_ipv6(void)
{
	int fd = socket(AF_INET6, SOCK_DGRAM, 0);

	if (fd < 0 || bind_at(fd, "::1", 0) < 0)
		SKIP("the loopback has no IPv6");
	close(fd);
}

static inline int get_int(int fd, int level, int name)
{
	int value = -1;
	socklen_t length = sizeof(value);

	CHECK_OK(getsockopt(fd, level, name, &value, &length));
	return value;
}

static inline int set_int(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

/* Waits for one of `events`, an error or a hang-up, and returns all that is then ready. */
static inline int await(int fd, short events)
{
	CHECK_EQ(poll(&(struct pollfd){fd, events}, 1, EVENT_PATIENCE_MS), 1);
	return readiness(fd);
}

/* What one recv() gives. It lasts until the next call. */
static inline const char *receive(int fd, size_t size, int flags)
{
	static char text[256];

	memset(text, 0, sizeof(text));
	CHECK_OK(recv(fd, text, size, flags));
	return text;
}
