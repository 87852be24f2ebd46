/* The file is a list of strings that end in NUL. The first letter of each says what it is. */
#include "host/held/manifest.h"

#include <string.h>

#include "base/host_fd.h"
#include "base/path_text.h"
#include "host/changes/change.h"
#include "host/protection/git_config.h"
#include "host/protection/survey.h"

#define MANIFEST "manifest"
#define VERSION_FIELD "v1"

enum field {
	FIELD_TREE = 't',
	FIELD_PROJECT = 'p',
	FIELD_MARK = 'm', /* a letter for the zone, and the path */
	FIELD_RELATIVE_HOOKS = 'h',
	FIELD_KNOWN = 'k', /* the stamp, and the path from its first slash on */
};

void manifest_forget_known(struct manifest *manifest)
{
	for (size_t i = 0; i < manifest->known_count; i++)
		free(manifest->known[i].path);
	free(TAKE(manifest->known));
	manifest->known_count = 0;
}

void manifest_cleanup(struct manifest *manifest)
{
	string_list_cleanup(&manifest->trees);
	string_list_cleanup(&manifest->own);
	free(TAKE(manifest->project));
	guard_cleanup(&manifest->guard);
	manifest_forget_known(manifest);
}

void manifest_add_known(struct manifest *manifest, const char *path, struct held_text stamp)
{
	manifest->known =
		array_grown(manifest->known, manifest->known_count, sizeof(*manifest->known));
	manifest->known[manifest->known_count++] = (struct known_write){string_copy(path), stamp};
}

static int compare_to_known(const void *path, const void *known)
{
	return change_path_compare(path, ((const struct known_write *)known)->path);
}

struct known_write *manifest_find_known(const struct manifest *manifest, const char *path)
{
	if (manifest->known_count == 0)
		return NULL;
	return bsearch(path, manifest->known, manifest->known_count, sizeof(*manifest->known),
		       compare_to_known);
}

const char *manifest_tree_of(const struct manifest *manifest, const char *path)
{
	const char *outermost = NULL;

	for (size_t i = 0; i < manifest->trees.count; i++) {
		const char *tree = manifest->trees.items[i];

		if (path_is_within(outermost ?: path, tree))
			outermost = tree;
	}
	return outermost;
}

struct guard_place manifest_place(const struct manifest *manifest, const char *path)
{
	const char *tree = manifest_tree_of(manifest, path);

	if (!tree)
		return (struct guard_place){ZONE_READ_ONLY};
	return guard_walk(&manifest->guard, guard_root(&manifest->guard, tree),
			  path + strlen(tree));
}

static void write_field(FILE *file, enum field field, const char *first, const char *second)
{
	fprintf(file, "%c%s%s%c", field, first, second, '\0');
}

int manifest_write(const struct manifest *manifest, const char *layer)
{
	AUTO(string) char *path = path_normalized(layer, MANIFEST);
	AUTO(string) char *draft = path_normalized(layer, MANIFEST ".new");
	const struct guard *guard = &manifest->guard;
	AUTO(stream) FILE *file = fopen(draft, "we");

	if (!file)
		return -errno;
	fwrite(VERSION_FIELD, sizeof(VERSION_FIELD), 1, file);
	write_field(file, FIELD_PROJECT, manifest->project, "");
	for (size_t i = 0; i < manifest->trees.count; i++)
		write_field(file, FIELD_TREE, manifest->trees.items[i], "");
	for (size_t i = 0; i < guard->count; i++)
		write_field(file, FIELD_MARK, (char[]){(char)('a' + guard->marks[i].zone), '\0'},
			    guard->marks[i].path);
	if (guard->has_relative_hooks)
		write_field(file, FIELD_RELATIVE_HOOKS, "", "");
	for (size_t i = 0; i < manifest->known_count; i++)
		write_field(file, FIELD_KNOWN, manifest->known[i].stamp.text,
			    manifest->known[i].path);
	if (fflush(file) != 0 || ferror(file))
		return errno ? -errno : -EIO;
	return (int)host_result(rename(draft, path));
}

static int take_field(struct manifest *manifest, enum field field, const char *text)
{
	const char *path = strchr(text, '/');
	struct held_text stamp;

	if (field == FIELD_RELATIVE_HOOKS) {
		manifest->guard.has_relative_hooks = true;
	} else if (field == FIELD_TREE && path) {
		string_list_add(&manifest->trees, string_copy(path));
	} else if (field == FIELD_PROJECT && path && !manifest->project) {
		manifest->project = string_copy(path);
	} else if (field == FIELD_MARK && path) {
		guard_mark(&manifest->guard, path, text[0] - 'a');
	} else if (field == FIELD_KNOWN && path) {
		snprintf(stamp.text, sizeof(stamp.text), "%.*s", (int)(path - text), text);
		manifest_add_known(manifest, path, stamp);
	} else {
		return -EPROTO;
	}
	return 0;
}

int manifest_read(struct manifest *manifest, const char *layer)
{
	AUTO(string) char *path = path_normalized(layer, MANIFEST);
	AUTO(stream) FILE *file = fopen(path, "re");
	AUTO(string) char *field = NULL;
	size_t capacity = 0;

	if (!file)
		return -errno;
	/* A crash of the host can leave a file that was never written. */
	if (getdelim(&field, &capacity, '\0', file) < 0)
		return feof(file) ? -ENOENT : -EIO;
	if (strcmp(field, VERSION_FIELD) != 0)
		return -EPROTO;

	ssize_t length;
	while ((length = getdelim(&field, &capacity, '\0', file)) > 1)
		TRY(take_field(manifest, field[0], field + 1));
	if (length < 0 && !feof(file))
		return -EIO;
	guard_sort(&manifest->guard);
	return manifest->project ? 0 : -EPROTO;
}
