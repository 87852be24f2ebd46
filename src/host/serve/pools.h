/* Sandboxes that are kept ready for a template, and are nobody's yet. */
#pragma once

#include "host/serve/service.h"

bool service_has_pools(const struct service *service);
_Noreturn void pools_keep_full(const struct service *service);
