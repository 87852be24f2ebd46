/* /proc/PID/smaps and its like: the host's figures, laid over our table of mappings. */
#include <linux/mempolicy.h>
#include <sys/mman.h>

#include "procfs/task_files.h"
#include "sentry/mm/mm.h"

/* The host's mappings, in order, from the first that may still matter. */
struct regions {
	const struct region_figures *next, *end;
};

void proc_measure_regions(const struct proc_view *view, struct proc_measurements *measured)
{
	if (view->task->mm)
		measure_regions(view->task->mm, &measured->regions);
}

static struct regions regions_of(const struct proc_view *view)
{
	const struct text *text = &view->measured->regions;
	const struct region_figures *first = (const void *)text_string(text);

	return (struct regions){first, first + text->length / sizeof(*first)};
}

/* Where the host has merged neighbours that we keep apart, each gets a share by its size. */
static struct region_figures figures_for(struct regions *regions, const struct vma *vma)
{
	struct region_figures total = {0};

	while (regions->next < regions->end && regions->next->end <= vma->start)
		regions->next++;
	for (const struct region_figures *region = regions->next;
	     region < regions->end && region->start < vma->end; region++) {
		uint64_t common = MIN(region->end, vma->end) - MAX(region->start, vma->start);

		for (size_t i = 0; i < REGION_SIZES; i++)
			total.sizes[i] += (uint64_t)((__int128)region->sizes[i] * common /
						     (region->end - region->start));
	}
	return total;
}

static uint64_t locked_bytes(const struct vma *vma)
{
	return vma->flags & VMA_LOCKED ? vma->end - vma->start : 0;
}

static void append_size(struct text *text, const char *name, uint64_t bytes)
{
	text_printf(text, "%-16s%8llu kB\n", name, bytes / KIB);
}

static void append_sizes(struct text *text, const struct region_figures *figures,
			 enum region_size first, enum region_size end)
{
	for (size_t i = first; i < end; i++)
		append_size(text, region_size_labels[i], figures->sizes[i]);
}

static void append_flags(struct text *text, const struct vma *vma)
{
	const struct {
		const char *name;
		bool set;
	} flags[] = {
		{"rd", vma->prot & PROT_READ},	       {"wr", vma->prot & PROT_WRITE},
		{"ex", vma->prot & PROT_EXEC},	       {"sh", vma->flags & VMA_WRITES_THROUGH},
		{"mr", vma->max_prot & PROT_READ},     {"mw", vma->max_prot & PROT_WRITE},
		{"me", vma->max_prot & PROT_EXEC},     {"ms", vma->flags & VMA_SHARED},
		{"gd", vma->flags & VMA_GROWS_DOWN},   {"lo", vma->flags & VMA_LOCKED},
		{"dc", vma->flags & VMA_DONT_FORK},    {"nr", vma->flags & VMA_NO_RESERVE},
		{"wf", vma->flags & VMA_WIPE_ON_FORK}, {"dd", vma->flags & VMA_DONT_DUMP},
		{"nh", vma->flags & VMA_SMALL_PAGES},
	};

	text_puts(text, "VmFlags: ");
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		if (flags[i].set)
			text_printf(text, "%s ", flags[i].name);
	}
	text_puts(text, "\n");
}

int proc_show_smaps(const struct proc_view *view, struct text *text)
{
	struct regions regions = regions_of(view);

	EACH_MAPPING(vma, view->task->mm) {
		struct region_figures figures = figures_for(&regions, vma);

		proc_append_mapping(text, vma, view->reader);
		append_size(text, "Size:", vma->end - vma->start);
		append_size(text, "KernelPageSize:", PAGE_BYTES);
		append_size(text, "MMUPageSize:", PAGE_BYTES);
		append_sizes(text, &figures, REGION_RSS, REGION_SIZES);
		append_size(text, "Locked:", locked_bytes(vma));
		append_flags(text, vma);
	}
	return view->measured->regions.failed ? -ENOMEM : 0;
}

int proc_show_smaps_rollup(const struct proc_view *view, struct text *text)
{
	struct regions regions = regions_of(view);
	struct vma whole = {.label = "[rollup]"};
	struct region_figures total = {0};
	uint64_t locked = 0, anonymous = 0, shared = 0;

	if (!view->task->mm)
		return -ESRCH;
	EACH_MAPPING(vma, view->task->mm) {
		struct region_figures figures = figures_for(&regions, vma);
		uint64_t share = figures.sizes[REGION_PSS];

		whole.start = whole.start ?: vma->start;
		whole.end = vma->end;
		for (size_t i = 0; i < REGION_SIZES; i++)
			total.sizes[i] += figures.sizes[i];
		locked += locked_bytes(vma);
		anonymous += MIN(share, figures.sizes[REGION_ANONYMOUS]);
		shared += vma->memory ? share : 0;
	}
	proc_append_mapping(text, &whole, view->reader);
	append_sizes(text, &total, REGION_RSS, REGION_SHARED_CLEAN);
	append_size(text, "Pss_Anon:", anonymous);
	append_size(text, "Pss_File:",
		    total.sizes[REGION_PSS] - MIN(anonymous + shared, total.sizes[REGION_PSS]));
	append_size(text, "Pss_Shmem:", shared);
	append_sizes(text, &total, REGION_SHARED_CLEAN, REGION_SIZES);
	append_size(text, "Locked:", locked);
	return view->measured->regions.failed ? -ENOMEM : 0;
}

static void append_pages(struct text *text, const char *name, uint64_t bytes)
{
	if (bytes >= PAGE_BYTES)
		text_printf(text, " %s=%llu", name, bytes / PAGE_BYTES);
}

int proc_show_numa_maps(const struct proc_view *view, struct text *text)
{
	static const char *const policies[] = {
		[MPOL_DEFAULT] = "default", [MPOL_PREFERRED] = "prefer:0",
		[MPOL_BIND] = "bind:0",	    [MPOL_INTERLEAVE] = "interleave:0",
		[MPOL_LOCAL] = "local",	    [MPOL_PREFERRED_MANY] = "prefer (many):0",
	};
	struct regions regions = regions_of(view);

	EACH_MAPPING(vma, view->task->mm) {
		struct region_figures figures = figures_for(&regions, vma);
		int policy = vma->memory_policy ?: view->task->identity.memory_policy;

		text_printf(text, "%08lx %s", vma->start, policies[policy & ~MPOL_MODE_FLAGS]);
		if (vma->file) {
			text_puts(text, " file=");
			proc_append_file_name(text, vma->file, view->reader);
		}
		append_pages(text, "anon", figures.sizes[REGION_ANONYMOUS]);
		append_pages(text, "dirty",
			     figures.sizes[REGION_SHARED_DIRTY] +
				     figures.sizes[REGION_PRIVATE_DIRTY]);
		append_pages(text, "N0", figures.sizes[REGION_RSS]);
		text_puts(text, figures.sizes[REGION_RSS] >= PAGE_BYTES ? " kernelpagesize_kB=4\n"
									: "\n");
	}
	return view->measured->regions.failed ? -ENOMEM : 0;
}

/*
 * The marks on a file's pages are the host's too, so to clear them would let a guest watch the host
 * use those pages. There are no soft-dirty bits.
 */
int proc_store_clear_refs(const struct proc_view *view, const char *value)
{
	enum {
		ALL_PAGES = 1,
		ANONYMOUS_PAGES,
		PEAK = 5
	};
	long what;

	TRY(proc_parse_number(value, ALL_PAGES, PEAK, &what));
	if (what != ALL_PAGES && what != ANONYMOUS_PAGES && what != PEAK)
		return -EINVAL;
	if (!view->task->mm)
		return 0;
	return measure_afresh(view->task->mm,
			      what == PEAK ? FIGURES_RESET_PEAK : FIGURES_RESET_REFERENCED);
}
