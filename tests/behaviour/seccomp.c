/* Filters that a program puts on its own calls. */
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "helpers.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define INSTALL(flags, ...)                                                                        \
	install(flags, (struct sock_filter[]){__VA_ARGS__},                                        \
		sizeof((struct sock_filter[]){__VA_ARGS__}) / sizeof(struct sock_filter))

static long install(unsigned flags, struct sock_filter *program, unsigned short length)
{
	CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
		       &(struct sock_fprog){length, program});
}

static long filter_getppid(unsigned flags, unsigned verdict)
{
	return INSTALL(flags, LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
		       RETURN(verdict), RETURN(SECCOMP_RET_ALLOW));
}

HELPER(getppid_errno)
{
	return syscall(SYS_getppid) < 0 ? errno : 0;
}

TEST(a_filter_lasts_through_fork_and_exec)
{
	CHECK_EQ(filter_getppid(0, SECCOMP_RET_ERRNO | EDOM), 0);
	CHECK_EQ(prctl(PR_GET_SECCOMP), SECCOMP_MODE_FILTER);
	CHECK_FAILS(syscall(SYS_getppid), EDOM);
	CHECK_EXITS(IN_CHILD(exec_helper("getppid_errno", NULL)), EDOM);
	CHECK_FAILS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT), EINVAL);
}

static int filters_in_status(void)
{
	const char *line = strstr(read_file("/proc/self/status"), "Seccomp_filters:");

	CHECK(line);
	return atoi(strchr(line, '\t'));
}

TEST(the_status_file_counts_the_filters)
{
	int inherited = filters_in_status();

	CHECK_EQ(filter_getppid(0, SECCOMP_RET_ALLOW), 0);
	CHECK_EQ(filter_getppid(0, SECCOMP_RET_ALLOW), 0);
	CHECK_EQ(filters_in_status(), inherited + 2);
}

TEST(the_harshest_verdict_wins_and_then_the_newest)
{
	CHECK_EQ(filter_getppid(0, SECCOMP_RET_TRACE), 0);
	CHECK_FAILS(syscall(SYS_getppid), ENOSYS);
	CHECK_EQ(filter_getppid(0, SECCOMP_RET_ERRNO | EDOM), 0);
	CHECK_EQ(filter_getppid(0, SECCOMP_RET_ERRNO | ERANGE), 0);
	CHECK_EQ(filter_getppid(0, SECCOMP_RET_ALLOW), 0);
	CHECK_FAILS(syscall(SYS_getppid), ERANGE);
	pid_t child = IN_CHILD({
		CHECK_EQ(filter_getppid(0, SECCOMP_RET_KILL_PROCESS), 0);
		syscall(SYS_getppid);
	});
	CHECK_KILLED(child, SIGSYS);
}

TEST(a_filter_computes_with_the_arguments)
{
	CHECK_EQ(INSTALL(0, LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 1, 0),
			 RETURN(SECCOMP_RET_ALLOW), LOAD(args[0]), BPF_STMT(BPF_ST, 3),
			 LOAD(args[5]), BPF_STMT(BPF_LDX | BPF_MEM, 3),
			 BPF_STMT(BPF_ALU | BPF_MUL | BPF_X, 0),
			 BPF_STMT(BPF_ALU | BPF_OR | BPF_K, SECCOMP_RET_ERRNO),
			 BPF_STMT(BPF_RET | BPF_A, 0)),
		 0);
	CHECK_FAILS(syscall(SYS_getppid, 6, 0, 0, 0, 0, 7), 42);
}

TEST(allowing_a_call_once_says_nothing_of_other_arguments_or_later_filters)
{
	CHECK_EQ(INSTALL(0, LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getuid, 0, 3),
			 LOAD(args[0]), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 7, 0, 1),
			 RETURN(SECCOMP_RET_ERRNO | EDOM), RETURN(SECCOMP_RET_ALLOW)),
		 0);
	CHECK_OK(syscall(SYS_getppid));
	CHECK_EQ(filter_getppid(0, SECCOMP_RET_ERRNO | ERANGE), 0);
	CHECK_FAILS(syscall(SYS_getppid), ERANGE);
	CHECK_OK(syscall(SYS_getuid, 6));
	CHECK_FAILS(syscall(SYS_getuid, 7), EDOM);
}

TEST(a_program_that_could_go_astray_is_refused)
{
	CHECK_FAILS(install(0, NULL, 0), EINVAL);
	CHECK_FAILS(install(0, bad_address, 1), EFAULT);
	CHECK_FAILS(INSTALL(0, LOAD(nr)), EINVAL);
	CHECK_FAILS(INSTALL(0, BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 64), RETURN(0)), EINVAL);
	CHECK_FAILS(INSTALL(0, BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0), RETURN(0)), EINVAL);
	CHECK_FAILS(INSTALL(0, BPF_STMT(BPF_JMP | BPF_JA, 1), RETURN(0)), EINVAL);
	CHECK_FAILS(INSTALL(0, BPF_STMT(BPF_LD | BPF_MEM, 0), RETURN(0)), EINVAL);
	CHECK_FAILS(INSTALL(0, BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 0), RETURN(0)), EINVAL);
	CHECK_FAILS(INSTALL(1U << 20, RETURN(SECCOMP_RET_ALLOW)), EINVAL);
	CHECK_OK(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(unsigned){SECCOMP_RET_TRAP}));
	CHECK_FAILS(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(unsigned){1}), EOPNOTSUPP);
}

TEST(an_ordinary_user_must_first_renounce_new_privileges)
{
	struct sock_filter allow = RETURN(SECCOMP_RET_ALLOW);

	if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0))
		SKIP("they are renounced already");
	become_ordinary_user();
	CHECK_FAILS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}),
		    EACCES);
}

static void answer_trapped_call(int signal, siginfo_t *info, void *context)
{
	CHECK(info->si_code == 1 && info->si_errno == 7);
	CHECK(info->si_syscall == SYS_getppid && info->si_arch == AUDIT_ARCH_X86_64);
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = 1234;
}

TEST(a_handler_can_answer_a_trapped_call)
{
	struct sigaction action = {.sa_sigaction = answer_trapped_call, .sa_flags = SA_SIGINFO};

	CHECK_OK(sigaction(SIGSYS, &action, NULL));
	CHECK_EQ(filter_getppid(0, SECCOMP_RET_TRAP | 7), 0);
	CHECK_EQ(syscall(SYS_getppid), 1234);
	signal(SIGSYS, SIG_IGN);
	CHECK_KILLED(IN_CHILD(syscall(SYS_getppid)), SIGSYS);
}

static pthread_barrier_t filter_installed;

static void *call_getppid(void *survived)
{
	pthread_barrier_wait(&filter_installed);
	syscall(SYS_getppid);
	*(bool *)survived = true;
	return NULL;
}

TEST(a_synchronised_filter_reaches_other_threads_and_kills_only_them)
{
	bool survived = false;
	pthread_t thread;

	pthread_barrier_init(&filter_installed, NULL, 2);
	CHECK_EQ(pthread_create(&thread, NULL, call_getppid, &survived), 0);
	CHECK_EQ(filter_getppid(SECCOMP_FILTER_FLAG_TSYNC, SECCOMP_RET_KILL_THREAD), 0);
	pthread_barrier_wait(&filter_installed);
	CHECK_EQ(pthread_join(thread, NULL), 0);
	CHECK(!survived);
}

static void call_strictly(long number)
{
	CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
	syscall(number, STDIN_FILENO, "", 0);
	syscall(SYS_exit, 3);
}

TEST(strict_mode_allows_only_reading_writing_and_exit)
{
	if (prctl(PR_GET_SECCOMP))
		SKIP("a filter is in force already");
	CHECK_EXITS(IN_CHILD(call_strictly(SYS_read)), 3);
	CHECK_KILLED(IN_CHILD(call_strictly(SYS_getpid)), SIGKILL);
}
