/* Running programs and scripts, with privileges or without, and dumping core. */
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "support/phrases.h"

#define PROGRAM TEXTS("/static", "/dynamic", "/script", "/program", "/dev/null", "/tmp")
#define SCRIPT                                                                                     \
	TEXTS("#!/static\n", "#! /dynamic an argument \t\n", "#!/script", "#!\n", "#!/none\r\n",   \
	      "text", "\177ELF")
#define ID NUMBERS(0, 1000, 7, -1)

/* clang-format off */
#define WORDS(index, second) {{lists[index].text, second}, "a word"}

static const struct {
	const char *words[3];
	char text[8];
} lists[] = {WORDS(0, NULL), WORDS(1, lists[1].text), WORDS(2, (char *)1)};

VOCABULARY(about_programs,
	{SYS_execve, {PROGRAM, OBJECTS_IN(lists), OBJECTS_IN(lists)}},
	{SYS_execve, {PROGRAM}},
	{SYS_openat, {HERE, TEXTS("/script"), NUMBERS(O_WRONLY | O_CREAT | O_TRUNC), NUMBERS(0755)},
	 true},
	{SYS_write, {RESULT, SCRIPT, LENGTH}, true},
	{SYS_close, {RESULT}, true},
	{SYS_execve, {TEXTS("/script"), OBJECTS_IN(lists)}},
	{SYS_openat, {HERE, PROGRAM, NUMBERS(O_PATH, O_RDONLY | O_CLOEXEC)}, true},
	{SYS_execveat, {RESULT, TEXTS(""), ZERO, ZERO, NUMBERS(AT_EMPTY_PATH)}},
	/* One byte of a program's headers is spoilt. */
	{SYS_openat, {HERE, TEXTS("/static", "/dynamic", "/loader"), NUMBERS(O_WRONLY)}, true},
	{SYS_pwrite64, {RESULT, OBJECTS(uint8_t, 0, 1, 2, 7, 0x10, 0xff), LENGTH, BELOW(255)}, true},
	{SYS_close, {RESULT}, true},
	{SYS_execve, {TEXTS("/static", "/dynamic")}},
	{SYS_setxattr, {PROGRAM, TEXTS("security.capability"),
			OBJECTS(struct vfs_ns_cap_data, {VFS_CAP_REVISION_2 | 1, {{8, 2}}},
				{VFS_CAP_REVISION_3, {{8}}, 1000}), NUMBERS(20, 24)}},
	{SYS_fchownat, {HERE, PROGRAM, ID, ID}, true},
	{SYS_fchmodat, {HERE, PROGRAM, NUMBERS(06755, 02755, 0711)}},
	{SYS_setresuid, {ID, ID, ID}},
	{SYS_personality, {NUMBERS(0, 0x40000, 0x400000, 0x200000, -1)}},
	{SYS_prlimit64, {ZERO, NUMBERS(RLIMIT_STACK, RLIMIT_DATA, RLIMIT_MEMLOCK),
			 OBJECTS(struct rlimit, {65536, RLIM_INFINITY}, {RLIM_INFINITY, RLIM_INFINITY})}},
	{SYS_openat, {HERE, TEXTS("/proc/sys/kernel/core_pattern"), NUMBERS(O_WRONLY)}, true},
	{SYS_write, {RESULT, TEXTS("%p%P%i%I%u%g%d%s%t%c%h%e%E%f%%%z%", "d/%e", "|f", "l", "/none/c"),
		     LENGTH}, true},
	{SYS_prctl, {NUMBERS(PR_SET_NAME), TEXTS("..", "a/b", "")}},
	{SYS_clone, {NUMBERS(SIGCHLD)}, true},
	{SYS_prlimit64, {RESULT, NUMBERS(RLIMIT_CORE),
			 OBJECTS(struct rlimit, {20000, 20000}, {1, 1})}, true},
	{SYS_kill, {RESULT, NUMBERS(SIGABRT)}});
/* clang-format on */
