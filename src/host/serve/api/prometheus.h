/* GET /metrics: the service's own figures. */
#pragma once

#include "host/serve/call.h"

int report_service_metrics(struct call *call);
