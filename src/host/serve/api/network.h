/* The API's network rules, as settings of the egress broker that stay under the ceiling. */
#pragma once

#include "host/serve/call.h"
#include "host/serve/templates.h"

/* `network` has "allowOut", "denyOut" and "rules", or is NULL. */
int network_read(const struct template *template, json_t *network, bool denies_all,
		 struct narrowing *narrowing, struct error *error);
/* What a sandbox's details show of one that has been read. A header's value is a secret. */
json_t *network_as_shown(json_t *network);
/* PUT /sandboxes/ID/network. */
int network_update(struct call *call);
