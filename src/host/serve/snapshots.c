#include "host/serve/snapshots.h"

#include "base/host_fd.h"
#include "base/text.h"
#include "host/sandbox/kept/saved.h"
#include "host/serve/api/ceiling.h"
#include "host/serve/http/query.h"
#include "host/serve/lifecycle.h"
#include "host/state/listing.h"

#define SNAPSHOTS "snapshots"
#define MODELS "models"
#define MAX_NAME_LENGTH 128

static void list_directory(const struct service *service, const char *name,
			   struct string_list *names)
{
	AUTO(string) char *path = string_format("%s/%s", service->directory, name);
	AUTO(string_list) struct string_list all = {0};

	listing_read_sorted(AT_FDCWD, path, alphasort, &all);
	for (size_t i = 0; i < all.count; i++) {
		if (all.items[i][0] != '.')
			string_list_add(names, string_copy(all.items[i]));
	}
}

char *model_path(const struct service *service, const struct template *template)
{
	return string_format("%s/" MODELS "/%s-%td", service->directory, service->instance,
			     template - service->templates);
}

void models_remove(const struct service *service, bool own)
{
	AUTO(string_list) struct string_list names = {0};

	list_directory(service, MODELS, &names);
	for (size_t i = 0; i < names.count; i++) {
		AUTO(string)
		char *path = string_format("%s/" MODELS "/%s", service->directory, names.items[i]);

		if (has_prefix(names.items[i], service->instance) == own)
			saved_remove(path);
	}
}

static char *snapshot_path(const struct service *service, const char *id)
{
	return string_format("%s/" SNAPSHOTS "/%s", service->directory, id);
}

void snapshots_remove_drafts(const struct service *service)
{
	AUTO(fd) int turn = lock_snapshots(service, &(struct error){0});
	AUTO(string_list) struct string_list names = {0};

	list_directory(service, SNAPSHOTS, &names);
	for (size_t i = 0; turn >= 0 && i < names.count; i++) {
		AUTO(string) char *path = snapshot_path(service, names.items[i]);
		AUTO(json) json_t *about = NULL;

		if (!is_sandbox_id(names.items[i]) ||
		    saved_read(path, &about, &(struct error){0}) == -ENOENT)
			saved_remove(path);
	}
}

/* What each says about itself, in the order of their ids. */
static json_t *load_snapshots(const struct service *service)
{
	AUTO(string_list) struct string_list ids = {0};
	json_t *all = json_array();

	list_directory(service, SNAPSHOTS, &ids);
	for (size_t i = 0; i < ids.count; i++) {
		AUTO(string) char *path = snapshot_path(service, ids.items[i]);
		AUTO(json) json_t *about = NULL;

		if (is_sandbox_id(ids.items[i]) &&
		    saved_read(path, &about, &(struct error){0}) == 0 &&
		    strcmp(json_string_at(about, "id"), ids.items[i]) == 0)
			json_array_append(all, about);
	}
	return all;
}

/* Borrowed, or NULL. */
static json_t *find_snapshot(const json_t *all, const char *name)
{
	for (size_t i = 0; *name && i < json_array_size(all); i++) {
		json_t *about = json_array_get(all, i);

		if (strcmp(json_string_at(about, "id"), name) == 0 ||
		    strcmp(json_string_at(about, "name"), name) == 0)
			return about;
	}
	return NULL;
}

int ancestor_find(const struct service *service, const char *name, struct ancestor *ancestor,
		  struct error *error)
{
	ancestor->template = template_find(service, name);
	if (ancestor->template)
		return 0;

	AUTO(json) json_t *all = load_snapshots(service);
	ancestor->about = json_incref(find_snapshot(all, name));
	if (ancestor->about) {
		ancestor->saved = snapshot_path(service, json_string_at(ancestor->about, "id"));
		name = json_string_at(ancestor->about, "template");
		ancestor->template = template_find(service, name);
	}
	if (ancestor->template)
		return 0;
	return error_set(error, -ENOENT,
			 "the template %.100s was not found; the service's operator can add it "
			 "with --template",
			 name);
}

void ancestor_cleanup(struct ancestor *ancestor)
{
	free(ancestor->saved);
	json_decref(ancestor->about);
}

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

	AUTO(json) json_t *all = load_snapshots(service);
	const json_t *earlier = find_snapshot(all, json_string_value(name) ?: "");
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
	AUTO(json) json_t *all = load_snapshots(call->service);
	json_t *page = json_array(), *about;

	json_array_foreach(all, i, about) {
		if (strcmp(json_string_at(about, "id"), last) <= 0 ||
		    (name && about != find_snapshot(all, name)) ||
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
	AUTO(json) json_t *all = load_snapshots(call->service);
	const json_t *about =
		percent_decode(call->operand) < 0 ? NULL : find_snapshot(all, call->operand);

	if (!about)
		return error_set(call->error, -ENOENT, "the snapshot was not found");

	AUTO(string) char *path = snapshot_path(call->service, json_string_at(about, "id"));
	saved_remove(path);
	return exchange_reply(&call->http, HTTP_STATUS_NO_CONTENT, NULL);
}
