/*
 * A guest on the host's files, while the host changes them too. One directory is mounted twice: for
 * writing, and under a copy-on-write layer that spills.
 */
#include <fcntl.h>
#include <unistd.h>

#include "sentry/task.h"
#include "support/host_project.h"
#include "support/scripted_kernel.h"
#include "vfs/files/open.h"
#include "vfs/goferfs/internal.h"
#include "vfs/tree/setup.h"

#define COMPARED_BYTES 256

static void compare_bytes(struct caller *root, const struct path *path, const char *name)
{
	char seen[COMPARED_BYTES], real[COMPARED_BYTES];
	struct io io = io_for_buffer(root, seen, sizeof(seen));
	AUTO(file) struct file *file = NULL;

	/* The reader of a file that may hold credentials does not see the host's edits. */
	if (vfs_open_unchecked(root, path, O_RDONLY | O_NONBLOCK, &file) < 0 ||
	    goferfs_may_read_a_copy(gofer_inode_of(file->inode)))
		return;

	AUTO(fd) int fd = openat(PROJECT_FD, name, O_RDONLY);
	ssize_t length = read(fd, real, sizeof(real));
	ASSERT(length >= 0 && file_read(file, &io, &(off_t){0}) == length);
	ASSERT(memcmp(seen, real, length) == 0);
}

/* Under a name that is not protected, the guest sees what the host has. */
static void compare_with_host(struct task *task, const struct step *step)
{
	const char *name = (const char *)step->pointed_to[0].bytes;
	AUTO(setup_caller) struct caller root = {0};
	AUTO(path) struct path top = {0}, path = {0};
	struct stat status;

	if (setup_caller_init(&root, task->caller.fs, 0, 0) < 0 ||
	    path_lookup(&root, NULL, "/rw", 0, &top) < 0)
		return;

	int result = path_lookup(&root, &top, name, 0, &path);
	if (result == -ENOMEM)
		return;
	ASSERT(result == host_result(fstatat(PROJECT_FD, name, &status, AT_SYMLINK_NOFOLLOW)));
	if (result < 0)
		return;
	ASSERT((path_inode(&path)->mode & S_IFMT) == (status.st_mode & S_IFMT));
	if (S_ISREG(status.st_mode))
		compare_bytes(&root, &path, name);
}

extern const struct vocabulary about_agreement;

/* clang-format off */
VOCABULARY(about_agreement,
	{0, {PATH}, .act = compare_with_host},
	{0, {PATH}, .act = compare_with_host},
	{0, {PATH}, .act = compare_with_host},
	/* A trip is overtaken only by another task. */
	{SYS_clone, {NUMBERS(SIGCHLD)}});
/* clang-format on */

const struct dialect dialect = {
	VOCABULARIES(&about_files, &about_the_host, &about_agreement, &about_files,
		     &about_the_host),
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct scenario scenario = scenario_from(data, size);

	scenario.mode = (scenario.mode & ~MODE_STRACE) | MODE_HOST;
	scripted_kernel_run(&scenario);
	return 0;
}
