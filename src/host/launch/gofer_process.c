#include "host/launch/gofer_process.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/host_fd.h"
#include "gofer/git_index.h"
#include "gofer/gofer.h"
#include "host/launch/blank.h"
#include "host/launch/id_maps.h"
#include "host/state/listing.h"

static bool is_guarded(const struct sandbox_spec *spec, const struct view_entry *entry)
{
	return spec->rules.has_safe_defaults && view_is_guarded(entry);
}

int gofer_process_check(const struct sandbox_spec *spec, struct error *error)
{
	size_t exports = 0;

	for (size_t i = 0; i < spec->view_count; i++)
		exports += view_is_host_tree(&spec->view[i]);
	if (exports > GOFER_MAX_EXPORTS)
		return error_set(error, -E2BIG, "%zu host paths are to be shown; the limit is %d",
				 exports, GOFER_MAX_EXPORTS);
	if (spec->hidden.count > GOFER_MAX_HIDDEN)
		return error_set(error, -E2BIG, "%zu host paths are to be hidden; the limit is %d",
				 spec->hidden.count, GOFER_MAX_HIDDEN);
	return 0;
}

static bool matches_any(const char *name, const char *const *patterns)
{
	for (; *patterns; patterns++) {
		if (**patterns != '*' && **patterns != *name)
			continue;
		if (fnmatch(*patterns, name, FNM_PERIOD) == 0)
			return true;
	}
	return false;
}

/* Returns them as a list that ends with NULL, which `names` owns. */
static const char *const *list_matching_names(const struct view_entry *tree,
					      struct string_list *names)
{
	static const char *const nothing[] = {NULL};
	AUTO(listing) DIR *directory = opendir(tree->source);

	if (!directory)
		return nothing;
	LISTING_EACH(name, directory) {
		if (matches_any(name, tree->only_names))
			string_list_add(names, string_copy(name));
	}
	return names->items ? (const char *const *)names->items : nothing;
}

/*
 * The project and what the user names, but not the system's directories, nor a whole root unless
 * its changes can be applied while it is in use.
 */
static bool follows_host(const struct sandbox_spec *spec, const struct view_entry *entry)
{
	if (spec->is_named && view_has_changes_to_save(entry))
		return true;
	return (entry->origin || entry->note_discarded_writes) && strcmp(entry->target, "/") != 0;
}

static void pack_config(const struct sandbox_spec *spec, bool maps_all_ids, struct parcel *parcel)
{
	struct string_list names[GOFER_MAX_EXPORTS] = {0};
	struct gofer_export exports[GOFER_MAX_EXPORTS];
	struct gofer_config config = {
		.exports = exports,
		.hidden = (const char *const *)spec->hidden.items,
		.hidden_count = spec->hidden.count,
		.masks = spec->rules.masks,
		.held_layer = spec->rules.held_layer,
		.maps_all_ids = maps_all_ids,
		.guest_uid = spec->uid,
		.guest_gid = spec->gid,
		.inotify_limits = inotify_limits_read(),
		.apparmor_profile = spec->apparmor_profile,
	};

	config.masks.git_file_bytes = MIN(
		GIT_INDEX_MAX_BYTES, limits_memory(&spec->rules.limits, host_memory_bytes()) / 8);
	for (size_t i = 0; i < spec->view_count; i++) {
		const struct view_entry *entry = &spec->view[i];

		if (!view_is_host_tree(entry))
			continue;
		exports[config.export_count] = (struct gofer_export){
			.host_path = entry->source,
			.writable = entry->kind == VIEW_READ_WRITE,
			.guard = is_guarded(spec, entry) ? &spec->rules.guard : NULL,
			.volume = entry->volume,
			.followed = follows_host(spec, entry),
			.keeps_set_id = entry->keeps_set_id,
			.public_only = entry->public_only,
			.only_names =
				entry->only_names
					? list_matching_names(entry, &names[config.export_count])
					: NULL,
		};
		config.export_count++;
	}
	gofer_config_carry(parcel, &config);
	for (size_t i = 0; i < config.export_count; i++)
		string_list_cleanup(&names[i]);
}

int gofer_process_start(const struct sandbox_spec *spec, pid_t *pid, struct error *error)
{
	AUTO(parcel) struct parcel parcel = {0};
	bool any_id = id_maps_may_hold_any_id();
	AUTO(fd) int ours = TRY(blank_take(BLANK_GOFER, pid, error));

	TRY(spec->uid_map ? id_maps_write(*pid, spec->uid_map, spec->gid_map, error)
			  : id_maps_write_for_gofer(*pid, any_id, error));
	pack_config(spec, any_id, &parcel);

	int result = parcel_send(ours, (struct iovec){"", 1}, &parcel);
	if (result < 0)
		return error_set(error, result, "cannot configure the gofer: %s",
				 errno_text(result));
	return fd_take(&ours);
}
