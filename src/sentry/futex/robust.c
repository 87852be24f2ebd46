/* The robust list: the locks that a task holds, which must not stay locked when it dies. */
#include <linux/futex.h>

#include "sentry/futex/board.h"
#include "sentry/futex/pi.h"
#include "sentry/mm/mm.h"
#include "sentry/task.h"

/* The low bit of a link says that the lock it leads to is a PI futex. */
#define LINK_TO_PI 1ULL

/* Laid out as the guest's struct robust_list_head. */
struct robust_head {
	guest_addr first;
	uint64_t word_offset; /* from an entry to its futex word */
	guest_addr changing;  /* an entry that is being added or removed */
};

MAY_BLOCK static int release_lock(struct task *task, const struct robust_head *head,
				  guest_addr link, bool changing)
{
	guest_addr address = (link & ~LINK_TO_PI) + head->word_offset;
	bool plain = !(link & LINK_TO_PI);
	uint32_t value, found;

	if (address % sizeof(value) != 0)
		return -EINVAL;
	TRY(futex_read(task, address, &found));
	/*
	 * The task died between unlocking and waking a waiter, or between being woken and locking.
	 */
	if (changing && plain && !(found & FUTEX_TID_MASK))
		futex_wake_one(task, address);
	/* Others can only add FUTEX_WAITERS to a word that is ours, so two rounds are enough. */
	for (int round = 0; round < 2; round++) {
		value = found;
		if ((value & FUTEX_TID_MASK) != (uint32_t)task_id(task))
			break;
		TRY(mm_compare_exchange(task, address, &found,
					(value & FUTEX_WAITERS) | FUTEX_OWNER_DIED));
		if (found != value)
			continue;
		if (plain && (value & FUTEX_WAITERS))
			futex_wake_one(task, address);
		break;
	}
	return 0;
}

MAY_BLOCK static void release_robust_list(struct task *task, guest_addr list)
{
	struct robust_head head;

	if (mm_read(task->mm, &head, list, sizeof(head)) != sizeof(head))
		return;

	guest_addr link = head.first, changing = head.changing & ~LINK_TO_PI;

	for (int walked = 0; walked < ROBUST_LIST_LIMIT; walked++) {
		guest_addr entry = link & ~LINK_TO_PI, next;

		if (entry == list)
			break;

		/* The link is read first: a released lock's next owner may free the entry. */
		bool has_next = mm_read(task->mm, &next, entry, sizeof(next)) == sizeof(next);

		if ((entry != changing && release_lock(task, &head, link, false) < 0) || !has_next)
			return;
		link = next;
	}
	if (changing)
		release_lock(task, &head, head.changing, true);
}

void futex_leave_mm(struct task *task)
{
	futex_board_leave(task);
	if (task->futexes.robust_list)
		release_robust_list(task, task->futexes.robust_list);
	task->futexes.robust_list = 0;
	task->futexes.gave_up = task->exiting;
	futex_abandon_pi(task);
}
