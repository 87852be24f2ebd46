#include "sentry/ipc/ipc.h"

int ipc_clone(struct task *child, struct task *parent, uint64_t clone_flags)
{
	return 0;
}

void ipc_exit_task(struct task *task)
{
}

void ipc_destroy_kernel(struct kernel *kernel)
{
}
