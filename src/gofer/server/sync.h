/* fsync can take seconds, so threads do it while the gofer goes on answering. */
#pragma once

#include "base/log.h"

struct sync_service {
	int jobs[2], results[2]; /* pipes; the sentry reads the results */
};

/* The threads inherit the caller's identity and Landlock rules, so start them after those. */
int sync_service_start(struct sync_service *service, struct error *error);
/* Takes ownership of `fd`. `flags` are those of GOFER_SYNC. */
int sync_service_submit(struct sync_service *service, int fd, uint32_t flags, uint64_t ticket);
