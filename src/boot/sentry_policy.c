#include "boot/sentry_policy.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "platform/platform.h"

#define FUTEX_COMMAND_IS(command) ARGUMENT_MASKED(1, UINT32_MAX & ~FUTEX_PRIVATE_FLAG, command)
#define FLAGS_AT_MOST(index, allowed) ARGUMENT_LACKS(index, UINT32_MAX & ~(allowed))

/*
 * Assume that a guest has taken over the sentry: this table and its platform's are what it then
 * has. No call takes a path, creates a socket or a process, or makes memory executable.
 * docs/allowlists.md shows the same rows, and a test keeps the two equal.
 */
static const struct host_call calls[] = {
	/* Guests. */
	ALLOW_CALL(ppoll, "wait for a guest's call, a host event or a timer"),
	ALLOW_CALL_IF(futex, "wake a stub that sleeps on its mailbox, or one of our threads",
		      FUTEX_COMMAND_IS(FUTEX_WAKE)),
	ALLOW_CALL_IF(futex, "wait for the kernel lock, or for a stub's copy",
		      FUTEX_COMMAND_IS(FUTEX_WAIT)),
	ALLOW_CALL(process_vm_readv, "copy from a guest"),
	ALLOW_CALL(process_vm_writev, "copy to a guest"),
	ALLOW_CALL(kill, "end a stub; the PID namespace holds nothing else"),
	ALLOW_CALL(tgkill, "interrupt a guest thread"),
	ALLOW_CALL(setpgid, "group the stubs"),
	ALLOW_CALL(getpgid, "check whose child a new stub is"),
	ALLOW_CALL(waitid, "reap stubs"),
	ALLOW_CALL(sched_setaffinity, "keep a stub on the worker's core, or off it"),
	ALLOW_CALL(getcpu, "tell whether a stub shares the worker's core"),

	/* Descriptors that the sentry already holds, or gets from the gofer. */
	ALLOW_CALL(read, "standard input, and the channels to the launcher and the gofer"),
	ALLOW_CALL(write, "standard output, the log and crash reports"),
	ALLOW_CALL(pread64, "read host files and memory files"),
	ALLOW_CALL(pwrite64, "write host files and memory files"),
	ALLOW_CALL(pwritev2, "append to host files"),
	ALLOW_CALL(lseek, "find holes, and share the position of a redirected stream"),
	ALLOW_CALL(fstat, "the size and times of an open file"),
	ALLOW_CALL(ftruncate, "resize a file that is open for writing"),
	ALLOW_CALL(fallocate, "reserve space in such a file, or punch a hole"),
	ALLOW_CALL(fsync, "flush a redirected stream"),
	ALLOW_CALL(close, "release a descriptor"),
	ALLOW_CALL_IF(sendmsg, "talk to the gofer, and to standard streams that are sockets",
		      FLAGS_AT_MOST(2, MSG_DONTWAIT | MSG_NOSIGNAL)),
	ALLOW_CALL(recvmsg, "receive the gofer's descriptors, and read such streams"),
	ALLOW_CALL_IF(sendmmsg, "send a batch of frames to the packet socket of --netns",
		      INT_ARGUMENT_IS(3, MSG_DONTWAIT)),
	ALLOW_CALL_IF(recvmmsg, "receive a batch from it", INT_ARGUMENT_IS(3, MSG_DONTWAIT)),
	ALLOW_CALL(epoll_ctl, "choose the host descriptors to watch"),
	ALLOW_CALL(epoll_wait, "learn which of them are ready"),

	/* The sentry's own memory. */
	ALLOW_CALL(memfd_create, "back a tmpfs file that a guest maps"),
	ALLOW_CALL_IF(mmap, "the heap, fiber stacks and mailboxes; never executable",
		      ARGUMENT_LACKS(2, PROT_EXEC)),
	ALLOW_CALL_IF(mprotect, "guard pages; never executable", ARGUMENT_LACKS(2, PROT_EXEC)),
	ALLOW_CALL(munmap, "release memory"),
	ALLOW_CALL(mremap, "grow a large block of the heap"),
	ALLOW_CALL(brk, "grow the heap"),
	ALLOW_CALL_IF(madvise, "give back free pages of the heap, and of idle stacks",
		      INT_ARGUMENT_IS(2, MADV_DONTNEED)),

	/* The rest. */
	ALLOW_CALL(clock_gettime, "the CPU clocks of stubs, and the time where there is no vDSO"),
	ALLOW_CALL(getrandom, "random bytes for guests, addresses and hash keys"),
	ALLOW_CALL(restart_syscall, "go on waiting after the host has stopped and continued it"),
	ALLOW_CALL(exit_group, "exit"),
	FAIL_CALL(openat, EACCES, "the C library looks for settings, and does without them"),
	FAIL_CALL(clone3, ENOSYS, "the C library probes for it"),

#ifdef __SANITIZE_ADDRESS__
	SANITIZER_CALLS,
	ALLOW_CALL(getpid, "the sanitizer's reports"),
#endif
};

struct seccomp_policy sentry_policy(const char *platform)
{
	return (struct seccomp_policy){
		.process = "sentry",
		.calls = calls,
		.count = ARRAY_SIZE(calls),
		.traps = true,
		.more = platform_host_calls(platform),
	};
}
