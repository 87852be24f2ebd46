/* Taking over a network namespace of the host. All of it happens in the launcher. */
#pragma once

#include "base/log.h"
#include "netstack/route.h"

#define NETNS_MAX_LINKS 8

struct netns_link {
	int socket; /* a packet socket on that interface alone; its frames have virtio-net headers
		     */
	int host_index;
	struct interface interface; /* its name, MAC, MTU and addresses */
};

struct netns_route {
	size_t link;
	struct route route; /* without its interface */
};

/* A zeroed one holds nothing. */
struct netns {
	struct netns_link links[NETNS_MAX_LINKS];
	size_t link_count;
	struct netns_route *routes;
	size_t route_count;
	/* While this socket is open, the host's stack hears nothing from the links. 0: none. */
	int silencer;
};

/* Takes every Ethernet interface that is up. `netns` starts zeroed; close it after a failure too.
 */
int netns_take_over(const char *path, struct netns *netns, struct error *error);
void netns_close(struct netns *netns);
