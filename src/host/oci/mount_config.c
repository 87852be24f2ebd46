#include "host/oci/mount_config.h"

#include <string.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>

#include "base/device_numbers.h"
#include "base/string_list.h"
#include "host/oci/schema.h"

#define ATIME_MODES (MS_NOATIME | MS_RELATIME)
#define COPY_UP MS_MOVE /* which no option sets */
#define SYNC_MODES (MS_SYNCHRONOUS | MS_DIRSYNC)
#define PROPAGATIONS (MS_SHARED | MS_SLAVE | MS_UNBINDABLE)
/* These are dealt with here, and do not reach the sentry. */
#define MARKS (MS_BIND | MS_SLAVE | SYNC_MODES | COPY_UP)

struct mount_option {
	const char *name;
	unsigned long set, clear;
	bool has_recursive_form; /* with an "r" in front; a host tree is one mount, so it is equal
				  */
};

static const struct mount_option options[] = {
	{"bind", MS_BIND, 0, true},
	{"ro", MS_RDONLY, 0, true},
	{"rw", 0, MS_RDONLY, true},
	{"nosuid", MS_NOSUID, 0, true},
	{"suid", 0, MS_NOSUID, true},
	{"nodev", MS_NODEV, 0, true},
	{"dev", 0, MS_NODEV, true},
	{"noexec", MS_NOEXEC, 0, true},
	{"exec", 0, MS_NOEXEC, true},
	{"nosymfollow", MS_NOSYMFOLLOW, 0, true},
	{"symfollow", 0, MS_NOSYMFOLLOW, true},
	{"noatime", MS_NOATIME, MS_RELATIME, true},
	{"atime", MS_RELATIME, MS_NOATIME, true},
	{"relatime", MS_RELATIME, MS_NOATIME, true},
	{"norelatime", 0, 0, true},
	{"strictatime", 0, ATIME_MODES, true},
	{"nostrictatime", 0, 0, true},
	{"nodiratime", MS_NODIRATIME, 0, true},
	{"diratime", 0, MS_NODIRATIME, true},
	{"shared", MS_SHARED, PROPAGATIONS, true},
	{"unbindable", MS_UNBINDABLE, PROPAGATIONS, true},
	{"private", 0, PROPAGATIONS, true},
	{"slave", MS_SLAVE, PROPAGATIONS, true},
	{"tmpcopyup", COPY_UP},
	{"notmpcopyup", 0, COPY_UP},
	{"sync", MS_SYNCHRONOUS},
	{"dirsync", MS_DIRSYNC},
	{"async", 0, MS_SYNCHRONOUS},
	/* No program could tell these from their absence. */
	{"defaults"},
	{"iversion"},
	{"noiversion"},
	{"lazytime"},
	{"nolazytime"},
	{"nomand"},
	{"silent"},
	{"loud"},
};

static const struct {
	const char *type;
	enum mount_kind kind;
} types[] = {
	{"bind", MOUNT_HOST},	   {"tmpfs", MOUNT_TMPFS},   {"proc", MOUNT_PROC},
	{"sysfs", MOUNT_SYSFS},	   {"devpts", MOUNT_DEVPTS}, {"cgroup", MOUNT_CGROUP},
	{"cgroup2", MOUNT_CGROUP}, {"mqueue", MOUNT_EMPTY},
};

json_t *mount_option_names(void)
{
	json_t *names = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		json_array_append_new(names, json_string(options[i].name));
		if (options[i].has_recursive_form)
			json_array_append_new(names, json_sprintf("r%s", options[i].name));
	}
	return names;
}

dev_t device_at_path(const char *path)
{
	for (unsigned number = 0; number <= URANDOM_MINOR; number++) {
		const char *known = memory_device_path(makedev(MEMORY_MAJOR, number));

		if (known && strcmp(path, known) == 0)
			return makedev(MEMORY_MAJOR, number);
	}
	return strcmp(path, "/dev/tty") == 0 ? makedev(TTY_CONTROL_MAJOR, CONTROLLING_TTY_MINOR)
					     : 0;
}

static const struct mount_option *find_option(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		if (strcmp(name, options[i].name) == 0 ||
		    (options[i].has_recursive_form && name[0] == 'r' &&
		     strcmp(name + 1, options[i].name) == 0))
			return &options[i];
	}
	return NULL;
}

static void read_options(const json_t *names, struct mount_config *mount)
{
	mount->flags = MS_RELATIME;
	mount->data = string_copy("");
	JSON_EACH(item, index, names) {
		const char *name = json_string_value(item);
		const struct mount_option *option = find_option(name);

		if (option) {
			mount->flags = (mount->flags & ~option->clear) | option->set;
		} else {
			AUTO(string) char *earlier = mount->data;

			mount->data = string_format("%s%s%s", earlier, *earlier ? "," : "", name);
		}
	}
}

static int choose_kind(struct mount_config *mount, size_t index, struct error *error)
{
	size_t type = 0;

	if (mount->flags & MS_BIND)
		mount->type = "bind";
	if (!mount->type)
		return error_set(error, -EINVAL, "mounts[%zu].type is missing", index);
	while (type < ARRAY_SIZE(types) && strcmp(types[type].type, mount->type) != 0)
		type++;
	if (type == ARRAY_SIZE(types))
		return error_set(error, -ENOTSUP,
				 "mounts[%zu].type: \"%s\" is not supported; mount it on the host, "
				 "and bind that",
				 index, mount->type);
	mount->kind = types[type].kind;
	if (mount->kind != MOUNT_HOST)
		return 0;
	if (!mount->source)
		return error_set(error, -EINVAL, "mounts[%zu].source is missing", index);

	/* Without root, engines bind these in place of making their own. */
	mount->device = device_at_path(mount->source);
	if (mount->device)
		mount->kind = MOUNT_DEVICE;
	else if (!strcmp(mount->source, "/sys") && !strcmp(mount->destination, "/sys"))
		mount->kind = MOUNT_SYSFS;
	else if (!strcmp(mount->source, "/sys/fs/cgroup") &&
		 !strcmp(mount->destination, mount->source))
		mount->kind = MOUNT_CGROUP;
	else if (!strcmp(mount->source, "/dev/mqueue") &&
		 !strcmp(mount->destination, mount->source))
		mount->kind = MOUNT_EMPTY;
	return 0;
}

static int read_mount(const json_t *entry, size_t index, struct mount_config *mount,
		      struct error *error)
{
	mount->destination = json_text_at(entry, "destination");
	mount->source = json_text_at(entry, "source");
	mount->type = json_text_at(entry, "type");
	read_options(json_at(entry, "options"), mount);
	if (!mount->destination)
		return error_set(error, -EINVAL, "mounts[%zu].destination: it is empty", index);
	TRY(choose_kind(mount, index, error));
	if (*mount->data && mount->kind != MOUNT_TMPFS && mount->kind != MOUNT_DEVPTS)
		return error_set(error, -ENOTSUP,
				 "mounts[%zu].options: \"%s\" is not supported on a %s mount",
				 index, mount->data, mount->type);
	if ((mount->flags & MS_SHARED) && mount->kind == MOUNT_HOST)
		return error_set(error, -ENOTSUP,
				 "mounts[%zu].options: a bind mount cannot be shared, since no "
				 "mount leaves the sandbox",
				 index);
	mount->wants_sync = (mount->flags & SYNC_MODES) && mount->kind == MOUNT_HOST;
	mount->copies_up = (mount->flags & COPY_UP) && mount->kind == MOUNT_TMPFS;
	mount->wants_propagation = (mount->flags & MS_SLAVE) && mount->kind == MOUNT_HOST;
	mount->flags &= ~MARKS;
	return 0;
}

int mount_list_read(const json_t *mounts, struct mount_list *list, struct error *error)
{
	list->items = must_have(calloc(json_array_size(mounts) + 1, sizeof(*list->items)));
	JSON_EACH(entry, index, mounts)
		TRY(read_mount(entry, index, &list->items[list->count++], error));
	return 0;
}

void mount_list_cleanup(struct mount_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i].data);
	free(list->items);
	*list = (struct mount_list){0};
}
