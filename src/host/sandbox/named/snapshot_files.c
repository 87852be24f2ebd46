#include "host/sandbox/named/snapshot_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/random.h"
#include "host/options/flag.h"
#include "host/sandbox/named/control.h"
#include "host/sandbox/named/snapshots.h"

static char sandbox[sizeof("snapshot-0123456789abcdef")];
static pid_t remover;
static int lifeline = -1;

static void await_removal(void)
{
	close(lifeline);
	waitpid(remover, NULL, 0);
}

/* A child removes it once we have gone, since Control-C or a closed pipe may end us at any time. */
static int arrange_removal(struct error *error)
{
	int ends[2];
	char byte;

	/* Without FD_CLOEXEC, the launcher closes it as one of its caller's. */
	if (pipe(ends) < 0 || (remover = fork()) < 0)
		return error_from_errno(error, "cannot start a process");
	if (remover == 0) {
		setsid();
		close(ends[1]);

		int result = read(ends[0], &byte, 1) == 0 ? named_remove(sandbox, true, error) : 0;
		if (result < 0 && result != -ENOENT)
			log_message("%s", error->message);
		_exit(0);
	}
	close(ends[0]);
	lifeline = ends[1];
	atexit(await_removal);
	return 0;
}

int snapshot_files_open(const char *path, enum needs_scope needs, const char **name,
			struct error *error)
{
	static char *const words[] = {"--idle-timeout=10m", NULL};
	AUTO(arguments) struct arguments arguments = {0};
	AUTO(run_options) struct run_options options = {0};
	struct restore_choices choices = {.files_only = true, .needs = needs};

	snprintf(sandbox, sizeof(sandbox), "snapshot-%016" PRIx64, random_u64());
	TRY(arguments_parse(&arguments, &run_grammar, words, error));
	TRY(run_options_read(&options, &arguments, NULL, error));
	TRY(arrange_removal(error));
	TRY(named_restore(sandbox, &options, path, &choices, error));
	fcntl(lifeline, F_SETFD, FD_CLOEXEC);
	*name = sandbox;
	return 0;
}
