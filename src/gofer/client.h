/* The sentry's end of the connection to the gofer. */
#pragma once

#include "base/log.h"

struct gofer_client;

/*
 * Takes ownership of `socket`, and waits until the gofer is confined, so call it late. Call it
 * after loop_init() and after the platform has forked its template, but before the sentry's own
 * seccomp filter goes on: it installs a small filter with a listener, which children would inherit.
 */
int gofer_client_connect(int socket, struct gofer_client **connected, struct error *error);
/* Call it after the last filesystem that uses the client has gone. The gofer then exits. */
void gofer_client_destroy(struct gofer_client *client);
