#include "boot/enforce/file_limits.h"

#include "base/quantity.h"
#include "boot/commands/notes.h"
#include "vfs/inodes/growth.h"
#include "vfs/tmpfs/spill.h"
#include "vfs/vfs.h"

#define MEMORY_PER_INODE (4 * KIB)
#define SPILL_SHARE_OF_DESCRIPTORS 4

static struct {
	const struct limits *limits;
	uint64_t host_memory, spill_room;
	struct growth_limit growth;
} files;

void file_limits_begin(const struct sentry_settings *settings, uint64_t host_memory)
{
	files.limits = &settings->limits;
	files.host_memory = host_memory;
	files.spill_room = settings->spill_room;
}

static void disk_is_full(const struct tmpfs_budget *budget)
{
	const char *remedy = "--disk";

	if (budget->max_bytes < files.limits->disk)
		remedy = "--memory, since they are kept in memory";
	else if (!files.limits->disk)
		remedy = "--disk or --memory";
	if (notes_report_limit(LIMIT_DISK))
		log_message("the sandbox's files have reached their limit of %s, or %llu files; "
			    "raise it with %s",
			    format_size(budget->max_bytes).text,
			    (unsigned long long)budget->max_bytes / MEMORY_PER_INODE, remedy);
}

static void spill_is_full(const struct tmpfs_budget *budget)
{
	if (!notes_report_limit(LIMIT_DISK))
		return;
	if (budget->inodes >= budget->max_inodes)
		log_message(
			"the sandbox has reached its limit of %llu files; raise it with --memory",
			(unsigned long long)budget->max_inodes);
	else
		log_message("the sandbox's files have reached their limit of %s%s; raise it with "
			    "--disk",
			    format_size(budget->max_bytes).text,
			    files.limits->disk ? "" : ", half of what was free on the disk");
}

int file_limits_allow_spilling(struct vfs *vfs, int channel, size_t descriptor_limit)
{
	const struct limits *limits = files.limits;
	struct spill *spill =
		spill_create(channel, limits_spill_allowance(limits, files.host_memory),
			     descriptor_limit / SPILL_SHARE_OF_DESCRIPTORS);

	if (!spill)
		return -ENOMEM;
	/* Its limits are set once the tree is built. A restored sandbox has it already. */
	if (!vfs->spilling_budget)
		vfs->spilling_budget = tmpfs_budget_create(NULL, TMPFS_UNLIMITED, TMPFS_UNLIMITED);
	if (!vfs->spilling_budget) {
		spill_destroy(spill);
		return -ENOMEM;
	}
	vfs->spilling_budget->spill = spill;
	return 0;
}

/* Only their data spills. Their names and attributes take memory, like those of other files. */
static void limit_spilling_files(struct tmpfs_budget *budget, uint64_t max_inodes,
				 struct tmpfs_budget *disk)
{
	/* A restored sandbox may have come to a place where it cannot spill. */
	uint64_t room = budget->spill ? files.spill_room
				      : limits_file_memory(files.limits, files.host_memory);

	budget->max_bytes = files.limits->disk ?: room;
	budget->max_inodes = max_inodes + budget->inodes;
	budget->exhausted = spill_is_full;
	if (!disk)
		return;
	tmpfs_budget_force(disk, budget->bytes, budget->inodes);
	ref_get(&disk->ref);
	budget->parent = disk;
}

int file_limits_apply(struct vfs *vfs)
{
	struct tmpfs_budget *memory = vfs->memory_budget;

	memory->max_bytes = limits_file_memory(files.limits, files.host_memory);
	memory->max_inodes = memory->max_bytes / MEMORY_PER_INODE + memory->inodes;
	memory->exhausted = disk_is_full;
	if (files.limits->disk) {
		struct tmpfs_budget *disk =
			tmpfs_budget_create(NULL, files.limits->disk, TMPFS_UNLIMITED);

		if (!disk)
			return -ENOMEM;
		tmpfs_budget_force(disk, memory->bytes + files.growth.charged, memory->inodes);
		disk->exhausted = disk_is_full;
		memory->parent = files.growth.budget = disk;
	}
	if (vfs->spilling_budget)
		limit_spilling_files(vfs->spilling_budget, memory->max_bytes / MEMORY_PER_INODE,
				     memory->parent);
	return 0;
}

void file_limits_add_tree(const struct guest_tree *tree)
{
	for (size_t i = 0; files.growth.budget && i < tree->filesystem_count; i++) {
		if (tree->spec->view[i].kind == VIEW_READ_WRITE)
			tree->filesystems[i]->growth = &files.growth;
	}
}

void file_limits_set_host_growth(uint64_t bytes)
{
	files.growth.charged = bytes;
}

uint64_t file_limits_host_growth(void)
{
	return files.growth.charged;
}
