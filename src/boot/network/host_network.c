#include "boot/network/host_network.h"

#include "boot/commands/notes.h"
#include "boot/network/capture.h"
#include "boot/network/dns_front.h"
#include "boot/network/last_bytes.h"
#include "boot/network/link_set.h"
#include "egress/gateway/gateway.h"
#include "netstack/tcp/tcp.h"
#include "sentry/kernel.h"
#include "sockets/network.h"

static struct {
	bool is_joined; /* to anything at all */
	struct link_set links;
	struct egress_gateway *port_relay;
	struct dns_front *dns_front;
	struct egress_policy egress;
	struct string_list late_egress; /* the flags of `sentry allow`, which the policy borrows */
	struct egress_gateway *gateway;
	struct capture capture;
	bool captures;
} network;

/* The kernel makes its stack only when it is first needed. NULL without memory. */
static struct netstack *join_stack(struct kernel *kernel)
{
	if (!network_of(kernel))
		return NULL;
	network.is_joined = true;
	return kernel->network->stack;
}

static int attach_links(const struct links *links, struct netstack *stack)
{
	TRY(link_set_update(&network.links, links, stack));
	if (links->dns_relay >= 0 && !network.dns_front)
		TRY(dns_front_create(stack, links->dns_relay, &network.dns_front));
	if (links->port_relay >= 0 && !network.port_relay)
		TRY(egress_gateway_create_inward(stack, links->port_relay, &network.port_relay));
	return 0;
}

MAY_BLOCK static int open_forwarded(unsigned number, uint64_t *id)
{
	return egress_gateway_open_socket(network.gateway, number, id);
}

static void end_forwarded(uint64_t id, bool closed)
{
	if (network.gateway)
		egress_gateway_end_socket(network.gateway, id, closed);
}

static const struct socket_forwarder forwarder = {open_forwarded, end_forwarded};

static int attach_gateway(struct netstack *stack, int broker)
{
	static const struct gateway_audience audience = {notes_current_command, notes_show_refusal};

	return egress_gateway_create(stack, &network.egress, &audience, broker, &network.gateway);
}

static int attach(const struct sentry_settings *settings, struct kernel *kernel)
{
	struct netstack *stack = join_stack(kernel);

	if (!stack)
		return -ENOMEM;
	TRY(attach_links(&settings->links, stack));
	if (settings->broker >= 0)
		TRY(attach_gateway(stack, settings->broker));
	if (network.egress.sockets.count > 0)
		kernel->network->forwarder = &forwarder;
	network.captures = settings->capture >= 0;
	if (network.captures)
		capture_start(&network.capture, stack, settings->capture);
	return 0;
}

int host_network_attach(const struct sentry_settings *settings, struct kernel *kernel,
			struct error *error)
{
	network.egress.sandbox_name = settings->name;
	if (settings->links.link_count == 0 && settings->broker < 0 && settings->capture < 0)
		return 0;
	TRY(egress_policy_build(&network.egress, settings->egress.items, error));

	int result = attach(settings, kernel);
	if (result < 0)
		return error_set(error, result, "cannot start the sandbox's network: %s",
				 errno_text(result));
	return 0;
}

int host_network_widen(struct parcel *parcel, struct kernel *kernel, struct error *error)
{
	struct netstack *stack = join_stack(kernel);
	struct widening widening = {0};

	widening_carry(parcel, &widening);
	int result = stack ? parcel->failure : -ENOMEM;
	if (result == 0 && widening.broker >= 0)
		result = network.gateway
				 ? -EEXIST
				 : attach_gateway(stack, parcel_take_fd(parcel, widening.broker));
	if (result < 0)
		return error_set(error, result, "cannot start the sandbox's network: %s",
				 errno_text(result));
	for (size_t i = 0; i < widening.egress.count; i++) {
		char *setting = string_copy(widening.egress.items[i]);

		string_list_add(&network.late_egress, setting);
		TRY(egress_policy_set(&network.egress, setting, error));
	}
	return 0;
}

const struct egress_policy *host_network_policy(void)
{
	return &network.egress;
}

int host_network_add_links(struct parcel *parcel, struct kernel *kernel)
{
	struct netstack *stack = join_stack(kernel);
	struct links links = {0};

	links_carry(parcel, &links);
	if (!stack || network.gateway)
		return stack ? -EEXIST : -ENOMEM;
	TRY(parcel->failure);
	for (size_t i = 0; i < links.link_count; i++)
		parcel_take_fd(parcel, links.links[i].socket);
	if (!network.dns_front)
		parcel_take_fd(parcel, links.dns_relay);
	if (!network.port_relay)
		parcel_take_fd(parcel, links.port_relay);
	return attach_links(&links, stack);
}

nanos host_network_last_visit(struct kernel *kernel)
{
	if (!network.is_joined || !kernel->network)
		return 0;
	/* The gateway's own sockets are not among the stack's. */
	if (network.gateway && egress_gateway_has_inbound(network.gateway))
		return clock_now();
	return tcp_last_visit(kernel->network->stack, clock_now());
}

void host_network_detach(struct kernel *kernel)
{
	if (!network.is_joined)
		return;
	last_bytes_deliver(kernel->network->stack, network.gateway, network.port_relay);
	if (network.gateway)
		egress_gateway_stop(network.gateway);
	if (network.port_relay)
		egress_gateway_stop(network.port_relay);
	if (network.dns_front)
		dns_front_destroy(network.dns_front);
	sockets_destroy(kernel);
	egress_gateway_free(TAKE(network.gateway));
	egress_policy_cleanup(&network.egress);
	string_list_cleanup(&network.late_egress);
	egress_gateway_free(TAKE(network.port_relay));
	link_set_cleanup(&network.links);
	if (network.captures)
		capture_flush(&network.capture);
}
