#include "host/oci/container_view.h"

#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "host/launch/gofer_process.h"
#include "host/oci/mount_config.h"
#include "host/oci/report.h"
#include "host/oci/schema.h"

#define DEFAULT_DEVICE_MODE 0666

/* Takes ownership of `text`, which then lives as long as the view. */
static const char *keep(struct bundle *bundle, char *text)
{
	string_list_add(&bundle->view_texts, text);
	return text;
}

/* Whether a directory above it, which the container cannot change, keeps other users out. */
static bool is_private(const char *path)
{
	AUTO(string) char *above = string_copy(path);

	for (char *slash; (slash = strrchr(above, '/')) && slash != above;) {
		struct stat status;

		*slash = '\0';
		if (stat(above, &status) == 0 && status.st_uid == geteuid() &&
		    !(status.st_mode & S_IXOTH) &&
		    (!(status.st_mode & S_IXGRP) || status.st_gid == 0))
			return true;
	}
	return false;
}

/* `entry` has all but what is found out about `path`. */
static int add_host_tree(struct bundle *bundle, struct view_entry entry, const char *field,
			 const char *path, struct error *error)
{
	struct sandbox_spec *spec = &bundle->spec;
	AUTO(string)
	char *given =
		path[0] == '/' ? string_copy(path) : string_format("%s/%s", bundle->path, path);
	AUTO(string) char *source = realpath(given, NULL);
	bool is_root = spec->view_count == 0;
	struct stat status;

	if (!source || stat(source, &status) < 0)
		return error_from_errno(error, "%s: %.600s", field, given);
	if (is_root && !S_ISDIR(status.st_mode))
		return error_set(error, -ENOTDIR, "%s: %s is not a directory", field, source);
	if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
		return error_set(error, -ENOTSUP,
				 "%s: %s is a socket, pipe or device of the host, which the "
				 "sandbox cannot reach",
				 field, source);
	entry.source = source;
	entry.is_directory = S_ISDIR(status.st_mode);
	entry.volume = !is_root;
	entry.keeps_set_id = is_root && entry.kind == VIEW_READ_WRITE && is_private(source);
	spec_append_view(spec, &entry);

	int result = gofer_process_check(spec, error);
	return result < 0 ? error_prefix(error, result, "mounts: ") : 0;
}

/* The gofer keeps a read-only root so, and its missing mount points are made in an overlay. */
static int add_root(struct bundle *bundle, struct error *error)
{
	const char *path = json_text_at(bundle->config, "root.path");
	bool read_only = json_is_true(json_at(bundle->config, "root.readonly"));
	struct view_entry entry = {
		.kind = read_only ? VIEW_COPY_ON_WRITE : VIEW_READ_WRITE,
		.target = "/",
		.origin = "root.path",
		.configured = {"rootfs", MS_RELATIME | MS_NODEV | (read_only ? MS_RDONLY : 0)},
	};

	if (!path)
		return error_set(error, -EINVAL, "root.path: it is empty");
	return add_host_tree(bundle, entry, entry.origin, path, error);
}

static enum view_kind kind_of(const struct mount_config *mount)
{
	switch (mount->kind) {
	case MOUNT_HOST:
		return mount->flags & MS_RDONLY ? VIEW_READ_ONLY : VIEW_READ_WRITE;
	case MOUNT_PROC:
		return VIEW_PROC;
	case MOUNT_SYSFS:
		return VIEW_SYS;
	case MOUNT_CGROUP:
		return VIEW_CGROUP;
	case MOUNT_DEVPTS:
		return VIEW_DEVPTS;
	case MOUNT_DEVICE:
		return VIEW_BOUND_DEVICE;
	default:
		return VIEW_TMPFS;
	}
}

static int add_mount(struct bundle *bundle, const struct mount_config *mount, size_t index,
		     struct error *error)
{
	AUTO(string) char *source_field = string_format("mounts[%zu].source", index);
	struct view_entry entry = {
		.kind = kind_of(mount),
		.target = (char *)mount->destination,
		.origin = keep(bundle, string_format("mounts[%zu]", index)),
		.mode = 0755,
		.configured = {mount->type, mount->flags, .copies_up = mount->copies_up,
			       .device = mount->device},
	};

	if (mount->wants_propagation)
		report_warning("mounts[%zu].options: the host's later mounts may not be seen at %s",
			       index, mount->destination);
	if (mount->wants_sync)
		report_warning("mounts[%zu].options: as on Linux, a bind mount is synchronous only "
			       "if the host's filesystem is",
			       index);
	if (mount->kind == MOUNT_HOST)
		return add_host_tree(bundle, entry, source_field, mount->source, error);
	if (mount->kind == MOUNT_EMPTY || mount->kind == MOUNT_CGROUP)
		entry.configured.flags |= MS_RDONLY;
	else
		entry.configured.options = keep(bundle, string_copy(mount->data));
	spec_append_view(&bundle->spec, &entry);
	return 0;
}

static bool mounts_dev(const struct mount_list *mounts)
{
	for (size_t i = 0; i < mounts->count; i++) {
		const char *path = mounts->items[i].destination;

		if (strcmp(path, "/dev") == 0 || strcmp(path, "/dev/") == 0)
			return true;
	}
	return false;
}

static int add_mounts(struct bundle *bundle, struct error *error)
{
	/* No device can be made in the host's files. */
	static const struct view_entry dev = {VIEW_TMPFS, "/dev",
					      .configured = {"tmpfs", MS_NOSUID, "mode=755"}};
	AUTO(mount_list) struct mount_list mounts = {0};

	TRY(mount_list_read(json_at(bundle->config, "mounts"), &mounts, error));
	if (!mounts_dev(&mounts))
		spec_append_view(&bundle->spec, &dev);
	for (size_t i = 0; i < mounts.count; i++)
		TRY(add_mount(bundle, &mounts.items[i], i, error));
	return 0;
}

static json_int_t number_at(const json_t *object, const char *key)
{
	return json_integer_value(json_at(object, key));
}

static void add_devices(struct bundle *bundle)
{
	JSON_EACH(device, index, json_at(bundle->config, "linux.devices")) {
		mode_t mode = json_at(device, "fileMode") ? number_at(device, "fileMode")
							  : DEFAULT_DEVICE_MODE;
		struct view_entry entry = {
			.kind = VIEW_DEVICE_NODE,
			.target = (char *)json_string_value(json_at(device, "path")),
			.origin = keep(bundle, string_format("linux.devices[%zu].path", index)),
			.mode = mode & ACCESSPERMS,
			.configured = {.device = makedev(number_at(device, "major"),
							 number_at(device, "minor")),
				       .uid = number_at(device, "uid"),
				       .gid = number_at(device, "gid")},
		};

		spec_append_view(&bundle->spec, &entry);
	}
	spec_append_view(&bundle->spec,
			 &(struct view_entry){VIEW_STANDARD_NODES, "/dev", .origin = "mounts"});
}

static void cover_paths(struct bundle *bundle, const char *field, enum view_kind kind)
{
	JSON_EACH(path, index, json_at(bundle->config, field)) {
		const char *origin = keep(bundle, string_format("%s[%zu]", field, index));

		spec_append_view(&bundle->spec,
				 &(struct view_entry){kind, (char *)json_string_value(path),
						      .origin = origin});
	}
}

int container_view_read(struct bundle *bundle, struct error *error)
{
	struct view_entry working_directory = {VIEW_DIRECTORY,
					       (char *)bundle->process.command.directory,
					       .origin = "process.cwd", .mode = 0755};

	TRY(add_root(bundle, error));
	TRY(add_mounts(bundle, error));
	add_devices(bundle);
	spec_append_view(&bundle->spec, &working_directory);
	cover_paths(bundle, "linux.readonlyPaths", VIEW_MADE_READ_ONLY);
	cover_paths(bundle, "linux.maskedPaths", VIEW_MASKED);
	return 0;
}
