/* alarm, interval timers, POSIX timers and RLIMIT_CPU. */
#include <sys/resource.h>
#include <sys/time.h>

#include "signal_helpers.h"

static void spin_until_signalled(int count)
{
	while (seen.count < count)
		continue;
}

TEST(alarm_returns_what_was_left)
{
	struct itimerval setting;

	CHECK_EQ(alarm(100), 0);
	CHECK_OK(getitimer(ITIMER_REAL, &setting));
	CHECK(setting.it_value.tv_sec > 50 && setting.it_value.tv_sec < 100);

	unsigned left = alarm(0);

	CHECK(left > 50 && left <= 100);
	CHECK_EQ(alarm(0), 0);
}

TEST(a_real_interval_timer_repeats_until_it_is_cleared)
{
	struct itimerval setting = {{0, 5000}, {0, 5000}};
	long start = now_ms();

	change_mask(SIG_BLOCK, SIGALRM);
	CHECK_OK(setitimer(ITIMER_REAL, &setting, NULL));
	for (int i = 0; i < 3; i++)
		CHECK_EQ(take_signal(SIGALRM).si_code, SI_KERNEL);
	CHECK(now_ms() - start >= 15);
	CHECK_OK(setitimer(ITIMER_REAL, &(struct itimerval){{1, 0}, {0, 0}}, &setting));
	CHECK_EQ(setting.it_interval.tv_usec, 5000);
	CHECK_OK(getitimer(ITIMER_REAL, &setting));
	CHECK(!timerisset(&setting.it_value) && !timerisset(&setting.it_interval));
}

TEST(interval_timers_refuse_bad_arguments)
{
	struct itimerval setting = {0};

	CHECK_FAILS(syscall(SYS_setitimer, 3, &setting, NULL), EINVAL);
	CHECK_FAILS(syscall(SYS_getitimer, -1, &setting), EINVAL);
	CHECK_FAILS(getitimer(ITIMER_REAL, bad_address), EFAULT);
	setting.it_value.tv_usec = 1000000;
	CHECK_FAILS(setitimer(ITIMER_REAL, &setting, NULL), EINVAL);
}

TEST(cpu_interval_timers_run_only_while_the_process_does)
{
	const struct itimerval setting = {{0, 10000}, {0, 30000}};

	handle(SIGPROF, record_signal, 0);
	CHECK_OK(setitimer(ITIMER_PROF, &setting, NULL));
	sleep_ms(60);
	CHECK_EQ(seen.count, 0);
	spin_until_signalled(2);
	CHECK_OK(setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL));

	CHECK_KILLED(IN_CHILD({
			     CHECK_OK(setitimer(ITIMER_VIRTUAL, &setting, NULL));
			     spin_until_signalled(1000);
		     }),
		     SIGVTALRM);
}

static int create_timer(clockid_t clock, struct sigevent *event)
{
	int id;

	CHECK_OK(syscall(SYS_timer_create, clock, event, &id));
	return id;
}

static void set_timer(int id, int flags, int64_t value, int64_t interval)
{
	struct itimerspec setting = {timespec_of(interval), timespec_of(value)};

	CHECK_OK(syscall(SYS_timer_settime, id, flags, &setting, NULL));
}

static int64_t time_left(int id)
{
	struct itimerspec setting;

	CHECK_OK(syscall(SYS_timer_gettime, id, &setting));
	return nanos_of(setting.it_value);
}

HELPER(expect_only_the_alarm)
{
	CHECK(alarm(0) > 0);
	CHECK_FAILS(syscall(SYS_timer_delete, 0), EINVAL);
	return 0;
}

TEST(fork_drops_all_timers_and_exec_keeps_only_interval_timers)
{
	int id = create_timer(CLOCK_MONOTONIC, NULL);

	alarm(100);
	CHECK_EXITS(IN_CHILD({
			    CHECK_FAILS(syscall(SYS_timer_delete, id), EINVAL);
			    CHECK_EQ(alarm(100), 0);
			    CHECK_EQ(create_timer(CLOCK_MONOTONIC, NULL), 0);
			    exec_helper("expect_only_the_alarm", NULL);
		    }),
		    0);
}

TEST(a_timer_sends_sigalrm_with_its_id_by_default)
{
	const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME, CLOCK_TAI};

	change_mask(SIG_BLOCK, SIGALRM);
	for (size_t i = 0; i < sizeof(clocks) / sizeof(*clocks); i++) {
		int id = create_timer(clocks[i], NULL);
		int64_t deadline = read_clock(clocks[i]) + 5 * MILLISECOND;

		set_timer(id, TIMER_ABSTIME, deadline, 0);

		siginfo_t info = take_signal(SIGALRM);

		CHECK(read_clock(clocks[i]) >= deadline);
		CHECK_EQ(info.si_code, SI_TIMER);
		CHECK_EQ(info.si_timerid, id);
		CHECK_EQ(info.si_int, id);
		CHECK_EQ(time_left(id), 0);
	}
}

TEST(expiries_while_the_signal_waits_count_as_overruns)
{
	struct sigevent event = {.sigev_signo = SIGRTMIN, .sigev_value.sival_int = 42};
	int id = create_timer(CLOCK_MONOTONIC, &event);

	change_mask(SIG_BLOCK, SIGRTMIN);
	set_timer(id, TIMER_ABSTIME, read_clock(CLOCK_MONOTONIC) - 25 * MILLISECOND,
		  10 * MILLISECOND);
	sleep_ms(20);

	siginfo_t info = take_signal(SIGRTMIN);

	CHECK_EQ(info.si_int, 42);
	CHECK(info.si_overrun >= 4);
	CHECK_EQ(syscall(SYS_timer_getoverrun, id), info.si_overrun);
	CHECK(time_left(id) <= 10 * MILLISECOND);
	take_signal(SIGRTMIN);
}

TEST(the_overrun_count_saturates)
{
	int id = create_timer(CLOCK_REALTIME, NULL);

	change_mask(SIG_BLOCK, SIGALRM);
	set_timer(id, TIMER_ABSTIME, 1, 1);
	CHECK_EQ(take_signal(SIGALRM).si_overrun, INT32_MAX);
}

TEST(a_timer_without_a_signal_can_be_read_and_disarmed)
{
	int id = create_timer(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_NONE});
	struct itimerspec previous;

	set_timer(id, 0, MILLISECOND, 100 * SECOND);
	sleep_ms(5);
	CHECK(time_left(id) > 50 * SECOND);
	set_timer(id, 0, MILLISECOND, 0);
	sleep_ms(5);
	CHECK_EQ(time_left(id), 0);
	set_timer(id, 0, 100 * SECOND, SECOND);
	CHECK_OK(syscall(SYS_timer_settime, id, 0, &(struct itimerspec){0}, &previous));
	CHECK_EQ(nanos_of(previous.it_interval), SECOND);
	CHECK_OK(syscall(SYS_timer_delete, id));
	CHECK_FAILS(syscall(SYS_timer_getoverrun, id), EINVAL);
}

TEST(a_periodic_timer_survives_its_signal_being_ignored)
{
	signal(SIGALRM, SIG_IGN);
	/* If a signal took longer than the period, as on an emulated CPU, only handlers would run.
	 */
	set_timer(create_timer(CLOCK_MONOTONIC, NULL), 0, 25 * MILLISECOND, 25 * MILLISECOND);
	sleep_ms(80);
	handle(SIGALRM, record_signal, 0);
	spin_until_signalled(2);
	CHECK_EQ(seen.info.si_code, SI_TIMER);
}

static void time_own_cpu(void)
{
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
	int64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);

	event._sigev_un._tid = gettid();
	set_timer(create_timer(CLOCK_THREAD_CPUTIME_ID, &event), 0, 10 * MILLISECOND,
		  10 * MILLISECOND);
	spin_until_signalled(2);
	CHECK(read_clock(CLOCK_THREAD_CPUTIME_ID) - start >= 20 * MILLISECOND);
}

TEST(a_timer_on_a_thread_clock_can_signal_that_thread)
{
	struct test_thread thread;

	handle(SIGUSR1, record_signal, 0);
	start_thread(&thread, time_own_cpu);
	join_thread(&thread);
	CHECK_EQ(seen.thread, thread.id);
}

TEST(a_timer_can_watch_the_cpu_time_of_another_process)
{
	pid_t child = IN_CHILD(spin_until_signalled(1));
	clockid_t clock;

	CHECK_EQ(clock_getcpuclockid(child, &clock), 0);

	int id = create_timer(clock, NULL);
	struct itimerspec again = {.it_value = {1, 0}};

	change_mask(SIG_BLOCK, SIGALRM);
	set_timer(id, 0, 10 * MILLISECOND, 100 * SECOND);
	take_signal(SIGALRM);
	kill_child(child);
	CHECK_FAILS(syscall(SYS_timer_settime, id, 0, &again, NULL), ESRCH);
}

TEST(timer_calls_refuse_bad_arguments)
{
	struct sigevent event = {.sigev_signo = 65};
	int id;

	CHECK_FAILS(syscall(SYS_timer_create, 10, NULL, &id), EINVAL);
	CHECK_FAILS(syscall(SYS_timer_create, CLOCK_MONOTONIC_RAW, NULL, &id), EOPNOTSUPP);
	CHECK_FAILS(syscall(SYS_timer_create, CLOCK_MONOTONIC, NULL, bad_address), EFAULT);
	CHECK_FAILS(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &id), EINVAL);
	event = (struct sigevent){.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
	event._sigev_un._tid = getppid();
	CHECK_FAILS(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &id), EINVAL);

	id = create_timer(CLOCK_MONOTONIC, NULL);
	CHECK_FAILS(syscall(SYS_timer_settime, id, 0, NULL, NULL), EINVAL);
	CHECK_FAILS(syscall(SYS_timer_settime, id, 0, &(struct itimerspec){{0, -1}}, NULL), EINVAL);
	CHECK_FAILS(syscall(SYS_timer_gettime, id, bad_address), EFAULT);
	CHECK_OK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0}));
	CHECK_FAILS(syscall(SYS_timer_create, CLOCK_MONOTONIC, NULL, &id), EAGAIN);
}

TEST(the_cpu_limit_warns_and_then_kills)
{
	atomic_int *warned = shared_page();

	CHECK_KILLED(IN_CHILD({
			     handle(SIGXCPU, record_signal, 0);
			     CHECK_OK(setrlimit(RLIMIT_CPU, &(struct rlimit){0, 100}));
			     spin_until_signalled(1);
			     *warned = 1;
			     CHECK_OK(setrlimit(RLIMIT_CPU, &(struct rlimit){0, 0}));
			     spin_until_signalled(1000);
		     }),
		     SIGKILL);
	CHECK(*warned);
}
