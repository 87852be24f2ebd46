/*
 * The layers with which a process locks itself in, in the order of their use. Each returns 0, or a
 * negative errno with a message that names the layer.
 */
#pragma once

#include <sys/syscall.h>

#include "base/log.h"

/*
 * These need CAP_SYS_ADMIN over a mount namespace of the process's own. The first gives a
 * descriptor for a new tmpfs, in which to mount what is to stay in reach; open all of that before.
 * The second makes the tmpfs the root, read-only, and lets go of all else.
 */
int confine_prepare_root(struct error *error);
int confine_enter_root(int root, struct error *error);
/* The two together, with nothing mounted. */
int confine_enter_empty_root(struct error *error);

/* The user and group that root's children become. */
#define NOBODY 65534

int confine_become_nobody(bool drops_groups, struct error *error);

/* Keeps only the capabilities in the mask `kept`, in every set, and sets no_new_privs. */
int confine_drop_privileges(uint64_t kept, struct error *error);

/*
 * Makes the process undumpable, and has it killed when its parent dies. A change of credentials
 * clears both settings, so this comes after the last. `whose` is for the message: "the sentry's".
 */
int confine_bind_to_launcher(const char *whose, struct error *error);

/* The first version forbids every rename between directories. */
#define LANDLOCK_VERSION_FOR_WRITERS 2

/* From 1, or a negative errno on a host without Landlock. */
int confine_landlock_version(void);

struct landlock_grant {
	int fd; /* a directory, with all below it, or one file */
	bool writable;
};

/*
 * Lets this thread and its later children open nothing but `grants`, and bind or connect no TCP
 * socket. They can then trace or read the memory of only their own later children. Does nothing on
 * a host without Landlock.
 */
int confine_landlock(const struct landlock_grant *grants, size_t count, struct error *error);

/* Holds when (argument & mask) == value. One with a zero mask is not in use. */
struct argument_condition {
	unsigned index;
	uint64_t mask, value;
};

#define ARGUMENT_IS(index, value)                                                                  \
	{                                                                                          \
		index, UINT64_MAX, value                                                           \
	}
/* For an argument of type int, whose upper half the host ignores. */
#define INT_ARGUMENT_IS(index, value)                                                              \
	{                                                                                          \
		index, UINT32_MAX, (uint32_t)(value)                                               \
	}
#define ARGUMENT_LACKS(index, bits)                                                                \
	{                                                                                          \
		index, bits, 0                                                                     \
	}
#define ARGUMENT_MASKED(index, mask, value)                                                        \
	{                                                                                          \
		index, mask, value                                                                 \
	}

/* One row of a policy. Rows for the same call are alternatives. */
struct host_call {
	const char *name;
	int number;
	int fails_with; /* if not 0, the call is never made, and gives this errno */
	const char *reason;
	struct argument_condition conditions[3]; /* all must hold */
};

#define ALLOW_CALL(call, why)                                                                      \
	{                                                                                          \
#call, SYS_##call, 0, why                                                          \
	}
#define ALLOW_CALL_IF(call, why, ...)                                                              \
	{                                                                                          \
#call, SYS_##call, 0, why,                                                         \
		{                                                                                  \
			__VA_ARGS__                                                                \
		}                                                                                  \
	}
#define FAIL_CALL(call, code, why)                                                                 \
	{                                                                                          \
#call, SYS_##call, code, why                                                       \
	}

/* The rows that a policy needs in a build with AddressSanitizer. */
/* clang-format off */
#define SANITIZER_CALLS \
	ALLOW_CALL(sigaltstack, "the sanitizer asks which stack it is on"), \
	ALLOW_CALL(madvise, "the sanitizer's shadow memory"), \
	ALLOW_CALL(rt_sigprocmask, "the sanitizer's reports"), \
	ALLOW_CALL(gettid, "the sanitizer's reports"), \
	FAIL_CALL(open, EACCES, "the sanitizer looks for /proc"), \
	FAIL_CALL(readlink, EACCES, "the sanitizer looks for /proc")
/* clang-format on */

struct seccomp_policy {
	const char *process; /* "sentry", "gofer" */
	const struct host_call *calls;
	size_t count;
	/* Any other call kills the process. With this it raises SIGSYS, for a crash report. */
	bool traps;
	const struct seccomp_policy *more; /* if set, its rows are this policy's too */
};

/*
 * For a call of libseccomp that adds a rule or generates code. If an allocation fails there, it may
 * leave rules out and still report success.
 */
#define WHOLE_OR_ENOMEM(call)                                                                      \
	({                                                                                         \
		errno = 0;                                                                         \
		int library_result_ = (call);                                                      \
		errno == ENOMEM ? -ENOMEM : library_result_;                                       \
	})

/* Applies to every thread of the process. */
int confine_seccomp(const struct seccomp_policy *policy, struct error *error);

/* The same in two steps, for a process that has to wait in between. It starts zeroed. */
struct compiled_filter {
	const char *process;
	struct sock_filter *code;
	size_t length;
};

int confine_compile_filter(const struct seccomp_policy *policy, struct compiled_filter *filter,
			   struct error *error);
int confine_install_filter(const struct compiled_filter *filter, struct error *error);
void compiled_filter_cleanup(struct compiled_filter *filter);
/* How many different calls can reach the host. */
size_t seccomp_policy_allowed_calls(const struct seccomp_policy *policy);
