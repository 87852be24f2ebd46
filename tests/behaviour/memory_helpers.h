/* What the tests of the memory calls share. */
#pragma once

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "helpers.h"

#define PAGE 4096L
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static inline char *map_pages(long count, int prot)
{
	return CHECK_OK(mmap(NULL, count * PAGE, prot, ANONYMOUS, -1, 0));
}

/* Its first page is all 'a', its second all 'b', and so on. Returns it open for both. */
static inline int file_of_pages(const char *name, int count)
{
	int fd = CHECK_OK(open(name, O_RDWR | O_CREAT, 0644));
	char page[PAGE];

	for (int i = 0; i < count; i++)
		CHECK_EQ(write(fd, memset(page, 'a' + i, PAGE), PAGE), PAGE);
	return fd;
}

static inline bool is_mapped(void *page)
{
	return msync(page, PAGE, MS_ASYNC) == 0;
}

/* The signal that kills a child which reads the byte, or 0. */
static inline int signal_from_reading(const volatile char *byte)
{
	int status = wait_for(IN_CHILD({ (void)*byte; }));

	return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}
