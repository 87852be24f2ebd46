/* The requests of ioctl_tty(2). */
#include <signal.h>

#include "vfs/tty/tty.h"

#define ONLY_DISCIPLINE 0 /* N_TTY */
#define OLD_CONTROL_CHARACTERS 8

/* System V's form of the settings. */
struct old_termios {
	uint16_t input_flags, output_flags, control_flags, local_flags;
	uint8_t line;
	uint8_t characters[OLD_CONTROL_CHARACTERS];
	uint8_t padding;
};

enum settings_form {
	FORM_OLD,
	FORM_PLAIN, /* struct termios, which is the start of struct termios2 */
	FORM_WITH_SPEEDS,
};

/* In the order of the requests that set each form. */
enum settings_time {
	SET_NOW,
	SET_AFTER_DRAIN,
	SET_AFTER_FLUSH,
};

static size_t form_size(enum settings_form form)
{
	return form == FORM_PLAIN ? sizeof(struct termios) : sizeof(struct termios2);
}

static int get_settings(const struct tty *tty, struct caller *caller, guest_addr to,
			enum settings_form form)
{
	const struct termios2 *termios = &tty->discipline.termios;
	struct old_termios old = {(uint16_t)termios->c_iflag, (uint16_t)termios->c_oflag,
				  (uint16_t)termios->c_cflag, (uint16_t)termios->c_lflag,
				  termios->c_line};

	if (form != FORM_OLD)
		return caller_copy_out(caller, to, termios, form_size(form));
	memcpy(old.characters, termios->c_cc, sizeof(old.characters));
	return caller_copy_out(caller, to, &old, sizeof(old));
}

static void set_low_half(tcflag_t *flags, uint16_t low)
{
	*flags = (*flags & ~(tcflag_t)UINT16_MAX) | low;
}

/* What the form lacks stays as it is in `termios`. */
static int read_settings(struct caller *caller, guest_addr from, enum settings_form form,
			 struct termios2 *termios)
{
	struct old_termios old;

	if (form != FORM_OLD)
		return caller_copy_in(caller, termios, from, form_size(form));
	TRY(caller_copy_in(caller, &old, from, sizeof(old)));
	set_low_half(&termios->c_iflag, old.input_flags);
	set_low_half(&termios->c_oflag, old.output_flags);
	set_low_half(&termios->c_cflag, old.control_flags);
	set_low_half(&termios->c_lflag, old.local_flags);
	termios->c_line = old.line;
	memcpy(termios->c_cc, old.characters, sizeof(old.characters));
	return 0;
}

/* `code` is a B constant; with BOTHER the speed is `given`. */
static speed_t decode_speed(tcflag_t code, speed_t given)
{
	static const speed_t low[] = {0,   50,	 75,   110,  134,  150,	 200,	300,
				      600, 1200, 1800, 2400, 4800, 9600, 19200, 38400};
	static const speed_t high[] = {0,	57600,	 115200,  230400,  460800,  500000,
				       576000,	921600,	 1000000, 1152000, 1500000, 2000000,
				       2500000, 3000000, 3500000, 4000000};

	if (code == BOTHER)
		return given;
	return code & CBAUDEX ? high[code & ~CBAUDEX] : low[code];
}

/* There is no wire: characters always have eight bits and no parity. */
static void normalize_settings(struct termios2 *termios)
{
	tcflag_t input_code = (termios->c_cflag >> IBSHIFT) & CBAUD;

	termios->c_cflag = (termios->c_cflag & ~(CSIZE | PARENB)) | CS8 | CREAD;
	termios->c_ospeed = decode_speed(termios->c_cflag & CBAUD, termios->c_ospeed);
	termios->c_ispeed =
		input_code == B0 ? termios->c_ospeed : decode_speed(input_code, termios->c_ispeed);
}

static void keep_bits(tcflag_t *flags, tcflag_t old, tcflag_t locked)
{
	*flags = (*flags & ~locked) | (old & locked);
}

static void keep_locked_settings(const struct tty *tty, struct termios2 *termios)
{
	const struct termios2 *old = &tty->discipline.termios;

	keep_bits(&termios->c_iflag, old->c_iflag, tty->locked_settings.c_iflag);
	keep_bits(&termios->c_oflag, old->c_oflag, tty->locked_settings.c_oflag);
	keep_bits(&termios->c_cflag, old->c_cflag, tty->locked_settings.c_cflag);
	keep_bits(&termios->c_lflag, old->c_lflag, tty->locked_settings.c_lflag);
	if (tty->locked_settings.c_line)
		termios->c_line = old->c_line;
	for (size_t i = 0; i < NCCS; i++) {
		if (tty->locked_settings.c_cc[i])
			termios->c_cc[i] = old->c_cc[i];
	}
}

static int lock_settings(struct tty *tty, struct caller *caller, guest_addr from)
{
	struct termios locked;

	if (!creds_capable(caller->creds, CAP_SYS_ADMIN))
		return -EPERM;
	TRY(caller_copy_in(caller, &locked, from, sizeof(locked)));
	tty->locked_settings = locked;
	return 0;
}

static size_t unsent_output(const struct tty *tty)
{
	return tty->driver->drains ? tty->discipline.output.length : 0;
}

static MAY_BLOCK int drain(struct tty *tty)
{
	while (unsent_output(tty) > 0 && !tty->disconnected)
		TRY(wait_on(&tty->events, TTY_WRITABLE, NO_DEADLINE));
	return 0;
}

static MAY_BLOCK int set_settings(struct tty *tty, struct caller *caller, guest_addr from,
				  enum settings_form form, enum settings_time time)
{
	struct termios2 termios = tty->discipline.termios;

	TRY(tty_check_foreground(tty, caller, SIGTTOU));
	TRY(read_settings(caller, from, form, &termios));
	keep_locked_settings(tty, &termios);
	normalize_settings(&termios);
	if (time != SET_NOW)
		TRY(drain(tty));
	if (time == SET_AFTER_FLUSH)
		tty_flush_input(tty);
	discipline_set_termios(&tty->discipline, &termios);
	tty_update(tty);
	wait_queue_wake(&tty->events, TTY_READABLE);
	return 0;
}

static int flush(struct tty *tty, struct caller *caller, uint64_t queue)
{
	TRY(tty_check_foreground(tty, caller, SIGTTOU));
	if (queue > TCIOFLUSH)
		return -EINVAL;
	if (queue != TCOFLUSH)
		tty_flush_input(tty);
	if (queue != TCIFLUSH)
		discipline_flush_output(&tty->discipline);
	tty_update(tty);
	return 0;
}

static int control_flow(struct tty *tty, struct caller *caller, uint64_t action)
{
	struct discipline *discipline = &tty->discipline;

	TRY(tty_check_foreground(tty, caller, SIGTTOU));
	if (action == TCOOFF)
		discipline_stop(discipline, true);
	else if (action == TCOON)
		discipline_start(discipline, true);
	else if (action == TCIOFF)
		discipline_send_urgent(discipline, discipline->termios.c_cc[VSTOP]);
	else if (action == TCION)
		discipline_send_urgent(discipline, discipline->termios.c_cc[VSTART]);
	else
		return -EINVAL;
	tty_update(tty);
	return 0;
}

/* The byte goes into this terminal's own discipline, so no terminal of the host ever sees it. */
static int fake_input(struct tty *tty, struct caller *caller, guest_addr from)
{
	uint8_t byte;

	if (caller->ops->job_control->controlling_tty(caller) != tty &&
	    !creds_capable(caller->creds, CAP_SYS_ADMIN))
		return -EPERM;
	TRY(caller_copy_in(caller, &byte, from, sizeof(byte)));
	tty_type(tty, &byte, sizeof(byte));
	return 0;
}

static int set_size(struct tty *tty, struct caller *caller, guest_addr from)
{
	struct winsize size;

	TRY(caller_copy_in(caller, &size, from, sizeof(size)));
	tty_resize(tty, &size);
	return 0;
}

static int set_discipline(struct caller *caller, guest_addr from)
{
	int discipline;

	TRY(ioctl_get_int(caller, from, &discipline));
	return discipline == ONLY_DISCIPLINE ? 0 : -EINVAL;
}

static int set_soft_carrier(struct tty *tty, struct caller *caller, guest_addr from)
{
	tcflag_t *flags = &tty->discipline.termios.c_cflag;
	int on;

	TRY(ioctl_get_int(caller, from, &on));
	*flags = on ? *flags | CLOCAL : *flags & ~CLOCAL;
	return 0;
}

static MAY_BLOCK long settings_ioctl(struct tty *tty, struct caller *caller, unsigned request,
				     guest_addr argument)
{
	switch (request) {
	case TCGETA:
		return get_settings(tty, caller, argument, FORM_OLD);
	case TCGETS:
		return get_settings(tty, caller, argument, FORM_PLAIN);
	case TCGETS2:
		return get_settings(tty, caller, argument, FORM_WITH_SPEEDS);
	case TCSETA ... TCSETAF:
		return set_settings(tty, caller, argument, FORM_OLD, request - TCSETA);
	case TCSETS ... TCSETSF:
		return set_settings(tty, caller, argument, FORM_PLAIN, request - TCSETS);
	case TCSETS2 ... TCSETSF2:
		return set_settings(tty, caller, argument, FORM_WITH_SPEEDS, request - TCSETS2);
	case TIOCGLCKTRMIOS:
		return caller_copy_out(caller, argument, &tty->locked_settings,
				       sizeof(tty->locked_settings));
	case TIOCSLCKTRMIOS:
		return lock_settings(tty, caller, argument);
	case TIOCGSOFTCAR:
		return ioctl_put_int(caller, argument,
				     (tty->discipline.termios.c_cflag & CLOCAL) != 0);
	case TIOCSSOFTCAR:
		return set_soft_carrier(tty, caller, argument);
	case TIOCGWINSZ:
		return caller_copy_out(caller, argument, &tty->size, sizeof(tty->size));
	case TIOCSWINSZ:
		return set_size(tty, caller, argument);
	case TIOCGETD:
		return ioctl_put_int(caller, argument, ONLY_DISCIPLINE);
	case TIOCSETD:
		return set_discipline(caller, argument);
	case TIOCEXCL:
	case TIOCNXCL:
		tty->exclusive = request == TIOCEXCL;
		return 0;
	case TIOCGEXCL:
		return ioctl_put_int(caller, argument, tty->exclusive);
	case TIOCGDEV:
		return ioctl_put_int(caller, argument, (int)tty_device(tty));
	default:
		return -ENOTTY;
	}
}

static MAY_BLOCK int count_input(struct tty *tty, struct caller *caller, guest_addr to)
{
	if (tty->input_to_fetch && !discipline_readable(&tty->discipline))
		TRY(tty->driver->fetch_input(tty, INPUT_CAPACITY));
	return ioctl_put_int(caller, to, (int)discipline_input_bytes(&tty->discipline));
}

long tty_ioctl(struct tty *tty, const struct file *file, bool from_master, struct caller *caller,
	       unsigned request, guest_addr argument)
{
	switch (request) {
	case FIONREAD:
		return count_input(tty, caller, argument);
	case TIOCOUTQ:
		return ioctl_put_int(caller, argument, (int)unsent_output(tty));
	case TCFLSH:
		return flush(tty, caller, argument);
	case TCXONC:
		return control_flow(tty, caller, argument);
	case TCSBRK:
	case TCSBRKP:
	case TIOCSBRK:
		TRY(tty_check_foreground(tty, caller, SIGTTOU));
		return drain(tty) < 0 ? -EINTR : 0;
	case TIOCCBRK:
		return tty_check_foreground(tty, caller, SIGTTOU);
	case TIOCSTI:
		return fake_input(tty, caller, argument);
	case TIOCVHANGUP:
		if (!creds_capable(caller->creds, CAP_SYS_ADMIN))
			return -EPERM;
		tty_hang_up(tty);
		return 0;
	case TIOCSCTTY:
	case TIOCNOTTY:
	case TIOCGPGRP:
	case TIOCSPGRP:
	case TIOCGSID:
		return caller->ops->job_control->ioctl(caller, tty, file, from_master, request,
						       argument);
	default:
		return settings_ioctl(tty, caller, request, argument);
	}
}
