/* The files of /proc, /sys and /dev. */
#include <fcntl.h>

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
#define OF_THE_CGROUP                                                                              \
	TEXTS("cgroup.procs", "cgroup.threads", "cpu.max", "cpu.stat", "memory.current",           \
	      "memory.max", "memory.stat", "pids.current", "pids.max")
#define OF_THE_NETWORK                                                                             \
	TEXTS("/proc/net/route", "/proc/net/ipv6_route", "/proc/net/arp", "/proc/net/if_inet6",    \
	      "/proc/net/sockstat", "/proc/net/sockstat6", "/proc/net/udp6", "/proc/net/netlink",  \
	      "/proc/sys/net/ipv6/conf/all/disable_ipv6",                                          \
	      "/proc/sys/net/ipv4/ip_local_reserved_ports", "/proc/sys/net/ipv4/ip_nonlocal_bind", \
	      "/proc/sys/net/unix/max_dgram_qlen", "/sys/class/net/eth0/address",                  \
	      "/sys/class/net/eth0/carrier", "/sys/class/net/eth0/operstate",                      \
	      "/sys/class/net/lo/flags", "/sys/class/net/lo/mtu")
#define OF_ONESELF                                                                                 \
	TEXTS("/proc/self/oom_adj", "/proc/self/oom_score_adj", "/proc/self/mem",                  \
	      "/proc/self/pagemap", "/proc/self/smaps", "/proc/self/numa_maps",                    \
	      "/proc/self/uid_map", "/proc/thread-self/children", "/proc/sys/fs/pipe-max-size",    \
	      "/proc/sys/fs/pipe-user-pages-soft", "/proc/sys/fs/pipe-user-pages-hard",            \
	      "/proc/sys/kernel/shm_rmid_forced", "/proc/sys/kernel/core_uses_pid",                \
	      "/proc/sys/fs/inotify/max_queued_events", "/proc/sys/kernel/pty/max",                \
	      "/proc/sys/kernel/msgmni", "/proc/sys/kernel/shmmni")
#define SETTING TEXTS("1", "0", "100 200", "-1", "name", "8192", "7000-7002,9\n", "15")
#define ACCESS NUMBERS(O_RDONLY, O_RDWR, O_RDONLY, O_WRONLY)

/* clang-format off */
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
	{SYS_mount, {TEXTS("none"), TEXTS("/tmp/m"), TEXTS("cgroup2")}, true},
	{SYS_chdir, {TEXTS("/tmp/m")}, true},
	{SYS_openat, {HERE, OF_THE_CGROUP}, true},
	{SYS_read, {RESULT, OUTPUT, NUMBERS(4096)}},
	{SYS_openat, {HERE, OF_THE_NETWORK, ACCESS}, true},
	{SYS_write, {RESULT, SETTING, LENGTH}, true},
	{SYS_pread64, {RESULT, OUTPUT, NUMBERS(4096)}, true},
	{SYS_close, {RESULT}},
	{SYS_openat, {HERE, OF_ONESELF, ACCESS}, true},
	{SYS_lseek, {RESULT, NUMBERS(0, 0x1000, 0x200000, -1), BELOW(3)}, true},
	{SYS_write, {RESULT, SETTING, LENGTH}, true},
	{SYS_read, {RESULT, OUTPUT, NUMBERS(4096, 8)}, true},
	{SYS_close, {RESULT}},
	{SYS_openat, {HERE, TEXTS("/proc/self/fdinfo/3", "/proc/self/fdinfo/4", "/proc/self/fdinfo/5",
				  "/proc/self/fdinfo/6", "/proc/locks")}, true},
	{SYS_read, {RESULT, OUTPUT, NUMBERS(4096)}, true},
	{SYS_close, {RESULT}},
	{SYS_openat, {HERE, TEXTS("/proc/self/map_files/200000-201000",
				  "/proc/self/map_files/200000-202000",
				  "/proc/self/map_files/400000-401000"), NUMBERS(0, O_PATH)}},
	{SYS_readlinkat, {DESCRIPTOR, TEXTS("3", "4", "exe", "cwd", "200000-202000"), OUTPUT, SIZE}});
/* clang-format on */
