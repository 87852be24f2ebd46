/* Adding and removing mappings: mmap, munmap and brk. */
#include "sentry/mm/file_parts.h"
#include "sentry/mm/internal.h"
#include "sentry/mm/shared_anonymous.h"
#include "vfs/inodes/inode.h"
#include "vfs/observer.h"
#include "vfs/tree/mount.h"

/* Where MAP_32BIT puts things. */
#define LOW_MAPPINGS_START GIB
#define LOW_MAPPINGS_END (2 * GIB)

bool page_range(guest_addr address, uint64_t length, struct address_range *range)
{
	if (address > USER_ADDRESS_END || length > USER_ADDRESS_END - address)
		return false;
	*range = (struct address_range){address, ALIGN_UP(address + length, PAGE_BYTES)};
	return true;
}

int mm_commit(struct task *task, bool ends, struct address_range mapped)
{
	struct mm *mm = task->mm;

	if (!ends || task->ptrace.tracer || space_thread_count(mm->space) > 1)
		return thread_commit(task->thread);
	mm->unconfirmed.mapped = mapped;
	mm->unconfirmed.brk = mm->brk;
	return 0;
}

int mm_commit_in_place(struct task *task, bool ends)
{
	if (!ends || task->ptrace.tracer || !thread_shortcuts(task->thread))
		return mm_commit(task, ends, (struct address_range){0});
	/* Other threads cannot rely on it before the call returns, and it frees no range for them.
	 */
	task->mm->unconfirmed.mapped = (struct address_range){0};
	task->mm->unconfirmed.brk = 0;
	return 0;
}

void mm_take_back(struct task *task, int error)
{
	struct mm *mm = task->mm;
	AUTO(mutex) struct mutex *held = mutex_lock(&mm->lock);
	struct address_range mapped = mm->unconfirmed.mapped;
	bool was_brk = mm->unconfirmed.brk && mm->unconfirmed.brk != mm->brk;

	if (was_brk)
		mm->brk = mm->unconfirmed.brk;
	registers_set_result(&task->regs, was_brk ? (long)mm->brk : error);
	mm->unconfirmed.mapped = (struct address_range){0};
	mm->unconfirmed.brk = 0;
	if (mapped.start < mapped.end)
		mm_remove(task, mapped, false);
}

void mm_settle(struct task *task)
{
	int result = thread_commit(task->thread);

	if (result < 0)
		mm_take_back(task, result);
}

static uint64_t soft_limit(const struct task *task, int resource)
{
	return task->process->limits.of[resource].rlim_cur;
}

bool mm_may_lock(const struct task *task, uint64_t total)
{
	return task_capable(task, CAP_IPC_LOCK) || total <= soft_limit(task, RLIMIT_MEMLOCK);
}

int mm_check_limits(struct task *task, uint64_t added, int prot, unsigned flags)
{
	const struct mm *mm = task->mm;

	if ((flags & VMA_LOCKED) && !mm_may_lock(task, mm->locked_bytes + added))
		return -EAGAIN;
	if (mm->mapped_bytes + added > soft_limit(task, RLIMIT_AS))
		return -ENOMEM;
	if (counts_as_data(prot, flags) && mm->data_bytes + added > soft_limit(task, RLIMIT_DATA))
		return -ENOMEM;
	return 0;
}

guest_addr mm_choose_address(const struct mm *mm, guest_addr hint, uint64_t length, int flags)
{
	guest_addr limit = flags & MAP_32BIT ? LOW_MAPPINGS_END : mm_limit(mm);

	hint = ALIGN_DOWN(hint, PAGE_BYTES);
	if (hint > 0 && hint < MIN_MAP_ADDRESS)
		hint = MIN_MAP_ADDRESS;
	if (hint > 0 && hint <= limit && length <= limit - hint &&
	    table_is_free(mm, hint, hint + length))
		return hint;
	if (flags & MAP_32BIT)
		return table_find_gap(mm, LOW_MAPPINGS_START, LOW_MAPPINGS_END, length);
	return table_find_gap(mm, MIN_MAP_ADDRESS, mm->mmap_base, length);
}

static int place(const struct mm *mm, const struct map_request *request, struct vma *model)
{
	guest_addr start = request->address;
	uint64_t length = ALIGN_UP(request->length, PAGE_BYTES);

	if (request->length == 0)
		return -EINVAL;
	if (length == 0 || length > mm_limit(mm) || !table_has_room(mm, 1))
		return -ENOMEM;
	if (request->flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) {
		if (start > mm_limit(mm) - length)
			return -ENOMEM;
		if (!page_aligned(start))
			return -EINVAL;
		if (start < MIN_MAP_ADDRESS)
			return -EPERM;
		if ((request->flags & MAP_FIXED_NOREPLACE) &&
		    !table_is_free(mm, start, start + length))
			return -EEXIST;
		if (table_has_flag(mm, start, start + length, VMA_SEALED))
			return -ENOMEM;
	} else {
		start = mm_choose_address(mm, start, length, request->flags);
		if (!start)
			return -ENOMEM;
	}
	model->start = start;
	model->end = start + length;
	return 0;
}

/*
 * Makes the mapping private on the host, so that not even a compromised stub can write to the file
 * through it.
 */
static void forbid_writing(struct vma *model)
{
	model->flags &= ~VMA_WRITES_THROUGH;
	model->max_prot &= ~PROT_WRITE;
}

/* Checks what the open file allows, and asks it for the host file behind the mapping. */
static int attach_file(struct file *file, struct vma *model, struct host_fd **backing)
{
	uint64_t end;

	if (ADD_OVERFLOWS(model->offset, model->end - model->start, &end) || end > INT64_MAX)
		return -EOVERFLOW;
	if ((model->flags & VMA_SHARED) && !file_writable(file))
		forbid_writing(model);
	if (!file_readable(file) || (model->prot & PROT_WRITE & ~model->max_prot))
		return -EACCES;
	if (file->path.mount->flags & MS_NOEXEC)
		model->max_prot &= ~PROT_EXEC;
	if (model->prot & ~model->max_prot) {
		observe_refusal(FILE_NOEXEC, file->path.dentry, NULL);
		return -EPERM;
	}
	if (!file->ops->map)
		return -ENODEV;
	if (model->flags & VMA_GROWS_DOWN)
		return -EINVAL;

	bool writes_through = model->flags & VMA_WRITES_THROUGH;
	int outcome = TRY(file->ops->map(file, model->prot, writes_through, backing));
	if (outcome == MAP_NEVER_WRITABLE)
		forbid_writing(model);
	if (outcome == MAP_MAY_MOVE && (model->flags & VMA_SHARED))
		model->flags |= VMA_MAY_MOVE;
	if (*backing && (*backing)->whole)
		model->flags |= VMA_FILE_PART;
	if (*backing && writes_through)
		observe_write(file);
	if (*backing)
		model->file = file;
	return 0;
}

static struct vma model_for(const struct mm *mm, const struct map_request *request)
{
	struct vma model = {
		.prot = request->prot & PROT_ALL,
		.max_prot = PROT_ALL,
		.memory = request->memory,
		.offset = request->file ? request->offset : 0,
		.label = request->label,
	};

	if ((request->flags & MAP_TYPE) != MAP_PRIVATE)
		model.flags |= VMA_SHARED | VMA_WRITES_THROUGH;
	if (request->flags & MAP_NORESERVE)
		model.flags |= VMA_NO_RESERVE;
	if (request->flags & MAP_GROWSDOWN)
		model.flags |= VMA_GROWS_DOWN;
	if ((request->flags & MAP_LOCKED) || mm->lock_future)
		model.flags |= VMA_LOCKED;
	return model;
}

/* Does everything that can fail in the sentry, and queues the host's part. */
MAY_BLOCK static int prepare(struct mm *mm, struct thread *thread, struct file *file,
			     struct vma *model, struct vma **prepared)
{
	AUTO(host_fd) struct host_fd *backing = NULL;
	AUTO(shared_memory) struct shared_memory *anonymous = NULL;
	uint64_t length = model->end - model->start;

	if (file)
		TRY(attach_file(file, model, &backing));
	if ((model->flags & VMA_SHARED) && !model->file && !model->memory) {
		TRY(shared_anonymous_create(length, &anonymous, &backing));
		model->memory = anonymous;
		model->offset = 0;
	}
	TRY(table_split(mm, model->start, model->end));
	*prepared = vma_copy(model);
	if (!*prepared)
		return -ENOMEM;

	struct host_mapping mapping = {
		.address = model->start,
		.length = length,
		.prot = model->prot,
		.shared = model->flags & VMA_WRITES_THROUGH,
		.no_reserve = model->flags & VMA_NO_RESERVE,
	};
	/* The host applies its overcommit rule to anonymous memory only, so let it try that first.
	 */
	if (anonymous && length > mm->kernel->options.memory_bytes)
		thread_map(thread, &mapping);
	mapping.file = backing;
	mapping.offset = model->offset;
	map_within_file(thread, &mapping);
	return 0;
}

static void record(struct mm *mm, struct vma *vma)
{
	table_remove(mm, vma->start, vma->end);
	table_insert(mm, vma);
}

MAY_BLOCK static int add(struct task *task, struct file *file, struct vma model, bool ends)
{
	AUTO(vma) struct vma *vma = NULL;

	TRY(prepare(task->mm, task->thread, file, &model, &vma));
	TRY(mm_commit(task, ends, (struct address_range){model.start, model.end}));
	record(task->mm, TAKE(vma));
	return 0;
}

int mm_add_anonymous(struct task *task, const struct vma *model, bool ends)
{
	return add(task, NULL, *model, ends);
}

static uint64_t bytes_free_within(const struct mm *mm, guest_addr start, guest_addr end)
{
	uint64_t bytes = end - start;

	VMA_EACH(vma, mm, start, end)
		bytes -= MIN(vma->end, end) - MAX(vma->start, start);
	return bytes;
}

long mm_map(struct task *task, const struct map_request *request)
{
	struct mm *mm = task->mm;
	AUTO(mutex) struct mutex *held = mutex_lock(&mm->lock);
	struct vma model = model_for(mm, request);

	TRY(place(mm, request, &model));
	if ((request->flags & MAP_LOCKED) && !mm_may_lock(task, 1))
		return -EPERM;
	TRY(mm_check_limits(task, bytes_free_within(mm, model.start, model.end), model.prot,
			    model.flags));
	TRY(add(task, request->file, model, request->ends_call));
	return (long)model.start;
}

long mm_map_unshared(struct mm *mm, struct thread *thread, const struct map_request *request)
{
	struct vma model = model_for(mm, request);
	struct vma *vma;

	TRY(place(mm, request, &model));
	TRY(prepare(mm, thread, request->file, &model, &vma));
	record(mm, vma);
	return (long)model.start;
}

int mm_remove(struct task *task, struct address_range range, bool ends)
{
	struct mm *mm = task->mm;
	guest_addr start = range.start;
	guest_addr end = MIN(range.end, mm_limit(mm));

	if (start >= end || table_is_free(mm, start, end))
		return 0;
	TRY(table_split(mm, start, end));
	VMA_EACH(vma, mm, range.start, end) {
		if (!(vma->flags & VMA_SEALED))
			continue;
		if (start < vma->start)
			thread_unmap(task->thread, start, vma->start - start);
		start = vma->end;
	}
	if (start < end)
		thread_unmap(task->thread, start, end - start);
	TRY(mm_commit(task, ends, (struct address_range){0}));
	table_remove(mm, range.start, end);
	return 0;
}

MAY_BLOCK static int unmap(struct task *task, guest_addr address, uint64_t length, bool ends)
{
	struct address_range range;

	if (!page_aligned(address) || length == 0 || !page_range(address, length, &range))
		return -EINVAL;
	AUTO(mutex) struct mutex *held = mutex_lock(&task->mm->lock);
	return mm_remove(task, range, ends);
}

int mm_unmap(struct task *task, guest_addr address, uint64_t length)
{
	return unmap(task, address, length, false);
}

int mm_unmap_and_return(struct task *task, guest_addr address, uint64_t length)
{
	return unmap(task, address, length, true);
}

MAY_BLOCK static int grow_heap(struct task *task, guest_addr start, guest_addr end)
{
	struct mm *mm = task->mm;
	struct vma model = {
		.start = start,
		.end = end,
		.prot = PROT_READ | PROT_WRITE,
		.max_prot = PROT_ALL,
		.flags = mm->lock_future ? VMA_LOCKED : 0,
		.label = heap_label,
	};

	/* Linux keeps a page free between the heap and what follows. */
	if (!table_is_free(mm, start, end + PAGE_BYTES) || !table_has_room(mm, 1))
		return -ENOMEM;
	TRY(mm_check_limits(task, end - start, model.prot, model.flags));
	return mm_add_anonymous(task, &model, true);
}

guest_addr mm_set_break(struct task *task, guest_addr wanted)
{
	struct mm *mm = task->mm;
	AUTO(mutex) struct mutex *held = mutex_lock(&mm->lock);

	if (wanted < mm->brk_start || wanted >= mm_limit(mm))
		return mm->brk;

	guest_addr old_end = ALIGN_UP(mm->brk, PAGE_BYTES);
	guest_addr new_end = ALIGN_UP(wanted, PAGE_BYTES);
	int result = new_end > old_end
			     ? grow_heap(task, old_end, new_end)
			     : mm_remove(task, (struct address_range){new_end, old_end}, true);
	if (result == 0)
		mm->brk = wanted;
	return mm->brk;
}
