/* The guest's side of the user's terminal: see console_protocol.h. */
#pragma once

#include "vfs/tty/console_protocol.h"
#include "vfs/tty/tty.h"

/* Gives a terminal in /dev/pts, with one reference. `channel` stays the caller's to close. */
int console_create(struct caller *caller, int channel, const struct console_start *start,
		   struct tty **created);
/* For when the guest has ended: waits until the launcher has taken all output. */
void console_flush(struct tty *tty);
/* The same while other guests run on. Then it hangs up, and the channel may be closed. */
MAY_BLOCK void console_close(struct tty *tty);
