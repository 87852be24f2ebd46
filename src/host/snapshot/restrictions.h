/*
 * What a snapshot's sandbox had been forbidden. A copy inherits it, since that can only take from
 * what its caller grants.
 */
#pragma once

#include <jansson.h>

#include "host/options/options.h"

/* Adds "hide", "protect", "allow-exec" and "deny-syscall" to a manifest. */
void restrictions_describe(const struct sandbox_spec *spec, json_t *manifest);
/* Adds those to the caller's options, but for the ones that they lift or replace. */
int restrictions_inherit(const json_t *manifest, struct run_options *options, struct error *error);
