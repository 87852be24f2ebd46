/* What a terminal does to the bytes that pass through it. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "pty_pair.h"

static void check_typing(struct pty_pair pty, const char *typed, const char *line, const char *echo)
{
	put(pty.master, typed);
	CHECK_STREQ(read_once(pty.slave), line);
	expect(pty.master, echo);
	CHECK_EQ(poll_one(pty.master, POLLIN, 0), 0);
}

static void set_timing(int fd, cc_t minimum, cc_t tenths)
{
	CHANGE_TERMIOS(fd, settings.c_lflag &= ~(ICANON | ECHO); settings.c_cc[VMIN] = minimum;
		       settings.c_cc[VTIME] = tenths);
}

TEST(a_new_terminal_has_the_usual_settings)
{
	struct termios settings;

	CHECK_OK(tcgetattr(open_pty().slave, &settings));
	CHECK_EQ(settings.c_iflag, ICRNL | IXON);
	CHECK_EQ(settings.c_oflag, OPOST | ONLCR);
	CHECK_EQ(settings.c_cflag, B38400 | CS8 | CREAD);
	CHECK_EQ(settings.c_lflag,
		 ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN);
	CHECK_EQ(memcmp(settings.c_cc, "\3\34\177\25\4\0\1\0\21\23\32\0\22\17\27\26\0", 17), 0);
}

TEST(raw_mode_reads_back_and_passes_every_byte)
{
	struct pty_pair pty = open_pty();
	struct termios seen;

	CHANGE_TERMIOS(pty.slave, cfmakeraw(&settings));
	CHECK_OK(tcgetattr(pty.master, &seen));
	CHECK_EQ(seen.c_lflag & (ICANON | ECHO | ISIG), 0);
	check_typing(pty, "\3\4\r\23\177", "\3\4\r\23\177", "");
	put(pty.slave, "a\n");
	expect(pty.master, "a\n");
}

TEST(a_read_gives_one_line_and_only_a_whole_one)
{
	struct pty_pair pty = open_pty();
	char two[2];
	int count;

	put(pty.master, "one\rtwo\nthr");
	expect(pty.master, "one\r\ntwo\r\nthr");
	CHECK_OK(ioctl(pty.slave, FIONREAD, &count));
	CHECK_EQ(count, 8);
	CHECK_STREQ(read_once(pty.slave), "one\n");
	CHECK_EQ(read(pty.slave, two, sizeof(two)), 2);
	CHECK_STREQ(read_once(pty.slave), "o\n");
	CHECK_OK(fcntl(pty.slave, F_SETFL, O_NONBLOCK));
	CHECK_FAILS(read(pty.slave, two, sizeof(two)), EAGAIN);
}

TEST(the_eof_character_pushes_a_line_or_ends_the_input_once)
{
	struct pty_pair pty = open_pty();

	check_typing(pty, "ab\4", "ab", "ab");
	check_typing(pty, "\4", "", "");
	check_typing(pty, "c\n", "c\n", "c\r\n");
}

TEST(erasing_rubs_out_what_was_echoed)
{
	struct pty_pair pty = open_pty();

	check_typing(pty, "\177ab\177c\n", "ac\n", "ab\b \bc\r\n");
	check_typing(pty, "\1\177\n", "\n", "^A\b \b\b \b\r\n");
	check_typing(pty, "a bc \27d\n", "a d\n", "a bc \b \b\b \b\b \bd\r\n");
	check_typing(pty, "ab\25c\n", "c\n", "ab\b \b\b \bc\r\n");
	put(pty.slave, "$ ");
	expect(pty.master, "$ ");
	check_typing(pty, "a\t\177\n", "a\n", "a\t\b\b\b\b\b\r\n");
}

TEST(erasing_takes_a_whole_utf8_character)
{
	struct pty_pair pty = open_pty();

	check_typing(pty, "\303\251\177\n", "\303\n", "\303\251\b \b\r\n");
	CHANGE_TERMIOS(pty.slave, settings.c_iflag |= IUTF8);
	check_typing(pty, "a\303\251\177\n", "a\n", "a\303\251\b \b\r\n");
}

TEST(other_styles_of_echo)
{
	struct pty_pair pty = open_pty();

	CHANGE_TERMIOS(pty.slave, settings.c_lflag &= ~(ECHOE | ECHOKE));
	check_typing(pty, "ab\177\25c\n", "c\n", "ab^?^U\r\nc\r\n");
	CHANGE_TERMIOS(pty.slave, settings.c_lflag |= ECHOPRT);
	check_typing(pty, "abc\177\177d\n", "ad\n", "abc\\cb/d\r\n");
	CHANGE_TERMIOS(pty.slave, settings.c_lflag = ICANON | ECHONL);
	check_typing(pty, "secret\n", "secret\n", "\r\n");
	CHANGE_TERMIOS(pty.slave, settings.c_lflag = ECHO | ECHOCTL; settings.c_cc[VMIN] = 2);
	check_typing(pty, "\r\n", "\n\n", "\r\n^J");
}

TEST(quoting_reprinting_and_other_line_ends)
{
	struct pty_pair pty = open_pty();

	check_typing(pty, "\26\3\26\177\n", "\3\177\n", "^\b^C^\b^?\r\n");
	check_typing(pty, "ab\22\n", "ab\n", "ab^R\r\nab\r\n");
	CHANGE_TERMIOS(pty.slave, settings.c_cc[VEOL] = ';');
	check_typing(pty, "a;", "a;", "a;");
}

TEST(input_is_translated)
{
	struct pty_pair pty = open_pty();

	CHANGE_TERMIOS(pty.slave, settings.c_lflag &= ~ECHO;
		       settings.c_iflag = IGNCR | ISTRIP | IUCLC);
	check_typing(pty, "A\r\342\n", "ab\n", "");
	CHANGE_TERMIOS(pty.slave, settings.c_iflag = INLCR | PARMRK);
	check_typing(pty, "\n\377\4", "\r\377\377", "");
}

TEST(output_is_translated)
{
	struct pty_pair pty = open_pty();

	CHANGE_TERMIOS(pty.slave, settings.c_oflag |= XTABS | OLCUC | ONOCR);
	put(pty.slave, "\rab\tc\r\n");
	expect(pty.master, "AB      C\r\r\n");
	CHANGE_TERMIOS(pty.slave, settings.c_oflag = OPOST | OCRNL);
	put(pty.slave, "a\r\n");
	expect(pty.master, "a\n\n");
}

TEST(an_overlong_line_is_cut_and_can_still_be_ended)
{
	struct pty_pair pty = open_pty();
	static char line[5001];

	CHANGE_TERMIOS(pty.slave, settings.c_lflag &= ~ECHO);
	memset(line, 'x', sizeof(line) - 2);
	line[sizeof(line) - 2] = '\n';
	put(pty.master, line);

	const char *got = read_once(pty.slave);
	CHECK_EQ(strlen(got), 4096);
	CHECK_EQ(got[4095], '\n');
}

TEST(a_change_of_mode_keeps_what_was_typed)
{
	struct pty_pair pty = open_pty();

	put(pty.master, "a\nb");
	expect(pty.master, "a\r\nb");
	CHANGE_TERMIOS(pty.slave, settings.c_lflag &= ~ICANON);
	CHECK_STREQ(read_once(pty.slave), "a\nb");
	put(pty.master, "cd");
	expect(pty.master, "cd");
	CHANGE_TERMIOS(pty.slave, settings.c_lflag |= ICANON);
	CHECK_STREQ(read_once(pty.slave), "cd");
}

TEST(a_read_without_a_minimum_gives_up)
{
	struct pty_pair pty = open_pty();
	long start = now_ms();
	char byte;

	set_timing(pty.slave, 0, 0);
	CHECK_EQ(read(pty.slave, &byte, 1), 0);
	set_timing(pty.slave, 0, 1);
	CHECK_EQ(read(pty.slave, &byte, 1), 0);
	CHECK(now_ms() - start >= 90);
}

TEST(a_read_with_a_minimum_waits_for_it_or_for_a_pause)
{
	struct pty_pair pty = open_pty();
	char bytes[8];

	set_timing(pty.slave, 3, 0);
	put(pty.master, "ab");
	CHECK_EQ(poll_one(pty.slave, POLLIN, 20), 0);
	pid_t reader = IN_CHILD(CHECK_EQ(read(pty.slave, bytes, sizeof(bytes)), 3));
	wait_until_asleep(reader);
	put(pty.master, "c");
	CHECK_EXITS(reader, 0);

	set_timing(pty.slave, 3, 1);
	put(pty.master, "d");
	CHECK_EQ(read(pty.slave, bytes, sizeof(bytes)), 1);
}

TEST(the_interrupt_character_discards_input_unless_told_not_to)
{
	struct pty_pair pty = open_pty();

	put(pty.master, "a\nb");
	expect(pty.master, "a\r\nb");
	put(pty.master, "\3");
	expect(pty.master, "^C");
	check_typing(pty, "c\n", "c\n", "c\r\n");
	CHANGE_TERMIOS(pty.slave, settings.c_lflag |= NOFLSH);
	check_typing(pty, "d\3\n", "d\n", "d^C\r\n");
}

TEST(stop_and_start_characters_hold_output)
{
	struct pty_pair pty = open_pty();

	CHECK_OK(fcntl(pty.slave, F_SETFL, O_NONBLOCK));
	check_typing(pty, "\23a\n", "a\n", "");
	CHECK_FAILS(write(pty.slave, "b", 1), EAGAIN);
	CHECK_EQ(poll_one(pty.slave, POLLOUT, 0), 0);
	put(pty.master, "\21");
	expect(pty.master, "a\r\n");

	CHANGE_TERMIOS(pty.slave, settings.c_iflag |= IXANY);
	check_typing(pty, "\23c\n", "c\n", "c\r\n");
}

TEST(tcflow_outranks_the_start_character)
{
	struct pty_pair pty = open_pty();

	CHECK_OK(tcflow(pty.slave, TCIOFF));
	expect(pty.master, "\23");
	CHECK_OK(tcflow(pty.slave, TCOOFF));
	check_typing(pty, "\21\4", "", "");
	CHECK_EQ(poll_one(pty.slave, POLLOUT, 0), 0);
	CHECK_OK(tcflow(pty.slave, TCOON));
	CHECK_EQ(poll_one(pty.slave, POLLOUT, 0), POLLOUT);
	CHECK_FAILS(tcflow(pty.slave, 99), EINVAL);
}

TEST(flushing_discards_unread_input)
{
	struct pty_pair pty = open_pty();
	struct termios settings;

	put(pty.master, "a\n");
	expect(pty.master, "a\r\n");
	CHECK_OK(tcflush(pty.slave, TCIFLUSH));
	put(pty.master, "b\n");
	expect(pty.master, "b\r\n");
	CHECK_OK(tcgetattr(pty.slave, &settings));
	CHECK_OK(tcsetattr(pty.slave, TCSAFLUSH, &settings));
	check_typing(pty, "c\n", "c\n", "c\r\n");
	CHECK_FAILS(tcflush(pty.slave, 99), EINVAL);
	CHECK_OK(tcdrain(pty.slave));
}

static void check_flood(int to, int from)
{
	static unsigned char sent[200000], got[sizeof(sent)];

	for (size_t i = 0; i < sizeof(sent); i++)
		sent[i] = i % 251;
	pid_t writer = IN_CHILD(CHECK_EQ(write(to, sent, sizeof(sent)), sizeof(sent)));
	for (size_t length = 0; length < sizeof(got);)
		length += CHECK_OK(read(from, got + length, sizeof(got) - length));
	CHECK_EQ(memcmp(sent, got, sizeof(sent)), 0);
	CHECK_EXITS(writer, 0);
}

TEST(a_flood_arrives_whole_in_both_directions)
{
	struct pty_pair pty = open_pty();

	CHANGE_TERMIOS(pty.slave, cfmakeraw(&settings));
	check_flood(pty.master, pty.slave);
	check_flood(pty.slave, pty.master);
}

static void do_nothing(int signal)
{
}

/* What does not fit in the line is dropped, so the writer never has to wait for a reader. */
TEST(a_signal_cuts_short_an_endless_line)
{
	const size_t size = 1UL << 30;
	struct pty_pair pty = open_pty();
	char *zeros = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const struct itimerval often = {.it_value.tv_usec = 20000, .it_interval.tv_usec = 20000};

	CHECK(zeros != MAP_FAILED);
	CHANGE_TERMIOS(pty.slave, settings.c_lflag &= ~ECHO);
	CHECK_OK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL));
	CHECK_OK(setitimer(ITIMER_REAL, &often, NULL));
	CHECK(write(pty.master, zeros, size) < (ssize_t)size);
}
