/* Sets the platform up and takes it down. */
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>

#include "base/heap.h"
#include "platform/seccomp/internal.h"

static void on_child_signal(struct host_watch *watch, unsigned events)
{
	struct signalfd_siginfo info;

	if (read(watch->fd, &info, sizeof(info)) > 0)
		spaces_reap(CONTAINER_OF(watch, struct platform, child_signals), false);
}

static int watch_children(struct platform *platform)
{
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	/* If it were ignored, the host would reuse a stub's id before we knew of its death. */
	signal(SIGCHLD, SIG_DFL);
	TRY(host_result(sigprocmask(SIG_BLOCK, &child, NULL)));
	platform->child_signals.fd =
		(int)TRY(host_result(signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC)));
	return loop_watch(&platform->child_signals, EPOLLIN);
}

static struct platform *platform_allocate(const struct platform_options *options)
{
	struct platform *platform = NEW(struct platform);

	if (!platform)
		return NULL;
	platform->max_threads = options->max_threads;
	platform->slots_fd = -1;
	platform->listener = -1;
	platform->child_signals = (struct host_watch){.fd = -1, .ready = on_child_signal};
	platform->watchdog.fire = channel_watchdog_tick;
	list_init(&platform->spaces);
	list_init(&platform->unborn);
	list_init(&platform->spares);
	list_init(&platform->busy);
	list_init(&platform->parked);
	list_init(&platform->to_wake);
	list_init(&platform->spinning);
	wait_queue_init(&platform->spare_ready);
	worker_init(platform);
	return platform;
}

DEFINE_AUTO(platform, struct platform *, platform_destroy);

int platform_create(const struct platform_options *options, struct platform **created,
		    struct error *error)
{
	if (options->name && strcmp(options->name, "seccomp") != 0)
		return error_set(error, -EINVAL, "there is no platform \"%s\"; use seccomp",
				 options->name);
	if (!fpu_features())
		return error_set(error, -ENOTSUP, "this CPU lacks XSAVE, which the stub needs");

	AUTO(platform) struct platform *platform = platform_allocate(options);
	int result = platform ? watch_children(platform) : -ENOMEM;
	if (result < 0)
		return error_set(error, result, "cannot set up the platform: %s",
				 errno_text(result));
	TRY(template_start(platform, options, error));
	listener_probe(platform);
	*created = TAKE(platform);
	return 0;
}

void platform_destroy(struct platform *platform)
{
	spares_destroy(platform);
	LIST_EACH_SAFE(space, &platform->spaces, struct space, link)
		space_kill(space);
	spaces_reap(platform, true);
	timer_cancel(&platform->watchdog);
	if (platform->child_signals.fd >= 0)
		loop_unwatch(&platform->child_signals);
	if (platform->status)
		munmap(platform->status, PAGE_BYTES);
	fd_cleanup(&platform->child_signals.fd);
	fd_cleanup(&platform->listener);
	fd_cleanup(&platform->slots_fd);
	heap_free(platform);
}

const struct platform_layout *platform_layout(const struct platform *platform)
{
	return &platform->layout;
}
