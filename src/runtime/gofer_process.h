/* The gofer's side of a launch. */
#pragma once

#include "base/log.h"
#include "runtime/spec.h"

/* Refuses a spec that is past the gofer's limits. */
int gofer_process_check(const struct sandbox_spec *spec, struct error *error);

/*
 * In a child whose id maps are written. The spec's host trees become the exports, numbered in the
 * order of its view.
 */
_Noreturn void gofer_process_main(const struct sandbox_spec *spec, bool maps_all_ids, int socket);
