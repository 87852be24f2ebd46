#include "gofer/deferred.h"

#include <limits.h>
#include <string.h>

#include "base/host_job.h"
#include "gofer/client.h"

/* Each attempt walks its path again, so an operation that needs more trips makes them at once. */
#define MAX_DEFERRED_TRIPS 16

struct turn {
	struct list link;
	struct fiber *fiber;
};

static struct {
	enum {
		NONE,
		UNDER_WAY,
		ANSWERED,
		ON_OFFER, /* to its owner's next attempt. Whoever else runs may drop it */
	} state;
	bool is_outdated;
	struct gofer_client *client;
	struct gofer_deferral *owner;
	struct fiber *fiber;

	struct gofer_call call; /* its `path` and `names` point nowhere */
	char path[PATH_MAX], names[PATH_MAX];
	struct iovec parts[GOFER_REPLY_PARTS];
	struct incoming_message incoming;

	struct list turns;
} trip = {.turns = {&trip.turns, &trip.turns}};

static void receive_reply(void)
{
	incoming_message_receive(&trip.incoming);
}

static void note_reply(void)
{
	trip.state = ANSWERED;
	fiber_wake(trip.fiber);
}

static const struct host_job job = {receive_reply, note_reply};

static bool is_taken(void)
{
	return trip.state == UNDER_WAY || trip.state == ANSWERED;
}

static void wake_next_in_turn(void)
{
	const struct turn *next = LIST_FIRST_ITEM(&trip.turns, struct turn, link);

	if (next)
		fiber_wake(next->fiber);
}

static void drop(void)
{
	if (trip.state == NONE)
		return;
	host_job_finish();
	incoming_message_open(&trip.incoming, &trip.call.descriptors);
	gofer_call_cleanup(&trip.call);
	trip.state = NONE;
	/* What has spoilt one reply may well spoil the next. */
	TAKE(trip.owner)->trips = MAX_DEFERRED_TRIPS;
	wake_next_in_turn();
}

void gofer_deferred_cancel(const struct gofer_client *client)
{
	if (client == trip.client)
		drop();
}

void gofer_deferred_outdate(void)
{
	trip.is_outdated = true;
}

static bool same_bytes(const char *kept, const char *given, size_t length)
{
	return length == 0 || memcmp(kept, given, length) == 0;
}

static bool answers(const struct gofer_client *client, const struct gofer_call *call)
{
	const struct gofer_request *request = &call->request;

	return !trip.is_outdated && client == trip.client &&
	       memcmp(request, &trip.call.request, sizeof(*request)) == 0 &&
	       same_bytes(trip.path, call->path, request->path_length) &&
	       same_bytes(trip.names, call->names, request->names_length);
}

static int hand_over(struct gofer_call *call)
{
	trip.state = NONE;
	trip.owner = NULL;
	gofer_call_cleanup(call);
	call->reply = trip.call.reply;
	return gofer_client_finish_call(trip.client, call,
					incoming_message_open(&trip.incoming, &call->descriptors));
}

static bool can_be_kept(const struct gofer_call *call)
{
	return call->request.path_length <= sizeof(trip.path) &&
	       call->request.names_length <= sizeof(trip.names) && call->request.data_length == 0;
}

static void keep_bytes(char *kept, const char *given, size_t length)
{
	if (length > 0)
		memcpy(kept, given, length);
}

static int start(struct gofer_client *client, struct gofer_call *call,
		 struct gofer_deferral *deferral)
{
	TRY(gofer_client_send(client, call));
	trip.state = UNDER_WAY;
	trip.is_outdated = false;
	trip.client = client;
	trip.owner = deferral;
	trip.fiber = fiber_current();
	trip.call = (struct gofer_call){.request = call->request};
	keep_bytes(trip.path, call->path, call->request.path_length);
	keep_bytes(trip.names, call->names, call->request.names_length);

	int socket = gofer_client_expect_reply(client, &trip.call, trip.parts);
	incoming_message_prepare(&trip.incoming, socket, trip.parts, GOFER_REPLY_PARTS);
	host_job_start(&job);
	deferral->trips++;
	deferral->must_wait = true;
	return -GOFER_EDEFERRED;
}

int gofer_call_or_defer(struct gofer_client *client, struct gofer_call *call)
{
	struct gofer_deferral *deferral = call->deferral;

	if (!deferral || !deferral->is_allowed)
		return gofer_client_call(client, call);
	if (deferral->must_wait || is_taken()) {
		deferral->must_wait = true;
		return -GOFER_EDEFERRED;
	}
	if (trip.owner == deferral && answers(client, call))
		return hand_over(call);
	drop();
	if (deferral->trips == MAX_DEFERRED_TRIPS || !host_job_can_start() || !can_be_kept(call))
		return gofer_client_call(client, call);
	return start(client, call, deferral);
}

MAY_BLOCK static void wait_for_turn(void)
{
	struct turn turn = {.fiber = fiber_current()};

	list_append(&trip.turns, &turn.link);
	while (is_taken())
		fiber_park();
	list_remove(&turn.link);
}

void gofer_deferral_wait(struct gofer_deferral *deferral)
{
	deferral->must_wait = false;
	if (trip.owner != deferral)
		wait_for_turn();
	while (trip.owner == deferral && trip.state == UNDER_WAY)
		fiber_park();
	if (trip.owner == deferral)
		trip.state = ON_OFFER;
	wake_next_in_turn();
}

void gofer_deferral_end(struct gofer_deferral *deferral)
{
	if (trip.owner == deferral)
		drop();
	*deferral = (struct gofer_deferral){0};
}
