/* What is done to a sandbox from outside, and the standard streams that lead there. */
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "sentry/mm/mm.h"
#include "sentry/task.h"
#include "support/host_streams.h"
#include "support/scripted_kernel.h"

#define STREAM BELOW(3)

static void ask_owner(struct task *task, const struct step *step)
{
	scripted_kernel_ask_owner(step->arguments[0]);
}

static void act_at_far_end(struct task *task, const struct step *step)
{
	host_streams_act(step->arguments[0], step->arguments[1]);
}

/* As the host does when it is out of memory. */
static void kill_stub(struct task *task, const struct step *step)
{
	if (task->process->parent != task->kernel->init)
		space_kill(task->mm->space);
}

/* clang-format off */
VOCABULARY(about_the_owner,
	{0, {NUMBERS(OWNER_STARTS_COMMAND, OWNER_STARTS_COMMAND, OWNER_ENDS_COMMAND, OWNER_PAUSES,
		     OWNER_SIGNALS, OWNER_FREEZES)}, .act = ask_owner},
	{0, {NUMBERS(OWNER_SAVES, OWNER_SUSPENDS, OWNER_FORKS)}, .act = ask_owner},
	/* The pages that host_figures.c says were written. */
	{SYS_mmap, {NUMBERS(0x200000), NUMBERS(0x21000, 0x3000),
		    NUMBERS(PROT_READ | PROT_WRITE, PROT_NONE),
		    NUMBERS(MAP_ANONYMOUS | MAP_FIXED | MAP_PRIVATE)}, true},
	{SYS_madvise, {RESULT, NUMBERS(0x1000), NUMBERS(MADV_NORMAL, MADV_WIPEONFORK)}, true},
	{0, {NUMBERS(OWNER_SAVES, OWNER_SUSPENDS, OWNER_FORKS)}, .act = ask_owner},
	{.act = kill_stub},
	{0, {BELOW(9), NUMBERS(FAR_END_WRITES, FAR_END_WRITES, FAR_END_READS, FAR_END_CLOSES)},
	 .act = act_at_far_end},
	{SYS_read, {STREAM, OUTPUT, SIZE}},
	{SYS_write, {STREAM, TEXTS("output"), SIZE}},
	{SYS_dup, {STREAM}, true},
	{SYS_lseek, {RESULT, NUMBERS(0, 3, -1), BELOW(5)}, true},
	{SYS_fstat, {RESULT, OUTPUT}, true},
	{SYS_ioctl, {RESULT, NUMBERS(FIONREAD, TCGETS), OUTPUT}, true},
	{SYS_fsync, {RESULT}},
	{SYS_openat, {HERE, TEXTS("/dev/stdin", "/dev/stdout", "/dev/stderr"),
		      NUMBERS(O_RDONLY, O_WRONLY | O_TRUNC, O_RDWR | O_APPEND)}, true},
	{SYS_write, {RESULT, TEXTS("output"), SIZE}, true},
	{SYS_lseek, {RESULT, NUMBERS(0, 3), BELOW(5)}, true},
	{SYS_read, {RESULT, OUTPUT, SIZE}},
	{SYS_ppoll, {OBJECTS(struct pollfd, {0, POLLIN}, {1, POLLOUT}, {2, POLLIN}), NUMBERS(1),
		     OBJECTS(struct timespec, {0}, {1})}});
/* clang-format on */
