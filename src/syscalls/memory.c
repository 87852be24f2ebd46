/* Calls that manage the address space. */
#include <linux/mman.h>

#include "sentry/mm/change.h"
#include "sentry/mm/copy.h"
#include "sentry/mm/table.h"
#include "sentry/task.h"
#include "syscalls/table.h"

/* Those that MAP_SHARED_VALIDATE accepts. */
#define KNOWN_MAP_FLAGS                                                                            \
	(MAP_TYPE | MAP_FIXED | MAP_ANONYMOUS | MAP_32BIT | MAP_GROWSDOWN | MAP_DENYWRITE |        \
	 MAP_EXECUTABLE | MAP_LOCKED | MAP_NORESERVE | MAP_POPULATE | MAP_NONBLOCK | MAP_STACK |   \
	 MAP_HUGETLB | MAP_FIXED_NOREPLACE)

static int check_map_flags(struct task *task, uint64_t flags)
{
	uint64_t type = flags & MAP_TYPE;
	bool anonymous = flags & MAP_ANONYMOUS;

	if (type != MAP_PRIVATE && type != MAP_SHARED && (type != MAP_SHARED_VALIDATE || anonymous))
		return -EINVAL;
	if (type == MAP_SHARED_VALIDATE && (flags & ~KNOWN_MAP_FLAGS))
		return -EOPNOTSUPP;
	if (type != MAP_PRIVATE && (flags & MAP_GROWSDOWN))
		return -EINVAL;
	/* As on a machine with no huge pages set aside. */
	if (flags & MAP_HUGETLB)
		return (int)unsupported(task, anonymous ? -ENOMEM : -EINVAL);
	return 0;
}

MAY_BLOCK static long sys_mmap(struct task *task, guest_addr address, uint64_t length, int prot,
			       uint64_t flags, int fd, uint64_t offset)
{
	AUTO(file) struct file *file = NULL;

	if (offset % PAGE_BYTES != 0)
		return -EINVAL;
	if (!(flags & MAP_ANONYMOUS))
		TRY(fd_lookup(task->files, fd, &file));
	TRY(check_map_flags(task, flags));

	bool populates = (flags & (MAP_POPULATE | MAP_NONBLOCK)) == MAP_POPULATE ||
			 (flags & MAP_LOCKED) ||
			 (task->mm->lock_future && !task->mm->lock_on_fault);
	long start = TRY(mm_map(task, &(struct map_request){.address = address,
							    .length = length,
							    .prot = prot,
							    .flags = (int)flags,
							    .file = file,
							    .offset = offset,
							    .ends_call = !populates}));
	if (populates)
		mm_populate(task, start, start + length, MADV_NORMAL);
	return start;
}
SYSCALL(mmap, PARTIAL("no MAP_HUGETLB"), ARG_POINTER, ARG_SIZE, ARG_PROT, ARG_MAP_FLAGS, ARG_FD,
	ARG_HEX);

MAY_BLOCK static long sys_munmap(struct task *task, guest_addr address, uint64_t length)
{
	return mm_unmap_and_return(task, address, length);
}
SYSCALL(munmap, FULL, ARG_POINTER, ARG_SIZE);

MAY_BLOCK static long sys_mprotect(struct task *task, guest_addr address, uint64_t length, int prot)
{
	return mm_protect(task, address, length, prot);
}
SYSCALL(mprotect, FULL, ARG_POINTER, ARG_SIZE, ARG_PROT);

MAY_BLOCK static long sys_mremap(struct task *task, guest_addr from, uint64_t old_length,
				 uint64_t new_length, int flags, guest_addr to)
{
	return mm_remap(task, from, old_length, new_length, flags, to);
}
SYSCALL(mremap, FULL, ARG_POINTER, ARG_SIZE, ARG_SIZE, ARG_HEX, ARG_POINTER);

MAY_BLOCK static long sys_brk(struct task *task, guest_addr wanted)
{
	return (long)mm_set_break(task, wanted);
}
SYSCALL(brk, FULL, ARG_POINTER);

MAY_BLOCK static long sys_madvise(struct task *task, guest_addr address, uint64_t length,
				  int advice)
{
	TRY(mm_advise(task, address, length, advice));
	if (advice == MADV_POPULATE_READ || advice == MADV_POPULATE_WRITE)
		return mm_populate(task, address, address + length, advice);
	return 0;
}
SYSCALL(madvise,
	PARTIAL("of the hints, only MADV_NOHUGEPAGE is acted on; no KSM, poisoning or "
		"MADV_COLLAPSE"),
	ARG_POINTER, ARG_SIZE, ARG_INT);

MAY_BLOCK static long sys_msync(struct task *task, guest_addr address, uint64_t length, int flags)
{
	return mm_sync(task, address, length, flags);
}
SYSCALL(msync, FULL, ARG_POINTER, ARG_SIZE, ARG_HEX);

MAY_BLOCK static long sys_mincore(struct task *task, guest_addr address, uint64_t length,
				  guest_addr vector)
{
	guest_addr end;

	if (address % PAGE_BYTES != 0)
		return -EINVAL;
	if (ADD_OVERFLOWS(address, length, &end) ||
	    table_mapped_until(task->mm, address, end) < end)
		return -ENOMEM;
	return mm_report_residence(task, address, ALIGN_UP(length, PAGE_BYTES) / PAGE_BYTES,
				   vector);
}
SYSCALL(mincore, PARTIAL("every page of a host file is reported as resident"), ARG_POINTER,
	ARG_SIZE, ARG_POINTER);

#define LOCKS_ARE_COUNTED PARTIAL("locks are counted and shown, but the host may still swap")

MAY_BLOCK static long sys_mlock2(struct task *task, guest_addr address, uint64_t length, int flags)
{
	if (flags & ~MLOCK_ONFAULT)
		return -EINVAL;
	TRY(mm_lock_range(task, address, length, true));
	return flags & MLOCK_ONFAULT ? 0
				     : mm_populate(task, address, address + length, MADV_NORMAL);
}
SYSCALL(mlock2, LOCKS_ARE_COUNTED, ARG_POINTER, ARG_SIZE, ARG_HEX);

MAY_BLOCK static long sys_mlock(struct task *task, guest_addr address, uint64_t length)
{
	return sys_mlock2(task, address, length, 0);
}
SYSCALL(mlock, LOCKS_ARE_COUNTED, ARG_POINTER, ARG_SIZE);

MAY_BLOCK static long sys_munlock(struct task *task, guest_addr address, uint64_t length)
{
	return mm_lock_range(task, address, length, false);
}
SYSCALL(munlock, FULL, ARG_POINTER, ARG_SIZE);

MAY_BLOCK static long sys_mlockall(struct task *task, int flags)
{
	if (!(flags & (MCL_CURRENT | MCL_FUTURE)) ||
	    (flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)))
		return -EINVAL;
	return mm_lock_all(task, flags);
}
SYSCALL(mlockall, LOCKS_ARE_COUNTED, ARG_HEX);

MAY_BLOCK static long sys_munlockall(struct task *task)
{
	mm_unlock_all(task);
	return 0;
}
SYSCALL(munlockall, FULL);
