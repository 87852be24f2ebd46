/* Prints how many of two places its code can read: the stub, and its own mailbox. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "platform/stub/protocol.h"

static bool can_read(const volatile char *byte)
{
	int status;
	pid_t child = fork();

	if (child == 0) {
		(void)*byte;
		_exit(0);
	}
	return waitpid(child, &status, 0) == child && status == 0;
}

int main(void)
{
	char *stack = __builtin_frame_address(0);
	char *candidate = stack - (uintptr_t)stack % STUB_WINDOW_BYTES;
	int readable = 0;

	/* The first that no call can map is the window. */
	do
		candidate += STUB_WINDOW_BYTES;
	while (mmap(candidate, PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		    0) != MAP_FAILED);
	readable += can_read(candidate);
	readable += can_read(candidate + SLOT_BYTES + SLOT_STACK_BYTES);
	printf("%d\n", readable);
	return 0;
}
