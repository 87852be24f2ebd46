/*
 * Where threads run when they get their answers. One, the heir, takes over the worker's core, which
 * is the cheapest way to wake. The host places the others, on an idle core if there is one.
 */
#include "platform/seccomp/listener.h"

/* With more busy threads than this, the host's own balancing has to do. */
#define MAX_THREADS_WEIGHED 32
/* Some 10 µs. */
#define QUICK_RUN_CYCLES 25000
#define QUICK_RUNS_TO_TRUST 8

void placement_note_call(struct thread *thread)
{
	bool quick = SHARED_LOAD(thread->box->run_cycles) < QUICK_RUN_CYCLES;

	thread->quick_runs = quick ? MIN(thread->quick_runs + 1, QUICK_RUNS_TO_TRUST) : 0;
}

/* Two that do little but call would only keep their one runner hopping between cores. */
static bool best_together(const struct thread *a, const struct thread *b)
{
	return a->space->lane == b->space->lane && a->quick_runs == QUICK_RUNS_TO_TRUST &&
	       b->quick_runs == QUICK_RUNS_TO_TRUST;
}

/* Whether a running guest needs the worker's core, while another core has none. */
static bool better_elsewhere(const struct platform *platform, const struct thread *heir)
{
	int here = baton_cpu(false);
	int elsewhere = 0;
	bool contested = false;

	if (platform->busy_count < 2 || platform->busy_count > MAX_THREADS_WEIGHED)
		return false;
	for (size_t i = 0; i < platform->lane_count; i++) {
		LIST_EACH(thread, &platform->lanes[i].busy, struct thread, busy_link) {
			if (list_linked(&thread->wake_link))
				continue;
			if (thread->cpu == here)
				contested |= !best_together(thread, heir);
			else
				elsewhere++;
		}
	}
	return contested && elsewhere < platform->cpu_count - 1;
}

static struct thread *choose_heir(const struct platform *platform)
{
	struct thread *heir = platform->last_caller;

	if (!heir || !list_linked(&heir->wake_link))
		heir = LIST_FIRST_ITEM(&platform->to_wake, struct thread, wake_link);
	return heir && !better_elsewhere(platform, heir) ? heir : NULL;
}

struct thread *placement_wake_all_but_heir(struct platform *platform, bool core_will_be_free)
{
	struct thread *heir = core_will_be_free ? choose_heir(platform) : NULL;

	LIST_EACH_SAFE(thread, &platform->to_wake, struct thread, wake_link) {
		if (thread != heir)
			listener_answer(thread, heir && best_together(thread, heir));
	}
	platform->last_caller = NULL;
	return heir;
}
