#include "host/serve/records.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <zlib.h>

#include "base/host_fd.h"
#include "host/sandbox/named/control.h"
#include "host/sandbox/named/state.h"
#include "host/serve/locks.h"
#include "host/state/files.h"
#include "host/state/listing.h"
#include "host/text/encodings.h"

#define RECORD_VERSION 1
#define SUFFIX ".json"
#define MAX_ID_LENGTH 57 /* so that PORT-ID is a label of a host name */

static const char *const stage_names[] = {"starting", "pooled", "given"};

char *service_new_id(const struct service *service)
{
	AUTO(string) char *unique = random_hex(ID_BYTES);

	return string_format("%s-%s", service->replica, unique);
}

bool is_sandbox_id(const char *text)
{
	size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");

	return length > 0 && length <= MAX_ID_LENGTH && !text[length] && text[0] != '-';
}

uint32_t sandbox_id_digest(const char *id)
{
	return crc32(0, (const Bytef *)id, strlen(id)) | 1;
}

char *record_path(const struct service *service, const char *id)
{
	return string_format("%s/%s" SUFFIX, service->directory, id);
}

int record_save(const struct service *service, const struct record *record, struct error *error)
{
	/* clang-format off */
	AUTO(json) json_t *root = json_pack("{si ss ss ss ss ss* ss* ss si sI sI sI sI sI sI sI sb sb sb sb sb sb sb sO* sO* sO*}",
		"version", RECORD_VERSION,
		"id", record->id,
		"template", record->template,
		"token", record->token,
		"traffic_token", record->traffic_token,
		"pool_of", record->pool_of,
		"idempotency_key", record->idempotency_key,
		"stage", stage_names[record->stage],
		"starter", record->starter.pid,
		"starter_start", (json_int_t)record->starter.start_time,
		"started", (json_int_t)record->started,
		"end", (json_int_t)record->end,
		"lifetime", (json_int_t)record->lifetime,
		"memory", (json_int_t)record->memory,
		"milli_cpus", (json_int_t)record->milli_cpus,
		"disk", (json_int_t)record->disk,
		"has_network", record->has_network,
		"has_own_secrets", record->has_own_secrets,
		"has_fixed_user", record->has_fixed_user,
		"has_public_ports", record->has_public_ports,
		"pauses_at_end", record->pauses_at_end,
		"resumes_on_use", record->resumes_on_use,
		"is_stowed", record->is_stowed,
		"metadata", record->metadata,
		"environment", record->environment,
		"network", record->network);
	/* clang-format on */
	AUTO(string) char *path = record_path(service, record->id);
	int result = write_json_atomically(AT_FDCWD, path, root);

	if (result < 0)
		return error_set(error, -EIO, "cannot write %s: %s", path, errno_text(result));
	return 0;
}

static const char *text_at(const json_t *root, const char *key)
{
	return json_string_value(json_object_get(root, key));
}

static json_int_t number_at(const json_t *root, const char *key)
{
	return json_integer_value(json_object_get(root, key));
}

static void take_contents(json_t *root, struct record *record)
{
	*record = (struct record){
		.root = root,
		.id = text_at(root, "id"),
		.template = text_at(root, "template"),
		.token = text_at(root, "token"),
		.traffic_token = text_at(root, "traffic_token"),
		.pool_of = text_at(root, "pool_of"),
		.idempotency_key = text_at(root, "idempotency_key"),
		.starter = {(pid_t)number_at(root, "starter"), number_at(root, "starter_start")},
		.started = number_at(root, "started"),
		.end = number_at(root, "end"),
		.lifetime = number_at(root, "lifetime"),
		.memory = number_at(root, "memory"),
		.milli_cpus = number_at(root, "milli_cpus"),
		.disk = number_at(root, "disk"),
		.has_network = json_is_true(json_object_get(root, "has_network")),
		.has_own_secrets = json_is_true(json_object_get(root, "has_own_secrets")),
		.has_fixed_user = json_is_true(json_object_get(root, "has_fixed_user")),
		.has_public_ports = json_is_true(json_object_get(root, "has_public_ports")),
		.pauses_at_end = json_is_true(json_object_get(root, "pauses_at_end")),
		.resumes_on_use = json_is_true(json_object_get(root, "resumes_on_use")),
		.is_stowed = json_is_true(json_object_get(root, "is_stowed")),
		.metadata = json_object_get(root, "metadata"),
		.environment = json_object_get(root, "environment"),
		.network = json_object_get(root, "network"),
	};
	for (size_t i = 0; i < ARRAY_SIZE(stage_names); i++) {
		if (strcmp(text_at(root, "stage") ?: "", stage_names[i]) == 0)
			record->stage = i;
	}
}

static int look_at_sandbox(struct record *record, struct error *error)
{
	AUTO(named_state) struct named_state state = {0};
	int result = named_state_find(record->id, &state, error);

	if (result == -ENOENT)
		return 0;
	TRY(result);
	TRY(named_state_read(&state, error));
	/* One that is given and yet starts is being woken. */
	record->is_paused = state.status == NAMED_PAUSED || state.status == NAMED_SUSPENDED ||
			    (state.status == NAMED_STARTING && record->stage == STAGE_GIVEN) ||
			    (state.status == NAMED_RUNNING &&
			     faccessat(state.directory, INVENTORY_FILE, F_OK, 0) == 0);
	record->is_alive = record->is_paused || state.status == NAMED_RUNNING;
	return 0;
}

int record_load(const struct service *service, const char *id, struct record *record,
		struct error *error)
{
	AUTO(string) char *path = is_sandbox_id(id) ? record_path(service, id) : NULL;
	AUTO(fd) int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	AUTO(json) json_t *root = NULL;

	if (file < 0 && (!path || errno == ENOENT))
		return error_set(error, -ENOENT, "the sandbox %.100s was not found", id);
	if (file < 0 || json_read_fd(file, path, &root, error) < 0 ||
	    json_check_version(root, RECORD_VERSION, error) < 0 || !text_at(root, "id") ||
	    !text_at(root, "template") || !text_at(root, "token") ||
	    !text_at(root, "traffic_token"))
		return error_set(error, -EIO, "cannot read the record %s", path);
	record_cleanup(record);
	take_contents(TAKE(root), record);
	return look_at_sandbox(record, error);
}

void record_cleanup(struct record *record)
{
	json_decref(record->root);
	*record = (struct record){0};
}

int record_destroy(const struct service *service, const char *id, struct error *error)
{
	AUTO(string) char *path = record_path(service, id);
	int result = named_remove(id, true, error);

	if (result != -ENOENT)
		TRY(result);
	unlink(path);
	return 0;
}

bool record_is_in_use(const struct record *record)
{
	return record->stage == STAGE_GIVEN && record->is_alive &&
	       (record->is_paused || record->pauses_at_end ||
		clock_read(CLOCK_REALTIME) < record->end);
}

int record_load_in_use(const struct service *service, const char *id, struct record *record,
		       struct error *error)
{
	TRY(record_load(service, id, record, error));
	if (record_is_in_use(record))
		return 0;
	return error_set(error, -ENOENT, "the sandbox %s was not found: it has ended", record->id);
}

int record_load_running(const struct service *service, const char *id, struct record *record,
			struct error *error)
{
	TRY(record_load_in_use(service, id, record, error));
	return record->is_paused ? error_set(error, -EEXIST, "the sandbox %s is paused", id) : 0;
}

bool record_is_abandoned(const struct record *record)
{
	return record->stage == STAGE_STARTING && !host_process_is_alive(record->starter);
}

void records_load(const struct service *service, struct record_list *list)
{
	AUTO(string_list) struct string_list names = {0};

	listing_read_sorted(AT_FDCWD, service->directory, alphasort, &names);
	list->items = must_have(calloc(names.count + 1, sizeof(struct record)));
	for (size_t i = 0; i < names.count; i++) {
		char *suffix = strrchr(names.items[i], '.');
		struct record *record = &list->items[list->count];

		if (!suffix || strcmp(suffix, SUFFIX) != 0)
			continue;
		*suffix = '\0';
		if (record_load(service, names.items[i], record, &(struct error){0}) == 0)
			list->count++;
		else
			record_cleanup(record);
	}
}

void record_list_cleanup(struct record_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		record_cleanup(&list->items[i]);
	free(list->items);
}

void records_remove_drafts(const struct service *service)
{
	/* A record is first saved under this lock, so a draft of a missing one is nobody's. */
	AUTO(fd) int lock = lock_admission(service, &(struct error){0});
	AUTO(listing) DIR *listing = lock < 0 ? NULL : opendir(service->directory);

	LISTING_EACH(name, listing) {
		if (fnmatch(".*" SUFFIX ".new", name, 0) != 0)
			continue;

		AUTO(string) char *record = string_copy(name + 1);
		*strrchr(record, '.') = '\0';
		if (faccessat(dirfd(listing), record, F_OK, 0) < 0)
			unlinkat(dirfd(listing), name, 0);
	}
}
