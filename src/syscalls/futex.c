/* Futexes and robust lists. */
#include <linux/futex.h>

#include "base/heap.h"
#include "base/saving/layout.h"
#include "sentry/futex/board.h"
#include "sentry/futex/pi.h"
#include "sentry/mm/copy.h"
#include "sentry/task.h"
#include "sentry/time/guest_clock.h"
#include "syscalls/table.h"

MAY_BLOCK static long resume_wait(struct task *task, const struct restart_record *record);

/* A wait with a time-out keeps its deadline across a stop, and fails after any handler. */
MAY_BLOCK static long wait_with_timeout(struct task *task, struct futex_address futex,
					uint32_t expected, uint32_t bitset, nanos deadline)
{
	int result = futex_wait(task, futex, expected, bitset, deadline);

	if (result != -ERESTARTSYS)
		return result;
	task->restart = (struct restart_record){
		.resume = resume_wait,
		.deadline = deadline,
		.arguments = {futex.address, futex.private, expected, bitset},
	};
	return -ERESTART_RESTARTBLOCK;
}

static long resume_wait(struct task *task, const struct restart_record *record)
{
	const uint64_t *saved = record->arguments;

	return wait_with_timeout(task, (struct futex_address){saved[0], saved[1]}, saved[2],
				 saved[3], record->deadline);
}

static bool takes_timeout(int command)
{
	return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
	       command == FUTEX_LOCK_PI2 || command == FUTEX_WAIT_REQUEUE_PI;
}

static int read_deadline(struct task *task, int operation, guest_addr timeout, nanos *deadline)
{
	int command = operation & FUTEX_CMD_MASK;
	bool realtime = operation & FUTEX_CLOCK_REALTIME;
	nanos time;

	*deadline = NO_DEADLINE;
	if (timeout && takes_timeout(command)) {
		TRY(nanos_from_guest(task, timeout, &time));
		if (command == FUTEX_WAIT)
			*deadline = nanos_add(clock_now() - futex_board_time_waited(task), time);
		else if (realtime || command == FUTEX_LOCK_PI)
			*deadline = deadline_from_clock(CLOCK_REALTIME, time);
		else
			*deadline = time;
	}
	if (realtime &&
	    (!takes_timeout(command) || command == FUTEX_WAIT || command == FUTEX_LOCK_PI))
		return -ENOSYS;
	return 0;
}

/* The fourth argument is a second count for the commands that take no time-out. */
MAY_BLOCK static long sys_futex(struct task *task, guest_addr address, int operation,
				uint32_t value, guest_addr timeout, guest_addr second_address,
				uint32_t third_value)
{
	int command = operation & FUTEX_CMD_MASK;
	bool private = operation & FUTEX_PRIVATE_FLAG;
	struct futex_address futex = {address, private};
	struct futex_pair pair = {futex, {second_address, private}, (int)value, (int)timeout};
	uint32_t bitset = command == FUTEX_WAIT || command == FUTEX_WAKE ? FUTEX_BITSET_MATCH_ANY
									 : third_value;
	nanos deadline;

	TRY(read_deadline(task, operation, timeout, &deadline));
	switch (command) {
	case FUTEX_WAIT:
	case FUTEX_WAIT_BITSET:
		return timeout ? wait_with_timeout(task, futex, value, bitset, deadline)
			       : futex_wait(task, futex, value, bitset, NO_DEADLINE);
	case FUTEX_WAKE:
	case FUTEX_WAKE_BITSET:
		return futex_wake(task, futex, (int)value, bitset);
	case FUTEX_REQUEUE:
		return futex_requeue(task, &pair, NULL);
	case FUTEX_CMP_REQUEUE:
		return futex_requeue(task, &pair, &third_value);
	case FUTEX_WAKE_OP:
		return futex_wake_op(task, &pair, third_value);
	case FUTEX_LOCK_PI:
	case FUTEX_LOCK_PI2:
		return futex_lock_pi(task, futex, deadline);
	case FUTEX_TRYLOCK_PI:
		return futex_try_lock_pi(task, futex);
	case FUTEX_UNLOCK_PI:
		return futex_unlock_pi(task, futex);
	case FUTEX_WAIT_REQUEUE_PI:
		return futex_wait_requeue_pi(task, &pair, value, deadline);
	case FUTEX_CMP_REQUEUE_PI:
		return futex_requeue_pi(task, &pair, third_value);
	default:
		return -ENOSYS;
	}
}
SYSCALL(futex, FULL, ARG_POINTER, ARG_FUTEX_OP, ARG_INT, ARG_TIMESPEC, ARG_POINTER, ARG_HEX);

static int read_conditions(struct task *task, guest_addr from, struct futex_condition *conditions,
			   size_t count)
{
	AUTO(heap) struct futex_waitv *given = heap_alloc_array(count, sizeof(*given));

	if (!given)
		return -ENOMEM;
	TRY(copy_from_guest(task, given, from, count * sizeof(*given)));
	for (size_t i = 0; i < count; i++) {
		if ((given[i].flags & ~FUTEX_PRIVATE_FLAG) != FUTEX_32 || given[i].__reserved ||
		    given[i].val > UINT32_MAX)
			return -EINVAL;
		conditions[i] = (struct futex_condition){
			.futex = {given[i].uaddr, given[i].flags & FUTEX_PRIVATE_FLAG},
			.expected = given[i].val,
		};
	}
	return 0;
}

MAY_BLOCK static long sys_futex_waitv(struct task *task, guest_addr waiters, unsigned count,
				      unsigned flags, guest_addr timeout, clockid_t clock)
{
	nanos deadline = NO_DEADLINE;

	if (flags || count == 0 || count > FUTEX_WAITV_MAX || !waiters)
		return -EINVAL;
	if (timeout) {
		if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC)
			return -EINVAL;
		TRY(nanos_from_guest(task, timeout, &deadline));
		deadline = deadline_from_clock(clock, deadline);
	}

	AUTO(heap)
	struct futex_condition *conditions = heap_alloc_array(count, sizeof(*conditions));

	if (!conditions)
		return -ENOMEM;
	TRY(read_conditions(task, waiters, conditions, count));
	return futex_wait_any(task, conditions, count, deadline);
}
SYSCALL(futex_waitv, FULL, ARG_POINTER, ARG_INT, ARG_HEX, ARG_TIMESPEC, ARG_CLOCK);

static long sys_set_robust_list(struct task *task, guest_addr head, size_t size)
{
	if (size != sizeof(struct robust_list_head))
		return -EINVAL;
	task->futexes.robust_list = head;
	return 0;
}
SYSCALL(set_robust_list, FULL, ARG_POINTER, ARG_SIZE);

static long sys_get_robust_list(struct task *task, pid_t tid, guest_addr head_to,
				guest_addr size_to)
{
	const struct task *target = tid ? task_find(task, tid) : task;
	uint64_t size = sizeof(struct robust_list_head);

	if (!target)
		return -ESRCH;
	if (!task_may_inspect(task, target, false))
		return -EPERM;
	TRY(COPY_OUT(task, size_to, &size));
	return COPY_OUT(task, head_to, &target->futexes.robust_list);
}
SYSCALL(get_robust_list, FULL, ARG_INT, ARG_POINTER, ARG_POINTER);

SAVED_SYMBOL(restart_record, resume, futex, resume_wait);
