/*
 * Which host, besides a registry's own, may be shown that registry's credentials. A registry names
 * its token service itself, but the two names prove nothing: neighbours in one domain can have
 * different owners. So only the caller, or our list of public registries, can vouch for one.
 */
#pragma once

#include "egress/fetcher/protocol.h"

/* Fills in the token service, if there is one. `registry` is as in an image's name. */
int token_service_find(const char *registry, struct fetcher_settings *settings,
		       struct error *error);
