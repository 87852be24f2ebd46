/* Mounting, propagation, unions and changes of root. */
#include <fcntl.h>
#include <sys/mount.h>

#include "support/phrases.h"

#define PLACE                                                                                      \
	TEXTS("/tmp/m", "/tmp/d", "/tmp/u", "/tmp", "/", ".", "d", "d/e", "m", "n", "f", "/proc")
#define UNION_OPTIONS                                                                              \
	TEXTS("lowerdir=/tmp/d,upperdir=/tmp/u,workdir=/tmp/w,userxattr",                          \
	      "lowerdir=/tmp/d:/tmp/d/e,upperdir=/tmp/u,workdir=/tmp/w", "lowerdir=/tmp/m:/tmp/d", \
	      "lowerdir=/tmp,upperdir=/dev/shm/u,workdir=/dev/shm/w,userxattr",                    \
	      "lowerdir=.,upperdir=/dev/shm/u,workdir=/dev/shm/w",                                 \
	      "lowerdir=d,upperdir=u,workdir=w")
#define IN_UNION TEXTS("f", "e", "d", "e/f", "d/f", "l", "n")
#define NO_SOURCE TEXTS("none")

/* clang-format off */
VOCABULARY(about_mounts,
	{SYS_mount, {NO_SOURCE, PLACE, TEXTS("tmpfs"), NUMBERS(0, MS_RDONLY, MS_NOEXEC | MS_NODEV),
		     TEXTS("", "size=8k,nr_inodes=4", "mode=700,uid=1000,gid=0")}},
	{SYS_mount, {NO_SOURCE, PLACE, TEXTS("proc", "sysfs", "devpts", "mqueue", "cgroup2")}},
	{SYS_mount, {NO_SOURCE, PLACE, TEXTS("overlay"), ZERO, UNION_OPTIONS}},
	{SYS_mount, {NO_SOURCE, TEXTS("/tmp/m"), TEXTS("overlay"), ZERO, UNION_OPTIONS}, true},
	{SYS_chdir, {TEXTS("/tmp/m")}},
	{SYS_mount, {NO_SOURCE, TEXTS("/tmp/m"), TEXTS("overlay"), ZERO, UNION_OPTIONS}, true},
	{SYS_chdir, {TEXTS("/tmp/m")}, true},
	{SYS_renameat2, {HERE, IN_UNION, HERE, IN_UNION, BELOW(3)}, true},
	{SYS_setxattr, {IN_UNION, TEXTS("user.a", "user.overlay.a"), TEXTS("y"), LENGTH}, true},
	{SYS_linkat, {HERE, IN_UNION, HERE, IN_UNION}, true},
	{SYS_unlinkat, {HERE, IN_UNION, NUMBERS(0, AT_REMOVEDIR)}, true},
	{SYS_mkdirat, {HERE, IN_UNION, NUMBERS(0755)}},
	{SYS_mount, {PLACE, PLACE, ZERO, NUMBERS(MS_BIND, MS_BIND | MS_REC)}},
	{SYS_mount, {PLACE, PLACE, ZERO, NUMBERS(MS_BIND | MS_REC, MS_MOVE)}},
	{SYS_mount, {TEXTS("/proc/self/ns/user", "/proc/self/ns/net", "/proc/self/ns/pid",
			   "/proc/self/ns/mnt", "/proc/self/fd/3"), TEXTS("f", "g"), ZERO,
		     NUMBERS(MS_BIND)}},
	{SYS_mount, {NO_SOURCE, PLACE, ZERO, NUMBERS(MS_SHARED, MS_SHARED | MS_REC)}},
	{SYS_mount, {NO_SOURCE, PLACE, ZERO, NUMBERS(MS_SLAVE, MS_SLAVE | MS_REC, MS_PRIVATE,
						     MS_PRIVATE | MS_REC, MS_UNBINDABLE)}},
	{SYS_mount, {NO_SOURCE, PLACE, ZERO,
		     NUMBERS(MS_REMOUNT, MS_REMOUNT | MS_RDONLY, MS_REMOUNT | MS_BIND | MS_NOATIME,
			     MS_REMOUNT | MS_BIND | MS_RDONLY), TEXTS("", "size=1m")}},
	{SYS_umount2, {PLACE, NUMBERS(0, MNT_DETACH)}},
	{SYS_pivot_root, {PLACE, PLACE}},
	{SYS_chdir, {PLACE}, true},
	{SYS_pivot_root, {TEXTS("."), TEXTS(".", "d")}},
	{SYS_chroot, {PLACE}},
	{SYS_chdir, {PLACE}},
	{SYS_chdir, {TEXTS("..", "/tmp")}},
	{SYS_fchdir, {DESCRIPTOR}},
	{SYS_getcwd, {OUTPUT, SIZE}},
	{SYS_openat, {HERE, PLACE, NUMBERS(O_PATH, O_RDONLY)}},
	{SYS_renameat2, {HERE, PLACE, HERE, PLACE}},
	{SYS_unlinkat, {HERE, PLACE, NUMBERS(AT_REMOVEDIR, 0)}},
	{SYS_openat, {HERE, TEXTS("/proc/self/mountinfo", "/proc/2/mounts", "/proc/3/mountinfo")},
	 true},
	{SYS_read, {RESULT, OUTPUT, NUMBERS(4096)}, true},
	{SYS_close, {RESULT}});
/* clang-format on */
