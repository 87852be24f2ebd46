/*
 * The stub's half of the shortcuts (platform/shortcuts.h).
 *
 * Each function below serves a call, and returns its result or NEEDS_TRIP. They handle the usual
 * case only. Bad arguments, faults and anything rare go to the sentry, which has the full rules.
 */
#pragma once

#include "platform/stub/stub.h"

#define NEEDS_TRIP INT64_MIN

#pragma GCC visibility push(hidden)

/* answer.c. The copies give false if the guest could not have made them either. */
bool copy_from_guest(void *to, guest_addr from, size_t size);
bool copy_to_guest(guest_addr to, const void *from, size_t size);
bool is_guest_memory(guest_addr address, size_t size);
/* False if the journal is full or closed. The call then has had no effect, and needs a trip. */
bool journal_append(struct shortcuts *shortcuts, const struct journal_entry *entry);
long give_status(const struct file_status *status, guest_addr to, bool extended);
long answer_stat(struct mailbox *box, int dirfd, guest_addr path, guest_addr to, int flags,
		 bool extended);

/* self.c */
long answer_about_self(struct shortcuts *shortcuts, uint64_t number, const uint64_t *arguments);

/* waits.c */
long answer_sleep(struct mailbox *box, guest_addr request);
long answer_futex(struct mailbox *box, const uint64_t *arguments);

/* files.c */
struct delegated_file *find_delegated(const struct shortcuts *shortcuts, int fd, unsigned rights);
long answer_fstat(struct shortcuts *shortcuts, int fd, guest_addr to, bool extended);
long answer_about_file(struct mailbox *box, uint64_t number, const uint64_t *arguments);

/* names.c */
long answer_path_stat(const struct shortcuts *shortcuts, guest_addr path, bool follow,
		      guest_addr to, bool extended);
long answer_access(const struct shortcuts *shortcuts, guest_addr path, unsigned mode);
long answer_readlink(const struct shortcuts *shortcuts, guest_addr path, guest_addr to, int size);
long answer_open(const struct shortcuts *shortcuts, guest_addr path, int flags);

/* In the CPU's calls.c. */
long answer_cpu_call(struct mailbox *box, uint64_t number, const uint64_t *arguments);
/* Such a call must reach the sentry, which moves the thread out of the trampoline. */
bool trapped_in_trampoline(const struct registers *regs);

static inline bool is_granted(const struct shortcuts *shortcuts, enum shortcut shortcut)
{
	return shortcuts->granted & shortcut;
}

#pragma GCC visibility pop
