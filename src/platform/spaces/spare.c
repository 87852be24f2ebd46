/* Fresh spaces, forked from the template ahead of need so that an exec does not wait for one. */
#include "platform/spaces/internal.h"

static struct thread *first_thread(struct space *space)
{
	return CONTAINER_OF(space->threads.next, struct thread, space_link);
}

static void make_spare(void *argument)
{
	struct lane *lane = argument;
	struct space *space;
	struct thread *thread;

	lane->spare_error = space_clone(lane->template, &space, &thread);
	if (lane->spare_error == 0) {
		thread_await_start(thread);
		list_append(&lane->spares, &space->spare_link);
	}
	lane->making_spare = false;
	wait_queue_wake(&lane->spare_ready, ANY_EVENT);
}

static int start_making_spare(struct lane *lane)
{
	if (!lane->making_spare && !fiber_create(make_spare, lane))
		return -ENOMEM;
	lane->making_spare = true;
	return 0;
}

static struct lane *quietest_lane(struct platform *platform)
{
	struct lane *best = platform->lanes;

	for (size_t i = 0; i < platform->lane_count; i++) {
		struct lane *lane = &platform->lanes[i];

		if (lane->busy_count < best->busy_count)
			best = lane;
	}
	return best;
}

int space_create(struct platform *platform, struct space **space, struct thread **first)
{
	struct lane *lane = quietest_lane(platform);
	struct fpu_state fpu;

	while (list_empty(&lane->spares)) {
		TRY(start_making_spare(lane));
		wait_on_uninterruptible(&lane->spare_ready);
		if (list_empty(&lane->spares))
			TRY(lane->spare_error);
	}
	*space = CONTAINER_OF(lane->spares.next, struct space, spare_link);
	list_remove(&(*space)->spare_link);
	*first = first_thread(*space);
	fpu_reset(&fpu);
	thread_set_fpu(*first, &fpu);

	/* Many sandboxes run a single program, and should not pay for a second space. */
	if (++platform->spaces_created > 1)
		start_making_spare(lane);
	return 0;
}

void spares_destroy(struct lane *lane)
{
	while (lane->making_spare) {
		if (!fibers_run() && lane->making_spare)
			platform_wait(lane->platform, NO_DEADLINE);
	}
	LIST_EACH_SAFE(space, &lane->spares, struct space, spare_link)
		space_destroy(space);
	if (lane->template)
		space_destroy(lane->template->space);
}
