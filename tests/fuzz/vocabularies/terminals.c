/* Pseudo-terminals, their line discipline, and job control. */
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "support/phrases.h"

/* The C library's headers have no struct termios2, which is 44 bytes long. */
#define GET_SETTINGS_2 _IOR('T', 0x2a, char[44])
#define SET_SETTINGS_2 _IOW('T', 0x2b, char[44])

/* clang-format off */
#define KEYS                                                                                       \
	{[VINTR] = 3, [VERASE] = 0x7f, [VKILL] = 0x15, [VEOF] = 4, [VWERASE] = 0x17,               \
	 [VLNEXT] = 0x16, [VREPRINT] = 0x12, [VSTART] = 0x11, [VSTOP] = 0x13, [VSUSP] = 0x1a}

#define SETTINGS                                                                                   \
	OBJECTS(struct termios, {0}, {.c_cc = {[VMIN] = 2, [VTIME] = 1}}, {.c_cc[VTIME] = 1},      \
		{ICRNL | IXON | IUTF8, OPOST | ONLCR | XTABS, CREAD,                               \
		 ISIG | ICANON | IEXTEN | ECHO | ECHOE | ECHOKE | ECHOCTL, 0, KEYS},               \
		{INLCR | IXON | IXANY | PARMRK, OPOST | OCRNL | OLCUC, CREAD,                      \
		 ICANON | IEXTEN | ECHO | ECHOPRT | ECHOK | TOSTOP, 0, KEYS},                      \
		{IUTF8 | IGNCR | ISTRIP | IUCLC, OPOST | ONOCR | ONLRET, CREAD,                    \
		 ICANON | IEXTEN | ECHO | ECHOK | ECHOKE | ECHOE | ECHONL | NOFLSH, 0, KEYS},      \
		{IUTF8, 0, CREAD, ICANON | ECHO, 0, KEYS}, {0, 0, CREAD, ICANON | EXTPROC, 0, KEYS})
#define TYPED                                                                                      \
	TEXTS("a word\tand\x17 more\n", "ab\x7f\x7f\x7f\r", "\x16\3x\x12\x15", "\x13", "\x11",     \
	      "\xc3\xa9\x7f\xff\4", "\x1a", "a\t\1\tb\x7f\x7f\x7f\x7f", "a_b \xc3\xa9 \x17\x17x\x15", \
	      "\x80\x80\x7f", "\rA\b\t\r\n", "\3")
#define REQUEST                                                                                    \
	NUMBERS(TCGETS, TIOCGWINSZ, TIOCSWINSZ, TIOCGPGRP, TIOCSPGRP, TIOCGSID, TIOCPKT, TIOCOUTQ, \
		FIONREAD, FIONBIO, FIOASYNC, TCGETA, TCSETA, TCSETAF, GET_SETTINGS_2,              \
		SET_SETTINGS_2, TIOCGDEV, TIOCGETD, TIOCSETD, TIOCGEXCL, TIOCGLCKTRMIOS,           \
		TIOCSLCKTRMIOS, TIOCGSOFTCAR, TIOCSSOFTCAR, TIOCSTI, TIOCGPKT, TIOCGPTLCK, TIOCGPTN)
#define ORDER                                                                                      \
	NUMBERS(TIOCSCTTY, TIOCNOTTY, TCFLSH, TCXONC, TIOCEXCL, TIOCNXCL, TIOCSIG, TCSBRK,         \
		TCSBRKP, TIOCSBRK, TIOCVHANGUP)

VOCABULARY(about_terminals,
	{SYS_openat, {HERE, TEXTS("/dev/ptmx"), NUMBERS(O_RDWR, O_RDWR | O_NONBLOCK)}, true},
	{SYS_ioctl, {RESULT, NUMBERS(TIOCSPTLCK), OBJECTS(int, 0)}, true},
	{SYS_ioctl, {RESULT, NUMBERS(TIOCGPTPEER), NUMBERS(O_RDWR, O_RDWR | O_NONBLOCK | O_NOCTTY)},
	 true},
	{SYS_ioctl, {RESULT, NUMBERS(TCSETS), SETTINGS}, true},
	{SYS_write, {RESULT, TYPED, LENGTH}, true},
	{SYS_ioctl, {RESULT, REQUEST, OBJECTS(int, 1, 0, 2, 3)}, true},
	{SYS_ioctl, {RESULT, ORDER, BELOW(5)}},
	{SYS_openat, {HERE, TEXTS("/dev/pts/0", "/dev/pts/1", "/dev/tty"),
		      NUMBERS(O_RDWR, O_RDWR | O_NONBLOCK)}, true},
	{SYS_ioctl, {RESULT, ORDER, BELOW(5)}, true},
	{SYS_ioctl, {RESULT, REQUEST, OBJECTS(int, 1, 0, 2, 3)}, true},
	{SYS_write, {RESULT, TYPED, LENGTH}, true},
	{SYS_read, {RESULT, OUTPUT, SIZE}},
	{SYS_clone, {NUMBERS(SIGCHLD)}},
	{SYS_setsid, .continues = true},
	{SYS_openat, {HERE, TEXTS("/dev/pts/0"), NUMBERS(O_RDWR)}},
	{SYS_setpgid, {PROCESS, PROCESS}},
	{SYS_mount, {TEXTS("none"), TEXTS("/dev/pts"), TEXTS("devpts"), ZERO,
		     TEXTS("newinstance,ptmxmode=666,mode=620,gid=5", "uid=7,max=1", "mode=x", "a")}},
	{SYS_ioctl, {DESCRIPTOR, NUMBERS(TCSETS, TCSETSW, TCSETSF), SETTINGS}},
	{SYS_ioctl, {DESCRIPTOR, REQUEST, OBJECTS(int, 1, 0, 2, 3)}},
	{SYS_ioctl, {DESCRIPTOR, ORDER, BELOW(5)}},
	{SYS_write, {DESCRIPTOR, TYPED, LENGTH}},
	{SYS_write, {DESCRIPTOR, TYPED, SIZE}},
	{SYS_read, {DESCRIPTOR, OUTPUT, SIZE}},
	{SYS_close, {DESCRIPTOR}});
/* clang-format on */
