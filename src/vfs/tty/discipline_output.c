/* The output half of the line discipline: output processing and flow control. */
#include "vfs/tty/discipline_output.h"

#include <asm/ioctls.h>

/* Linux hands this much to the other side at once, and a flush does not take it back. */
#define DELIVERED_AT_ONCE (INPUT_CAPACITY - 1)
/* Programs leave this much room, so that typing is still echoed behind a flood of output. */
#define ROOM_FOR_ECHO 1024

static void return_carriage(struct discipline *discipline)
{
	discipline->column = 0;
	discipline->line_column = 0;
}

/* Gives what the screen is to get for `byte`, and follows the cursor. */
static size_t process_byte(struct discipline *discipline, uint8_t byte, uint8_t shown[TAB_WIDTH])
{
	tcflag_t flags = discipline->termios.c_oflag;
	unsigned to_tab_stop = TAB_WIDTH - discipline->column % TAB_WIDTH;

	shown[0] = byte;
	switch (byte) {
	case '\n':
		if (flags & (ONLRET | ONLCR))
			discipline->column = 0;
		discipline->line_column = discipline->column;
		if (!(flags & ONLCR))
			return 1;
		shown[0] = '\r';
		shown[1] = '\n';
		return 2;
	case '\r':
		if ((flags & ONOCR) && discipline->column == 0)
			return 0;
		if (flags & OCRNL)
			shown[0] = '\n';
		if (!(flags & OCRNL) || (flags & ONLRET))
			return_carriage(discipline);
		return 1;
	case '\t':
		discipline->column += to_tab_stop;
		if ((flags & TABDLY) != XTABS)
			return 1;
		memset(shown, ' ', to_tab_stop);
		return to_tab_stop;
	case '\b':
		if (discipline->column > 0)
			discipline->column--;
		return 1;
	default:
		if ((flags & OLCUC) && byte >= 'a' && byte <= 'z')
			shown[0] = byte - 'a' + 'A';
		if (!is_control(byte) && !is_continuation(discipline, byte))
			discipline->column++;
		return 1;
	}
}

bool output_byte(struct discipline *discipline, uint8_t byte)
{
	uint8_t shown[TAB_WIDTH];

	if (byte_queue_room(&discipline->output) < TAB_WIDTH)
		return false;
	if (discipline->termios.c_oflag & OPOST) {
		size_t count = process_byte(discipline, byte, shown);

		if (!discipline->screen_processes_output)
			return byte_queue_push(&discipline->output, shown, count);
	}
	return byte_queue_push(&discipline->output, &byte, 1);
}

bool discipline_writable(const struct discipline *discipline)
{
	return !discipline->stopped && byte_queue_room(&discipline->output) > ROOM_FOR_ECHO;
}

size_t discipline_write(struct discipline *discipline, const uint8_t *bytes, size_t count)
{
	size_t taken = 0;

	while (taken < count && discipline_writable(discipline))
		output_byte(discipline, bytes[taken++]);
	return taken;
}

size_t discipline_output(const struct discipline *discipline)
{
	size_t queued = discipline->output.length;

	return discipline->stopped ? MIN(queued, discipline->released_output) : queued;
}

void discipline_output_taken(struct discipline *discipline, size_t count)
{
	byte_queue_drop(&discipline->output, count);
	discipline->released_output -= MIN(count, discipline->released_output);
}

void discipline_flush_output(struct discipline *discipline)
{
	discipline->output.length = MIN(discipline_output(discipline), DELIVERED_AT_ONCE);
	discipline->released_output = discipline->output.length;
	discipline->status |= TIOCPKT_FLUSHWRITE;
}

void discipline_stop(struct discipline *discipline, bool by_program)
{
	discipline->stopped_by_program |= by_program;
	if (discipline->stopped)
		return;
	discipline->stopped = true;
	discipline->released_output = discipline->output.length;
	discipline->status = (discipline->status & ~TIOCPKT_START) | TIOCPKT_STOP;
}

void discipline_start(struct discipline *discipline, bool by_program)
{
	if (!discipline->stopped || by_program != discipline->stopped_by_program)
		return;
	discipline->stopped = false;
	discipline->stopped_by_program = false;
	discipline->status = (discipline->status & ~TIOCPKT_STOP) | TIOCPKT_START;
}

void discipline_send_urgent(struct discipline *discipline, uint8_t byte)
{
	if (byte != 0 && byte_queue_push(&discipline->output, &byte, 1))
		discipline->released_output = discipline->output.length;
}
