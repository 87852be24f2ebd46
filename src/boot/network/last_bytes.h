/* The stack dies with the sandbox, so at the end it waits while peers take what is left. */
#pragma once

#include "egress/gateway/gateway.h"

/* The guest has ended. Either gateway may be NULL. */
void last_bytes_deliver(struct netstack *stack, struct egress_gateway *gateway,
			struct egress_gateway *port_relay);
/* Bounds that wait, for a user or a limit that will not have it. */
void last_bytes_give_up_in(nanos patience);
