#include "host/serve/admission.h"

#include <sys/eventfd.h>

#include "base/host_fd.h"
#include "base/quantity.h"
#include "host/sandbox/kept/kept.h"
#include "host/serve/janitor.h"
#include "host/serve/locks.h"
#include "host/serve/slots.h"
#include "host/text/encodings.h"

#define TOKEN_BYTES 32
/* After this, a sandbox that is still starting is taken for one whose start hangs. */
#define START_TIME (180 * SECOND)
#define POOLED_LIFETIME (3600 * SECOND)
#define TWIN_CHECK_INTERVAL (20 * MILLISECOND)

/* Under the admission lock: whether there is room for so many more, with so much memory in all. */
static int check_bounds(const struct service *service, const struct record_list *records,
			size_t count, uint64_t memory, struct error *error)
{
	bool adds = count > 0;

	for (size_t i = 0; i < records->count; i++) {
		const struct record *record = &records->items[i];

		if (record->stage == STAGE_STARTING ? !record_is_abandoned(record)
						    : record->is_alive) {
			count++;
			memory += record->is_stowed ? 0 : record->memory;
		}
	}
	if (adds && count > service->max_sandboxes)
		return error_set(error, -EAGAIN,
				 "there would be more sandboxes than the %llu of --max-sandboxes",
				 (unsigned long long)service->max_sandboxes);
	if (memory > service->total_memory)
		return error_set(error, -EAGAIN,
				 "the sandboxes' --memory would add up to more than the %s of "
				 "--total-memory",
				 format_size(service->total_memory).text);
	return 0;
}

/* Fills `reserved` from `wish`, with a new identity. */
static int add_record(const struct service *service, struct record wish, struct record *reserved,
		      struct error *error)
{
	AUTO(string) char *id = service_new_id(service);
	AUTO(string)
	char *token = random_hex(TOKEN_BYTES), *traffic_token = random_hex(TOKEN_BYTES);

	wish.id = id;
	wish.token = token;
	wish.traffic_token = traffic_token;
	wish.stage = STAGE_STARTING;
	wish.starter = host_process_of(getpid());
	wish.started = clock_read(CLOCK_REALTIME);
	TRY(record_save_with_lifetime(service, &wish, START_TIME, error));
	return record_load(service, id, reserved, error);
}

/* Under the admission lock. */
static int reserve(const struct service *service, const struct record_list *records,
		   const struct template *template, const struct narrowing *narrowing,
		   struct record wish, struct record *reserved, struct error *error)
{
	const struct sandbox_spec *ceiling = &template->options.given;

	TRY(check_bounds(service, records, 1, narrowing->memory, error));
	wish.template = template->name;
	wish.memory = narrowing->memory;
	wish.milli_cpus = narrowing->milli_cpus;
	wish.disk = ceiling->rules.limits.disk;
	wish.has_network =
		(narrowing->has_own_egress ? narrowing->egress : ceiling->egress).count > 0;
	wish.has_own_secrets = narrowing->secrets.count > 0;
	wish.has_fixed_user = template->options.has_uid;
	return add_record(service, wish, reserved, error);
}

static int give_up(const struct service *service, const struct record *record, struct error *error)
{
	record_destroy(service, record->id, &(struct error){0});
	return error_prefix(error, -EIO, "cannot start a sandbox of %s: ", record->template);
}

/* `result` is that of its launch. */
static int finish_start(const struct service *service, struct record *record, int result,
			struct error *error)
{
	record->stage = record->pool_of ? STAGE_POOLED : STAGE_GIVEN;
	if (result == 0)
		result = record_save_with_lifetime(service, record, record->lifetime, error);
	if (result < 0)
		return give_up(service, record, error);
	slots_counters()->created++;
	return 0;
}

static int start_reserved(const struct service *service, const struct ancestor *ancestor,
			  const struct narrowing *narrowing, struct record *record,
			  struct error *error)
{
	return finish_start(service, record,
			    launch_sandbox(service, ancestor, narrowing, record, error), error);
}

static bool is_in_pool(const struct service *service, const struct template *template,
		       const struct record *record)
{
	return record->pool_of && strcmp(record->pool_of, service->instance) == 0 &&
	       strcmp(record->template, template->name) == 0;
}

/* Under the admission lock. */
static int take_pooled(const struct service *service, const char *id, const struct record *wish,
		       struct record *given, struct error *error)
{
	AUTO(fd) int lock = TRY(lock_record(service, id, false, error));

	TRY(record_load(service, id, given, error));
	if (given->stage != STAGE_POOLED || !given->is_alive || given->is_paused)
		return -ENOENT;

	struct record taken = *given;
	taken.stage = STAGE_GIVEN;
	taken.pool_of = NULL;
	taken.started = clock_read(CLOCK_REALTIME);
	taken.idempotency_key = wish->idempotency_key;
	taken.lifetime = wish->lifetime;
	taken.has_public_ports = wish->has_public_ports;
	taken.pauses_at_end = wish->pauses_at_end;
	taken.resumes_on_use = wish->resumes_on_use;
	taken.metadata = wish->metadata;
	taken.environment = wish->environment;
	taken.network = wish->network;
	TRY(record_save_with_lifetime(service, &taken, taken.lifetime, error));
	slots_counters()->taken_from_pool++;
	eventfd_write(service->pool_events, 1);
	return record_load(service, id, given, error);
}

enum admission {
	ADMITTED_NEW,
	ADMITTED_FROM_POOL,
	ADMITTED_BEFORE,
	BEING_ADMITTED, /* by another request with the same idempotency key */
};

static int admit(const struct service *service, const struct ancestor *ancestor,
		 const struct narrowing *narrowing, const struct record *wish, struct record *given,
		 struct error *error)
{
	AUTO(fd) int lock = TRY(lock_admission(service, error));
	AUTO(record_list) struct record_list records = {0};
	const struct template *template = ancestor->template;
	bool pool_suits = !ancestor->saved && template_is_whole(template, narrowing);

	records_load(service, &records);
	for (size_t i = 0; wish->idempotency_key && i < records.count; i++) {
		const struct record *record = &records.items[i];

		if (!record->idempotency_key ||
		    strcmp(record->idempotency_key, wish->idempotency_key) != 0)
			continue;
		if (record->stage == STAGE_STARTING && !record_is_abandoned(record))
			return BEING_ADMITTED;
		if (record_load_in_use(service, record->id, given, error) == 0)
			return ADMITTED_BEFORE;
	}
	for (size_t i = 0; pool_suits && i < records.count; i++) {
		if (is_in_pool(service, template, &records.items[i]) &&
		    take_pooled(service, records.items[i].id, wish, given, error) == 0)
			return ADMITTED_FROM_POOL;
	}
	TRY(reserve(service, &records, template, narrowing, *wish, given, error));
	return ADMITTED_NEW;
}

int sandbox_give(const struct service *service, const struct ancestor *ancestor,
		 const struct narrowing *narrowing, struct record wish, struct record *given,
		 struct error *error)
{
	int admission;

	while ((admission = TRY(admit(service, ancestor, narrowing, &wish, given, error))) ==
	       BEING_ADMITTED)
		await_for_client(-1, 0, -1, clock_now() + TWIN_CHECK_INTERVAL);
	if (admission == ADMITTED_FROM_POOL && launch_adopt(ancestor->template, given, error) < 0)
		return give_up(service, given, error);
	return admission == ADMITTED_NEW
		       ? start_reserved(service, ancestor, narrowing, given, error)
		       : 0;
}

int sandbox_unstow(const struct service *service, struct record *record, struct error *error)
{
	AUTO(fd) int lock = TRY(lock_admission(service, error));
	AUTO(record_list) struct record_list records = {0};

	records_load(service, &records);
	TRY(check_bounds(service, &records, 0, record->memory, error));
	record->is_stowed = false;
	return record_save(service, record, error);
}

static int reserve_copies(const struct service *service, struct record wish, size_t count,
			  struct record_list *copies, struct error *error)
{
	AUTO(fd) int lock = TRY(lock_admission(service, error));
	AUTO(record_list) struct record_list records = {0};

	records_load(service, &records);
	TRY(check_bounds(service, &records, count, count * wish.memory, error));
	copies->items = must_have(calloc(count, sizeof(struct record)));
	wish.idempotency_key = NULL;
	for (; copies->count < count; copies->count++)
		TRY(add_record(service, wish, &copies->items[copies->count], error));
	return 0;
}

int sandbox_fork(const struct service *service, const char *id, nanos lifetime, size_t count,
		 struct record_list *copies, struct fork_outcome *outcomes, struct error *error)
{
	AUTO(fd) int lock = TRY(lock_record(service, id, true, error));
	AUTO(record) struct record original = {0};

	TRY(record_load_running(service, id, &original, error));
	if (original.has_own_secrets)
		return error_set(
			error, -EOPNOTSUPP,
			"a sandbox with rules that add headers cannot be forked, since their "
			"values are not stored; create one from its snapshot, with the rules");
	original.lifetime = lifetime;

	int result = reserve_copies(service, original, count, copies, error);
	if (result == 0)
		result = launch_copies(service, id, copies, outcomes, error);
	for (size_t i = 0; i < copies->count; i++)
		outcomes[i].result =
			finish_start(service, &copies->items[i],
				     result < 0 ? result : outcomes[i].result, &outcomes[i].error);
	return result;
}

/* Returns 1 if the pool is short, and `reserved` is to fill it. */
static int reserve_for_pool(const struct service *service, const struct template *template,
			    struct record *reserved, struct error *error)
{
	struct record wish = {.pool_of = service->instance, .lifetime = POOLED_LIFETIME};
	struct narrowing ceiling = template_ceiling(template);
	AUTO(fd) int lock = TRY(lock_admission(service, error));
	AUTO(record_list) struct record_list records = {0};
	size_t count = 0;

	records_load(service, &records);
	for (size_t i = 0; i < records.count; i++)
		count += is_in_pool(service, template, &records.items[i]) &&
			 records.items[i].is_alive;
	if (count >= template->pool)
		return 0;
	TRY(reserve(service, &records, template, &ceiling, wish, reserved, error));
	return 1;
}

int sandbox_add_to_pool(const struct service *service, const struct template *template,
			struct error *error)
{
	struct narrowing ceiling = template_ceiling(template);
	AUTO(record) struct record record = {0};

	if (!TRY(reserve_for_pool(service, template, &record, error)))
		return 0;
	TRY(start_reserved(service, &(struct ancestor){template}, &ceiling, &record, error));
	return 1;
}
