/*
 * Lower files that the guest has moved or linked, and not written. They are read from their old
 * places, so they need something of their own before the host can be done with those.
 */
#include <sys/statfs.h>

#include "vfs/goferfs/goferfs.h"
#include "vfs/overlay/comparison.h"
#include "vfs/tmpfs/tmpfs.h"

static bool give_own_name(struct visit *visit)
{
	struct overlay_inode *directory = visit->parent->inode, *inode = visit->inode;
	struct overlay_entry *entry =
		entry_of(visit) ?: overlay_new_entry(directory, name_of(visit), inode);

	if (!entry)
		return false;
	origin_note_vacated(directory, name_of(visit), inode);
	if (!visit->origin && inode->origin) {
		inode->origin->number = visit->former_number;
		inode->origin->has_gone = true;
	}
	entry->accepted = false;
	overlay_keep(inode);
	inode->has_own_name = true;
	return true;
}

bool comparison_name_carried_files(struct comparison *comparison)
{
	bool has_named_all = true;

	LIST_EACH(visit, &comparison->visits, struct visit, link) {
		if (visit->placement == CARRIED)
			has_named_all &= give_own_name(visit);
	}
	return has_named_all;
}

void comparison_detach_moved_directories(struct comparison *comparison)
{
	LIST_EACH(visit, &comparison->visits, struct visit, link) {
		struct overlay_inode *inode = visit->inode;

		if (visit->placement == IN_PLACE || !is_directory(visit) || !inode->lower)
			continue;
		inode->has_own_name = inode->lower_gone = true;
		overlay_settle_relay(inode);
	}
}

/* For a snapshot, which can hold no file of the host's open. */

struct quiet_visitor {
	struct difference_visitor base;
	int failure;
};

static uint32_t pass_former(struct difference_visitor *visitor, const char *path,
			    const struct file_version *seen, struct file *bytes)
{
	return 1;
}

static uint32_t pass_present(struct difference_visitor *visitor, const struct present_file *file)
{
	return 1;
}

static void note_failure(struct difference_visitor *visitor, const char *path, int code)
{
	CONTAINER_OF(visitor, struct quiet_visitor, base)->failure = code;
}

/* With bytes of its own, a masked file could not be applied as a move of the real one. */
static bool needs_data(const struct visit *visit)
{
	const struct overlay_inode *inode = visit->inode;

	return visit->placement != IN_PLACE && inode && S_ISREG(inode->base.mode) &&
	       !inode->has_content && !goferfs_is_masked(inode->lower);
}

/* So that a refusal leaves the guest all the room that it had. */
static bool has_room(const struct comparison *comparison)
{
	struct statfs space;
	uint64_t bytes = 0;

	LIST_EACH(visit, &comparison->visits, struct visit, link) {
		if (needs_data(visit))
			bytes += (uint64_t)visit->inode->base.blocks * S_BLKSIZE;
	}
	tmpfs_budget_report(comparison->overlay->budget, &space);
	return bytes / PAGE_BYTES <= space.f_bavail;
}

static int take_over(struct comparison *comparison, int failure)
{
	if (failure == -ENOMEM)
		return failure;
	if (!has_room(comparison))
		return -ENOSPC;
	if (!comparison_name_carried_files(comparison))
		return -ENOMEM;
	/* A directory that could not be listed still needs its lower side. */
	if (!failure)
		comparison_detach_moved_directories(comparison);
	LIST_EACH(visit, &comparison->visits, struct visit, link) {
		int result = needs_data(visit) ? overlay_copy_up(visit->inode) : 0;

		/* The guest cannot read such a file either. */
		if (result != -EACCES && result != -ENOENT)
			TRY(result);
	}
	return 0;
}

static bool has_moved_files(const struct overlay *overlay)
{
	LIST_EACH(inode, &overlay->kept, struct overlay_inode, kept_link) {
		if (inode->has_own_name && !inode->has_content && !overlay_is_detached(inode))
			return true;
	}
	return false;
}

int overlay_take_over_moved_files(struct filesystem *fs)
{
	struct quiet_visitor visitor = {{PATH_MAX - 1, pass_former, pass_present, note_failure}};

	if (!has_moved_files(overlay_of(fs)))
		return 0;

	struct comparison *comparison = overlay_compare(fs, &visitor.base);
	if (!comparison)
		return -ENOMEM;

	int result = take_over(comparison, visitor.failure);
	comparison_destroy(comparison);
	return result;
}
