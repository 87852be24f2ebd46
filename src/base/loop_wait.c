#include "base/loop_wait.h"

#include <poll.h>

void loop_wait_until(nanos deadline)
{
	nanos wake = MIN(deadline, timer_queue_next(loop_timers()));
	struct timespec timeout = nanos_to_timespec(MAX(wake - clock_now(), 0));
	struct pollfd events = {.fd = loop_fd(), .events = POLLIN};

	if (ppoll(&events, 1, wake == NO_DEADLINE ? NULL : &timeout, NULL) > 0)
		loop_dispatch();
}
