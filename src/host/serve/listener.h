/* The socket on which the service listens. */
#pragma once

#include "host/serve/service.h"

#define DEFAULT_ADDRESS "127.0.0.1:49980"

/* `text` is that of --listen. Sets the service's `listener`, and returns the port. */
int listener_open(const char *text, bool is_behind_tls, struct service *service,
		  struct error *error);
