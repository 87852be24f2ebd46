/*
 * A trip to the gofer whose reply is awaited without the kernel lock.
 *
 * The file layer cannot block in the middle of an operation. So an operation that changes nothing
 * sends its request, fails with GOFER_EDEFERRED, and unwinds. Its fiber waits, and then starts the
 * operation again; when that makes the same request, it gets the reply that has come. If anything
 * may have outdated the reply by then, it is dropped, and the trip is made again under the lock.
 *
 * The gofer serves one request at a time, so only one trip is deferred. Other fibers wait their
 * turn.
 */
#pragma once

#include <errno.h>

#include "base/macros.h"

struct gofer_call;
struct gofer_client;

#define GOFER_EDEFERRED EINPROGRESS

/* Of one operation, over all its attempts. It starts zeroed. */
struct gofer_deferral {
	bool is_allowed; /* the operation can be started again */
	bool must_wait;	 /* and has met GOFER_EDEFERRED */
	uint8_t trips;
	uint64_t walk; /* the number that its walks share, or 0: see struct lookup_hint */
};

/* As gofer_client_call(), which it is unless the call has a deferral that allows more. */
int gofer_call_or_defer(struct gofer_client *client, struct gofer_call *call);
/* Call it after an attempt that must wait, and before the next. */
MAY_BLOCK void gofer_deferral_wait(struct gofer_deferral *deferral);
/* Call it after the last attempt. It zeroes `deferral`. */
void gofer_deferral_end(struct gofer_deferral *deferral);

/* A host file has changed, or the sentry has heard that one has. */
void gofer_deferred_outdate(void);
/* For client.c, before it uses the connection for anything else. */
void gofer_deferred_cancel(const struct gofer_client *client);
