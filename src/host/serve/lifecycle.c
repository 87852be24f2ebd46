#include "host/serve/lifecycle.h"

#include "base/host_fd.h"
#include "host/serve/admission.h"
#include "host/serve/janitor.h"
#include "host/serve/locks.h"
#include "host/serve/pausing.h"

int sandbox_renew(const struct service *service, const char *id, struct record *record,
		  nanos lifetime, unsigned flags, struct error *error)
{
	AUTO(fd) int lock = TRY(lock_record(service, id, true, error));

	TRY(record_load_in_use(service, id, record, error));
	if (!record->is_paused && (flags & RENEW_ONLY_EXTENDS) &&
	    record->end > clock_read(CLOCK_REALTIME) + lifetime)
		return 0;
	record->lifetime = lifetime;
	TRY(record_save_with_lifetime(service, record, lifetime, error));
	if (!record->is_paused || !(flags & RENEW_RESUMES))
		return 0;
	if (record->is_stowed)
		TRY(sandbox_unstow(service, record, error));
	record->is_paused = false;
	TRY(resume_record(record, error));
	/* The janitor passed over it while it was paused. */
	janitor_wake_by(service, record->end);
	return 0;
}

int sandbox_pause(const struct service *service, const char *id, struct error *error)
{
	AUTO(fd) int lock = TRY(lock_record(service, id, true, error));
	AUTO(record) struct record record = {0};

	TRY(record_load_running(service, id, &record, error));
	return pause_record(service, &record, error);
}

int sandbox_kill(const struct service *service, const char *id, struct error *error)
{
	AUTO(fd) int lock = TRY(lock_record(service, id, true, error));
	AUTO(record) struct record record = {0};

	TRY(record_load_in_use(service, id, &record, error));
	return record_destroy(service, id, error);
}
