#include <criterion/criterion.h>

#include "base/heap.h"
#include "base/loop.h"
#include "base/wait.h"

static struct wait_queue queue;
static int result = 1;
static int order;

static void run_all(void)
{
	while (fibers_run())
		;
}

static void wait_for_event_two(void *deadline)
{
	result = wait_on(&queue, 2, deadline ? *(nanos *)deadline : NO_DEADLINE);
}

static struct fiber *start_waiter(nanos *deadline)
{
	wait_queue_init(&queue);
	struct fiber *fiber = fiber_create(wait_for_event_two, deadline);
	run_all();
	return fiber;
}

Test(wait, ends_only_for_an_event_of_interest)
{
	struct fiber *fiber = start_waiter(NULL);

	wait_queue_wake(&queue, 1);
	cr_assert(fiber_asleep(fiber) && !fibers_ready());
	wait_queue_wake(&queue, 3);
	run_all();
	cr_assert_eq(result, 0);
	fibers_trim();
	cr_assert_eq(heap_in_use(), 0);
}

Test(wait, is_woken_by_its_deadline_and_fails_once_it_has_passed)
{
	nanos deadline = clock_now() + 1000 * SECOND;

	start_waiter(&deadline);
	timer_queue_run(loop_timers(), deadline);
	run_all();
	cr_assert(result == 0 && list_empty(&queue.waiters));
	deadline = 0;
	start_waiter(&deadline);
	cr_assert_eq(result, -ETIMEDOUT);
}

Test(wait, fails_at_once_for_an_interrupted_fiber)
{
	wait_queue_init(&queue);
	fiber_set_interrupted(fiber_create(wait_for_event_two, NULL), true);
	run_all();
	cr_assert_eq(result, -ERESTARTSYS);
}

static void note_twice_under_lock(void *digit)
{
	static struct mutex mutex;
	AUTO(mutex) struct mutex *held = mutex_lock(&mutex);

	order = order * 10 + *(int *)digit;
	fiber_yield();
	order = order * 10 + *(int *)digit;
}

Test(mutex, admits_one_at_a_time_in_order_of_arrival)
{
	int digits[] = {1, 2, 3};

	for (int i = 0; i < 3; i++)
		fiber_create(note_twice_under_lock, &digits[i]);
	run_all();
	cr_assert_eq(order, 112233);
}

Test(fiber, is_refused_without_memory)
{
	heap_set_limit(KIB);
	cr_assert_null(fiber_create(wait_for_event_two, NULL));
	cr_assert_eq(heap_in_use(), 0);
}
