/* Stubs that forge their journals and waits, and calls that fill the name cache. */
#include <fcntl.h>
#include <linux/futex.h>

#include "platform/shortcuts.h"
#include "sentry/mm/mm.h"
#include "sentry/task.h"
#include "support/script.h"

#define ABSOLUTE_PATH                                                                              \
	TEXTS("/tmp/f", "/tmp/g", "/tmp/d", "/tmp/d/f", "/tmp/d/e/f", "/tmp/l", "/tmp/n",          \
	      "/tmp/n/f", "/tmp/d/../f", "/f", "/")
#define WORD 0x10000000
#define AMOUNT NUMBERS(0, 1, 5, 4096, 65537, -1, INT64_MAX)

/* An honest stub would not append to a closed journal, nor without the right. */
static void append_entry(struct task *task, const struct step *step)
{
	struct shortcuts *shared = thread_shortcuts(task->thread);
	const uint64_t *words = step->arguments;

	if (!shared)
		return;
	shared->journal[(shared->journal_state & ~JOURNAL_CLOSED) % JOURNAL_ENTRIES] =
		(struct journal_entry){words[0], words[1],
				       .action = {words[2], words[3], words[4]}};
	shared->journal_state++;
}

static void set_journal_state(struct task *task, const struct step *step)
{
	if (thread_shortcuts(task->thread))
		thread_shortcuts(task->thread)->journal_state = step->arguments[0];
}

/* It claims to have begun a wait, at a place that may have any state. */
static void forge_wait(struct task *task, const struct step *step)
{
	const uint64_t *words = step->arguments;

	if (!thread_shortcuts(task->thread))
		return;
	space_futex_board(task->mm->space)->places[words[0] % FUTEX_PLACES].state = words[1];
	thread_shortcuts(task->thread)->futex_wait = (struct futex_wait){words[0] + 1, words[2]};
}

static void spoil_copies(struct task *task, const struct step *step)
{
	struct shortcuts *shared = thread_shortcuts(task->thread);

	if (!shared)
		return;
	memset(&shared->granted, (int)step->arguments[0],
	       offsetof(struct shortcuts, journal) - offsetof(struct shortcuts, granted));
}

/* clang-format off */
VOCABULARY(about_stubs,
	{0, {NUMBERS(JOURNAL_CLOSE, JOURNAL_CLOSE_ON_EXEC, JOURNAL_SEEK, JOURNAL_READ,
		     JOURNAL_READ_AT, JOURNAL_WRITE, JOURNAL_WRITE_AT, 99),
	     NUMBERS(0, 0, 1, 2, 3, -1), AMOUNT, AMOUNT},
	 .act = append_entry},
	{0, {NUMBERS(JOURNAL_LOCK), NUMBERS(0, 0, 1, 2, 3), AMOUNT, AMOUNT,
	     NUMBERS(F_RDLCK, F_WRLCK, F_UNLCK, 9)}, .act = append_entry},
	{0, {NUMBERS(JOURNAL_SIGNAL_MASK, JOURNAL_SIGNAL_ACTION, JOURNAL_TID_ADDRESS,
		     JOURNAL_ROBUST_LIST), NUMBERS(SIGUSR1, SIGCHLD, SIGKILL, 0, 65, -1), AMOUNT,
	     AMOUNT, AMOUNT}, .act = append_entry},
	{0, {NUMBERS(0, 1, JOURNAL_ENTRIES, INT32_MAX, JOURNAL_CLOSED)}, .act = set_journal_state},
	{0, {NUMBERS(0, 0xff)}, .act = spoil_copies},
	{0, {NUMBERS(0, 1, 99), NUMBERS(WORD | PLACE_WAITING, PLACE_WOKEN, PLACE_FREE, -1), AMOUNT},
	 .act = forge_wait},
	{SYS_futex, {NUMBERS(WORD), NUMBERS(FUTEX_WAIT_PRIVATE, FUTEX_WAKE_PRIVATE,
					    FUTEX_CMP_REQUEUE_PRIVATE), NUMBERS(0, 1), NUMBERS(0, 16),
		     NUMBERS(WORD + 4)}},
	{SYS_newfstatat, {HERE, ABSOLUTE_PATH, OUTPUT, NUMBERS(0, AT_SYMLINK_NOFOLLOW)}},
	{SYS_faccessat, {HERE, ABSOLUTE_PATH, NUMBERS(F_OK, R_OK, X_OK)}},
	{SYS_readlinkat, {HERE, ABSOLUTE_PATH, OUTPUT, SIZE}},
	{SYS_openat, {HERE, ABSOLUTE_PATH, NUMBERS(O_RDONLY, O_RDWR)}});
/* clang-format on */
