#include "syscalls/strace_values.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define SOCKET_TYPE_MASK 0xf
#define FIRST_REALTIME_SIGNAL 32
#define LAST_SIGNAL 64
/* The C library defines O_LARGEFILE as 0, and does not offer SA_RESTORER. */
#define KERNEL_O_LARGEFILE 0100000
#define KERNEL_SA_RESTORER 0x04000000

/* Tables end with a zeroed entry. A flag that includes another's bits stands before it. */
struct name {
	uint64_t value;
	const char *text;
};

// clang-format off
#define NAME(constant) {(uint32_t)(constant), #constant}
// clang-format on

static const struct name access_modes[] = {
	NAME(O_RDONLY),
	NAME(O_WRONLY),
	NAME(O_RDWR),
	{0},
};

static const struct name open_flags[] = {
	{KERNEL_O_LARGEFILE, "O_LARGEFILE"},
	NAME(O_CREAT),
	NAME(O_EXCL),
	NAME(O_NOCTTY),
	NAME(O_TRUNC),
	NAME(O_APPEND),
	NAME(O_NONBLOCK),
	NAME(O_SYNC),
	NAME(O_DSYNC),
	NAME(O_ASYNC),
	NAME(O_DIRECT),
	NAME(O_TMPFILE),
	NAME(O_DIRECTORY),
	NAME(O_NOFOLLOW),
	NAME(O_NOATIME),
	NAME(O_CLOEXEC),
	NAME(O_PATH),
	{0},
};

static const struct name at_flags[] = {
	{AT_REMOVEDIR, "AT_REMOVEDIR/AT_EACCESS"},
	NAME(AT_SYMLINK_NOFOLLOW),
	NAME(AT_SYMLINK_FOLLOW),
	NAME(AT_NO_AUTOMOUNT),
	NAME(AT_EMPTY_PATH),
	NAME(AT_STATX_FORCE_SYNC),
	NAME(AT_STATX_DONT_SYNC),
	{0},
};

static const struct name protections[] = {
	NAME(PROT_NONE), NAME(PROT_READ),      NAME(PROT_WRITE),
	NAME(PROT_EXEC), NAME(PROT_GROWSDOWN), {0},
};

static const struct name map_flags[] = {
	NAME(MAP_SHARED_VALIDATE), NAME(MAP_SHARED),
	NAME(MAP_PRIVATE),	   NAME(MAP_FIXED),
	NAME(MAP_ANONYMOUS),	   NAME(MAP_32BIT),
	NAME(MAP_GROWSDOWN),	   NAME(MAP_DENYWRITE),
	NAME(MAP_LOCKED),	   NAME(MAP_NORESERVE),
	NAME(MAP_POPULATE),	   NAME(MAP_NONBLOCK),
	NAME(MAP_STACK),	   NAME(MAP_HUGETLB),
	NAME(MAP_FIXED_NOREPLACE), {0},
};

static const struct name clone_flags[] = {
	NAME(CLONE_VM),
	NAME(CLONE_FS),
	NAME(CLONE_FILES),
	NAME(CLONE_SIGHAND),
	NAME(CLONE_PIDFD),
	NAME(CLONE_PTRACE),
	NAME(CLONE_VFORK),
	NAME(CLONE_PARENT),
	NAME(CLONE_THREAD),
	NAME(CLONE_NEWNS),
	NAME(CLONE_SYSVSEM),
	NAME(CLONE_SETTLS),
	NAME(CLONE_PARENT_SETTID),
	NAME(CLONE_CHILD_CLEARTID),
	NAME(CLONE_DETACHED),
	NAME(CLONE_UNTRACED),
	NAME(CLONE_CHILD_SETTID),
	NAME(CLONE_NEWCGROUP),
	NAME(CLONE_NEWUTS),
	NAME(CLONE_NEWIPC),
	NAME(CLONE_NEWUSER),
	NAME(CLONE_NEWPID),
	NAME(CLONE_NEWNET),
	NAME(CLONE_IO),
	{0},
};

static const struct name whences[] = {
	NAME(SEEK_SET), NAME(SEEK_CUR), NAME(SEEK_END), NAME(SEEK_DATA), NAME(SEEK_HOLE), {0},
};

static const struct name fcntl_commands[] = {
	NAME(F_DUPFD),	       NAME(F_GETFD),
	NAME(F_SETFD),	       NAME(F_GETFL),
	NAME(F_SETFL),	       NAME(F_GETLK),
	NAME(F_SETLK),	       NAME(F_SETLKW),
	NAME(F_SETOWN),	       NAME(F_GETOWN),
	NAME(F_SETSIG),	       NAME(F_GETSIG),
	NAME(F_SETOWN_EX),     NAME(F_GETOWN_EX),
	NAME(F_OFD_GETLK),     NAME(F_OFD_SETLK),
	NAME(F_OFD_SETLKW),    NAME(F_SETLEASE),
	NAME(F_GETLEASE),      NAME(F_NOTIFY),
	NAME(F_DUPFD_CLOEXEC), NAME(F_SETPIPE_SZ),
	NAME(F_GETPIPE_SZ),    NAME(F_ADD_SEALS),
	NAME(F_GET_SEALS),     {0},
};

static const struct name ioctl_requests[] = {
	NAME(TCGETS),
	NAME(TCSETS),
	NAME(TCSETSW),
	NAME(TCSETSF),
	NAME(TCSBRK),
	NAME(TCXONC),
	NAME(TCFLSH),
	NAME(TIOCSCTTY),
	NAME(TIOCNOTTY),
	NAME(TIOCGPGRP),
	NAME(TIOCSPGRP),
	NAME(TIOCGSID),
	NAME(TIOCOUTQ),
	NAME(TIOCGWINSZ),
	NAME(TIOCSWINSZ),
	NAME(TIOCPKT),
	NAME(TIOCGPTN),
	NAME(TIOCSPTLCK),
	NAME(TIOCGPTPEER),
	NAME(FIONREAD),
	NAME(FIONBIO),
	NAME(FIOASYNC),
	NAME(FIOCLEX),
	NAME(FIONCLEX),
	NAME(SIOCATMARK),
	NAME(SIOCGIFNAME),
	NAME(SIOCGIFCONF),
	NAME(SIOCGIFFLAGS),
	NAME(SIOCGIFADDR),
	NAME(SIOCGIFINDEX),
	{0},
};

static const struct name futex_commands[] = {
	NAME(FUTEX_WAIT),
	NAME(FUTEX_WAKE),
	NAME(FUTEX_REQUEUE),
	NAME(FUTEX_CMP_REQUEUE),
	NAME(FUTEX_WAKE_OP),
	NAME(FUTEX_LOCK_PI),
	NAME(FUTEX_UNLOCK_PI),
	NAME(FUTEX_TRYLOCK_PI),
	NAME(FUTEX_WAIT_BITSET),
	NAME(FUTEX_WAKE_BITSET),
	NAME(FUTEX_WAIT_REQUEUE_PI),
	NAME(FUTEX_CMP_REQUEUE_PI),
	NAME(FUTEX_LOCK_PI2),
	{0},
};

static const struct name futex_flags[] = {
	NAME(FUTEX_PRIVATE_FLAG),
	NAME(FUTEX_CLOCK_REALTIME),
	{0},
};

static const struct name socket_families[] = {
	NAME(AF_UNSPEC),  NAME(AF_UNIX),   NAME(AF_INET), NAME(AF_INET6),
	NAME(AF_NETLINK), NAME(AF_PACKET), {0},
};

static const struct name socket_types[] = {
	NAME(SOCK_STREAM), NAME(SOCK_DGRAM), NAME(SOCK_RAW), NAME(SOCK_SEQPACKET), {0},
};

static const struct name socket_flags[] = {
	NAME(SOCK_NONBLOCK),
	NAME(SOCK_CLOEXEC),
	{0},
};

static const struct name clocks[] = {
	NAME(CLOCK_REALTIME),
	NAME(CLOCK_MONOTONIC),
	NAME(CLOCK_PROCESS_CPUTIME_ID),
	NAME(CLOCK_THREAD_CPUTIME_ID),
	NAME(CLOCK_MONOTONIC_RAW),
	NAME(CLOCK_REALTIME_COARSE),
	NAME(CLOCK_MONOTONIC_COARSE),
	NAME(CLOCK_BOOTTIME),
	NAME(CLOCK_TAI),
	{0},
};

/* poll and epoll share these bits. */
static const struct name poll_events[] = {
	NAME(POLLIN),
	NAME(POLLPRI),
	NAME(POLLOUT),
	NAME(POLLERR),
	NAME(POLLHUP),
	NAME(POLLNVAL),
	NAME(POLLRDNORM),
	NAME(POLLWRNORM),
	NAME(POLLRDHUP),
	NAME(EPOLLEXCLUSIVE),
	NAME(EPOLLONESHOT),
	NAME(EPOLLET),
	{0},
};

static const struct name action_flags[] = {
	{KERNEL_SA_RESTORER, "SA_RESTORER"},
	NAME(SA_NOCLDSTOP),
	NAME(SA_NOCLDWAIT),
	NAME(SA_SIGINFO),
	NAME(SA_ONSTACK),
	NAME(SA_RESTART),
	NAME(SA_NODEFER),
	NAME(SA_RESETHAND),
	{0},
};

static void show_choice(struct text *text, const struct name *names, uint64_t value)
{
	while (names->text && names->value != value)
		names++;
	if (names->text)
		text_puts(text, names->text);
	else
		text_printf(text, "%#lx", value);
}

/* Bits that have no name come last, as a number. */
static void append_flags(struct text *text, const struct name *names, uint64_t flags,
			 const char *first_separator)
{
	const char *separator = first_separator;

	for (; names->text; names++) {
		if (names->value == 0 || (flags & names->value) != names->value)
			continue;
		text_printf(text, "%s%s", separator, names->text);
		flags &= ~names->value;
		separator = "|";
	}
	if (flags)
		text_printf(text, "%s%#lx", separator, flags);
}

static void show_flags(struct text *text, const struct name *names, uint64_t flags)
{
	if (flags)
		append_flags(text, names, flags, "");
	else
		show_choice(text, names, 0);
}

/* For a value whose bits under `mask` are one of `choices`, and whose other bits are flags. */
static void show_choice_and_flags(struct text *text, const struct name *choices, uint32_t mask,
				  const struct name *flags, uint32_t value)
{
	show_choice(text, choices, value & mask);
	append_flags(text, flags, value & ~mask, "|");
}

static void show_signal(struct text *text, int signal)
{
	if (signal >= FIRST_REALTIME_SIGNAL && signal <= LAST_SIGNAL)
		text_printf(text, "SIGRT_%d", signal - FIRST_REALTIME_SIGNAL);
	else if (signal > 0 && signal < FIRST_REALTIME_SIGNAL)
		text_printf(text, "SIG%s", sigabbrev_np(signal));
	else
		text_printf(text, "%d", signal);
}

static void show_clone_flags(struct text *text, uint64_t flags)
{
	if (flags & CSIGNAL)
		show_signal(text, (int)(flags & CSIGNAL));
	if (flags == 0)
		text_puts(text, "0");
	append_flags(text, clone_flags, flags & ~(uint64_t)CSIGNAL, flags & CSIGNAL ? "|" : "");
}

void show_poll_events(struct text *text, uint32_t events)
{
	show_flags(text, poll_events, events);
}

void show_action_flags(struct text *text, uint64_t flags)
{
	show_flags(text, action_flags, (uint32_t)flags);
}

/* The upper half of the register is not part of these. */
static bool show_named(struct text *text, enum argument_kind kind, uint32_t value)
{
	static const struct name *const choices[ARGUMENT_KINDS] = {
		[ARG_CLOCK] = clocks,
		[ARG_WHENCE] = whences,
		[ARG_FCNTL] = fcntl_commands,
		[ARG_IOCTL] = ioctl_requests,
		[ARG_SOCKET_FAMILY] = socket_families,
	};
	static const struct name *const flags[ARGUMENT_KINDS] = {
		[ARG_AT_FLAGS] = at_flags,
		[ARG_PROT] = protections,
		[ARG_MAP_FLAGS] = map_flags,
	};

	if (choices[kind])
		show_choice(text, choices[kind], value);
	else if (flags[kind])
		show_flags(text, flags[kind], value);
	else if (kind == ARG_OPEN_FLAGS)
		show_choice_and_flags(text, access_modes, O_ACCMODE, open_flags, value);
	else if (kind == ARG_FUTEX_OP)
		show_choice_and_flags(text, futex_commands, FUTEX_CMD_MASK, futex_flags, value);
	else if (kind == ARG_SOCKET_TYPE)
		show_choice_and_flags(text, socket_types, SOCKET_TYPE_MASK, socket_flags, value);
	else
		return false;
	return true;
}

void show_value(struct text *text, enum argument_kind kind, uint64_t value)
{
	if (show_named(text, kind, (uint32_t)value))
		return;
	if (kind == ARG_DIRFD && (int)value == AT_FDCWD)
		text_puts(text, "AT_FDCWD");
	else if (kind == ARG_INT || kind == ARG_FD || kind == ARG_DIRFD)
		text_printf(text, "%d", (int)value);
	else if (kind == ARG_SIZE)
		text_printf(text, "%lu", value);
	else if (kind == ARG_OFFSET)
		text_printf(text, "%ld", (long)value);
	else if (kind == ARG_MODE)
		text_printf(text, "%#o", (uint16_t)value);
	else if (kind == ARG_SIGNAL)
		show_signal(text, (int)value);
	else if (kind == ARG_CLONE_FLAGS)
		show_clone_flags(text, value);
	else if (kind != ARG_HEX && kind != ARG_FLOCK_OR_HEX && value == 0)
		text_puts(text, "NULL");
	else
		text_printf(text, "%#lx", value);
}
