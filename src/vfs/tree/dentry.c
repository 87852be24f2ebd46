/*
 * A walk takes and drops a reference at every step, so that must cost next to nothing. The list of
 * idle dentries is therefore lazy: one that comes back into use stays on it, and eviction sorts
 * that out, giving a second chance to each that was used since it last looked.
 */
#include "vfs/tree/dentry.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/heap.h"
#include "base/saving/layout.h"
#include "vfs/internal.h"
#include "vfs/recall.h"
#include "vfs/vfs.h"

static uint64_t hash_of(const struct dentry *parent, struct name name)
{
	return hash_bytes_in((uintptr_t)parent, name.text, name.length);
}

static void cache(struct dentry *dentry, uint64_t hash)
{
	hash_insert(&dentry->fs->vfs->dentries, &dentry->node, hash);
	dentry->cached = true;
}

static void uncache(struct dentry *dentry)
{
	if (dentry->cached)
		hash_remove(&dentry->fs->vfs->dentries, &dentry->node);
	dentry->cached = false;
}

static void leave_idle_list(struct dentry *dentry)
{
	if (!list_linked(&dentry->idle_link))
		return;
	list_remove(&dentry->idle_link);
	dentry->fs->vfs->idle_count--;
}

static void free_name(struct dentry *dentry)
{
	if (dentry->name != dentry->first_name)
		heap_free(dentry->name);
}

/* Returns the parent, whose reference passes to the caller. */
static struct dentry *destroy(struct dentry *dentry)
{
	struct dentry *parent = dentry->parent;

	uncache(dentry);
	leave_idle_list(dentry);
	list_remove(&dentry->sibling_link);
	if (dentry->state && dentry->fs->ops->release_dentry)
		dentry->fs->ops->release_dentry(dentry);
	if (dentry->inode)
		inode_put(dentry->inode);
	free_name(dentry);
	heap_free(dentry);
	return parent;
}

void dentry_put(struct dentry *dentry)
{
	for (; dentry; dentry = destroy(dentry)) {
		ASSERT(dentry->references > 0);
		if (--dentry->references > 0)
			return;
		if (!dentry->cached || dentry->fs->ops->forgets_unused)
			continue;
		dentry->recently_used = list_linked(&dentry->idle_link);
		if (!dentry->recently_used) {
			list_append(&dentry->fs->vfs->idle_dentries, &dentry->idle_link);
			dentry->fs->vfs->idle_count++;
		}
		return;
	}
}

size_t dentries_evict(struct vfs *vfs, size_t count)
{
	size_t evicted = 0;

	while (evicted < count && !list_empty(&vfs->idle_dentries)) {
		struct dentry *oldest =
			CONTAINER_OF(vfs->idle_dentries.next, struct dentry, idle_link);

		if (oldest->references > 0) {
			leave_idle_list(oldest);
		} else if (oldest->recently_used) {
			oldest->recently_used = false;
			list_remove(&oldest->idle_link);
			list_append(&vfs->idle_dentries, &oldest->idle_link);
		} else {
			dentry_put(destroy(oldest));
			evicted++;
		}
	}
	return evicted;
}

struct dentry *dentry_create_detached(struct filesystem *fs, struct dentry *parent,
				      struct name name)
{
	struct dentry *dentry = heap_alloc(sizeof(*dentry) + name.length + 1);

	if (!dentry)
		return NULL;
	dentry->references = 1;
	dentry->fs = fs;
	dentry->name = memcpy(dentry->first_name, name.text, name.length);
	dentry->name_length = name.length;
	list_init(&dentry->children);
	if (parent) {
		dentry->parent = dentry_get(parent);
		list_append(&parent->children, &dentry->sibling_link);
	}
	return dentry;
}

void dentry_set_inode(struct dentry *dentry, struct inode *inode)
{
	ASSERT(!dentry->inode);
	dentry->inode = inode;
}

static struct dentry *find(const struct dentry *parent, struct name name, uint64_t hash)
{
	HASH_EACH_MATCH(dentry, &parent->fs->vfs->dentries, hash, struct dentry, node) {
		if (dentry->parent == parent && dentry->name_length == name.length &&
		    memcmp(dentry->name, name.text, name.length) == 0)
			return dentry;
	}
	return NULL;
}

struct dentry *dentry_find_cached(const struct dentry *parent, struct name name)
{
	return find(parent, name, hash_of(parent, name));
}

struct dentry *dentry_add(struct dentry *parent, struct name name)
{
	uint64_t hash = hash_of(parent, name);

	if (find(parent, name, hash))
		return NULL;
	struct dentry *child = dentry_create_detached(parent->fs, parent, name);
	if (child)
		cache(child, hash);
	return child;
}

static bool still_holds(struct dentry *child, const struct lookup_hint *hint)
{
	const struct inode_ops *ops = child->parent->inode->ops;

	if (!child->inode && child->fs->ops->forgets_misses)
		return !dentry_invalidate(child);
	if (!ops->revalidate)
		return true;
	/* The filesystem may itself have invalidated the dentry while it was being asked. */
	if (ops->revalidate(child, hint))
		return child->cached;
	return !dentry_invalidate(child);
}

static int ask_filesystem(struct dentry *parent, struct name name, uint64_t hash,
			  const struct lookup_hint *hint, struct dentry **found)
{
	if (name.length > NAME_MAX)
		return -ENAMETOOLONG;
	if (parent->unlinked || !parent->inode->ops->lookup)
		return -ENOENT;
	AUTO(dentry) struct dentry *child = dentry_create_detached(parent->fs, parent, name);
	if (!child)
		return -ENOMEM;
	TRY(parent->inode->ops->lookup(child, hint));

	/* The filesystem may have cached this very name, along with others that it learnt of. */
	struct dentry *twin = find(parent, name, hash);
	if (twin) {
		*found = dentry_get(twin);
		return 0;
	}
	cache(child, hash);
	*found = TAKE(child);
	return 0;
}

static int find_or_ask(struct dentry *parent, struct name name, const struct lookup_hint *hint,
		       struct dentry **found)
{
	uint64_t hash = hash_of(parent, name);
	struct dentry *child = find(parent, name, hash);

	if (likely(child)) {
		dentry_get(child);
		if (likely(still_holds(child, hint))) {
			*found = child;
			return 0;
		}
		dentry_put(child);
	}
	return ask_filesystem(parent, name, hash, hint, found);
}

int dentry_lookup(struct dentry *parent, struct name name, const struct lookup_hint *hint,
		  struct dentry **found)
{
	TRY(find_or_ask(parent, name, hint, found));
	/* A filesystem keeps a name that it cannot check for now, so it may be out of date. */
	if (unlikely(hint->deferral && hint->deferral->must_wait)) {
		dentry_put(TAKE(*found));
		return -GOFER_EDEFERRED;
	}
	return 0;
}

static struct dentry *first_leaf(struct dentry *dentry)
{
	while (!list_empty(&dentry->children))
		dentry = CONTAINER_OF(dentry->children.next, struct dentry, sibling_link);
	return dentry;
}

/* Children come before their parent. */
static struct dentry *next_upwards(const struct dentry *dentry)
{
	if (dentry->sibling_link.next == &dentry->parent->children)
		return dentry->parent;
	return first_leaf(CONTAINER_OF(dentry->sibling_link.next, struct dentry, sibling_link));
}

static void prune_beneath(struct dentry *held)
{
	for (struct dentry *dentry = first_leaf(held), *next; dentry != held; dentry = next) {
		next = next_upwards(dentry);
		/* If this leaves the parent unused, the loop reaches it later. */
		if (dentry->references == 0)
			destroy(dentry)->references--;
	}
}

void dentry_prune(struct dentry *dentry)
{
	prune_beneath(dentry_get(dentry));
	dentry_put(dentry);
}

static bool has_mounts(struct dentry *top)
{
	for (struct dentry *dentry = first_leaf(top); dentry != top;
	     dentry = next_upwards(dentry)) {
		if (dentry->mount_count > 0)
			return true;
	}
	return top->mount_count > 0;
}

bool dentry_invalidate(struct dentry *dentry)
{
	if (!dentry->parent || has_mounts(dentry))
		return false;
	recall_name(dentry);
	uncache(dentry);
	dentry_prune(dentry);
	return true;
}

bool dentry_is_within(const struct dentry *dentry, const struct dentry *ancestor)
{
	while (dentry && dentry != ancestor)
		dentry = dentry->parent;
	return dentry != NULL;
}

static void mark_unlinked(struct dentry *dentry)
{
	dentry->unlinked = true;
	uncache(dentry);
	dentry_prune(dentry);
}

int dentry_make(struct dentry *child, const struct new_inode *spec)
{
	const struct inode_ops *ops = child->parent->inode->ops;

	if (!ops->create)
		return S_ISREG(spec->mode) ? -EACCES : -EPERM;
	recall_name(child);
	return ops->create(child, spec);
}

int dentry_make_unlinked(struct dentry *directory, const struct new_inode *spec,
			 struct dentry **made)
{
	char name[sizeof("#18446744073709551615")];

	if (!directory->inode->ops->create_unlinked)
		return -EOPNOTSUPP;
	/* It is named after its inode number, once that is known; this reserves the room. */
	memset(name, '#', sizeof(name));
	AUTO(dentry)
	struct dentry *child =
		dentry_create_detached(directory->fs, directory, (struct name){name, sizeof(name)});
	if (!child)
		return -ENOMEM;
	child->unlinked = true;
	TRY(directory->inode->ops->create_unlinked(child, spec));
	child->name_length = snprintf(child->name, sizeof(name), "#%lu", child->inode->number);
	*made = TAKE(child);
	return 0;
}

int dentry_link(struct dentry *child, struct dentry *existing)
{
	const struct inode_ops *ops = child->parent->inode->ops;

	recall_name(child);
	recall_inode(existing->inode);
	return ops->link ? ops->link(child, existing) : -EPERM;
}

int dentry_remove(struct dentry *child)
{
	const struct inode_ops *ops = child->parent->inode->ops;

	recall_name(child);
	TRY(ops->remove ? ops->remove(child) : -EPERM);
	mark_unlinked(child);
	return 0;
}

/* Takes over `name`, and the reference to `parent`. */
static void relocate(struct dentry *dentry, struct dentry *parent, char *name)
{
	struct dentry *old_parent = dentry->parent;

	free_name(dentry);
	dentry->name = name;
	dentry->name_length = strlen(name);
	dentry->parent = parent;
	list_remove(&dentry->sibling_link);
	list_append(&parent->children, &dentry->sibling_link);
	cache(dentry, hash_of(parent, dentry_name(dentry)));
	dentry_put(old_parent);
}

int dentry_rename(struct dentry *from, struct dentry *to, unsigned flags)
{
	const struct inode_ops *ops = from->parent->inode->ops;
	bool exchange = flags & RENAME_EXCHANGE;
	AUTO(dentry) struct dentry *old_parent = dentry_get(from->parent);
	AUTO(heap) char *new_name = heap_strdup(to->name);
	AUTO(heap) char *old_name = exchange ? heap_strdup(from->name) : NULL;

	if (!new_name || (exchange && !old_name))
		return -ENOMEM;
	recall_name(from);
	recall_name(to);
	TRY(ops->rename ? ops->rename(from, to, flags) : -EPERM);
	uncache(from);
	uncache(to);
	relocate(from, dentry_get(to->parent), TAKE(new_name));
	if (exchange)
		relocate(to, TAKE(old_parent), TAKE(old_name));
	else
		mark_unlinked(to);
	return 0;
}

static bool changes_who_may_search(const struct inode *inode, const struct attribute_change *change)
{
	if (!S_ISDIR(inode->mode) || inode->fs->changes != CHANGED_BY_GUESTS)
		return false;
	return ((change->which & SET_MODE) &&
		(inode->mode & ~change->mode & (S_IXUSR | S_IXGRP | S_IXOTH))) ||
	       ((change->which & SET_UID) && change->uid != inode->uid) ||
	       ((change->which & SET_GID) && change->gid != inode->gid);
}

int dentry_set_attributes(struct dentry *dentry, const struct attribute_change *change)
{
	const struct inode_ops *ops = dentry->inode->ops;

	recall_inode(dentry->inode);
	if (changes_who_may_search(dentry->inode, change))
		recall_all_names(dentry->fs->vfs);
	return ops->set_attributes ? ops->set_attributes(dentry, change) : -EPERM;
}

int dentry_refresh(struct dentry *dentry, struct caller *caller)
{
	const struct inode_ops *ops = dentry->inode->ops;

	return ops->refresh ? ops->refresh(dentry, caller) : 0;
}

int dentry_read_link(struct dentry *dentry, struct caller *caller, struct text *target)
{
	const struct inode *inode = dentry->inode;

	if (inode->link_target)
		text_puts(target, inode->link_target);
	else if (inode->ops->read_link)
		TRY(inode->ops->read_link(dentry, caller, target));
	else
		return -EINVAL;
	return target->failed ? -ENOMEM : 0;
}

/* Snapshots. */

uint64_t dentry_hash(const void *item)
{
	const struct dentry *dentry = item;

	return hash_of(dentry->parent, dentry_name(dentry));
}

static int measure_name(const struct saving_event *event)
{
	struct dentry *dentry = event->object;

	dentry->name_length = strlen(dentry->name);
	return 0;
}

/* Only those in use are saved. The rest are found again when they are asked for. */
LAYOUT(dentry, struct dentry, POINTER(parent, dentry), POINTER(inode, inode),
       STRING(name, .required = true), POINTER(fs, filesystem, .required = true),
       RECOUNTED(references), LIST(children, dentry, sibling_link, .weak = true),
       PLAIN(mount_count, cached, unlinked), LINKS(node, sibling_link),
       REBUILT(name_length, state, recently_used, idle_link, first_name),
       HOOK(CHECKING, measure_name));
