#include "sentry/ipc/ipc.h"

#include "base/heap.h"
#include "sentry/ipc/mqueue.h"
#include "sentry/ipc/namespace.h"
#include "sentry/ipc/sysv.h"

int ipc_clone(struct task *child, struct task *parent, uint64_t clone_flags)
{
	return parent && (clone_flags & CLONE_SYSVSEM) ? semaphores_share_undo(child, parent) : 0;
}

void ipc_exit_task(struct task *task)
{
	semaphores_leave_undo(task);
}

void ipc_destroy_kernel(struct kernel *kernel)
{
	struct ipc_namespace *namespace = TAKE(kernel->ipc.objects);

	if (!namespace)
		return;
	message_queues_destroy(namespace);
	semaphores_destroy(namespace);
	segments_destroy(namespace);
	mqueues_destroy(namespace);
	heap_free(namespace);
}
