/* What the files of sentry/mm share. The caller holds mm->lock. */
#pragma once

#include <sys/mman.h>

#include "sentry/mm/change.h"
#include "sentry/mm/life.h"
#include "sentry/mm/table.h"
#include "sentry/task.h"

#define PROT_ALL (PROT_READ | PROT_WRITE | PROT_EXEC)
/* Linux's own limit. Between mm_limit() and here lies the platform's own memory. */
#define USER_ADDRESS_END ((1ULL << USER_ADDRESS_BITS) - PAGE_BYTES)

static inline bool page_aligned(uint64_t value)
{
	return value % PAGE_BYTES == 0;
}

/* Rounds the length up to pages. False if the range wraps, or leaves user space. */
bool page_range(guest_addr address, uint64_t length, struct address_range *range);

/*
 * Has the host carry out the queued changes. If the call `ends` here and no other thread could
 * notice, they are deferred until the guest resumes, which saves a round trip. `mapped` is the
 * range that the change adds to the table, which mm_take_back() removes if the host fails.
 */
MAY_BLOCK int mm_commit(struct task *task, bool ends, struct address_range mapped);
/* The same for a change that neither adds a mapping nor removes one. It is deferred more often. */
MAY_BLOCK int mm_commit_in_place(struct task *task, bool ends);

/* Whether the task's resource limits allow `added` more bytes of such a mapping. */
int mm_check_limits(struct task *task, uint64_t added, int prot, unsigned flags);
bool mm_may_lock(const struct task *task, uint64_t total);
/* The place for a new mapping: at `hint` if that is free. 0 if there is none. */
guest_addr mm_choose_address(const struct mm *mm, guest_addr hint, uint64_t length, int flags);

/* Maps the free range that `model` describes, with no file behind it. */
MAY_BLOCK int mm_add_anonymous(struct task *task, const struct vma *model, bool ends);
MAY_BLOCK int mm_remove(struct task *task, struct address_range range, bool ends);
