#include <sys/time.h>

#include "unix_sockets.h"

static ssize_t send_to(int fd, const char *path, const char *text)
{
	struct unix_name name = path_name(path);

	return sendto(fd, text, strlen(text), MSG_DONTWAIT, &name.any, name.length);
}

TEST(messages_keep_their_boundaries)
{
	int types[] = {SOCK_DGRAM, SOCK_SEQPACKET};

	for (int i = 0; i < 2; i++) {
		struct ends pair = make_pair(types[i]);
		char two[2];
		struct iovec vector = {two, sizeof(two)};
		struct msghdr message = {.msg_iov = &vector, .msg_iovlen = 1};

		put(pair.out, "first");
		CHECK_EQ(send(pair.out, "", 0, 0), 0);
		put(pair.out, "last");
		CHECK_EQ(unread(pair.in), types[i] == SOCK_DGRAM ? 5 : 9);
		CHECK_EQ(recv(pair.in, NULL, 0, MSG_PEEK | MSG_TRUNC), 5);
		CHECK_EQ(recvmsg(pair.in, &message, 0), 2);
		CHECK_EQ(message.msg_flags, MSG_TRUNC);
		CHECK_STREQ(get(pair.in), "");
		CHECK_STREQ(get(pair.in), "last");
	}
}

TEST(a_datagram_names_its_sender)
{
	int receiver = bound_socket(SOCK_DGRAM, "receiver");
	struct unix_name from = {sizeof(from.storage), .storage = {0}};
	char byte;

	CHECK_OK(send_to(bound_socket(SOCK_DGRAM, "sender"), "receiver", "a"));
	CHECK_OK(send_to(make_socket(SOCK_DGRAM), "receiver", "b"));
	CHECK_OK(recvfrom(receiver, &byte, 1, 0, &from.any, &from.length));
	CHECK_STREQ(from.un.sun_path, "sender");
	CHECK_OK(recvfrom(receiver, &byte, 1, 0, &from.any, &from.length));
	CHECK_EQ(from.length, 0);
}

TEST(a_datagram_must_fit_the_send_buffer)
{
	static char large[1 << 16];
	struct ends pair = make_pair(SOCK_DGRAM);

	CHECK_OK(set_option(pair.out, SO_SNDBUF, 8192));
	CHECK_FAILS(write(pair.out, large, 16384 - 31), EMSGSIZE);
	CHECK_FAILS(write(pair.out, bad_address, 1), EFAULT);
	CHECK_OK(write(pair.out, large, 16384 - 32));
	CHECK_FAILS(send(pair.out, "x", 1, MSG_DONTWAIT), EAGAIN);
	ONCE_BLOCKED(get(pair.in));
	put(pair.out, "x");
}

TEST(a_full_queue_holds_back_every_sender)
{
	int receiver = bound_socket(SOCK_DGRAM, "name");
	int late = client_of(SOCK_DGRAM, "name");
	struct pollfd entry = {late, POLLOUT};
	ssize_t sent;

	do {
		int sender = make_socket(SOCK_DGRAM);

		sent = send_to(sender, "name", "x");
		close(sender);
	} while (sent == 1);
	CHECK_EQ(readiness(late), 0);
	ONCE_BLOCKED(get(receiver));
	CHECK_EQ(poll(&entry, 1, -1), 1);
	put(late, "x");
	ONCE_BLOCKED(get(receiver));
	put(late, "x");
}

TEST(a_connected_socket_hears_only_its_peer)
{
	struct sockaddr nobody = {AF_UNSPEC};
	int first = bound_socket(SOCK_DGRAM, "first");
	int second = bound_socket(SOCK_DGRAM, "second");
	int stranger = make_socket(SOCK_DGRAM);

	CHECK_OK(connect_to(first, "second"));
	CHECK_FAILS(send_to(stranger, "first", "x"), EPERM);
	CHECK_FAILS(connect_to(stranger, "first"), EPERM);
	CHECK_OK(send_to(second, "first", "dropped"));
	CHECK_OK(connect(first, &nobody, sizeof(nobody)));
	CHECK_FAILS(write(first, "x", 1), ENOTCONN);
	CHECK_OK(send_to(stranger, "first", "heard"));
	CHECK_STREQ(get(first), "heard");
}

TEST(a_dead_peer_refuses_once_and_is_forgotten)
{
	struct ends pair = make_pair(SOCK_DGRAM);

	close(pair.in);
	CHECK_EQ(readiness(pair.out), POLLOUT);
	CHECK_FAILS(write(pair.out, "x", 1), ECONNREFUSED);
	CHECK_FAILS(write(pair.out, "x", 1), ENOTCONN);
}

TEST(a_packet_connection_ends_like_a_stream)
{
	int listener = bound_socket(SOCK_SEQPACKET, "name");
	char byte;

	CHECK_OK(listen(listener, 1));
	CHECK_FAILS(read(make_socket(SOCK_SEQPACKET), &byte, 1), ENOTCONN);
	int client = client_of(SOCK_SEQPACKET, "name");
	int server = CHECK_OK(accept(listener, NULL, NULL));
	put(client, "bye");
	close(client);
	CHECK_EQ(readiness(server), POLLIN | POLLOUT | POLLRDHUP | POLLHUP);
	CHECK_STREQ(get(server), "bye");
	CHECK_EQ(recv(server, &byte, 1, MSG_DONTWAIT), 0);
	CHECK_FAILS(send(server, "x", 1, MSG_NOSIGNAL), EPIPE);
}

TEST(a_shutdown_wakes_a_datagram_reader)
{
	struct ends pair = make_pair(SOCK_DGRAM);
	char byte;

	ONCE_BLOCKED(shutdown(pair.in, SHUT_RD));
	CHECK_STREQ(get(pair.in), "");
	CHECK_FAILS(recv(pair.in, &byte, 1, MSG_DONTWAIT), EAGAIN);
	CHECK_FAILS(write(pair.out, "x", 1), EPIPE);
}

TEST(a_datagram_can_carry_its_time_of_arrival)
{
	struct ends pair = make_pair(SOCK_DGRAM);
	struct cmsghdr control[4];
	struct msghdr message = {.msg_control = control, .msg_controllen = sizeof(control)};
	struct timeval before;
	struct timeval arrival;

	CHECK_OK(set_option(pair.in, SO_TIMESTAMP, 1));
	gettimeofday(&before, NULL);
	put(pair.out, "x");
	CHECK_OK(recvmsg(pair.in, &message, 0));
	CHECK_EQ(message.msg_controllen, CMSG_SPACE(sizeof(arrival)));
	CHECK_EQ(control[0].cmsg_type, SCM_TIMESTAMP);
	memcpy(&arrival, &control[1], sizeof(arrival));
	CHECK(!timercmp(&arrival, &before, <));
}

TEST(batches_stop_at_the_first_message_that_fails)
{
	struct ends pair = make_pair(SOCK_DGRAM);
	char texts[3][8] = {"a", "bb"};
	struct iovec vectors[3] = {{texts[0], 1}, {texts[1], 2}, {bad_address, 1}};
	struct mmsghdr batch[3];
	struct timespec timeout = {15, 0};

	for (int i = 0; i < 3; i++)
		batch[i] = (struct mmsghdr){{.msg_iov = &vectors[i], .msg_iovlen = 1}};
	CHECK_EQ(sendmmsg(pair.out, batch, 3, 0), 2);
	CHECK_EQ(batch[1].msg_len, 2);
	CHECK_FAILS(sendmmsg(pair.out, &batch[2], 1, 0), EFAULT);
	for (int i = 0; i < 3; i++)
		vectors[i] = (struct iovec){texts[2 - i], 7};
	CHECK_EQ(recvmmsg(pair.in, batch, 3, MSG_WAITFORONE, &timeout), 2);
	CHECK_STREQ(texts[2], "a");
	CHECK_EQ(batch[1].msg_len, 2);
	CHECK(timeout.tv_sec < 15);
	CHECK_FAILS(recvmmsg(pair.in, batch, 3, MSG_DONTWAIT, NULL), EAGAIN);
	timeout.tv_nsec = -1;
	CHECK_FAILS(recvmmsg(pair.in, batch, 3, 0, &timeout), EINVAL);
}
