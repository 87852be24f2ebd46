/* Resource limits and usage. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/times.h>
#include <time.h>

#include "helpers.h"

static void use_cpu(long milliseconds)
{
	while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

static long used_ms(int who)
{
	struct rusage usage;

	CHECK_OK(getrusage(who, &usage));
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
}

TEST(a_hard_limit_only_goes_down)
{
	struct rlimit limit;

	become_ordinary_user();
	CHECK_OK(syscall(SYS_setrlimit, RLIMIT_NOFILE, &(struct rlimit){10, 20}));
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 20}));
	CHECK_FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 21}), EPERM);
	CHECK_FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 19}), EINVAL);
	CHECK_OK(syscall(SYS_getrlimit, RLIMIT_NOFILE, &limit));
	CHECK(limit.rlim_cur == 20 && limit.rlim_max == 20);
}

TEST(limits_check_their_arguments)
{
	struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

	CHECK_FAILS(setrlimit(RLIMIT_NOFILE, &limit), EPERM);
	CHECK_FAILS(syscall(SYS_getrlimit, RLIM_NLIMITS, &limit), EINVAL);
	CHECK_FAILS(syscall(SYS_getrlimit, RLIMIT_AS, bad_address), EFAULT);
	CHECK_FAILS(syscall(SYS_setrlimit, RLIMIT_AS, NULL), EFAULT);
	CHECK_FAILS(prlimit(0, -1, NULL, &limit), EINVAL);
	CHECK_FAILS(prlimit(0x3ffffff0, RLIMIT_AS, NULL, &limit), ESRCH);
}

TEST(prlimit_exchanges_the_limit_of_a_process_of_the_same_user)
{
	struct rlimit old;

	CHECK_OK(setrlimit(RLIMIT_LOCKS, &(struct rlimit){5, 6}));
	pid_t child = IN_CHILD(pause());
	CHECK_OK(prlimit(child, RLIMIT_LOCKS, &(struct rlimit){3, 4}, &old));
	CHECK(old.rlim_cur == 5 && old.rlim_max == 6);
	CHECK_OK(prlimit(child, RLIMIT_LOCKS, NULL, &old));
	CHECK_EQ(old.rlim_cur, 3);
	CHECK_OK(kill(child, SIGKILL));
	if (getuid() == 0) {
		become_ordinary_user();
		CHECK_FAILS(prlimit(getppid(), RLIMIT_LOCKS, NULL, &old), EPERM);
	}
}

TEST(cpu_time_is_counted_for_self_and_for_children_once_waited_for)
{
	struct tms spent;
	clock_t start = times(NULL);
	pid_t child = IN_CHILD(use_cpu(60));

	use_cpu(60);
	CHECK(used_ms(RUSAGE_SELF) >= 40 && used_ms(RUSAGE_THREAD) >= 40);
	CHECK_EQ(used_ms(RUSAGE_CHILDREN), 0);
	CHECK_EXITS(child, 0);
	CHECK(used_ms(RUSAGE_CHILDREN) >= 40);
	CHECK(times(&spent) - start >= 4);
	CHECK(spent.tms_utime + spent.tms_stime >= 4 && spent.tms_cutime + spent.tms_cstime >= 4);
}

TEST(usage_checks_its_arguments)
{
	struct rusage usage;

	CHECK_FAILS(getrusage(-2, &usage), EINVAL);
	CHECK_FAILS(getrusage(RUSAGE_SELF, bad_address), EFAULT);
	CHECK_FAILS(syscall(SYS_times, bad_address), EFAULT);
}
