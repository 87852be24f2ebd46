/*
 * Times work on many things at once, to show whether the cost of one grows with their number.
 *
 *	bench_scale NAME COUNT
 *
 * Prints "NAME MICROSECONDS" for one of them, from its making to its end. It works in the current
 * directory.
 */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "measure.h"

#define PAGE_BYTES 4096
#define MIB (1 << 20)
#define THREAD_STACK_BYTES (64 << 10)
#define EPOLL_ROUNDS 4

static void *allocate(long count, size_t size)
{
	void *array = calloc(count, size);

	MUST(array);
	return array;
}

static void processes(long count)
{
	int gate[2];
	char byte;

	MUST(pipe(gate) == 0);
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		MUST(child >= 0);
		if (child == 0) {
			close(gate[1]);
			_exit(read(gate[0], &byte, 1) != 0);
		}
	}
	close(gate[1]);
	for (long i = 0; i < count; i++) {
		int status;

		MUST(wait(&status) > 0 && status == 0);
	}
}

static void *wait_for_the_rest(void *barrier)
{
	pthread_barrier_wait(barrier);
	return NULL;
}

static void threads(long count)
{
	pthread_t *started = allocate(count, sizeof(*started));
	pthread_barrier_t barrier;
	pthread_attr_t attributes;

	pthread_barrier_init(&barrier, NULL, count + 1);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	for (long i = 0; i < count; i++)
		MUST(pthread_create(&started[i], &attributes, wait_for_the_rest, &barrier) == 0);
	pthread_barrier_wait(&barrier);
	for (long i = 0; i < count; i++)
		MUST(pthread_join(started[i], NULL) == 0);
	free(started);
}

static void epoll_set(long count)
{
	int *members = allocate(count, sizeof(*members));
	int set = epoll_create1(0);
	struct rlimit limit;

	MUST(getrlimit(RLIMIT_NOFILE, &limit) == 0);
	limit.rlim_cur = limit.rlim_max;
	MUST(setrlimit(RLIMIT_NOFILE, &limit) == 0);
	for (long i = 0; i < count; i++) {
		members[i] = eventfd(0, 0);
		struct epoll_event event = {.events = EPOLLIN, .data.fd = members[i]};
		MUST(epoll_ctl(set, EPOLL_CTL_ADD, members[i], &event) == 0);
	}
	for (long i = 0; i < count * EPOLL_ROUNDS; i++) {
		struct epoll_event event;
		eventfd_t value;

		MUST(eventfd_write(members[i % count], 1) == 0);
		MUST(epoll_wait(set, &event, 1, -1) == 1);
		MUST(eventfd_read(event.data.fd, &value) == 0);
	}
	for (long i = 0; i < count; i++)
		MUST(close(members[i]) == 0);
	free(members);
}

/* Neighbours differ in protection, so that they cannot merge. */
static void mappings(long count)
{
	char **pages = allocate(count, sizeof(*pages));

	for (long i = 0; i < count; i++) {
		pages[i] = mmap(NULL, PAGE_BYTES, i % 2 ? PROT_READ : PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		MUST(pages[i] != MAP_FAILED && pages[i][0] == 0);
	}
	for (long i = 0; i < count; i++)
		MUST(munmap(pages[i], PAGE_BYTES) == 0);
	free(pages);
}

static void files(long count)
{
	long removed = 0;

	MUST(mkdir("many", 0700) == 0 && chdir("many") == 0);
	for (long i = 0; i < count; i++) {
		char name[32];

		snprintf(name, sizeof(name), "file-%ld", i);
		MUST(close(open(name, O_WRONLY | O_CREAT | O_EXCL, 0600)) == 0);
	}

	DIR *directory = opendir(".");
	MUST(directory);
	for (const struct dirent *entry; (entry = readdir(directory));) {
		struct stat status;

		MUST(stat(entry->d_name, &status) == 0);
		if (S_ISREG(status.st_mode))
			removed += unlink(entry->d_name) == 0;
	}
	MUST(removed == count && closedir(directory) == 0);
}

static void mebibytes(long count)
{
	static char block[MIB];
	int file = open("large", O_RDWR | O_CREAT | O_EXCL, 0600);

	MUST(file >= 0 && unlink("large") == 0);
	memset(block, 'x', sizeof(block));
	for (long i = 0; i < count; i++)
		MUST(write(file, block, sizeof(block)) == sizeof(block));
	for (long i = 0; i < count; i++)
		MUST(pread(file, block, sizeof(block), i * MIB) == sizeof(block));
	MUST(close(file) == 0);
}

static const struct {
	const char *name;
	void (*run)(long count);
} loads[] = {
	{"processes", processes}, {"threads", threads}, {"epoll", epoll_set},
	{"mappings", mappings},	  {"files", files},	{"file-mib", mebibytes},
};

int main(int argc, char **argv)
{
	long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;

	for (size_t i = 0; count > 0 && i < sizeof(loads) / sizeof(*loads); i++) {
		if (strcmp(loads[i].name, argv[1]) != 0)
			continue;
		double start = now_in_microseconds();
		loads[i].run(count);
		printf("%s %.3f\n", argv[1], (now_in_microseconds() - start) / (double)count);
		return 0;
	}
	errx(2, "usage: bench_scale processes|threads|epoll|mappings|files|file-mib COUNT");
}
