/* The rows of /proc/net that hold the stack's counters. */
#pragma once

#include "procfs/entry.h"

extern const struct proc_entry proc_net_counter_entries[];
