/*
 * Prints "CALL MICROSECONDS": the median time of each system call, for the coverage report.
 *
 * Each scene makes calls as a program would, on things of its own in a new directory, and
 * leaves nothing behind. Only calls that succeed are timed, so a runtime gets no credit for
 * refusing one quickly.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <linux/openat2.h>
#include <mqueue.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 101
#define CALL_NUMBERS 512
#define MOST_DESCRIPTORS 16 /* that a scene leaves open */
#define PAGE 4096L
#define SET_BYTES 8L
#define NS_PER_SECOND 1000000000L
#define ATTRIBUTE "user.cost"

static struct cost {
	const char *name;
	int count;
	long nanoseconds[ROUNDS];
} costs[CALL_NUMBERS];

/* For whatever a call writes. */
static long out[PAGE / sizeof(long)];
static struct iovec one_byte = {out, 1};
/* As an argument: an empty set, no time, a timer that is off, the default action. */
static const long zeros[32];

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static long timed(int number, const char *name, const long arguments[6])
{
	struct cost *cost = &costs[number];
	long start = now();
	long result = syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
			      arguments[4], arguments[5]);
	long end = now();
	long clock_cost = now() - end;

	cost->name = name;
	if (result >= 0 && cost->count < ROUNDS)
		cost->nanoseconds[cost->count++] = end - start - clock_cost;
	return result;
}

#define SIX_LONGS_(a, b, c, d, e, f, ...)                                                          \
	((const long[]){(long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)})
#define CALL(name, ...)                                                                            \
	timed(SYS_##name, #name, SIX_LONGS_(__VA_ARGS__ __VA_OPT__(, ) 0, 0, 0, 0, 0, 0))

static void identity(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	long user = CALL(getuid);
	long group = CALL(getgid);

	CALL(geteuid);
	CALL(getegid);
	CALL(getresuid, out, out, out);
	CALL(getresgid, out, out, out);
	CALL(getgroups, 0);
	CALL(setuid, user);
	CALL(setgid, group);
	CALL(setreuid, -1, -1);
	CALL(setregid, -1, -1);
	CALL(setresuid, -1, -1, -1);
	CALL(setresgid, -1, -1, -1);
	CALL(setfsuid, user);
	CALL(setfsgid, group);
	CALL(capget, &header, out);
	CALL(capset, &header, out);
	CALL(getpid);
	CALL(getppid);
	CALL(gettid);
	CALL(getpgrp);
	CALL(getpgid, 0);
	CALL(getsid, 0);
	CALL(prctl, PR_GET_NAME, out);
	CALL(umask, 022);
	CALL(uname, out);
	CALL(sysinfo, out);
	CALL(getrandom, out, 16);
}

static void scheduling(void)
{
	CALL(getrlimit, RLIMIT_CORE, out);
	CALL(setrlimit, RLIMIT_CORE, out);
	CALL(prlimit64, 0, RLIMIT_CORE, NULL, out);
	CALL(getrusage, RUSAGE_SELF, out);
	CALL(times, out);
	CALL(getpriority, PRIO_PROCESS, 0);
	CALL(sched_getaffinity, 0, sizeof(cpu_set_t), out);
	CALL(sched_setaffinity, 0, sizeof(cpu_set_t), out);
	CALL(sched_getparam, 0, out);
	CALL(sched_setparam, 0, out);
	CALL(sched_getscheduler, 0);
	CALL(sched_get_priority_max, SCHED_OTHER);
	CALL(sched_get_priority_min, SCHED_OTHER);
	CALL(sched_rr_get_interval, 0, out);
	CALL(sched_yield);
	CALL(getcpu, out);
	CALL(futex, out, FUTEX_WAKE_PRIVATE, 1);
	CALL(get_robust_list, 0, out, out + 1);
	CALL(set_robust_list, out[0], out[1]);
}

static void processes(void)
{
	long child = CALL(fork);

	if (child == 0)
		_exit(0);
	CALL(wait4, child, out, 0, NULL);
	child = CALL(clone, SIGCHLD);
	if (child == 0)
		_exit(0);

	long handle = CALL(pidfd_open, child);
	CALL(pidfd_send_signal, handle, 0);
	CALL(waitid, P_PID, child, out, WEXITED);
	CALL(close, handle);
	CALL(process_vm_readv, getpid(), &one_byte, 1, &one_byte, 1);
	CALL(process_vm_writev, getpid(), &one_byte, 1, &one_byte, 1);
}

static void signals(void)
{
	const uint64_t set = 1ULL << (SIGUSR1 - 1);
	siginfo_t queued = {.si_code = SI_QUEUE};

	CALL(rt_sigaction, SIGUSR1, zeros, NULL, SET_BYTES);
	CALL(rt_sigprocmask, SIG_BLOCK, &set, NULL, SET_BYTES);
	CALL(kill, getpid(), SIGUSR1);
	CALL(rt_sigqueueinfo, getpid(), SIGUSR1, &queued);
	CALL(tgkill, getpid(), gettid(), SIGUSR1);
	CALL(tkill, gettid(), SIGUSR1);
	CALL(rt_sigpending, out, SET_BYTES);
	CALL(rt_sigtimedwait, &set, out, zeros, SET_BYTES);
	CALL(rt_sigtimedwait, &set, out, zeros, SET_BYTES);
	CALL(sigaltstack, NULL, out);
	CALL(close, CALL(signalfd, -1, &set, SET_BYTES));
	CALL(close, CALL(signalfd4, -1, &set, SET_BYTES, 0));
}

static void timers(void)
{
	long fd = CALL(timerfd_create, CLOCK_MONOTONIC, 0);
	int timer = -1;

	CALL(timerfd_settime, fd, 0, zeros);
	CALL(timerfd_gettime, fd, out);
	CALL(close, fd);
	CALL(timer_create, CLOCK_MONOTONIC, NULL, &timer);
	CALL(timer_settime, timer, 0, zeros);
	CALL(timer_gettime, timer, out);
	CALL(timer_getoverrun, timer);
	CALL(timer_delete, timer);
	CALL(setitimer, ITIMER_REAL, zeros);
	CALL(getitimer, ITIMER_REAL, out);
	CALL(alarm, 0);
	CALL(clock_gettime, CLOCK_MONOTONIC, out);
	CALL(clock_getres, CLOCK_MONOTONIC, out);
	CALL(gettimeofday, out);
	CALL(time);
	CALL(nanosleep, zeros);
	CALL(clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, zeros);
}

static void memory(void)
{
	long address = CALL(mmap, NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	CALL(mprotect, address, 2 * PAGE, PROT_READ | PROT_WRITE);
	CALL(mremap, address, 2 * PAGE, PAGE, 0);
	CALL(mlock, address, PAGE);
	CALL(munlock, address, PAGE);
	CALL(mincore, address, PAGE, out);
	CALL(madvise, address, PAGE, MADV_DONTNEED);
	CALL(msync, address, PAGE, MS_ASYNC);
	CALL(munmap, address, PAGE);
	CALL(brk, 0);
	CALL(close, CALL(memfd_create, "cost", 0));
}

static void names(void)
{
	CALL(mkdir, "d", 0700);
	CALL(chdir, ".");
	CALL(getcwd, out, PAGE);
	CALL(rmdir, "d");
	CALL(mkdirat, AT_FDCWD, "d", 0700);
	CALL(unlinkat, AT_FDCWD, "d", AT_REMOVEDIR);
	CALL(mknod, "a", S_IFIFO | 0600);
	CALL(link, "a", "b");
	CALL(linkat, AT_FDCWD, "a", AT_FDCWD, "c");
	CALL(mknodat, AT_FDCWD, "d", S_IFIFO | 0600);
	CALL(symlink, "a", "e");
	CALL(symlinkat, "a", AT_FDCWD, "f");
	CALL(readlink, "e", out, PAGE);
	CALL(readlinkat, AT_FDCWD, "e", out, PAGE);
	CALL(rename, "f", "a");
	CALL(renameat, AT_FDCWD, "e", AT_FDCWD, "b");
	CALL(renameat2, AT_FDCWD, "d", AT_FDCWD, "c", 0);

	long directory = CALL(open, ".", O_RDONLY | O_DIRECTORY);
	CALL(getdents64, directory, out, PAGE);
	CALL(lseek, directory, 0, SEEK_SET);
	CALL(getdents, directory, out, PAGE);
	CALL(fchdir, directory);
	CALL(close, directory);
	CALL(unlink, "a");
	CALL(unlink, "b");
	CALL(unlink, "c");
}

static void attributes(void)
{
	long fd = CALL(creat, "f", 0600);

	CALL(stat, "f", out);
	CALL(lstat, "f", out);
	CALL(fstat, fd, out);
	CALL(newfstatat, AT_FDCWD, "f", out);
	CALL(statx, AT_FDCWD, "f", 0, STATX_BASIC_STATS, out);
	CALL(statfs, "f", out);
	CALL(fstatfs, fd, out);
	CALL(access, "f", R_OK);
	CALL(faccessat, AT_FDCWD, "f", R_OK);
	CALL(faccessat2, AT_FDCWD, "f", R_OK, AT_EACCESS);
	CALL(chmod, "f", 0600);
	CALL(fchmod, fd, 0600);
	CALL(fchmodat, AT_FDCWD, "f", 0600);
	CALL(chown, "f", -1, -1);
	CALL(lchown, "f", -1, -1);
	CALL(fchown, fd, -1, -1);
	CALL(fchownat, AT_FDCWD, "f", -1, -1);
	CALL(utime, "f");
	CALL(utimes, "f");
	CALL(futimesat, AT_FDCWD, "f");
	CALL(utimensat, AT_FDCWD, "f");
	CALL(setxattr, "f", ATTRIBUTE, "x", 1);
	CALL(getxattr, "f", ATTRIBUTE, out, PAGE);
	CALL(listxattr, "f", out, PAGE);
	CALL(removexattr, "f", ATTRIBUTE);
	CALL(lsetxattr, "f", ATTRIBUTE, "x", 1);
	CALL(lgetxattr, "f", ATTRIBUTE, out, PAGE);
	CALL(llistxattr, "f", out, PAGE);
	CALL(lremovexattr, "f", ATTRIBUTE);
	CALL(fsetxattr, fd, ATTRIBUTE, "x", 1);
	CALL(fgetxattr, fd, ATTRIBUTE, out, PAGE);
	CALL(flistxattr, fd, out, PAGE);
	CALL(fremovexattr, fd, ATTRIBUTE);
	CALL(close, fd);
	CALL(unlink, "f");
}

static void contents(void)
{
	long fd = CALL(openat, AT_FDCWD, "f", O_RDWR | O_CREAT, 0600);
	long reader = CALL(openat2, AT_FDCWD, "f", zeros, sizeof(struct open_how));

	CALL(fallocate, fd, 0, 0, PAGE);
	CALL(write, fd, out, 1);
	CALL(writev, fd, &one_byte, 1);
	CALL(pwrite64, fd, out, 1);
	CALL(pwritev, fd, &one_byte, 1);
	CALL(pwritev2, fd, &one_byte, 1);
	CALL(read, fd, out, 1);
	CALL(readv, fd, &one_byte, 1);
	CALL(pread64, fd, out, 1);
	CALL(preadv, fd, &one_byte, 1);
	CALL(preadv2, fd, &one_byte, 1);
	CALL(sendfile, fd, reader, NULL, 1);
	CALL(copy_file_range, reader, NULL, fd, NULL, 1);
	CALL(fadvise64, fd, 0, 0, POSIX_FADV_NORMAL);
	CALL(readahead, fd, 0, PAGE);
	CALL(sync_file_range, fd);
	CALL(fsync, fd);
	CALL(fdatasync, fd);
	CALL(flock, fd, LOCK_EX);
	CALL(fcntl, fd, F_GETFL);
	CALL(ftruncate, fd, 1);
	CALL(truncate, "f", 0);
	CALL(close, reader);

	long copy = CALL(dup, fd);
	CALL(dup2, fd, copy);
	CALL(dup3, fd, copy, O_CLOEXEC);
	CALL(close_range, copy, copy);
	CALL(close, fd);
	CALL(unlink, "f");
}

static void pipes_and_events(void)
{
	int first[2] = {-1, -1}, second[2] = {-1, -1};
	long epoll = CALL(epoll_create1, 0);
	long watcher = CALL(inotify_init1, 0);

	CALL(pipe, first);
	CALL(pipe2, second, O_CLOEXEC);
	CALL(write, first[1], out, 1);
	CALL(vmsplice, first[1], &one_byte, 1);
	CALL(ioctl, first[0], FIONREAD, out);

	struct pollfd ready = {first[0], POLLIN};
	uint64_t set = 1ULL << first[0];
	CALL(poll, &ready, 1, 0);
	CALL(ppoll, &ready, 1, zeros);
	CALL(select, first[0] + 1, &set);
	CALL(pselect6, first[0] + 1, &set);
	CALL(epoll_ctl, epoll, EPOLL_CTL_ADD, first[0], (&(struct epoll_event){EPOLLIN}));
	CALL(epoll_wait, epoll, out, 1, 0);
	CALL(epoll_pwait, epoll, out, 1, 0);
	CALL(epoll_pwait2, epoll, out, 1, zeros);
	CALL(tee, first[0], second[1], 1);
	CALL(splice, first[0], NULL, second[1], NULL, 1);
	CALL(inotify_rm_watch, watcher, CALL(inotify_add_watch, watcher, ".", IN_CREATE));
	CALL(epoll_create, 1);
	CALL(eventfd, 0);
	CALL(eventfd2, 0, 0);
	CALL(inotify_init);
}

static void sockets(void)
{
	struct sockaddr_un address = {AF_UNIX, "s"};
	struct mmsghdr message = {{.msg_iov = &one_byte, .msg_iovlen = 1}};
	long listener = CALL(socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK);
	long client = CALL(socket, AF_UNIX, SOCK_STREAM);
	socklen_t length = PAGE;

	CALL(bind, listener, &address, sizeof(address));
	CALL(listen, listener, 2);
	CALL(connect, client, &address, sizeof(address));
	CALL(connect, CALL(socket, AF_UNIX, SOCK_STREAM), &address, sizeof(address));

	long server = CALL(accept4, listener, NULL, NULL, SOCK_NONBLOCK);
	CALL(accept, listener);
	CALL(sendto, client, out, 1);
	CALL(recvfrom, server, out, 1);
	CALL(sendmsg, client, &message.msg_hdr);
	CALL(recvmsg, server, &message.msg_hdr);
	CALL(sendmmsg, client, &message, 1);
	CALL(recvmmsg, server, &message, 1);
	CALL(getsockname, server, out, &length);
	CALL(getpeername, client, out, &length);
	CALL(getsockopt, server, SOL_SOCKET, SO_TYPE, out, &length);
	CALL(setsockopt, server, SOL_SOCKET, SO_PASSCRED, zeros, sizeof(int));
	CALL(shutdown, client, SHUT_RDWR);
	CALL(socketpair, AF_UNIX, SOCK_DGRAM, 0, out);
	CALL(unlink, "s");
}

static void ipc(void)
{
	const long message[2] = {1};
	struct sembuf up = {.sem_op = 1};
	long queue = CALL(msgget, IPC_PRIVATE, 0600);
	long semaphores = CALL(semget, IPC_PRIVATE, 1, 0600);
	long segment = CALL(shmget, IPC_PRIVATE, PAGE, 0600);
	char name[32];

	CALL(msgsnd, queue, message, 1, 0);
	CALL(msgrcv, queue, out, 1, 0, IPC_NOWAIT);
	CALL(msgctl, queue, IPC_RMID);
	CALL(semop, semaphores, &up, 1);
	CALL(semtimedop, semaphores, &up, 1, zeros);
	CALL(semctl, semaphores, 0, IPC_RMID);
	CALL(shmdt, CALL(shmat, segment));
	CALL(shmctl, segment, IPC_RMID);

	snprintf(name, sizeof(name), "call-costs-%d", getpid());
	queue = CALL(mq_open, name, O_RDWR | O_CREAT | O_EXCL | O_NONBLOCK, 0600,
		     (&(struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = 1}));
	CALL(mq_unlink, name);
	CALL(mq_timedsend, queue, out, 1);
	CALL(mq_timedreceive, queue, out, 1);
	CALL(mq_getsetattr, queue, NULL, out);
	CALL(mq_notify, queue);
}

static void asynchronous_io(void)
{
	struct iocb request = {.aio_lio_opcode = IOCB_CMD_PWRITE,
			       .aio_fildes = memfd_create("cost", 0),
			       .aio_buf = (uintptr_t)out,
			       .aio_nbytes = 1};
	struct iocb *requests = &request;
	aio_context_t context = 0;

	CALL(io_setup, 1, &context);
	CALL(io_submit, context, 1, &requests);
	CALL(io_getevents, context, 1, 1, out, zeros);
	CALL(io_destroy, context);
}

static int compare_longs(const void *left, const void *right)
{
	long a = *(const long *)left, b = *(const long *)right;

	return (a > b) - (a < b);
}

static void print_median(struct cost *cost)
{
	qsort(cost->nanoseconds, cost->count, sizeof(long), compare_longs);

	long median = cost->nanoseconds[cost->count / 2];
	printf("%s %.3f\n", cost->name, (double)median / 1e3);
}

static void repeat(void (*scene)(void))
{
	long deadline = now() + NS_PER_SECOND / 2;

	for (int round = 0; round < ROUNDS && now() < deadline; round++) {
		scene();
		/* One by one, for the runtimes that lack close_range. */
		for (int fd = STDERR_FILENO + 1; fd < MOST_DESCRIPTORS; fd++)
			close(fd);
	}
}

int main(void)
{
	char directory[] = "call-costs-XXXXXX";

	if (!mkdtemp(directory) || chdir(directory) < 0)
		err(1, "cannot make a directory here");
	repeat(identity);
	repeat(scheduling);
	repeat(processes);
	repeat(signals);
	repeat(timers);
	repeat(memory);
	repeat(names);
	repeat(attributes);
	repeat(contents);
	repeat(pipes_and_events);
	repeat(sockets);
	repeat(ipc);
	repeat(asynchronous_io);
	if (chdir("..") < 0 || rmdir(directory) < 0)
		warn("cannot remove %s", directory);
	for (struct cost *cost = costs; cost < costs + CALL_NUMBERS; cost++) {
		if (cost->count > 0)
			print_median(cost);
	}
	return 0;
}
