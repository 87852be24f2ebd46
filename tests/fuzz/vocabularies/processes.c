/* Processes and threads, their signals, and tracing them. */
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "platform/shortcuts.h"
#include "support/phrases.h"

#define THREAD (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)
#define OTHER NUMBERS(3, 4, 5)
#define SIGNAL NUMBERS(SIGUSR1, SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGIO, 40, SIGKILL)
#define SIGNALS OBJECTS(uint64_t, 0, UINT64_MAX, 1 << (SIGUSR1 - 1))
#define ID NUMBERS(0, 1000, 7, -1)
#define HAS_RESTORER 0x04000000
#define ALL_TRACE_OPTIONS 0xff

/* clang-format off */
/* A filter of getppid(2), which no other phrase calls. */
#define FILTER(index, action)                                                                      \
	{{4, (struct sock_filter *)filters[index].steps},                                          \
	 {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 0, 1),   \
	  BPF_STMT(BPF_RET, action), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)}}

static const struct {
	struct sock_fprog program;
	struct sock_filter steps[4];
} filters[] = {
	FILTER(0, SECCOMP_RET_ERRNO | 1), FILTER(1, SECCOMP_RET_TRAP), FILTER(2, SECCOMP_RET_TRACE),
	FILTER(3, SECCOMP_RET_KILL_THREAD),
};

VOCABULARY(about_processes,
	{SYS_clone, {NUMBERS(SIGCHLD, THREAD, SIGCHLD | CLONE_FILES, SIGCHLD | CLONE_VM | CLONE_VFORK,
			     THREAD | CLONE_CHILD_CLEARTID, SIGCHLD | CLONE_PIDFD, CLONE_PARENT, 0),
		     ZERO, OUTPUT, OUTPUT}},
	{SYS_clone, {NUMBERS(SIGCHLD, THREAD)}},
	{SYS_clone, {NUMBERS(SIGCHLD)}, true},
	{SYS_ptrace, {NUMBERS(PTRACE_ATTACH, PTRACE_SEIZE), RESULT}, true},
	{SYS_ptrace, {NUMBERS(PTRACE_INTERRUPT), RESULT}, true},
	{SYS_wait4, {RESULT, OUTPUT, NUMBERS(__WALL)}},
	{SYS_ptrace, {NUMBERS(PTRACE_CONT, PTRACE_SYSCALL, PTRACE_SINGLESTEP, PTRACE_DETACH,
			      PTRACE_LISTEN, PTRACE_INTERRUPT, PTRACE_KILL, PTRACE_TRACEME), OTHER,
		      ZERO, NUMBERS(0, SIGUSR1)}},
	{SYS_ptrace, {NUMBERS(PTRACE_SETOPTIONS), OTHER, ZERO, NUMBERS(ALL_TRACE_OPTIONS, 1)}},
	{SYS_ptrace, {NUMBERS(PTRACE_PEEKDATA, PTRACE_POKEDATA, PTRACE_PEEKUSER, PTRACE_POKEUSER,
			      PTRACE_GETREGS, PTRACE_GETFPREGS, PTRACE_SETFPREGS, PTRACE_GETSIGINFO,
			      PTRACE_SETSIGINFO, PTRACE_GETEVENTMSG, PTRACE_GETSIGMASK,
			      PTRACE_SETSIGMASK, PTRACE_GET_SYSCALL_INFO, PTRACE_PEEKSIGINFO), OTHER,
		      NUMBERS(8, 120, 848, 904, 0x200000), OUTPUT}},
	{SYS_ptrace, {NUMBERS(PTRACE_GETREGSET, PTRACE_SETREGSET), OTHER, NUMBERS(1, 2, 0x202),
		      OBJECTS(struct iovec, {(void *)0x10000000, 4096}, {(void *)0x10000000, 16})}},
	{SYS_execve, {TEXTS("/program", "f", "/proc/self/exe")}},
	{SYS_exit, {NUMBERS(0, 1)}},
	{SYS_wait4, {NUMBERS(-1, 3, 0), OUTPUT, NUMBERS(WNOHANG | __WALL, WUNTRACED | WCONTINUED),
		     OUTPUT}},
	{SYS_waitid, {NUMBERS(P_ALL, P_PID, P_PGID, P_PIDFD), OTHER, OUTPUT,
		      NUMBERS(WEXITED | WNOHANG, WSTOPPED | WNOWAIT | WNOHANG)}},
	{SYS_kill, {OTHER, SIGNAL}},
	{SYS_tkill, {PROCESS, NUMBERS(SIGUSR1, SIGCHLD, SIGCONT, 40)}},
	{SYS_rt_sigqueueinfo, {OTHER, SIGNAL, OBJECTS(siginfo_t, {.si_code = SI_QUEUE})}},
	{SYS_rt_sigaction, {SIGNAL, OBJECTS(struct copied_action, {0}, {1}, {0x1000, HAS_RESTORER},
					    {0x1000, HAS_RESTORER | SA_RESTART | SA_SIGINFO},
					    {0x1000, HAS_RESTORER | SA_ONSTACK | SA_RESETHAND},
					    {0, SA_NOCLDWAIT}), OUTPUT, NUMBERS(8)}},
	{SYS_rt_sigprocmask, {NUMBERS(SIG_BLOCK, SIG_SETMASK), SIGNALS, OUTPUT, NUMBERS(8)}},
	{SYS_rt_sigtimedwait, {SIGNALS, OUTPUT, OBJECTS(struct timespec, {0}, {1}), NUMBERS(8)}},
	{SYS_sigaltstack, {OBJECTS(stack_t, {(void *)0x200000, 0, 65536}, {0, SS_DISABLE}), OUTPUT}},
	{SYS_pidfd_open, {PROCESS}},
	{SYS_pidfd_getfd, {DESCRIPTOR, DESCRIPTOR}},
	{SYS_pidfd_send_signal, {DESCRIPTOR, NUMBERS(SIGUSR1, SIGCONT)}},
	{SYS_setpgid, {PROCESS, PROCESS}},
	{SYS_setsid},
	{SYS_setresuid, {ID, ID, ID}},
	{SYS_setfsuid, {ID}},
	{SYS_setgroups, {NUMBERS(0, 1, 2), OBJECTS(gid_t, 1000, 7, 0)}},
	{SYS_capset, {OBJECTS(struct __user_cap_header_struct, {_LINUX_CAPABILITY_VERSION_3}),
		      OBJECTS(struct __user_cap_data_struct, {0, ~0U}, {2, 2, 2})}},
	{SYS_prlimit64, {PROCESS, NUMBERS(RLIMIT_NOFILE, RLIMIT_FSIZE, RLIMIT_NPROC, RLIMIT_AS,
					  RLIMIT_CPU, RLIMIT_SIGPENDING),
			 OBJECTS(struct rlimit, {6, 6}, {1, 1000}, {5000, RLIM_INFINITY}), OUTPUT}},
	{SYS_prlimit64, {OTHER, NUMBERS(RLIMIT_CORE), OBJECTS(struct rlimit, {1 << 20, 1 << 20})},
	 true},
	{SYS_kill, {OTHER, NUMBERS(SIGABRT)}},
	{SYS_prctl, {NUMBERS(PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_KEEPCAPS, PR_CAPBSET_DROP,
			     PR_SET_CHILD_SUBREAPER, PR_SET_SECUREBITS, PR_SET_NO_NEW_PRIVS,
			     PR_CAP_AMBIENT), NUMBERS(1, 0, 2, 10), NUMBERS(0, 1)}},
	{SYS_seccomp, {NUMBERS(SECCOMP_SET_MODE_FILTER), NUMBERS(0, SECCOMP_FILTER_FLAG_TSYNC),
		       OBJECTS_IN(filters)}, true},
	{SYS_getppid},
	{SYS_kcmp, {PROCESS, PROCESS, NUMBERS(0, 1, 2, 3, 4), DESCRIPTOR, DESCRIPTOR}});
/* clang-format on */
