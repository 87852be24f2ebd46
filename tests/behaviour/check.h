/*
 * Behaviour tests are ordinary Linux programs. The same binary runs on the host, which proves the
 * test, and in the sandbox, which proves the sentry.
 *
 *	TEST(mkdir_refuses_a_name_that_exists)
 *	{
 *		CHECK_OK(mkdir("a", 0700));
 *		CHECK_FAILS(mkdir("a", 0700), EEXIST);
 *	}
 *
 * Each test has a process of its own, in a fresh empty directory, with default signal handling,
 * umask 022 and /dev/null as standard input. Its parent ignores signals and leads its process
 * group, so it may call setsid() or kill(0, ...). A check that fails in any thread or forked child
 * fails the test.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <unistd.h>

#define CHECK_DEFAULT_SECONDS 20

struct check_entry {
	const char *name;
	void (*test)(void);
	int (*helper)(int argc, char **argv);
	unsigned seconds;
	struct check_entry *next;
};

struct check_site {
	const char *file;
	int line;
	const char *text;
};

void check_register(struct check_entry *entry);
_Noreturn void check_fail(struct check_site site, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
_Noreturn void check_skip(const char *reason);
void check_equal(struct check_site site, long long actual, long long expected);
void check_strings_equal(struct check_site site, const char *actual, const char *expected);
void check_succeeded(struct check_site site, long long result);
void check_failed_with(struct check_site site, long long result, int expected);
void check_status(struct check_site site, pid_t child, int exit_code, int signal);

/* The absolute path of this program, for running a HELPER. */
extern const char *check_program;

#define CHECK_SITE_(text) ((struct check_site){__FILE__, __LINE__, text})
#define CHECK_ENTRY_(id, ...)                                                                      \
	__attribute__((constructor)) static void register_##id(void)                               \
	{                                                                                          \
		static struct check_entry entry = {__VA_ARGS__};                                   \
		check_register(&entry);                                                            \
	}

#define TEST_WITH_LIMIT(id, limit_seconds)                                                         \
	static void test_##id(void);                                                               \
	CHECK_ENTRY_(test_##id, .name = #id, .test = test_##id, .seconds = (limit_seconds))        \
	static void test_##id(void)
#define TEST(id) TEST_WITH_LIMIT(id, CHECK_DEFAULT_SECONDS)

/*
 * A program for tests to exec: `check_program --helper ID ARG...` runs the body with ID as argv[0],
 * and exits with what it returns, or with 1 if a check fails.
 */
#define HELPER(id)                                                                                 \
	static int helper_##id(int argc, char **argv);                                             \
	CHECK_ENTRY_(helper_##id, .name = #id, .helper = helper_##id)                              \
	static int helper_##id(int argc, char **argv)

#define CHECK(...) ((__VA_ARGS__) ? (void)0 : check_fail(CHECK_SITE_(#__VA_ARGS__), "is false"))
/* For integers and pointers. */
#define CHECK_EQ(actual, expected)                                                                 \
	check_equal(CHECK_SITE_(#actual), (long long)(actual), (long long)(expected))
#define CHECK_STREQ(actual, expected) check_strings_equal(CHECK_SITE_(#actual), actual, expected)

/* The result is not negative (nor MAP_FAILED). Yields it. */
#define CHECK_OK(...)                                                                              \
	({                                                                                         \
		__auto_type check_result_ = (__VA_ARGS__);                                         \
		check_succeeded(CHECK_SITE_(#__VA_ARGS__), (long long)check_result_);              \
		check_result_;                                                                     \
	})
/* The result is -1 (or MAP_FAILED), with this errno. */
#define CHECK_FAILS(call, error)                                                                   \
	(errno = 0, check_failed_with(CHECK_SITE_(#call), (long long)(call), error))

/* These wait for the child. */
#define CHECK_EXITS(child, exit_code) check_status(CHECK_SITE_(#child), child, exit_code, 0)
#define CHECK_KILLED(child, signal) check_status(CHECK_SITE_(#child), child, 0, signal)

/* `pid_t child = IN_CHILD({ ... });` forks. The child runs the block, then exits with 0. */
#define IN_CHILD(...)                                                                              \
	({                                                                                         \
		pid_t check_child_ = fork();                                                       \
		check_succeeded(CHECK_SITE_("fork()"), check_child_);                              \
		if (check_child_ == 0) {                                                           \
			__VA_ARGS__;                                                               \
			_exit(0);                                                                  \
		}                                                                                  \
		check_child_;                                                                      \
	})

#define FAIL(...) check_fail(CHECK_SITE_("failed:"), __VA_ARGS__)
#define SKIP(reason) check_skip(reason)
