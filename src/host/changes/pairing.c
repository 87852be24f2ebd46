#include "host/changes/pairing.h"

#include <fcntl.h>

#include "base/host_fd.h"
#include "host/changes/sparse.h"
#include "host/credentials/plan.h"
#include "host/view/view_lookup.h"

/* The order of the report's files. For one path, the former ones come first. */

static int compare_places(const struct reported_file *a, const struct reported_file *b)
{
	return (int)a->tree - (int)b->tree ?: change_path_compare(a->path, b->path);
}

static int compare_files(const void *first, const void *second)
{
	const struct reported_file *a = first, *b = second;

	return compare_places(a, b) ?: b->is_former - a->is_former ?: (int)(a->number - b->number);
}

struct group group_at(const struct report *report, struct reported_file *first)
{
	struct group group = {first, first};

	for (; group.end < report->files + report->count && compare_places(group.end, first) == 0;
	     group.end++) {
		if (group.end->is_former)
			group.former = group.end;
		else if (group.end->state.mode)
			group.present = group.end;
	}
	return group;
}

struct group find_group(const struct report *report, uint32_t tree, char *path)
{
	struct reported_file key = {.tree = tree, .path = path};
	size_t low = 0, high = report->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_places(&report->files[middle], &key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == report->count || compare_places(&report->files[low], &key) != 0)
		return (struct group){0};
	return group_at(report, &report->files[low]);
}

/* Comparing with the host. */

/* A directory's own times move with its entries, each of which is judged by itself. */
bool is_as_seen(const struct host_file *host, const struct reported_file *former)
{
	const struct file_state *now = &host->state, *seen = former ? &former->state : NULL;

	if (!seen || now->mode != seen->mode)
		return !seen && !now->mode;
	if (S_ISDIR(now->mode))
		return true;

	/* Whatever happens to another hard link moves ctime too. */
	bool ctime_tells = former->links == 1 && host->status.st_nlink == 1;
	return same_inode(now, seen) && now->size == seen->size &&
	       now->modified == seen->modified && (!ctime_tells || now->changed == seen->changed);
}

/* Whether the host has made the same rename, as an apply that was interrupted has. */
static bool has_arrived(const struct report *report, const struct reported_file *present,
			const struct reported_file *source)
{
	AUTO(host_file) struct host_file here = NO_HOST_FILE;
	AUTO(host_file) struct host_file there = NO_HOST_FILE;

	if (host_file_examine(present->path, &here) < 0 || !S_ISREG(here.state.mode) ||
	    host_file_examine(source->path, &there) < 0 || is_as_seen(&there, source))
		return false;
	if (!present->state.content && !same_inode(&here.state, &source->state))
		return false;

	/* That apply may have brought the time forward: see times.h. */
	struct file_state wanted = present->state;
	wanted.modified = MAX(wanted.modified, here.state.modified);
	return host_file_matches(&here, &wanted, report->contents) == 1;
}

/* Gives its own content to a hard link that the guest made to a file of the host's. */
static int copy_source(struct report *report, struct reported_file *present)
{
	AUTO(host_file) struct host_file source = NO_HOST_FILE;

	if (view_hides(report->spec, present->source) ||
	    credentials_are_masked(&report->spec->rules.masks, present->source))
		return -EACCES;
	TRY(host_file_examine(present->source, &source));
	if (!S_ISREG(source.state.mode) || source.state.size != present->state.size)
		return -ESTALE;

	uint64_t bytes = MIN((uint64_t)source.status.st_blocks * S_BLKSIZE, source.state.size);
	if (bytes > report->room)
		return -EFBIG;
	report->room -= bytes;

	AUTO(fd) int from = host_file_open(&source, O_RDONLY);
	AUTO(fd) int to = report_new_content(report, present->path, &present->state);
	return sparse_copy(TRY(from), TRY(to), present->state.size, NULL);
}

/* A directory or a symlink is made anew, so it counts as renamed only in the plain case. */
static bool moves_plainly(const struct reported_file *present)
{
	AUTO(host_file) struct host_file here = NO_HOST_FILE;
	AUTO(host_file) struct host_file there = NO_HOST_FILE;

	return host_file_examine(present->path, &here) == 0 &&
	       !same_type(here.state.mode, present->state.mode) &&
	       host_file_examine(present->source, &there) == 0 &&
	       same_type(there.state.mode, present->state.mode);
}

/* A file that began elsewhere was renamed if it has left that place, and else it was linked. */
static void trace_source(struct report *report, struct reported_file *present)
{
	struct group source = find_group(report, present->tree, present->source);
	bool has_left = source.former && !is_in_place(source.present) &&
			same_type(source.former->state.mode, present->state.mode);

	if (!S_ISREG(present->state.mode))
		has_left = has_left && moves_plainly(present);
	else if (has_left && has_arrived(report, present, source.former))
		return;
	if (has_left && !source.former->partner) {
		present->partner = source.former;
		source.former->partner = present;
	} else if (S_ISREG(present->state.mode) && !present->state.content && !present->lost) {
		present->lost = -copy_source(report, present);
	}
}

void report_pair(struct report *report)
{
	struct reported_file *end = report->files + report->count;

	if (report->count > 0)
		qsort(report->files, report->count, sizeof(*report->files), compare_files);
	for (struct reported_file *file = report->files; file < end; file++) {
		if (!file->is_former && file->source && !is_in_place(file))
			trace_source(report, file);
	}
}
