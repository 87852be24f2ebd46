#include "host/changes/report.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/host_fd.h"
#include "base/text.h"
#include "host/changes/attributes.h"
#include "host/changes/hex.h"
#include "host/changes/sparse.h"
#include "host/changes/staged.h"
#include "host/credentials/changes.h"
#include "host/launch/spill_supply.h"
#include "wire/changes.h"

/* Of paths and attributes, which are held in memory. */
#define MAX_TEXT_BYTES GIB

void report_init(struct report *report, const struct sandbox_spec *spec, int contents)
{
	const struct limits *limits = &spec->rules.limits;
	/* A sentry's data is in its memory or has spilled, so an honest one has room enough. */
	uint64_t held = limits_memory(limits, host_memory_bytes()) +
			MIN(limits->disk ?: UINT64_MAX, spill_disk_size());

	*report = (struct report){
		.spec = spec,
		.contents = contents,
		.kept = -1,
		.room = 2 * held + MAX_FORMER_BYTES,
		.data = -1,
	};
}

void report_cleanup(struct report *report)
{
	for (size_t i = 0; i < report->count; i++) {
		free(report->files[i].path);
		free(report->files[i].source);
		file_state_cleanup(&report->files[i].state);
	}
	free(report->files);
	fd_cleanup(&report->data);
}

int report_new_content(struct report *report, const char *path, struct file_state *state)
{
	state->content = ++report->last_content;
	return content_create(report->contents, state->content, path);
}

static struct reported_file *last_file(const struct report *report)
{
	return report->count > 0 ? &report->files[report->count - 1] : NULL;
}

/* Links the last file's content from the kept one of that stamp, or the other way. */
static int link_kept(const struct report *report, uint64_t stamp, bool keeps)
{
	AUTO(string) char *kept = string_format("%" PRIx64, stamp);
	AUTO(string) char *own = string_format("%" PRIu64, last_file(report)->state.content);

	return (int)host_result(keeps ? linkat(report->contents, own, report->kept, kept, 0)
				      : linkat(report->kept, kept, report->contents, own, 0));
}

static void end_file(struct report *report)
{
	AUTO(fd) int data = fd_take(&report->data);

	if (report->stamp && !last_file(report)->lost)
		link_kept(report, report->stamp, true);
	report->stamp = 0;
	report->data_end = UINT64_MAX;
}

static int count_text(struct report *report, size_t length)
{
	report->text_bytes += length;
	return report->text_bytes > MAX_TEXT_BYTES ? -E2BIG : 0;
}

static int take_path(struct report *report, const char *relative, char **path)
{
	if (!report->tree || (*relative && !report->tree->is_directory))
		return -EPROTO;

	const char *top = report->tree->source;
	*path = string_format("%s%s%s", top, *relative && top[1] ? "/" : "", relative);
	TRY(count_text(report, strlen(*path)));
	return change_path_is_valid(*path) ? 0 : -EPROTO;
}

static int add_file(struct report *report, const char *relative)
{
	end_file(report);
	/* Most changes have both a former and a present file. */
	if (report->count == 2 * MAX_CHANGES)
		return -E2BIG;
	report->files = array_grown(report->files, report->count, sizeof(*report->files));

	struct reported_file *file = &report->files[report->count++];
	*file = (struct reported_file){.number = report->count};
	TRY(take_path(report, relative, &file->path));
	file->tree = report->tree - report->spec->view;
	return 0;
}

static int take_link(struct report *report, struct reported_file *file, uint64_t number)
{
	const struct reported_file *first =
		number < file->number ? &report->files[number - 1] : NULL;

	if (!first || first->is_former || !S_ISREG(first->state.mode) ||
	    first->tree != file->tree || first->state.size != file->state.size)
		return -EPROTO;
	file->state.content = first->state.content;
	file->lost = first->lost;
	return 0;
}

/* A file that the disk refuses is named as lost, and costs the others nothing. */
static void begin_data(struct report *report, struct reported_file *file)
{
	report->data = report_new_content(report, file->path, &file->state);
	report->data_end = 0;
	if (report->data < 0)
		file->lost = -report->data;
	else if (ftruncate(report->data, (off_t)file->state.size) < 0)
		file->lost = errno;
}

/* The judge rewrites git's files in place, and a private content needs its two names. */
static bool may_keep(const struct report *report, const struct reported_file *file)
{
	return report->kept >= 0 && strcmp(basename(file->path), GIT_INDEX_NAME) != 0 &&
	       !content_is_private(file->path) &&
	       !git_file_is_masked(&report->spec->rules.masks, file->path);
}

static int take_regular(struct report *report, const struct file_report *facts)
{
	struct reported_file *file = last_file(report);

	if (facts->size > INT64_MAX)
		return -EPROTO;
	file->state.size = facts->size;
	if (facts->link_to)
		return take_link(report, file, facts->link_to);
	if (facts->flags & FILE_DATA_IS_KEPT) {
		file->state.content = ++report->last_content;
		file->lost = -link_kept(report, facts->stamp, false);
	} else if (facts->flags & FILE_HAS_DATA) {
		begin_data(report, file);
		report->stamp = may_keep(report, file) ? facts->stamp : 0;
	}
	return file->is_former || file->source || (facts->flags & FILE_HAS_DATA) ? 0 : -EPROTO;
}

static const char *next_string(const char *string, const char *end)
{
	return MIN(string + strlen(string) + 1, end);
}

static int take_file(struct report *report, bool is_former, const char *data, size_t length)
{
	struct file_report facts;

	if (length < sizeof(facts))
		return -EPROTO;
	memcpy(&facts, data, sizeof(facts));

	const char *path = data + sizeof(facts), *source = next_string(path, data + length);
	const char *target = next_string(source, data + length);
	mode_t type = facts.mode & S_IFMT;

	TRY(add_file(report, path));
	/* The top of a mount stays what it is. */
	if (!*path && type != (report->tree->is_directory ? S_IFDIR : S_IFREG))
		return -EPROTO;

	struct reported_file *file = last_file(report);
	file->is_former = is_former;
	file->links = facts.links;
	file->state = (struct file_state){.mode = type | (facts.mode & ACCESSPERMS),
					  .has_times = true,
					  .modified = facts.modified,
					  .changed = facts.changed,
					  .inode = facts.inode};
	if (facts.flags & FILE_HAS_SOURCE)
		TRY(take_path(report, source, &file->source));
	if ((facts.flags & FILE_HAS_ATTRIBUTES) && type != S_IFLNK)
		file->state.attributes = must_have(json_object());
	if (type == S_IFREG)
		return take_regular(report, &facts);
	if (is_former || type == S_IFDIR)
		return type ? 0 : -EPROTO;
	if (type != S_IFLNK || !*target || strlen(target) >= PATH_MAX)
		return -EPROTO;
	file->state.target = string_copy(target);
	return count_text(report, strlen(target));
}

/* Each notice must bring the end nearer, since the launcher waits for as long as they come. */
static int take_data(struct report *report, uint64_t offset, const char *data, size_t length)
{
	struct reported_file *file = last_file(report);
	uint64_t charge = ALIGN_UP(length, PAGE_BYTES);

	if (!file || length == 0 || offset < report->data_end || offset > file->state.size ||
	    length > file->state.size - offset || charge > report->room)
		return -EPROTO;
	report->room -= charge;
	report->data_end = offset + length;
	if (!file->lost && (file->lost = -sparse_write(report->data, data, length, (off_t)offset)))
		return (int)host_result(ftruncate(report->data, 0));
	return 0;
}

static int take_attribute(struct report *report, const char *name, size_t length)
{
	struct reported_file *file = last_file(report);
	const char *value = next_string(name, name + length);

	if (!file || !file->state.attributes || !has_prefix(name, GUEST_ATTRIBUTE_PREFIX))
		return -EPROTO;
	TRY(count_text(report, 2 * length + NAME_MAX));
	if (json_object_set_new(file->state.attributes, name,
				hex_pack(value, name + length - value)) < 0)
		file->lost = EILSEQ;
	return 0;
}

/* It counts as a present file, of which nothing is known. */
static int take_loss(struct report *report, int code, const char *relative)
{
	/* It may be the last file that was not sent in full. */
	report->stamp = 0;
	TRY(add_file(report, relative));
	last_file(report)->lost = code ?: EIO;
	return 0;
}

static int take_tree(struct report *report, size_t index)
{
	const struct sandbox_spec *spec = report->spec;

	if (index >= spec->view_count || !view_has_changes_to_save(&spec->view[index]) ||
	    (report->tree && report->tree >= &spec->view[index]))
		return -EPROTO;
	end_file(report);
	report->tree = &spec->view[index];
	return 0;
}

int report_take(struct report *report, const struct notice *notice, const char *data, size_t length)
{
	if (report->is_complete)
		return -EPROTO;
	switch (notice->kind) {
	case NOTICE_CHANGED_TREE:
		return take_tree(report, notice->number);
	case NOTICE_FORMER_FILE:
	case NOTICE_PRESENT_FILE:
		return take_file(report, notice->kind == NOTICE_FORMER_FILE, data, length);
	case NOTICE_FILE_DATA:
		return take_data(report, notice->amount, data, length);
	case NOTICE_FILE_ATTRIBUTE:
		return take_attribute(report, data, length);
	case NOTICE_CHANGE_LOST:
		return take_loss(report, notice->number & INT16_MAX, data);
	case NOTICE_CHANGES_DONE:
		end_file(report);
		report->is_complete = true;
		return 0;
	default:
		return -EPROTO;
	}
}
