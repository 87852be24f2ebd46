#include "vfs/goferfs/changes.h"

#include <limits.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/heap.h"
#include "base/loop.h"
#include "vfs/events/notify.h"
#include "vfs/goferfs/rescan.h"

#define EVENT_BUFFER_BYTES (16 * KIB)
#define LARGEST_EVENT (sizeof(struct inotify_event) + NAME_MAX + 16)
/* More than the host's queue holds by default. A busy host must not keep the worker for ever. */
#define MAX_READS 512
#define FORGET_BATCH 64
#define TRIPS_AFTER_REFUSAL 10000

struct changes {
	struct gofer_client *client;
	struct host_watch inotify;
	size_t guest_watches;
	bool following; /* events are read as they come */
	uint64_t last_walk;
	struct tree directories; /* struct dentry_state, by watch; exports may overlap */
	struct gofer_forget unwanted[FORGET_BATCH];
	size_t unwanted_count;
	_Alignas(struct inotify_event) char events[EVENT_BUFFER_BYTES];
};

struct dentry_state {
	struct dentry *dentry;
	bool trusted;
	uint64_t confirmed_in;	/* a walk, or 0 */
	struct tree_node watch; /* linked while the directory is watched */
};

static struct changes *changes_of(const struct filesystem *fs)
{
	return goferfs_of(fs)->live ? goferfs_of(fs)->cache->changes : NULL;
}

static void forget_watch_if_unused(struct changes *changes, int watch)
{
	if (tree_find(&changes->directories, watch))
		return;
	changes->unwanted[changes->unwanted_count++] =
		(struct gofer_forget){GOFER_NO_HANDLE, watch};
	if (changes->unwanted_count < FORGET_BATCH)
		return;

	struct gofer_call call = gofer_call_for(GOFER_FORGET, 0);
	call.data = changes->unwanted;
	call.request.data_length = sizeof(changes->unwanted);
	gofer_client_call(changes->client, &call);
	changes->unwanted_count = 0;
}

static void want_watch_again(struct changes *changes, int watch)
{
	for (size_t i = 0; i < changes->unwanted_count; i++) {
		if (changes->unwanted[i].watch == watch)
			changes->unwanted[i].watch = 0;
	}
}

static void age(struct inode *inode, enum freshness freshness)
{
	if (inode)
		gofer_inode_of(inode)->freshness = MAX(gofer_inode_of(inode)->freshness, freshness);
}

static void distrust(struct dentry *dentry)
{
	struct dentry_state *state = dentry->state;

	if (state) {
		state->trusted = false;
		state->confirmed_in = 0;
	}
	age(dentry->inode, UNKNOWN);
}

static void distrust_directory(struct dentry *directory)
{
	goferfs_drop_listing(gofer_inode_of(directory->inode));
	distrust(directory);
	LIST_EACH(child, &directory->children, struct dentry, sibling_link)
		distrust(child);
}

void changes_doubt(struct dentry *dentry)
{
	if (!changes_of(dentry->fs) || !dentry->parent)
		return;
	goferfs_drop_listing(gofer_inode_of(dentry->parent->inode));
	distrust(dentry);
}

static bool take_expected(struct own_change *own, size_t count, const struct dentry *directory,
			  const struct inotify_event *event)
{
	for (size_t i = 0; i < count; i++) {
		const struct dentry *dentry = own[i].dentry;
		bool names_it = event->len ? dentry->parent == directory &&
						     strcmp(dentry->name, event->name) == 0
					   : dentry == directory;

		if (!names_it)
			continue;
		if (!(own[i].mask & event->mask)) {
			own[i].contested |= (event->mask & (IN_CREATE | IN_DELETE | IN_MOVE)) != 0;
			continue;
		}
		/* A directory's change comes twice: to its own watch, and to its parent's. */
		if (event->len)
			own[i].mask &= ~event->mask;
		return true;
	}
	return false;
}

static void tell_file(struct gofer_inode *file, uint32_t mask)
{
	bool gone = (mask & (IN_DELETE | IN_MOVED_TO)) &&
		    (S_ISDIR(file->base.mode) || file->base.links <= 1);

	if (gone) {
		goferfs_inode_unhash(file);
		if (!file->opens)
			goferfs_drop_descriptors(file);
		if (!S_ISDIR(file->base.mode))
			notify_inode(&file->base, IN_ATTRIB, NULL, 0);
		notify_inode(&file->base, IN_DELETE_SELF, NULL, 0);
	} else if (mask & IN_MOVED_FROM) {
		notify_inode(&file->base, IN_MOVE_SELF, NULL, 0);
	} else if (mask & (IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE) && !(mask & IN_ISDIR)) {
		notify_inode(&file->base, mask, NULL, 0);
	}
}

static void apply_to_directory(struct dentry *directory, const struct inotify_event *event,
			       bool own)
{
	const char *name = event->len ? event->name : NULL;
	struct dentry *child =
		name ? dentry_find_cached(directory, (struct name){name, strlen(name)}) : NULL;

	goferfs_drop_listing(gofer_inode_of(directory->inode));
	if (!name || event->mask & (IN_CREATE | IN_DELETE | IN_MOVE))
		age(directory->inode, UNKNOWN);
	/* Even for our own: the host merges like events, so this one may stand for another's too.
	 */
	if (child)
		age(child->inode, DATA_CHANGED);
	if (own)
		return;

	if (child && !(event->mask & (IN_MODIFY | IN_CLOSE_WRITE)))
		distrust(child);
	if (child && child->inode) {
		AUTO(dentry) struct dentry *told = dentry_get(child);

		tell_file(gofer_inode_of(told->inode), event->mask);
	}
	notify_inode(directory->inode, event->mask, name, event->cookie);
}

static void apply_overflow(struct changes *changes)
{
	TREE_EACH(state, &changes->directories, struct dentry_state, watch) {
		distrust_directory(state->dentry);
		if (!state->dentry->parent)
			notify_overflow(state->dentry->fs);
	}
}

static void apply(struct changes *changes, const struct inotify_event *event,
		  struct own_change *own, size_t own_count)
{
	struct tree_node *node = tree_at_or_after(&changes->directories, event->wd);

	for (struct tree_node *next; node && node->key == (uint64_t)event->wd; node = next) {
		struct dentry *directory = TREE_ITEM(node, struct dentry_state, watch)->dentry;

		/* A watcher that is told may let go of it. */
		dentry_get(directory);
		if (event->mask & IN_IGNORED) {
			tree_remove(&changes->directories, node);
			forget_watch_if_unused(changes, event->wd);
			distrust_directory(directory);
		} else {
			apply_to_directory(directory, event,
					   take_expected(own, own_count, directory, event));
		}
		next = tree_linked(node) ? tree_next(node)
					 : tree_at_or_after(&changes->directories, event->wd);
		dentry_put(directory);
	}
}

static void read_events(struct changes *changes, struct own_change *own, size_t own_count)
{
	if (changes->inotify.fd < 0)
		return;
	for (int reads = 0; reads < MAX_READS; reads++) {
		ssize_t length =
			read(changes->inotify.fd, changes->events, sizeof(changes->events));

		if (length > 0)
			gofer_deferred_outdate();
		for (ssize_t at = 0; at < length;) {
			const struct inotify_event *event = (const void *)(changes->events + at);

			if (event->mask & IN_Q_OVERFLOW)
				apply_overflow(changes);
			else
				apply(changes, event, own, own_count);
			at += (ssize_t)sizeof(*event) + event->len;
		}
		if (length < (ssize_t)(sizeof(changes->events) - LARGEST_EVENT))
			return;
	}
	apply_overflow(changes);
}

static void events_ready(struct host_watch *watch, unsigned events)
{
	read_events(CONTAINER_OF(watch, struct changes, inotify), NULL, 0);
}

struct changes *changes_create(struct gofer_client *client)
{
	struct changes *changes = NEW(struct changes);

	if (changes) {
		changes->client = client;
		changes->inotify = (struct host_watch){-1, events_ready};
	}
	return changes;
}

void changes_destroy(struct changes *changes)
{
	if (changes->following)
		loop_unwatch(&changes->inotify);
	fd_cleanup(&changes->inotify.fd);
	heap_free(changes);
}

void changes_catch_up(const struct filesystem *fs, uint64_t walk)
{
	struct changes *changes = changes_of(fs);

	if (!changes || (walk && walk == changes->last_walk))
		return;
	changes->last_walk = walk;
	read_events(changes, NULL, 0);
}

/* With no guest waiting, the host's changes must not wake the sandbox. */
static void settle_following(struct changes *changes)
{
	bool wanted = changes->guest_watches > 0 && changes->inotify.fd >= 0;

	if (wanted && !changes->following) {
		changes->following = loop_watch(&changes->inotify, EPOLLIN) == 0;
	} else if (!wanted && changes->following) {
		loop_unwatch(&changes->inotify);
		changes->following = false;
	}
}

static void start_watching(struct goferfs *fs)
{
	struct changes *changes = fs->cache->changes;
	AUTO(gofer_call)
	struct gofer_call call =
		gofer_call_for(GOFER_START_WATCHING, gofer_inode_of(fs->base.root->inode)->handle);

	fs->trips_until_watching = TRIPS_AFTER_REFUSAL;
	if (gofer_client_call(changes->client, &call) == 0 && call.descriptors.count > 0)
		changes->inotify.fd = fd_take(&call.descriptors.numbers[0]);
	settle_following(changes);
}

void changes_count_trip(struct goferfs *fs)
{
	if (fs->live && fs->cache->changes->inotify.fd < 0 && --fs->trips_until_watching == 0)
		start_watching(fs);
}

bool changes_reported(const struct dentry *dentry)
{
	bool directory = S_ISDIR(dentry->inode->mode);

	return changes_of(dentry->fs)->following && (!directory || changes_watched(dentry)) &&
	       (dentry->parent ? changes_watched(dentry->parent) : directory);
}

static void follow(struct dentry *watched)
{
	struct changes *changes = changes_of(watched->fs);

	if (changes->guest_watches++ == 0 && changes->inotify.fd < 0)
		start_watching(goferfs_of(watched->fs));
	settle_following(changes);
	/* Any trip to a directory sets the host's watch. The parent's tells of the file itself. */
	if (watched->parent && !changes_watched(watched->parent))
		goferfs_ask_attributes(watched->parent, NULL);
	if (S_ISDIR(watched->inode->mode) && !changes_watched(watched))
		goferfs_ask_attributes(watched, NULL);
	if (!changes_reported(watched))
		rescan_start(watched);
}

static void unfollow(struct dentry *watched)
{
	struct changes *changes = changes_of(watched->fs);

	changes->guest_watches--;
	settle_following(changes);
	rescan_stop(gofer_inode_of(watched->inode));
}

void changes_follow(struct dentry *watched)
{
	struct gofer_inode *inode = gofer_inode_of(watched->inode);

	if (inode->followed == inode_watched(watched->inode))
		return;
	inode->followed = !inode->followed;
	if (inode->followed)
		follow(watched);
	else
		unfollow(watched);
}

void changes_skip_own(const struct filesystem *fs, struct own_change *own, size_t count)
{
	struct changes *changes = changes_of(fs);

	if (changes)
		read_events(changes, own, count);
	for (size_t i = 0; i < count; i++)
		rescan_skip_own(own[i].dentry);
}

/* Without memory for its state, a dentry is simply never trusted. */
static struct dentry_state *state_of(struct dentry *dentry)
{
	if (!dentry->state && changes_of(dentry->fs)) {
		struct dentry_state *state = NEW(struct dentry_state);

		if (state)
			state->dentry = dentry;
		dentry->state = state;
	}
	return dentry->state;
}

static void unwatch(struct changes *changes, struct dentry_state *state)
{
	if (!tree_linked(&state->watch))
		return;
	tree_remove(&changes->directories, &state->watch);
	forget_watch_if_unused(changes, (int)state->watch.key);
}

void changes_set_watch(struct dentry *directory, int watch)
{
	struct dentry_state *state = watch ? state_of(directory) : NULL;

	if (!state || (tree_linked(&state->watch) && state->watch.key == (uint64_t)watch))
		return;

	struct changes *changes = changes_of(directory->fs);
	want_watch_again(changes, watch);
	unwatch(changes, state);
	/* Anything may have happened since it was last watched. */
	goferfs_drop_listing(gofer_inode_of(directory->inode));
	LIST_EACH(child, &directory->children, struct dentry, sibling_link)
		distrust(child);
	tree_insert(&changes->directories, &state->watch, watch);
}

void changes_confirm(struct dentry *dentry, int watch)
{
	struct dentry_state *state = state_of(dentry);

	if (state) {
		state->trusted = changes_watched(dentry->parent);
		state->confirmed_in = changes_of(dentry->fs)->last_walk;
	}
	changes_set_watch(dentry, watch);
}

bool changes_trusted(const struct dentry *dentry)
{
	const struct dentry_state *state = dentry->state;

	return !changes_of(dentry->fs) ||
	       (state && state->trusted && changes_watched(dentry->parent));
}

bool changes_confirmed_in(const struct dentry *dentry, uint64_t walk)
{
	const struct dentry_state *state = dentry->state;

	return walk && state && state->confirmed_in == walk;
}

bool changes_watched(const struct dentry *directory)
{
	const struct dentry_state *state = directory->state;

	return !changes_of(directory->fs) || (state && tree_linked(&state->watch));
}

void changes_release_dentry(struct dentry *dentry)
{
	unwatch(changes_of(dentry->fs), dentry->state);
	heap_free(dentry->state);
	dentry->state = NULL;
}
