#include "syscalls/table.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "sentry/security/seccomp.h"
#include "sentry/task.h"
#include "syscalls/strace.h"

_Static_assert(SYSCALL_HIGHEST < SYSCALL_LIMIT - 1, "the last counter is for unknown numbers");

/* The linker defines these around the section that holds every row. */
extern const struct syscall *const __start_syscall_rows[];
extern const struct syscall *const __stop_syscall_rows[];

static const struct syscall *rows_by_number[SYSCALL_LIMIT];

__attribute__((constructor)) static void index_rows(void)
{
	for (const struct syscall *const *row = __start_syscall_rows; row != __stop_syscall_rows;
	     row++)
		rows_by_number[(*row)->number] = *row;
}

const struct syscall *syscall_find(long number)
{
	return (unsigned long)number < SYSCALL_LIMIT ? rows_by_number[number] : NULL;
}

const struct syscall *syscall_named(const char *name)
{
	for (size_t number = 0; number < SYSCALL_LIMIT; number++) {
		if (rows_by_number[number] && strcmp(rows_by_number[number]->name, name) == 0)
			return rows_by_number[number];
	}
	return NULL;
}

void syscall_replace(const struct syscall *row, long (*call)(struct task *, const uint64_t *))
{
	static struct syscall replacements[SYSCALL_LIMIT];
	struct syscall *replacement = &replacements[row->number];

	*replacement = *row;
	replacement->call = call;
	rows_by_number[replacement->number] = replacement;
}

static uint64_t *unsupported_counter(struct kernel *kernel, long number)
{
	return &kernel->unsupported_calls[MIN((unsigned long)number, SYSCALL_LIMIT - 1UL)];
}

long unsupported(struct task *task, long error)
{
	++*unsupported_counter(task->kernel, task->syscall_number);
	return error;
}

/* The handler has allowed this: see gofer/deferred.h. */
MAY_BLOCK static long repeat_while_deferred(struct task *task, const struct syscall *row,
					    const uint64_t *arguments, long result)
{
	struct gofer_deferral *deferral = &task->caller.deferral;

	while (result < 0 && deferral->must_wait) {
		gofer_deferral_wait(deferral);
		shortcuts_catch_up(task->kernel);
		result = row->call(task, arguments);
	}
	gofer_deferral_end(deferral);
	return result;
}

MAY_BLOCK static long carry_out(struct task *task, long number, const uint64_t *arguments)
{
	const struct syscall *row = syscall_find(number);

	if (likely(row && row->call)) {
		long result = row->call(task, arguments);

		return task->caller.deferral.is_allowed
			       ? repeat_while_deferred(task, row, arguments, result)
			       : result;
	}
	++*unsupported_counter(task->kernel, number);
	return row ? -row->refusal : -ENOSYS;
}

/* Not inlined, to keep the trace off the stack of every other call. */
MAY_BLOCK __attribute__((noinline)) static long carry_out_traced(struct task *task, long number,
								 const uint64_t *arguments)
{
	const uint64_t *counter = unsupported_counter(task->kernel, number);
	uint64_t counted = *counter;
	struct trace trace;

	trace_begin(&trace, task, number, arguments);
	long result = carry_out(task, number, arguments);
	trace_end(&trace, result, result < 0 && *counter != counted);
	return result;
}

long syscall_dispatch(struct task *task, long number)
{
	uint64_t arguments[SYSCALL_ARGUMENTS];

	if (unlikely(task->identity.seccomp_mode)) {
		long refusal;

		if (!seccomp_permits_call(task, &refusal))
			return refusal;
		number = task->syscall_number; /* a tracer may have changed it */
	}
	registers_call_arguments(&task->regs, arguments);
	if (unlikely(task->kernel->options.strace))
		return carry_out_traced(task, number, arguments);
	return carry_out(task, number, arguments);
}

static const struct input_hint hint_for_kind[ARGUMENT_KINDS] = {
	[ARG_PATH] = {HINT_STRING},
	[ARG_STRING] = {HINT_STRING},
	[ARG_BYTES] = {HINT_ARRAY, .size = 1},
	[ARG_IOVECS] = {HINT_ARRAY, .size = sizeof(struct iovec)},
	[ARG_POLLFDS] = {HINT_ARRAY, .size = sizeof(struct pollfd)},
	[ARG_SOCKADDR] = {HINT_ARRAY, .size = 1},
	[ARG_MSGHDR] = {HINT_FIXED, .size = sizeof(struct msghdr)},
	[ARG_SIGSET] = {HINT_FIXED, .size = sizeof(signal_set)},
	[ARG_SIGACTION] = {HINT_FIXED, .size = sizeof(struct signal_action)},
	[ARG_TIMESPEC] = {HINT_FIXED, .size = sizeof(struct timespec)},
	[ARG_FLOCK_OR_HEX] = {HINT_FIXED, .size = sizeof(struct flock)},
	[ARG_EPOLL_EVENT] = {HINT_FIXED, .size = sizeof(struct epoll_event)},
};

static void fill_row_hints(const struct syscall *row, struct input_hint hints[HINTS_PER_CALL])
{
	size_t count = 0;

	for (uint8_t i = 0; i < SYSCALL_ARGUMENTS && count < HINTS_PER_CALL; i++) {
		struct input_hint hint = hint_for_kind[row->arguments[i]];
		bool lacks_count = hint.kind == HINT_ARRAY && i + 1 == SYSCALL_ARGUMENTS;

		if (hint.kind == HINT_NONE || lacks_count)
			continue;
		hint.argument = i;
		hints[count++] = hint;
	}
}

void syscall_fill_hints(struct input_hint hints[HINTED_CALLS][HINTS_PER_CALL])
{
	for (long number = 0; number < HINTED_CALLS; number++) {
		const struct syscall *row = syscall_find(number);

		for (size_t i = 0; i < HINTS_PER_CALL; i++)
			hints[number][i] = (struct input_hint){HINT_NONE};
		if (row)
			fill_row_hints(row, hints[number]);
	}
}
