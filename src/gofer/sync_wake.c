#include "gofer/sync_wake.h"

#include <linux/filter.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/host_fd.h"

int sync_wake_install(int socket)
{
	/* It forbids nothing, so it need not check the architecture: the sentry's policy does. */
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_recvmsg, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, socket, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = {.len = ARRAY_SIZE(steps), .filter = steps};

	TRY(host_result(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)));
	return (int)host_result(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
					SECCOMP_FILTER_FLAG_NEW_LISTENER |
						SECCOMP_FILTER_FLAG_TSYNC |
						SECCOMP_FILTER_FLAG_TSYNC_ESRCH,
					&program));
}

void sync_wake_adopt(int listener)
{
	/* Before Linux 6.6 this fails, and a notification is no faster than the socket. */
	ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
}

int sync_wake_take(int listener, uint64_t *id)
{
	struct seccomp_notif notification = {0};

	TRY((int)host_result(ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notification)));
	*id = notification.id;
	return 0;
}

void sync_wake_answer(int listener, uint64_t id)
{
	struct seccomp_notif_resp answer = {.id = id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};

	ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}
