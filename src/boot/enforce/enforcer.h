/*
 * The sentry's part in the rules: it applies those that concern calls and files, and tells the
 * launcher what happens. A sentry has one enforcer, so these take no object.
 */
#pragma once

#include "boot/guest_tree.h"
#include "sentry/kernel.h"
#include "wire/settings.h"

/* Before the platform is made, with the host's figures in `options`: narrows them to the limits. */
void enforcer_begin(const struct sentry_settings *settings, struct kernel_options *options);
/* How many threads the platform may have on the host. */
size_t enforcer_host_threads(const struct kernel_options *options);
int enforcer_attach(struct kernel *kernel, struct error *error);
/* Once its tree is built. The first container's tree must last until enforcer_finish(). */
MAY_BLOCK int enforcer_add_container(const struct container *container,
				     const struct guest_tree *tree, struct error *error);
/* Before its tree is released. It need not have been added. */
void enforcer_remove_container(const struct container *container);
/* Once every container has ended: sends the changes and the figures. */
void enforcer_finish(void);
/* The sentry's last act. */
void enforcer_exit(void);
