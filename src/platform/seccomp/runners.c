/*
 * Which runner (base/baton.h) sleeps on what. Each lane's listener is a post, and so are the host's
 * events and timers together. There is one runner more than there are posts. It stands by, and is
 * called to a post whose runner has left for a host job (base/host_job.h), if that post may get
 * work meanwhile. The runner that comes back then stands by in its turn.
 */
#include <linux/futex.h>
#include <poll.h>
#include <sys/syscall.h>

#include "base/host_job.h"
#include "platform/seccomp/listener.h"

/* A post is a lane's index plus one, or one of these. */
#define NO_POST 0U
#define EVENTS_POST (MAX_LANES + 1U)

struct posted_runner {
	_Alignas(64) struct runner runner;
	uint32_t post; /* a futex while it stands by */
	bool has_job;
	struct last_answer last_answer;
};

/* Runners never exit, so what they use outlives the platform. */
static struct {
	struct posted_runner all[MAX_LANES + 2];
	struct listener *listeners[MAX_LANES];
	struct posted_runner *holder;
	struct posted_runner *standing_by; /* NULL after it was called */
	uint32_t left_post;		   /* that nobody has taken over yet */
} runners;

static struct posted_runner *posted_runner_of(struct runner *runner)
{
	return CONTAINER_OF(runner, struct posted_runner, runner);
}

static uint32_t await_post(struct posted_runner *runner)
{
	uint32_t post;

	while ((post = SHARED_LOAD(runner->post)) == NO_POST)
		bare_call(SYS_futex, (long)&runner->post, FUTEX_WAIT_PRIVATE, NO_POST, 0);
	return post;
}

static void wait_for_work(struct runner *base)
{
	struct posted_runner *runner = posted_runner_of(base);

	listener_send_last_answer(&runner->last_answer);
	if (runner->has_job) {
		host_job_run();
		return;
	}

	uint32_t post = await_post(runner);
	if (post == EVENTS_POST)
		bare_call(SYS_ppoll, (long)&(struct pollfd){loop_fd(), POLLIN}, 1, 0, 0);
	else
		listener_wait(runners.listeners[post - 1]);
}

static struct posted_runner *prepare(size_t index, uint32_t post)
{
	runners.all[index] = (struct posted_runner){.runner.wait = wait_for_work, .post = post};
	return &runners.all[index];
}

int runners_start(struct platform *platform)
{
	runners.holder = prepare(0, EVENTS_POST);
	TRY(baton_init(&runners.holder->runner));
	for (size_t i = 0; i < platform->lane_count; i++) {
		runners.listeners[i] = listener_of(&platform->lanes[i]);
		TRY(baton_add_runner(&prepare(i + 1, i + 1)->runner));
	}
	runners.standing_by = prepare(platform->lane_count + 1, NO_POST);
	TRY(baton_add_runner(&runners.standing_by->runner));
	baton_await_runners();
	host_job_enable();
	return 0;
}

static struct lane *lane_at(uint32_t post)
{
	return post == NO_POST || post == EVENTS_POST ? NULL : runners.listeners[post - 1]->lane;
}

struct lane *runners_own_lane(void)
{
	return lane_at(runners.holder->post);
}

struct last_answer *runners_own_answer(void)
{
	return &runners.holder->last_answer;
}

bool runners_take_job(void)
{
	struct posted_runner *runner = runners.holder;

	if (!host_job_take())
		return false;
	runner->has_job = true;
	runners.left_post = runner->post;
	return true;
}

/* Only a thread that runs, or is being born, makes a call that anyone waits for. */
static bool may_get_work(uint32_t post)
{
	const struct lane *lane = lane_at(post);

	return !lane || lane->busy_count > 0 || !list_empty(&lane->platform->unborn);
}

static void fill_left_post(void)
{
	if (runners.left_post == NO_POST || !may_get_work(runners.left_post))
		return;

	struct posted_runner *called = TAKE(runners.standing_by);
	struct lane *lane = lane_at(runners.left_post);
	if (lane)
		SHARED_STORE(lane->status->cpu, WORKER_ASLEEP);
	SHARED_STORE(called->post, runners.left_post);
	runners.left_post = NO_POST;
	bare_call(SYS_futex, (long)&called->post, FUTEX_WAKE_PRIVATE, 1, 0);
}

static void come_back(struct posted_runner *runner)
{
	runner->has_job = false;
	runners.left_post = NO_POST;
	if (!runners.standing_by) {
		runner->post = NO_POST;
		runners.standing_by = runner;
	}
	host_job_come_back();
}

bool runners_change(struct runner *(*leave)(void))
{
	fill_left_post();
	runners.holder = posted_runner_of(leave());
	if (!runners.holder->has_job)
		return true;
	come_back(runners.holder);
	return false;
}
