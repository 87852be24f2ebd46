#include "host/serve/api/snapshots.h"

#include "base/host_fd.h"
#include "host/sandbox/kept/saved.h"
#include "host/serve/api/ceiling.h"
#include "host/serve/http/query.h"
#include "host/serve/locks.h"
#include "host/serve/snapshots.h"

#define MAX_NAME_LENGTH 128

static json_t *describe(const json_t *about)
{
	return json_pack("{ss s[O*]}", "snapshotID", json_string_at(about, "id"), "names",
			 json_object_get(about, "name"));
}

static int read_name(struct call *call, json_t **name)
{
	TRY(refuse_unknown_keys(call->body, (const char *[]){"name", "memory", NULL}, call->error));
	if (json_is_false(json_object_get(call->body, "memory")))
		return error_set(call->error, -EOPNOTSUPP, "a snapshot always has the memory here");
	if (!TRY(json_find(call->body, "name", JSON_STRING, name, call->error)))
		return 0;
	if (json_string_length(*name) > MAX_NAME_LENGTH ||
	    template_find(call->service, json_string_value(*name)))
		return error_set(call->error, -EINVAL, "name: it is too long, or is a template's");
	return 0;
}

int snapshot_sandbox(struct call *call)
{
	const struct service *service = call->service;
	const struct record *record = &call->record;
	json_t *name = NULL;

	TRY(read_name(call, &name));

	/* One at a time, so that the bound holds and a name stays with one snapshot. */
	AUTO(fd) int turn = TRY(lock_snapshots(service, call->error));
	AUTO(fd) int lock = TRY(lock_record(service, call->operand, true, call->error));
	TRY(record_load_running(service, call->operand, &call->record, call->error));

	AUTO(json) json_t *all = snapshots_load(service);
	const json_t *earlier = snapshots_find(all, json_string_value(name) ?: "");
	if (!earlier && json_array_size(all) >= service->max_snapshots)
		return error_set(call->error, -EAGAIN,
				 "the service has the %zu snapshots that --max-snapshots allows",
				 json_array_size(all));

	AUTO(string)
	char *id = earlier ? string_copy(json_string_at(earlier, "id")) : service_new_id(service);
	AUTO(string) char *path = snapshot_path(service, id);
	AUTO(json)
	json_t *about =
		json_pack("{ss sO* ss ss sO*}", "id", id, "name", name, "sandbox", record->id,
			  "template", record->template, "environment", record->environment);
	TRY(visit_begin(&call->visit, record->id, call->error));
	TRY(saved_make(&call->visit.state, path, about, call->error));
	return exchange_reply(&call->http, HTTP_STATUS_CREATED, describe(about));
}

int list_snapshots(struct call *call)
{
	const struct string_list *query = &call->http.query;
	const char *sandbox = query_value(query, "sandboxID"), *name = query_value(query, "name");
	const char *last = query_value(query, "nextToken") ?: "";
	size_t limit = strtoul(query_value(query, "limit") ?: "0", NULL, 10) ?: SIZE_MAX, i;
	AUTO(json) json_t *all = snapshots_load(call->service);
	json_t *page = json_array(), *about;

	json_array_foreach(all, i, about) {
		if (strcmp(json_string_at(about, "id"), last) <= 0 ||
		    (name && about != snapshots_find(all, name)) ||
		    (sandbox && strcmp(json_string_at(about, "sandbox"), sandbox) != 0))
			continue;
		if (json_array_size(page) == limit) {
			text_printf(&call->http.headers, "X-Next-Token: %s\r\n", last);
			break;
		}
		json_array_append_new(page, describe(about));
		last = json_string_at(about, "id");
	}
	return exchange_reply(&call->http, HTTP_STATUS_OK, page);
}

int delete_snapshot(struct call *call)
{
	AUTO(fd) int turn = TRY(lock_snapshots(call->service, call->error));
	AUTO(json) json_t *all = snapshots_load(call->service);
	const json_t *about =
		percent_decode(call->operand) < 0 ? NULL : snapshots_find(all, call->operand);

	if (!about)
		return error_set(call->error, -ENOENT, "the snapshot was not found");

	AUTO(string) char *path = snapshot_path(call->service, json_string_at(about, "id"));
	saved_remove(path);
	return exchange_reply(&call->http, HTTP_STATUS_NO_CONTENT, NULL);
}
