/* The sentry's end of the connection to the gofer. */
#pragma once

#include "base/message.h"
#include "base/wait.h"
#include "gofer/protocol.h"

_Static_assert(GOFER_MAX_NAMES <= MESSAGE_MAX_DESCRIPTORS,
	       "a reply has a descriptor for each name");

struct gofer_client;
struct gofer_deferral;
struct host_fd;

/*
 * Takes ownership of `socket`, and waits until the gofer is confined, so call it late. Call it
 * after loop_init() and after the platform has forked its template, but before the sentry's own
 * seccomp filter goes on: it installs a small filter with a listener, which children would inherit.
 */
int gofer_client_connect(int socket, struct gofer_client **connected, struct error *error);
/* For a further gofer, once that filter is on. Its trips are slower, without sync_wake.h. */
int gofer_client_connect_confined(int socket, struct gofer_client **connected, struct error *error);
/* Call it after the last filesystem that uses the client has gone. The gofer then exits. */
void gofer_client_destroy(struct gofer_client *client);

/* NULL if there is no such export. */
const struct gofer_root *gofer_client_root(const struct gofer_client *client, unsigned index);
/* The handles that the client may assign: from the first, up to but not including the limit. */
uint32_t gofer_client_first_handle(const struct gofer_client *client);
uint32_t gofer_client_handle_limit(const struct gofer_client *client);

/* One request and its reply. */
struct gofer_call {
	struct gofer_request request;
	const char *path, *names; /* their lengths are in `request` */
	const void *data;
	const struct host_fd *lent;	 /* optional: a descriptor that goes with the request */
	struct gofer_deferral *deferral; /* optional: see gofer/deferred.h */

	struct gofer_reply reply;
	const void *payload; /* valid until the client's next call */
	size_t payload_length;
	struct descriptors descriptors;
};

/* A call on `handle` itself that keeps nothing. AUTO(gofer_call) closes what was not taken. */
struct gofer_call gofer_call_for(enum gofer_operation operation, uint32_t handle);
void gofer_call_cleanup(struct gofer_call *call);

/* Holds the worker until the reply is in. Returns its error, or -EIO if the gofer has gone. */
int gofer_client_call(struct gofer_client *client, struct gofer_call *call);

/* Its steps, for gofer/deferred.c. The second returns the socket; `length` is what that gave. */
#define GOFER_REPLY_PARTS 2
int gofer_client_send(struct gofer_client *client, struct gofer_call *call);
int gofer_client_expect_reply(struct gofer_client *client, struct gofer_call *call,
			      struct iovec parts[GOFER_REPLY_PARTS]);
int gofer_client_finish_call(struct gofer_client *client, struct gofer_call *call, ssize_t length);

/* For the `position` of a GOFER_SYNC. */
uint64_t gofer_client_new_ticket(struct gofer_client *client);
/* Gives the result of a GOFER_SYNC that was accepted. Nothing may block between the two. */
MAY_BLOCK int gofer_client_await_sync(struct gofer_client *client, uint64_t ticket);
