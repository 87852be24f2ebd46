/*
 * Stubs that have shortcuts. They forge their journals while other threads make calls, and they
 * check that whatever the name cache still vouches for is what they would be told by asking.
 */
#include <fcntl.h>
#include <linux/futex.h>

#include "platform/shortcuts.h"
#include "sentry/mm/mm.h"
#include "sentry/task.h"
#include "support/scripted_kernel.h"
#include "vfs/tree/path.h"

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

	shared->journal[(shared->journal_state & ~JOURNAL_CLOSED) % JOURNAL_ENTRIES] =
		(struct journal_entry){words[0], words[1],
				       .action = {words[2], words[3], words[4]}};
	shared->journal_state++;
}

static void set_journal_state(struct task *task, const struct step *step)
{
	thread_shortcuts(task->thread)->journal_state = step->arguments[0];
}

/* It claims to have begun a wait, at a place that may have any state. */
static void forge_wait(struct task *task, const struct step *step)
{
	const uint64_t *words = step->arguments;

	space_futex_board(task->mm->space)->places[words[0] % FUTEX_PLACES].state = words[1];
	thread_shortcuts(task->thread)->futex_wait = (struct futex_wait){words[0] + 1, words[2]};
}

static void spoil_copies(struct task *task, const struct step *step)
{
	struct shortcuts *shared = thread_shortcuts(task->thread);

	memset(&shared->granted, (int)step->arguments[0],
	       offsetof(struct shortcuts, journal) - offsetof(struct shortcuts, granted));
}

static bool still_holds(const struct name_cache *cache, const struct name_entry *entry)
{
	uint32_t sum = 0;

	for (size_t i = 0; i < entry->dependency_count; i++)
		sum += cache->versions[entry->dependencies[i]];
	return sum == entry->version_sum;
}

static void check_entry(struct task *task, const struct name_entry *entry)
{
	const struct file_status *given = (const void *)entry->rest;
	char name[NAME_TEXT_BYTES] = "";
	AUTO(path) struct path path = {0};
	struct file_status status = {0};

	memcpy(name, entry->rest + (entry->exists ? sizeof(*given) : 0), entry->path_length);

	int result =
		path_lookup(&task->caller, NULL, name, entry->followed ? LOOKUP_FOLLOW : 0, &path);
	if (result == -ENOMEM)
		return;
	ASSERT(result == (entry->exists ? 0 : -ENOENT));
	if (!entry->exists)
		return;
	ASSERT(file_status_of(task, &path, &status) == 0);
	ASSERT(memcmp(&status.basic, &given->basic, sizeof(status.basic)) == 0);
	ASSERT(status.mount_id == given->mount_id);
}

/* Any stub can read the cache, so this holds with a grant or without one. */
static void check_name_cache(struct task *task, const struct step *step)
{
	const struct name_cache *cache = platform_name_cache(task->kernel->options.platform);

	for (size_t i = 0; i < NAME_INDEX_SLOTS; i++) {
		const struct name_entry *entry =
			(const void *)((const char *)cache +
				       (size_t)cache->index[i] * NAME_ENTRY_UNIT);

		if (cache->index[i] && still_holds(cache, entry))
			check_entry(task, entry);
	}
}

extern const struct vocabulary about_stubs;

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
	{.act = check_name_cache},
	{SYS_newfstatat, {HERE, ABSOLUTE_PATH, OUTPUT, NUMBERS(0, AT_SYMLINK_NOFOLLOW)}},
	{SYS_faccessat, {HERE, ABSOLUTE_PATH, NUMBERS(F_OK, R_OK, X_OK)}},
	{SYS_readlinkat, {HERE, ABSOLUTE_PATH, OUTPUT, SIZE}},
	{SYS_openat, {HERE, ABSOLUTE_PATH, NUMBERS(O_RDONLY, O_RDWR)}});
/* clang-format on */

const struct dialect dialect = {
	VOCABULARIES(&about_stubs, &about_files, &about_stubs, &about_processes, &about_stubs,
		     &about_files, &about_mounts, &about_namespaces),
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct scenario scenario = scenario_from(data, size);

	scenario.mode = (scenario.mode & ~MODE_STRACE) | MODE_SHORTCUTS;
	scripted_kernel_run(&scenario);
	return 0;
}
