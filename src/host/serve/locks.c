#include "host/serve/locks.h"

#include <fcntl.h>

#include "base/host_fd.h"
#include "host/serve/records.h"

/* Offsets in the lock file. */
enum {
	SERVICE_LOCK,
	ADMISSION_LOCK,
	SNAPSHOTS_LOCK,
	FIRST_RECORD_LOCK,
};

static int open_locks(const struct service *service, int flags)
{
	AUTO(string) char *path = string_format("%s/lock", service->directory);

	return open(path, O_RDWR | O_CLOEXEC | flags, 0600);
}

static int lock_byte(const struct service *service, off_t offset, bool waits, struct error *error)
{
	AUTO(fd) int file = open_locks(service, O_CREAT);
	struct flock range = {F_WRLCK, SEEK_SET, offset, 1};

	if (file < 0 || fcntl(file, waits ? F_OFD_SETLKW : F_OFD_SETLK, &range) < 0)
		return error_from_errno(error, "cannot lock %s/lock", service->directory);
	return fd_take(&file);
}

int lock_service(const struct service *service, struct error *error)
{
	return lock_byte(service, SERVICE_LOCK, false, error);
}

int lock_admission(const struct service *service, struct error *error)
{
	return lock_byte(service, ADMISSION_LOCK, true, error);
}

int lock_snapshots(const struct service *service, struct error *error)
{
	return lock_byte(service, SNAPSHOTS_LOCK, true, error);
}

static off_t lock_offset_of(const char *id)
{
	return FIRST_RECORD_LOCK + (off_t)sandbox_id_digest(id);
}

int lock_record(const struct service *service, const char *id, bool waits, struct error *error)
{
	return lock_byte(service, lock_offset_of(id), waits, error);
}

int lock_records_until_exit(const struct service *service, const char *const *ids, size_t count,
			    struct error *error)
{
	int file = open_locks(service, 0);

	/* Without FD_CLOEXEC, a launcher closes it as one of its caller's. */
	fcntl(file, F_SETFD, 0);
	for (size_t i = 0; i < count; i++) {
		struct flock range = {F_WRLCK, SEEK_SET, lock_offset_of(ids[i]), 1};
		AUTO(string) char *path = record_path(service, ids[i]);

		/* This kind of lock is the process's, so no launcher inherits it. */
		if (fcntl(file, F_SETLKW, &range) < 0 || access(path, F_OK) < 0)
			return error_from_errno(error, "cannot lock %s", path);
	}
	return 0;
}

bool service_is_locked(const struct service *service)
{
	AUTO(fd) int file = open_locks(service, 0);
	struct flock range = {F_WRLCK, SEEK_SET, SERVICE_LOCK, 1};

	return fcntl(file, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}
