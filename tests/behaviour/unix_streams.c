#include <linux/sockios.h>
#include <sys/time.h>

#include "unix_sockets.h"

TEST(a_stream_carries_much_data_intact)
{
	struct ends pair = make_pair(SOCK_STREAM);
	pid_t writer = IN_CHILD(send_pattern(pair.out, 3000000));

	close(pair.out);
	CHECK_EQ(receive_pattern(pair.in), 3000000);
	CHECK_EXITS(writer, 0);
}

TEST(writes_run_together_and_can_be_peeked_at)
{
	struct ends pair = make_pair(SOCK_STREAM);
	char byte;

	put(pair.out, "one ");
	put(pair.out, "two");
	CHECK_EQ(unread(pair.in), 7);
	CHECK_STREQ(receive(pair.in, 99, MSG_PEEK), "one two");
	CHECK_FAILS(read(pair.in, bad_address, 2), EFAULT);
	CHECK_STREQ(receive(pair.in, 2, 0), "on");
	CHECK_STREQ(get(pair.in), "e two");
	CHECK_FAILS(recv(pair.in, &byte, 1, MSG_DONTWAIT), EAGAIN);
	CHECK_EQ(read(pair.in, &byte, 0), 0);
}

TEST(a_peek_offset_moves_through_the_stream)
{
	struct ends pair = make_pair(SOCK_STREAM);

	put(pair.out, "abcdef");
	CHECK_OK(set_option(pair.in, SO_PEEK_OFF, 1));
	CHECK_STREQ(receive(pair.in, 2, MSG_PEEK), "bc");
	CHECK_STREQ(receive(pair.in, 2, 0), "ab");
	CHECK_EQ(option(pair.in, SO_PEEK_OFF), 1);
	CHECK_STREQ(receive(pair.in, 9, MSG_PEEK), "def");
}

TEST(a_read_can_wait_for_all_or_for_a_low_water_mark)
{
	struct ends pair = make_pair(SOCK_STREAM);

	put(pair.out, "ab");
	ONCE_BLOCKED(put(pair.out, "cde"));
	CHECK_STREQ(receive(pair.in, 4, MSG_WAITALL), "abcd");
	CHECK_OK(set_option(pair.in, SO_RCVLOWAT, 3));
	ONCE_BLOCKED(put(pair.out, "fg"));
	CHECK_STREQ(get(pair.in), "efg");
	put(pair.out, "h");
	close(pair.out);
	CHECK_STREQ(receive(pair.in, 4, MSG_WAITALL), "h");
}

TEST(a_full_stream_is_writable_again_once_mostly_read)
{
	static char buffer[1 << 20];
	struct ends pair = make_pair(SOCK_STREAM);
	long sent = fill(pair.out);
	int queued;

	CHECK_EQ(readiness(pair.out), 0);
	CHECK_EQ(read(pair.in, buffer, sent / 2), sent / 2);
	CHECK_EQ(readiness(pair.out), 0);
	CHECK_OK(ioctl(pair.out, SIOCOUTQ, &queued));
	CHECK(queued >= sent / 2);
	CHECK_EQ(read(pair.in, buffer, sent), sent - sent / 2);
	CHECK_EQ(readiness(pair.out), POLLOUT);
}

TEST(a_shutdown_ends_one_direction)
{
	struct ends pair = make_pair(SOCK_STREAM);

	put(pair.out, "last");
	CHECK_FAILS(shutdown(pair.out, 3), EINVAL);
	CHECK_OK(shutdown(pair.out, SHUT_WR));
	CHECK_EQ(readiness(pair.in), POLLIN | POLLOUT | POLLRDHUP);
	CHECK_EQ(readiness(pair.out), POLLOUT);
	CHECK_STREQ(get(pair.in), "last");
	CHECK_STREQ(get(pair.in), "");
	put(pair.in, "back");
	CHECK_STREQ(get(pair.out), "back");
	CHECK_OK(shutdown(pair.out, SHUT_RD));
	CHECK_EQ(readiness(pair.in), POLLIN | POLLOUT | POLLRDHUP | POLLHUP);
	CHECK_FAILS(send(pair.in, "x", 1, MSG_NOSIGNAL), EPIPE);
}

TEST(writing_to_a_closed_stream_raises_sigpipe_unless_asked_not_to)
{
	struct ends pair = make_pair(SOCK_STREAM);

	handle(SIGPIPE, 0);
	close(pair.in);
	CHECK_FAILS(send(pair.out, "x", 1, MSG_NOSIGNAL), EPIPE);
	CHECK_EQ(*signals_handled(), 0);
	CHECK_FAILS(write(pair.out, "x", 1), EPIPE);
	CHECK_FAILS(send(pair.out, "", 0, 0), EPIPE);
	CHECK_EQ(*signals_handled(), 2);
}

TEST(closing_with_unread_data_resets_the_peer_after_its_own_data)
{
	struct ends pair = make_pair(SOCK_STREAM);
	char byte;

	put(pair.out, "unread");
	put(pair.in, "reply");
	close(pair.in);
	CHECK_EQ(readiness(pair.out), POLLIN | POLLOUT | POLLRDHUP | POLLHUP | POLLERR);
	CHECK_STREQ(get(pair.out), "reply");
	CHECK_FAILS(read(pair.out, &byte, 1), ECONNRESET);
	CHECK_STREQ(get(pair.out), "");
}

TEST(a_stream_needs_a_connection_and_takes_no_address)
{
	struct unix_name name = path_name("name");
	int fd = make_socket(SOCK_STREAM);
	char byte;

	CHECK_FAILS(write(fd, "x", 1), ENOTCONN);
	CHECK_FAILS(read(fd, &byte, 1), EINVAL);
	CHECK_FAILS(sendto(fd, "x", 1, 0, &name.any, name.length), EOPNOTSUPP);
	CHECK_FAILS(sendto(make_pair(SOCK_STREAM).out, "x", 1, 0, &name.any, name.length), EISCONN);
}

TEST(time_outs_end_waits_and_prevent_restarts)
{
	struct ends pair = make_pair(SOCK_STREAM);
	struct timeval brief = {0, 20000};
	struct timeval patient = {15, 0};
	long start = now_ms();
	char byte;

	CHECK_OK(setsockopt(pair.in, SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof(brief)));
	CHECK_FAILS(read(pair.in, &byte, 1), EAGAIN);
	CHECK_OK(setsockopt(pair.in, SOL_SOCKET, SO_SNDTIMEO, &brief, sizeof(brief)));
	fill(pair.in);
	CHECK_FAILS(write(pair.in, "x", 1), EAGAIN);
	CHECK(now_ms() - start >= 20);
	CHECK_OK(setsockopt(pair.in, SOL_SOCKET, SO_RCVTIMEO, &patient, sizeof(patient)));
	interrupt_next_wait(SA_RESTART);
	CHECK_FAILS(read(pair.in, &byte, 1), EINTR);
}

TEST(a_socket_signals_its_owner)
{
	struct ends pair = make_pair(SOCK_STREAM);

	handle(SIGIO, 0);
	CHECK_OK(fcntl(pair.in, F_SETOWN, getpid()));
	CHECK_OK(fcntl(pair.in, F_SETFL, O_ASYNC));
	put(pair.out, "x");
	CHECK_EQ(*signals_handled(), 1);
}
