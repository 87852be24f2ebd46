/* `linux.namespaces` and the annotations of a pod: what a container shares, and with which. */
#pragma once

#include "runtime/oci/bundle.h"

/* `root` is the directory of state, in which the containers that it may join are found. */
int namespace_config_read(struct bundle *bundle, const char *root, bool needs_network,
			  struct error *error);
