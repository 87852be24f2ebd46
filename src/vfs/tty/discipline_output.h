/* What the input half of the line discipline needs of the output half, for echoing. */
#pragma once

#include "vfs/tty/discipline.h"

#define TAB_WIDTH 8U
#define ASCII_DELETE 0x7f

static inline bool is_control(uint8_t byte)
{
	return byte < ' ' || byte == ASCII_DELETE;
}

/* Whether the byte continues a character, and so takes no column of its own. */
static inline bool is_continuation(const struct discipline *discipline, uint8_t byte)
{
	return (discipline->termios.c_iflag & IUTF8) && (byte & 0xc0) == 0x80;
}

/* Queues one byte, with output processing. False if there is no room. */
bool output_byte(struct discipline *discipline, uint8_t byte);
