/* What the tests of signals, timers, futexes and tracing share. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "helpers.h"

#define MILLISECOND 1000000LL
#define SECOND (1000 * MILLISECOND)
#define KERNEL_SIGSET_BYTES 8

/* What record_signal() has seen. */
static struct {
	atomic_int count;
	atomic_int thread;
	siginfo_t info;
} seen __attribute__((unused));

static inline void record_signal(int signal, siginfo_t *info, void *context)
{
	seen.info = *info;
	seen.thread = gettid();
	seen.count++;
}

static inline void handle(int signal, void (*handler)(int, siginfo_t *, void *), unsigned flags)
{
	struct sigaction action = {.sa_sigaction = handler, .sa_flags = (int)(SA_SIGINFO | flags)};

	CHECK_OK(sigaction(signal, &action, NULL));
}

static inline void await_signals(int count)
{
	while (seen.count < count)
		sleep_ms(1);
}

static inline sigset_t set_of(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	return set;
}

static inline void change_mask(int how, int signal)
{
	sigset_t set = set_of(signal);

	CHECK_OK(sigprocmask(how, &set, NULL));
}

static inline bool is_blocked(int signal)
{
	sigset_t set;

	CHECK_OK(sigprocmask(SIG_BLOCK, NULL, &set));
	return sigismember(&set, signal);
}

static inline bool is_pending(int signal)
{
	sigset_t set;

	CHECK_OK(sigpending(&set));
	return sigismember(&set, signal);
}

/* Waits for a blocked signal. The raw call, since the C library rewrites SI_TKILL. */
static inline siginfo_t take_signal(int signal)
{
	sigset_t set = set_of(signal);
	siginfo_t info;

	CHECK_EQ(syscall(SYS_rt_sigtimedwait, &set, &info, NULL, KERNEL_SIGSET_BYTES), signal);
	return info;
}

static inline _Noreturn void pause_for_ever(void)
{
	for (;;)
		pause();
}

static inline void kill_child(pid_t child)
{
	CHECK_OK(kill(child, SIGKILL));
	CHECK_KILLED(child, SIGKILL);
}

static inline void stop_child(pid_t child)
{
	int status;

	CHECK_OK(kill(child, SIGSTOP));
	CHECK_EQ(waitpid(child, &status, WUNTRACED), child);
	CHECK_EQ(status, W_STOPCODE(SIGSTOP));
}

/* A child that signals the caller once that is blocked in a call. */
static inline pid_t signal_when_asleep(int signal)
{
	pid_t parent = getpid();

	return IN_CHILD({
		wait_until_asleep(parent);
		CHECK_OK(kill(parent, signal));
	});
}

static inline void *shared_page(void)
{
	return CHECK_OK(
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

struct test_thread {
	pthread_t handle;
	atomic_int id;
	void (*body)(void);
};

static inline void *enter_thread(void *argument)
{
	struct test_thread *thread = argument;

	thread->id = gettid();
	thread->body();
	return NULL;
}

static inline void start_thread(struct test_thread *thread, void (*body)(void))
{
	thread->id = 0;
	thread->body = body;
	CHECK_EQ(pthread_create(&thread->handle, NULL, enter_thread, thread), 0);
	while (!thread->id)
		sched_yield();
}

/* Returns once the thread is blocked in a call. */
static inline void start_sleeper(struct test_thread *thread, void (*body)(void))
{
	start_thread(thread, body);
	wait_until_asleep(thread->id);
}

static inline void join_thread(struct test_thread *thread)
{
	CHECK_EQ(pthread_join(thread->handle, NULL), 0);
}

static inline int64_t nanos_of(struct timespec time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline struct timespec timespec_of(int64_t nanos)
{
	return (struct timespec){nanos / SECOND, nanos % SECOND};
}

static inline int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	CHECK_OK(clock_gettime(clock, &now));
	return nanos_of(now);
}
