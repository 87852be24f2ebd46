/* What the tests of Unix sockets share. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "streams.h"

struct unix_name {
	socklen_t length;
	union {
		struct sockaddr any;
		struct sockaddr_un un;
		struct sockaddr_storage storage;
	};
};

static inline struct unix_name path_name(const char *path)
{
	struct unix_name name = {offsetof(struct sockaddr_un, sun_path) + strlen(path),
				 .storage = {AF_UNIX}};

	memcpy(name.un.sun_path, path, strlen(path));
	return name;
}

static inline struct unix_name name_of(int fd)
{
	struct unix_name name = {sizeof(name.storage), .storage = {0}};

	CHECK_OK(getsockname(fd, &name.any, &name.length));
	return name;
}

static inline int make_socket(int type)
{
	return CHECK_OK(socket(AF_UNIX, type, 0));
}

static inline struct ends make_pair(int type)
{
	int fds[2];

	CHECK_OK(socketpair(AF_UNIX, type, 0, fds));
	return (struct ends){fds[0], fds[1]};
}

static inline int bind_to(int fd, const char *path)
{
	struct unix_name name = path_name(path);

	return bind(fd, &name.any, name.length);
}

static inline int connect_to(int fd, const char *path)
{
	struct unix_name name = path_name(path);

	return connect(fd, &name.any, name.length);
}

static inline int bound_socket(int type, const char *path)
{
	int fd = make_socket(type);

	CHECK_OK(bind_to(fd, path));
	return fd;
}

static inline int listener_at(const char *path, int backlog)
{
	int fd = bound_socket(SOCK_STREAM, path);

	CHECK_OK(listen(fd, backlog));
	return fd;
}

static inline int client_of(int type, const char *path)
{
	int fd = make_socket(type);

	CHECK_OK(connect_to(fd, path));
	return fd;
}

static inline int option(int fd, int name)
{
	int value = -1;
	socklen_t length = sizeof(value);

	CHECK_OK(getsockopt(fd, SOL_SOCKET, name, &value, &length));
	return value;
}

static inline int set_option(int fd, int name, int value)
{
	return setsockopt(fd, SOL_SOCKET, name, &value, sizeof(value));
}

/* What one recv() gives. It lasts until the next call. */
static inline const char *receive(int fd, size_t size, int flags)
{
	static char text[256];

	memset(text, 0, sizeof(text));
	CHECK_OK(recv(fd, text, size, flags));
	return text;
}
