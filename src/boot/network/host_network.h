/*
 * What joins the sandbox's stack to the host: the links of --netns or of a container, the gateway
 * to the egress broker, and the file of --pcap. A sentry has one stack, so these take no object.
 */
#pragma once

#include "egress/policy.h"
#include "wire/settings.h"

struct kernel;

/* `settings` must outlive the stack. */
int host_network_attach(const struct sentry_settings *settings, struct kernel *kernel,
			struct error *error);
/* For a container, whose links come after the boot. It takes the contents of `parcel`. */
int host_network_add_links(struct parcel *parcel, struct kernel *kernel);
/* When a connection from outside was last open, on clock_now(); 0 if there never was one. */
nanos host_network_last_visit(struct kernel *kernel);
/* The guest has ended. Waits while its last bytes are being taken, then destroys the sockets. */
void host_network_detach(struct kernel *kernel);
/* For REQUEST_ALLOW. */
int host_network_widen(struct parcel *parcel, struct kernel *kernel, struct error *error);
/* The sentry's copy, which decides nothing. */
const struct egress_policy *host_network_policy(void);
