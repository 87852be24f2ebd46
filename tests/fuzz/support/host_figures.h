/* The launcher's answers about guests' memory and threads. They are made up, and never change. */
#pragma once

#include "base/host_figures.h"

/* The kernel's hook of that name. */
MAY_BLOCK ssize_t scripted_ask_host(const struct figures_query *query, void *answer,
				    size_t capacity);
