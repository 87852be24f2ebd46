#include "host/serve/api/metrics.h"

#include "base/host_fd.h"
#include "host/sandbox/client.h"
#include "host/sandbox/kept/kept.h"
#include "host/serve/api/describe.h"

#define SAMPLE_TIME (100 * MILLISECOND)

static int measure(struct call *call, struct sandbox_usage *usage)
{
	AUTO(fd) int sentry = TRY(visit_connect(&call->visit, call->error));

	return sandbox_measure(sentry, usage, call->error);
}

int report_sandbox_metrics(struct call *call)
{
	const struct record *record = &call->record;
	struct sandbox_usage before, after;

	TRY(record_load_in_use(call->service, call->operand, &call->record, call->error));
	if (record->is_paused)
		return exchange_reply(&call->http, HTTP_STATUS_OK, json_array());
	TRY(visit_begin(&call->visit, record->id, call->error));
	TRY(measure(call, &before));

	nanos start = clock_now();
	await_for_client(-1, 0, -1, start + SAMPLE_TIME);
	TRY(measure(call, &after));

	double cores =
		((double)after.cpu_time - (double)before.cpu_time) / (double)(clock_now() - start);
	nanos now = clock_read(CLOCK_REALTIME);
	/* clang-format off */
	return exchange_reply(&call->http, HTTP_STATUS_OK, json_pack("[{so sI si sf sI sI sI sI sI}]",
		"timestamp", json_timestamp(now),
		"timestampUnix", (json_int_t)(now / SECOND),
		"cpuCount", record_cpu_count(record),
		"cpuUsedPct", MIN(MAX(cores / record_cpu_count(record), 0), 1) * 100,
		"memUsed", (json_int_t)after.memory,
		"memTotal", (json_int_t)record->memory,
		"memCache", (json_int_t)after.memory_in_files,
		"diskUsed", (json_int_t)after.memory_in_files,
		"diskTotal", (json_int_t)(record->disk ?: record->memory)));
	/* clang-format on */
}
