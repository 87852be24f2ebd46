/* Reading clocks and sleeping on them. Calls are raw where the vDSO would answer instead. */
#include <limits.h>
#include <sys/time.h>
#include <sys/timex.h>

#include "signal_helpers.h"

#define NO_SUCH_CLOCK 10

static int64_t ask_kernel(clockid_t clock)
{
	struct timespec now;

	CHECK_OK(syscall(SYS_clock_gettime, clock, &now));
	return nanos_of(now);
}

TEST(the_call_and_the_vdso_read_the_same_clocks)
{
	const clockid_t clocks[] = {CLOCK_REALTIME,	   CLOCK_MONOTONIC,	   CLOCK_BOOTTIME,
				    CLOCK_REALTIME_COARSE, CLOCK_MONOTONIC_COARSE, CLOCK_TAI,
				    CLOCK_MONOTONIC_RAW};

	for (size_t i = 0; i < sizeof(clocks) / sizeof(*clocks); i++) {
		int64_t before = read_clock(clocks[i]), asked = ask_kernel(clocks[i]);
		struct timespec by_call, by_vdso;

		CHECK(before <= asked && asked <= read_clock(clocks[i]));
		CHECK_OK(syscall(SYS_clock_getres, clocks[i], &by_call));
		CHECK_OK(clock_getres(clocks[i], &by_vdso));
		CHECK_EQ(nanos_of(by_call), nanos_of(by_vdso));
	}
}

TEST(gettimeofday_and_time_follow_the_wall_clock)
{
	time_t before = time(NULL), stored;
	struct timeval now;
	struct timezone zone;

	CHECK_OK(syscall(SYS_gettimeofday, &now, &zone));
	CHECK(before <= now.tv_sec && now.tv_sec <= read_clock(CLOCK_REALTIME) / SECOND);

	time_t returned = syscall(SYS_time, &stored);

	CHECK_EQ(returned, stored);
	CHECK(before <= stored && stored <= time(NULL));
}

TEST(clock_calls_refuse_bad_arguments)
{
	struct timespec time = {0};

	CHECK_FAILS(syscall(SYS_clock_gettime, NO_SUCH_CLOCK, &time), EINVAL);
	CHECK_FAILS(syscall(SYS_clock_getres, NO_SUCH_CLOCK, &time), EINVAL);
	CHECK_OK(syscall(SYS_clock_getres, CLOCK_PROCESS_CPUTIME_ID, NULL));
	CHECK_FAILS(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, bad_address), EFAULT);
	CHECK_FAILS(syscall(SYS_gettimeofday, bad_address, NULL), EFAULT);
	CHECK_FAILS(syscall(SYS_time, bad_address), EFAULT);
	CHECK_EQ(clock_getcpuclockid(1 << 24, &(clockid_t){0}), ESRCH);
}

TEST(an_ordinary_user_can_read_the_clock_state_but_set_nothing)
{
	struct timespec now = timespec_of(read_clock(CLOCK_REALTIME));
	struct timex state = {0};

	become_ordinary_user();
	CHECK_OK(syscall(SYS_adjtimex, &state));
	CHECK(state.time.tv_sec >= now.tv_sec && state.tick > 0);
	CHECK_FAILS(syscall(SYS_clock_adjtime, CLOCK_MONOTONIC, &state), EOPNOTSUPP);
	CHECK_FAILS(syscall(SYS_clock_settime, CLOCK_MONOTONIC, &now), EINVAL);
	CHECK_FAILS(syscall(SYS_clock_settime, CLOCK_REALTIME, &(struct timespec){0, -1}), EINVAL);
	CHECK_FAILS(syscall(SYS_settimeofday, &(struct timeval){0, -1}, NULL), EINVAL);
	/* Neither of these would change anything, were it allowed. */
	CHECK_FAILS(syscall(SYS_settimeofday, NULL, NULL), EPERM);
	state.modes = ADJ_TICK;
	CHECK_FAILS(syscall(SYS_clock_adjtime, CLOCK_REALTIME, &state), EPERM);
}

static void use_cpu(void)
{
	int64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);

	while (read_clock(CLOCK_THREAD_CPUTIME_ID) - start < 40 * MILLISECOND) {
		for (int i = 0; i < 100000; i++)
			continue;
	}
}

TEST(a_thread_clock_counts_one_thread_and_a_process_clock_all)
{
	int64_t all = read_clock(CLOCK_PROCESS_CPUTIME_ID);
	int64_t own = read_clock(CLOCK_THREAD_CPUTIME_ID);
	struct test_thread thread;

	start_thread(&thread, use_cpu);
	join_thread(&thread);
	own = read_clock(CLOCK_THREAD_CPUTIME_ID) - own;
	all = read_clock(CLOCK_PROCESS_CPUTIME_ID) - all;
	CHECK(all - own >= 40 * MILLISECOND);
}

TEST(one_can_sleep_on_the_cpu_clock_of_another_process)
{
	pid_t child = IN_CHILD(for (;;) continue);
	struct timespec until = {0, 30 * MILLISECOND};
	clockid_t clock;

	CHECK_EQ(clock_getcpuclockid(child, &clock), 0);
	CHECK_EQ(clock_nanosleep(clock, TIMER_ABSTIME, &until, NULL), 0);
	CHECK(read_clock(clock) >= nanos_of(until));
	kill_child(child);
	CHECK_FAILS(clock_gettime(clock, &until), EINVAL);
}

TEST(a_sleep_never_ends_early)
{
	const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME, CLOCK_TAI};
	const struct timespec span = {0, 5 * MILLISECOND};

	for (size_t i = 0; i < sizeof(clocks) / sizeof(*clocks); i++) {
		int64_t start = read_clock(clocks[i]);
		struct timespec until = timespec_of(start + 2 * nanos_of(span));

		CHECK_EQ(clock_nanosleep(clocks[i], 0, &span, NULL), 0);
		CHECK(read_clock(clocks[i]) >= start + nanos_of(span));
		CHECK_EQ(clock_nanosleep(clocks[i], TIMER_ABSTIME, &until, NULL), 0);
		CHECK(read_clock(clocks[i]) >= nanos_of(until));
		CHECK_EQ(clock_nanosleep(clocks[i], TIMER_ABSTIME, &(struct timespec){0}, NULL), 0);
	}
}

TEST(sleeps_refuse_bad_times_and_clocks)
{
	const struct timespec moment = {0, 1};

	CHECK_FAILS(syscall(SYS_nanosleep, &(struct timespec){-1, 0}, NULL), EINVAL);
	CHECK_FAILS(syscall(SYS_nanosleep, &(struct timespec){0, SECOND}, NULL), EINVAL);
	CHECK_FAILS(syscall(SYS_nanosleep, bad_address, NULL), EFAULT);
	CHECK_EQ(clock_nanosleep(NO_SUCH_CLOCK, 0, &moment, NULL), EINVAL);
	CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC_RAW, 0, &moment, NULL), EOPNOTSUPP);
	CHECK_FAILS(syscall(SYS_clock_nanosleep, CLOCK_THREAD_CPUTIME_ID, 0, &moment, NULL),
		    EOPNOTSUPP);
}

TEST(the_longest_sleeps_do_not_overflow)
{
	const struct timespec for_ever = {LONG_MAX, SECOND - 1};
	struct timespec left = {0};

	handle(SIGUSR1, record_signal, 0);

	pid_t sender = signal_when_asleep(SIGUSR1);

	CHECK_EQ(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &for_ever, &left), EINTR);
	CHECK_EQ(left.tv_sec, 0);
	CHECK_EXITS(sender, 0);
	sender = signal_when_asleep(SIGUSR1);
	CHECK_FAILS(nanosleep(&for_ever, &left), EINTR);
	CHECK(left.tv_sec > INT_MAX);
	CHECK_EXITS(sender, 0);
}
