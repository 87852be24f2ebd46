/* Futexes. */
#pragma once

#include "base/fiber.h"
#include "base/hash.h"

struct task;

/* Both start zeroed. */
struct kernel_futexes {
	struct hash_table queues;
};

struct task_futexes {
	guest_addr robust_list;
};

/* Wakes one waiter on a thread id that has just been cleared. */
void futex_wake_one(struct task *task, guest_addr address);
/* The task is leaving its address space, by exit or exec: gives up its robust and PI futexes. */
MAY_BLOCK void futex_leave_mm(struct task *task);
