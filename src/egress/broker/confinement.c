/* What is left to a broker that has been taken over: the host's network, and the secrets. */
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/confine.h"
#include "egress/broker/broker.h"

#define SOCKET_KIND_IS(kind) ARGUMENT_MASKED(1, UINT32_MAX & ~(SOCK_NONBLOCK | SOCK_CLOEXEC), kind)
/* The default protocols are TCP and UDP; others would load modules into the host. */
#define SOCKET_IS(family, kind)                                                                    \
	INT_ARGUMENT_IS(0, family), SOCKET_KIND_IS(kind), INT_ARGUMENT_IS(2, 0)
#define OPTION_IS(level, name) INT_ARGUMENT_IS(1, level), INT_ARGUMENT_IS(2, name)

/* docs/allowlists.md shows the same rows, and a test keeps the two equal. */
static const struct host_call calls[] = {
	ALLOW_CALL(epoll_ctl, "choose the sockets to watch"),
	ALLOW_CALL(epoll_wait, "learn which of them are ready"),
	ALLOW_CALL(ppoll, "wait for that, or for a timer"),
	ALLOW_CALL(recvmsg, "take a request of the gateway"),
	ALLOW_CALL(sendmsg, "answer it, with a stream"),
	ALLOW_CALL_IF(socketpair, "make that stream", INT_ARGUMENT_IS(0, AF_UNIX),
		      SOCKET_KIND_IS(SOCK_STREAM)),
	ALLOW_CALL_IF(socket, "TCP over IPv4", SOCKET_IS(AF_INET, SOCK_STREAM)),
	ALLOW_CALL_IF(socket, "TCP over IPv6", SOCKET_IS(AF_INET6, SOCK_STREAM)),
	ALLOW_CALL_IF(socket, "UDP over IPv4, for DNS", SOCKET_IS(AF_INET, SOCK_DGRAM)),
	ALLOW_CALL_IF(socket, "UDP over IPv6, for DNS", SOCKET_IS(AF_INET6, SOCK_DGRAM)),
	ALLOW_CALL(connect, "reach an allowed host, a name server or the proxy"),
	ALLOW_CALL(accept4, "take a connection to a published port"),
	ALLOW_CALL_IF(getsockopt, "learn whether a connection was made",
		      OPTION_IS(SOL_SOCKET, SO_ERROR)),
	ALLOW_CALL_IF(setsockopt, "send small writes at once", OPTION_IS(IPPROTO_TCP, TCP_NODELAY)),
	ALLOW_CALL_IF(setsockopt, "notice a peer that has vanished",
		      OPTION_IS(SOL_SOCKET, SO_KEEPALIVE)),
	ALLOW_CALL_IF(setsockopt, "pass on a reset", OPTION_IS(SOL_SOCKET, SO_LINGER)),
	ALLOW_CALL_IF(setsockopt, "give up on a peer that takes nothing",
		      OPTION_IS(IPPROTO_TCP, TCP_USER_TIMEOUT)),
	ALLOW_CALL(read, "read a connection"),
	ALLOW_CALL(write, "write a connection, the log and the audit record"),
	ALLOW_CALL(shutdown, "pass on the end of one direction"),
	ALLOW_CALL(close, "release a socket"),
	ALLOW_CALL(sendto, "send a DNS question"),
	ALLOW_CALL(writev, "send one over TCP"),
	ALLOW_CALL(recvfrom, "take the answer; see whether a server speaks first"),
	ALLOW_CALL(getsockname, "the resolver asks for its own address"),
	ALLOW_CALL_IF(fcntl, "the resolver reads its socket's flags", INT_ARGUMENT_IS(1, F_GETFL)),
	ALLOW_CALL_IF(fcntl, "and makes it non-blocking", INT_ARGUMENT_IS(1, F_SETFL),
		      ARGUMENT_LACKS(2, O_ASYNC)),
	ALLOW_CALL_IF(fcntl, "and close-on-exec", INT_ARGUMENT_IS(1, F_SETFD)),
	ALLOW_CALL_IF(mmap, "the heap and fiber stacks; never executable",
		      ARGUMENT_LACKS(2, PROT_EXEC)),
	ALLOW_CALL_IF(mprotect, "guard pages; never executable", ARGUMENT_LACKS(2, PROT_EXEC)),
	ALLOW_CALL(munmap, "release memory"),
	ALLOW_CALL(mremap, "grow a large block of the heap"),
	ALLOW_CALL(brk, "grow the heap"),
	ALLOW_CALL_IF(futex, "OpenSSL ends a one-time initialisation",
		      INT_ARGUMENT_IS(1, FUTEX_WAKE_PRIVATE)),
	ALLOW_CALL(getpid, "OpenSSL checks that it has not been forked"),
	ALLOW_CALL(getrandom, "keys, and the ids of DNS questions"),
	ALLOW_CALL(clock_gettime, "the time, where there is no vDSO"),
	ALLOW_CALL(gettimeofday, "the same, for OpenSSL"),
	ALLOW_CALL(restart_syscall, "go on waiting after being stopped"),
	ALLOW_CALL(exit_group, "end with the sentry"),
	FAIL_CALL(openat, EACCES, "libraries look for settings, and do without them"),
	FAIL_CALL(newfstatat, EACCES, "the same"),
	FAIL_CALL(sysinfo, ENOSYS, "the C library asks how much memory a sort may use"),

#ifdef __SANITIZE_ADDRESS__
	SANITIZER_CALLS,
#endif
};

/* The root of a user namespace that has no other user stays who it is, without its privileges. */
static int give_up_root(struct error *error)
{
	int result = geteuid() == 0 ? confine_become_nobody(true, error) : 0;

	if (result == 0 || result == -EPERM || result == -EINVAL)
		return 0;
	return error_set(error, result, "the broker cannot give up root for user %d: %s", NOBODY,
			 errno_text(result));
}

/* A user namespace is made only for the right to change the root, so it needs no map of ids. */
static int leave_host_root(struct error *error)
{
	if (unshare(CLONE_NEWNS) == 0) {
		TRY(confine_enter_empty_root(error));
		return give_up_root(error);
	}
	TRY(give_up_root(error));
	if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0)
		return error_from_errno(error, "the broker cannot create its namespaces");
	return confine_enter_empty_root(error);
}

int broker_confine(struct error *error)
{
	static const struct seccomp_policy policy = {"broker", calls, ARRAY_SIZE(calls)};
	pid_t launcher = getppid();

	TRY(leave_host_root(error));
	TRY(confine_drop_privileges(0, error));
	TRY(confine_bind_to_launcher("the broker's", error));
	if (getppid() != launcher)
		return error_set(error, -ESRCH, "the launcher has gone");
	return confine_seccomp(&policy, error);
}
