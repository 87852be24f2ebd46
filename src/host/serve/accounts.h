/* The users of a served sandbox. The SDKs name them, and expect one called "user". */
#pragma once

#include "base/log.h"
#include "host/spec/spec.h"

#define DEFAULT_USER "user"
#define DEFAULT_USER_ID 1000

/* Where the guest would see the host's accounts, leaves it the system's, and its own user. */
int accounts_replace(struct sandbox_spec *spec, struct error *error);
