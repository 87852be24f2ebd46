/*
 * Makes the seeds of the `snapshot` target. Linked with replay.c, it runs scripts, and copies the
 * state of each snapshot that they ask for into the directory that STATE_DIRECTORY names.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/host_fd.h"
#include "base/saving/state.h"
#include "support/scripted_kernel.h"
#include "support/wrap.h"

static void ask_for_snapshot(struct task *task, const struct step *step)
{
	scripted_kernel_ask_owner(OWNER_SAVES);
}

extern const struct vocabulary about_saving;

/* The call lets the owner run before the script has ended. */
VOCABULARY(about_saving, {.continues = true, .act = ask_for_snapshot},
	   {SYS_nanosleep, {OBJECTS(struct timespec, {1})}});

const struct dialect dialect = {
	VOCABULARIES(&about_saving, &about_files, &about_memory, &about_mounts, &about_namespaces,
		     &about_processes, &about_proc, &about_sockets, &about_waiting,
		     &about_datagrams, &about_netlink, &about_terminals, &about_the_host),
};

WRAP(int, state_write, int fd, const char *layout, const void *root, struct error *error)
{
	static unsigned count;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%05u", getenv("STATE_DIRECTORY"), count++);

	AUTO(fd) int copy = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
	ASSERT(copy >= 0);
	if (__real_state_write(copy, layout, root, error) < 0)
		unlink(path);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct scenario scenario = scenario_from(data, size);

	scenario.mode &= MODE_OVERLAY | MODE_ORDINARY_USER | MODE_HOST;
	scripted_kernel_run(&scenario);
	return 0;
}
