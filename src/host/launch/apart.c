#include "host/launch/apart.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/host_fd.h"
#include "wire/request.h"

void close_all_but(const int *kept, size_t count)
{
	for (int first = STDERR_FILENO + 1;;) {
		int next = INT_MAX;

		for (size_t i = 0; i < count; i++) {
			if (kept[i] >= first)
				next = MIN(next, kept[i]);
		}
		if (next > first)
			close_range(first, next - 1, 0);
		if (next == INT_MAX)
			return;
		first = next + 1;
	}
}

static void leave_parent(const int *kept, size_t count)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	sigset_t none;

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	close_all_but(kept, count);
	for (int number = 1; number < NSIG; number++)
		signal(number, number == SIGPIPE ? SIG_IGN : SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

int fork_apart(const int *kept, size_t count, struct error *error)
{
	pid_t child = fork();
	int status = 0;

	if (child == 0) {
		setsid();
		child = fork();
		if (child != 0)
			_exit(child < 0);
		leave_parent(kept, count);
		return 1;
	}
	if (child < 0 || (waitpid(child, &status, 0) == child && status != 0))
		return error_set(error, -EAGAIN, "the host has no room for another process");
	return 0;
}

int call_apart(int (*job)(const void *context, struct error *error), const void *context,
	       struct error *error)
{
	struct reply reply;
	int ends[2];

	TRY(channel_open(ends, error));

	AUTO(fd) int ours = ends[0], its = ends[1];
	if (TRY(fork_apart(&its, 1, error))) {
		/* Without FD_CLOEXEC, a launcher closes it as one of its caller's. */
		fcntl(its, F_SETFD, 0);
		signal(SIGPIPE, SIG_DFL);

		int result = job(context, error);
		_exit(reply_send(its, reply_for(REPLY_DONE, result, error), NULL) < 0);
	}
	fd_drop(&its);
	if (reply_receive(ours, &reply, NULL) < 0)
		return error_set(error, -ECHILD,
				 "the process that was to start the sandbox has died");
	*error = reply.error;
	return reply.result;
}
