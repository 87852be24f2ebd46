/* Copies between two guest processes. */
#include "base/heap.h"
#include "sentry/mm/mm.h"
#include "sentry/task.h"
#include "syscalls/io_argument.h"
#include "syscalls/table.h"

#define BOUNCE_BYTES (64 * KIB)

struct transfer {
	struct mm *remote;
	struct io local;
	bool writing;
	void *bounce;
};

/* Returns the bytes moved, which are fewer than `size` after a fault on either side. */
static size_t move_piece(struct transfer *transfer, guest_addr remote, size_t size)
{
	if (transfer->writing) {
		ssize_t taken = io_take(&transfer->local, transfer->bounce, size);

		return taken > 0 ? mm_write(transfer->remote, remote, transfer->bounce, taken) : 0;
	}
	size_t got = mm_read(transfer->remote, transfer->bounce, remote, size);
	ssize_t put = io_put(&transfer->local, transfer->bounce, got);
	return MAX(put, 0);
}

static long move_all(struct transfer *transfer, const struct io_vector *remote)
{
	size_t total = 0;

	for (size_t i = 0; i < remote->count; i++) {
		const struct io_segment *segment = &remote->segments[i];

		for (size_t done = 0; done < segment->length && transfer->local.remaining > 0;) {
			size_t piece = MIN(segment->length - done,
					   MIN(transfer->local.remaining, BOUNCE_BYTES));
			size_t moved = move_piece(transfer, segment->base + done, piece);

			total += moved;
			done += moved;
			if (moved < piece)
				return total > 0 ? (long)total : -EFAULT;
		}
	}
	return (long)total;
}

static long copy_between(struct task *task, pid_t pid, const struct io_vector *local,
			 const struct io_vector *remote, bool writing)
{
	struct task *target = task_find(task, pid);

	if (!target || !target->mm)
		return -ESRCH;
	if (!task_may_inspect(task, target, false))
		return -EPERM;

	AUTO(heap) void *bounce = heap_alloc_uninitialized(BOUNCE_BYTES);
	if (!bounce)
		return -ENOMEM;
	struct transfer transfer = {target->mm,
				    io_for_guest(&task->caller, local->segments, local->count),
				    writing, bounce};
	return move_all(&transfer, remote);
}

#define DEFINE_COPY(name, writing)                                                                 \
	static long sys_##name(struct task *task, pid_t pid, guest_addr local_array,               \
			       uint64_t local_count, guest_addr remote_array,                      \
			       uint64_t remote_count, uint64_t flags)                              \
	{                                                                                          \
		AUTO(io_vector) struct io_vector local = {0};                                      \
		AUTO(io_vector) struct io_vector remote = {0};                                     \
                                                                                                   \
		if (flags)                                                                         \
			return -EINVAL;                                                            \
		TRY(io_vector_read(task, local_array, local_count, &local));                       \
		TRY(io_vector_read(task, remote_array, remote_count, &remote));                    \
		return copy_between(task, pid, &local, &remote, writing);                          \
	}

DEFINE_COPY(process_vm_readv, false)
SYSCALL(process_vm_readv, FULL, ARG_INT, ARG_IOVECS, ARG_SIZE, ARG_IOVECS, ARG_SIZE, ARG_HEX);

DEFINE_COPY(process_vm_writev, true)
SYSCALL(process_vm_writev, FULL, ARG_INT, ARG_IOVECS, ARG_SIZE, ARG_IOVECS, ARG_SIZE, ARG_HEX);
