#include "host/sandbox/named/log.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/host_fd.h"
#include "base/host_io.h"
#include "host/state/listing.h"
#include "host/supervise/output_limit.h"
#include "host/text/escaped.h"
#include "host/text/prefix.h"

#define PREFIX "output."
#define BLOCK_BYTES (64 * KIB)
#define FOLLOW_INTERVAL (100 * MILLISECOND)

static int open_file(int directory, unsigned long number, int flags)
{
	AUTO(string) char *name = string_format(PREFIX "%lu", number);

	return openat(directory, name, flags | O_CLOEXEC, 0600);
}

/* Writing. A thread does it, so that the sentry never waits for the launcher's other work. */

static struct {
	int directory, pipe, file;
	unsigned long number;
	size_t size;
	pthread_t thread;
	bool runs;
} writer;

static void begin_next_file(void)
{
	AUTO(string) char *oldest = string_format(PREFIX "%lu", writer.number - 1);

	unlinkat(writer.directory, oldest, 0);
	fd_cleanup(&writer.file);
	writer.file = open_file(writer.directory, ++writer.number, O_WRONLY | O_CREAT);
	writer.size = 0;
}

/* What a full disk refuses is dropped: a server must not stall for the sake of its log. */
static void *write_log(void *unused)
{
	static char block[BLOCK_BYTES];

	for (ssize_t length; (length = read(writer.pipe, block, sizeof(block))) > 0;) {
		if (writer.size + length > LOG_FILE_BYTES)
			begin_next_file();
		writer.size += length;
		host_write_all(writer.file, block, output_limit_take(length));
	}
	return NULL;
}

static unsigned long file_after(int directory, unsigned long number);

int named_log_start(int directory, struct error *error)
{
	int ends[2];

	/* A sandbox that is woken has files already. */
	writer.directory = directory;
	writer.number = 1;
	for (unsigned long next; (next = file_after(directory, writer.number));)
		writer.number = next;
	writer.file = open_file(directory, writer.number, O_WRONLY | O_CREAT);
	if (writer.file < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return error_from_errno(error, "cannot start the sandbox's log");
	writer.size = MAX(lseek(writer.file, 0, SEEK_END), 0);
	writer.pipe = ends[0];
	errno = pthread_create(&writer.thread, NULL, write_log, NULL);
	if (errno)
		return error_from_errno(error, "cannot start a thread for the sandbox's log");
	writer.runs = true;
	return ends[1];
}

void named_log_finish(void)
{
	if (writer.runs)
		pthread_join(writer.thread, NULL);
}

/* Reading. */

/* The lowest number of a file that is above `number`, or 0. */
static unsigned long file_after(int directory, unsigned long number)
{
	AUTO(listing) DIR *listing = listing_open_at(directory, ".");
	unsigned long lowest = 0;

	LISTING_EACH(name, listing) {
		unsigned long found = strtoul(after_prefix(name, PREFIX) ?: "0", NULL, 10);

		if (found > number && (!lowest || found < lowest))
			lowest = found;
	}
	return lowest;
}

static void print_rest(int file)
{
	static char block[BLOCK_BYTES];

	for (ssize_t length; (length = read(file, block, sizeof(block))) > 0;) {
		if (isatty(STDOUT_FILENO))
			print_escaped(stdout, block, length, "\n\t");
		else
			fwrite(block, 1, length, stdout);
	}
	fflush(stdout);
}

int named_log_print(struct named_state *state, bool follows, struct error *error)
{
	struct timespec pause = nanos_to_timespec(FOLLOW_INTERVAL);
	unsigned long number = 0;
	AUTO(fd) int file = -1;

	while (!ferror(stdout)) {
		/* These two come first, so that nothing is written to `file` after it is read. */
		TRY(named_state_read(state, error));
		unsigned long next = file_after(state->directory, number);

		print_rest(file);
		if (next > number + 1)
			log_message("the log keeps only its last %llu to %llu MiB, so earlier "
				    "output is gone",
				    LOG_FILE_BYTES / MIB, 2 * LOG_FILE_BYTES / MIB);
		if (next) {
			fd_cleanup(&file);
			file = open_file(state->directory, next, O_RDONLY);
			number = next;
		} else if (follows && state->status < NAMED_ENDED) {
			nanosleep(&pause, NULL);
		} else {
			break;
		}
	}
	return 0;
}
