/* Matching the tree of a snapshot to the view that its new caller has given. */
#include <string.h>

#include "base/heap.h"
#include "base/saving/layout.h"
#include "base/siphash.h"
#include "boot/guest_tree.h"
#include "vfs/goferfs/goferfs.h"
#include "vfs/imagefs/imagefs.h"
#include "vfs/overlay/overlay.h"
#include "vfs/tree/filesystem.h"

static uint64_t text_hash(const struct view_entry *entry)
{
	if (entry->kind != VIEW_TEXT && entry->kind != VIEW_BYTES)
		return 0;
	return siphash(&(struct siphash_key){0}, entry->source, strlen(entry->source));
}

int guest_tree_describe(const struct guest_tree *tree, struct saved_tree *saved)
{
	const struct container_spec *spec = tree->spec;
	size_t exports = 0;

	*saved = (struct saved_tree){tree->fs,
				     heap_alloc_array(spec->view_count, sizeof(*saved->entries)),
				     spec->view_count};
	for (size_t i = 0; saved->entries && i < spec->view_count; i++) {
		const struct view_entry *entry = &spec->view[i];

		saved->entries[i] = (struct saved_entry){
			entry->kind, entry->target, text_hash(entry), tree->filesystems[i],
			view_is_host_tree(entry) ? tree->host_trees[exports++] : NULL};
	}
	return saved->entries ? 0 : -ENOMEM;
}

static bool stands_for(const struct saved_entry *saved, const struct view_entry *entry)
{
	return saved->kind == entry->kind && strcmp(saved->target, entry->target) == 0 &&
	       saved->text_hash == text_hash(entry);
}

struct saved_entry *saved_tree_find(const struct saved_tree *saved, const struct view_entry *entry)
{
	for (size_t i = 0; i < saved->entry_count; i++) {
		if (stands_for(&saved->entries[i], entry))
			return &saved->entries[i];
	}
	return NULL;
}

/* A container's view may have the same entry twice. */
static struct saved_entry *find_untaken(const struct saved_tree *saved,
					const struct view_entry *entry)
{
	for (size_t i = 0; i < saved->entry_count; i++) {
		if (saved->entries[i].filesystem && stands_for(&saved->entries[i], entry))
			return &saved->entries[i];
	}
	return NULL;
}

static int explain_export(const struct saved_entry *entry, int code, struct error *error)
{
	return error_set(error, code, "cannot mount %.512s again: %s", entry->target,
			 code == -EINVAL ? "it is not given as it was" : errno_text(code));
}

static int restore_image(const struct saved_entry *entry, int fd)
{
	struct filesystem *image = overlay_lower(entry->filesystem);

	return image ? imagefs_restore(image, fd) : -EINVAL;
}

/* For an entry that the view does not have. */
static int leave_empty(const struct saved_entry *entry, struct goferfs_cache *gofer, bool may)
{
	if (entry->kind == VIEW_IMAGE && entry->filesystem)
		return may ? restore_image(entry, -1) : -EINVAL;
	if (entry->host_tree)
		return may ? goferfs_restore_as_absent(entry->host_tree, gofer) : -EINVAL;
	return 0;
}

int guest_tree_restore(struct guest_tree *tree, const struct container_spec *spec,
		       struct saved_tree *saved, struct goferfs_cache *gofer, bool may_lack_exports,
		       struct error *error)
{
	size_t exports = 0;

	tree->spec = spec;
	tree->fs = saved->fs;
	TRY(guest_tree_allocate(tree, error));
	for (size_t i = 0; i < spec->view_count; i++) {
		struct saved_entry *entry = find_untaken(saved, &spec->view[i]);
		bool is_host_tree = view_is_host_tree(&spec->view[i]);
		int result = 0;

		if (entry && is_host_tree) {
			tree->host_trees[exports] = TAKE(entry->host_tree);
			result =
				tree->host_trees[exports]
					? goferfs_restore(tree->host_trees[exports], gofer, exports)
					: -EINVAL;
		}
		if (entry && entry->kind == VIEW_IMAGE)
			result = restore_image(entry,
					       parcel_take_fd(tree->parcel, spec->view[i].image));
		if (result < 0)
			return explain_export(entry, result, error);
		if (entry)
			tree->filesystems[i] = TAKE(entry->filesystem);
		exports += is_host_tree;
	}
	for (const struct saved_entry *entry = saved->entries;
	     entry < saved->entries + saved->entry_count; entry++) {
		int result = leave_empty(entry, gofer, may_lack_exports);

		if (result < 0)
			return explain_export(entry, result, error);
	}
	return 0;
}

void saved_tree_release(struct saved_tree *saved)
{
	for (size_t i = 0; i < saved->entry_count; i++) {
		filesystem_cleanup(&saved->entries[i].filesystem);
		filesystem_cleanup(&saved->entries[i].host_tree);
		heap_free(saved->entries[i].target);
	}
	heap_free(TAKE(saved->entries));
	saved->entry_count = 0;
}

LAYOUT(saved_entry, struct saved_entry, STRING(target, .required = true),
       POINTER(filesystem, filesystem), POINTER(host_tree, filesystem), PLAIN(kind, text_hash));
LAYOUT(saved_tree, struct saved_tree, POINTER(fs, fs_context, .required = true),
       ARRAY(entries, PART, OF(saved_entry), COUNT(entry_count)), PLAIN(entry_count));
