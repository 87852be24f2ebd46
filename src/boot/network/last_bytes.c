#include "boot/network/last_bytes.h"

#include "base/loop_wait.h"
#include "netstack/tcp/tcp.h"

/* How long it waits for progress, with data left and with only a FIN. */
#define DATA_PATIENCE (60 * SECOND)
#define FIN_PATIENCE (5 * SECOND)
#define SILENT_WAIT (5 * SECOND)

static nanos give_up_time = NO_DEADLINE;

/* When to stop waiting for the links' peers, unless they take more. */
static nanos patience_ends(struct netstack *stack, struct egress_gateway *port_relay,
			   size_t *least_left, nanos *last_progress)
{
	struct tcp_undelivered left = tcp_count_undelivered(stack);

	left.fins += port_relay && egress_gateway_has_undelivered(port_relay);
	if (left.bytes < *least_left) {
		*least_left = left.bytes;
		*last_progress = clock_now();
	}
	return *last_progress + (left.bytes ? DATA_PATIENCE : left.fins ? FIN_PATIENCE : 0);
}

void last_bytes_deliver(struct netstack *stack, struct egress_gateway *gateway,
			struct egress_gateway *port_relay)
{
	nanos notice = clock_now() + SILENT_WAIT, last_progress = 0;
	size_t least_left = SIZE_MAX;

	for (;;) {
		/* The broker sees a server's progress, so it is the one to give up. */
		nanos end = !gateway ? patience_ends(stack, port_relay, &least_left, &last_progress)
			    : egress_gateway_has_undelivered(gateway) ? NO_DEADLINE
								      : 0;
		end = MIN(end, give_up_time);
		if (clock_now() >= end)
			break;
		if (clock_now() >= notice && end - clock_now() > FIN_PATIENCE) {
			log_message("waiting for a slow server to take what the program sent last");
			notice = NO_DEADLINE;
		}
		loop_wait_until(notice > clock_now() ? MIN(end, notice) : end);
		timer_queue_run(loop_timers(), clock_now());
	}
	if (gateway ? egress_gateway_has_undelivered(gateway)
		    : tcp_count_undelivered(stack).bytes > 0)
		log_message("not all that the program sent was delivered, so its connection "
			    "was reset");
}

void last_bytes_give_up_in(nanos patience)
{
	give_up_time = MIN(give_up_time, clock_now() + patience);
}
