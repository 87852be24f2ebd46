#include "host/serve/launch.h"

#include <sys/mman.h>

#include "base/audit.h"
#include "host/interpreter/interpreter.h"
#include "host/launch/apart.h"
#include "host/sandbox/kept/saved.h"
#include "host/sandbox/named/control.h"
#include "host/sandbox/named/create.h"
#include "host/serve/guest/environment.h"
#include "host/serve/locks.h"
#include "host/serve/log.h"

#define MODEL_SECONDS 3600
#define PRELOAD_TIME (120 * SECOND)

struct creation {
	const struct service *service;
	const struct template *template;
	const struct narrowing *narrowing;
	const char *id;
	const char *saved; /* or NULL */
};

static int create(const void *context, struct error *error)
{
	const struct creation *creation = context;
	const struct string_list *secrets = &creation->narrowing->secrets;
	AUTO(snapshot) struct snapshot snapshot = {0};
	AUTO(spec) struct sandbox_spec spec = {0};

	TRY(lock_records_until_exit(creation->service, &creation->id, 1, error));
	TRY(template_spec(creation->template, creation->narrowing, &spec, error));
	for (size_t i = 0; i < secrets->count; i++)
		putenv(secrets->items[i]);
	if (!creation->saved)
		return named_create(creation->id, &spec, error);

	AUTO(string) char *path = saved_snapshot(creation->saved);
	TRY(snapshot_open(path, false, &snapshot, error));
	snapshot.source.kind = RESTORE_COPY;
	/* It may have less of a network than the original had. */
	TRY(needs_check(snapshot.manifest, &spec, NEEDS_CHANGED_MOUNTS, error));
	return named_create_from(creation->id, &spec, &snapshot, error);
}

/* For those that were started with another sandbox's variables, or with none. */
static void introduce_to_contexts(const struct visit *visit, const struct record *record)
{
	AUTO(json) json_t *variables = json_pack("{ss}", SANDBOX_ID_VARIABLE, record->id);

	json_object_update(variables, record->environment);
	contexts_note_copy(&visit->state, variables);
}

static int settle_copy(const struct record *record, const json_t *inventory, struct error *error)
{
	AUTO(visit) struct visit visit = NO_VISIT;

	TRY(visit_begin(&visit, record->id, error));
	TRY(kept_reclaim(&visit, inventory, error));
	introduce_to_contexts(&visit, record);
	return 0;
}

static int run_start_command(struct visit *visit, struct command_spec command, const char *script,
			     struct error *error)
{
	AUTO(kept) struct kept kept = NO_KEPT;
	char *words[] = {"/bin/sh", "-c", (char *)script, NULL};

	command.program = words[0];
	command.arguments = (struct string_list){words, ARRAY_SIZE(words) - 1};
	return kept_start(&kept, visit, &(struct kept_plan){command, .name = "start"}, error);
}

static int check_preload_event(void *error, json_t *event)
{
	AUTO(json) json_t *owned = event;
	const char *name, *value;

	if (json_unpack(event, "{ss ss}", "name", &name, "value", &value) == 0)
		return error_set(error, -EINVAL, "preload: %.100s: %.500s", name, value);
	return 0;
}

static int preload(struct visit *visit, const struct template *template,
		   const struct record *record, struct error *error)
{
	struct command_spec command = visit->attachment.defaults;
	AUTO(string_list) struct string_list environment = {0};
	struct execution execution = {"python",
				      template->preload,
				      .client = -1,
				      .deadline = clock_now() + PRELOAD_TIME,
				      .emit = check_preload_event,
				      .context = error};

	environment_build(&environment, &command.environment, record);
	command.environment = environment;
	return interpreter_execute(visit, command, &execution, error);
}

/* `record` gives the variables of the preload. */
static int start_anew(const struct creation *creation, const struct record *record,
		      struct visit *visit, struct error *error)
{
	const struct template *template = creation->template;

	TRY(call_apart(create, creation, error));
	if (!template->start && !template->preload)
		return 0;
	TRY(visit_begin(visit, creation->id, error));
	if (template->start)
		TRY(run_start_command(visit, visit->attachment.defaults, template->start, error));
	return template->preload ? preload(visit, template, record, error) : 0;
}

static int restore(const struct creation *creation, const json_t *about,
		   const struct record *record, struct error *error)
{
	TRY(call_apart(create, creation, error));
	return settle_copy(record, json_object_get(about, "kept"), error);
}

/* Copies share the memory of what was preloaded, and need not load it again. */
static int start_from_model(struct creation creation, const struct record *record,
			    struct error *error)
{
	AUTO(string) char *path = model_path(creation.service, creation.template);
	AUTO(visit) struct visit visit = NO_VISIT;
	AUTO(json) json_t *about = NULL;
	time_t now = time(NULL);

	creation.saved = path;
	if (saved_read(path, &about, error) == 0 &&
	    now < json_integer_value(json_object_get(about, "expires"))) {
		if (restore(&creation, about, record, error) == 0)
			return 0;
		/* The host's files may have changed under it. */
		named_remove(record->id, true, error);
	}
	creation.saved = NULL;
	/* Its id may be all that guards its ports, so that must be in no memory that is copied. */
	TRY(start_anew(&creation, &(struct record){.id = ""}, &visit, error));

	/* No client has had this sandbox yet. Without a model, the next one merely starts anew too.
	 */
	AUTO(json) json_t *fresh = json_pack("{sI}", "expires", (json_int_t)now + MODEL_SECONDS);
	if (saved_make(&visit.state, path, fresh, error) < 0)
		log_event("model", json_pack("{so}", "error", json_from_bytes(error->message)));
	introduce_to_contexts(&visit, record);
	return 0;
}

int launch_sandbox(const struct service *service, const struct ancestor *ancestor,
		   const struct narrowing *narrowing, const struct record *record,
		   struct error *error)
{
	struct creation creation = {service, ancestor->template, narrowing, record->id,
				    ancestor->saved};
	AUTO(visit) struct visit visit = NO_VISIT;

	if (ancestor->saved)
		return restore(&creation, ancestor->about, record, error);
	if (ancestor->template->preload && template_is_whole(ancestor->template, narrowing) &&
	    json_object_size(record->environment) == 0)
		return start_from_model(creation, record, error);
	return start_anew(&creation, record, &visit, error);
}

int launch_adopt(const struct template *template, const struct record *record, struct error *error)
{
	AUTO(visit) struct visit visit = NO_VISIT;

	if (!template->preload || json_object_size(record->environment) == 0)
		return 0;
	/* Python and its modules read some variables only as they start. */
	TRY(visit_begin(&visit, record->id, error));
	TRY(context_restart(&visit.state, "python", error));
	return preload(&visit, template, record, error);
}

struct copying {
	const struct service *service;
	const char *id;
	struct string_list names;
	struct fork_outcome *outcomes; /* in shared memory */
};

static int copy(const void *context, struct error *error)
{
	const struct copying *copying = context;
	/* A mount that the operator has made writable is shared by all the sandboxes anyway. */
	struct restore_choices choices = {.shares_writable_mounts = true};

	TRY(lock_records_until_exit(copying->service, (const char *const *)copying->names.items,
				    copying->names.count, error));
	return named_fork(copying->id, copying->names.items, copying->names.count, &choices,
			  copying->outcomes, error);
}

int launch_copies(const struct service *service, const char *id, const struct record_list *copies,
		  struct fork_outcome *outcomes, struct error *error)
{
	size_t size = copies->count * sizeof(*outcomes);
	AUTO(named_state) struct named_state state = {0};
	struct copying copying = {service, id};
	bool is_whole;

	TRY(named_state_find(id, &state, error));
	copying.outcomes =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (copying.outcomes == MAP_FAILED)
		return error_from_errno(error, "cannot start the copies");
	for (size_t i = 0; i < copies->count; i++)
		string_list_add(&copying.names, string_copy(copies->items[i].id));

	AUTO(json) json_t *inventory = kept_inventory(&state, &is_whole);
	int result = call_apart(copy, &copying, error);
	memcpy(outcomes, copying.outcomes, size);
	munmap(copying.outcomes, size);
	string_list_cleanup(&copying.names);
	for (size_t i = 0; result == 0 && i < copies->count; i++) {
		if (outcomes[i].result == 0)
			outcomes[i].result =
				settle_copy(&copies->items[i], inventory, &outcomes[i].error);
	}
	return result;
}
