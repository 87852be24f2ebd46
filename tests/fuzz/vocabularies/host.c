/* What the host does to a guest's project, and the guest's calls that only matter there. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/loop.h"
#include "support/host_project.h"
#include "support/scripted_kernel.h"
#include "vfs/overlay/differences.h"
#include "vfs/overlay/overlay.h"

#define MAX_APPLIED 32
#define APPLIED_PATH_BYTES 64

static void call_on_host(struct task *task, const struct step *step)
{
	const uint64_t *words = step->arguments;

	if (host_project_exists())
		syscall(step->number, words[0], words[1], words[2], words[3], words[4]);
}

static void write_on_host(struct task *task, const struct step *step)
{
	if (host_project_exists())
		host_project_write((const char *)step->pointed_to[0].bytes,
				   (const char *)step->pointed_to[1].bytes,
				   (int)step->arguments[2]);
}

static void deliver_events(struct task *task, const struct step *step)
{
	loop_dispatch();
}

/* Listing the changes to the copy-on-write mount, and applying them. */

/* By the numbers that the comparison is given. The last stands for all that do not fit. */
static struct {
	struct change {
		char path[APPLIED_PATH_BYTES];
		mode_t type; /* 0 for a former file */
	} of[MAX_APPLIED + 1];
	uint32_t count;
} changes;

static uint32_t note_change(const char *path, mode_t type)
{
	if (changes.count + 1 == MAX_APPLIED)
		return MAX_APPLIED;

	struct change *change = &changes.of[++changes.count];
	snprintf(change->path, sizeof(change->path), "%s", path);
	change->type = type;
	return changes.count;
}

static uint32_t note_former(struct difference_visitor *visitor, const char *path,
			    const struct file_version *seen, struct file *bytes)
{
	ASSERT(path[0] != '/' && seen->mode);
	return note_change(path, 0);
}

static uint32_t note_present(struct difference_visitor *visitor, const struct present_file *file)
{
	/* Its bytes must come from somewhere. */
	ASSERT(!S_ISREG(file->inode->mode) || file->content || file->source);
	return note_change(file->path, file->inode->mode & S_IFMT);
}

static void accept_failure(struct difference_visitor *visitor, const char *path, int code)
{
	ASSERT(code < 0);
}

/* Names and types are enough: the host may change the rest as soon as it has applied them. */
static void apply(const bool *is_chosen)
{
	for (uint32_t i = changes.count; i > 0; i--) {
		const struct change *change = &changes.of[i];

		if (is_chosen[i] && !change->type && unlinkat(PROJECT_FD, change->path, 0) < 0)
			unlinkat(PROJECT_FD, change->path, AT_REMOVEDIR);
	}
	for (uint32_t i = 1; i <= changes.count; i++) {
		const struct change *change = &changes.of[i];

		if (is_chosen[i] && S_ISDIR(change->type))
			mkdirat(PROJECT_FD, change->path, 0777);
		else if (is_chosen[i] && S_ISREG(change->type))
			host_project_write(change->path, "applied", O_TRUNC);
		else if (is_chosen[i] && S_ISLNK(change->type))
			ASSERT(symlinkat("f", PROJECT_FD, change->path) == 0 || errno != EBADF);
	}
}

/* The argument has a bit for each change that is to be applied. */
static void apply_changes(struct task *task, const struct step *step)
{
	struct difference_visitor visitor = {APPLIED_PATH_BYTES - 1, note_former, note_present,
					     accept_failure};
	struct filesystem *overlay = scripted_kernel_overlay();
	bool is_chosen[MAX_APPLIED + 1] = {0};

	if (!overlay)
		return;
	if (overlay_has_changes(overlay))
		overlay_stamp(overlay);
	changes.count = 0;

	struct comparison *comparison = overlay_compare(overlay, &visitor);
	if (!comparison)
		return;
	for (uint32_t i = 1; i <= changes.count; i++)
		is_chosen[i] = step->arguments[0] >> i & 1;
	if (step->arguments[0]) {
		apply(is_chosen);
		comparison_settle(comparison, is_chosen);
	}
	comparison_destroy(comparison);
}

#define ON_HOST NUMBERS(PROJECT_FD)
#define GUARDED_PATH TEXTS(".envrc", ".vscode", ".vscode/f", ".env", "d/.envrc", "key.txt")

/* clang-format off */
VOCABULARY(about_the_host,
	{0, {PATH, TEXTS("new", "longer than before"), NUMBERS(O_TRUNC, O_APPEND)},
	 .act = write_on_host},
	{SYS_mkdirat, {ON_HOST, PATH, NUMBERS(0777)}, .act = call_on_host},
	{SYS_unlinkat, {ON_HOST, PATH, NUMBERS(0, AT_REMOVEDIR)}, .act = call_on_host},
	{SYS_renameat2, {ON_HOST, PATH, ON_HOST, PATH, NUMBERS(0, 0, RENAME_EXCHANGE)},
	 .act = call_on_host},
	{SYS_linkat, {ON_HOST, PATH, ON_HOST, PATH}, .act = call_on_host},
	{SYS_symlinkat, {TEXTS("f", "d"), ON_HOST, PATH}, .act = call_on_host},
	{SYS_fchmodat, {ON_HOST, PATH, NUMBERS(0755, 0777)}, .act = call_on_host},
	{.act = deliver_events},
	{0, {NUMBERS(-1, -1, 0, 0x55555555, 0x66666666)}, .act = apply_changes},
	{SYS_chdir, {TEXTS("/rw", "/cow", "d", "/rw", "/cow", "/image")}},
	{SYS_clone, {NUMBERS(SIGCHLD)}},
	{SYS_nanosleep, {OBJECTS(struct timespec, {1})}},
	{SYS_newfstatat, {HERE, PATH, OUTPUT}},
	{SYS_openat, {HERE, GUARDED_PATH, NUMBERS(O_RDONLY, O_RDWR | O_CREAT, O_WRONLY | O_TRUNC),
		      NUMBERS(0666)}},
	{SYS_renameat2, {HERE, PATH, HERE, GUARDED_PATH}},
	{SYS_renameat2, {HERE, GUARDED_PATH, HERE, PATH}},
	{SYS_unlinkat, {HERE, GUARDED_PATH, NUMBERS(0, AT_REMOVEDIR)}});
/* clang-format on */
