/* The line discipline alone: its limits, and what only the user's terminal asks of it. */
#include "vfs/tty/discipline.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdlib.h>

static struct discipline discipline;
static int last_signal;

static void note_signal(struct discipline *source, int signal)
{
	last_signal = signal;
}

static void start(void)
{
	discipline_init(&discipline, note_signal);
}

TestSuite(discipline, .init = start);

static void type(const char *text)
{
	cr_assert_eq(discipline_receive(&discipline, (const uint8_t *)text, strlen(text)),
		     strlen(text));
}

static void print(const char *text)
{
	cr_assert_eq(discipline_write(&discipline, (const uint8_t *)text, strlen(text)),
		     strlen(text));
}

static const char *read_up_to(size_t size)
{
	static uint8_t text[INPUT_CAPACITY + 1];

	cr_assert(discipline_readable(&discipline));
	text[discipline_read(&discipline, text, size)] = '\0';
	return (const char *)text;
}

static const char *take_screen(void)
{
	static char text[BYTE_QUEUE_CAPACITY + 1];
	size_t count = discipline_output(&discipline);

	memcpy(text, byte_queue_front(&discipline.output), count);
	text[count] = '\0';
	discipline_output_taken(&discipline, count);
	return text;
}

static void set_local_flags(tcflag_t flags)
{
	struct termios2 termios = discipline.termios;

	termios.c_lflag = flags;
	discipline_set_termios(&discipline, &termios);
}

Test(discipline, lines_survive_the_wrap_of_the_ring)
{
	for (int i = 0; i < 3000; i++) {
		type("abcx\177d\n");
		cr_assert_str_eq(read_up_to(100), "abcd\n");
		cr_assert_str_eq(take_screen(), "abcx\b \bd\r\n");
	}
}

Test(discipline, erasing_stops_at_a_finished_line)
{
	type("a\nb\177\177\25\27\n");
	cr_assert_str_eq(read_up_to(100), "a\n");
	cr_assert_str_eq(read_up_to(100), "\n");
}

Test(discipline, a_push_is_not_mistaken_for_an_end_of_file_after_an_exact_read)
{
	type("ab\4\4");
	cr_assert_eq(discipline_input_bytes(&discipline), 2);
	cr_assert_str_eq(read_up_to(2), "ab");
	cr_assert_str_eq(read_up_to(2), "");
	cr_assert_not(discipline_readable(&discipline));
}

Test(discipline, raw_input_waits_for_room)
{
	static uint8_t flood[2 * INPUT_CAPACITY];

	memset(flood, 'x', sizeof(flood));
	set_local_flags(0);
	cr_assert_eq(discipline_receive(&discipline, flood, sizeof(flood)), INPUT_CAPACITY - 1);
	cr_assert_str_eq(read_up_to(3), "xxx");
	cr_assert_eq(discipline_receive(&discipline, flood, sizeof(flood)), 3);
}

Test(discipline, an_overlong_line_can_still_be_interrupted)
{
	for (size_t i = 0; i < 2 * (size_t)INPUT_CAPACITY; i++)
		type("x");
	type("\3y\n");
	cr_assert_eq(last_signal, SIGINT);
	cr_assert_str_eq(read_up_to(100), "y\n");
}

Test(discipline, typing_is_echoed_behind_a_flood_of_output)
{
	while (discipline_writable(&discipline))
		print("x");
	type("end");

	const char *screen = take_screen();
	cr_assert_str_eq(screen + strlen(screen) - 4, "xend");
}

Test(discipline, a_stop_holds_back_only_what_comes_after_it)
{
	print("before");
	type("\23after");
	cr_assert_str_eq(take_screen(), "before");
	cr_assert_not(discipline_writable(&discipline));
	type("\21");
	cr_assert_str_eq(take_screen(), "after");
}

Test(discipline, input_that_was_edited_elsewhere_is_taken_as_it_is)
{
	discipline_receive_edited(&discipline, (const uint8_t *)"a\3\177", 3);
	discipline_receive_edited(&discipline, NULL, 0);
	cr_assert_str_eq(read_up_to(100), "a\3\177");
	cr_assert_str_eq(read_up_to(100), "");
	cr_assert_str_eq(take_screen(), "");
	cr_assert_eq(last_signal, 0);
}

Test(discipline, the_column_is_followed_when_the_screen_processes_output)
{
	discipline.screen_processes_output = true;
	print("long line\n> ");
	type("\t\177");
	cr_assert_str_eq(take_screen(), "long line\n> \t\b\b\b\b\b\b");
}

Test(discipline, no_mix_of_settings_and_bytes_breaks_its_bounds)
{
	unsigned seed = 1;
	uint8_t bytes[INPUT_CAPACITY];

	for (int round = 0; round < 2000; round++) {
		struct termios2 termios = default_termios;
		size_t count = rand_r(&seed) % sizeof(bytes);

		termios.c_iflag = rand_r(&seed);
		termios.c_oflag = rand_r(&seed);
		termios.c_lflag = rand_r(&seed);
		discipline_set_termios(&discipline, &termios);
		for (size_t i = 0; i < count; i++)
			bytes[i] = rand_r(&seed);
		discipline_receive(&discipline, bytes, count);
		discipline_write(&discipline, bytes, count);
		cr_assert_leq(discipline.input.read_at, discipline.input.line_at);
		cr_assert_leq(discipline.input.line_at, discipline.input.write_at);
		cr_assert_leq(discipline.input.write_at - discipline.input.read_at, INPUT_CAPACITY);
		if (discipline_readable(&discipline))
			read_up_to(count + 1);
		if (round % 8 == 0)
			take_screen();
	}
}
