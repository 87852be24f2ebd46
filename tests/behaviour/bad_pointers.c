/* Each call that takes a pointer gives EFAULT for a bad one, whatever kind of bad it is. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "helpers.h"

#define PAGE 4096
#define SIGSET_BYTES 8

/* Not mapped; mapped without access; not canonical; the kernel's. */
static void *bad[4];

__attribute__((constructor)) static void find_bad_addresses(void)
{
	bad[0] = bad_address;
	bad[1] = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bad[2] = (void *)0x8000000000000000; // NOLINT(performance-no-int-to-ptr)
	bad[3] = (void *)0xffffffff81000000; // NOLINT(performance-no-int-to-ptr)
}

/* The arguments use BAD, and are evaluated again for each kind. The last are zero. */
#define FAULTS(call, ...)                                                                          \
	for (size_t kind = 0; kind < sizeof(bad) / sizeof(*bad); kind++)                           \
	CHECK_FAILS(syscall(SYS_##call, __VA_ARGS__, 0L, 0L, 0L, 0L, 0L), EFAULT)
#define BAD bad[kind]

static char good[PAGE];

static int file_with_data(void)
{
	write_file("file", "data");
	return CHECK_OK(open("file", O_RDWR));
}

static int with_something_to_read(int type)
{
	int ends[2];

	CHECK_OK(type ? socketpair(AF_UNIX, type, 0, ends) : pipe(ends));
	CHECK_OK(write(ends[1], "data", 4));
	return ends[0];
}

static pid_t zombie(void)
{
	return IN_CHILD({});
}

TEST(in_a_path)
{
	file_with_data();
	FAULTS(access, BAD);
	FAULTS(chdir, BAD);
	FAULTS(chmod, BAD);
	FAULTS(chown, BAD);
	FAULTS(creat, BAD);
	FAULTS(execve, BAD);
	FAULTS(execveat, AT_FDCWD, BAD);
	FAULTS(faccessat, AT_FDCWD, BAD);
	FAULTS(faccessat2, AT_FDCWD, BAD);
	FAULTS(fchmodat, AT_FDCWD, BAD);
	FAULTS(fchownat, AT_FDCWD, BAD);
	FAULTS(futimesat, AT_FDCWD, BAD);
	FAULTS(getxattr, BAD, "user.a");
	FAULTS(inotify_add_watch, inotify_init(), BAD, IN_OPEN);
	FAULTS(lchown, BAD);
	FAULTS(link, BAD, "new");
	FAULTS(link, "file", BAD);
	FAULTS(listxattr, BAD);
	FAULTS(lstat, BAD, good);
	FAULTS(memfd_create, BAD);
	FAULTS(mkdir, BAD);
	FAULTS(mknod, BAD, S_IFIFO);
	FAULTS(mq_open, BAD);
	FAULTS(mq_unlink, BAD);
	FAULTS(open, BAD);
	FAULTS(openat2, AT_FDCWD, BAD, good, 24L);
	FAULTS(readlink, BAD, good, 1L);
	FAULTS(removexattr, BAD, "user.a");
	FAULTS(rename, BAD, "new");
	FAULTS(rename, "file", BAD);
	FAULTS(rmdir, BAD);
	FAULTS(setxattr, BAD, "user.a");
	FAULTS(stat, BAD, good);
	FAULTS(statfs, BAD, good);
	FAULTS(statx, AT_FDCWD, BAD, 0, 0, good);
	FAULTS(symlink, BAD, "new");
	FAULTS(symlink, "file", BAD);
	FAULTS(truncate, BAD);
	FAULTS(unlink, BAD);
	FAULTS(utime, BAD);
	FAULTS(utimensat, AT_FDCWD, BAD);
}

TEST(in_a_call_on_a_file)
{
	int file = file_with_data();

	CHECK_OK(symlink("file", "link"));
	FAULTS(copy_file_range, file, BAD, file, NULL, 1L);
	FAULTS(fcntl, file, F_GETLK, BAD);
	FAULTS(fcntl, file, F_SETLK, BAD);
	FAULTS(fcntl, file, F_GETOWN_EX, BAD);
	FAULTS(fgetxattr, file, BAD);
	FAULTS(fsetxattr, file, "user.a", BAD, 1L);
	FAULTS(fstat, file, BAD);
	FAULTS(fstatfs, file, BAD);
	FAULTS(getcwd, BAD, (long)PAGE);
	FAULTS(getdents, open(".", O_RDONLY), BAD, PAGE);
	FAULTS(getdents64, open(".", O_RDONLY), BAD, PAGE);
	FAULTS(ioctl, file, FIONREAD, BAD);
	FAULTS(ioctl, file, FIONBIO, BAD);
	FAULTS(openat2, AT_FDCWD, "file", BAD, 24L);
	FAULTS(pread64, file, BAD, 1L);
	FAULTS(preadv, file, BAD, 1L);
	FAULTS(pwrite64, file, BAD, 1L);
	FAULTS(pwritev, file, BAD, 1L);
	FAULTS(read, file, BAD, 1L);
	FAULTS(read, open("/dev/zero", O_RDONLY), BAD, 1L);
	FAULTS(read, open("/proc/self/stat", O_RDONLY), BAD, 1L);
	FAULTS(readlink, "link", BAD, 1L);
	FAULTS(readv, file, (&(struct iovec){BAD, 1}), 1L);
	FAULTS(sendfile, file, file, BAD, 1L);
	FAULTS(stat, "file", BAD);
	FAULTS(statx, AT_FDCWD, "file", 0, 0, BAD);
	FAULTS(utimensat, AT_FDCWD, "file", BAD);
	FAULTS(utimes, "file", BAD);
	FAULTS(write, file, BAD, 1L);
	FAULTS(writev, file, (&(struct iovec){BAD, 1}), 1L);
}

TEST(in_a_call_on_a_stream)
{
	int ends[2], set = CHECK_OK(epoll_create1(0));
	int readable = with_something_to_read(0);

	CHECK_OK(pipe(ends));
	CHECK_OK(epoll_ctl(set, EPOLL_CTL_ADD, readable, &(struct epoll_event){EPOLLIN}));
	FAULTS(epoll_ctl, set, EPOLL_CTL_ADD, ends[0], BAD);
	FAULTS(epoll_pwait, set, good, 1, 0, BAD, (long)SIGSET_BYTES);
	FAULTS(epoll_pwait2, set, good, 1, BAD);
	FAULTS(epoll_wait, set, BAD, 1);
	FAULTS(io_setup, 1, BAD);
	FAULTS(pipe, BAD);
	FAULTS(pipe2, BAD);
	FAULTS(poll, BAD, 1L);
	FAULTS(ppoll, NULL, 0L, BAD);
	FAULTS(pselect6, 0, NULL, NULL, NULL, good, BAD);
	FAULTS(read, eventfd(1, 0), BAD, 8L);
	FAULTS(read, readable, BAD, 1L);
	FAULTS(select, 1, BAD);
	FAULTS(select, 0, NULL, NULL, NULL, BAD);
	FAULTS(signalfd4, -1, BAD, (long)SIGSET_BYTES);
	FAULTS(splice, file_with_data(), BAD, ends[1], NULL, 1L);
	FAULTS(vmsplice, ends[1], BAD, 1L);
	FAULTS(write, ends[1], BAD, 1L);
}

TEST(in_a_call_on_a_socket)
{
	int stream = with_something_to_read(SOCK_STREAM);
	int internet = CHECK_OK(socket(AF_INET, SOCK_DGRAM, 0));
	socklen_t size = sizeof(struct sockaddr_in);

	FAULTS(bind, internet, BAD, size);
	FAULTS(connect, internet, BAD, size);
	FAULTS(getpeername, stream, good, BAD);
	FAULTS(getsockname, internet, BAD, &size);
	FAULTS(getsockopt, stream, SOL_SOCKET, SO_TYPE, BAD, &size);
	FAULTS(getsockopt, stream, SOL_SOCKET, SO_TYPE, good, BAD);
	FAULTS(ioctl, internet, SIOCGIFFLAGS, BAD);
	FAULTS(recvfrom, with_something_to_read(SOCK_DGRAM), BAD, 1L);
	FAULTS(recvfrom, with_something_to_read(SOCK_STREAM), BAD, 1L);
	FAULTS(recvmmsg, stream, BAD, 1);
	FAULTS(recvmsg, stream, BAD);
	FAULTS(sendmmsg, stream, BAD, 1);
	FAULTS(sendmsg, stream, BAD);
	FAULTS(sendmsg, stream, (&(struct msghdr){.msg_iov = BAD, .msg_iovlen = 1}));
	FAULTS(sendmsg, stream, (&(struct msghdr){.msg_control = BAD, .msg_controllen = 16}));
	FAULTS(sendto, stream, BAD, 1L);
	FAULTS(sendto, internet, good, 1L, 0, BAD, size);
	FAULTS(setsockopt, stream, SOL_SOCKET, SO_RCVBUF, BAD, 4);
	FAULTS(socketpair, AF_UNIX, SOCK_STREAM, 0, BAD);
}

TEST(in_a_call_on_time)
{
	int timer, timer_fd = CHECK_OK(timerfd_create(CLOCK_MONOTONIC, 0));

	CHECK_OK(syscall(SYS_timer_create, CLOCK_MONOTONIC, NULL, &timer));
	FAULTS(clock_getres, CLOCK_MONOTONIC, BAD);
	FAULTS(clock_gettime, CLOCK_MONOTONIC, BAD);
	FAULTS(clock_nanosleep, CLOCK_MONOTONIC, 0, BAD);
	FAULTS(getitimer, ITIMER_REAL, BAD);
	FAULTS(gettimeofday, BAD);
	FAULTS(gettimeofday, NULL, BAD);
	FAULTS(nanosleep, BAD);
	FAULTS(setitimer, ITIMER_VIRTUAL, BAD);
	FAULTS(setitimer, ITIMER_VIRTUAL, good, BAD);
	FAULTS(time, BAD);
	FAULTS(timer_create, CLOCK_MONOTONIC, BAD, good);
	FAULTS(timer_create, CLOCK_MONOTONIC, NULL, BAD);
	FAULTS(timer_gettime, timer, BAD);
	FAULTS(timer_settime, timer, 0, BAD);
	FAULTS(timerfd_gettime, timer_fd, BAD);
	FAULTS(timerfd_settime, timer_fd, 0, BAD);
	FAULTS(times, BAD);
}

TEST(in_a_call_on_signals_or_futexes)
{
	FAULTS(futex, BAD, FUTEX_WAIT);
	FAULTS(futex, BAD, FUTEX_LOCK_PI);
	FAULTS(futex, good, FUTEX_WAIT, 0, BAD);
	FAULTS(get_robust_list, 0, BAD, good);
	FAULTS(rt_sigaction, SIGUSR1, BAD, NULL, (long)SIGSET_BYTES);
	FAULTS(rt_sigaction, SIGUSR1, NULL, BAD, (long)SIGSET_BYTES);
	FAULTS(rt_sigpending, BAD, (long)SIGSET_BYTES);
	FAULTS(rt_sigprocmask, SIG_BLOCK, BAD, NULL, (long)SIGSET_BYTES);
	FAULTS(rt_sigprocmask, SIG_BLOCK, NULL, BAD, (long)SIGSET_BYTES);
	FAULTS(rt_sigqueueinfo, getpid(), 0, BAD);
	FAULTS(rt_sigsuspend, BAD, (long)SIGSET_BYTES);
	FAULTS(rt_sigtimedwait, BAD, NULL, NULL, (long)SIGSET_BYTES);
	FAULTS(rt_tgsigqueueinfo, getpid(), gettid(), 0, BAD);
	FAULTS(sigaltstack, BAD);
	FAULTS(sigaltstack, NULL, BAD);
}

TEST(in_a_call_on_a_process)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct iovec byte = {good, 1};

	FAULTS(capget, BAD, good);
	FAULTS(capget, &header, BAD);
	FAULTS(capset, &header, BAD);
	FAULTS(execve, check_program, BAD);
	FAULTS(execve, check_program, ((void *[]){BAD, NULL}));
	FAULTS(getcpu, BAD);
	FAULTS(getrandom, BAD, 1L);
	FAULTS(getresgid, good, good, BAD);
	FAULTS(getresuid, BAD, good, good);
	FAULTS(getrlimit, RLIMIT_CORE, BAD);
	FAULTS(getrusage, RUSAGE_SELF, BAD);
	FAULTS(mincore, bad[1], 1L, BAD);
	FAULTS(prctl, PR_GET_NAME, BAD);
	FAULTS(prctl, PR_SET_NAME, BAD);
	FAULTS(prlimit64, 0, RLIMIT_CORE, BAD);
	FAULTS(process_vm_readv, getpid(), BAD, 1L, &byte, 1L);
	FAULTS(process_vm_readv, getpid(), &byte, 1L, (&(struct iovec){BAD, 1}), 1L);
	FAULTS(sched_getaffinity, 0, 1024L, BAD);
	FAULTS(sched_getattr, 0, BAD, 48);
	FAULTS(sched_getparam, 0, BAD);
	FAULTS(sched_rr_get_interval, 0, BAD);
	FAULTS(sched_setaffinity, 0, 8L, BAD);
	FAULTS(sched_setattr, 0, BAD);
	FAULTS(sched_setparam, 0, BAD);
	FAULTS(sched_setscheduler, 0, 0, BAD);
	FAULTS(setrlimit, RLIMIT_CORE, BAD);
	FAULTS(sysinfo, BAD);
	FAULTS(uname, BAD);
	FAULTS(wait4, zombie(), BAD);
	FAULTS(waitid, P_PID, zombie(), BAD, WEXITED);
}
