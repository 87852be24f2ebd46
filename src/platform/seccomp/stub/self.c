/* Calls about the calling thread and its process. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "platform/seccomp/stub/answer.h"

#define UNBLOCKABLE (1ULL << (SIGKILL - 1) | 1ULL << (SIGSTOP - 1))

static bool journal_value(struct shortcuts *shortcuts, enum journal_kind kind, uint64_t value)
{
	return journal_append(shortcuts, &(struct journal_entry){kind, .value = value});
}

/* As on Linux, the change stands even if the old value cannot be stored. */
static long give_previous(guest_addr to, const void *previous, size_t size)
{
	return !to || copy_to_guest(to, previous, size) ? 0 : -EFAULT;
}

static long set_signal_mask(struct shortcuts *shortcuts, int how, guest_addr new, guest_addr old)
{
	uint64_t previous = shortcuts->signal_mask, mask = previous;

	if (!is_granted(shortcuts, SHORTCUT_SIGNAL_MASK))
		return NEEDS_TRIP;
	if (new) {
		if (!copy_from_guest(&mask, new, sizeof(mask)))
			return NEEDS_TRIP;
		if (how == SIG_BLOCK)
			mask |= previous;
		else if (how == SIG_UNBLOCK)
			mask = previous & ~mask;
		else if (how != SIG_SETMASK)
			return NEEDS_TRIP;
		mask &= ~UNBLOCKABLE;
	}
	if (mask != previous && !journal_value(shortcuts, JOURNAL_SIGNAL_MASK, mask))
		return NEEDS_TRIP;
	shortcuts->signal_mask = mask;
	return give_previous(old, &previous, sizeof(previous));
}

static long set_signal_action(struct shortcuts *shortcuts, int signal, guest_addr new,
			      guest_addr old)
{
	struct journal_entry entry = {.kind = JOURNAL_SIGNAL_ACTION, .subject = signal};

	if (!is_granted(shortcuts, SHORTCUT_SIGNAL_ACTIONS) || signal < 1 || signal > LAST_SIGNAL)
		return NEEDS_TRIP;

	struct copied_action *current = &shortcuts->actions[signal - 1];
	const struct copied_action previous = *current;
	if (new) {
		/* A child that dies looks at the action for SIGCHLD, and need make no call first.
		 */
		if (signal == SIGKILL || signal == SIGSTOP || signal == SIGCHLD ||
		    !copy_from_guest(&entry.action, new, sizeof(entry.action)))
			return NEEDS_TRIP;
		entry.action.flags &= shortcuts->known_action_flags;
		entry.action.mask &= ~UNBLOCKABLE;
		if (!journal_append(shortcuts, &entry))
			return NEEDS_TRIP;
		*current = entry.action;
	}
	return give_previous(old, &previous, sizeof(previous));
}

static long get_limit(const struct shortcuts *shortcuts, int resource, guest_addr to)
{
	const struct rlimit *limit = resource == RLIMIT_STACK ? &shortcuts->self.stack_limit
							      : &shortcuts->self.descriptor_limit;

	if (resource != RLIMIT_STACK && resource != RLIMIT_NOFILE)
		return NEEDS_TRIP;
	return copy_to_guest(to, limit, sizeof(*limit)) ? 0 : NEEDS_TRIP;
}

long answer_about_self(struct shortcuts *shortcuts, uint64_t number, const uint64_t *a)
{
	const struct copied_identity *self = &shortcuts->self;

	switch (number) {
	case SYS_getpid:
		return self->process;
	case SYS_gettid:
		return self->thread;
	case SYS_getppid:
		return self->parent;
	case SYS_getuid:
		return self->uid;
	case SYS_geteuid:
		return self->effective_uid;
	case SYS_getgid:
		return self->gid;
	case SYS_getegid:
		return self->effective_gid;
	case SYS_prlimit64:
		return a[0] || a[2] ? NEEDS_TRIP : get_limit(shortcuts, (int)a[1], a[3]);
	case SYS_brk:
		return !a[0] && is_granted(shortcuts, SHORTCUT_BREAK)
			       ? (long)shortcuts->program_break
			       : NEEDS_TRIP;
	case SYS_set_tid_address:
		return journal_value(shortcuts, JOURNAL_TID_ADDRESS, a[0]) ? self->thread
									   : NEEDS_TRIP;
	case SYS_set_robust_list:
		if (a[1] != sizeof(struct robust_list_head))
			return NEEDS_TRIP;
		return journal_value(shortcuts, JOURNAL_ROBUST_LIST, a[0]) ? 0 : NEEDS_TRIP;
	case SYS_rt_sigprocmask:
		return a[3] == sizeof(uint64_t) ? set_signal_mask(shortcuts, (int)a[0], a[1], a[2])
						: NEEDS_TRIP;
	case SYS_rt_sigaction:
		return a[3] == sizeof(uint64_t)
			       ? set_signal_action(shortcuts, (int)a[0], a[1], a[2])
			       : NEEDS_TRIP;
	default:
		return NEEDS_TRIP;
	}
}
