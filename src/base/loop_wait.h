/* Driving the loop where no platform does: in the broker, the fetcher, and a sentry that ends. */
#pragma once

#include "base/loop.h"

/* Sleeps until a host event, the next timer or `deadline`. It dispatches events, and runs no timer.
 */
void loop_wait_until(nanos deadline);
