/* A snapshot holds the names of the host's files that are in use, and none of the caches. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/saving/layout.h"
#include "vfs/goferfs/changes.h"
#include "vfs/goferfs/goferfs.h"
#include "vfs/goferfs/internal.h"
#include "vfs/goferfs/listing.h"

struct gofer_inode_note {
	struct host_fd *only_copy; /* of an open file that has no name left on the host */
};

static void note_inode(const void *object, void *note)
{
	const struct gofer_inode *inode = object;
	struct stat status;

	if (inode->opens > 0 && inode->readable &&
	    syscall(SYS_fstat, inode->readable->number, &status) == 0 && status.st_nlink == 0)
		((struct gofer_inode_note *)note)->only_copy = inode->readable;
}

static int load_inode(const struct saving_event *event)
{
	const struct gofer_inode_note *note = event->note;
	struct gofer_inode *inode = event->object;

	inode->handle = GOFER_NO_HANDLE;
	inode->freshness = UNKNOWN;
	if (!note || !note->only_copy)
		return 0;
	inode->readable = note->only_copy;
	/* So the mode and times of the copy are not taken for the file's. */
	inode->flags |= GOFER_MAY_BE_COPY;
	inode->freshness = FRESH;
	return 0;
}

/*
 * A guest that has moved a symlink keeps it after the host's has gone. Elsewhere an inode may come
 * to stand for another file, so its target is read again.
 */
static bool is_of_live_export(const void *inode)
{
	return goferfs_of(((const struct gofer_inode *)inode)->base.fs)->live;
}

static uint64_t inode_hash(const void *item)
{
	const struct gofer_inode *inode = item;

	return hash_pair(inode->host_device, inode->host_number);
}

static int check_listing(const struct saving_event *event)
{
	const struct listing *listing = event->object;
	size_t at = 0, count = 0;

	for (; at < listing->records.length; count++) {
		const struct gofer_entry *entry = (const void *)(listing->records.data + at);
		size_t left = listing->records.length - at;

		TRY(saved_require(left > sizeof(*entry) && entry->name_length <= NAME_MAX &&
				  left >= gofer_entry_size(entry->name_length) &&
				  entry->name[entry->name_length] == '\0'));
		at += gofer_entry_size(entry->name_length);
	}
	return saved_require(count == listing->count);
}

static int index_listing(const struct saving_event *event)
{
	return listing_seal(event->object);
}

LAYOUT(gofer_inode_note, struct gofer_inode_note, MEMORY_FILE(only_copy));
LAYOUT(gofer_inode, struct gofer_inode, PART(base, inode),
       STRING(base.link_target, .when = is_of_live_export),
       PLAIN(hashed, host_device, host_number, host_birth, flags, held, opens, opens_for_writing),
       LINKS(node),
       REBUILT(freshness, followed, rescan, handle, handle_link, readable, writable, idle_link,
	       listing, listing_link, lookups, listed_version, read_in_part),
       NOTE(gofer_inode_note, note_inode), HOOK(LOADED, load_inode));
LAYOUT(goferfs, struct goferfs, PART(base, filesystem), HASH(inodes, gofer_inode, node, inode_hash),
       PLAIN(live, shared, volume, root_device), REBUILT(cache, is_absent, trips_until_watching));
/* That of an open directory, whose position is an index into it. */
LAYOUT(gofer_listing, struct listing, RECOUNTED(ref), PART(records, text),
       PLAIN(count, resume_at, left_unread),
       REBUILT(serial, entries, slots, slot_mask, next_to_open, opened_in_order),
       HOOK(CHECKING, check_listing), HOOK(FILES, index_listing));

static void identify_again(struct dentry *dentry)
{
	AUTO(gofer_call) struct gofer_call call = goferfs_call_for(GOFER_WALK, NULL, 0);

	if (goferfs_call(dentry, &call) == 0 &&
	    (call.reply.subject.mode & S_IFMT) == (dentry->inode->mode & S_IFMT))
		goferfs_inode_rebind(gofer_inode_of(dentry->inode), &call.reply.subject);
}

/* If the host has since removed the file, whatever is done with it fails. */
static int open_again(struct dentry *dentry)
{
	struct gofer_inode *inode = gofer_inode_of(dentry->inode);
	int mode = inode->opens_for_writing > 0 ? O_RDWR : O_RDONLY;
	unsigned opens = inode->opens;

	/* Only a file that nobody has open may turn out to be another. */
	inode->opens = 0;

	int result = goferfs_require_descriptor(dentry, mode);
	if (result == -EACCES && mode == O_RDWR)
		result = goferfs_require_descriptor(dentry, O_WRONLY);
	inode->opens = opens;
	if (result == -ENOMEM || result == -ENFILE)
		return result;
	if (result < 0) {
		TRY(goferfs_adopt_descriptor(inode, -1, O_RDWR));
	} else if (goferfs_of(dentry->fs)->shared) {
		goferfs_require_handle(dentry);
	}
	goferfs_pin_handle(inode, true);
	goferfs_settle_descriptors(inode);
	goferfs_read_attributes(inode);
	return 0;
}

static int restore_dentry(struct dentry *dentry)
{
	if (!dentry->inode)
		return 0;

	struct gofer_inode *inode = gofer_inode_of(dentry->inode);
	if (inode->readable && !inode->writable && inode->opens_for_writing > 0)
		inode->writable = host_fd_get(inode->readable);
	if (inode->opens > 0 && S_ISREG(inode->base.mode))
		return inode->readable || inode->writable ? 0 : open_again(dentry);
	/* In a live export a file is checked at its next use. */
	if (dentry->parent && dentry->cached &&
	    (S_ISDIR(inode->base.mode) || !goferfs_of(dentry->fs)->live))
		identify_again(dentry);
	return 0;
}

/* Parents come first. NULL at the end. */
static struct dentry *next_dentry(struct dentry *dentry)
{
	if (!list_empty(&dentry->children))
		return LIST_FIRST_ITEM(&dentry->children, struct dentry, sibling_link);
	for (; dentry->parent; dentry = dentry->parent) {
		if (dentry->sibling_link.next != &dentry->parent->children)
			return CONTAINER_OF(dentry->sibling_link.next, struct dentry, sibling_link);
	}
	return NULL;
}

static int restore_dentries(struct goferfs *fs)
{
	for (struct dentry *dentry = fs->base.root; dentry; dentry = next_dentry(dentry)) {
		const struct gofer_inode *inode =
			dentry->inode ? gofer_inode_of(dentry->inode) : NULL;

		if (inode && inode->held && fs->cache->holds_left > 0)
			fs->cache->holds_left--;
		TRY(restore_dentry(dentry));
	}
	return 0;
}

int goferfs_restore(struct filesystem *base, struct goferfs_cache *cache, unsigned export_index)
{
	const struct gofer_root *export = gofer_client_root(cache->client, export_index);
	struct gofer_inode *root = gofer_inode_of(base->root->inode);
	struct goferfs *fs = goferfs_of(base);

	if (!export || strcmp(base->ops->type_name, "gofer") != 0 || fs->live != export->live ||
	    fs->shared != (export->writable || export->volume) ||
	    (root->base.mode & S_IFMT) != (export->attributes.mode & S_IFMT))
		return -EINVAL;
	if (export->live && !cache->changes)
		cache->changes = changes_create(cache->client);
	if (export->live && !cache->changes)
		return -ENOMEM;
	fs->cache = cache;
	fs->trips_until_watching = TRIPS_BEFORE_WATCHING;
	fs->root_device = export->attributes.device;
	root->handle = export_index;
	if (!root->readable)
		goferfs_inode_rebind(root, &export->attributes);
	return restore_dentries(fs);
}

int goferfs_restore_as_absent(struct filesystem *base, struct goferfs_cache *cache)
{
	struct goferfs *fs = goferfs_of(base);

	fs->cache = cache;
	fs->is_absent = true;
	fs->live = fs->shared = false;
	return restore_dentries(fs);
}
