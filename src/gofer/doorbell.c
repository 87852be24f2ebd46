#include "gofer/doorbell.h"

#include <linux/filter.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/host_fd.h"

int doorbell_install(int socket)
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
					SECCOMP_FILTER_FLAG_NEW_LISTENER, &program));
}

void doorbell_adopt(int doorbell)
{
	/* Before Linux 6.6 this fails, and the doorbell is no faster than the socket. */
	ioctl(doorbell, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
}

int doorbell_take(int doorbell, uint64_t *ring)
{
	struct seccomp_notif notification = {0};

	TRY((int)host_result(ioctl(doorbell, SECCOMP_IOCTL_NOTIF_RECV, &notification)));
	*ring = notification.id;
	return 0;
}

void doorbell_answer(int doorbell, uint64_t ring)
{
	struct seccomp_notif_resp answer = {.id = ring, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};

	ioctl(doorbell, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}
