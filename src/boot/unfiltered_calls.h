/* The calls that the host may exempt from seccomp. On that platform they never reach the sentry. */
#pragma once

#include <stdbool.h>

/* False only if this host's filters are sure to catch the call. It may fork to find out. */
bool call_passes_host_filters(int number);
