/*
 * Stubs that have shortcuts. They forge their journals while other threads make calls, and they
 * check that whatever the name cache still vouches for is what they would be told by asking.
 */
#include "platform/shortcuts.h"
#include "sentry/task.h"
#include "support/scripted_kernel.h"
#include "vfs/tree/path.h"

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

extern const struct vocabulary about_the_cache;

VOCABULARY(about_the_cache, {.act = check_name_cache});

const struct dialect dialect = {
	VOCABULARIES(&about_stubs, &about_files, &about_stubs, &about_processes, &about_stubs,
		     &about_files, &about_mounts, &about_namespaces, &about_the_cache),
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct scenario scenario = scenario_from(data, size);

	scenario.mode = (scenario.mode & ~(MODE_STRACE | MODE_HOST)) | MODE_SHORTCUTS;
	scripted_kernel_run(&scenario);
	return 0;
}
