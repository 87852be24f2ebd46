#include "runtime/run_view.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/path_text.h"
#include "runtime/system_view.h"

static void add_defaults(const struct run_options *options, const char *home,
			 struct sandbox_spec *spec)
{
	struct view_entry rootfs = {VIEW_COPY_ON_WRITE, "/", options->rootfs, "--rootfs",
				    .is_directory = true};
	struct view_entry empty_home = {VIEW_TMPFS, (char *)home, .mode = 0700,
					.owned_by_guest = true};

	if (options->rootfs)
		spec_add_view(spec, &rootfs);
	else
		system_view_add_host(spec);
	spec_add_view(spec, &empty_home);

	/* A default beneath what the user mounts would cover it, or be written into it. */
	for (size_t i = spec->view_count; i-- > 0;) {
		if (spec_view_at(&options->given, spec->view[i].target))
			spec_remove_view(spec, i);
	}
	system_view_add_fresh(spec);
}

static bool is_hidden(const struct sandbox_spec *spec, const char *host_path)
{
	for (size_t i = 0; i < spec->hidden.count; i++) {
		if (path_is_within(host_path, spec->hidden.items[i]))
			return true;
	}
	return false;
}

/* The host path behind a path of the guest, or NULL. */
static char *host_path_of(const struct sandbox_spec *spec, const char *guest_path)
{
	AUTO(string) char *path = path_normalized("/", guest_path);
	const struct view_entry *entry = spec_view_at(spec, path);

	if (!entry || !view_is_host_tree(entry))
		return NULL;
	return path_rebased(path, entry->target, entry->source);
}

/* The user may mean a path of the host or one of the guest, so both are hidden. */
static int hide(struct sandbox_spec *spec, const char *path, struct error *error)
{
	AUTO(string) char *behind = path[0] == '/' ? host_path_of(spec, path) : NULL;
	char *as_guest = behind ? realpath(behind, NULL) : NULL;
	char *as_host = realpath(path, NULL);

	if (!as_guest && !as_host)
		return error_from_errno(error, "--hide %s", path);
	if (as_guest)
		string_list_add(&spec->hidden, as_guest);
	if (as_host)
		string_list_add(&spec->hidden, as_host);
	return 0;
}

static int remove_hidden_trees(struct sandbox_spec *spec, struct error *error)
{
	for (size_t i = spec->view_count; i-- > 0;) {
		const struct view_entry *entry = &spec->view[i];

		if (!view_is_host_tree(entry) || !is_hidden(spec, entry->source))
			continue;
		if (entry->origin)
			return error_set(error, -EINVAL,
					 "%s %s: --hide hides it; leave out one of them",
					 entry->origin, entry->source);
		spec_remove_view(spec, i);
	}
	return 0;
}

/* NULL if the current directory may be shown without being asked for. */
static const char *why_not_shown(const char *directory, const struct host_users *users)
{
	if (strcmp(directory, "/") == 0)
		return "it is the root";
	for (size_t i = 0; i < users->homes.count; i++) {
		if (strcmp(users->homes.items[i], directory) == 0)
			return "it is a home directory";
		if (path_is_within(users->homes.items[i], directory))
			return "it holds a home directory";
	}
	if (path_is_within(directory, "/proc") || path_is_within(directory, "/sys") ||
	    (path_is_within(directory, "/dev") && !path_is_within(directory, "/dev/shm")))
		return "it belongs to the host's kernel";
	for (const char *const *path = system_view_private_paths; *path; path++) {
		if (path_is_within(directory, *path))
			return "it holds private keys";
	}
	return NULL;
}

/* Whether the flags already say what the guest finds at the current directory's path. */
static bool settled_by_flags(const struct run_options *options, const char *directory)
{
	const struct view_entry *entry = spec_view_at(&options->given, directory);

	if (!entry)
		return false;
	return strcmp(entry->target, directory) == 0 || view_is_host_tree(entry);
}

/* Returns whether the guest has it. */
static bool add_current_directory(const struct run_options *options, const struct host_users *users,
				  struct sandbox_spec *spec)
{
	char *directory = options->host_directory;

	if (!directory) {
		log_message("the current directory is left out, since it no longer exists");
		return false;
	}
	if (settled_by_flags(options, directory))
		return true;
	if (is_hidden(spec, directory))
		return false;

	const char *reason = why_not_shown(directory, users);
	if (reason) {
		log_message("the current directory %s is left out, since %s; "
			    "show what the program needs with --ro, --cow or --rw",
			    directory, reason);
		return false;
	}
	if (access(directory, X_OK) < 0) {
		log_message("the current directory %s is left out: %s", directory,
			    errno_text(errno));
		return false;
	}

	const struct view_entry *above = spec_view_at(spec, directory);
	bool same_place = above && strcmp(above->target, directory) == 0;
	spec_add_view(spec, &(struct view_entry){
				    .kind = VIEW_COPY_ON_WRITE,
				    .target = directory,
				    .source = directory,
				    .is_directory = true,
				    .public_only = system_view_overlaps(directory),
				    .only_names = same_place ? above->only_names : NULL,
				    .note_discarded_writes = true,
			    });
	return true;
}

static bool is_regular_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* A program that is named by a path outside the view is shown as that one file. */
static void add_program(const struct run_options *options, bool has_current_directory,
			struct sandbox_spec *spec)
{
	bool relative = spec->program[0] != '/';

	/* With --cwd, a relative path starts there, in the guest. */
	if (!strchr(spec->program, '/') ||
	    (relative && (options->given.directory || !options->host_directory)))
		return;

	AUTO(string) char *path = path_normalized(options->host_directory, spec->program);
	AUTO(string) char *behind = host_path_of(spec, path);
	const struct view_entry *above = spec_view_at(spec, path);
	bool in_rootfs = options->rootfs && above && strcmp(above->target, "/") == 0;
	bool outside = !behind ||
		       (in_rootfs && faccessat(AT_FDCWD, behind, F_OK, AT_SYMLINK_NOFOLLOW) < 0);
	AUTO(string) char *source = realpath(spec->program, NULL);

	if (outside && source && is_regular_file(source) && !is_hidden(spec, source) &&
	    !system_view_overlaps(path) && !path_is_within(path, "/proc"))
		spec_add_view(spec, &(struct view_entry){VIEW_READ_ONLY, path, source});
	if (relative && (outside || !has_current_directory)) {
		free(spec->program);
		spec->program = TAKE(path);
	}
}

static bool shows_anything_within(const struct sandbox_spec *spec, const char *host_path)
{
	for (size_t i = 0; i < spec->view_count; i++) {
		if (view_is_host_tree(&spec->view[i]) &&
		    path_is_within(spec->view[i].source, host_path))
			return true;
	}
	return false;
}

/* Keeps out what a system directory would bring along, unless the user asked for a part of it. */
static void hide_by_default(struct sandbox_spec *spec, const char *path)
{
	const struct view_entry *entry = spec_view_at(spec, path);

	if (!entry || !entry->public_only || strcmp(entry->target, path) == 0)
		return;
	if (!shows_anything_within(spec, path))
		string_list_add(&spec->hidden, string_copy(path));
	else
		spec_add_view(spec, &(struct view_entry){VIEW_TMPFS, (char *)path, .mode = 0755});
}

int run_view_build(const struct run_options *options, const struct host_users *users,
		   const char *home, struct sandbox_spec *spec, struct error *error)
{
	add_defaults(options, home, spec);
	for (size_t i = 0; i < options->given.view_count; i++)
		spec_add_view(spec, &options->given.view[i]);
	for (size_t i = 0; i < options->hide.count; i++)
		TRY(hide(spec, options->hide.items[i], error));
	TRY(remove_hidden_trees(spec, error));

	bool has_current_directory = add_current_directory(options, users, spec);
	add_program(options, has_current_directory, spec);
	for (const char *const *path = system_view_private_paths; *path; path++)
		hide_by_default(spec, *path);
	for (size_t i = 0; i < users->homes.count; i++)
		hide_by_default(spec, users->homes.items[i]);
	spec_order_view(spec);

	spec->directory =
		path_normalized(has_current_directory ? options->host_directory : home,
				options->given.directory ? options->given.directory : ".");
	return 0;
}
