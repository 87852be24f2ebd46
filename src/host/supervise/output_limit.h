/*
 * --max-output. Whoever stands in for a command puts pipes of its own in the place of standard
 * output and standard error, and passes on only so much, so the limit holds against the sentry too.
 * All the commands of a sandbox count together. Without the flag, nothing stands in between and
 * these do nothing.
 */
#pragma once

#include "host/supervise/delivery.h"

/* How processes share one limit. Without the flag it is zeroed. */
struct output_budget {
	uint64_t limit;
	int counter; /* a memory file with the number of bytes so far */
	int passed;  /* an eventfd */
};

/* In the launcher. */
int output_limit_create(uint64_t limit, uint64_t used, struct error *error);
uint64_t output_limit_used(void);
struct output_budget output_limit_budget(void);
/* In another process. It keeps the descriptors. */
int output_limit_join(struct output_budget budget, struct error *error);

/* Before stdio_open(), which must see the pipes. */
int output_limit_interpose(struct error *error);
/* Once the guest's side has been given them. It starts threads. */
int output_limit_start(struct error *error);
/* How many of these bytes may be passed on. Terminals, which have their own relay, ask too. */
size_t output_limit_take(size_t length);
/* Readable once the limit is passed; or -1. */
int output_limit_fd(void);
/* Waits for the rest to be written. Returns whether the limit has been passed. */
bool output_limit_finish(struct delivery *delivery);
void output_limit_explain(void);
