#include "host/serve/snapshots.h"

#include "base/host_fd.h"
#include "base/text.h"
#include "host/sandbox/kept/saved.h"
#include "host/serve/locks.h"
#include "host/serve/templates.h"
#include "host/state/listing.h"

#define SNAPSHOTS "snapshots"
#define MODELS "models"

static void list_directory(const struct service *service, const char *name,
			   struct string_list *names)
{
	AUTO(string) char *path = string_format("%s/%s", service->directory, name);
	AUTO(string_list) struct string_list all = {0};

	listing_read_sorted(AT_FDCWD, path, alphasort, &all);
	for (size_t i = 0; i < all.count; i++) {
		if (all.items[i][0] != '.')
			string_list_add(names, string_copy(all.items[i]));
	}
}

char *model_path(const struct service *service, const struct template *template)
{
	return string_format("%s/" MODELS "/%s-%td", service->directory, service->instance,
			     template - service->templates);
}

void models_remove(const struct service *service, bool own)
{
	AUTO(string_list) struct string_list names = {0};

	list_directory(service, MODELS, &names);
	for (size_t i = 0; i < names.count; i++) {
		AUTO(string)
		char *path = string_format("%s/" MODELS "/%s", service->directory, names.items[i]);

		if (has_prefix(names.items[i], service->instance) == own)
			saved_remove(path);
	}
}

char *snapshot_path(const struct service *service, const char *id)
{
	return string_format("%s/" SNAPSHOTS "/%s", service->directory, id);
}

void snapshots_remove_drafts(const struct service *service)
{
	AUTO(fd) int turn = lock_snapshots(service, &(struct error){0});
	AUTO(string_list) struct string_list names = {0};

	list_directory(service, SNAPSHOTS, &names);
	for (size_t i = 0; turn >= 0 && i < names.count; i++) {
		AUTO(string) char *path = snapshot_path(service, names.items[i]);
		AUTO(json) json_t *about = NULL;

		if (!is_sandbox_id(names.items[i]) ||
		    saved_read(path, &about, &(struct error){0}) == -ENOENT)
			saved_remove(path);
	}
}

json_t *snapshots_load(const struct service *service)
{
	AUTO(string_list) struct string_list ids = {0};
	json_t *all = json_array();

	list_directory(service, SNAPSHOTS, &ids);
	for (size_t i = 0; i < ids.count; i++) {
		AUTO(string) char *path = snapshot_path(service, ids.items[i]);
		AUTO(json) json_t *about = NULL;

		if (is_sandbox_id(ids.items[i]) &&
		    saved_read(path, &about, &(struct error){0}) == 0 &&
		    strcmp(json_string_at(about, "id"), ids.items[i]) == 0)
			json_array_append(all, about);
	}
	return all;
}

json_t *snapshots_find(const json_t *all, const char *name)
{
	for (size_t i = 0; *name && i < json_array_size(all); i++) {
		json_t *about = json_array_get(all, i);

		if (strcmp(json_string_at(about, "id"), name) == 0 ||
		    strcmp(json_string_at(about, "name"), name) == 0)
			return about;
	}
	return NULL;
}

int ancestor_find(const struct service *service, const char *name, struct ancestor *ancestor,
		  struct error *error)
{
	ancestor->template = template_find(service, name);
	if (ancestor->template)
		return 0;

	AUTO(json) json_t *all = snapshots_load(service);
	ancestor->about = json_incref(snapshots_find(all, name));
	if (ancestor->about) {
		ancestor->saved = snapshot_path(service, json_string_at(ancestor->about, "id"));
		name = json_string_at(ancestor->about, "template");
		ancestor->template = template_find(service, name);
	}
	if (ancestor->template)
		return 0;
	return error_set(error, -ENOENT,
			 "the template %.100s was not found; the service's operator can add it "
			 "with --template",
			 name);
}

void ancestor_cleanup(struct ancestor *ancestor)
{
	free(ancestor->saved);
	json_decref(ancestor->about);
}
