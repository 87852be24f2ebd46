/* fork, vfork, clone, exit and wait. */
#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <xmmintrin.h>

#include "helpers.h"

static pid_t raw_clone(unsigned long flags)
{
	return (pid_t)syscall(SYS_clone, flags, 0, 0, 0, 0);
}

static pid_t clone3(struct clone_args *arguments, size_t size)
{
	return (pid_t)syscall(SYS_clone3, arguments, size);
}

static pid_t start_sleeper(void)
{
	return IN_CHILD({
		for (;;)
			pause();
	});
}

TEST(a_child_knows_its_parent_and_reports_eight_bits_of_status)
{
	pid_t parent = getpid();
	pid_t child = (pid_t)CHECK_OK(syscall(SYS_fork));

	if (child == 0)
		_exit(getppid() == parent && getpid() == gettid() ? 0x1234 : 1);
	CHECK_EXITS(child, 0x34);
	CHECK_FAILS(waitpid(child, NULL, 0), ECHILD);
}

TEST(a_child_inherits_the_rounding_mode)
{
	_MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
	CHECK_EXITS(IN_CHILD({ CHECK_EQ(_MM_GET_ROUNDING_MODE(), _MM_ROUND_UP); }), 0);
}

TEST(a_vfork_child_shares_memory_and_holds_its_parent)
{
	static volatile int written;
	pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)

	if (child == 0) {
		// NOLINTBEGIN(clang-analyzer-unix.Vfork)
		usleep(20000);
		_MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
		written = getpid();
		// NOLINTEND(clang-analyzer-unix.Vfork)
		_exit(3);
	}
	CHECK_EQ(written, child);
	CHECK_EQ(_MM_GET_ROUNDING_MODE(), _MM_ROUND_NEAREST);
	CHECK_EXITS(child, 3);
}

static int announce_then_report(void *argument)
{
	const int *ends = argument;
	pid_t parent = getppid();

	CHECK_EQ(write(ends[1], "1", 1), 1);
	while (getppid() == parent)
		usleep(1000);
	CHECK_EQ(write(ends[1], "2", 1), 1);
	return 0;
}

static char clone_stack[1 << 16];

static pid_t clone_running(int (*function)(void *), int flags, void *argument)
{
	return CHECK_OK(clone(function, clone_stack + sizeof(clone_stack), flags, argument));
}

TEST(a_vfork_child_survives_the_death_of_its_parent)
{
	int ends[2];
	char byte;

	CHECK_OK(pipe(ends));
	pid_t middle =
		IN_CHILD({ clone_running(announce_then_report, CLONE_VM | CLONE_VFORK, ends); });
	CHECK_EQ(read(ends[0], &byte, 1), 1);
	CHECK_OK(kill(middle, SIGKILL));
	CHECK_KILLED(middle, SIGKILL);
	CHECK_EQ(read(ends[0], &byte, 1), 1);
	CHECK_EQ(byte, '2');
}

static int kill_parent(void *argument)
{
	pid_t parent = getppid();

	CHECK_OK(kill(parent, SIGKILL));
	while (getppid() == parent)
		usleep(1000);
	CHECK_EQ(write(*(int *)argument, "1", 1), 1);
	return 0;
}

static int vfork_a_killer(void *argument)
{
	static char stack[sizeof(clone_stack)];

	return CHECK_OK(
		clone(kill_parent, stack + sizeof(stack), CLONE_VM | CLONE_VFORK, argument));
}

TEST(a_vfork_returns_when_its_child_dies_in_a_vfork_of_its_own)
{
	int ends[2];
	char byte;

	CHECK_OK(pipe(ends));
	pid_t middle = clone_running(vfork_a_killer, CLONE_VM | CLONE_VFORK | SIGCHLD, &ends[1]);
	CHECK_KILLED(middle, SIGKILL);
	CHECK_EQ(read(ends[0], &byte, 1), 1);
}

static int spin_in_shared_memory(void *argument)
{
	for (volatile int *counter = argument; *counter >= 0;)
		*counter = 1;
	return 0;
}

TEST(killing_a_process_spares_another_that_shares_its_memory)
{
	static volatile int counter;
	pid_t child = clone_running(spin_in_shared_memory, CLONE_VM | SIGCHLD, (int *)&counter);

	while (!counter)
		sched_yield();
	CHECK_OK(kill(child, SIGKILL));
	CHECK_KILLED(child, SIGKILL);
	counter = 0;
	sleep_ms(10);
	CHECK_EQ(counter, 0);
}

TEST(clone_shares_descriptors_and_the_directory_only_when_asked)
{
	int fd = CHECK_OK(open(".", O_RDONLY));

	for (int share = 0; share <= 1; share++) {
		pid_t child = CHECK_OK(raw_clone(SIGCHLD | (share ? CLONE_FILES | CLONE_FS : 0)));

		if (child == 0) {
			umask(077);
			_exit(close(fd));
		}
		CHECK_EXITS(child, 0);
		CHECK_EQ(fcntl(fd, F_GETFD), share ? -1 : 0);
		CHECK_EQ(umask(022), share ? 077 : 022);
	}
}

TEST(unshare_ends_the_sharing)
{
	int fd = CHECK_OK(open(".", O_RDONLY));
	pid_t child = CHECK_OK(raw_clone(SIGCHLD | CLONE_FILES | CLONE_FS));

	if (child == 0) {
		CHECK_OK(unshare(CLONE_FILES | CLONE_FS | CLONE_SYSVSEM));
		umask(077);
		_exit(close(fd));
	}
	CHECK_EXITS(child, 0);
	CHECK_OK(fcntl(fd, F_GETFD));
	CHECK_EQ(umask(022), 022);
	CHECK_FAILS(unshare(CLONE_PTRACE), EINVAL);
}

TEST(clone_refuses_flags_that_contradict_each_other)
{
	CHECK_FAILS(raw_clone(CLONE_THREAD | CLONE_VM), EINVAL);
	CHECK_FAILS(raw_clone(CLONE_SIGHAND), EINVAL);
	CHECK_FAILS(raw_clone(CLONE_PIDFD | CLONE_PARENT_SETTID), EINVAL);
}

TEST(clone3_writes_ids_and_gives_a_pidfd)
{
	static pid_t in_parent, in_child;
	static int pidfd = -1;
	struct clone_args arguments = {
		.flags = CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_PIDFD,
		.pidfd = (uintptr_t)&pidfd,
		.parent_tid = (uintptr_t)&in_parent,
		.child_tid = (uintptr_t)&in_child,
		.exit_signal = SIGCHLD,
	};
	siginfo_t info;
	pid_t child = CHECK_OK(clone3(&arguments, sizeof(arguments)));

	if (child == 0)
		_exit(in_child == getpid() && in_parent == 0 ? 7 : 1);
	CHECK(in_parent == child && in_child == 0);
	CHECK_OK(waitid(P_PIDFD, pidfd, &info, WEXITED));
	CHECK(info.si_pid == child && info.si_code == CLD_EXITED && info.si_status == 7);
	CHECK_FAILS(clone3(&arguments, 8), EINVAL);
	CHECK_FAILS(clone3(&arguments, 1 << 20), E2BIG);
	CHECK_FAILS(clone3(bad_address, sizeof(arguments)), EFAULT);
}

TEST(clone_parent_makes_a_sibling)
{
	pid_t top = getpid();
	pid_t middle = IN_CHILD({
		if (CHECK_OK(raw_clone(CLONE_PARENT | SIGCHLD)) == 0)
			_exit(getppid() == top ? 5 : 1);
		CHECK_FAILS(wait(NULL), ECHILD);
	});

	CHECK_EXITS(middle, 0);
	CHECK_EXITS(-1, 5);
}

TEST(a_child_without_sigchld_is_waited_for_only_as_a_clone)
{
	pid_t child = CHECK_OK(raw_clone(0));

	if (child == 0)
		_exit(0);
	CHECK_FAILS(waitpid(child, NULL, 0), ECHILD);
	CHECK_EQ(waitpid(child, NULL, __WCLONE), child);
}

TEST(wait_selects_by_group_and_can_look_without_reaping)
{
	pid_t stayer = start_sleeper();
	pid_t leaver = start_sleeper();
	siginfo_t info = {.si_pid = 1};

	CHECK_OK(setpgid(leaver, leaver));
	CHECK_EQ(waitpid(-1, NULL, WNOHANG), 0);
	CHECK_OK(waitid(P_ALL, 0, &info, WEXITED | WNOHANG));
	CHECK_EQ(info.si_pid, 0);
	CHECK_OK(kill(leaver, SIGTERM));
	CHECK_OK(waitid(P_PGID, leaver, &info, WEXITED | WNOWAIT));
	CHECK(info.si_pid == leaver && info.si_code == CLD_KILLED && info.si_status == SIGTERM);
	CHECK_EQ(waitpid(0, NULL, WNOHANG), 0);
	CHECK_EQ(waitpid(-leaver, NULL, 0), leaver);
	CHECK_OK(kill(stayer, SIGKILL));
	CHECK_EQ(waitpid(0, NULL, 0), stayer);
	CHECK_FAILS(waitpid(-1, NULL, WNOWAIT), EINVAL);
	CHECK_FAILS(waitid(P_ALL, 0, &info, WNOHANG), EINVAL);
}

TEST(wait_reports_the_cpu_time_of_a_child)
{
	struct rusage usage;
	pid_t child = IN_CHILD({
		while (clock() < CLOCKS_PER_SEC / 20)
			;
	});

	CHECK_EQ(wait4(child, NULL, 0, &usage), child);
	CHECK(usage.ru_utime.tv_sec || usage.ru_utime.tv_usec + usage.ru_stime.tv_usec >= 45000);
}

TEST(orphans_go_to_the_nearest_subreaper_and_get_their_death_signal)
{
	int ends[2];
	char byte;

	CHECK_OK(pipe(ends));
	CHECK_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	pid_t middle = IN_CHILD({
		if (CHECK_OK(fork()) == 0) {
			CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGUSR1));
			CHECK_EQ(write(ends[1], "", 1), 1);
			pause();
		}
		CHECK_EQ(read(ends[0], &byte, 1), 1);
	});
	CHECK_EXITS(middle, 0);
	CHECK_KILLED(-1, SIGUSR1);
}

TEST(the_limit_on_processes_stops_a_fork)
{
	become_ordinary_user();
	CHECK_OK(setrlimit(RLIMIT_NPROC, &(struct rlimit){1, 1}));
	CHECK_FAILS(fork(), EAGAIN);
}

TEST(a_hundred_children_can_sleep_at_once)
{
	enum {
		COUNT = 100
	};
	int ends[2];
	char byte;

	CHECK_OK(pipe(ends));
	for (int i = 0; i < COUNT; i++)
		IN_CHILD({ CHECK_EQ(close(ends[1]) + read(ends[0], &byte, 1), 0); });
	CHECK_OK(close(ends[1]));
	for (int i = 0; i < COUNT; i++)
		CHECK_EXITS(-1, 0);
	CHECK_FAILS(wait(NULL), ECHILD);
}
