/* The API's calls on snapshots. */
#pragma once

#include "host/serve/call.h"

int snapshot_sandbox(struct call *call);
int list_snapshots(struct call *call);
int delete_snapshot(struct call *call);
