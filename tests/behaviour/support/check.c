/* The checks, and the words in which they fail. */
#include "check.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "verdict.h"

struct verdict *shared_verdict;

void verdict_record(enum outcome outcome, const char *format, ...)
{
	enum outcome undecided = OUTCOME_PASS;
	va_list arguments;

	va_start(arguments, format);
	if (!shared_verdict) {
		vfprintf(stderr, format, arguments);
		fputc('\n', stderr);
	} else if (__atomic_compare_exchange_n(&shared_verdict->outcome, &undecided, outcome, false,
					       __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
		vsnprintf(shared_verdict->message, sizeof(shared_verdict->message), format,
			  arguments);
	}
	va_end(arguments);
}

void check_fail(struct check_site site, const char *format, ...)
{
	char detail[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	verdict_record(OUTCOME_FAIL, "%s:%d: %s %s", basename(site.file), site.line, site.text,
		       detail);
	_exit(1);
}

void check_skip(const char *reason)
{
	verdict_record(OUTCOME_SKIP, "%s", reason);
	_exit(0);
}

static const char *errno_name(int error)
{
	const char *name = strerrorname_np(error);

	return name ? name : "an unknown error";
}

void check_equal(struct check_site site, long long actual, long long expected)
{
	if (actual == expected)
		return;
	if (actual == -1)
		check_fail(site, "is -1 (errno is %s), expected %lld", errno_name(errno), expected);
	check_fail(site, "is %lld (%#llx), expected %lld (%#llx)", actual, actual, expected,
		   expected);
}

void check_strings_equal(struct check_site site, const char *actual, const char *expected)
{
	if (!actual)
		check_fail(site, "is NULL, expected \"%s\"", expected);
	if (strcmp(actual, expected) != 0)
		check_fail(site, "is \"%s\", expected \"%s\"", actual, expected);
}

void check_succeeded(struct check_site site, long long result)
{
	if (result < 0)
		check_fail(site, "failed with %s", errno_name(errno));
}

void check_failed_with(struct check_site site, long long result, int expected)
{
	if (result != -1)
		check_fail(site, "returned %lld, expected %s", result, errno_name(expected));
	if (errno != expected)
		check_fail(site, "failed with %s, expected %s", errno_name(errno),
			   errno_name(expected));
}

void check_status(struct check_site site, pid_t child, int exit_code, int signal)
{
	int status = 0;

	check_succeeded(site, TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)));
	if ((status & ~WCOREFLAG) == W_EXITCODE(exit_code, signal))
		return;
	check_fail(site, "ended with %s %d, expected %s %d", WIFEXITED(status) ? "code" : "signal",
		   WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
		   signal ? "signal" : "code", signal ? signal : exit_code);
}
