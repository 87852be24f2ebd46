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

/*
 * A greeting is one of these characters, then text. After GREETING_READY that is PEM: the roots
 * that the guest should trust besides the usual ones; a NUL; then the host's usual ones.
 */
enum {
	GREETING_READY = '+',
	GREETING_FAILED = '-',
};

/* Its exit status after a failure that it has explained. */
#define BROKER_FAILED 1
