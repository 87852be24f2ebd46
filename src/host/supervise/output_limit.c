#include "host/supervise/output_limit.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/quantity.h"

#define FIRST_SPARE_FD 3
#define BLOCK_BYTES (64 * KIB)

struct relay {
	int from, to;
	const char *name;
	pthread_t thread;
	bool running;
	int finished;	     /* an eventfd */
	_Atomic int failure; /* of a write: a negative errno, or 0 */
};

static struct {
	uint64_t limit;
	_Atomic uint64_t *asked; /* the contents of `counter` */
	int counter;
	int passed;  /* an eventfd */
	int own_log; /* the real standard error, while a pipe has its number */
	struct relay relays[2];
	size_t relay_count;
} output = {.passed = -1, .own_log = -1};

/* A standard stream may be closed, and must not seem to be open. */
static int move_up(int fd)
{
	AUTO(fd) int low = fd;

	return low < 0 ? -1 : fcntl(low, F_DUPFD_CLOEXEC, FIRST_SPARE_FD);
}

/* Returns -1 and sets errno. */
static int interpose(int stream)
{
	struct relay *relay = &output.relays[output.relay_count];
	int ends[2];

	relay->name = stream == STDOUT_FILENO ? "standard output" : "standard error";
	relay->finished = TRY(move_up(eventfd(0, EFD_CLOEXEC)));
	relay->to = fcntl(stream, F_DUPFD_CLOEXEC, FIRST_SPARE_FD);
	if (relay->to < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	relay->from = move_up(ends[0]);

	AUTO(fd) int entrance = move_up(ends[1]);
	if (relay->from < 0 || entrance < 0)
		return -1;
	output.relay_count++;
	return dup2(entrance, stream);
}

/* Devices are terminals, or the likes of /dev/null, which pass nothing on. */
static bool needs_relay(int stream, struct stat *status)
{
	return fstat(stream, status) == 0 && !S_ISCHR(status->st_mode) &&
	       (fcntl(stream, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

static int interpose_both(void)
{
	struct stat out, err;
	bool relays_out = needs_relay(STDOUT_FILENO, &out);

	if (relays_out)
		TRY(interpose(STDOUT_FILENO));
	if (!needs_relay(STDERR_FILENO, &err))
		return 0;
	output.own_log = TRY(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, FIRST_SPARE_FD));
	/* Two streams into one file keep their order only through one pipe. */
	if (relays_out && out.st_dev == err.st_dev && out.st_ino == err.st_ino)
		return dup2(STDOUT_FILENO, STDERR_FILENO);
	return interpose(STDERR_FILENO);
}

int output_limit_join(struct output_budget budget, struct error *error)
{
	if (!budget.limit)
		return 0;

	void *shared = mmap(NULL, sizeof(*output.asked), PROT_READ | PROT_WRITE, MAP_SHARED,
			    budget.counter, 0);
	if (shared == MAP_FAILED)
		return error_from_errno(error, "--max-output: cannot share the count");
	output.asked = shared;
	output.limit = budget.limit;
	output.counter = budget.counter;
	output.passed = budget.passed;
	return 0;
}

int output_limit_create(uint64_t limit, uint64_t used, struct error *error)
{
	if (!limit)
		return 0;

	struct output_budget budget = {limit, move_up(memfd_create("output", MFD_CLOEXEC)),
				       move_up(eventfd(0, EFD_CLOEXEC))};
	if (budget.counter < 0 || budget.passed < 0 ||
	    ftruncate(budget.counter, sizeof(*output.asked)) < 0)
		return error_from_errno(error, "--max-output: cannot keep the count");
	TRY(output_limit_join(budget, error));
	*output.asked = used;
	return 0;
}

uint64_t output_limit_used(void)
{
	return output.limit ? *output.asked : 0;
}

struct output_budget output_limit_budget(void)
{
	return (struct output_budget){output.limit, output.counter, output.passed};
}

int output_limit_interpose(struct error *error)
{
	if (output.limit && interpose_both() < 0)
		return error_from_errno(error, "--max-output: cannot make a pipe");
	return 0;
}

size_t output_limit_take(size_t length)
{
	if (!output.limit)
		return length;

	uint64_t before = atomic_fetch_add(output.asked, length);
	if (before + length <= output.limit)
		return length;
	eventfd_write(output.passed, 1);
	return before < output.limit ? output.limit - before : 0;
}

/* Each end is closed when the other is, so both sides notice as they would without a relay. */
static void *pass_on(void *argument)
{
	struct relay *relay = argument;
	char block[BLOCK_BYTES];

	for (ssize_t length;
	     !relay->failure && (length = read(relay->from, block, sizeof(block))) > 0;)
		relay->failure = host_write_all(relay->to, block, output_limit_take(length));
	close(relay->from);
	/* A network filesystem may report a full disk only now. */
	if (close(relay->to) < 0 && !relay->failure)
		relay->failure = -errno;
	eventfd_write(relay->finished, 1);
	return NULL;
}

static void take_back_log(void)
{
	AUTO(fd) int own_log = fd_take(&output.own_log);

	if (own_log >= 0)
		dup2(own_log, STDERR_FILENO);
}

int output_limit_start(struct error *error)
{
	take_back_log();
	for (size_t i = 0; i < output.relay_count; i++) {
		struct relay *relay = &output.relays[i];

		errno = pthread_create(&relay->thread, NULL, pass_on, relay);
		if (errno)
			return error_from_errno(error, "--max-output: cannot start a thread");
		relay->running = true;
	}
	return 0;
}

int output_limit_fd(void)
{
	return output.passed;
}

static int finish_relay(struct relay *relay, struct delivery *delivery)
{
	nanos limit = NO_DEADLINE;

	TRY(delivery_wait(delivery, (struct pollfd){relay->finished, POLLIN}, &limit));
	pthread_join(relay->thread, NULL);
	return relay->failure;
}

bool output_limit_finish(struct delivery *delivery)
{
	if (!output.limit)
		return false;
	take_back_log();
	for (size_t i = 0; i < output.relay_count; i++) {
		struct relay *relay = &output.relays[i];
		int result = relay->running ? finish_relay(relay, delivery) : 0;

		if (result < 0)
			delivery_note_loss(delivery, relay->name, result);
	}
	return *output.asked > output.limit;
}

void output_limit_explain(void)
{
	log_message("the sandbox was ended, having printed %s; raise that with --max-output",
		    format_size(output.limit).text);
}
