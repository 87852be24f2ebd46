#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "unix_sockets.h"

TEST(binding_makes_a_socket_file_that_outlives_the_socket)
{
	int fd = bound_socket(SOCK_STREAM, "name");
	struct stat status;

	CHECK_OK(stat("name", &status));
	CHECK_EQ(status.st_mode, S_IFSOCK | 0755);
	CHECK_EQ(name_of(fd).length, sizeof(sa_family_t) + sizeof("name"));
	CHECK_STREQ(name_of(fd).un.sun_path, "name");
	CHECK_FAILS(open("name", O_RDONLY), ENXIO);
	CHECK_FAILS(bind_to(fd, "second"), EINVAL);
	CHECK_FAILS(access("second", F_OK), ENOENT);
	close(fd);
	CHECK_FAILS(bind_to(make_socket(SOCK_STREAM), "name"), EADDRINUSE);
	CHECK_FAILS(connect_to(make_socket(SOCK_STREAM), "name"), ECONNREFUSED);
}

TEST(a_socket_is_found_by_its_file_under_any_name)
{
	listener_at("name", 5);
	CHECK_OK(rename("name", "moved"));
	CHECK_OK(symlink("moved", "symbolic"));
	client_of(SOCK_STREAM, "moved");
	client_of(SOCK_STREAM, "symbolic");
	CHECK_FAILS(connect_to(make_socket(SOCK_STREAM), "name"), ENOENT);
}

TEST(a_path_may_fill_the_address)
{
	char path[109] = "";

	memset(path, 'p', 108);
	CHECK_EQ(name_of(listener_at(path, 1)).length, 111);
	client_of(SOCK_STREAM, path);
}

TEST(connecting_needs_a_listener_of_the_same_type_and_write_permission)
{
	become_ordinary_user();
	int fd = make_socket(SOCK_STREAM);
	int listener = bound_socket(SOCK_STREAM, "name");

	write_file("plain", "");
	CHECK_FAILS(connect_to(fd, "plain"), ECONNREFUSED);
	CHECK_FAILS(connect_to(fd, "name"), ECONNREFUSED);
	CHECK_OK(listen(listener, 5));
	CHECK_FAILS(connect_to(make_socket(SOCK_SEQPACKET), "name"), EPROTOTYPE);
	CHECK_OK(connect_to(fd, "name"));
	CHECK_FAILS(connect_to(fd, "name"), EISCONN);
	CHECK_OK(chmod("name", 0500));
	CHECK_FAILS(connect_to(make_socket(SOCK_STREAM), "name"), EACCES);
}

TEST(an_automatic_name_is_abstract_and_ends_with_its_socket)
{
	int fd = make_socket(SOCK_STREAM);

	CHECK_EQ(name_of(fd).length, sizeof(sa_family_t));
	CHECK_OK(bind_to(fd, ""));
	CHECK_OK(listen(fd, 1));

	struct unix_name name = name_of(fd);
	CHECK_EQ(name.length, 8);
	CHECK_EQ(name.un.sun_path[0], 0);
	CHECK_EQ(strspn(name.un.sun_path + 1, "0123456789abcdef"), 5);
	CHECK_OK(connect(make_socket(SOCK_STREAM), &name.any, name.length));
	CHECK_FAILS(connect(make_socket(SOCK_STREAM), &name.any, name.length + 1), ECONNREFUSED);
	CHECK_FAILS(bind(make_socket(SOCK_STREAM), &name.any, name.length), EADDRINUSE);
	CHECK_OK(bind(make_socket(SOCK_DGRAM), &name.any, name.length));
	close(fd);
	CHECK_OK(bind(make_socket(SOCK_STREAM), &name.any, name.length));
}

TEST(bad_addresses_are_refused)
{
	struct unix_name name = path_name("name");
	int fd = make_socket(SOCK_STREAM);
	socklen_t length = -1;

	CHECK_FAILS(bind(fd, &name.any, sizeof(name.un) + 1), EINVAL);
	CHECK_FAILS(bind(fd, bad_address, name.length), EFAULT);
	CHECK_FAILS(bind_to(fd, "missing/name"), ENOENT);
	CHECK_FAILS(bind_to(0, "name"), ENOTSOCK);
	CHECK_FAILS(getsockname(fd, &name.any, &length), EINVAL);
	CHECK_FAILS(getpeername(fd, &name.any, &name.length), ENOTCONN);
	name.any.sa_family = AF_INET;
	CHECK_FAILS(bind(fd, &name.any, name.length), EINVAL);
}

TEST(each_side_learns_the_name_of_the_other)
{
	int listener = listener_at("server", 1);
	int client = bound_socket(SOCK_STREAM, "client");
	struct unix_name peer = {5, .storage = {0}};

	CHECK_OK(connect_to(client, "server"));
	int server =
		CHECK_OK(accept4(listener, &peer.any, &peer.length, SOCK_NONBLOCK | SOCK_CLOEXEC));
	CHECK_EQ(peer.length, 9);
	CHECK_STREQ(peer.un.sun_path, "cli");
	CHECK_OK(getpeername(client, &peer.any, &peer.length));
	CHECK_STREQ(peer.un.sun_path, "server");
	CHECK_STREQ(name_of(server).un.sun_path, "server");
	CHECK_EQ(fcntl(server, F_GETFL), O_RDWR | O_NONBLOCK);
	CHECK_EQ(fcntl(server, F_GETFD), FD_CLOEXEC);
}

TEST(only_a_named_connection_socket_listens_and_accepts)
{
	int datagrams = bound_socket(SOCK_DGRAM, "name");
	int unnamed = make_socket(SOCK_STREAM);

	CHECK_FAILS(listen(datagrams, 1), EOPNOTSUPP);
	CHECK_FAILS(syscall(SYS_accept, datagrams, NULL, NULL), EOPNOTSUPP);
	CHECK_FAILS(listen(unnamed, 1), EINVAL);
	CHECK_FAILS(accept(unnamed, NULL, NULL), EINVAL);
	CHECK_FAILS(accept4(unnamed, NULL, NULL, 1), EINVAL);
	CHECK_EQ(readiness(unnamed), POLLOUT | POLLHUP);
}

TEST(a_full_backlog_makes_clients_wait)
{
	int listener = listener_at("name", 1);

	CHECK_EQ(readiness(listener), 0);
	client_of(SOCK_STREAM, "name");
	client_of(SOCK_STREAM, "name");
	CHECK_EQ(readiness(listener), POLLIN);
	CHECK_FAILS(connect_to(make_socket(SOCK_STREAM | SOCK_NONBLOCK), "name"), EAGAIN);
	ONCE_BLOCKED(CHECK_OK(accept(listener, NULL, NULL)));
	client_of(SOCK_STREAM, "name");
}

TEST(accept_waits_for_a_client_or_a_shutdown)
{
	int listener = listener_at("name", 1);

	ONCE_BLOCKED(put(client_of(SOCK_STREAM, "name"), "hello"));
	CHECK_STREQ(get(CHECK_OK(accept(listener, NULL, NULL))), "hello");
	ONCE_BLOCKED(shutdown(listener, SHUT_RD));
	CHECK_FAILS(accept(listener, NULL, NULL), EINVAL);
}

TEST(a_connection_stays_queued_when_descriptors_run_out)
{
	int listener = listener_at("name", 1);
	int client = client_of(SOCK_STREAM, "name");
	struct rlimit no_more = {client + 1, client + 1};

	put(client, "early");
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &no_more));
	CHECK_FAILS(accept(listener, NULL, NULL), EMFILE);
	close(client);
	CHECK_STREQ(get(CHECK_OK(accept(listener, NULL, NULL))), "early");
}

TEST(closing_a_listener_resets_those_who_wait)
{
	int listener = listener_at("name", 1);
	int client = client_of(SOCK_STREAM, "name");

	close(listener);
	CHECK_EQ(option(client, SO_ERROR), ECONNRESET);
	CHECK_STREQ(get(client), "");
}

TEST(proc_lists_a_listener)
{
	struct stat status;
	char line[80];

	CHECK_OK(fstat(listener_at("listed", 1), &status));
	snprintf(line, sizeof(line), " 00010000 0001 01 %5lu listed\n", status.st_ino);
	CHECK(strstr(read_file("/proc/net/unix"), line));
}
