/* Calls that act on mappings where they are: mprotect, madvise, msync and mlock. */
#include "sentry/mm/internal.h"
#include "sentry/mm/pieces.h"

#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

#define LINUX_PROT_SEM 0x8
/*
 * The host may refuse to make more than this writable, so a larger change is not deferred: its
 * result is needed now.
 */
#define SURELY_COMMITTED_BYTES (16 * MIB)

static void change_flags(struct mm *mm, struct address_range range, unsigned set, unsigned clear)
{
	VMA_EACH(vma, mm, range.start, range.end) {
		if (!(vma->flags & VMA_SEALED))
			table_set_mode(mm, vma, vma->prot, (vma->flags | set) & ~clear);
	}
	table_merge(mm, range.start, range.end);
}

/* Shortens `range` to the part that may have `prot`, and returns the reason if it had to. */
static int limit_to_permitted(struct task *task, struct address_range *range, int prot)
{
	guest_addr mapped_end = table_mapped_until(task->mm, range->start, range->end);

	VMA_EACH(vma, task->mm, range->start, mapped_end) {
		guest_addr start = MAX(vma->start, range->start);
		bool becomes_data =
			counts_as_data(prot, vma->flags) && !counts_as_data(vma->prot, vma->flags);
		uint64_t data = task->mm->data_bytes + MIN(vma->end, mapped_end) - start;
		int error = 0;

		if ((vma->flags & VMA_SEALED) || (prot & ~vma->max_prot))
			error = -EACCES;
		else if (becomes_data && data > task->process->limits.of[RLIMIT_DATA].rlim_cur)
			error = -ENOMEM;
		if (error) {
			range->end = start;
			return error;
		}
	}
	if (mapped_end == range->end)
		return 0;
	range->end = mapped_end;
	return -ENOMEM;
}

int mm_protect(struct task *task, guest_addr address, uint64_t length, int prot)
{
	struct mm *mm = task->mm;
	struct address_range range;

	if (!page_aligned(address) || (prot & ~(PROT_ALL | LINUX_PROT_SEM | PROT_GROWSDOWN)))
		return -EINVAL;
	if (length == 0)
		return 0;
	if (!page_range(address, length, &range))
		return -ENOMEM;

	AUTO(mutex) struct mutex *held = mutex_lock(&mm->lock);
	if (prot & PROT_GROWSDOWN) {
		const struct vma *stack = mm_find_from(mm, address);

		if (!stack || stack->start >= range.end)
			return -ENOMEM;
		if (!(stack->flags & VMA_GROWS_DOWN))
			return -EINVAL;
		range.start = stack->start;
	}
	prot &= PROT_ALL;

	/* As on Linux, the part of the range before the first failure is still changed. */
	int obstacle = limit_to_permitted(task, &range, prot);
	if (range.start == range.end)
		return obstacle;
	TRY(table_split(mm, range.start, range.end));
	length = range.end - range.start;
	thread_protect(task->thread, range.start, length, prot);
	TRY(mm_commit_in_place(task, !(prot & PROT_WRITE) || length <= SURELY_COMMITTED_BYTES));
	VMA_EACH(vma, mm, range.start, range.end)
		table_set_mode(mm, vma, prot, vma->flags);
	table_merge(mm, range.start, range.end);
	return obstacle;
}

struct advice {
	int advice;
	int host_advice; /* or MADV_NORMAL, for a hint that the host need not hear */
	unsigned set, clear;
	bool needs_unlocked, needs_anonymous, needs_writes_through;
	int needs_prot;
};

static const struct advice advices[] = {
	{MADV_NORMAL},
	{MADV_RANDOM},
	{MADV_SEQUENTIAL},
	{MADV_WILLNEED},
	/* Whether guests reach the host's code for huge pages is for the host to say. */
	{MADV_HUGEPAGE},
	{MADV_NOHUGEPAGE, MADV_NOHUGEPAGE, .set = VMA_SMALL_PAGES},
	{MADV_DONTDUMP, .set = VMA_DONT_DUMP},
	{MADV_DODUMP, .clear = VMA_DONT_DUMP},
	{MADV_COLD, .needs_unlocked = true},
	{MADV_PAGEOUT, .needs_unlocked = true},
	{MADV_POPULATE_READ, .needs_prot = PROT_READ},
	{MADV_POPULATE_WRITE, .needs_prot = PROT_WRITE},
	{MADV_DONTNEED, MADV_DONTNEED, .needs_unlocked = true},
	{MADV_DONTNEED_LOCKED, MADV_DONTNEED},
	{MADV_FREE, MADV_FREE, .needs_unlocked = true, .needs_anonymous = true},
	{MADV_REMOVE, MADV_REMOVE, .needs_unlocked = true, .needs_writes_through = true},
	{MADV_DONTFORK, MADV_DONTFORK, .set = VMA_DONT_FORK},
	{MADV_DOFORK, MADV_DOFORK, .clear = VMA_DONT_FORK},
	{MADV_WIPEONFORK, MADV_WIPEONFORK, .set = VMA_WIPE_ON_FORK, .needs_anonymous = true},
	{MADV_KEEPONFORK, MADV_KEEPONFORK, .clear = VMA_WIPE_ON_FORK},
};

static const struct advice *find_advice(int advice)
{
	for (size_t i = 0; i < ARRAY_SIZE(advices); i++) {
		if (advices[i].advice == advice)
			return &advices[i];
	}
	return NULL;
}

static int check_advice(const struct advice *advice, const struct vma *vma)
{
	bool anonymous = !vma->file && !(vma->flags & VMA_SHARED);

	if ((advice->needs_unlocked && (vma->flags & VMA_LOCKED)) ||
	    (advice->needs_anonymous && !anonymous) || (advice->needs_prot & ~vma->prot) ||
	    (advice->host_advice && (vma->flags & VMA_SEALED)))
		return -EINVAL;
	if (advice->needs_writes_through && !(vma->flags & VMA_WRITES_THROUGH))
		return anonymous ? -EINVAL : -EACCES;
	return 0;
}

int mm_advise(struct task *task, guest_addr address, uint64_t length, int wanted)
{
	const struct advice *advice = find_advice(wanted);
	struct mm *mm = task->mm;
	struct address_range range;
	guest_addr end;

	if (!advice || !page_aligned(address) || ADD_OVERFLOWS(address, length, &end) ||
	    ALIGN_UP(end, PAGE_BYTES) < end)
		return -EINVAL;
	if (length == 0)
		return 0;
	if (!page_range(address, length, &range))
		return -ENOMEM;

	AUTO(mutex) struct mutex *held = mutex_lock(&mm->lock);
	bool changes_flags = advice->set || advice->clear;
	VMA_EACH(vma, mm, range.start, range.end)
		TRY(check_advice(advice, vma));
	if (changes_flags)
		TRY(table_split(mm, range.start, range.end));
	if (mm->pieces.count > 0)
		TRY(pieces_prepare_for_advice(task, range, advice->host_advice));
	if (advice->host_advice) {
		VMA_EACH(vma, mm, range.start, range.end) {
			guest_addr start = MAX(vma->start, range.start);

			thread_advise(task->thread, start, MIN(vma->end, range.end) - start,
				      advice->host_advice);
		}
		TRY(mm_commit_in_place(task, !changes_flags));
	}
	if (changes_flags)
		change_flags(mm, range, advice->set, advice->clear);
	return table_mapped_until(mm, range.start, range.end) == range.end ? 0 : -ENOMEM;
}

int mm_sync(struct task *task, guest_addr address, uint64_t length, int flags)
{
	struct address_range range;
	int hole = 0;

	if ((flags & ~(MS_ASYNC | MS_INVALIDATE | MS_SYNC)) || !page_aligned(address) ||
	    ((flags & MS_ASYNC) && (flags & MS_SYNC)))
		return -EINVAL;
	if (!page_range(address, length, &range))
		return -ENOMEM;

	/* A sync blocks, so each mapping is looked up afresh. */
	for (guest_addr next = range.start; next < range.end;) {
		const struct vma *vma = mm_find_from(task->mm, next);

		if (!vma || vma->start >= range.end)
			return -ENOMEM;
		if (vma->start > next)
			hole = -ENOMEM;
		if ((flags & MS_INVALIDATE) && (vma->flags & VMA_LOCKED))
			return -EBUSY;
		next = vma->end;
		if ((flags & MS_SYNC) && (vma->flags & VMA_WRITES_THROUGH) && vma->file &&
		    vma->file->ops->sync) {
			AUTO(file) struct file *file = file_get(vma->file);

			TRY(file->ops->sync(file, true));
		}
	}
	return hole;
}

int mm_set_policy(struct task *task, guest_addr start, guest_addr end, int policy)
{
	struct mm *mm = task->mm;
	AUTO(mutex) struct mutex *held = mutex_lock(&mm->lock);

	/* Only the default policy may span holes. */
	if (table_is_free(mm, start, end) || (policy && table_mapped_until(mm, start, end) < end))
		return -EFAULT;
	if (table_has_flag(mm, start, end, VMA_SEALED))
		return -EPERM;
	TRY(table_split(mm, start, end));
	VMA_EACH(vma, mm, start, end)
		vma->memory_policy = policy;
	table_merge(mm, start, end);
	return 0;
}

static uint64_t bytes_unlocked_within(const struct mm *mm, struct address_range range)
{
	uint64_t bytes = range.end - range.start;

	VMA_EACH(vma, mm, range.start, range.end) {
		if (vma->flags & VMA_LOCKED)
			bytes -= MIN(vma->end, range.end) - MAX(vma->start, range.start);
	}
	return bytes;
}

int mm_lock_range(struct task *task, guest_addr address, uint64_t length, bool locked)
{
	struct mm *mm = task->mm;
	struct address_range range;

	if (locked && !mm_may_lock(task, 1))
		return -EPERM;
	if (!page_range(address, length, &range))
		return -ENOMEM;
	range.start = ALIGN_DOWN(range.start, PAGE_BYTES);

	AUTO(mutex) struct mutex *held = mutex_lock(&mm->lock);
	if (locked && !mm_may_lock(task, mm->locked_bytes + bytes_unlocked_within(mm, range)))
		return -ENOMEM;

	struct address_range mapped = {range.start, table_mapped_until(mm, range.start, range.end)};
	TRY(table_split(mm, mapped.start, mapped.end));
	change_flags(mm, mapped, locked ? VMA_LOCKED : 0, locked ? 0 : VMA_LOCKED);
	return mapped.end == range.end ? 0 : -ENOMEM;
}

MAY_BLOCK static int lock_all(struct task *task, int flags, struct address_range *stack_range)
{
	bool current = flags & MCL_CURRENT;
	struct mm *mm = task->mm;
	AUTO(mutex) struct mutex *held = mutex_lock(&mm->lock);

	if (!mm_may_lock(task, 1))
		return -EPERM;

	/* The stack is mapped whole, and Linux would count only the little that is in use. */
	const struct vma *stack = mm_find(mm, mm->stack_start);
	struct address_range spared = {stack ? stack->start : 0, stack ? stack->end : 0};
	if (current && !mm_may_lock(task, mm->mapped_bytes - (spared.end - spared.start)))
		return -ENOMEM;
	*stack_range = spared;
	mm->lock_future = flags & MCL_FUTURE;
	mm->lock_on_fault = flags & MCL_ONFAULT;
	if (current) {
		change_flags(mm, (struct address_range){0, spared.start}, VMA_LOCKED, 0);
		change_flags(mm, (struct address_range){spared.end, USER_ADDRESS_END}, VMA_LOCKED,
			     0);
	}
	return 0;
}

int mm_lock_all(struct task *task, int flags)
{
	struct address_range stack;

	TRY(lock_all(task, flags, &stack));
	if ((flags & MCL_CURRENT) && !(flags & MCL_ONFAULT)) {
		mm_populate(task, 0, stack.start, MADV_NORMAL);
		mm_populate(task, stack.end, USER_ADDRESS_END, MADV_NORMAL);
	}
	return 0;
}

void mm_unlock_all(struct task *task)
{
	AUTO(mutex) struct mutex *held = mutex_lock(&task->mm->lock);

	task->mm->lock_future = false;
	change_flags(task->mm, (struct address_range){0, USER_ADDRESS_END}, 0, VMA_LOCKED);
}
