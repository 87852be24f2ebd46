/* The files of /proc, /sys and /dev, and terminals. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "support/phrases.h"

#define DIRECTORY                                                                                  \
	TEXTS("/proc", "/proc/self", "/proc/3", "/proc/thread-self", "/proc/2/task/3",             \
	      "/proc/net", "/proc/sysvipc", "/proc/self/fd", "/proc/3/fdinfo",                     \
	      "/proc/self/map_files", "/proc/self/task", "/proc/sys/kernel", "/proc/sys/net/ipv4", \
	      "/sys/class/net/lo", "/sys/fs/cgroup", "/sys/devices/system/cpu/cpu0/topology",      \
	      "/dev/pts", "/dev/mqueue")
#define OF_A_PROCESS                                                                               \
	TEXTS("stat", "statm", "status", "maps", "smaps", "smaps_rollup", "numa_maps", "pagemap",  \
	      "cmdline", "environ", "auxv", "comm", "limits", "io", "mem", "syscall", "timers",    \
	      "schedstat", "cgroup", "children", "oom_score_adj", "clear_refs", "exe", "fdinfo/3", \
	      "fdinfo/4", "fdinfo/5", "fd/3", "fd/4", "net/tcp", "net/tcp6", "net/udp", "net/raw", \
	      "net/unix", "net/route", "net/snmp", "net/sockstat", "net/dev", "net/if_inet6",      \
	      "net/arp", "net/ipv6_route", "net/netstat", "oom_adj", "oom_score", "timerslack_ns", \
	      "personality", "coredump_filter", "loginuid", "wchan", "cpuset")
#define OF_THE_KERNEL                                                                              \
	TEXTS("/proc/locks", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/vmstat",       \
	      "/proc/sysvipc/shm", "/proc/sysvipc/sem", "/proc/sysvipc/msg",                       \
	      "/proc/sys/kernel/hostname", "/proc/sys/kernel/ns_last_pid", "/proc/sys/kernel/sem", \
	      "/proc/sys/net/ipv4/ip_local_port_range", "/proc/sys/net/ipv4/ping_group_range",     \
	      "/proc/sys/net/core/somaxconn", "/proc/sys/user/max_user_namespaces",                \
	      "/proc/sys/fs/mqueue/msg_max", "/dev/zero", "/dev/full", "/dev/urandom", "/dev/tty")
#define OF_THE_MACHINE                                                                             \
	TEXTS("cgroup.procs", "cgroup.threads", "cpu.max", "cpu.stat", "cpuset.cpus.effective",    \
	      "memory.current", "memory.max", "memory.stat", "pids.current", "pids.max",           \
	      "/proc/cpuinfo", "/proc/uptime", "/proc/filesystems", "/proc/devices",               \
	      "/proc/interrupts", "/proc/softirqs", "/proc/cgroups", "/proc/version",              \
	      "/proc/sys/kernel/random/uuid", "/proc/sys/kernel/core_pattern",                     \
	      "/proc/sys/kernel/pid_max", "/proc/sys/fs/inotify/max_user_watches",                 \
	      "/proc/sys/net/ipv4/tcp_rmem", "/proc/sys/net/ipv4/tcp_congestion_control",          \
	      "/proc/sys/net/ipv4/ip_local_reserved_ports",                                        \
	      "/proc/sys/net/ipv6/conf/lo/disable_ipv6", "/sys/devices/system/cpu/online",         \
	      "/sys/devices/system/cpu/cpu0/cache/index0/size",                                    \
	      "/sys/devices/system/node/node0/meminfo", "/sys/class/net/lo/statistics/rx_bytes")
#define SETTING TEXTS("1", "0", "100 200", "-1", "name")
#define ACCESS NUMBERS(O_RDONLY, O_RDWR, O_RDONLY, O_WRONLY)

/* clang-format off */
#define KEYS                                                                                       \
	{[VINTR] = 3, [VERASE] = 0x7f, [VKILL] = 0x15, [VEOF] = 4, [VWERASE] = 0x17,               \
	 [VLNEXT] = 0x16, [VREPRINT] = 0x12, [VSTART] = 0x11, [VSTOP] = 0x13, [VSUSP] = 0x1a}

VOCABULARY(about_proc,
	{SYS_openat, {HERE, DIRECTORY}, true},
	{SYS_getdents64, {RESULT, OUTPUT, NUMBERS(4096, 64)}},
	{SYS_openat, {HERE, TEXTS("/proc/self", "/proc/3", "/proc/thread-self")}, true},
	{SYS_openat, {RESULT, OF_A_PROCESS, ACCESS}, true},
	{SYS_close, {RESULT}, true},
	{SYS_pread64, {NUMBERS(4, 4, 5, 6), OUTPUT, NUMBERS(4096, 8), NUMBERS(0, 0, 0x200000)}},
	{SYS_openat, {DESCRIPTOR, OF_A_PROCESS, ACCESS}, true},
	{SYS_read, {RESULT, OUTPUT, NUMBERS(4096)}, true},
	{SYS_write, {RESULT, SETTING, LENGTH}, true},
	{SYS_close, {RESULT}},
	{SYS_openat, {HERE, OF_THE_KERNEL, ACCESS}, true},
	{SYS_write, {RESULT, SETTING, LENGTH}, true},
	{SYS_pread64, {RESULT, OUTPUT, NUMBERS(4096)}, true},
	{SYS_close, {RESULT}},
	{SYS_mount, {TEXTS("none"), TEXTS("/tmp/m"), TEXTS("cgroup2")}, true},
	{SYS_chdir, {TEXTS("/tmp/m")}},
	{SYS_openat, {HERE, OF_THE_MACHINE, ACCESS}, true},
	{SYS_read, {RESULT, OUTPUT, NUMBERS(4096)}, true},
	{SYS_write, {RESULT, SETTING, LENGTH}, true},
	{SYS_close, {RESULT}},
	{SYS_readlinkat, {DESCRIPTOR, TEXTS("3", "4", "exe", "cwd", "200000-202000"), OUTPUT, SIZE}},
	{SYS_openat, {HERE, TEXTS("/dev/ptmx"), NUMBERS(O_RDWR, O_RDWR | O_NONBLOCK)}, true},
	{SYS_ioctl, {RESULT, NUMBERS(TIOCSPTLCK), OBJECTS(int, 0)}, true},
	{SYS_ioctl, {RESULT, NUMBERS(TIOCGPTPEER), NUMBERS(O_RDWR, O_RDWR | O_NONBLOCK | O_NOCTTY)}},
	{SYS_ioctl, {DESCRIPTOR, NUMBERS(TCSETS, TCSETSW, TCSETSF),
		     OBJECTS(struct termios, {0}, {.c_cc = {[VMIN] = 2, [VTIME] = 1}},
			     {ICRNL | IXON | IUTF8, OPOST | ONLCR | XTABS, CREAD,
			      ISIG | ICANON | IEXTEN | ECHO | ECHOE | ECHOKE | ECHOCTL, 0, KEYS},
			     {INLCR | IXON | IXANY | PARMRK, OPOST | OCRNL | OLCUC, CREAD,
			      ICANON | IEXTEN | ECHO | ECHOPRT | ECHOK | TOSTOP, 0, KEYS})}},
	{SYS_ioctl, {DESCRIPTOR, NUMBERS(TCGETS, TIOCGWINSZ, TIOCSWINSZ, TIOCGPGRP, TIOCSPGRP,
					 TIOCGSID, TIOCPKT, TIOCOUTQ, FIONREAD, FIONBIO, FIOASYNC),
		     OBJECTS(int, 1, 0, 2, 3)}},
	{SYS_ioctl, {DESCRIPTOR, NUMBERS(TIOCSCTTY, TIOCNOTTY, TCFLSH, TCXONC, TIOCEXCL, TIOCSIG),
		     NUMBERS(0, 1, 2, 3)}},
	{SYS_write, {DESCRIPTOR, TEXTS("a word\tand\x17 more\n", "ab\x7f\x7f\x7f\r", "\x16\3x\x12\x15",
				       "\x13", "\x11", "\xc3\xa9\x7f\xff\4", "\x1a"), LENGTH}},
	{SYS_read, {DESCRIPTOR, OUTPUT, SIZE}});
/* clang-format on */
