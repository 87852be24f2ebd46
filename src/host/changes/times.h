/*
 * The modification times that an apply leaves.
 *
 * Files are first put in place with the guest's times. But the host may have built from the old
 * version since then, and `make` would take that build for fresh. So they then get the present
 * time, one after the other in the order of the guest's times, which keeps what the guest built as
 * fresh or as stale as it was. The exception is a built file whose sources the host may have edited
 * meanwhile (sources.h): it must stay older than those.
 */
#pragma once

#include "host/changes/plan.h"

/* After the changes have been made, or some of them. It also finishes what a killed apply left. */
void times_bring_forward(const struct plan *plan);

/* Whether `file` has the host's own bytes that `change` keeps, with a time later than the guest's.
 */
bool time_was_brought_forward(const struct change *change, const struct host_file *file);
