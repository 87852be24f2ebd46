/* Turns a copy of the sentry into the template from which every fresh stub is forked. */
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "platform/stub/stub.h"

static long strip_and_confine(struct boot_plan *plan)
{
	struct sock_fprog program = {.len = plan->filter_length, .filter = plan->filter};

	for (size_t i = 0; i < ARRAY_SIZE(plan->unmap); i++) {
		struct address_range range = plan->unmap[i];

		if (range.end > range.start)
			TRY(host_call(SYS_munmap, range.start, range.end - range.start, 0, 0, 0,
				      0));
	}
	return host_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
			 plan->wants_listener ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0,
			 (uint64_t)&program, 0, 0, 0);
}

void boot(struct mailbox *box)
{
	struct boot_plan *plan = (struct boot_plan *)box->data;

	plan->listener = (int32_t)strip_and_confine(plan);
	SHARED_STORE(plan->done, 1);
	host_call(SYS_futex, (uint64_t)&plan->done, FUTEX_WAKE, 1, 0, 0, 0);
	if (plan->listener < 0)
		host_call(SYS_exit_group, 1, 0, 0, 0, 0, 0);
	serve_commands(box);
}
