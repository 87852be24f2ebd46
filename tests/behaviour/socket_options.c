#include <limits.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "unix_sockets.h"

TEST(creation_checks_family_type_and_protocol)
{
	int fds[2];

	CHECK_FAILS(socket(AF_UNSPEC, SOCK_STREAM, 0), EAFNOSUPPORT);
	CHECK_FAILS(socket(1000, SOCK_STREAM, 0), EAFNOSUPPORT);
	CHECK_FAILS(socket(AF_UNIX, 75, 0), EINVAL);
	CHECK_FAILS(socket(AF_UNIX, SOCK_RDM, 0), ESOCKTNOSUPPORT);
	CHECK_FAILS(socket(AF_UNIX, SOCK_STREAM, 6), EPROTONOSUPPORT);
	CHECK_FAILS(socketpair(AF_UNIX, SOCK_STREAM | 0x100, 0, fds), EINVAL);
	CHECK_FAILS(socketpair(AF_UNIX, SOCK_STREAM, 0, bad_address), EFAULT);
}

TEST(a_socket_says_what_it_is)
{
	int fd = make_socket(SOCK_SEQPACKET | SOCK_NONBLOCK);
	struct stat status;

	CHECK_EQ(option(fd, SO_TYPE), SOCK_SEQPACKET);
	CHECK_EQ(option(fd, SO_DOMAIN), AF_UNIX);
	CHECK_EQ(option(fd, SO_PROTOCOL), 0);
	CHECK_EQ(option(fd, SO_ERROR), 0);
	CHECK_EQ(option(fd, SO_ACCEPTCONN), 0);
	CHECK_EQ(option(listener_at("name", 1), SO_ACCEPTCONN), 1);
	CHECK_FAILS(set_option(fd, SO_TYPE, SOCK_STREAM), ENOPROTOOPT);
	CHECK_OK(fstat(fd, &status));
	CHECK_EQ(status.st_mode, S_IFSOCK | 0777);
	CHECK_FAILS(lseek(fd, 0, SEEK_SET), ESPIPE);
}

TEST(switches_read_back_as_0_or_1)
{
	int names[] = {SO_REUSEADDR, SO_KEEPALIVE, SO_BROADCAST, SO_DONTROUTE,
		       SO_OOBINLINE, SO_PASSCRED,  SO_TIMESTAMP, SO_TIMESTAMPNS};
	int fd = make_socket(SOCK_DGRAM);

	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
		CHECK_EQ(option(fd, names[i]), 0);
		CHECK_OK(set_option(fd, names[i], 7));
		CHECK_EQ(option(fd, names[i]), 1);
	}
	CHECK_EQ(option(fd, SO_TIMESTAMP), 0);
}

TEST(buffer_sizes_are_doubled_and_bounded)
{
	int fd = make_socket(SOCK_STREAM);

	CHECK_OK(set_option(fd, SO_RCVBUF, 10000));
	CHECK_EQ(option(fd, SO_RCVBUF), 20000);
	CHECK_OK(set_option(fd, SO_SNDBUF, 0));
	CHECK_EQ(option(fd, SO_SNDBUF), 4608);
	CHECK_OK(set_option(fd, SO_SNDBUF, INT_MAX));
	CHECK(option(fd, SO_SNDBUF) > 200000 && option(fd, SO_SNDBUF) < INT_MAX / 2);
}

TEST(some_options_need_privilege)
{
	int fd = make_socket(SOCK_STREAM);

	become_ordinary_user();
	CHECK_FAILS(set_option(fd, SO_SNDBUFFORCE, 1), EPERM);
	CHECK_FAILS(set_option(fd, SO_MARK, 1), EPERM);
	CHECK_FAILS(set_option(fd, SO_DEBUG, 1), EACCES);
	CHECK_FAILS(set_option(fd, SO_PRIORITY, 7), EPERM);
	CHECK_OK(set_option(fd, SO_PRIORITY, 6));
	CHECK_EQ(option(fd, SO_PRIORITY), 6);
}

TEST(times_read_back)
{
	int fd = make_socket(SOCK_STREAM);
	struct timeval time = {2, 500000};
	struct linger linger = {5, 9};
	socklen_t length = sizeof(time);

	CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &time, sizeof(time)));
	CHECK_OK(getsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &time, &length));
	CHECK(!timerisset(&time));
	CHECK_OK(getsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &time, &length));
	CHECK(time.tv_sec == 2 && time.tv_usec == 500000);
	time.tv_usec = 1000000;
	CHECK_FAILS(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &time, sizeof(time)), EDOM);
	CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
	CHECK_OK(getsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, &length));
	CHECK(length == sizeof(linger) && linger.l_onoff == 1 && linger.l_linger == 9);
}

TEST(bad_option_arguments_are_refused)
{
	int fd = make_socket(SOCK_STREAM);
	int value = 1;
	socklen_t length = sizeof(value);

	CHECK_FAILS(setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &value, 1), EINVAL);
	CHECK_FAILS(setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, bad_address, 4), EFAULT);
	CHECK_FAILS(setsockopt(fd, 6, 1, &value, 4), EOPNOTSUPP);
	CHECK_FAILS(set_option(fd, 9999, 1), ENOPROTOOPT);
	CHECK_FAILS(set_option(0, SO_KEEPALIVE, 1), ENOTSOCK);
	CHECK_FAILS(getsockopt(fd, SOL_SOCKET, 9999, &value, &length), ENOPROTOOPT);
	CHECK_FAILS(getsockopt(fd, SOL_SOCKET, SO_TYPE, &value, bad_address), EFAULT);
	length = -1;
	CHECK_FAILS(getsockopt(fd, SOL_SOCKET, SO_TYPE, &value, &length), EINVAL);
}

TEST(bad_message_headers_are_refused)
{
	struct ends pair = make_pair(SOCK_DGRAM);
	struct msghdr message = {.msg_iovlen = IOV_MAX + 1};

	CHECK_FAILS(sendmsg(pair.out, &message, 0), EMSGSIZE);
	CHECK_FAILS(recvmsg(pair.in, bad_address, 0), EFAULT);
	message = (struct msghdr){.msg_name = &message, .msg_namelen = -1};
	CHECK_FAILS(recvmsg(pair.in, &message, 0), EINVAL);
	message = (struct msghdr){.msg_control = &message, .msg_controllen = 1 << 30};
	CHECK_FAILS(sendmsg(pair.out, &message, 0), ENOBUFS);
}
