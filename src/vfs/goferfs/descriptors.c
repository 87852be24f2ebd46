/* The host descriptors of regular files: getting them, opening ahead, and giving them back. */
#include <fcntl.h>
#include <string.h>

#include "vfs/goferfs/changes.h"

/* Opening ahead starts after this many files of a listing have been opened in its order. */
#define OPENS_BEFORE_AHEAD 2

static void leave_idle_list(struct gofer_inode *inode)
{
	if (list_linked(&inode->idle_link))
		cache_of(inode)->idle_files.total--;
	list_remove(&inode->idle_link);
}

static void replace(struct host_fd **place, struct host_fd *fd)
{
	if (*place)
		host_fd_put(*place);
	*place = fd ? host_fd_get(fd) : NULL;
}

void goferfs_drop_descriptors(struct gofer_inode *inode)
{
	leave_idle_list(inode);
	replace(&inode->readable, NULL);
	replace(&inode->writable, NULL);
}

static void trim_idle_files(struct recency *idle, size_t limit)
{
	while (idle->total > limit)
		goferfs_drop_descriptors(
			LIST_FIRST_ITEM(&idle->items, struct gofer_inode, idle_link));
}

/* Closes all that are idle. Returns whether there were any. */
static bool goferfs_shed_descriptors(struct goferfs_cache *cache)
{
	bool any = cache->idle_files.total > 0;

	trim_idle_files(&cache->idle_files, 0);
	return any;
}

static void enter_idle_list(struct gofer_inode *inode)
{
	struct recency *idle = &cache_of(inode)->idle_files;

	leave_idle_list(inode);
	if (inode->opens > 0 || (!inode->readable && !inode->writable))
		return;
	trim_idle_files(idle, MAX(idle->limit, 1) - 1);
	list_append(&idle->items, &inode->idle_link);
	idle->total++;
}

void goferfs_settle_descriptors(struct gofer_inode *inode)
{
	/* The host cannot run a program that is open for writing, and watchers wait for the close.
	 */
	if (inode->writable && inode->opens_for_writing == 0) {
		if (inode->readable == inode->writable && inode->opens == 0)
			replace(&inode->readable, NULL);
		if (inode->readable != inode->writable)
			replace(&inode->writable, NULL);
	}
	/* Each open is to be judged by what the file holds then. */
	if ((inode->flags & GOFER_MAY_BE_COPY) && inode->opens == 0)
		replace(&inode->readable, NULL);
	enter_idle_list(inode);
}

int goferfs_adopt_descriptor(struct gofer_inode *inode, int number, int access_mode)
{
	AUTO(host_fd) struct host_fd *fd = host_fd_adopt(number);

	if (!fd)
		return -ENOMEM;
	if (access_mode != O_WRONLY)
		replace(&inode->readable, fd);
	if (access_mode != O_RDONLY)
		replace(&inode->writable, fd);
	enter_idle_list(inode);
	return 0;
}

void goferfs_follow_replacement(struct gofer_inode *inode, struct gofer_call *call)
{
	struct gofer_attributes attributes = *(const struct gofer_attributes *)call->payload;
	bool needs_descriptor = inode->opens > 0 && S_ISREG(inode->base.mode);
	AUTO(host_fd)
	struct host_fd *copy = needs_descriptor && call->descriptors.count > 0
				       ? host_fd_adopt(fd_take(&call->descriptors.numbers[0]))
				       : NULL;

	if (goferfs_inode_is(inode, &attributes)) {
		goferfs_inode_update(inode, &attributes);
	} else if (needs_descriptor && !copy) {
		/* Those who have it open keep the old file, as if the host had replaced it. */
		goferfs_inode_unhash(inode);
		return;
	} else {
		goferfs_inode_rebind(inode, &attributes);
		replace(&inode->readable, copy);
		replace(&inode->writable, copy);
	}
	goferfs_drop_handle(inode);
	goferfs_settle_descriptors(inode);
}

bool goferfs_may_read_a_copy(const struct gofer_inode *inode)
{
	return (inode->flags & GOFER_MAY_BE_COPY) && inode->readable &&
	       inode->readable != inode->writable;
}

static bool has_descriptor(const struct gofer_inode *inode, int access_mode)
{
	if (access_mode == O_RDONLY)
		return inode->readable;
	return inode->writable && (access_mode == O_WRONLY || inode->readable == inode->writable);
}

static void take_opened_ahead(struct dentry *directory, struct name name,
			      const struct gofer_attributes *attributes, int *number)
{
	AUTO(dentry) struct dentry *added = dentry_add(directory, name);

	if (added && goferfs_instantiate(added, attributes) < 0) {
		dentry_invalidate(added);
		return;
	}

	struct dentry *dentry = dentry_find_cached(directory, name);
	struct gofer_inode *inode = dentry && dentry->inode ? gofer_inode_of(dentry->inode) : NULL;
	if (inode && goferfs_inode_is(inode, attributes) && !inode->readable &&
	    !(attributes->flags & GOFER_MAY_BE_COPY)) {
		goferfs_inode_update(inode, attributes);
		goferfs_adopt_descriptor(inode, fd_take(number), O_RDONLY);
	}
}

static size_t next_regular_file(const struct listing *listing, size_t index)
{
	while (index < listing->count && !S_ISREG(listing->entries[index]->attributes.mode))
		index++;
	return index;
}

static void open_from(struct dentry *directory, struct listing *listing, size_t index,
		      size_t wanted, struct gofer_deferral *deferral)
{
	AUTO(text) struct text text = {0};
	struct name names[GOFER_MAX_NAMES];
	size_t count = 0;

	for (; count < wanted && index < listing->count; count++) {
		const struct gofer_entry *entry = listing->entries[index];

		names[count] = (struct name){entry->name, entry->name_length};
		text_append(&text, entry->name, entry->name_length + 1);
		index = next_regular_file(listing, index + 1);
	}
	if (text.failed)
		return;

	AUTO(gofer_call)
	struct gofer_call call = goferfs_call_for(GOFER_OPEN_MANY, text.data, text.length);
	call.deferral = deferral;
	goferfs_call(directory, &call);

	/* Backwards, so that the file that is wanted now is the last to be evicted. */
	const struct gofer_attributes *attributes = call.payload;
	for (size_t i = MIN(count, call.descriptors.count); i-- > 0;)
		take_opened_ahead(directory, names[i], &attributes[i],
				  &call.descriptors.numbers[i]);
}

/*
 * grep -r, tar and cp go through a directory in the order of its listing. Files of a writable
 * export are left out, since each needs a handle of its own while it is open.
 */
static void open_ahead(struct dentry *dentry, struct gofer_deferral *deferral)
{
	struct listing *listing =
		dentry->parent ? gofer_inode_of(dentry->parent->inode)->listing : NULL;
	size_t index = listing ? listing_find(listing, dentry_name(dentry)) : NOT_LISTED;

	if (index == NOT_LISTED || goferfs_of(dentry->fs)->shared)
		return;
	/* An open that is started again counts once. */
	if (index + 1 != listing->next_to_open) {
		bool in_order = index == next_regular_file(listing, listing->next_to_open);

		listing->opened_in_order = in_order ? listing->opened_in_order + 1 : 0;
		listing->next_to_open = index + 1;
	}
	if (listing->opened_in_order >= OPENS_BEFORE_AHEAD &&
	    !gofer_inode_of(dentry->inode)->readable)
		open_from(dentry->parent, listing, index,
			  MIN(4 * listing->opened_in_order, GOFER_MAX_NAMES), deferral);
}

static int fetch_descriptor(struct dentry *dentry, int access_mode, struct gofer_deferral *deferral)
{
	struct gofer_inode *inode = gofer_inode_of(dentry->inode);
	AUTO(gofer_call)
	struct gofer_call call = goferfs_call_for(
		access_mode == O_RDONLY ? GOFER_OPEN : GOFER_OPEN_FOR_WRITING, NULL, 0);

	call.request.flags = access_mode == O_RDWR ? GOFER_READ : 0;
	call.deferral = deferral;

	int result = goferfs_call_keeping(dentry, &call);
	bool replaced = call.reply.subject.mode && !goferfs_inode_is(inode, &call.reply.subject);
	if (result == -ENOENT || replaced)
		changes_doubt(dentry);
	if (replaced && (result < 0 || inode->opens > 0))
		return -ESTALE;
	TRY(result);
	if (call.descriptors.count == 0)
		return -ENFILE;
	if (replaced)
		goferfs_inode_rebind(inode, &call.reply.subject);
	if (call.reply.kept_file)
		goferfs_adopt_handle(inode, &cache_of(inode)->spare_file_handle);
	return goferfs_adopt_descriptor(inode, fd_take(&call.descriptors.numbers[0]), access_mode);
}

int goferfs_descriptor_for_open(struct dentry *dentry, int access_mode,
				struct gofer_deferral *deferral)
{
	struct gofer_inode *inode = gofer_inode_of(dentry->inode);

	if (access_mode == O_RDONLY)
		open_ahead(dentry, deferral);
	/* Those who have a copy open must see what is written, so they move to the file too. */
	if (access_mode == O_WRONLY && goferfs_may_read_a_copy(inode))
		access_mode = O_RDWR;
	if (has_descriptor(inode, access_mode))
		return 0;

	int result = fetch_descriptor(dentry, access_mode, deferral);
	if (result == -ENFILE && goferfs_shed_descriptors(cache_of(inode)))
		result = fetch_descriptor(dentry, access_mode, NULL);
	return result;
}

int goferfs_require_descriptor(struct dentry *dentry, int access_mode)
{
	return goferfs_descriptor_for_open(dentry, access_mode, NULL);
}

bool goferfs_is_masked(const struct dentry *dentry)
{
	return dentry->inode->ops->lookup == goferfs_lookup &&
	       (gofer_inode_of(dentry->inode)->flags & GOFER_MASKED);
}

bool goferfs_hold(struct dentry *dentry, bool held)
{
	if (dentry->inode->ops->lookup != goferfs_lookup)
		return false;

	struct gofer_inode *inode = gofer_inode_of(dentry->inode);
	struct goferfs_cache *cache = cache_of(inode);

	if (held == inode->held)
		return true;
	if (held && cache->holds_left == 0)
		return false;
	if (held && (S_ISREG(inode->base.mode) ? goferfs_require_descriptor(dentry, O_RDONLY)
					       : goferfs_require_handle(dentry)) < 0)
		return false;
	inode->held = held;
	if (held) {
		inode->opens++;
		cache->holds_left--;
	} else {
		inode->opens--;
		cache->holds_left++;
	}
	goferfs_pin_handle(inode, inode->opens > 0);
	goferfs_settle_descriptors(inode);
	return true;
}
