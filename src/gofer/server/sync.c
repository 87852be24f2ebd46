#include "gofer/server/sync.h"

#include <fcntl.h>
#include <pthread.h>

#include "base/host_fd.h"
#include "gofer/protocol.h"

#define SYNC_THREADS 4
#define USUAL_DESCRIPTORS 2048
#define SYNC_STACK_BYTES (256 * KIB)

struct sync_job {
	uint64_t ticket;
	int fd;
	uint32_t flags;
};

static bool report(struct sync_service *service, uint64_t ticket, long error)
{
	struct gofer_sync_result result = {ticket, error};

	return write(service->results[1], &result, sizeof(result)) == sizeof(result);
}

static int carry_out(const struct sync_job *job)
{
	if (job->flags & GOFER_FILESYSTEM)
		return syncfs(job->fd);
	return job->flags & GOFER_DATA_ONLY ? fdatasync(job->fd) : fsync(job->fd);
}

static void *run_jobs(void *argument)
{
	struct sync_service *service = argument;
	struct sync_job job;

	for (bool connected = report(service, 0, 0); connected;) {
		if (read(service->jobs[0], &job, sizeof(job)) != sizeof(job))
			break;

		long error = host_result(carry_out(&job));
		close(job.fd);
		connected = report(service, job.ticket, error);
	}
	/* The sentry has gone. A thread that returned would make calls that the policy lacks. */
	syscall(SYS_exit_group, 0);
	return NULL;
}

int sync_service_start(struct sync_service *service, struct error *error)
{
	pthread_attr_t attributes;

	if (pipe2(service->jobs, O_CLOEXEC) < 0 || pipe2(service->results, O_CLOEXEC) < 0)
		return error_from_errno(error, "cannot make the gofer's pipes");
	/* Once threads share the descriptor table, each doubling of it stalls for milliseconds. */
	int high = fcntl(service->jobs[0], F_DUPFD, USUAL_DESCRIPTORS - 1);
	fd_cleanup(&high);

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, SYNC_STACK_BYTES);
	for (int i = 0; i < SYNC_THREADS; i++) {
		pthread_t thread;

		errno = pthread_create(&thread, &attributes, run_jobs, service);
		if (errno)
			return error_from_errno(error, "cannot start the gofer's threads");
	}
	pthread_attr_destroy(&attributes);

	/* Each reports once, when it is past the calls with which the C library starts a thread. */
	for (int i = 0; i < SYNC_THREADS; i++) {
		struct gofer_sync_result started;

		if (read(service->results[0], &started, sizeof(started)) != sizeof(started))
			return error_from_errno(error, "cannot start the gofer's threads");
	}
	return 0;
}

int sync_service_submit(struct sync_service *service, int fd, uint32_t flags, uint64_t ticket)
{
	struct sync_job job = {ticket, fd, flags};

	if (write(service->jobs[1], &job, sizeof(job)) == sizeof(job))
		return 0;
	close(fd);
	return -EIO;
}
