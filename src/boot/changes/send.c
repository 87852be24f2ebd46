#include "boot/changes/send.h"

#include <limits.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/socket.h>

#include "base/heap.h"
#include "base/message.h"
#include "base/tree.h"
#include "vfs/files/io.h"
#include "vfs/inodes/xattr_store.h"
#include "vfs/overlay/differences.h"
#include "vfs/overlay/overlay.h"
#include "vfs/tmpfs/content.h"
#include "wire/changes.h"
#include "wire/notice.h"

/* The guest may have left the heap full. */
#define HEAP_FOR_WALK (256 * MIB)
/* A smaller file is sent about as fast as the host could link to it. */
#define STAMPED_BYTES ((off_t)(128 * KIB))

struct sender {
	struct difference_visitor visitor;
	int channel;
	bool host_has_gone;
	uint32_t files;
	uint64_t former_bytes;
	size_t heap_limit; /* to restore */
	struct comparison **comparisons;
	size_t comparison_count;
	struct tree linked; /* struct linked_file */
};

/* One that has several names, of which the first has been sent. */
struct linked_file {
	struct tree_node node; /* by the inode's address */
	uint32_t number;
};

static char block[NOTICE_MAX_DATA];

/* The stamps of contents that the host has, for the report in hand. */
static struct {
	uint64_t stamps[NOTICE_MAX_DATA / sizeof(uint64_t)];
	size_t count;
} kept;

static struct sender *sender_of(struct difference_visitor *visitor)
{
	return CONTAINER_OF(visitor, struct sender, visitor);
}

/* It waits for room without letting anything else run, so the report is of one moment. */
static void send_notice(struct sender *sender, struct notice notice, const void *data,
			size_t length)
{
	struct iovec parts[] = {{&notice, sizeof(notice)}, {(void *)data, length}};

	if (!sender->host_has_gone)
		sender->host_has_gone =
			message_send(sender->channel, parts, ARRAY_SIZE(parts), NULL) < 0;
}

static void send_lost(struct difference_visitor *visitor, const char *path, int code)
{
	sender_of(visitor)->files++;
	send_notice(sender_of(visitor), (struct notice){NOTICE_CHANGE_LOST, -code}, path,
		    strlen(path) + 1);
}

static uint32_t send_file(struct sender *sender, enum notice_kind kind,
			  const struct file_report *facts, const char *const strings[3])
{
	char *end = mempcpy(block, facts, sizeof(*facts));

	for (size_t i = 0; i < 3; i++)
		end = stpcpy(end, strings[i] ?: "") + 1;
	send_notice(sender, (struct notice){kind}, block, end - block);
	return ++sender->files;
}

/* The file is a regular one, which never blocks. The host judges by as much as arrives. */
BLOCKING_RULED_OUT static void send_former_data(struct sender *sender, struct file *file,
						uint64_t size)
{
	for (uint64_t at = 0; at < size;) {
		struct io io = io_for_buffer(NULL, block, MIN(size - at, sizeof(block)));

		io.offset = (off_t)at;

		ssize_t length = file->ops->read(file, &io);
		if (length <= 0)
			return;
		send_notice(sender, (struct notice){NOTICE_FILE_DATA, .amount = at}, block, length);
		at += length;
	}
}

static uint32_t send_former(struct difference_visitor *visitor, const char *path,
			    const struct file_version *seen, struct file *bytes)
{
	struct sender *sender = sender_of(visitor);
	bool has_data = bytes && seen->size <= MAX_FORMER_BYTES - sender->former_bytes;
	struct file_report facts = {.mode = seen->mode,
				    .flags = has_data ? FILE_HAS_DATA : 0,
				    .inode = seen->number,
				    .size = seen->size,
				    .modified = seen->modified,
				    .changed = seen->changed,
				    .links = seen->links};
	uint32_t number = send_file(sender, NOTICE_FORMER_FILE, &facts, (const char *[3]){path});

	if (has_data) {
		sender->former_bytes += seen->size;
		send_former_data(sender, bytes, seen->size);
	}
	return number;
}

static int send_data(struct sender *sender, struct content *content)
{
	off_t size = content->inode->size;
	struct file cursor = {0};

	for (off_t at = 0; at < size && !sender->host_has_gone;) {
		at = content_seek(content, &cursor, at, SEEK_DATA);
		if (at == -ENXIO)
			break;

		off_t end = TRY(content_seek(content, &cursor, TRY(at), SEEK_HOLE));
		while (at < end) {
			struct io io =
				io_for_buffer(NULL, block, MIN(end - at, (off_t)sizeof(block)));

			io.offset = at;

			size_t length = TRY((int)content_read(content, &io));
			if (length == 0)
				return -EIO;
			send_notice(sender, (struct notice){NOTICE_FILE_DATA, .amount = at}, block,
				    length);
			at += (off_t)length;
		}
	}
	return 0;
}

static int send_attributes(struct sender *sender, const struct xattr_store *store)
{
	static char names[XATTR_LIST_MAX];
	size_t length = TRY((int)xattr_store_list(store, names, sizeof(names)));

	for (const char *name = names; name < names + length; name += strlen(name) + 1) {
		if (strncmp(name, "user.", strlen("user.")) != 0)
			continue;

		char *value = stpcpy(block, name) + 1;
		size_t size = TRY(
			(int)xattr_store_get(store, name, value, block + sizeof(block) - value));
		send_notice(sender, (struct notice){NOTICE_FILE_ATTRIBUTE}, block,
			    value + size - block);
	}
	return 0;
}

/* The number under which the file's data has been sent, or 0 if that is due now. */
static uint32_t earlier_link(struct sender *sender, const struct inode *inode)
{
	struct linked_file *file =
		TREE_ITEM(tree_find(&sender->linked, (uintptr_t)inode), struct linked_file, node);

	if (file)
		return file->number;
	if (inode->links > 1 && (file = NEW(struct linked_file))) {
		file->number = sender->files + 1;
		tree_insert(&sender->linked, &file->node, (uintptr_t)inode);
	}
	return 0;
}

static bool host_has_kept(uint64_t stamp)
{
	for (size_t i = 0; i < kept.count; i++) {
		if (kept.stamps[i] == stamp)
			return true;
	}
	return false;
}

static uint32_t send_present(struct difference_visitor *visitor, const struct present_file *file)
{
	struct sender *sender = sender_of(visitor);
	struct file_report facts = {
		.mode = file->inode->mode,
		.flags = (file->source ? FILE_HAS_SOURCE : 0) |
			 (file->content ? FILE_HAS_DATA : 0) |
			 (file->xattrs ? FILE_HAS_ATTRIBUTES : 0),
		.size = file->inode->size,
		.modified = nanos_from_timespec(file->inode->mtime),
		.links = file->inode->links,
		.link_to = file->content ? earlier_link(sender, file->inode) : 0,
	};
	bool sends_data = file->content && !facts.link_to;

	if (sends_data && file->inode->size >= STAMPED_BYTES)
		facts.stamp = content_stamp(file->content);
	if (facts.stamp && host_has_kept(facts.stamp)) {
		facts.flags |= FILE_DATA_IS_KEPT;
		sends_data = false;
	}

	uint32_t number = send_file(sender, NOTICE_PRESENT_FILE, &facts,
				    (const char *[3]){file->path, file->source, file->link_target});
	int result = sends_data ? send_data(sender, file->content) : 0;

	if (result == 0 && file->xattrs && !file->link_target)
		result = send_attributes(sender, file->xattrs);
	if (result < 0)
		send_lost(visitor, file->path, result);
	return number;
}

static void sender_cleanup(struct sender *sender)
{
	TREE_EACH(file, &sender->linked, struct linked_file, node) {
		tree_remove(&sender->linked, &file->node);
		heap_free(file);
	}
	for (size_t i = 0; i < sender->comparison_count; i++)
		comparison_destroy(sender->comparisons[i]);
	heap_free(sender->comparisons);
	heap_set_limit(sender->heap_limit);
	kept.count = 0;
}

static void send_report(struct sender *sender, int channel, const struct guest_tree *tree)
{
	const struct container_spec *spec = tree->spec;

	*sender = (struct sender){
		{.former = send_former, .present = send_present, .failed = send_lost},
		channel,
		.heap_limit = heap_limit()};
	heap_set_limit(heap_limit() + HEAP_FOR_WALK);
	sender->comparisons = heap_alloc_array(spec->view_count, sizeof(*sender->comparisons));
	if (!sender->comparisons)
		return;
	for (size_t i = 0; i < spec->view_count; i++) {
		if (!view_has_changes_to_save(&spec->view[i]))
			continue;
		/* The host's path must fit too, with a slash and a NUL. */
		sender->visitor.max_path_length =
			PATH_MAX - MIN(strlen(spec->view[i].source) + 2, PATH_MAX);
		send_notice(sender, (struct notice){NOTICE_CHANGED_TREE, (int32_t)i}, NULL, 0);

		struct comparison *made = overlay_compare(tree->filesystems[i], &sender->visitor);
		if (made)
			sender->comparisons[sender->comparison_count++] = made;
	}
	send_notice(sender, (struct notice){NOTICE_CHANGES_DONE}, NULL, 0);
}

void changes_send(int channel, const struct guest_tree *tree)
{
	AUTO(sender) struct sender sender;

	send_report(&sender, channel, tree);
}

static void take_settled(const struct sender *sender, size_t length, bool *is_settled)
{
	for (size_t i = 0; i < length / sizeof(uint32_t); i++) {
		uint32_t number;

		memcpy(&number, block + i * sizeof(number), sizeof(number));
		if (number > 0 && number <= sender->files)
			is_settled[number] = true;
	}
}

static void take_version(const struct guest_tree *tree, size_t index)
{
	struct file_report facts;

	memcpy(&facts, block, sizeof(facts));
	if (index < tree->spec->view_count && view_has_changes_to_save(&tree->spec->view[index]))
		overlay_settle_only_file(tree->filesystems[index],
					 &(struct file_version){facts.mode, 1, facts.inode,
								facts.size, facts.modified,
								facts.changed});
}

/* Returns whether the host has finished its answer. */
static bool await_answer(const struct sender *sender, const struct guest_tree *tree,
			 bool *is_settled)
{
	for (;;) {
		struct notice notice;
		struct iovec parts[] = {{&notice, sizeof(notice)}, {block, sizeof(block)}};
		ssize_t length =
			message_receive(sender->channel, parts, ARRAY_SIZE(parts), NULL, 0);

		if (length < (ssize_t)sizeof(notice))
			return false;
		if (notice.kind == NOTICE_CHANGES_SETTLED)
			take_settled(sender, length - sizeof(notice), is_settled);
		else if (notice.kind == NOTICE_FORMER_FILE)
			take_version(tree, notice.number);
		else
			return notice.kind == NOTICE_CHANGES_DONE;
	}
}

static void take_kept_stamps(int channel)
{
	struct notice notice;
	struct iovec parts[] = {{&notice, sizeof(notice)}, {kept.stamps, sizeof(kept.stamps)}};
	ssize_t length = message_receive(channel, parts, ARRAY_SIZE(parts), NULL, MSG_DONTWAIT);

	if (length >= (ssize_t)sizeof(notice) && notice.kind == NOTICE_CONTENTS_KEPT)
		kept.count = (length - sizeof(notice)) / sizeof(kept.stamps[0]);
}

void changes_serve(int channel, const struct guest_tree *tree)
{
	AUTO(sender) struct sender sender;

	take_kept_stamps(channel);
	send_report(&sender, channel, tree);

	AUTO(heap) bool *is_settled = heap_alloc_array((size_t)sender.files + 1, sizeof(bool));
	if (!is_settled || !sender.comparisons || !await_answer(&sender, tree, is_settled))
		return;
	for (size_t i = 0; i < sender.comparison_count; i++)
		comparison_settle(sender.comparisons[i], is_settled);
}

int changes_may_exist(const struct guest_tree *tree)
{
	uint64_t stamp = 0;

	for (size_t i = 0; i < tree->spec->view_count; i++) {
		if (view_has_changes_to_save(&tree->spec->view[i]) &&
		    overlay_has_changes(tree->filesystems[i]))
			stamp += overlay_stamp(tree->filesystems[i]);
	}
	return stamp ? (int)(stamp % INT32_MAX) + 1 : 0;
}
