/* The API key: the one in SENTRY_API_KEY, or else one that is made once and stored. */
#pragma once

#include "host/serve/service.h"

/* NULL if it is unset. Afterwards no launcher or broker inherits it, and no --env can pass it on.
 */
char *key_take_variable(void);
/* Gives the service the stored key if it has none, and checks the key's form. */
int key_settle(struct service *service, struct error *error);
