/*
 * main() of every behaviour test program.
 *
 *	PROGRAM [PATTERN...]         runs the tests that match a shell pattern, or all
 *	PROGRAM --list [PATTERN...]  names them
 *
 * Standard output holds one line a test and nothing else: "PASS name", "FAIL name: why" or
 * "SKIP name: why". What tests print goes to standard error. The exit code is 1 if any failed.
 * BEHAVIOUR_SLOWDOWN=N multiplies every time limit by N, for an emulated machine.
 */
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "check.h"
#include "verdict.h"

#define EXIT_RUNNER_ERROR 2

const char *check_program;

static struct check_entry *entries;
static struct check_entry **entries_end = &entries;

/* The process whose group the alarm ends. */
static volatile pid_t supervisor;

void check_register(struct check_entry *entry)
{
	*entries_end = entry;
	entries_end = &entry->next;
}

static _Noreturn void die(const char *what)
{
	fprintf(stderr, "%s: %s: %s\n", program_invocation_short_name, what, strerror(errno));
	_exit(EXIT_RUNNER_ERROR);
}

/* Leftovers do not fail a test, so errors are ignored. */
static void remove_tree(int parent, const char *name)
{
	if (unlinkat(parent, name, 0) == 0 || unlinkat(parent, name, AT_REMOVEDIR) == 0)
		return;
	if (errno != ENOTEMPTY)
		return;
	fchmodat(parent, name, S_IRWXU, 0);

	DIR *directory = fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
	if (!directory)
		return;
	for (struct dirent *entry; (entry = readdir(directory));) {
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			remove_tree(dirfd(directory), entry->d_name);
	}
	closedir(directory);
	unlinkat(parent, name, AT_REMOVEDIR);
}

static _Noreturn void run_test_body(const struct check_entry *entry, const char *directory)
{
	sigset_t none;

	sigemptyset(&none);
	shared_verdict->test = getpid();
	signal(SIGALRM, SIG_DFL);
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	sigprocmask(SIG_SETMASK, &none, NULL);
	CHECK_OK(dup2(STDERR_FILENO, STDOUT_FILENO));
	/* The coverage harness credits a test with the calls that follow this one. */
	CHECK_OK(chdir(directory));
	entry->test();
	_exit(0);
}

/* Stands between the runner and the test, so that the test leads no group and shares none. */
static _Noreturn void supervise(const struct check_entry *entry, const char *directory)
{
	sigset_t all;
	int status;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	CHECK_OK(setpgid(0, 0));

	pid_t test = IN_CHILD(run_test_body(entry, directory));
	CHECK_OK(waitpid(test, &status, 0));
	if (WIFSIGNALED(status))
		verdict_record(OUTCOME_FAIL, "killed by signal %d (%s)", WTERMSIG(status),
			       strsignal(WTERMSIG(status)));
	else if (WEXITSTATUS(status) != 0)
		verdict_record(OUTCOME_FAIL, "exited with code %d", WEXITSTATUS(status));
	_exit(0);
}

/* The test may have left the supervisor's group for one of its own. */
static void end_test_groups(void)
{
	if (supervisor <= 0)
		return;
	if (shared_verdict->test > 0)
		kill(-shared_verdict->test, SIGKILL);
	kill(-supervisor, SIGKILL);
}

static void on_time_limit(int signal)
{
	verdict_record(OUTCOME_FAIL, "timed out");
	end_test_groups();
}

static void on_interrupt(int signal)
{
	end_test_groups();
	_exit(128 + signal);
}

static void print_verdict(const char *name)
{
	static const char *const words[] = {
		[OUTCOME_PASS] = "PASS", [OUTCOME_FAIL] = "FAIL", [OUTCOME_SKIP] = "SKIP"};
	char *message = shared_verdict->message;

	for (char *next = message; *next; next++) {
		if (*next < ' ' || *next > '~')
			*next = '?';
	}
	printf("%s %s%s%s\n", words[shared_verdict->outcome], name, *message ? ": " : "", message);
	fflush(stdout);
}

static unsigned slowdown(void)
{
	const char *factor = getenv("BEHAVIOUR_SLOWDOWN");

	return factor ? strtoul(factor, NULL, 10) : 1;
}

static bool run_test(const struct check_entry *entry)
{
	const char *temporary = getenv("TMPDIR");
	char directory[PATH_MAX];
	int status;

	snprintf(directory, sizeof(directory), "%s/behaviour-XXXXXX", temporary ?: "/tmp");
	if (!mkdtemp(directory) || chmod(directory, 0755) < 0)
		die("cannot make a directory for the test");
	/* A fresh page, which a process left by an earlier test cannot write. */
	shared_verdict = mmap(NULL, sizeof(*shared_verdict), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared_verdict == MAP_FAILED)
		die("cannot map shared memory");

	supervisor = IN_CHILD(supervise(entry, directory));
	alarm(entry->seconds * slowdown());
	if (TEMP_FAILURE_RETRY(waitpid(supervisor, &status, 0)) < 0)
		die("cannot wait for the test");
	alarm(0);
	if (status != 0)
		verdict_record(OUTCOME_FAIL, "its parent ended with wait status %#x", status);
	end_test_groups();
	supervisor = 0;
	remove_tree(AT_FDCWD, directory);
	print_verdict(entry->name);

	struct verdict *verdict = shared_verdict;
	bool failed = verdict->outcome == OUTCOME_FAIL;
	shared_verdict = NULL;
	munmap(verdict, sizeof(*verdict));
	return !failed;
}

/* Whatever started us may have left signals ignored, or descriptors open. */
static void prepare_process(void)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	signal(SIGALRM, on_time_limit);
	signal(SIGINT, on_interrupt);
	signal(SIGTERM, on_interrupt);
	umask(022);
	close(STDIN_FILENO);
	if (open("/dev/null", O_RDONLY) != STDIN_FILENO)
		die("cannot open /dev/null");
	close_range(STDERR_FILENO + 1, ~0U, 0);
}

static bool selected(const struct check_entry *entry, char **patterns)
{
	for (char **pattern = patterns; *pattern; pattern++) {
		if (fnmatch(*pattern, entry->name, 0) == 0)
			return entry->test;
	}
	return entry->test && !*patterns;
}

static int run_helper(int argc, char **argv)
{
	for (const struct check_entry *entry = entries; entry; entry = entry->next) {
		if (entry->helper && strcmp(entry->name, argv[0]) == 0)
			return entry->helper(argc, argv);
	}
	fprintf(stderr, "%s: no helper is named %s\n", program_invocation_short_name, argv[0]);
	return EXIT_RUNNER_ERROR;
}

int main(int argc, char **argv)
{
	static char program[PATH_MAX];

	if (!realpath("/proc/self/exe", program))
		snprintf(program, sizeof(program), "%s", (const char *)getauxval(AT_EXECFN));
	check_program = program;
	if (argc > 2 && strcmp(argv[1], "--helper") == 0)
		return run_helper(argc - 2, argv + 2);

	bool list = argc > 1 && strcmp(argv[1], "--list") == 0;
	char **patterns = argv + 1 + list;
	bool found = false;
	bool passed = true;

	prepare_process();
	for (const struct check_entry *entry = entries; entry; entry = entry->next) {
		if (!selected(entry, patterns))
			continue;
		found = true;
		if (list)
			puts(entry->name);
		else
			passed &= run_test(entry);
	}
	if (!found) {
		fprintf(stderr, "%s: no test matches\n", program_invocation_short_name);
		return EXIT_RUNNER_ERROR;
	}
	return !passed;
}
