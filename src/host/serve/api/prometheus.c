#include "host/serve/api/prometheus.h"

#include <inttypes.h>

#include "host/serve/slots.h"

static void add_metric(struct text *page, const char *name, const char *type, const char *help)
{
	text_printf(page, "# HELP sentry_%s %s\n# TYPE sentry_%s %s\n", name, help, name, type);
}

static void add_single(struct text *page, const char *name, const char *type, const char *help,
		       uint64_t value)
{
	add_metric(page, name, type, help);
	text_printf(page, "sentry_%s %" PRIu64 "\n", name, value);
}

static void add_sandboxes(const struct service *service, struct text *page)
{
	AUTO(record_list) struct record_list records = {0};
	size_t running = 0, paused = 0, pooled = 0;
	uint64_t memory = 0;

	records_load(service, &records);
	for (size_t i = 0; i < records.count; i++) {
		const struct record *record = &records.items[i];

		if (!record->is_alive)
			continue;
		memory += record->is_stowed ? 0 : record->memory;
		pooled += record->stage == STAGE_POOLED;
		paused += record->stage == STAGE_GIVEN && record->is_paused;
		running += record->stage == STAGE_GIVEN && !record->is_paused;
	}
	add_metric(page, "sandboxes", "gauge", "Sandboxes, by state.");
	text_printf(
		page,
		"sentry_sandboxes{state=\"running\"} %zu\nsentry_sandboxes{state=\"paused\"} %zu\n"
		"sentry_sandboxes{state=\"pooled\"} %zu\n",
		running, paused, pooled);
	add_single(page, "sandboxes_limit", "gauge", "--max-sandboxes.", service->max_sandboxes);
	add_single(page, "memory_granted_bytes", "gauge", "The sum of the sandboxes' limits.",
		   memory);
	add_single(page, "memory_limit_bytes", "gauge", "--total-memory.", service->total_memory);
}

int report_service_metrics(struct call *call)
{
	const struct counters *counters = slots_counters();
	AUTO(text) struct text page = {0};

	add_sandboxes(call->service, &page);
	add_single(&page, "sandboxes_started_total", "counter", "Sandboxes started.",
		   counters->created);
	add_single(&page, "pool_hits_total", "counter", "Sandboxes taken from a pool.",
		   counters->taken_from_pool);
	add_single(&page, "connections", "gauge", "Open connections.", slots_in_use());
	add_single(&page, "connections_refused_total", "counter",
		   "Connections past --max-connections.", counters->turned_away);
	add_metric(&page, "responses_total", "counter", "Responses, by the class of their status.");
	for (int class = 1; class < STATUS_CLASSES; class ++)
		text_printf(&page, "sentry_responses_total{class=\"%dxx\"} %llu\n", class,
			    (unsigned long long)counters->responses[class]);
	TRY(exchange_send_head(&call->http, HTTP_STATUS_OK, "text/plain; version=0.0.4",
			       (int64_t)page.length));
	TRY(exchange_send(&call->http, page.data, page.length));
	return exchange_end(&call->http);
}
