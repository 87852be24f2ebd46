/* GET /sandboxes/ID/metrics: one sample of the present. */
#pragma once

#include "host/serve/call.h"

int report_sandbox_metrics(struct call *call);
