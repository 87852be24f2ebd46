#include "gofer/server/masks.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/heap.h"
#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/path_text.h"
#include "gofer/server/node.h"

#define GUESTS_OWN_SLOTS 16384
#define GUESTS_OWN_PROBES 16

struct masked_alias {
	struct file_id id;
	enum credential_kind kind;
};

/* An index or an info/exclude. */
struct git_file {
	struct hidden_name place;
	const char *added_lines; /* of an info/exclude; the rest is of an index */
	char *const *pairs;	 /* its part of the rules' `skipped` */
	size_t pair_count;
	struct node directory; /* once it has been found; a split one has its other part there */
};

/* Preparing. A path that has gone since the launcher saw it needs no rule. */

static bool identify(const char *path, struct file_id *id)
{
	struct statx status;

	if (statx(AT_FDCWD, path, AT_NO_AUTOMOUNT, STATX_WANTED, &status) < 0)
		return false;
	*id = file_id_of(&status);
	return true;
}

static bool locate(const char *path, struct hidden_name *place)
{
	AUTO(string) char *directory = path_normalized(path, "..");

	place->name = strrchr(path, '/') + 1;
	return identify(directory, &place->directory);
}

static int compare_places(const void *first, const void *second)
{
	const struct hidden_name *a = first, *b = second;

	return memcmp(&a->directory, &b->directory, sizeof(a->directory))
		       ?: strcmp(a->name, b->name);
}

static void prepare_indexes(struct masks *masks, const struct string_list *skipped)
{
	for (size_t first = 0, end = 0; first < skipped->count; first = end) {
		struct git_file *index = &masks->git_files[masks->git_file_count];

		while (end < skipped->count && !strcmp(skipped->items[end], skipped->items[first]))
			end += 2;
		index->pairs = &skipped->items[first];
		index->pair_count = (end - first) / 2;
		masks->git_file_count += locate(skipped->items[first], &index->place);
	}
}

static void prepare_excludes(struct masks *masks, const struct string_list *excluded)
{
	for (size_t i = 0; i < excluded->count; i += 2) {
		struct git_file *file = &masks->git_files[masks->git_file_count];

		*file = (struct git_file){.added_lines = excluded->items[i + 1]};
		masks->git_file_count += locate(excluded->items[i], &file->place);
	}
}

int masks_prepare(struct masks *masks, const struct mask_rules *rules, bool has_writable_export,
		  struct error *error)
{
	static struct file_id guests_own[GUESTS_OWN_SLOTS];
	static struct shown_files shown;
	size_t most_git_files = rules->skipped.count + rules->excluded.count;
	bool reads_git_files =
		most_git_files > 0 || (has_writable_export && rules->trees.count > 0);

	masks->guests_own = guests_own;
	masks->shown = &shown;
	clock_gettime(CLOCK_REALTIME, &masks->start);
	masks->trees.ids = heap_alloc_array(rules->trees.count, sizeof(*masks->trees.ids));
	masks->revealed = heap_alloc_array(rules->revealed.count, sizeof(*masks->revealed));
	masks->aliases = heap_alloc_array(rules->aliases.count, sizeof(*masks->aliases));
	masks->git_files = heap_alloc_array(most_git_files, sizeof(*masks->git_files));
	if (!masks->trees.ids || !masks->revealed || !masks->aliases || !masks->git_files ||
	    (reads_git_files && !git_buffers_reserve(&masks->git_buffers, rules->git_file_bytes)))
		return error_set(error, -ENOMEM, "no memory for the masks of credentials");

	for (size_t i = 0; i < rules->trees.count; i++) {
		if (!identify(rules->trees.items[i], &masks->trees.ids[masks->trees.count++]))
			return error_from_errno(error, "cannot share %s", rules->trees.items[i]);
	}
	for (size_t i = 0; i < rules->revealed.count; i++)
		masks->revealed_count +=
			locate(rules->revealed.items[i], &masks->revealed[masks->revealed_count]);
	qsort(masks->revealed, masks->revealed_count, sizeof(*masks->revealed), compare_places);
	for (size_t i = 0; i < rules->aliases.count; i += 2) {
		struct masked_alias *alias = &masks->aliases[masks->alias_count];

		alias->kind = credential_kind_of(rules->aliases.items[i + 1]);
		masks->alias_count += identify(rules->aliases.items[i], &alias->id);
	}
	prepare_indexes(masks, &rules->skipped);
	prepare_excludes(masks, &rules->excluded);
	return 0;
}

/* Which files have a mask. */

/* The slot that holds `id`, or else the one that it is to take. */
static struct file_id *slot_of(const struct masks *masks, const struct file_id *id)
{
	for (size_t probe = 0; probe < GUESTS_OWN_PROBES; probe++) {
		struct file_id *slot = &masks->guests_own[(id->number + probe) % GUESTS_OWN_SLOTS];

		if (!slot->number || (slot->number == id->number && slot->device == id->device))
			return slot;
	}
	return &masks->guests_own[id->number % GUESTS_OWN_SLOTS];
}

void masks_note_guests_own(const struct masks *masks, const struct file_id *id)
{
	*slot_of(masks, id) = *id;
}

static bool is_revealed(const struct masks *masks, const struct hidden_name *place)
{
	return bsearch(place, masks->revealed, masks->revealed_count, sizeof(*place),
		       compare_places);
}

struct mask mask_of_root(const struct masks *masks, const struct file_id *id)
{
	return (struct mask){.applies = file_id_set_contains(&masks->trees, id)};
}

static void keep_directory(struct git_file *file, const struct node *directory)
{
	int fd = file->added_lines || file->directory.export
			 ? -1
			 : openat(directory->fd, ".", O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (fd >= 0) {
		file->directory = *directory;
		file->directory.fd = fd;
	}
}

struct mask mask_step(const struct masks *masks, const struct node *directory, const char *name,
		      mode_t type, const struct file_id *id)
{
	struct hidden_name place = {directory->id, name};
	struct mask mask = {0};

	/* The keys in installed packages are those of their tests, and public. */
	if (type == S_IFDIR) {
		mask.applies = mask_of_root(masks, id).applies ||
			       (directory->mask.applies && !guard_holds_packages(name) &&
				!is_revealed(masks, &place));
		return mask;
	}
	if (type != S_IFREG)
		return mask;
	for (size_t i = 0; i < masks->git_file_count; i++) {
		if (compare_places(&masks->git_files[i].place, &place) == 0) {
			mask.git_file = &masks->git_files[i];
			keep_directory(&masks->git_files[i], directory);
		}
	}
	if (directory->mask.applies)
		mask.kind = credential_kind_of(name);
	for (size_t i = 0; i < masks->alias_count; i++) {
		if (file_id_equal(&masks->aliases[i].id, id))
			mask.kind = masks->aliases[i].kind;
	}
	if (mask.kind != CREDENTIAL_NONE && is_revealed(masks, &place))
		mask.kind = CREDENTIAL_NONE;
	return mask;
}

static bool is_masked(const struct masks *masks, const struct node *node)
{
	if (node->mask.kind == CREDENTIAL_NONE)
		return node->mask.git_file;
	return !file_id_equal(slot_of(masks, &node->id), &node->id);
}

/* What they show. */

static bool is_skipped(const void *context, const char *path)
{
	const struct git_file *index = context;

	for (size_t i = 0; i < index->pair_count; i++) {
		if (path_is_within(path, index->pairs[2 * i + 1]))
			return true;
	}
	return false;
}

/* Makes the guest's form of a file of git's, or the host's. A damaged index stays as it is. */
static int convert_git_file(const struct masks *masks, const struct git_file *rule, int fd,
			    bool for_guest, struct masked_text *converted)
{
	const struct git_buffers *buffers = &masks->git_buffers;
	uint8_t *original = buffers->file, *copy = buffers->result;
	size_t length = TRY(git_buffers_read(buffers, fd, original));
	struct git_index index;

	*converted = (struct masked_text){(char *)original, length};
	if (rule->added_lines) {
		converted->length = excludes_cut((char *)original, length, rule->added_lines);
		if (strlen(rule->added_lines) >= buffers->file_bytes)
			return -ENOMEM;
		if (for_guest)
			converted->length =
				stpcpy((char *)original + converted->length, rule->added_lines) -
				(char *)original;
		converted->differs = for_guest || converted->length != length;
	} else if (git_index_open_part(&index, original, length)) {
		if (index.shared)
			TRY(git_buffers_join(CONTAINER_OF(masks, struct server, masks),
					     &rule->directory, original, &index));
		*converted = (struct masked_text){
			(char *)copy,
			git_index_set_skipped(&index, for_guest, is_skipped, rule, copy), true};
	}
	return 0;
}

static int read_masked(const struct masks *masks, const struct node *node, int fd,
		       struct masked_text *masked)
{
	TRY(fd);
	if (node->mask.kind == CREDENTIAL_NONE)
		return convert_git_file(masks, node->mask.git_file, fd, true, masked);
	return credential_mask(node->mask.kind, fd, masked);
}

/*
 * Whether a file that has no credentials now may get some from the host. A snapshot's state cannot,
 * since it gets its name when it is whole.
 */
static bool may_be_filled_later(const struct node *node)
{
	return node->mask.kind != CREDENTIAL_SNAPSHOT;
}

void mask_present(const struct masks *masks, const struct node *node,
		  struct gofer_attributes *attributes)
{
	struct masked_text masked;

	if (!is_masked(masks, node))
		return;

	AUTO(fd) int fd = node_open(node, O_RDONLY);
	/* What cannot be read now may hold anything, and must not move to another name. */
	if (read_masked(masks, node, fd, &masked) < 0)
		masked = (struct masked_text){.differs = true};
	if (masked.differs || may_be_filled_later(node))
		attributes->flags |= GOFER_MAY_BE_COPY;
	if (!masked.differs)
		return;
	attributes->size = masked.length;
	attributes->blocks = ALIGN_UP(masked.length, PAGE_BYTES) / S_BLKSIZE;
	if (node->mask.kind == CREDENTIAL_NONE)
		return;
	attributes->flags |= GOFER_MASKED;
	if (node->export->writable)
		shown_files_add(masks->shown, attributes);
}

int mask_open(const struct masks *masks, const struct node *node)
{
	AUTO(fd) int fd = node_open(node, O_RDONLY);
	struct masked_text masked;

	if (!is_masked(masks, node))
		return fd_take(&fd);
	TRY(read_masked(masks, node, fd, &masked));

	/* Through the file's own descriptor, the guest would see what the host adds to it later. */
	bool may_gain_credentials = may_be_filled_later(node) &&
				    (node->mask.kind != CREDENTIAL_KEY || masked.length == 0);
	if (!masked.differs && (!may_gain_credentials || masked.length >= CREDENTIAL_MAX_BYTES))
		return fd_take(&fd);

	AUTO(fd) int copy = (int)host_result(memfd_create("masked", MFD_CLOEXEC));
	TRY(host_write_all(TRY(copy), masked.bytes, masked.length));
	return fd_take(&copy);
}

bool mask_permits_change(const struct masks *masks, const struct gofer_attributes *attributes)
{
	bool may_be_refilled =
		(attributes->flags & GOFER_MAY_BE_COPY) && attributes->size == 0 &&
		nanos_from_timespec(attributes->changed) >= nanos_from_timespec(masks->start);

	return !(attributes->flags & GOFER_MASKED) && !may_be_refilled;
}

int mask_restore_git_file(const struct masks *masks, struct mask target, const struct node *file)
{
	struct masked_text restored;

	if (!target.git_file || file->type != S_IFREG)
		return 0;
	if (node_is_protected(file))
		return -EXDEV;

	AUTO(fd) int reading = node_open(file, O_RDONLY);
	TRY(convert_git_file(masks, target.git_file, TRY(reading), false, &restored));
	return restored.differs ? git_buffers_write(file, restored.bytes, restored.length) : 0;
}
