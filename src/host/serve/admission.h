/* How a served sandbox begins, within the service's bounds. */
#pragma once

#include "host/serve/launch.h"

/*
 * Gives a sandbox to a client, from the pool if one there suits. Of `wish`, the lifetime, the
 * metadata, the environment, the idempotency key and the choices count. -EAGAIN past a bound.
 */
int sandbox_give(const struct service *service, const struct ancestor *ancestor,
		 const struct narrowing *narrowing, struct record wish, struct record *given,
		 struct error *error);

/* Takes the record's lock, and fills `copies`. If it returns 0, `outcomes` says for each whether it
 * runs. */
int sandbox_fork(const struct service *service, const char *id, nanos lifetime, size_t count,
		 struct record_list *copies, struct fork_outcome *outcomes, struct error *error);
/* Returns 1 if the template's pool was short, and it has started a sandbox for it. */
int sandbox_add_to_pool(const struct service *service, const struct template *template,
			struct error *error);
/* Claims memory again for one that is on the disk. */
int sandbox_unstow(const struct service *service, struct record *record, struct error *error);
