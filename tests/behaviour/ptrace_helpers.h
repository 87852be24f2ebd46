/* What the tests of tracing share. */
#pragma once

#include <sys/ptrace.h>
#include <sys/user.h>

#include "signal_helpers.h"

#define EVENT_STOP(signal, event) ((signal) | (event) << 8)
#define CALL_STOP (SIGTRAP | 0x80)

/* Forks a tracee, and returns once it has stopped before running the block. */
#define TRACED_CHILD(options, ...)                                                                 \
	await_first_stop(IN_CHILD({                                                                \
				 CHECK_OK(ptrace(PTRACE_TRACEME, 0, 0, 0));                        \
				 kill(getpid(), SIGSTOP);                                          \
				 __VA_ARGS__;                                                      \
			 }),                                                                       \
			 options)

static inline void expect_status(pid_t id, int expected)
{
	int status;

	CHECK_EQ(waitpid(id, &status, __WALL), id);
	CHECK_EQ(status, expected);
}

static inline void expect_stop(pid_t id, int reason)
{
	expect_status(id, W_STOPCODE(reason));
}

static inline pid_t await_first_stop(pid_t child, long options)
{
	expect_stop(child, SIGSTOP);
	CHECK_OK(ptrace(PTRACE_SETOPTIONS, child, 0, options));
	return child;
}

static inline void resume(pid_t id, enum __ptrace_request how, long signal)
{
	CHECK_OK(ptrace(how, id, 0, signal));
}

static inline void run_to(pid_t id, enum __ptrace_request how, int reason)
{
	resume(id, how, 0);
	expect_stop(id, reason);
}

static inline void run_to_exit(pid_t id, int code)
{
	resume(id, PTRACE_CONT, 0);
	expect_status(id, W_EXITCODE(code, 0));
}

static inline long event_message(pid_t id)
{
	long message;

	CHECK_OK(ptrace(PTRACE_GETEVENTMSG, id, 0, &message));
	return message;
}

static inline struct user_regs_struct registers_of(pid_t id)
{
	struct user_regs_struct regs;

	CHECK_OK(ptrace(PTRACE_GETREGS, id, 0, &regs));
	return regs;
}

static inline siginfo_t stop_info(pid_t id)
{
	siginfo_t info;

	CHECK_OK(ptrace(PTRACE_GETSIGINFO, id, 0, &info));
	return info;
}
