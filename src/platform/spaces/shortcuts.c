/* The memory through which the kernel grants shortcuts to a stub. */
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "platform/spaces/internal.h"

struct shortcuts *thread_shortcuts(struct thread *thread)
{
	return thread->space->platform->kind->has_shortcuts ? &thread->box->shortcuts : NULL;
}

uint8_t *thread_deferred_writes(struct thread *thread)
{
	return thread->box->deferred_writes;
}

struct name_cache *platform_name_cache(struct platform *platform)
{
	return platform->names;
}

struct futex_board *space_futex_board(struct space *space)
{
	const struct thread *first = LIST_FIRST_ITEM(&space->threads, struct thread, space_link);

	return space->platform->kind->has_shortcuts ? &first->box->futex_board : NULL;
}

void platform_wake_futex_place(struct futex_place *place)
{
	syscall(SYS_futex, &place->state, FUTEX_WAKE, 1);
}

void platform_erase_names(struct platform *platform)
{
	int result = fallocate(platform->slots_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			       NAMES_FILE_OFFSET + sizeof(struct name_cache),
			       NAME_CACHE_BYTES - sizeof(struct name_cache));

	ASSERT(result == 0);
}

uint64_t platform_trips(const struct platform *platform)
{
	return platform->trips;
}
