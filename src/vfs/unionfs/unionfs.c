/* Mounting a union: its options and its layers. */
#include "vfs/unionfs/unionfs.h"

#include <string.h>

#include "base/saving/layout.h"
#include "vfs/inodes/attributes.h"
#include "vfs/tree/mount_internal.h"
#include "vfs/tree/names.h"
#include "vfs/tree/setup.h"
#include "vfs/unionfs/internal.h"

/* These three are Linux's. */
#define OVERLAY_MAGIC 0x794c7630
#define MAX_LOWER_LAYERS 500
#define MAX_DEPTH 2

#define INHERITED_FLAGS (MS_NOEXEC | MS_NOSUID | MS_NODEV | MS_NOSYMFOLLOW)

/* The strings lie in a copy of the options, and still have their backslashes. */
struct union_options {
	char *lower, *upper, *work;
	bool user_xattrs;
};

struct layers {
	struct path upper, work;
	struct path *lowers;
	size_t lower_count;
};

static void layers_cleanup(struct layers *layers)
{
	path_cleanup(&layers->upper);
	path_cleanup(&layers->work);
	for (size_t i = 0; i < layers->lower_count; i++)
		path_cleanup(&layers->lowers[i]);
	heap_free(layers->lowers);
}

/* Options. */

/* As strsep(), but a backslash takes the meaning from the next character. */
static char *next_field(char **rest, char separator)
{
	char *field = *rest, *end = field;

	for (; *end && *end != separator; end++)
		end += end[0] == '\\' && end[1];
	*rest = *end ? end + 1 : NULL;
	*end = '\0';
	return field;
}

static const char *unescape(char *text)
{
	char *to = text;

	for (const char *from = text; *from; from++) {
		from += from[0] == '\\' && from[1];
		*to++ = *from;
	}
	*to = '\0';
	return text;
}

/* Each asks for what a union does anyway, or allows it to do less. */
static bool needs_no_action(const char *option)
{
	static const char *const known[] = {"",
					    "index=off",
					    "metacopy=off",
					    "nfs_export=off",
					    "redirect_dir=off",
					    "redirect_dir=nofollow",
					    "volatile",
					    "xino=auto",
					    "xino=off",
					    "xino=on"};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (strcmp(option, known[i]) == 0)
			return true;
	}
	return false;
}

static bool take_value(char *option, const char *prefix, char **value)
{
	bool matches = strncmp(option, prefix, strlen(prefix)) == 0;

	if (matches)
		*value = option + strlen(prefix);
	return matches;
}

static int parse_options(char *text, struct union_options *options)
{
	while (text) {
		char *option = next_field(&text, ',');

		if (strcmp(option, "userxattr") == 0)
			options->user_xattrs = true;
		else if (!take_value(option, "lowerdir=", &options->lower) &&
			 !take_value(option, "upperdir=", &options->upper) &&
			 !take_value(option, "workdir=", &options->work) &&
			 !needs_no_action(option))
			return -EINVAL;
	}
	return options->lower && (!options->upper || options->work) ? 0 : -EINVAL;
}

/* The filesystem. */

static int report_space(struct dentry *dentry, struct statfs *status)
{
	struct statfs layer;

	TRY(vfs_statfs(union_layer(dentry->fs->root->inode, 0), &layer));
	layer.f_type = status->f_type;
	layer.f_fsid = status->f_fsid;
	layer.f_flags = status->f_flags;
	*status = layer;
	return 0;
}

MAY_BLOCK static int sync_upper(struct filesystem *fs)
{
	const struct mount *upper = unionfs_of(fs)->work.mount;

	return upper && upper->fs->ops->sync ? upper->fs->ops->sync(upper->fs) : 0;
}

static void describe(struct filesystem *fs, struct text *text)
{
	text_puts(text, ",");
	for (const char *at = unionfs_of(fs)->options; *at; at++) {
		if (strchr(" \t\n\\", *at))
			text_printf(text, "\\%03o", (unsigned)*at);
		else
			text_append(text, at, 1);
	}
}

static void destroy(struct filesystem *fs)
{
	struct unionfs *own = unionfs_of(fs);

	path_cleanup(&own->work);
	path_cleanup(&own->context.root);
	creds_put(own->mounter.creds);
	heap_free(own->options);
	heap_free(own);
}

static const struct filesystem_ops unionfs_ops = {
	.type_name = "overlay",
	.magic = OVERLAY_MAGIC,
	.forgets_misses = true,
	.statfs = report_space,
	.sync = sync_upper,
	.describe = describe,
	.destroy = destroy,
};

/* Layers. */

static int find_layer(struct unionfs *own, struct caller *caller, char *name, struct path *layer)
{
	TRY(path_lookup(caller, NULL, unescape(name), LOOKUP_FOLLOW, layer));

	const struct mount *mount = layer->mount;
	/* A union shows what lies under the mounts in a layer, which a locked one forbids. */
	if (!S_ISDIR(path_inode(layer)->mode) || mount->namespace != caller->fs->namespace ||
	    mount->unbindable || mount->fs->ops->kernel_files ||
	    mount_has_locked_child_within(layer))
		return -EINVAL;
	if (mount->fs->ops == &unionfs_ops)
		own->depth = MAX(own->depth, unionfs_of(mount->fs)->depth + 1);
	own->base.locked_flags |= mount->locked_flags & INHERITED_FLAGS;
	return own->depth > MAX_DEPTH ? -EINVAL : 0;
}

/*
 * As on Linux, a union uses a copy of the layer's mount that is in no tree. So the original can be
 * unmounted, and no mount can come to hold a union that holds it in turn.
 */
static int move_to_own_mount(struct path *layer)
{
	struct mount *copy = NULL;

	TRY(mount_copy(layer, 0, &copy));
	mount_set_propagation(copy, MS_PRIVATE);
	mount_put(layer->mount);
	layer->mount = copy;
	return 0;
}

static bool overlap(const struct path *a, const struct path *b)
{
	return dentry_is_within(a->dentry, b->dentry) || dentry_is_within(b->dentry, a->dentry);
}

static int find_upper(struct unionfs *own, struct caller *caller,
		      const struct union_options *options, struct layers *layers)
{
	TRY(find_layer(own, caller, options->upper, &layers->upper));
	TRY(find_layer(own, caller, options->work, &layers->work));
	if (layers->upper.mount != layers->work.mount || overlap(&layers->upper, &layers->work) ||
	    mount_read_only(layers->upper.mount) || layers->upper.mount->fs->ops == &unionfs_ops)
		return -EINVAL;
	TRY(move_to_own_mount(&layers->upper));
	/* A copy is renamed from one to the other, which takes one mount. */
	mount_put(layers->work.mount);
	layers->work.mount = mount_get(layers->upper.mount);
	return 0;
}

static int find_lowers(struct unionfs *own, struct caller *caller, char *names,
		       struct layers *layers)
{
	layers->lowers = heap_alloc_array(MAX_LOWER_LAYERS, sizeof(struct path));
	if (!layers->lowers)
		return -ENOMEM;
	while (names) {
		char *name = next_field(&names, ':');

		if (!*name || layers->lower_count == MAX_LOWER_LAYERS)
			return -EINVAL;

		struct path *lower = &layers->lowers[layers->lower_count++];
		TRY(find_layer(own, caller, name, lower));
		if (layers->upper.dentry &&
		    (dentry_is_within(lower->dentry, layers->upper.dentry) ||
		     dentry_is_within(lower->dentry, layers->work.dentry)))
			return -ELOOP;
		TRY(move_to_own_mount(lower));
	}
	return layers->upper.dentry || layers->lower_count > 1 ? 0 : -EINVAL;
}

static int make_work_directory(struct unionfs *own, const struct path *parent)
{
	int result = vfs_mkdir(&own->mounter, parent, "work", S_IRWXU);

	if (result < 0 && result != -EEXIST)
		return result;
	TRY(union_find_in(&own->base, parent, "work", &own->work));
	return own->work.dentry && S_ISDIR(path_inode(&own->work)->mode) ? 0 : -EINVAL;
}

static int assemble(struct unionfs *own, struct caller *caller, char *text)
{
	AUTO(layers) struct layers layers = {0};
	struct union_options options = {0};

	TRY(parse_options(text, &options));
	own->marks_in_user_xattrs = options.user_xattrs;
	if (options.upper)
		TRY(find_upper(own, caller, &options, &layers));
	TRY(find_lowers(own, caller, options.lower, &layers));

	/* No walk of the mounter's has more than one name, so any root will do. */
	own->context.root = path_get(options.upper ? &layers.upper : &layers.lowers[0]);
	if (options.upper)
		TRY(make_work_directory(own, &layers.work));
	else
		own->base.locked_flags |= MS_RDONLY;

	struct inode *root =
		union_inode_create(&own->base, &layers.upper, layers.lowers, layers.lower_count);
	return root ? filesystem_set_root(&own->base, root) : -ENOMEM;
}

int unionfs_create(struct filesystem_type *type, struct caller *caller, const char *options,
		   struct filesystem **created)
{
	struct unionfs *own = NEW(struct unionfs);

	if (!own)
		return -ENOMEM;
	own->context.vfs = caller_vfs(caller);
	own->mounter =
		(struct caller){&caller_without_task, creds_get(caller->creds), &own->context};
	own->depth = 1;
	filesystem_init(&own->base, caller_vfs(caller), &unionfs_ops);

	AUTO(filesystem) struct filesystem *fs = &own->base;
	AUTO(heap) char *scratch = heap_strdup(options);
	own->options = heap_strdup(options);
	if (!scratch || !own->options)
		return -ENOMEM;
	TRY(assemble(own, caller, scratch));
	*created = TAKE(fs);
	return 0;
}

static int tie_mounter(const struct saving_event *event)
{
	struct unionfs *own = event->object;

	own->mounter.fs = &own->context;
	return 0;
}

LAYOUT(unionfs, struct unionfs, PART(base, filesystem), PART(mounter, caller),
       PART(context, fs_context), PART(work, path), STRING(options, .required = true),
       PLAIN(marks_in_user_xattrs, depth), HOOK(LOADED, tie_mounter));
SAVED_SYMBOL(filesystem, ops, unionfs, &unionfs_ops, unionfs);
SAVED_SYMBOL(caller, ops, without_task, &caller_without_task);
