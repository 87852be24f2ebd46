#include "host/changes/snapshot_save.h"

#include <fcntl.h>
#include <string.h>

#include "base/host_fd.h"
#include "host/snapshot/files.h"
#include "host/snapshot/open.h"
#include "host/state/files.h"
#include "host/state/home.h"
#include "host/state/listing.h"

#define APPLIES "applies"
/* In a save: a symlink to its snapshot. */
#define SNAPSHOT_LINK "snapshot"

/* It is named after the manifest, which has the snapshot's time and its files' checksums. */
static char *place_for(const char *snapshot)
{
	AUTO(string) char *path = string_format("%s/" MANIFEST_FILE, snapshot);
	AUTO(fd) int manifest = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	AUTO(string) char *applies = NULL;
	struct stat status;
	uint64_t checksum;

	if (fstat(manifest, &status) < 0 || !S_ISREG(status.st_mode) ||
	    status.st_size > (off_t)JSON_MAX_FILE_BYTES || checksum_file(manifest, &checksum) < 0 ||
	    state_home_find(APPLIES, &applies, &(struct error){0}) < 0)
		return NULL;
	return string_format("%s/%s", applies, id_name("", checksum).text);
}

static bool has_list(const char *save)
{
	AUTO(string) char *list = string_format("%s/" CHANGES_LIST, save);

	return access(list, F_OK) == 0;
}

char *snapshot_save_find(const char *snapshot)
{
	AUTO(string) char *save = place_for(snapshot);

	return save && has_list(save) ? TAKE(save) : NULL;
}

static void remove_save(const char *save)
{
	AUTO(string) char *list = string_format("%s/" CHANGES_LIST, save);

	/* First, so that half a save is none. */
	unlink(list);
	remove_own_directory(save);
}

static void remove_unused_saves(const char *applies)
{
	AUTO(listing) DIR *listing = opendir(applies);

	LISTING_EACH(name, listing) {
		AUTO(string) char *save = string_format("%s/%s", applies, name);
		AUTO(string) char *snapshot = string_format("%s/" SNAPSHOT_LINK, save);
		AUTO(string) char *place = place_for(snapshot);

		if (!place || strcmp(place, save) != 0 || !has_list(save))
			remove_save(save);
	}
}

int snapshot_save_keep(const char *snapshot, struct live_changes *live, struct error *error)
{
	AUTO(string) char *applies = NULL;

	TRY(state_home_make(APPLIES, &applies, error));
	remove_unused_saves(applies);

	AUTO(string) char *save = place_for(snapshot), *absolute = realpath(snapshot, NULL);
	if (!save || !absolute || symlinkat(absolute, live->lock, SNAPSHOT_LINK) < 0 ||
	    rename(live->directory, save) < 0)
		return error_from_errno(error, "nothing was applied: cannot keep the changes in %s",
					applies);
	free(TAKE(live->directory));
	return 0;
}

void snapshot_save_release(const char *snapshot, const struct change_set *set)
{
	AUTO(string) char *save = snapshot_save_find(snapshot);

	for (size_t i = 0; i < set->count; i++) {
		if (!set->changes[i].is_made || set->changes[i].from)
			return;
	}
	if (save)
		remove_save(save);
}
