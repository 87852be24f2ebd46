/* Scheduling policies, niceness, I/O priority, affinity and memory barriers. */
#include <linux/ioprio.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "helpers.h"

#define NO_SUCH_PID 0x3ffffff0

struct attributes {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t deadline_parameters[3];
};

static void become_unprivileged(void)
{
	CHECK_OK(setrlimit(RLIMIT_NICE, &(struct rlimit){0, 0}));
	CHECK_OK(setrlimit(RLIMIT_RTPRIO, &(struct rlimit){0, 0}));
	become_ordinary_user();
}

TEST(an_ordinary_user_only_gets_nicer)
{
	become_unprivileged();
	CHECK_OK(setpriority(PRIO_PROCESS, 0, 100));
	CHECK_EQ(getpriority(PRIO_PROCESS, 0), 19);
	CHECK_EQ(syscall(SYS_getpriority, PRIO_PROCESS, getpid()), 1);
	CHECK_FAILS(setpriority(PRIO_PROCESS, 0, 18), EACCES);
	CHECK_FAILS(setpriority(99, 0, 19), EINVAL);
	CHECK_FAILS(getpriority(PRIO_PROCESS, NO_SUCH_PID), ESRCH);
	CHECK_FAILS(getpriority(PRIO_USER, NO_SUCH_PID), ESRCH);
	CHECK_EXITS(IN_CHILD(CHECK_EQ(getpriority(PRIO_PROCESS, 0), 19)), 0);
}

TEST(a_group_is_as_nice_as_its_least_nice_member)
{
	CHECK_OK(setpgid(0, 0));

	int own = getpriority(PRIO_PROCESS, 0);
	pid_t child = IN_CHILD(pause());
	CHECK_OK(setpriority(PRIO_PROCESS, child, 19));
	CHECK_EQ(getpriority(PRIO_PGRP, 0), own);
	CHECK_OK(setpriority(PRIO_PGRP, getpid(), 19));
	CHECK_EQ(getpriority(PRIO_PROCESS, 0), 19);
	CHECK_OK(kill(child, SIGKILL));
}

TEST(a_policy_is_checked_and_kept)
{
	struct sched_param none = {0}, some = {1};

	become_unprivileged();
	CHECK_FAILS(sched_setscheduler(0, SCHED_FIFO, &some), EPERM);
	CHECK_FAILS(sched_setscheduler(0, SCHED_FIFO, &none), EINVAL);
	CHECK_FAILS(sched_setscheduler(0, 99, &none), EINVAL);
	CHECK_FAILS(sched_setscheduler(NO_SUCH_PID, SCHED_OTHER, &none), ESRCH);
	CHECK_FAILS(sched_setscheduler(0, SCHED_OTHER, bad_address), EFAULT);
	CHECK_FAILS(sched_setparam(0, &some), EINVAL);
	CHECK_FAILS(sched_getparam(-1, &some), EINVAL);
	CHECK_OK(sched_setscheduler(0, SCHED_BATCH | SCHED_RESET_ON_FORK, &none));
	CHECK_OK(sched_setparam(0, &none));
	CHECK_EQ(sched_getscheduler(0), SCHED_BATCH | SCHED_RESET_ON_FORK);
	CHECK_FAILS(sched_setscheduler(0, SCHED_BATCH, &none), EPERM);
	CHECK_EXITS(IN_CHILD(CHECK_EQ(sched_getscheduler(0), SCHED_BATCH)), 0);
	CHECK_OK(sched_getparam(0, &some));
	CHECK_EQ(some.sched_priority, 0);
	CHECK_OK(sched_yield());
}

TEST(each_policy_has_its_range_of_priorities)
{
	struct timespec slice;

	CHECK_EQ(sched_get_priority_min(SCHED_RR), 1);
	CHECK_EQ(sched_get_priority_max(SCHED_FIFO), 99);
	CHECK_EQ(sched_get_priority_max(SCHED_OTHER), 0);
	CHECK_FAILS(sched_get_priority_min(99), EINVAL);
	CHECK_OK(sched_rr_get_interval(0, &slice));
	CHECK_EQ(slice.tv_sec, 0);
	CHECK_FAILS(sched_rr_get_interval(-1, &slice), EINVAL);
}

TEST(attributes_set_policy_and_niceness_together)
{
	struct attributes wanted = {.size = sizeof(wanted), .policy = SCHED_BATCH, .nice = 19}, got;

	CHECK_OK(syscall(SYS_sched_setattr, 0, &wanted, 0));
	CHECK_OK(syscall(SYS_sched_getattr, 0, &got, sizeof(got), 0));
	CHECK(got.size == sizeof(got) && got.policy == SCHED_BATCH && got.nice == 19);
	CHECK_FAILS(syscall(SYS_sched_getattr, 0, &got, 8, 0), EINVAL);
	CHECK_FAILS(syscall(SYS_sched_setattr, 0, &wanted, 1), EINVAL);
	wanted.size = 8;
	CHECK_FAILS(syscall(SYS_sched_setattr, 0, &wanted, 0), E2BIG);
	CHECK(wanted.size >= sizeof(wanted));
}

TEST(affinity_narrows_and_is_inherited)
{
	cpu_set_t all, one = {0}, got;
	unsigned cpu, node;
	int last = CPU_SETSIZE - 1;

	CHECK_OK(sched_getaffinity(0, sizeof(all), &all));
	while (!CPU_ISSET(last, &all))
		last--;
	CHECK_FAILS(sched_setaffinity(0, sizeof(one), &one), EINVAL);
	CPU_SET(last, &one);
	CHECK_OK(sched_setaffinity(0, sizeof(one), &one));
	CHECK_OK(syscall(SYS_getcpu, &cpu, &node, NULL));
	CHECK_EQ(cpu, last);
	pid_t child = IN_CHILD({
		CHECK_OK(sched_getaffinity(0, sizeof(got), &got));
		CHECK(CPU_EQUAL(&got, &one));
	});
	CHECK_EXITS(child, 0);
	CHECK_FAILS(sched_getaffinity(0, 0, &got), EINVAL);
	CHECK_FAILS(sched_getaffinity(NO_SUCH_PID, sizeof(got), &got), ESRCH);
	CHECK_FAILS(syscall(SYS_getcpu, bad_address, NULL, NULL), EFAULT);
}

TEST(io_priority_is_checked_and_kept)
{
	int low = IOPRIO_CLASS_BE << IOPRIO_CLASS_SHIFT | 7;

	become_unprivileged();
	CHECK_OK(syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, low));
	CHECK_EQ(syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0), low);
	CHECK_FAILS(syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0,
			    IOPRIO_CLASS_RT << IOPRIO_CLASS_SHIFT),
		    EPERM);
	CHECK_FAILS(syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, 1), EINVAL);
	CHECK_FAILS(syscall(SYS_ioprio_get, 0, 0), EINVAL);
	CHECK_FAILS(syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, NO_SUCH_PID), ESRCH);
}

static void *spin(void *stop)
{
	while (!*(volatile bool *)stop)
		continue;
	return NULL;
}

static void raise_barriers_around_a_new_thread(void)
{
	bool stop = false;
	pthread_t thread;

	CHECK_OK(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0));
	CHECK_EQ(pthread_create(&thread, NULL, spin, &stop), 0);
	for (int i = 0; i < 3; i++)
		CHECK_OK(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0));
	stop = true;
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

TEST(a_memory_barrier_needs_registration_and_reaches_a_busy_thread)
{
	CHECK(CHECK_OK(syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0)) &
	      MEMBARRIER_CMD_PRIVATE_EXPEDITED);
	CHECK_FAILS(syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 1), EINVAL);
	CHECK_FAILS(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0), EPERM);
	/* The first barrier can meet the thread before its first instruction. */
	for (int round = 0; round < 30; round++)
		CHECK_EXITS(IN_CHILD(raise_barriers_around_a_new_thread()), 0);
}
