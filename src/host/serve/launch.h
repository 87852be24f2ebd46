/* Starts the named sandbox of a record: anew, from a snapshot, or as a copy of one that runs. */
#pragma once

#include "host/sandbox/named/snapshots.h"
#include "host/serve/snapshots.h"
#include "host/serve/templates.h"

/* After a failure of these, the sandbox may still have to be removed. */

int launch_sandbox(const struct service *service, const struct ancestor *ancestor,
		   const struct narrowing *narrowing, const struct record *record,
		   struct error *error);
/* A sandbox of the pool has been given away. */
int launch_adopt(const struct template *template, const struct record *record, struct error *error);
/* If it returns 0, `outcomes` says for each of the copies whether it runs. */
int launch_copies(const struct service *service, const char *id, const struct record_list *copies,
		  struct fork_outcome *outcomes, struct error *error);
