/*
 * Times single operations.
 *
 *	bench_operations MILLISECONDS [NAME...]
 *
 * Repeats each named operation, or all, for about that long, and prints "NAME MICROSECONDS" for
 * one repetition. It works in $TMPDIR, or /tmp.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "measure.h"

#define PAGE_BYTES 4096
#define LARGE_READ (64 << 10)
#define TOUCHED_BYTES (1 << 20)
#define WARM_UP_SHARE 0.1
/* A system file, which a sandbox gets from the host. */
#define HOST_FILE "/usr/bin/env"

static char buffer[LARGE_READ];
static char *const true_command[] = {"/bin/true", NULL};
static int data_file;
static int to_echo[2], from_echo[2];
static pid_t echo_process;

static void trivial_call(void)
{
	MUST(syscall(SYS_getppid) >= 0);
}

static void stat_file(void)
{
	struct stat status;

	MUST(stat(HOST_FILE, &status) == 0);
}

static void open_and_close(void)
{
	MUST(close(open(HOST_FILE, O_RDONLY)) == 0);
}

static void make_data_file(void)
{
	char path[PAGE_BYTES];

	snprintf(path, sizeof(path), "%s/operations-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	data_file = mkstemp(path);
	MUST(data_file >= 0 && unlink(path) == 0);
	memset(buffer, 'x', sizeof(buffer));
	MUST(write(data_file, buffer, sizeof(buffer)) == sizeof(buffer));
}

static void close_data_file(void)
{
	MUST(close(data_file) == 0);
}

static void read_page(void)
{
	MUST(pread(data_file, buffer, PAGE_BYTES, 0) == PAGE_BYTES);
}

static void read_large(void)
{
	MUST(pread(data_file, buffer, LARGE_READ, 0) == LARGE_READ);
}

static void write_page(void)
{
	MUST(pwrite(data_file, buffer, PAGE_BYTES, 0) == PAGE_BYTES);
}

static void map_touch_and_unmap(size_t size, size_t touched)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(memory != MAP_FAILED);
	for (size_t offset = 0; offset < touched; offset += PAGE_BYTES)
		memory[offset] = 1;
	MUST(munmap(memory, size) == 0);
}

static void map_and_unmap(void)
{
	map_touch_and_unmap(LARGE_READ, 0);
}

static void first_touch(void)
{
	map_touch_and_unmap(TOUCHED_BYTES, TOUCHED_BYTES);
}

static void on_signal(int signal)
{
}

static void catch_signal(void)
{
	MUST(signal(SIGUSR1, on_signal) != SIG_ERR);
}

static void signal_self(void)
{
	MUST(kill(getpid(), SIGUSR1) == 0);
}

static void reap(pid_t child)
{
	int status;

	MUST(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void fork_and_wait(void)
{
	pid_t child = fork();

	if (child == 0)
		_exit(0);
	reap(child);
}

static void fork_and_exec(void)
{
	pid_t child = fork();

	if (child == 0) {
		execv(true_command[0], true_command);
		_exit(1);
	}
	reap(child);
}

static void spawn(void)
{
	pid_t child;

	MUST(posix_spawn(&child, true_command[0], NULL, NULL, true_command, environ) == 0);
	reap(child);
}

static void *empty_thread(void *argument)
{
	return NULL;
}

static void start_thread(void)
{
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, empty_thread, NULL) == 0);
	MUST(pthread_join(thread, NULL) == 0);
}

static void start_echo(void)
{
	MUST(pipe(to_echo) == 0 && pipe(from_echo) == 0);
	echo_process = fork();
	if (echo_process != 0)
		return;
	close(to_echo[1]);
	while (read(to_echo[0], buffer, 1) == 1)
		MUST(write(from_echo[1], buffer, 1) == 1);
	_exit(0);
}

static void pipe_round_trip(void)
{
	MUST(write(to_echo[1], buffer, 1) == 1 && read(from_echo[0], buffer, 1) == 1);
}

static void stop_echo(void)
{
	close(to_echo[1]);
	reap(echo_process);
	close(to_echo[0]);
	close(from_echo[0]);
	close(from_echo[1]);
}

static const struct operation {
	const char *name;
	void (*once)(void);
	void (*set_up)(void);
	void (*tear_down)(void);
} operations[] = {
	{"getppid", trivial_call},
	{"stat", stat_file},
	{"open-close", open_and_close},
	{"read-4k", read_page, make_data_file, close_data_file},
	{"read-64k", read_large, make_data_file, close_data_file},
	{"write-4k", write_page, make_data_file, close_data_file},
	{"mmap-munmap", map_and_unmap},
	{"touch-1m", first_touch},
	{"signal", signal_self, catch_signal},
	{"fork", fork_and_wait},
	{"fork-exec", fork_and_exec},
	{"spawn", spawn},
	{"thread", start_thread},
	{"pipe-round-trip", pipe_round_trip, start_echo, stop_echo},
	{NULL},
};

/* Batches grow, so that reading the clock costs next to nothing. */
static double time_of_one(const struct operation *operation, double duration)
{
	double start = now_in_microseconds();
	double elapsed;
	long done = 0;

	do {
		for (long left = done / 8 + 1; left > 0; left--, done++)
			operation->once();
		elapsed = now_in_microseconds() - start;
	} while (elapsed < duration);
	return elapsed / (double)done;
}

static void measure(const struct operation *operation, double duration)
{
	if (operation->set_up)
		operation->set_up();
	time_of_one(operation, duration * WARM_UP_SHARE);
	printf("%-16s %10.3f\n", operation->name, time_of_one(operation, duration));
	fflush(stdout);
	if (operation->tear_down)
		operation->tear_down();
}

static const struct operation *operation_named(const char *name)
{
	for (const struct operation *operation = operations; operation->name; operation++) {
		if (strcmp(operation->name, name) == 0)
			return operation;
	}
	errx(2, "no operation is named %s", name);
}

int main(int argc, char **argv)
{
	double duration = argc > 1 ? strtod(argv[1], NULL) * 1e3 : 0;

	if (!(duration > 0))
		errx(2, "usage: bench_operations MILLISECONDS [NAME...]");
	for (int i = 2; i < argc; i++)
		measure(operation_named(argv[i]), duration);
	for (const struct operation *each = operations; argc == 2 && each->name; each++)
		measure(each, duration);
	return 0;
}
