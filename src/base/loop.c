#include "base/loop.h"

#include <sys/epoll.h>

static struct {
	int epoll_fd;
	struct timer_queue timers;
	/* The batch being dispatched, from which loop_unwatch() strikes its watch. */
	struct epoll_event batch[32];
	int batch_size;
} loop = {.epoll_fd = -1};

int loop_init(void)
{
	loop.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	return loop.epoll_fd < 0 ? -errno : 0;
}

struct timer_queue *loop_timers(void)
{
	return &loop.timers;
}

int loop_fd(void)
{
	return loop.epoll_fd;
}

int loop_watch(struct host_watch *watch, unsigned events)
{
	struct epoll_event event = {.events = events, .data.ptr = watch};

	if (epoll_ctl(loop.epoll_fd, EPOLL_CTL_MOD, watch->fd, &event) == 0)
		return 0;
	return epoll_ctl(loop.epoll_fd, EPOLL_CTL_ADD, watch->fd, &event) == 0 ? 0 : -errno;
}

void loop_unwatch(struct host_watch *watch)
{
	epoll_ctl(loop.epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
	for (int i = 0; i < loop.batch_size; i++) {
		if (loop.batch[i].data.ptr == watch)
			loop.batch[i].data.ptr = NULL;
	}
}

void loop_dispatch(void)
{
	loop.batch_size = epoll_wait(loop.epoll_fd, loop.batch, ARRAY_SIZE(loop.batch), 0);
	for (int i = 0; i < loop.batch_size; i++) {
		struct host_watch *watch = loop.batch[i].data.ptr;

		if (watch)
			watch->ready(watch, loop.batch[i].events);
	}
	loop.batch_size = 0;
}
