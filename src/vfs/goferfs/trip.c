/* Addressing a request, and the handles that keep its path short. */
#include <limits.h>
#include <string.h>

#include "vfs/goferfs/changes.h"
#include "vfs/observer.h"

/* The most recent handles are never taken away, since a request may be about to name them. */
#define HANDLES_IN_USE 4
/* A longer path gets handles along its way, at most so many names apart. */
#define SHORT_PATH_NAMES 16
#define LONGEST_HOP_NAMES (REQUEST_PATH_BYTES / (NAME_MAX + 1))

static void unlink_handle(struct gofer_inode *inode)
{
	if (list_linked(&inode->handle_link))
		cache_of(inode)->idle_handles.total--;
	list_remove(&inode->handle_link);
}

static bool is_root_handle(const struct gofer_inode *inode)
{
	return inode->handle < gofer_client_first_handle(cache_of(inode)->client);
}

void goferfs_pin_handle(struct gofer_inode *inode, bool pinned)
{
	struct recency *idle = &cache_of(inode)->idle_handles;

	unlink_handle(inode);
	if (pinned || inode->handle == GOFER_NO_HANDLE || is_root_handle(inode))
		return;
	list_append(&idle->items, &inode->handle_link);
	idle->total++;
}

static void touch_handle(struct gofer_inode *inode)
{
	goferfs_pin_handle(inode, inode->opens > 0);
}

static uint32_t take_handle(struct gofer_inode *inode)
{
	uint32_t handle = inode->handle;

	unlink_handle(inode);
	inode->handle = GOFER_NO_HANDLE;
	return handle;
}

void goferfs_drop_handle(struct gofer_inode *inode)
{
	struct goferfs_cache *cache = cache_of(inode);

	if (inode->handle == GOFER_NO_HANDLE || is_root_handle(inode))
		return;

	struct gofer_forget forget = {.handle = take_handle(inode)};
	cache->free_handles[cache->free_handle_count++] = forget.handle;
	/*
	 * Any other can wait for its slot's next use, but this would keep a deleted file's blocks.
	 * Our own writes change the cached size, and not the count of blocks.
	 */
	if (S_ISREG(inode->base.mode) && (inode->base.blocks > 0 || inode->base.size > 0)) {
		struct gofer_call call = gofer_call_for(GOFER_FORGET, 0);

		call.data = &forget;
		call.request.data_length = sizeof(forget);
		gofer_client_call(cache->client, &call);
	}
}

/* GOFER_NO_HANDLE if open files hold them all: requests then go by longer paths. */
static uint32_t find_slot(struct goferfs_cache *cache)
{
	struct recency *idle = &cache->idle_handles;

	if (cache->free_handle_count > 0)
		return cache->free_handles[--cache->free_handle_count];
	if (idle->total < idle->limit &&
	    cache->next_handle < gofer_client_handle_limit(cache->client))
		return cache->next_handle++;
	if (idle->total <= HANDLES_IN_USE)
		return GOFER_NO_HANDLE;
	return take_handle(LIST_FIRST_ITEM(&idle->items, struct gofer_inode, handle_link));
}

static uint32_t offer_slot(struct goferfs_cache *cache, uint32_t *spare)
{
	if (*spare == GOFER_NO_HANDLE)
		*spare = find_slot(cache);
	return *spare;
}

void goferfs_adopt_handle(struct gofer_inode *inode, uint32_t *spare)
{
	if (inode->handle != GOFER_NO_HANDLE)
		return;
	inode->handle = *spare;
	*spare = GOFER_NO_HANDLE;
	touch_handle(inode);
}

/* Fills in the handle and the path. Returns the number of names in the path. */
static int address(struct dentry *dentry, struct gofer_call *call)
{
	struct goferfs *fs = goferfs_of(dentry->fs);
	size_t start = REQUEST_PATH_BYTES;
	int depth = 0;

	for (; gofer_inode_of(dentry->inode)->handle == GOFER_NO_HANDLE; depth++) {
		size_t size = dentry->name_length + 1;

		/* Its name may now be another file's. */
		if (dentry->unlinked || !dentry->cached)
			return -ENOENT;
		if (size > start)
			return -ENAMETOOLONG;
		start -= size;
		memcpy(fs->cache->path + start, dentry->name, size);
		dentry = dentry->parent;
	}
	touch_handle(gofer_inode_of(dentry->inode));
	call->request.handle = gofer_inode_of(dentry->inode)->handle;
	call->path = fs->cache->path + start;
	call->request.path_length = REQUEST_PATH_BYTES - start;
	return depth;
}

static void learn(struct dentry *subject, const struct gofer_reply *reply, uint32_t depth)
{
	struct gofer_inode *inode = gofer_inode_of(subject->inode);

	if (!goferfs_inode_is(inode, &reply->subject))
		return;
	goferfs_inode_update(inode, &reply->subject);
	changes_set_watch(subject, reply->subject.watch);
	/* Only a handle whose attributes came back is known to hold the file that we mean. */
	if (reply->kept_depth == depth && depth > 0)
		goferfs_adopt_handle(inode, &cache_of(inode)->spare_directory_handle);
	else if (reply->kept_depth == depth - 1 && depth > 1 && !S_ISDIR(inode->base.mode))
		goferfs_adopt_handle(gofer_inode_of(subject->parent->inode),
				     &cache_of(inode)->spare_directory_handle);
}

static int call_by_path(struct dentry *subject, struct gofer_call *call)
{
	struct goferfs_cache *cache = goferfs_of(subject->fs)->cache;

	call->reply = (struct gofer_reply){0};
	call->request.keep_directory = offer_slot(cache, &cache->spare_directory_handle);
	if (S_ISDIR(subject->inode->mode) && !changes_watched(subject))
		call->request.flags |= GOFER_WATCH;

	uint32_t depth = TRY(address(subject, call));
	int result = gofer_call_or_defer(cache->client, call);

	learn(subject, &call->reply, depth);
	/* From here on, it counts among the names of a WALK. */
	call->reply.kept_depth -= MIN(call->reply.kept_depth, depth);
	return result;
}

static size_t names_from_handle(const struct dentry *dentry)
{
	size_t count = 0;

	for (; gofer_inode_of(dentry->inode)->handle == GOFER_NO_HANDLE; dentry = dentry->parent)
		count++;
	return count;
}

/*
 * Each hop leaves a handle halfway to the subject. So a guest that climbs out of a deep tree finds
 * one close above, and does not pay for the whole path at each level.
 */
static void shorten_path(struct dentry *subject)
{
	for (size_t left = names_from_handle(subject); left > SHORT_PATH_NAMES;) {
		AUTO(gofer_call) struct gofer_call call = goferfs_call_for(GOFER_WALK, NULL, 0);
		struct dentry *stop = subject;

		left -= MIN(left / 2, LONGEST_HOP_NAMES);
		for (size_t i = 0; i < left; i++)
			stop = stop->parent;
		if (call_by_path(stop, &call) < 0 ||
		    gofer_inode_of(stop->inode)->handle == GOFER_NO_HANDLE)
			return;
	}
}

static bool is_refusal(int result)
{
	return result == -GOFER_EPROTECTED || result == -GOFER_EMASKED;
}

/* Has the gofer put a held copy in the place of a protected file. Returns whether it has. */
static bool take_held_copy(struct dentry *file)
{
	AUTO(gofer_call)
	struct gofer_call call = goferfs_call_for(GOFER_HOLD, file->name, file->name_length + 1);

	if (S_ISDIR(file->inode->mode) || !file->parent || file->unlinked ||
	    call_by_path(file->parent, &call) < 0)
		return false;
	goferfs_follow_replacement(gofer_inode_of(file->inode), &call);
	changes_doubt(file);
	return true;
}

int goferfs_call(struct dentry *subject, struct gofer_call *call)
{
	if (goferfs_of(subject->fs)->is_absent)
		return -ENOENT;
	changes_count_trip(goferfs_of(subject->fs));
	shorten_path(subject);

	int result = call_by_path(subject, call);
	call->deferral = NULL;
	if (is_refusal(result) && take_held_copy(subject))
		result = call_by_path(subject, call);
	if (!is_refusal(result))
		return result;
	observe_refusal(result == -GOFER_EMASKED ? FILE_MASKED : FILE_PROTECTED, subject,
			call->request.names_length ? call->names : NULL);
	return -EROFS;
}

int goferfs_call_keeping(struct dentry *subject, struct gofer_call *call)
{
	struct goferfs_cache *cache = goferfs_of(subject->fs)->cache;

	if (goferfs_of(subject->fs)->shared)
		call->request.keep_file = offer_slot(cache, &cache->spare_file_handle);
	return goferfs_call(subject, call);
}

struct gofer_call goferfs_call_for(enum gofer_operation operation, const char *names,
				   size_t names_length)
{
	struct gofer_call call = gofer_call_for(operation, GOFER_NO_HANDLE);

	call.names = names;
	call.request.names_length = names_length;
	return call;
}

long goferfs_require_handle(struct dentry *dentry)
{
	struct gofer_inode *inode = gofer_inode_of(dentry->inode);

	if (inode->handle == GOFER_NO_HANDLE) {
		AUTO(gofer_call) struct gofer_call call = goferfs_call_for(GOFER_WALK, NULL, 0);

		if (!S_ISDIR(inode->base.mode))
			call.request.keep_file =
				offer_slot(cache_of(inode), &cache_of(inode)->spare_file_handle);
		TRY(goferfs_call(dentry, &call));
		if (!goferfs_inode_is(inode, &call.reply.subject))
			return -ESTALE;
		if (call.reply.kept_file)
			goferfs_adopt_handle(inode, &cache_of(inode)->spare_file_handle);
	}
	touch_handle(inode);
	return inode->handle == GOFER_NO_HANDLE ? -ENFILE : (long)inode->handle;
}
