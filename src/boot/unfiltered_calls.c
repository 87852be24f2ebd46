#include "boot/unfiltered_calls.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/syscalls/numbers.h"
#include "base/macros.h"

/* No such call gives this by itself. */
#define CAUGHT EDOM

static bool filter_catches(int number)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | CAUGHT),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {ARRAY_SIZE(rules), rules};

	/* The call may raise SIGILL, which must leave no core file. */
	return prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0 && syscall(number) < 0 &&
	       errno == CAUGHT;
}

static bool filter_catches_in_child(int number)
{
	int status = -1;
	/* With no signal at its end, it can be waited for even if the caller ignores SIGCHLD. */
	pid_t child = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);

	if (child == 0)
		_exit(!filter_catches(number));
	return child > 0 && waitpid(child, &status, __WALL) == child && status == 0;
}

bool call_passes_host_filters(int number)
{
	static const int doubtful[] = {UNFILTERED_CALLS};

	for (size_t i = 0; i < ARRAY_SIZE(doubtful); i++) {
		if (doubtful[i] == number)
			return !filter_catches_in_child(number);
	}
	return false;
}
