#include "host/serve/pausing.h"

#include <sys/file.h>
#include <sys/stat.h>

#include "base/host_fd.h"
#include "host/launch/apart.h"
#include "host/sandbox/kept/inventory.h"
#include "host/sandbox/named/control.h"
#include "host/sandbox/named/suspension.h"
#include "host/state/files.h"

static int suspend(const struct record *record, struct error *error)
{
	AUTO(named_state) struct named_state state = {0};
	bool is_whole;

	TRY(named_state_find(record->id, &state, error));

	AUTO(json) json_t *inventory = kept_inventory(&state, &is_whole);
	/* The values of its own secrets are only in its broker. */
	if (!is_whole || record->has_own_secrets)
		return -EBUSY;
	TRY(write_json_atomically(state.directory, INVENTORY_FILE, inventory));

	int result = named_suspend(record->id, error);
	if (result < 0)
		unlinkat(state.directory, INVENTORY_FILE, 0);
	return result;
}

int pause_record(const struct service *service, struct record *record, struct error *error)
{
	if (suspend(record, error) < 0)
		return named_set_paused(record->id, true, error);
	record->is_stowed = true;
	return record_save(service, record, error);
}

static int reclaim_commands(struct visit *visit, struct error *error)
{
	AUTO(fd) int file = openat(visit->state.directory, INVENTORY_FILE, O_RDONLY | O_CLOEXEC);
	AUTO(json) json_t *inventory = NULL;
	struct stat status;

	if (file < 0)
		return 0;
	/* A process that a killed service has left may still be doing this. */
	if (flock(file, LOCK_EX) < 0 || fstat(file, &status) < 0)
		return error_from_errno(error, "cannot lock %s/" INVENTORY_FILE, visit->state.path);
	if (status.st_nlink == 0)
		return 0;

	int result = json_read_fd(file, INVENTORY_FILE, &inventory, error);
	if (result >= 0)
		result = kept_reclaim(visit, inventory, error);
	/* Only now may other requests in: they would start an interpreter beside the old one. */
	unlinkat(visit->state.directory, INVENTORY_FILE, 0);
	return result;
}

static int go_on(const void *id, struct error *error)
{
	AUTO(visit) struct visit visit = NO_VISIT;

	TRY(named_set_paused(id, false, error));
	TRY(visit_begin(&visit, id, error));
	return reclaim_commands(&visit, error);
}

/*
 * All of it must outlive a service that is killed. A command ends if the process that has reclaimed
 * it dies before its keeper has started.
 */
int resume_record(const struct record *record, struct error *error)
{
	return call_apart(go_on, record->id, error);
}
