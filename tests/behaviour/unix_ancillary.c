#include <sys/resource.h>

#include "unix_sockets.h"

#define MOST_RIGHTS 253

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE((MOST_RIGHTS + 1) * sizeof(int))];
};

struct received {
	char text[32];
	int flags;
	int fds[MOST_RIGHTS];
	int fd_count;
	struct ucred credentials;
};

static ssize_t send_control(int fd, const char *text, int type, const void *data, size_t size)
{
	union control control = {.header = {CMSG_LEN(size), SOL_SOCKET, type}};
	struct iovec vector = {(void *)text, strlen(text)};
	struct msghdr message = {NULL, 0, &vector, 1, &control, CMSG_SPACE(size)};

	memcpy(control.bytes + CMSG_LEN(0), data, size);
	return sendmsg(fd, &message, MSG_DONTWAIT);
}

static ssize_t send_fd(int fd, const char *text, int passed)
{
	return send_control(fd, text, SCM_RIGHTS, &passed, sizeof(passed));
}

static struct received receive_within(int fd, size_t room, int flags)
{
	struct received got = {0};
	union control control;
	struct iovec vector = {got.text, sizeof(got.text) - 1};
	struct msghdr message = {NULL, 0, &vector, 1, &control, room};

	CHECK_OK(recvmsg(fd, &message, flags));
	got.flags = message.msg_flags;
	for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header;
	     header = CMSG_NXTHDR(&message, header)) {
		size_t size = header->cmsg_len - CMSG_LEN(0);
		bool rights = header->cmsg_type == SCM_RIGHTS;

		memcpy(rights ? (void *)got.fds : &got.credentials, CMSG_DATA(header), size);
		got.fd_count += rights ? (int)(size / sizeof(int)) : 0;
	}
	return got;
}

static struct received receive_all(int fd)
{
	return receive_within(fd, sizeof(union control), 0);
}

/* Linux looks for garbage when a Unix socket is closed. */
static void expect_hang_up_after_collection(int fd)
{
	struct pollfd entry = {fd, POLLIN};

	while (CHECK_OK(poll(&entry, 1, 20)) == 0)
		close(make_socket(SOCK_DGRAM));
	CHECK_EQ(entry.revents, POLLHUP);
}

TEST(a_descriptor_travels_on_every_type)
{
	int types[] = {SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET};

	for (int i = 0; i < 3; i++) {
		struct ends pair = make_pair(types[i]);
		struct ends pipe = make_pipe(0);

		CHECK_OK(send_fd(pair.out, "x", pipe.out));
		close(pipe.out);
		struct received peeked =
			receive_within(pair.in, CMSG_SPACE(4), MSG_PEEK | MSG_CMSG_CLOEXEC);
		struct received got = receive_all(pair.in);
		CHECK_EQ(got.fd_count, 1);
		CHECK_EQ(fcntl(peeked.fds[0], F_GETFD), FD_CLOEXEC);
		CHECK_EQ(fcntl(got.fds[0], F_GETFD), 0);
		put(got.fds[0], "through");
		CHECK_STREQ(get(pipe.in), "through");
		close(got.fds[0]);
		close(peeked.fds[0]);
		CHECK_EQ(readiness(pipe.in), POLLHUP);
	}
}

TEST(a_stream_read_stops_after_the_bytes_that_carry_descriptors)
{
	struct ends pair = make_pair(SOCK_STREAM);

	put(pair.out, "a");
	CHECK_OK(send_fd(pair.out, "b", 0));
	CHECK_OK(send_fd(pair.out, "c", 0));
	put(pair.out, "d");

	struct received got = receive_all(pair.in);
	CHECK_STREQ(got.text, "ab");
	CHECK_EQ(got.fd_count, 1);
	CHECK_STREQ(get(pair.in), "c");
	CHECK_EQ(receive_all(pair.in).fd_count, 0);
}

TEST(descriptors_that_do_not_fit_are_closed)
{
	struct ends pair = make_pair(SOCK_DGRAM);
	struct ends pipe = make_pipe(0);
	int fds[] = {0, pipe.out};

	CHECK_OK(send_control(pair.out, "x", SCM_RIGHTS, fds, sizeof(fds)));
	close(pipe.out);

	struct received got = receive_within(pair.in, CMSG_LEN(sizeof(int)), 0);
	CHECK_EQ(got.fd_count, 1);
	CHECK_EQ(got.flags, MSG_CTRUNC);
	CHECK_EQ(readiness(pipe.in), POLLHUP);
}

TEST(bad_control_data_is_refused)
{
	static const int zeros[MOST_RIGHTS + 1];
	struct ends pair = make_pair(SOCK_DGRAM);
	struct cmsghdr overlong = {100, SOL_SOCKET, SCM_RIGHTS};
	struct msghdr message = {.msg_control = &overlong, .msg_controllen = sizeof(overlong)};

	CHECK_FAILS(sendmsg(pair.out, &message, 0), EINVAL);
	CHECK_FAILS(send_fd(pair.out, "x", 999), EBADF);
	CHECK_FAILS(send_control(pair.out, "x", 77, zeros, 4), EINVAL);
	CHECK_FAILS(send_control(pair.out, "x", SCM_CREDENTIALS, zeros, 4), EINVAL);
	CHECK_FAILS(send_control(pair.out, "x", SCM_RIGHTS, zeros, sizeof(zeros)), EINVAL);
	CHECK_OK(send_control(pair.out, "x", SCM_RIGHTS, zeros, MOST_RIGHTS * sizeof(int)));
	CHECK_EQ(receive_all(pair.in).fd_count, MOST_RIGHTS);
}

TEST(a_user_may_have_only_so_many_descriptors_in_flight)
{
	static const int zeros[MOST_RIGHTS];
	struct rlimit limit = {200, 200};
	struct ends pair = make_pair(SOCK_DGRAM);

	become_ordinary_user();
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
	CHECK_OK(send_control(pair.out, "x", SCM_RIGHTS, zeros, sizeof(zeros)));
	CHECK_FAILS(send_fd(pair.out, "x", 0), ETOOMANYREFS);
	get(pair.in);
	CHECK_OK(send_fd(pair.out, "x", 0));
}

TEST(a_cycle_is_collected_only_when_nothing_can_reach_it)
{
	struct ends holder = make_pair(SOCK_DGRAM);
	struct ends pair = make_pair(SOCK_DGRAM);
	struct ends witness = make_pipe(0);

	CHECK_OK(send_fd(pair.in, "x", pair.in));
	CHECK_OK(send_fd(pair.out, "x", pair.out));
	CHECK_OK(send_fd(pair.out, "x", witness.out));
	CHECK_OK(send_fd(holder.out, "x", pair.out));
	close(pair.in);
	close(pair.out);
	close(witness.out);
	close(make_socket(SOCK_DGRAM));
	sleep_ms(50);
	CHECK_EQ(readiness(witness.in), 0);
	close(holder.in);
	expect_hang_up_after_collection(witness.in);
}

TEST(a_listener_that_waits_in_its_own_backlog_is_collected)
{
	int listener = listener_at("name", 1);
	int client = client_of(SOCK_STREAM, "name");
	struct ends witness = make_pipe(0);

	CHECK_OK(send_fd(client, "x", listener));
	CHECK_OK(send_fd(client, "x", witness.out));
	close(listener);
	close(witness.out);
	expect_hang_up_after_collection(witness.in);
}

TEST(a_long_chain_of_sockets_is_freed)
{
	struct ends witness = make_pipe(0);
	struct rlimit limit;
	int last = witness.out;

	CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = limit.rlim_max;
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
	for (rlim_t i = 0; i < 3000 && i < limit.rlim_cur / 2; i++) {
		struct ends link = make_pair(SOCK_DGRAM);

		CHECK_OK(send_fd(link.out, "x", last));
		close(link.out);
		close(last);
		last = link.in;
	}
	close(last);
	expect_hang_up_after_collection(witness.in);
}

TEST(a_stream_does_not_join_the_bytes_of_different_senders)
{
	struct ends pair = make_pair(SOCK_STREAM);

	CHECK_OK(set_option(pair.in, SO_PASSCRED, 1));
	pid_t child = IN_CHILD(put(pair.out, "child"));
	CHECK_EXITS(child, 0);
	put(pair.out, "par");
	put(pair.out, "ent");

	struct received got = receive_all(pair.in);
	CHECK_STREQ(got.text, "child");
	CHECK_EQ(got.credentials.pid, child);
	got = receive_all(pair.in);
	CHECK_STREQ(got.text, "parent");
	CHECK_EQ(got.credentials.pid, getpid());
	CHECK_EQ(got.credentials.uid, getuid());
}

TEST(credentials_cannot_be_forged)
{
	become_ordinary_user();
	struct ends pair = make_pair(SOCK_DGRAM);
	struct ucred own = {getpid(), getuid(), getgid()};
	struct ucred forged[] = {
		{getppid(), own.uid, own.gid}, {own.pid, 0, own.gid}, {own.pid, own.uid, 0}};

	for (int i = 0; i < 3; i++)
		CHECK_FAILS(send_control(pair.out, "x", SCM_CREDENTIALS, &forged[i], sizeof(own)),
			    EPERM);
	put(pair.out, "unsigned");
	CHECK_OK(send_control(pair.out, "x", SCM_CREDENTIALS, &own, sizeof(own)));
	CHECK_OK(set_option(pair.in, SO_PASSCRED, 1));
	CHECK_EQ(receive_all(pair.in).credentials.pid, 0);
	CHECK_EQ(receive_all(pair.in).credentials.pid, own.pid);
}

TEST(passing_credentials_gives_a_sender_a_name)
{
	struct ends pair = make_pair(SOCK_DGRAM);

	CHECK_OK(set_option(pair.out, SO_PASSCRED, 1));
	put(pair.out, "x");
	CHECK_EQ(name_of(pair.out).length, 8);
}

static struct ucred peer_of(int fd)
{
	struct ucred peer;
	socklen_t length = sizeof(peer);

	CHECK_OK(getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length));
	return peer;
}

TEST(each_side_knows_who_connected_and_who_listened)
{
	int listener = listener_at("name", 1);
	pid_t child = IN_CHILD(CHECK_EQ(peer_of(client_of(SOCK_STREAM, "name")).pid, getppid()));
	int server = CHECK_OK(accept(listener, NULL, NULL));
	gid_t groups[256];
	socklen_t length = sizeof(groups);

	CHECK_EQ(peer_of(server).pid, child);
	CHECK_EQ(peer_of(server).uid, geteuid());
	CHECK_OK(getsockopt(server, SOL_SOCKET, SO_PEERGROUPS, groups, &length));
	CHECK_EQ(length, getgroups(0, NULL) * sizeof(gid_t));
	CHECK_EQ(peer_of(make_socket(SOCK_STREAM)).uid, (uid_t)-1);
	CHECK_EXITS(child, 0);
}
