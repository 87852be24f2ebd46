#include "boot/guest_tree.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "base/heap.h"
#include "base/path_text.h"
#include "boot/snapshot/restore.h"
#include "boot/tree_files.h"
#include "procfs/procfs.h"
#include "sentry/process/container.h"
#include "vfs/devices/devices.h"
#include "vfs/goferfs/goferfs.h"
#include "vfs/imagefs/imagefs.h"
#include "vfs/overlay/overlay.h"
#include "vfs/tmpfs/tmpfs.h"
#include "vfs/tree/mounting.h"
#include "vfs/tree/setup.h"
#include "vfs/vfs.h"

#define PSEUDO_FS_FLAGS (MS_NOSUID | MS_NODEV | MS_NOEXEC)
#define PROPAGATION_FLAGS (MS_SHARED | MS_UNBINDABLE)
#define BOUND_DEVICE_MODE 0666

struct builder {
	struct guest_tree *tree;
	struct container *container;
	struct vfs *vfs;
	struct goferfs_cache *gofer;
	struct caller root;	   /* set once the first entry is mounted */
	struct string_list places; /* in an image: where each entry so far has landed */
};

/* Filesystems. */

static int create_host_tree(struct builder *builder, const struct view_entry *entry,
			    struct filesystem **created)
{
	struct guest_tree *tree = builder->tree;
	struct filesystem *host = NULL;

	TRY(goferfs_create(builder->vfs, builder->gofer, tree->host_tree_count, &host));
	tree->host_trees[tree->host_tree_count++] = host;
	if (entry->kind == VIEW_COPY_ON_WRITE)
		return overlay_create(builder->vfs, host, builder->vfs->spilling_budget, created);
	*created = filesystem_get(host);
	return 0;
}

static int create_from_image(struct builder *builder, const struct view_entry *entry,
			     struct filesystem **created)
{
	AUTO(filesystem) struct filesystem *image = NULL;

	TRY(imagefs_create(builder->vfs, parcel_take_fd(builder->tree->parcel, entry->image),
			   &image));
	return overlay_create(builder->vfs, image, builder->vfs->spilling_budget, created);
}

static int create_of_type(struct builder *builder, const char *name, const char *options,
			  struct filesystem **created)
{
	struct filesystem_type *type = vfs_find_filesystem_type(builder->vfs, name);

	return type->create(type, &builder->root, options, created);
}

/* As under runc, it takes the mode of the directory that it covers, unless it is given one. */
MAY_BLOCK static int create_configured_tmpfs(struct builder *builder,
					     const struct view_entry *entry,
					     struct filesystem **created)
{
	const struct configured_mount *mount = &entry->configured;
	AUTO(path) struct path covered = {0};

	if (path_lookup(&builder->root, NULL, entry->target, LOOKUP_FOLLOW | LOOKUP_DIRECTORY,
			&covered) < 0)
		return create_of_type(builder, "tmpfs", mount->options, created);

	AUTO(string)
	char *options = string_format("mode=%o,%s", path_inode(&covered)->mode & PERMISSION_BITS,
				      mount->options);
	TRY(create_of_type(builder, "tmpfs", options, created));
	return mount->copies_up ? tree_copy(&builder->root, &covered, *created) : 0;
}

MAY_BLOCK static int create_filesystem(struct builder *builder, const struct view_entry *entry,
				       struct filesystem **created)
{
	struct tmpfs_options options = {.mode = entry->mode};

	if (view_is_host_tree(entry))
		return create_host_tree(builder, entry, created);
	if (entry->kind == VIEW_IMAGE)
		return create_from_image(builder, entry, created);
	if (entry->kind == VIEW_PROC)
		return procfs_create(builder->container->pids, created);
	if (entry->kind == VIEW_SYS)
		return sysfs_create(builder->container->kernel, created);
	if (entry->kind == VIEW_CGROUP)
		return cgroupfs_create(builder->container->kernel, created);
	if (entry->kind == VIEW_DEVPTS)
		return create_of_type(builder, "devpts", entry->configured.options, created);
	if (entry->configured.options)
		return create_configured_tmpfs(builder, entry, created);
	/* What the caller asks for as a tmpfs stays in memory. */
	if (!entry->origin)
		options.budget = builder->vfs->spilling_budget;
	if (entry->owned_by_guest) {
		options.uid = builder->tree->spec->uid;
		options.gid = builder->tree->spec->gid;
	}
	return tmpfs_create(builder->vfs, &options, created);
}

/* Mounts. */

static unsigned long mount_flags(const struct view_entry *entry)
{
	if (entry->configured.type)
		return entry->configured.flags & ~PROPAGATION_FLAGS;
	switch (entry->kind) {
	case VIEW_READ_ONLY:
		return MS_RELATIME | MS_NODEV | MS_NOSUID | MS_RDONLY;
	case VIEW_READ_WRITE:
		return MS_RELATIME | MS_NODEV | MS_NOSUID;
	case VIEW_COPY_ON_WRITE:
	case VIEW_IMAGE:
		return MS_RELATIME | MS_NODEV;
	case VIEW_PROC:
		return MS_RELATIME | PSEUDO_FS_FLAGS;
	case VIEW_SYS:
	case VIEW_CGROUP:
		return MS_RELATIME | PSEUDO_FS_FLAGS | MS_RDONLY;
	default:
		return MS_RELATIME;
	}
}

static int mount_root(struct builder *builder, struct filesystem *fs, const char *source,
		      unsigned long flags)
{
	AUTO(mount) struct mount *root = NULL;

	if (!S_ISDIR(fs->root->inode->mode))
		return -ENOTDIR;
	TRY(mount_create(fs->root, source, flags, &root));
	builder->tree->fs = fs_context_create(root);
	if (!builder->tree->fs)
		return -ENOMEM;
	return setup_caller_init(&builder->root, builder->tree->fs, 0, 0);
}

static int set_propagation(struct caller *root, const char *path, unsigned long type)
{
	AUTO(path) struct path mounted = {0};

	TRY(path_lookup(root, NULL, path, LOOKUP_FOLLOW, &mounted));
	return vfs_set_propagation(root, &mounted, type, false);
}

MAY_BLOCK static int mount_entry(struct builder *builder, const struct view_entry *entry,
				 const char *path)
{
	struct guest_tree *tree = builder->tree;
	struct filesystem **fs = &tree->filesystems[entry - tree->spec->view];
	unsigned long flags = mount_flags(entry) | (entry->noexec ? MS_NOEXEC : 0);
	unsigned long propagation = entry->configured.flags & PROPAGATION_FLAGS;
	const char *source = entry->configured.type;

	TRY(create_filesystem(builder, entry, fs));
	if (!source || strcmp(source, "bind") == 0)
		source = (*fs)->ops->type_name;
	if (!tree->fs)
		return mount_root(builder, *fs, source, flags);
	TRY(setup_mount(&builder->root, path, (*fs)->root, source, flags));
	return propagation ? set_propagation(&builder->root, path, propagation) : 0;
}

/* The node is in a filesystem of its own, since an image's /dev may hold anything. */
static int mount_node(struct builder *builder, const char *path, mode_t type, dev_t device)
{
	AUTO(setup_caller) struct caller maker = {0};
	AUTO(filesystem) struct filesystem *fs = NULL;
	AUTO(path) struct path node = {0};

	TRY(tmpfs_create(builder->vfs, &(struct tmpfs_options){.mode = 0755}, &fs));
	TRY(tree_enter_filesystem(&maker, fs));
	TRY(setup_node(&maker, "/device", type | BOUND_DEVICE_MODE, device));
	TRY(path_lookup(&maker, NULL, "/device", 0, &node));
	return setup_mount(&builder->root, path, node.dentry, "tmpfs", MS_NOSUID | MS_RELATIME);
}

static int make_read_only(struct builder *builder, const char *name, const struct path *path)
{
	AUTO(path) struct path bound = {0};

	TRY(vfs_mount_bind(&builder->root, path, path, true));
	TRY(path_lookup(&builder->root, NULL, name, LOOKUP_FOLLOW, &bound));
	bound.mount->flags |= MS_RDONLY;
	mount_fix(bound.mount);
	return 0;
}

static int mask(struct builder *builder, const char *name, const struct path *path)
{
	AUTO(filesystem) struct filesystem *empty = NULL;
	AUTO(string) char *resolved = NULL;

	TRY(tree_resolve(&builder->root, name, &resolved));
	if (!S_ISDIR(path_inode(path)->mode))
		return mount_node(builder, resolved, S_IFCHR, makedev(MEMORY_MAJOR, NULL_MINOR));
	TRY(tmpfs_create(builder->vfs, &(struct tmpfs_options){.mode = 0755}, &empty));
	return setup_mount(&builder->root, resolved, empty->root, "tmpfs", MS_RELATIME | MS_RDONLY);
}

static int cover_if_present(struct builder *builder, const struct view_entry *entry)
{
	AUTO(path) struct path path = {0};
	int result = path_lookup(&builder->root, NULL, entry->target, LOOKUP_FOLLOW, &path);

	if (result < 0)
		return result == -ENOENT || result == -ENOTDIR ? 0 : result;
	return entry->kind == VIEW_MASKED ? mask(builder, entry->target, &path)
					  : make_read_only(builder, entry->target, &path);
}

/* Files. */

/* What a host tree already has there stays. */
static int add_symlink(struct caller *root, const struct view_entry *entry, const char *path)
{
	int result = setup_symlink(root, entry->source, path);

	return result == -EEXIST ? 0 : result;
}

MAY_BLOCK static int add_directory_or_text(struct builder *builder, const struct view_entry *entry,
					   const char *path)
{
	const struct guest_tree *tree = builder->tree;
	AUTO(setup_caller) struct caller user = {0};
	struct caller *maker = entry->owned_by_guest ? &user : &builder->root;

	if (entry->owned_by_guest)
		TRY(setup_caller_init(&user, tree->fs, tree->spec->uid, tree->spec->gid));
	if (entry->kind == VIEW_DIRECTORY)
		return setup_directory(maker, path, entry->mode);
	return setup_file(maker, path, 0644, entry->source, strlen(entry->source));
}

static int hex_digit(char digit)
{
	return digit >= 'a' ? digit - 'a' + 10 : digit - '0';
}

MAY_BLOCK static int add_bytes(struct caller *root, const char *path, const char *hex)
{
	size_t size = strlen(hex) / 2;
	AUTO(heap) uint8_t *bytes = heap_alloc_uninitialized(size + 1);

	if (!bytes)
		return -ENOMEM;
	for (size_t i = 0; i < size; i++)
		bytes[i] = hex_digit(hex[2 * i]) * 16 + hex_digit(hex[2 * i + 1]);
	return setup_file(root, path, 0644, bytes, size);
}

static int add_device_node(struct builder *builder, const struct view_entry *entry)
{
	const struct configured_mount *node = &entry->configured;
	AUTO(setup_caller) struct caller owner = {0};
	AUTO(path) struct path present = {0};

	TRY(setup_caller_init(&owner, builder->tree->fs, node->uid, node->gid));

	int result = setup_node(&owner, entry->target, S_IFCHR | entry->mode, node->device);
	if (result != -EEXIST)
		return result;
	TRY(path_lookup(&owner, NULL, entry->target, LOOKUP_FOLLOW, &present));

	const struct inode *inode = path_inode(&present);
	return S_ISCHR(inode->mode) && inode->device == node->device ? 0 : -EEXIST;
}

/* The whole view. */

/*
 * An image's links may lead elsewhere once something is mounted over them. So a path beneath a
 * mount starts where that mount has landed; or an image could move a cover off the files that it
 * hides.
 */
static int resolve_in_image(struct builder *builder, const struct view_entry *entry,
			    char **resolved)
{
	const struct view_entry *view = builder->tree->spec->view;
	size_t above = entry - view - 1;

	while (!builder->tree->filesystems[above] ||
	       !path_is_within(entry->target, view[above].target))
		above--;

	AUTO(string)
	char *path = path_rebased(entry->target, view[above].target, builder->places.items[above]);
	return tree_resolve(&builder->root, path, resolved);
}

MAY_BLOCK static int add_entry(struct builder *builder, const struct view_entry *entry)
{
	const struct container_spec *spec = builder->tree->spec;
	struct caller *root = &builder->root;
	AUTO(string) char *resolved = NULL;
	bool is_cover = entry->kind == VIEW_MADE_READ_ONLY || entry->kind == VIEW_MASKED;
	bool in_image = spec->view[0].kind == VIEW_IMAGE;

	if (!is_cover && builder->tree->fs && (in_image || spec->is_oci))
		TRY(in_image ? resolve_in_image(builder, entry, &resolved)
			     : tree_resolve(root, entry->target, &resolved));

	const char *path = resolved ?: entry->target;
	if (in_image)
		string_list_add(&builder->places, string_copy(path));
	if (is_cover)
		return cover_if_present(builder, entry);
	switch (entry->kind) {
	case VIEW_DEV:
		return devices_mount(root);
	case VIEW_BOUND_DEVICE:
		return mount_node(builder, path, S_IFCHR, entry->configured.device);
	case VIEW_FORWARDED_SOCKET:
		return mount_node(builder, path, S_IFSOCK, entry->configured.device);
	case VIEW_SYMLINK:
		return add_symlink(root, entry, path);
	case VIEW_DIRECTORY:
	case VIEW_TEXT:
		return add_directory_or_text(builder, entry, path);
	case VIEW_BYTES:
		return add_bytes(root, path, entry->source);
	case VIEW_DEVICE_NODE:
		return add_device_node(builder, entry);
	case VIEW_STANDARD_NODES:
		return devices_make_nodes(root);
	default:
		return mount_entry(builder, entry, path);
	}
}

/* Names the field of the configuration that is at fault. */
static int explain_configured(const struct view_entry *entry, bool is_root, int code,
			      struct error *error)
{
	const struct configured_mount *mount = &entry->configured;

	if (is_root || !mount->type)
		return error_set(error, code, "%s: %s: %s", entry->origin, entry->target,
				 errno_text(code));
	if (code == -EINVAL && mount->options && *mount->options)
		return error_set(error, code, "%s.options: a %s mount does not take \"%s\"",
				 entry->origin, mount->type, mount->options);
	return error_set(error, code, "%s.destination: cannot mount on %s: %s", entry->origin,
			 entry->target, errno_text(code));
}

static int explain_entry(const struct container_spec *spec, const struct view_entry *entry,
			 int code, struct error *error)
{
	const char *hint =
		code == -EROFS ? " (it lies in a read-only mount, so it must exist there)" : "";

	if (entry->kind == VIEW_IMAGE)
		return error_set(error, code, "cannot use the image %s: %s", entry->source,
				 code == -ENOMEM ? errno_text(code) : "it is damaged");
	if (code == -EROFS && entry->kind == VIEW_FORWARDED_SOCKET)
		hint = " (a read-only mount shows no sockets; name another place, as PATH:GUEST)";
	if (spec->is_oci && entry->origin)
		return explain_configured(entry, entry == spec->view, code, error);
	error_set(error, code, "cannot set up %s in the sandbox: %s%s", entry->target,
		  errno_text(code), hint);
	return entry->origin ? error_prefix(error, code, "%s: ", entry->origin) : code;
}

int guest_tree_allocate(struct guest_tree *tree, struct error *error)
{
	const struct container_spec *spec = tree->spec;

	tree->filesystems = heap_alloc_array(spec->view_count, sizeof(struct filesystem *));
	tree->host_trees = heap_alloc_array(spec->view_count, sizeof(struct filesystem *));
	if (!tree->filesystems || !tree->host_trees)
		return error_set(error, -ENOMEM, "out of memory while setting up files");
	tree->filesystem_count = spec->view_count;
	return 0;
}

MAY_BLOCK static int build(struct builder *builder, struct error *error)
{
	struct guest_tree *tree = builder->tree;
	const struct container_spec *spec = tree->spec;

	TRY(guest_tree_allocate(tree, error));
	for (size_t i = 0; i < spec->view_count; i++) {
		int result = add_entry(builder, &spec->view[i]);

		if (result < 0)
			return explain_entry(spec, &spec->view[i], result, error);
	}
	for (size_t i = 0; i < spec->view_count; i++) {
		if (spec->view[i].kind == VIEW_COPY_ON_WRITE)
			overlay_accept_changes(tree->filesystems[i]);
	}
	return tree_enter_directory(&builder->root, spec->directory, error);
}

int guest_tree_build(struct guest_tree *tree, const struct container_spec *spec,
		     struct container *container, struct goferfs_cache *gofer, struct error *error)
{
	struct builder builder = {tree, container, container->kernel->options.vfs, gofer};

	tree->spec = spec;

	int result = build(&builder, error);
	setup_caller_cleanup(&builder.root);
	string_list_cleanup(&builder.places);
	return result;
}

/* Where an entry that came with a snapshot had landed. Free it. */
static char *restored_place(const struct guest_tree *tree, size_t index)
{
	AUTO(text) struct text place = {0};

	LIST_EACH(mount, &tree->fs->namespace->mounts, struct mount, namespace_link) {
		if (mount->fs == tree->filesystems[index] && place.length == 0)
			path_describe(&(struct path){mount, mount->root}, &tree->fs->root, &place);
	}
	return string_copy(place.length ? text_string(&place) : tree->spec->view[index].target);
}

MAY_BLOCK static int add_missing(struct builder *builder, const struct saved_tree *saved,
				 struct error *error)
{
	struct guest_tree *tree = builder->tree;
	const struct container_spec *spec = tree->spec;

	if (setup_caller_init(&builder->root, tree->fs, 0, 0) < 0)
		return error_set(error, -ENOMEM, "out of memory while setting up files");
	tree->host_tree_count = 0;
	for (const struct view_entry *entry = spec->view; entry < spec->view + spec->view_count;
	     entry++) {
		bool is_saved = saved_tree_find(saved, entry);
		/* The default view must not cover the files that are to be got out. */
		bool is_left_out = restore_has_files_only() && !entry->origin &&
				   entry->kind != VIEW_MASKED && entry->kind != VIEW_MADE_READ_ONLY;

		if (is_saved)
			tree->host_tree_count += view_is_host_tree(entry);
		else if (is_left_out && view_is_host_tree(entry) &&
			 create_filesystem(builder, entry, &tree->filesystems[entry - spec->view]) <
				 0)
			return explain_entry(spec, entry, -ENOMEM, error);
		if (is_saved || is_left_out) {
			if (spec->view[0].kind == VIEW_IMAGE)
				string_list_add(&builder->places,
						restored_place(tree, entry - spec->view));
			continue;
		}

		int result = add_entry(builder, entry);
		if (result < 0)
			return explain_entry(spec, entry, result, error);
	}
	return 0;
}

int guest_tree_complete(struct guest_tree *tree, struct saved_tree *saved,
			struct container *container, struct goferfs_cache *gofer,
			struct error *error)
{
	struct builder builder = {tree, container, container->kernel->options.vfs, gofer};
	int result = add_missing(&builder, saved, error);

	setup_caller_cleanup(&builder.root);
	string_list_cleanup(&builder.places);
	saved_tree_release(saved);
	return result;
}

const struct view_entry *guest_tree_entry_of(const struct guest_tree *tree,
					     const struct filesystem *fs)
{
	for (size_t i = 0; i < tree->filesystem_count; i++) {
		if (tree->filesystems[i] == fs)
			return &tree->spec->view[i];
	}
	return NULL;
}

void guest_tree_note_discarded_writes(const struct guest_tree *tree)
{
	for (size_t i = 0; i < tree->filesystem_count; i++) {
		const struct view_entry *entry = &tree->spec->view[i];

		if (entry->note_discarded_writes && overlay_has_changes(tree->filesystems[i]))
			log_message("writes to %s were thrown away; keep them with --rw %s or "
				    "--changes DIR",
				    entry->target, entry->caller_path);
	}
}

bool guest_tree_release(struct guest_tree *tree)
{
	if (tree->fs)
		fs_context_put(TAKE(tree->fs));
	while (tree->filesystem_count > 0)
		filesystem_cleanup(&tree->filesystems[--tree->filesystem_count]);
	heap_free(TAKE(tree->filesystems));
	for (; tree->host_tree_count > 0; tree->host_tree_count--) {
		struct filesystem *fs = tree->host_trees[tree->host_tree_count - 1];

		if (fs->ref.count > 1)
			return false;
		filesystem_put(fs);
	}
	heap_free(TAKE(tree->host_trees));
	return true;
}
