/* Making and entering namespaces, ids within them, and Landlock. */
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "support/phrases.h"
#include "vfs/landlock/landlock.h"

#define ALL_BUT_USER                                                                               \
	(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP)
#define NAMESPACE_FILE                                                                             \
	TEXTS("/proc/self/ns/user", "/proc/self/ns/mnt", "/proc/self/ns/pid", "/proc/2/ns/mnt",    \
	      "/proc/3/ns/user", "/proc/3/ns/mnt", "/proc/3/ns/pid", "/proc/3/ns/net",             \
	      "/proc/self/ns/pid_for_children", "/proc/3/ns/ipc", "/proc/3/ns/uts")
#define ID NUMBERS(0, 1000, 7, -1)
#define ID_MAP TEXTS("0 0 1", "0 1000 1", "1000 1000 1", "0 0 8\n1000 1000 8\n")

struct __attribute__((packed)) path_rule {
	uint64_t allowed;
	int32_t fd;
};

struct port_rule {
	uint64_t allowed, port;
};

/* clang-format off */
VOCABULARY(about_namespaces,
	{SYS_unshare, {NUMBERS(CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWUSER | CLONE_NEWNS, CLONE_NEWPID,
			       ALL_BUT_USER, CLONE_FILES | CLONE_FS, CLONE_SYSVSEM)}},
	{SYS_unshare, {NUMBERS(CLONE_NEWUSER | CLONE_NEWNS, CLONE_NEWUSER | ALL_BUT_USER)}, true},
	{SYS_openat, {HERE, TEXTS("/proc/self/setgroups"), NUMBERS(O_WRONLY)}, true},
	{SYS_write, {NUMBERS(3, 4), TEXTS("deny", "allow"), LENGTH}},
	{SYS_openat, {HERE, TEXTS("/proc/self/uid_map", "/proc/self/gid_map", "/proc/3/uid_map",
				  "/proc/3/gid_map"), NUMBERS(O_RDWR)}, true},
	{SYS_write, {RESULT, ID_MAP, LENGTH}, true},
	{SYS_pread64, {RESULT, OUTPUT, SIZE}, true},
	{SYS_close, {RESULT}},
	{SYS_clone, {NUMBERS(SIGCHLD, SIGCHLD | CLONE_NEWNS, SIGCHLD | CLONE_NEWPID,
			     SIGCHLD | CLONE_NEWUSER | CLONE_NEWNS, SIGCHLD | CLONE_FS,
			     SIGCHLD | CLONE_NEWUSER | ALL_BUT_USER)}},
	{SYS_kill, {NUMBERS(3, 4, 5, -1), NUMBERS(SIGKILL)}, true},
	{SYS_wait4, {NUMBERS(-1), OUTPUT, NUMBERS(WNOHANG)}},
	{SYS_openat, {HERE, NAMESPACE_FILE}},
	{SYS_openat, {HERE, NAMESPACE_FILE}, true},
	{SYS_setns, {RESULT}},
	{SYS_setns, {DESCRIPTOR, NUMBERS(0, CLONE_NEWNS)}},
	{SYS_pidfd_open, {PROCESS}, true},
	{SYS_setns, {RESULT, NUMBERS(CLONE_NEWUSER, CLONE_NEWNS, CLONE_NEWUSER | ALL_BUT_USER)}},
	{SYS_ioctl, {DESCRIPTOR, NUMBERS(NS_GET_USERNS, NS_GET_PARENT, NS_GET_NSTYPE,
					 NS_GET_OWNER_UID), OUTPUT}},
	{SYS_setresuid, {ID, ID, ID}},
	{SYS_setresgid, {ID, ID, ID}},
	{SYS_sethostname, {TEXTS("name"), LENGTH}},
	{SYS_execve, {TEXTS("/program", "f", "l")}},
	{SYS_prctl, {NUMBERS(PR_SET_NO_NEW_PRIVS), NUMBERS(1)}, true},
	{SYS_landlock_restrict_self, {DESCRIPTOR}},
	{SYS_landlock_create_ruleset,
	 {OBJECTS(struct landlock_handled, {ALL_FILE_RIGHTS}, {RIGHT_WRITE_FILE | RIGHT_REFER},
		  {0, ALL_PORT_RIGHTS, ALL_SCOPES}), LENGTH}, true},
	{SYS_landlock_add_rule,
	 {RESULT, NUMBERS(1), OBJECTS(struct path_rule, {ALL_FILE_RIGHTS, 3}, {RIGHT_WRITE_FILE, 3},
				      {RIGHT_WRITE_FILE | RIGHT_REFER, 4})}, true},
	{SYS_landlock_add_rule,
	 {RESULT, NUMBERS(2), OBJECTS(struct port_rule, {RIGHT_BIND_TCP, 7000})}});
/* clang-format on */
