#include "host/serve/api/describe.h"

#include <sys/sysinfo.h>

#include "host/text/timestamp.h"

json_t *json_timestamp(nanos time)
{
	AUTO(string) char *text = timestamp_of(MAX(time, 0));

	return json_string(text);
}

unsigned record_cpu_count(const struct record *record)
{
	return record->milli_cpus ? (record->milli_cpus + MILLI_PER_CPU - 1) / MILLI_PER_CPU
				  : (unsigned)get_nprocs();
}

json_t *describe_sandbox(const struct service *service, const struct record *record,
			 bool with_tokens)
{
	/* clang-format off */
	return json_pack("{ss ss ss ss ss ss so so si sI sI sO* sb s{sb ss} s{sb sO* sO* sO*} sn sn ss* ss*}",
		"sandboxID", record->id,
		"templateID", record->template,
		"clientID", service->replica,
		"envdVersion", ENVD_VERSION,
		"domain", service->domain,
		"state", record->is_paused ? "paused" : "running",
		"startedAt", json_timestamp(record->started),
		"endAt", json_timestamp(record->end),
		"cpuCount", record_cpu_count(record),
		"memoryMB", (json_int_t)(record->memory / MIB),
		"diskSizeMB", (json_int_t)((record->disk ?: record->memory) / MIB),
		"metadata", record->metadata,
		"allowInternetAccess", record->has_network,
		"lifecycle",
			"autoResume", record->resumes_on_use,
			"onTimeout", record->pauses_at_end ? "pause" : "kill",
		"network",
			"allowPublicTraffic", record->has_public_ports,
			"allowOut", json_object_get(record->network, "allowOut"),
			"denyOut", json_object_get(record->network, "denyOut"),
			"rules", json_object_get(record->network, "rules"),
		"pausedRetentionSeconds",
		"expiresAt",
		"envdAccessToken", with_tokens ? record->token : NULL,
		"trafficAccessToken", with_tokens ? record->traffic_token : NULL);
	/* clang-format on */
}
