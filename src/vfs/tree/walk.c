/* Path resolution, as path_resolution(7) describes it. */
#include "vfs/tree/walk.h"

#include <string.h>

#include "base/heap.h"
#include "vfs/internal.h"
#include "vfs/observer.h"
#include "vfs/recall.h"
#include "vfs/vfs.h"

#define LOOKUP_SCOPED (LOOKUP_BENEATH | LOOKUP_IN_ROOT)

/* What one attempt has confirmed with the host holds for the next. */
static struct lookup_hint hint_for(struct caller *caller)
{
	struct gofer_deferral *deferral = &caller->deferral;
	uint64_t number = ++caller_vfs(caller)->walk_count;

	if (!deferral->is_allowed || caller->trail)
		return (struct lookup_hint){.caller = caller, .walk = number};
	deferral->walk = deferral->walk ?: number;
	return (struct lookup_hint){.caller = caller, .walk = deferral->walk, .deferral = deferral};
}

void walk_begin(struct walk *walk, struct caller *caller, const struct path *start, unsigned flags)
{
	struct vfs *vfs = caller_vfs(caller);

	if (unlikely(vfs->idle_count > vfs->idle_limit))
		dentries_evict(vfs, vfs->idle_count - vfs->idle_limit);
	if (!start)
		start = &caller->fs->cwd;
	walk->at = path_get(start);
	walk->root = path_get(flags & LOOKUP_SCOPED ? start : &caller->fs->root);
	walk->flags = flags;
	walk->open_flags = NOT_OPENING;
	walk->hint = hint_for(caller);
	walk->link_count = 0;
}

void walk_cleanup(struct walk *walk)
{
	for (size_t i = 0; i < walk->link_count; i++) {
		heap_free(walk->links[i].copy);
		inode_put(walk->links[i].inode);
	}
	path_cleanup(&walk->at);
	path_cleanup(&walk->root);
}

static int jump(struct walk *walk, const struct path *to)
{
	if ((walk->flags & LOOKUP_NO_XDEV) && to->mount != walk->at.mount)
		return -EXDEV;
	path_assign(&walk->at, to);
	return 0;
}

static int jump_to_root(struct walk *walk)
{
	if (walk->flags & LOOKUP_BENEATH)
		return -EXDEV;
	/*
	 * With RESOLVE_NO_XDEV, a path that is itself absolute does not count as crossing a mount;
	 * only an absolute link does.
	 */
	if (walk->link_count > 0)
		return jump(walk, &walk->root);
	path_assign(&walk->at, &walk->root);
	return 0;
}

static int cross_mounts(struct walk *walk)
{
	if (likely(walk->at.dentry->mount_count == 0))
		return 0;
	if ((walk->flags & LOOKUP_NO_XDEV) && mount_on(walk->at.mount, walk->at.dentry))
		return -EXDEV;
	path_descend_mounts(&walk->at);
	return 0;
}

static int step_up(struct walk *walk)
{
	struct path up = walk->at;

	while (!path_equal(&up, &walk->root) && up.dentry == up.mount->root && up.mount->parent)
		up = (struct path){up.mount->parent, up.mount->mount_point};
	if (path_equal(&up, &walk->root) || up.dentry == up.mount->root)
		return walk->flags & LOOKUP_BENEATH ? -EXDEV : cross_mounts(walk);

	up.dentry = up.dentry->parent;
	/* A rename may have carried this directory out of the part that a bind mount shows. */
	if (up.mount->root != up.mount->fs->root && !dentry_is_within(up.dentry, up.mount->root))
		return -ENOENT;
	TRY(jump(walk, &up));
	return cross_mounts(walk);
}

static int follow_magic_link(struct walk *walk, struct dentry *link)
{
	AUTO(path) struct path target = {0};

	TRY(link->inode->ops->follow_link(link, walk->hint.caller, &target));
	if (walk->flags & LOOKUP_NO_MAGIC_LINKS)
		return -ELOOP;
	if (walk->flags & LOOKUP_SCOPED)
		return -EXDEV;
	return jump(walk, &target);
}

static int follow_link(struct walk *walk, struct dentry *link, const char **target)
{
	struct inode *inode = link->inode;

	if (walk->link_count == MAX_LINKS_FOLLOWED || (walk->flags & LOOKUP_NO_SYMLINKS) ||
	    (walk->at.mount->flags & MS_NOSYMFOLLOW))
		return -ELOOP;
	struct followed_link *followed = &walk->links[walk->link_count++];
	*followed = (struct followed_link){.inode = inode_get(inode)};

	if (inode->ops->follow_link)
		return follow_magic_link(walk, link);
	if (inode->link_target) {
		*target = inode->link_target;
	} else {
		AUTO(text) struct text text = {0};

		TRY(dentry_read_link(link, walk->hint.caller, &text));
		followed->copy = TAKE(text.data);
		*target = followed->copy;
	}
	return *target && **target ? 0 : -ENOENT;
}

int walk_enter(struct walk *walk, struct dentry *child, bool follow, const char **link)
{
	AUTO(dentry) struct dentry *spare = child;

	*link = NULL;
	if (!child->inode)
		return -ENOENT;
	if (follow && S_ISLNK(child->inode->mode) &&
	    (child->mount_count == 0 || !mount_on(walk->at.mount, child)))
		return follow_link(walk, child, link);
	spare = walk->at.dentry;
	walk->at.dentry = child;
	/*
	 * Release the dentry first: its mount must outlive it, and crossing may drop the last
	 * reference to that mount.
	 */
	dentry_put(TAKE(spare));
	return cross_mounts(walk);
}

static int look_up(struct walk *walk, struct name name, int open_flags, struct dentry **child)
{
	walk->hint.rest = name.text + name.length;
	walk->hint.open_flags = open_flags;
	return dentry_lookup(walk->at.dentry, name, &walk->hint, child);
}

int walk_peek(struct walk *walk, struct dentry **child)
{
	return look_up(walk, walk->last.name, walk->open_flags, child);
}

static int extend_trail(struct walk_trail *trail, const struct dentry *child)
{
	if (trail->count == TRAIL_STEPS)
		return -ENAMETOOLONG;
	trail->versions[trail->count++] = version_of_name(child);
	trail->missed = !child->inode;
	return 0;
}

static int step(struct walk *walk, int open_flags, bool follow, const char **link)
{
	struct walk_trail *trail = walk->hint.caller->trail;
	struct dentry *child = NULL;

	*link = NULL;
	if (unlikely(trail) && walk->at.mount->fs->changes != CHANGED_BY_GUESTS)
		return -EXDEV;
	if (walk->last.kind == COMPONENT_DOT_DOT)
		return step_up(walk);
	if (walk->last.kind != COMPONENT_NAME)
		return 0;
	TRY(look_up(walk, walk->last.name, open_flags, &child));
	if (unlikely(trail) && extend_trail(trail, child) < 0) {
		dentry_put(child);
		return -ENAMETOOLONG;
	}
	if (!child->inode && !trail)
		observe_miss(&walk->at, walk->last.name.text);
	return walk_enter(walk, child, follow, link);
}

static const char *skip_slashes(const char *text)
{
	while (*text == '/')
		text++;
	return text;
}

/* Returns the start of the next one. */
static const char *read_component(const char *text, struct component *component)
{
	size_t length = strchrnul(text, '/') - text;

	component->name = (struct name){text, length};
	component->slash_follows = text[length] == '/';
	if (text[0] == '.' && length == 1)
		component->kind = COMPONENT_DOT;
	else if (text[0] == '.' && text[1] == '.' && length == 2)
		component->kind = COMPONENT_DOT_DOT;
	else
		component->kind = COMPONENT_NAME;
	return skip_slashes(text + length);
}

static int check_searchable(const struct walk *walk)
{
	struct inode *directory = path_inode(&walk->at);

	if (unlikely(!S_ISDIR(directory->mode)))
		return -ENOTDIR;
	return inode_permits(directory, walk->hint.caller, MAY_EXECUTE);
}

int walk_to_parent(struct walk *walk, const char *name)
{
	/*
	 * For each link being followed, the rest of the path that comes after it. None of these is
	 * empty.
	 */
	const char *resume[MAX_LINKS_FOLLOWED];
	size_t depth = 0;

	if (unlikely(!*name))
		return -ENOENT;
	for (;;) {
		if (*name == '/') {
			TRY(jump_to_root(walk));
			name = skip_slashes(name);
		}
		if (!*name && depth == 0) {
			walk->last = (struct component){.kind = COMPONENT_NONE};
			return 0;
		}
		if (!*name)
			name = resume[--depth];
		TRY(check_searchable(walk));
		name = read_component(name, &walk->last);
		if (!*name && depth == 0)
			return 0;

		const char *link;
		TRY(step(walk, depth == 0 ? walk->open_flags : NOT_OPENING, true, &link));
		if (link && *name)
			resume[depth++] = name;
		if (link)
			name = link;
	}
}

int walk_to_end(struct walk *walk, const char *name)
{
	if (!*name && (walk->flags & LOOKUP_EMPTY))
		name = NULL;
	while (name) {
		TRY(walk_to_parent(walk, name));
		if (walk->last.slash_follows)
			walk->flags |= LOOKUP_FOLLOW | LOOKUP_DIRECTORY;
		TRY(step(walk, walk->open_flags, walk->flags & LOOKUP_FOLLOW, &name));
	}
	if ((walk->flags & LOOKUP_DIRECTORY) && !S_ISDIR(path_inode(&walk->at)->mode))
		return -ENOTDIR;
	return 0;
}

int path_lookup(struct caller *caller, const struct path *start, const char *name, unsigned flags,
		struct path *found)
{
	AUTO(walk) struct walk walk;

	walk_begin(&walk, caller, start, flags);
	TRY(walk_to_end(&walk, name));
	*found = walk.at;
	walk.at = (struct path){0};
	return 0;
}
