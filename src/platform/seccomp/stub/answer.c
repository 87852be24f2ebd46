/* Sorts a call by its kind, and has what the answers share. */
#include "platform/seccomp/stub/answer.h"

#include <fcntl.h>
#include <sys/syscall.h>

bool is_guest_memory(guest_addr address, size_t size)
{
	guest_addr limit = (guest_addr)stub_start;

	return address >= PAGE_BYTES && address < limit && size <= limit - address;
}

bool copy_from_guest(void *to, guest_addr from, size_t size)
{
	return is_guest_memory(from, size) && guarded_copy((uint64_t)to, from, size) >= 0;
}

bool copy_to_guest(guest_addr to, const void *from, size_t size)
{
	return is_guest_memory(to, size) && guarded_copy(to, (uint64_t)from, size) >= 0;
}

bool journal_append(struct shortcuts *shortcuts, const struct journal_entry *entry)
{
	uint32_t length = SHARED_LOAD(shortcuts->journal_state);

	/* A closed journal counts as longer than any other. */
	if (length >= JOURNAL_ENTRIES)
		return false;
	shortcuts->journal[length] = *entry;
	return __atomic_compare_exchange_n(&shortcuts->journal_state, &length, length + 1, false,
					   __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

long give_status(const struct file_status *status, guest_addr to, bool extended)
{
	struct statx converted;

	if (!extended)
		return copy_to_guest(to, &status->basic, sizeof(status->basic)) ? 0 : NEEDS_TRIP;
	file_status_to_statx(status, &converted);
	return copy_to_guest(to, &converted, sizeof(converted)) ? 0 : NEEDS_TRIP;
}

long answer_stat(struct mailbox *box, int dirfd, guest_addr path, guest_addr to, int flags,
		 bool extended)
{
	char first;

	if ((flags & ~(AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH)) ||
	    !copy_from_guest(&first, path, 1))
		return NEEDS_TRIP;
	if (first == '\0' && (flags & AT_EMPTY_PATH))
		return answer_fstat(&box->shortcuts, dirfd, to, extended);
	return answer_path_stat(&box->shortcuts, path, !(flags & AT_SYMLINK_NOFOLLOW), to,
				extended);
}

static long answer(struct mailbox *box, uint64_t number, const uint64_t *a)
{
	struct shortcuts *shortcuts = &box->shortcuts;

	switch (number) {
	case SYS_newfstatat:
		return answer_stat(box, (int)a[0], a[1], a[2], (int)a[3], false);
	case SYS_statx:
		if (a[3] & STATX__RESERVED)
			return NEEDS_TRIP;
		return answer_stat(box, (int)a[0], a[1], a[4], (int)a[2], true);
	case SYS_faccessat:
		return answer_access(shortcuts, a[1], a[2]);
	case SYS_faccessat2:
		return a[3] & ~AT_EACCESS ? NEEDS_TRIP : answer_access(shortcuts, a[1], a[2]);
	case SYS_readlinkat:
		return answer_readlink(shortcuts, a[1], a[2], (int)a[3]);
	case SYS_sched_yield:
		return 0;
	case SYS_nanosleep:
		return answer_sleep(box, a[0]);
	case SYS_clock_nanosleep:
		if (a[1] || (a[0] != CLOCK_REALTIME && a[0] != CLOCK_MONOTONIC))
			return NEEDS_TRIP;
		return answer_sleep(box, a[2]);
	case SYS_futex:
		return answer_futex(box, a);
	case SYS_openat:
		return answer_open(shortcuts, a[1], (int)a[2]);
	default:
		break;
	}

	long result = answer_about_file(box, number, a);
	if (result == NEEDS_TRIP)
		result = answer_about_self(shortcuts, number, a);
	return result == NEEDS_TRIP ? answer_cpu_call(box, number, a) : result;
}

/* Returns the counter of a call site. A site takes over from another that is used less. */
static uint16_t *traps_at(struct mailbox *box, guest_addr site)
{
	uint64_t hash = site * 0x9e3779b97f4a7c15ULL;
	__auto_type counter = &box->sites[(hash >> 48) % STUB_SITE_COUNTERS];
	uint16_t tag = hash >> 32;

	if (counter->tag == tag)
		return &counter->traps;
	if (counter->traps > 0 && counter->traps < TRAPS_BEFORE_PATCH) {
		counter->traps--;
		return NULL;
	}
	counter->tag = tag;
	counter->traps = 0;
	return &counter->traps;
}

bool answer_call(struct mailbox *box, uint64_t number, bool trapped)
{
	struct shortcuts *shortcuts = &box->shortcuts;
	uint64_t arguments[6];
	uint16_t *traps = NULL;

	box->site_is_hot = false;
	/* A trip alone would not do: the host treats a thread that has slept as one to favour. */
	if (number == SYS_sched_yield)
		host_call(SYS_sched_yield, 0, 0, 0, 0, 0, 0);
	if (!is_granted(shortcuts, SHORTCUT_SELF) ||
	    (SHARED_LOAD(shortcuts->journal_state) & JOURNAL_CLOSED))
		return false;
	if (trapped) {
		if (trapped_in_trampoline(&box->regs))
			return false;
		traps = traps_at(box, registers_pc(&box->regs));
	}
	/* This one call goes to the sentry, so that it patches the site. */
	if (traps && *traps == TRAPS_BEFORE_PATCH) {
		++*traps;
		box->site_is_hot = true;
		return false;
	}

	registers_call_arguments(&box->regs, arguments);
	long result = answer(box, number, arguments);
	if (result == NEEDS_TRIP)
		return false;
	if (traps && *traps < TRAPS_BEFORE_PATCH)
		++*traps;
	shortcuts->answered++;
	registers_set_result(&box->regs, result);
	return true;
}
