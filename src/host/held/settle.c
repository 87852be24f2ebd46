#include "host/held/settle.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/audit.h"
#include "base/host_fd.h"
#include "base/path_text.h"
#include "host/credentials/plan.h"
#include "host/held/harmless.h"
#include "host/held/landing.h"
#include "host/held/records.h"
#include "host/held/seed.h"
#include "host/held/versions.h"
#include "host/protection/work_tree.h"

#define MAX_DEPTH 256

struct settler {
	const char *layer;
	struct manifest *manifest;
	bool is_running;
	struct manifest read; /* lists as known each file of the layer that has been read */
	struct records records;
	struct waiting waiting;
	struct change_set
		changes;      /* what differs from the host, in order; `is_made` once it lands */
	struct owner *owners; /* for each of them */
	struct string_list held, dropped; /* paths, for the notes */
};

static void settler_cleanup(struct settler *settler)
{
	for (size_t i = 0; i < settler->changes.count; i++)
		waiting_remove_contents(&settler->waiting, &settler->changes.changes[i]);
	change_set_cleanup(&settler->changes);
	free(settler->owners);
	manifest_cleanup(&settler->read);
	records_cleanup(&settler->records);
	waiting_cleanup(&settler->waiting);
	string_list_cleanup(&settler->held);
	string_list_cleanup(&settler->dropped);
}

/* Reading the layer. */

/* One path, as the guest has it. */
struct version {
	const char *path;
	const struct record *record; /* NULL beneath a held directory */
	int fd;			     /* O_PATH; -1 if the guest has removed it */
	struct stat status;
};

/* Opens it even if the guest has made it unreadable, and leaves it readable. */
static int open_for_reading(const struct version *version)
{
	mode_t needed = S_ISDIR(version->status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
	struct descriptor_path path = descriptor_path(version->fd);

	if ((version->status.st_mode & needed) != needed)
		chmod(path.text, (version->status.st_mode & ACCESSPERMS) | needed);
	return (int)host_result(open(path.text, O_RDONLY | O_CLOEXEC));
}

/* A FIFO or a socket holds nothing, and counts as no file. */
static int read_state(struct settler *settler, const struct version *version,
		      struct file_state *state)
{
	mode_t mode = version->fd < 0 ? 0 : version->status.st_mode;
	char target[PATH_MAX] = "";

	if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
		return 0;
	state->mode = mode & (S_IFMT | ACCESSPERMS);
	state->has_times = true;
	state->modified = nanos_from_timespec(version->status.st_mtim);
	if (S_ISLNK(mode)) {
		TRY(host_result(readlinkat(version->fd, "", target, sizeof(target) - 1)));
		state->target = string_copy(target);
	}
	if (!S_ISREG(mode))
		return 0;

	AUTO(fd) int from = open_for_reading(version);
	state->size = version->status.st_size;
	return waiting_copy_content(&settler->waiting, TRY(from), state);
}

/* Keeps the host's side of a change that is to wait, for `sentry diff` and to notice an edit. */
static int add_waiting(struct settler *settler, struct change *change)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;

	TRY(host_file_examine(change->path, &file));
	if (S_ISREG(change->before.mode) && change->before.size <= MAX_SHOWN_BYTES &&
	    host_file_is(&file, &change->before)) {
		AUTO(fd) int original = host_file_open(&file, O_RDONLY);

		if (original >= 0)
			TRY(waiting_copy_content(&settler->waiting, original, &change->before));
	}
	string_list_add(&settler->held, string_copy(change->path));
	waiting_add(&settler->waiting, change);
	return 0;
}

static void drop_waiting(const struct settler *settler, const char *path)
{
	struct change *old = waiting_find(&settler->waiting, path);

	if (old)
		old->is_made = true;
}

/* Git's settings, of which only what the guest changed is carried over. */

/* A file that does not exist has none. */
static bool read_settings(const char *path, struct settings *settings)
{
	size_t length = 0;
	AUTO(string) char *text = read_whole_file(path, MAX_SETTINGS_BYTES, &length);

	return settings_parse(settings, text ?: "", length) && (text || access(path, F_OK) < 0);
}

/* Lands the harmless keys. Gives what the host then has. */
static void land_settings(struct settler *settler, const struct version *version,
			  struct settings_merge merge, struct settings *landed)
{
	AUTO(settings_lock) struct settings_lock lock = NO_SETTINGS_LOCK;
	AUTO(settings) struct settings hosts = {0};
	struct settings_place place = {settler->manifest, version->path};
	bool is_locked = settings_lock_take(&lock, version->path) == 0;

	merge.target = &hosts;
	merge.accepts = setting_is_harmless;
	merge.context = &place;
	if (read_settings(version->path, &hosts) && is_locked) {
		if (settings_merge(&merge, landed) > 0)
			string_list_add(&settler->dropped, string_copy(version->path));
		if (settings_equal(landed, &hosts) ||
		    settings_lock_commit(
			    &lock, landed, version->status.st_mode & DEFFILEMODE,
			    (struct owner){version->status.st_uid, version->status.st_gid}) == 0)
			return;
	}
	settings_cleanup(landed);
	settings_parse(landed, hosts.text, hosts.length);
}

/* The rest waits, along with what waited for this file before. */
static int hold_settings(struct settler *settler, const struct version *version,
			 struct settings_merge merge, const struct settings *landed)
{
	const struct change *old = waiting_find(&settler->waiting, version->path);
	AUTO(string)
	char *old_text =
		old ? waiting_read_content(&settler->waiting, &old->after, MAX_SETTINGS_BYTES)
		    : NULL;
	AUTO(settings) struct settings waited = {0}, wanted = {0};
	AUTO(host_file) struct host_file file = NO_HOST_FILE;
	AUTO(change) struct change change = {string_copy(version->path)};

	merge.target =
		old_text && settings_parse(&waited, old_text, old->after.size) ? &waited : landed;
	settings_merge(&merge, &wanted);
	drop_waiting(settler, version->path);
	if (settings_equal(&wanted, landed))
		return 0;
	TRY(host_file_examine(version->path, &file));
	change.before = file_state_copy(&file.state);
	change.after = (struct file_state){
		.mode = file.state.mode ?: version->status.st_mode & (S_IFMT | DEFFILEMODE),
		.size = wanted.length,
		.has_times = true,
		.modified = clock_read(CLOCK_REALTIME),
	};
	TRY(waiting_write_content(&settler->waiting, wanted.text, &change.after));
	return add_waiting(settler, &change);
}

/* The next settling of this layer starts from what the guest has now. */
static void move_base(const char *path, const struct settings *changed)
{
	AUTO(string) char *directory = path_normalized(path, "..");

	mkdir(directory, S_IRWXU);
	unlink(path);

	AUTO(fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (fd >= 0 && write(fd, changed->text, changed->length) != (ssize_t)changed->length)
		unlink(path);
}

/* Returns 0 if they must be taken as any other file, and 1 if they are settled. */
static int settle_settings(struct settler *settler, const struct version *version,
			   const struct host_file *host)
{
	AUTO(string) char *directory = path_normalized(version->path, "..");

	if (!version->record || strcmp(host->name, HELD_GIT_CONFIG) != 0 || version->fd < 0 ||
	    !S_ISREG(version->status.st_mode) || (host->state.mode && !S_ISREG(host->state.mode)) ||
	    (!is_in_repository(settler->manifest, directory) &&
	     !credentials_in_file(version->path, host->name)))
		return 0;

	AUTO(string) char *base_path = record_part(version->record, settler->layer, HELD_BASE);
	AUTO(fd) int readable = open_for_reading(version);
	AUTO(settings) struct settings base = {0}, changed = {0}, landed = {0};
	struct settings_merge merge = {.base = &base, .changed = &changed};

	if (!read_settings(base_path, &base) ||
	    !read_settings(descriptor_path(TRY(readable)).text, &changed) ||
	    (base.length > 0 && !host->state.mode))
		return 0;
	land_settings(settler, version, merge, &landed);
	TRY(hold_settings(settler, version, merge, &landed));
	move_base(base_path, &changed);
	return 1;
}

/* Other files. */

static bool is_superseded(const struct version *version, const struct host_file *host)
{
	const char *stamp = version->record ? version->record->stamp.text : HELD_NOTHING;

	return strcmp(held_stamp(host->directory, host->name).text, stamp) != 0;
}

static bool would_lose_credentials(const struct change *change)
{
	return change->after.mode && strcmp(strrchr(change->path, '/') + 1, HELD_GIT_CONFIG) == 0 &&
	       credentials_in_file(change->path, HELD_GIT_CONFIG);
}

static int take_change(struct settler *settler, const struct version *version)
{
	struct change_set *changes = &settler->changes;
	AUTO(host_file) struct host_file host = NO_HOST_FILE;
	AUTO(change) struct change change = {string_copy(version->path)};

	TRY(host_file_examine(version->path, &host));
	if (TRY(settle_settings(settler, version, &host)))
		return 0;
	if (manifest_find_known(settler->manifest, version->path))
		drop_waiting(settler, version->path);
	TRY(read_state(settler, version, &change.after));

	bool is_same = (S_ISDIR(host.state.mode) && S_ISDIR(change.after.mode)) ||
		       host_file_matches(&host, &change.after, settler->waiting.set.contents) == 1;
	if (is_same || is_superseded(version, &host) || would_lose_credentials(&change)) {
		if (!is_same)
			string_list_add(&settler->dropped, string_copy(version->path));
		waiting_remove_contents(&settler->waiting, &change);
		return 0;
	}
	change.before = file_state_copy(&host.state);
	settler->owners = array_grown(settler->owners, changes->count, sizeof(struct owner));
	settler->owners[changes->count] =
		(struct owner){version->status.st_uid, version->status.st_gid};
	changes->changes = array_grown(changes->changes, changes->count, sizeof(change));
	changes->changes[changes->count++] = change;
	change = (struct change){0};
	return 0;
}

static int compare_names(const void *first, const void *second)
{
	return change_path_compare(*(char *const *)first, *(char *const *)second);
}

/* `name` in `parent` is the guest's version of `path`. All beneath it is taken too, in order. */
static int take_version(struct settler *settler, int parent, const char *name,
			struct version version, size_t depth)
{
	AUTO(fd) int fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	AUTO(string_list) struct string_list names = {0};
	struct known_write *known = manifest_find_known(settler->manifest, version.path);

	version.fd = fd;
	if (fd < 0 ? errno != ENOENT : fstat(fd, &version.status) < 0)
		return -errno;
	if (depth > MAX_DEPTH || !change_path_is_valid(version.path) ||
	    settler->read.known_count == MAX_CHANGES) {
		log_message("%.200s is too deep, or one too many, to be held", version.path);
		return 0;
	}

	struct held_text stamp = held_stamp(parent, name);
	manifest_add_known(&settler->read, version.path, stamp);
	if (known)
		known->is_seen = true;
	if (!known || strcmp(known->stamp.text, stamp.text) != 0)
		TRY(take_change(settler, &version));
	if (!S_ISDIR(version.status.st_mode))
		return 0;

	AUTO(fd) int directory = open_for_reading(&version);
	layer_list_names(TRY(directory), ".", &names);
	if (names.count > 0)
		qsort(names.items, names.count, sizeof(*names.items), compare_names);
	for (size_t i = 0; i < names.count; i++) {
		AUTO(string) char *path = path_normalized(version.path, names.items[i]);

		TRY(take_version(settler, directory, names.items[i], (struct version){path},
				 depth + 1));
	}
	return 0;
}

/* A guest's git has the lock on these settings, and is about to replace them. */
static bool is_being_edited(const struct record *record)
{
	AUTO(string) char *lock = string_format("%s.lock", record->path);

	return strcmp(strrchr(record->path, '/') + 1, HELD_GIT_CONFIG) == 0 &&
	       access(lock, F_OK) == 0;
}

static void keep_for_later(struct settler *settler, const struct record *record)
{
	struct known_write *known = manifest_find_known(settler->manifest, record->path);

	if (!known)
		return;
	known->is_seen = true;
	manifest_add_known(&settler->read, known->path, known->stamp);
}

/* 0 if there is no such file. */
static nanos last_change_of(const char *path)
{
	struct stat status;

	return lstat(path, &status) < 0 ? 0 : nanos_from_timespec(status.st_ctim);
}

static int take_records(struct settler *settler)
{
	struct manifest *manifest = settler->manifest;

	for (size_t i = 0; i < settler->records.count; i++) {
		struct record *record = &settler->records.items[i];
		AUTO(string) char *after = record_part(record, settler->layer, HELD_AFTER);

		if (settler->is_running && is_being_edited(record)) {
			keep_for_later(settler, record);
			continue;
		}
		record->is_taken = true;
		record->last_change = last_change_of(after);
		TRY(take_version(settler, AT_FDCWD, after, (struct version){record->path, record},
				 0));
	}
	/* The guest has undone these. */
	for (size_t i = 0; i < manifest->known_count; i++) {
		if (!manifest->known[i].is_seen)
			drop_waiting(settler, manifest->known[i].path);
	}
	return 0;
}

/* Landing. What fails to land waits. */

static bool is_harmless(const struct settler *settler, const struct change *change)
{
	AUTO(string)
	char *bytes = waiting_read_content(&settler->waiting, &change->after, MAX_SETTINGS_BYTES);

	if (credentials_in_file(change->path, strrchr(change->path, '/') + 1))
		return false;
	return change_is_harmless(settler->manifest, &settler->changes, change, bytes);
}

static int land_or_hold(struct settler *settler)
{
	struct change *changes = settler->changes.changes;
	size_t count = settler->changes.count;

	for (size_t i = count; i-- > 0;) {
		struct change *change = &changes[i];

		if (change->before.mode && change_replaces_type(change) &&
		    is_harmless(settler, change) && land_removal(change) == 0) {
			file_state_cleanup(&change->before);
			change->is_made = !change->after.mode;
		}
	}
	for (size_t i = 0; i < count; i++) {
		struct change *change = &changes[i];

		if (change->after.mode && (!change->before.mode || !change_replaces_type(change)) &&
		    is_harmless(settler, change))
			change->is_made =
				land_file(&settler->waiting, change, settler->owners[i]) == 0;
	}
	for (size_t i = 0; i < count; i++) {
		if (!changes[i].is_made)
			TRY(add_waiting(settler, &changes[i]));
	}
	return 0;
}

/* Afterwards. */

/* Setting a time as it is raises an event, which makes a running sentry look at the file again. */
static void announce(const char *path)
{
	AUTO(host_file) struct host_file file = NO_HOST_FILE;

	if (host_file_examine(path, &file) == 0 && file.state.mode)
		utimensat(file.directory, file.name,
			  (struct timespec[]){file.status.st_atim, file.status.st_mtim},
			  AT_SYMLINK_NOFOLLOW);
}

/* What waits stays in the layer as known. A record with nothing that waits is removed. */
static void release_records(struct settler *settler)
{
	const struct known_write *file = settler->read.known;
	const struct known_write *end = file + settler->read.known_count;

	manifest_forget_known(settler->manifest);
	for (size_t i = 0; i < settler->records.count; i++) {
		const struct record *record = &settler->records.items[i];
		const char *next = i + 1 < settler->records.count ? record[1].path : NULL;
		AUTO(string) char *after = record_part(record, settler->layer, HELD_AFTER);
		bool waits = false;

		for (; file < end && (!next || change_path_compare(file->path, next) < 0); file++) {
			if (!waiting_find(&settler->waiting, file->path))
				continue;
			manifest_add_known(settler->manifest, file->path, file->stamp);
			waits = true;
		}
		if (waits || !record->is_taken || last_change_of(after) != record->last_change)
			continue;
		record_remove(record, settler->layer);
		if (settler->is_running) {
			AUTO(string) char *directory = path_normalized(record->path, "..");

			announce(record->path);
			announce(directory);
		}
	}
}

static void note_own_versions(const struct settler *settler)
{
	struct string_list *own = &settler->manifest->own;

	for (size_t i = 0; i < settler->held.count; i++)
		versions_add(own, waiting_find(&settler->waiting, settler->held.items[i]));
	versions_sort(own);
	versions_keep_only(own, &settler->waiting.set);
}

static const char *shown(const struct settler *settler, const char *path)
{
	const char *project = settler->manifest->project;

	return project[1] && path_is_within(path, project) ? path + strlen(project) + 1 : path;
}

static void write_notes(const struct settler *settler)
{
	const struct waiting *waiting = &settler->waiting;
	const char *example = NULL, *in_index = NULL;
	bool *agrees = settler->held.count > 0 ? waiting_compare_with_index(waiting) : NULL;

	for (size_t i = 0; i < settler->held.count; i++) {
		const struct change *change = waiting_find(waiting, settler->held.items[i]);
		bool is_directory = S_ISDIR(change->after.mode ?: change->before.mode);

		AUDIT("held", AUDIT_TEXT("path", change->path));
		if (!example && (!is_directory || i + 1 == settler->held.count))
			example = shown(settler, change->path);
		if (!in_index && !is_directory && agrees[change - waiting->set.changes])
			in_index = shown(settler, change->path);
	}
	free(agrees);
	if (settler->dropped.count > 0)
		log_message(
			"a change to %.200s%s was dropped, since the host's own version is newer "
			"or holds credentials",
			shown(settler, settler->dropped.items[0]),
			settler->dropped.count > 1 ? ", and to others," : "");
	if (!example)
		return;

	AUTO(string) char *more = string_format(" and %zu more", settler->held.count - 1);
	log_message(
		"held a change to %.200s%s, which the host may run or obey; review with 'sentry "
		"diff --held', then 'sentry apply --held' or 'sentry apply --held --discard'",
		example, settler->held.count > 1 ? more : "");
	if (in_index)
		log_message("until you apply, the host's %.200s is behind git's index, and a 'git "
			    "commit -a' on the host would undo the change",
			    in_index);
}

int layer_settle(const char *home, const char *layer, struct manifest *manifest, bool is_running,
		 struct error *error)
{
	AUTO(settler)
	struct settler settler = {layer, manifest, is_running, .waiting = NO_WAITING,
				  .changes = NO_CHANGE_SET};

	if (manifest->trees.count > 0)
		records_read(&settler.records, layer, manifest);
	if (settler.records.count == 0 && manifest->known_count == 0)
		return 0;
	TRY(waiting_open(&settler.waiting, home, &manifest->trees, NULL, error));

	int result = take_records(&settler);
	if (result == 0)
		result = land_or_hold(&settler);
	if (result < 0)
		return error_set(error, result, "cannot settle the held writes in %s: %s", layer,
				 errno_text(result));
	for (size_t i = 0; i < settler.held.count; i++)
		waiting_add_list(&settler.waiting,
				 manifest_tree_of(manifest, settler.held.items[i]),
				 manifest->project);
	TRY(waiting_save(&settler.waiting, error));
	write_notes(&settler);
	note_own_versions(&settler);
	release_records(&settler);
	result = manifest_write(manifest, layer);
	return result < 0 ? error_set(error, result, "cannot write to %s: %s", layer,
				      errno_text(result))
			  : 0;
}
