/*
 * How the broker's program is started. Its arguments are the policy's settings, and the values of
 * secrets come with its environment.
 */
#pragma once

#include "base/log.h"

#define BROKER_PROGRAM_NAME "sentry-broker"

/* The descriptors that it inherits, besides standard error. */
enum {
	BROKER_CHANNEL_FD = 3, /* to the gateway */
	/* Once it is confined it writes a greeting here, and closes it. */
	BROKER_GREETING_FD,
	BROKER_AUDIT_FD, /* closed if there is no record */
	BROKER_FIRST_FREE_FD,
};

/* A greeting is one of these characters, then two texts with a NUL between them. */
enum {
	/* In PEM: the roots that the guest should trust besides the usual ones; the host's usual.
	 */
	GREETING_READY = '+',
	GREETING_FAILED = '-',	   /* the message */
	GREETING_UNCONFINED = '!', /* the message; the negative errno, in decimal */
};

/* Its exit status after a failure that it has explained. */
#define BROKER_FAILED 1
