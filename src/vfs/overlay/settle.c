/*
 * After the host has applied changes, they are the lower filesystem's, and the overlay lets go of
 * its own. The guest sees the same names and bytes before and after, and what it has open keeps its
 * inode. From then on those files follow the host, and their next change has a new origin.
 *
 * The host may have applied only a part, so each name is settled by itself.
 */
#include "base/heap.h"
#include "vfs/goferfs/goferfs.h"
#include "vfs/overlay/comparison.h"

struct settler {
	struct comparison *comparison;
	const bool *is_settled; /* by the visitor's numbers; false for 0 */
};

/* Taking the host's file for the lower side. */

static void rebind(struct overlay_inode *inode, struct dentry *lower)
{
	if (!inode->lower)
		tmpfs_budget_refund(overlay_of(inode->base.fs)->budget, 0, 1);
	else if (inode->has_own_name && !inode->has_content)
		goferfs_hold(inode->lower, false);
	inode->has_own_name = false;
	/* Twice, since the relay of a file leaves it only when there is no lower side. */
	inode->lower_gone = true;
	overlay_settle_relay(inode);
	inode->lower_gone = false;
	overlay_set_lower(inode, lower);
	overlay_settle_relay(inode);
}

static void forget_change(struct overlay_inode *inode)
{
	if (inode->origin && inode->origin->inode == inode)
		origin_forget(inode->origin);
	inode->origin = NULL;
	inode->changed = false;
}

/* A store through a mapping tells us nothing. */
static bool may_be_written_unseen(const struct overlay_inode *inode)
{
	return inode->has_content && inode->content.host_file && inode->base.writers > 0;
}

static void adopt(struct overlay_inode *inode, struct dentry *lower)
{
	struct inode *own = &inode->base;
	const struct inode *hosts = lower->inode;

	forget_change(inode);
	rebind(inode, lower);
	xattr_store_clear(&inode->xattrs);
	inode->has_xattrs = !hosts->ops->get_xattr;
	inode->keeps_owner = own->uid != hosts->uid || own->gid != hosts->gid ||
			     (own->mode & ~ACCESSPERMS) != (hosts->mode & ~ACCESSPERMS);
	if (S_ISDIR(own->mode)) {
		inode->first_shown = (typeof(inode->first_shown)){0};
		overlay_keep(inode);
	} else {
		own->links = hosts->links;
		inode->last_read = file_version_of(hosts);
	}
	inode->content_is_applied = inode->has_content;
	if (may_be_written_unseen(inode))
		overlay_mark_changed(inode);
	overlay_drop_applied_content(inode);
	overlay_take_attributes(inode);
}

/* The host has made a copy, for a new link to a file that the guest has not written. */
static bool stays_elsewhere(const struct visit *visit)
{
	const struct overlay_inode *inode = visit->inode;

	return visit->placement != IN_PLACE && !S_ISDIR(inode->base.mode) && !inode->has_content &&
	       inode->origin && !inode->origin->has_gone && inode->origin->inode == inode;
}

/* Makes the name the lower directory's, by a pin or by having no entry. */
static void settle_name(struct visit *visit)
{
	struct overlay_inode *inode = visit->inode;
	struct overlay_entry *entry = entry_of(visit);

	if (visit->placement == IN_PLACE && visit->origin && visit->origin != inode->origin)
		origin_forget(visit->origin);
	/* A walk may be holding a symlink's target, so that inode is replaced and not altered. */
	if (S_ISLNK(inode->base.mode)) {
		forget_change(inode);
		overlay_let_go(inode);
	} else if (inode->settling != SETTLING_DONE && !stays_elsewhere(visit)) {
		adopt(inode, visit->lower);
		inode->settling = SETTLING_DONE;
	}

	bool is_same_file =
		!S_ISLNK(inode->base.mode) && inode->lower->inode == visit->lower->inode;
	/* The name now leads to a copy, which the guest has never read. */
	if (!is_same_file)
		inode->last_read = (struct file_version){0};
	if (entry && is_same_file)
		entry->accepted = entry->covers_lower = true;
	else if (entry)
		overlay_free_entry(visit->parent->inode, entry);
}

/* A file is settled under all its names, or under none. */
static void find_lower_files(const struct settler *settler)
{
	LIST_EACH(visit, &settler->comparison->visits, struct visit, link) {
		const struct visit *parent = visit->parent;

		if (!parent)
			visit->lower = dentry_get(settler->comparison->overlay->lower->root);
		else if (parent->is_at_home)
			lower_find(parent->lower, name_of(visit), &visit->lower);

		bool agrees = settler->is_settled[visit->present_number] && visit->lower &&
			      dentry_refresh(visit->lower, NULL) == 0 &&
			      !((visit->lower->inode->mode ^ visit->inode->base.mode) & S_IFMT);
		/* See overlay_settle_only_file(). */
		if (agrees && !parent && visit->inode->has_content)
			agrees = false;
		visit->is_settled = agrees;
		visit->is_at_home = agrees || visit->placement == IN_PLACE;
		if (visit->present_number && !agrees)
			visit->inode->settling = SETTLING_BLOCKED;
	}
}

static bool is_done_with(const struct settler *settler, const struct origin *origin)
{
	return origin && origin->has_gone && settler->is_settled[origin->number];
}

/* Such an origin may next serve another file, so none that has moved away must lead to it. */
static void forget_former_files(const struct settler *settler)
{
	struct origins *origins = &settler->comparison->overlay->origins;

	LIST_EACH(visit, &settler->comparison->visits, struct visit, link) {
		if (visit->placement != IN_PLACE && is_done_with(settler, visit->inode->origin))
			visit->inode->origin = origin_nowhere(origins);
	}
	/* These have lost one of their hard links, and are still at the others. */
	LIST_EACH_SAFE(inode, &settler->comparison->overlay->kept, struct overlay_inode,
		       kept_link) {
		if (!is_done_with(settler, inode->origin))
			continue;
		inode->origin = NULL;
		if (!inode->changed && !inode->has_content && !inode->keeps_owner)
			overlay_let_go(inode);
	}
	LIST_EACH(origin, &origins->all, struct origin, link) {
		if (is_done_with(settler, origin))
			origin_forget(origin);
	}
}

/* What is left. */

/* The whiteouts of a directory become those of the removals that the host has not made. */
static void renew_whiteouts(struct overlay_inode *directory)
{
	TREE_EACH(entry, &directory->entry_order, struct overlay_entry, order) {
		if (!entry->inode)
			overlay_free_entry(directory, entry);
	}
	directory->first_shown = (typeof(directory->first_shown)){0};
	if (!directory->origin)
		return;
	LIST_EACH(origin, &directory->origin->children, struct origin, sibling_link) {
		struct name name = {origin->name, origin->name_length};
		struct overlay_entry *entry = overlay_find_entry(directory, name);

		if (!origin->vacated || (entry && entry->accepted))
			continue;
		entry = entry ?: overlay_new_entry(directory, name, NULL);
		if (entry) {
			entry->covers_lower = true;
			entry->accepted = false;
		}
	}
}

/* While a directory is being listed, its pins stay, so that no name is missed. */
static void let_go_if_idle(struct visit *visit)
{
	struct overlay_inode *inode = visit->inode;
	struct overlay_entry *entry = entry_of(visit);

	if (inode->changed || inode->has_content || inode->entries.count > 0 ||
	    inode->settling == SETTLING_BLOCKED || (entry && !entry->accepted) ||
	    (inode->origin && inode->origin->has_gone))
		return;
	if (entry && visit->parent->inode->base.open_files == 0)
		overlay_free_entry(visit->parent->inode, entry);
	if (visit->placement == IN_PLACE && visit->origin)
		origin_forget(visit->origin);
	forget_change(inode);
	if (!inode->keeps_owner)
		overlay_let_go(inode);
}

void comparison_settle(struct comparison *comparison, const bool *is_settled)
{
	struct settler settler = {comparison, is_settled};
	struct overlay *overlay = comparison->overlay;
	struct list *visits = &comparison->visits;

	if (!overlay->follows)
		return;
	/* The host has taken the lower sides of moved directories apart. */
	comparison_name_carried_files(comparison);
	comparison_detach_moved_directories(comparison);
	find_lower_files(&settler);
	forget_former_files(&settler);
	LIST_EACH(visit, visits, struct visit, link) {
		if (visit->is_settled && visit->inode->settling != SETTLING_BLOCKED)
			settle_name(visit);
	}
	for (struct list *link = visits->prev; link != visits; link = link->prev) {
		struct visit *visit = CONTAINER_OF(link, struct visit, link);

		if (!visit->inode || !visit->is_at_home)
			continue;
		if (is_directory(visit))
			renew_whiteouts(visit->inode);
		let_go_if_idle(visit);
	}
	origins_prune(overlay);
}

void overlay_settle_only_file(struct filesystem *fs, const struct file_version *hosts)
{
	struct overlay_inode *inode = overlay_inode_of(fs->root->inode);

	if (!inode->has_content || !inode->origin)
		return;
	inode->origin->seen = *hosts;
	inode->changed = may_be_written_unseen(inode);
}
