/* A served sandbox after it has been given out: its time, its pauses and its end. */
#pragma once

#include "host/serve/records.h"

/* These take the record's lock, and load it afresh. -ENOENT unless it is in use. */

/* It ends `lifetime` from now. `flags` are those below. */
int sandbox_renew(const struct service *service, const char *id, struct record *record,
		  nanos lifetime, unsigned flags, struct error *error);
/* -EEXIST if it is paused already. */
int sandbox_pause(const struct service *service, const char *id, struct error *error);
int sandbox_kill(const struct service *service, const char *id, struct error *error);

enum renewal_flag {
	RENEW_ONLY_EXTENDS = 1 << 0,
	RENEW_RESUMES = 1 << 1,
};
