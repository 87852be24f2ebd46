#include "host/changes/checkpoint.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "base/host_fd.h"
#include "base/host_io.h"
#include "host/changes/live.h"
#include "host/state/files.h"
#include "host/state/listing.h"
#include "host/text/json_reader.h"

#define CHECKPOINT "checkpoint"
/* Further names for its large contents (report.h). Whoever replaces the checkpoint locks it. */
#define KEPT "checkpoint-contents"
#define LABEL "checkpoint.json"
#define LABEL_VERSION 1

struct label {
	json_int_t stamp, count;
};

struct boot_id {
	char text[40];
};

static struct boot_id this_boot(void)
{
	struct boot_id id = {0};

	host_read_small_file("/proc/sys/kernel/random/boot_id", id.text, sizeof(id.text));
	id.text[strcspn(id.text, "\n")] = '\0';
	return id;
}

/* It is zeroed if there is no checkpoint that counts. */
static struct label read_label(const char *sandbox)
{
	AUTO(string) char *path = string_format("%s/" CHECKPOINT "/" LABEL, sandbox);
	AUTO(json) json_t *root = NULL;
	struct label label;
	const char *boot;
	int version;

	if (json_read_file(path, &root, &(struct error){0}) < 0 ||
	    json_unpack(root, "{si ss sI sI}", "version", &version, "boot", &boot, "stamp",
			&label.stamp, "count", &label.count) < 0 ||
	    version != LABEL_VERSION || strcmp(boot, this_boot().text) != 0)
		return (struct label){0};
	return label;
}

static int write_label(const char *directory, struct label label)
{
	AUTO(json)
	json_t *root = json_pack("{si ss sI sI}", "version", LABEL_VERSION, "boot",
				 this_boot().text, "stamp", label.stamp, "count", label.count);
	AUTO(string) char *path = string_format("%s/" LABEL, directory);

	return write_json_atomically(AT_FDCWD, path, root);
}

/* One that has no other name belongs to no checkpoint. */
static void drop_unused_contents(const char *kept)
{
	AUTO(listing) DIR *listing = opendir(kept);

	LISTING_EACH(name, listing) {
		struct stat status;

		if (fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(status.st_mode) && status.st_nlink == 1)
			unlinkat(dirfd(listing), name, 0);
	}
}

static int replace(const char *sandbox, int kept, int stamp, struct error *error)
{
	AUTO(live_changes) struct live_changes live = NO_LIVE_CHANGES;
	AUTO(string) char *path = string_format("%s/" CHECKPOINT, sandbox);

	live.kept = kept;
	TRY(live_changes_save(&live, sandbox, false, error));

	int result = write_label(live.directory, (struct label){stamp, (long)live.counts.changes});
	/* The old one then goes as any save does. */
	if (result == 0 && renameat2(AT_FDCWD, live.directory, AT_FDCWD, path, RENAME_EXCHANGE) < 0)
		result = errno == ENOENT ? (int)host_result(rename(live.directory, path)) : -errno;
	return result < 0 ? error_set(error, result, "%s: %s", path, errno_text(result)) : 0;
}

static int bring_up_to_date(const char *sandbox, bool always, struct error *error)
{
	int stamp = TRY(live_changes_stamp(sandbox, error));

	if (stamp == read_label(sandbox).stamp && (!always || stamp == 0))
		return 0;

	AUTO(string) char *path = string_format("%s/" KEPT, sandbox);
	mkdir(path, 0700);

	AUTO(fd) int kept = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (kept < 0 || flock(kept, LOCK_EX) < 0)
		return error_from_errno(error, "%s", path);
	/* Another command may have saved them meanwhile. */
	stamp = TRY(live_changes_stamp(sandbox, error));

	int result = always || stamp != read_label(sandbox).stamp
			     ? replace(sandbox, kept, stamp, error)
			     : 0;
	drop_unused_contents(path);
	return result;
}

static int explain(const char *sandbox, int result, struct error *error)
{
	if (result >= 0)
		return 0;
	if (result == -ESRCH || live_changes_stamp(sandbox, &(struct error){0}) == -ESRCH)
		return CHECKPOINT_TOO_LATE;
	return error_prefix(error, result,
			    "the latest changes would be lost if the sandbox were killed: ");
}

int checkpoint_update(const char *sandbox, struct error *error)
{
	return explain(sandbox, bring_up_to_date(sandbox, false, error), error);
}

int checkpoint_renew(const char *sandbox, struct error *error)
{
	return explain(sandbox, bring_up_to_date(sandbox, true, error), error);
}

char *checkpoint_find(const char *sandbox, long *count)
{
	*count = read_label(sandbox).count;
	return *count > 0 ? string_format("%s/" CHECKPOINT, sandbox) : NULL;
}

void checkpoint_remove(const char *sandbox)
{
	AUTO(string) char *checkpoint = string_format("%s/" CHECKPOINT, sandbox);
	AUTO(string) char *kept = string_format("%s/" KEPT, sandbox);
	AUTO(string) char *label = string_format("%s/" LABEL, checkpoint);

	/* First, so that half a checkpoint is none. */
	unlink(label);
	remove_own_directory(checkpoint);
	remove_own_directory(kept);
}
