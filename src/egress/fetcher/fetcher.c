#include "egress/fetcher/fetcher.h"

#include <jansson.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/heap.h"
#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/loop_wait.h"
#include "base/message.h"
#include "egress/broker/broker.h"
#include "egress/fetcher/registry.h"

#define HEAP_LIMIT (64 * MIB)
/* In a row, without a byte of progress. */
#define MAX_FAILURES 5
#define FIRST_PAUSE (250 * MILLISECOND)
#define LONGEST_PAUSE (120 * SECOND)

struct fetcher {
	struct registry registry;
	int output; /* the stream of the request in hand, once it has started; else -1 */
	uint64_t delivered;
	bool has_ended;
};

static void reply(enum fetcher_reply_kind kind, const struct error *text, int stream)
{
	struct fetcher_reply message = {kind, *text};

	message_send(FETCHER_CHANNEL_FD, &(struct iovec){&message, sizeof(message)}, 1,
		     &(struct descriptors){{stream}, stream >= 0});
}

static int start_output(struct fetcher *fetcher, struct error *error)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
		return error_from_errno(error, "cannot make a stream");
	reply(FETCHER_STARTED, &(struct error){0}, ends[1]);
	close(ends[1]);
	fetcher->output = ends[0];
	return 0;
}

/* Goes on from where an earlier attempt broke off, also with a server that starts again. */
MAY_BLOCK static int attempt(struct fetcher *fetcher, const struct fetcher_request *request,
			     struct error *error)
{
	AUTO(exchange) struct exchange exchange = {0};
	struct text *body = &exchange.body;

	TRY(registry_get(&fetcher->registry, request, fetcher->delivered, &exchange, error));
	if (fetcher->output < 0)
		TRY(start_output(fetcher, error));
	for (uint64_t repeated = exchange.status == 200 ? fetcher->delivered : 0;;) {
		size_t skipped = MIN(repeated, body->length);

		/* If the unpacker has hung up, it says why. */
		if (host_write_all(fetcher->output, text_string(body) + skipped,
				   body->length - skipped) < 0)
			return 0;
		repeated -= skipped;
		fetcher->delivered += body->length - skipped;
		body->length = 0;
		if (exchange.has_ended)
			return 0;
		TRY(exchange_receive(&exchange, error));
	}
}

MAY_BLOCK static void pause_for(nanos duration, const struct error *cause)
{
	struct error note;

	if (duration >= SECOND) {
		error_set(&note, 0, "%.900s; trying again in %ld s", cause->message,
			  (long)(duration / SECOND));
		reply(FETCHER_NOTE, &note, -1);
	}
	for (nanos end = clock_now() + duration; clock_now() < end;)
		wait_until(end);
}

MAY_BLOCK static int download(struct fetcher *fetcher, const struct fetcher_request *request,
			      struct error *error)
{
	fetcher->delivered = 0;
	for (int failures = 0;;) {
		uint64_t before = fetcher->delivered;
		int result = attempt(fetcher, request, error);
		nanos asked = fetcher->registry.retry_after;

		failures = fetcher->delivered > before ? 1 : failures + 1;
		if (result != -EAGAIN || failures == MAX_FAILURES)
			return result;
		if (asked > LONGEST_PAUSE)
			return error_prefix(error, result,
					    "try again in %ld s: ", (long)(asked / SECOND));
		pause_for(MAX(asked, FIRST_PAUSE << (failures - 1)), error);
	}
}

/* The one fiber. It may hold up the thread, since there is nothing else to run. */
MAY_BLOCK static void serve(void *argument)
{
	struct fetcher *fetcher = argument;
	struct fetcher_request request;
	struct error error;

	while (message_receive(FETCHER_CHANNEL_FD, &(struct iovec){&request, sizeof(request)}, 1,
			       NULL, 0) == sizeof(request)) {
		if (download(fetcher, &request, &error) < 0) {
			reply(FETCHER_FAILED, &error, -1);
			break;
		}
		fd_drop(&fetcher->output);
	}
	fetcher->has_ended = true;
}

static int prepare(struct fetcher *fetcher, char *const *ca_files, struct error *error)
{
	struct fetcher_settings *settings = &fetcher->registry.settings;

	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_NAME, FETCHER_PROGRAM_NAME);
	signal(SIGPIPE, SIG_IGN);
	heap_set_limit(HEAP_LIMIT);
	json_object_seed(0);
	if (message_receive(FETCHER_CHANNEL_FD, &(struct iovec){settings, sizeof(*settings)}, 1,
			    NULL, 0) != sizeof(*settings) ||
	    loop_init() < 0 || !fiber_create(serve, fetcher))
		return error_set(error, -EIO, "cannot start the fetcher");
	TRY(registry_init(&fetcher->registry, ca_files, error));
	return broker_confine(error);
}

void fetcher_main(char *const *ca_files)
{
	static struct fetcher fetcher = {.output = -1};
	struct error error;

	if (prepare(&fetcher, ca_files, &error) < 0) {
		reply(FETCHER_FAILED, &error, -1);
		return;
	}
	for (;;) {
		timer_queue_run(loop_timers(), clock_now());
		bool busy = fibers_run();

		if (fetcher.has_ended)
			return;
		if (busy)
			loop_dispatch();
		else
			loop_wait_until(NO_DEADLINE);
	}
}
