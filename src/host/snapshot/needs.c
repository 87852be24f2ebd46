#include "host/snapshot/needs.h"

#include <string.h>

#include "base/text.h"
#include "host/state/path_json.h"

static const char *const mount_flags[] = {
	[VIEW_READ_ONLY] = "--ro",
	[VIEW_READ_WRITE] = "--rw",
	[VIEW_COPY_ON_WRITE] = "--cow",
};

void needs_describe(const struct sandbox_spec *spec, json_t *manifest)
{
	json_t *mounts = must_have(json_array()), *network = must_have(json_array());

	for (const struct view_entry *entry = spec->view; entry < spec->view + spec->view_count;
	     entry++) {
		if (view_is_host_tree(entry))
			json_array_append_new(
				mounts,
				json_pack("{ss so so sb sb}", "flag", mount_flags[entry->kind],
					  "source", path_to_json(entry->source), "target",
					  path_to_json(entry->target), "noexec", entry->noexec,
					  "has_changes_to_save", view_has_changes_to_save(entry)));
	}
	for (size_t i = 0; i < spec->egress.count; i++) {
		if (!flag_publishes(spec->egress.items[i]))
			json_array_append_new(network, path_to_json(spec->egress.items[i]));
	}
	if (spec->image_id)
		json_object_set_new(
			manifest, "image",
			json_pack("{ss ss}", "name", spec->view[0].source, "id", spec->image_id));
	json_object_set_new(manifest, "mounts", mounts);
	json_object_set_new(manifest, "network", network);
}

static int check_mount(const json_t *mount, const struct sandbox_spec *spec, struct error *error)
{
	const char *flag = json_string_value(json_object_get(mount, "flag"));
	AUTO(string) char *source = path_from_json(json_object_get(mount, "source"));
	AUTO(string) char *target = path_from_json(json_object_get(mount, "target"));
	bool noexec = json_is_true(json_object_get(mount, "noexec"));

	if (!flag || !source || !target)
		return error_set(error, -EBADMSG, "its list of mounts is damaged");
	for (const struct view_entry *entry = spec->view; entry < spec->view + spec->view_count;
	     entry++) {
		if (!view_is_host_tree(entry) || strcmp(entry->target, target) != 0 ||
		    strcmp(mount_flags[entry->kind], flag) != 0)
			continue;
		/* The caller may put another directory there, but not one that only happens to be.
		 */
		if (strcmp(entry->source, source) != 0 && !entry->origin)
			continue;
		if (entry->noexec && !noexec)
			return error_set(error, -EINVAL,
					 "it has %.400s without noexec, which a restore cannot add",
					 target);
		return 0;
	}

	if (strcmp(target, "/") == 0)
		return error_set(error, -EACCES,
				 "it needs a root that is not given; if you want it to have that, "
				 "add --rootfs %.400s",
				 source);

	bool is_in_place = strcmp(source, target) == 0;
	return error_set(error, -EACCES,
			 "it needs a mount that is not given; if you want it to have that, add "
			 "%.8s %.400s%s%.400s%s",
			 flag, source, is_in_place ? "" : ":", is_in_place ? "" : target,
			 noexec ? ":noexec" : "");
}

static int check_network(const json_t *item, const struct sandbox_spec *spec, struct error *error)
{
	AUTO(string) char *flag = path_from_json(item);

	if (!flag || !strchr(flag, '='))
		return error_set(error, -EBADMSG, "its list of hosts is damaged");
	for (size_t i = 0; i < spec->egress.count; i++) {
		if (strcmp(spec->egress.items[i], flag) == 0)
			return 0;
	}
	*strchr(flag, '=') = ' ';
	return error_set(
		error, -EACCES,
		"it needs a network that is not given; if you want it to have that, add %.700s",
		flag);
}

const char *needs_image(const json_t *manifest)
{
	return json_string_value(json_object_get(json_object_get(manifest, "image"), "name"));
}

static int check_image(const json_t *manifest, const struct sandbox_spec *spec,
		       enum needs_scope scope, struct error *error)
{
	const char *id =
		json_string_value(json_object_get(json_object_get(manifest, "image"), "id"));
	const char *name = needs_image(manifest);

	if (!spec->image_id && (!name || scope != NEEDS_ALL))
		return 0;
	if (!name || !id)
		return error_set(error, -EINVAL,
				 "it was not made from an image, so leave out --image");
	if (!spec->image_id)
		return error_set(error, -ENOENT,
				 "it needs an image that is not stored; if you want it to have "
				 "that, add --image %.300s",
				 name);
	if (strcmp(spec->image_id, id) != 0)
		return error_set(error, -ESTALE,
				 "it was made from the image %.300s when that was %.100s, and %s "
				 "is another; name that one with --image",
				 name, id, spec->view[0].source);
	return 0;
}

int needs_check(const json_t *manifest, const struct sandbox_spec *spec, enum needs_scope scope,
		struct error *error)
{
	const json_t *item;
	size_t index;

	TRY(check_image(manifest, spec, scope, error));
	json_array_foreach(json_object_get(manifest, "mounts"), index, item) {
		if (scope == NEEDS_ALL ||
		    (scope == NEEDS_CHANGED_MOUNTS &&
		     json_is_true(json_object_get(item, "has_changes_to_save"))))
			TRY(check_mount(item, spec, error));
	}
	json_array_foreach(json_object_get(manifest, "network"), index, item) {
		if (scope == NEEDS_ALL)
			TRY(check_network(item, spec, error));
	}
	return 0;
}
