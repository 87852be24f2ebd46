#include "boot/root_records.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <string.h>

#include "base/heap.h"
#include "base/message.h"
#include "base/tree.h"
#include "vfs/files/directory.h"
#include "vfs/files/open.h"
#include "vfs/tree/mount.h"
#include "wire/tree_records.h"

/* It bounds our recursion. Images have the same limit. */
#define MAX_DEPTH 1024
#define DATA_BYTES (64 * KIB)

struct walker {
	int channel;
	struct mount *mount;
	struct tree linked; /* struct linked_file */
	char path[PATH_MAX];
	char xattr_names[XATTR_LIST_MAX];
	char data[TREE_RECORD_MAX_DATA];
};

/* One that has several names, of which this one has been sent. */
struct linked_file {
	struct tree_node node; /* by the inode's number */
	char path[];
};

static int send_record(struct walker *walker, struct tree_record record, size_t length)
{
	struct iovec parts[] = {{&record, sizeof(record)}, {walker->data, length}};

	return message_send(walker->channel, parts, ARRAY_SIZE(parts), NULL);
}

static int send_with_path(struct walker *walker, struct tree_record record, const char *second)
{
	char *end = stpcpy(walker->data, walker->path) + 1;

	return send_record(walker, record, stpcpy(end, second) + 1 - walker->data);
}

/* Returns 1 if it has sent the file as a link to an earlier name. */
static int send_as_link(struct walker *walker, const struct inode *inode)
{
	struct linked_file *file =
		TREE_ITEM(tree_find(&walker->linked, inode->number), struct linked_file, node);

	if (file)
		return send_with_path(walker, (struct tree_record){RECORD_HARD_LINK}, file->path)
			       ?: 1;
	file = heap_alloc(sizeof(*file) + strlen(walker->path) + 1);
	if (!file)
		return -ENOMEM;
	memcpy(file->path, walker->path, strlen(walker->path));
	tree_insert(&walker->linked, &file->node, inode->number);
	return 0;
}

static int send_xattrs(struct walker *walker, struct dentry *dentry)
{
	const struct inode_ops *ops = dentry->inode->ops;
	const char *names = walker->xattr_names;
	ssize_t length = ops->list_xattrs(dentry, walker->xattr_names, XATTR_LIST_MAX);

	if (length < 0)
		return length == -EOPNOTSUPP ? 0 : (int)length;
	for (const char *name = names; name < names + length; name += strlen(name) + 1) {
		char *value = stpcpy(walker->data, name) + 1;
		int size = TRY((int)ops->get_xattr(dentry, name, value, XATTR_SIZE_MAX));

		TRY(send_record(walker, (struct tree_record){RECORD_XATTR},
				value + size - walker->data));
	}
	return 0;
}

/* To open and read a regular file never blocks. */
BLOCKING_RULED_OUT static int send_data(struct walker *walker, struct dentry *dentry, off_t size)
{
	AUTO(file) struct file *file = NULL;

	TRY(vfs_open_unchecked(NULL, &(struct path){walker->mount, dentry}, O_RDONLY, &file));
	for (off_t at = 0; at < size;) {
		at = file->ops->seek(file, at, SEEK_DATA);
		if (at == -ENXIO || at >= size)
			break;

		struct io io =
			io_for_buffer(NULL, walker->data, MIN(DATA_BYTES, (size_t)(size - at)));
		io.offset = TRY(at);

		int length = TRY((int)file->ops->read(file, &io));
		if (length == 0)
			break;
		TRY(send_record(walker, (struct tree_record){RECORD_DATA, .size = at}, length));
		at += length;
	}
	return 0;
}

struct listing {
	struct dir_emitter emitter;
	struct text *names; /* each with a NUL */
};

static bool collect_name(struct dir_emitter *emitter, const struct dir_entry *entry)
{
	struct text *names = CONTAINER_OF(emitter, struct listing, emitter)->names;

	text_append(names, entry->name, entry->name_length);
	text_append(names, "", 1);
	return true;
}

/* Nor does it for a directory. */
BLOCKING_RULED_OUT static int list_names(struct walker *walker, struct dentry *directory,
					 struct text *names)
{
	struct listing listing = {{collect_name, .position = FIRST_ENTRY_POSITION}, names};
	AUTO(file) struct file *file = NULL;

	TRY(vfs_open_unchecked(NULL, &(struct path){walker->mount, directory}, O_RDONLY, &file));
	TRY(file->ops->read_dir(file, &listing.emitter));
	return names->failed ? -ENOMEM : 0;
}

static int send_file(struct walker *walker, struct dentry *dentry, unsigned depth);

static int send_entries(struct walker *walker, struct dentry *directory, unsigned depth)
{
	static const struct lookup_hint hint = {.rest = "", .open_flags = NOT_OPENING};
	size_t length = strlen(walker->path);
	AUTO(text) struct text names = {0};

	TRY(list_names(walker, directory, &names));
	for (size_t at = 0; at < names.length; at += strlen(names.data + at) + 1) {
		struct name name = {names.data + at, strlen(names.data + at)};
		AUTO(dentry) struct dentry *child = NULL;

		if (length + name.length + 2 > PATH_MAX || depth == MAX_DEPTH)
			return -ENAMETOOLONG;
		walker->path[length] = '/';
		memcpy(walker->path + length + 1, name.text, name.length + 1);
		TRY(dentry_lookup(directory, name, &hint, &child));
		if (child->inode)
			TRY(send_file(walker, child, depth + 1));
	}
	/* The names of a whole root may not fit in the sandbox's memory. */
	dentry_prune(directory);
	return 0;
}

static int send_file(struct walker *walker, struct dentry *dentry, unsigned depth)
{
	const struct inode *inode = dentry->inode;
	AUTO(text) struct text target = {0};

	/* A socket is of no use without its process. */
	if (S_ISSOCK(inode->mode))
		return 0;
	TRY(dentry_refresh(dentry, NULL));
	if (!S_ISDIR(inode->mode) && inode->links > 1 && TRY(send_as_link(walker, inode)))
		return 0;
	if (S_ISLNK(inode->mode))
		TRY(dentry_read_link(dentry, NULL, &target));

	struct tree_record record = {RECORD_FILE,   inode->mode, inode->uid,  inode->gid,
				     inode->device, inode->size, inode->mtime};
	TRY(send_with_path(walker, record, text_string(&target)));
	TRY(send_xattrs(walker, dentry));
	if (S_ISDIR(inode->mode))
		return send_entries(walker, dentry, depth);
	return S_ISREG(inode->mode) && record.size > 0
		       ? send_data(walker, dentry, (off_t)record.size)
		       : 0;
}

void root_records_send(int channel, struct filesystem *fs)
{
	AUTO(heap) struct walker *walker = NEW(struct walker);
	AUTO(mount) struct mount *mount = NULL;

	if (!walker || mount_create(fs->root, "root", MS_RDONLY | MS_NOATIME, &mount) < 0)
		return;
	walker->channel = channel;
	walker->mount = mount;
	walker->path[0] = '.';

	int result = send_file(walker, fs->root, 0);
	send_with_path(walker, (struct tree_record){result < 0 ? RECORD_FAILURE : RECORD_END},
		       result < 0 ? errno_text(result) : "");
	TREE_EACH(file, &walker->linked, struct linked_file, node) {
		tree_remove(&walker->linked, &file->node);
		heap_free(file);
	}
}
