/* Fresh spaces, forked from the template ahead of need so that an exec does not wait for one. */
#include "platform/spaces/internal.h"

static struct thread *first_thread(struct space *space)
{
	return CONTAINER_OF(space->threads.next, struct thread, space_link);
}

static void make_spare(void *argument)
{
	struct platform *platform = argument;
	struct space *space;
	struct thread *thread;

	platform->spare_error = space_clone(platform->template, &space, &thread);
	if (platform->spare_error == 0) {
		thread_await_start(thread);
		list_append(&platform->spares, &space->spare_link);
	}
	platform->making_spare = false;
	wait_queue_wake(&platform->spare_ready, ANY_EVENT);
}

static int start_making_spare(struct platform *platform)
{
	if (!platform->making_spare && !fiber_create(make_spare, platform))
		return -ENOMEM;
	platform->making_spare = true;
	return 0;
}

int space_create(struct platform *platform, struct space **space, struct thread **first)
{
	struct fpu_state fpu;

	while (list_empty(&platform->spares)) {
		TRY(start_making_spare(platform));
		wait_on_uninterruptible(&platform->spare_ready);
		if (list_empty(&platform->spares))
			TRY(platform->spare_error);
	}
	*space = CONTAINER_OF(platform->spares.next, struct space, spare_link);
	list_remove(&(*space)->spare_link);
	*first = first_thread(*space);
	fpu_reset(&fpu);
	thread_set_fpu(*first, &fpu);

	/* Many sandboxes run a single program, and should not pay for a second space. */
	if (++platform->spaces_created > 1)
		start_making_spare(platform);
	return 0;
}

void spares_destroy(struct platform *platform)
{
	while (platform->making_spare) {
		if (!fibers_run() && platform->making_spare)
			platform_wait(platform, NO_DEADLINE);
	}
	LIST_EACH_SAFE(space, &platform->spares, struct space, spare_link)
		space_destroy(space);
	if (platform->template)
		space_destroy(platform->template->space);
}
