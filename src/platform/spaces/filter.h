/* The seccomp filter of every stub, and so of all guest code. */
#pragma once

#include "platform/stub/protocol.h"

#define MAX_PINNED_VALUES 10

struct stub_call {
	const char *name;
	int number;
	const char *reason;
	/* If `value_count` is not 0, the low 32 bits of `argument` must be one of `values`. */
	int argument;
	size_t value_count;
	uint32_t values[MAX_PINNED_VALUES];
	bool first_argument_in_window;
};

#define CALL(call, why, ...)                                                                       \
	{                                                                                          \
		.name = #call, .number = SYS_##call, .reason = (why), __VA_ARGS__                  \
	}
#define PINNED(index, ...)                                                                         \
	.argument = (index), .values = {__VA_ARGS__},                                              \
	.value_count = sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t)

struct stub_calls {
	const struct stub_call *calls;
	size_t count;
};

/*
 * The calls that code inside the stub may make without approval. A guest can jump into the stub, so
 * it can make these calls on the host too.
 */
extern const struct stub_calls stub_unapproved_calls;
/* The calls that the filter holds until the sentry has checked that they match an order exactly. */
extern const struct stub_calls stub_approvable_calls;

#define STUB_CLONE_PROCESS (CLONE_FILES | CLONE_PARENT | SIGCHLD)
#define STUB_CLONE_THREAD (CLONE_FILES | CLONE_VM | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD)

/* A platform's part in the filter. */
struct stub_filter {
	uint32_t hold; /* the seccomp action for a call that needs approval */
	struct stub_calls more_unapproved, more_approvable;
};

/* Builds the filter for a stub whose window starts at `window`, and returns its length. */
size_t filter_build(const struct stub_filter *own, guest_addr window,
		    struct sock_filter filter[MAX_FILTER_LENGTH]);
