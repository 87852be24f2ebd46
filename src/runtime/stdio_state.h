/* What the launcher's half of stdio.h prepares, and the sentry's half inherits through fork. */
#pragma once

#include "base/wait.h"
#include "runtime/stdio.h"
#include "runtime/terminal_relay.h"
#include "vfs/host_stream.h"

#define STANDARD_STREAMS 3

/*
 * Each packet on the job channel is one byte, a signal. From the launcher, it is for the guest's
 * foreground job. From the sentry, it says that the main program has stopped.
 */
typedef uint8_t job_packet;

enum stream_source {
	STREAM_CLOSED,
	STREAM_DEVICE, /* /dev/null and its like: the guest gets its own */
	STREAM_TERMINAL,
	STREAM_HOST,
};

struct stream {
	enum stream_source source;
	struct host_stream_spec host; /* `flags` holds for all; `fd` is -1 unless STREAM_HOST */
	struct stat status;
	int socket_type;
	size_t terminal; /* an index into `relays` */
};

struct stdio {
	struct stream streams[STANDARD_STREAMS];
	/* One for each different terminal. The first is the guest's controlling terminal. */
	struct terminal_relay relays[STANDARD_STREAMS];
	size_t terminal_count;
	int null_fd;
	int launcher_jobs_fd, sentry_jobs_fd;
	bool stop_requested; /* the launcher has had a SIGTSTP */

	/* In the sentry. */
	struct kernel *kernel;
	struct tty *consoles[STANDARD_STREAMS];
	struct host_watch jobs_watch;
	struct waiter stop_waiter;
	bool stop_reported;
};

static inline void close_and_forget(int *fd)
{
	fd_cleanup(fd);
	*fd = -1;
}
