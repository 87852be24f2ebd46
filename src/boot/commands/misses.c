#include "boot/commands/misses.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/hash.h"
#include "base/path_text.h"
#include "boot/commands/notes.h"
#include "boot/enforce/events.h"
#include "vfs/tree/setup.h"
#include "vfs/vfs.h"

#define MAX_MISSES 256
#define MAX_MISS_BYTES 256

struct miss {
	uint64_t owner; /* see current_owner(); 0 if the place is free */
	uint64_t hash;
	char text[MAX_MISS_BYTES]; /* as in REPLY_MISSED */
};

static struct {
	const struct guest_tree *tree;
	struct miss ring[MAX_MISSES];
	size_t count; /* ever recorded */
} misses;

/* A command's id, or its connection's fiber while its program is being loaded. */
static uint64_t current_owner(void)
{
	return notes_current_command() ?: (uintptr_t)fiber_current();
}

static size_t places_in_use(void)
{
	return MIN(misses.count, MAX_MISSES);
}

static void record(const struct text *text)
{
	if (text->failed || text->length >= MAX_MISS_BYTES || strchr(text->data, '\n'))
		return;

	uint64_t owner = current_owner(), hash = hash_bytes(text->data, text->length);
	for (size_t i = 0; i < places_in_use(); i++) {
		if (misses.ring[i].hash == hash && misses.ring[i].owner == owner)
			return;
	}

	struct miss *miss = &misses.ring[misses.count++ % MAX_MISSES];
	miss->owner = owner;
	miss->hash = hash;
	memcpy(miss->text, text->data, text->length + 1);
}

static bool leads_to_a_mount(const char *directory)
{
	for (size_t i = 0; i < misses.tree->spec->view_count; i++) {
		if (path_is_within(misses.tree->spec->view[i].target, directory))
			return true;
	}
	return false;
}

static void missed_path(const struct path *directory, const char *rest)
{
	const struct view_entry *entry = guest_tree_entry_of(misses.tree, directory->dentry->fs);
	AUTO(text) struct text path = {0};

	/* A host tree has all that the host has, unless it shows only some top-level names. */
	if (!entry ||
	    (entry->kind == VIEW_TMPFS ? entry->origin != NULL
				       : entry->kind != VIEW_COPY_ON_WRITE || entry->caller_path ||
						 directory->dentry->parent))
		return;
	events_format_path(directory, &path);
	/* A program's own directories in /tmp would crowd out the rest. */
	if ((entry->mode & S_IWOTH) && !leads_to_a_mount(text_string(&path)))
		return;
	text_printf(&path, "%s%s", path.length > 1 ? "/" : "", rest);
	record(&path);
}

static void missed_port(uint16_t port)
{
	AUTO(text) struct text text = {0};

	text_printf(&text, ":%u", port);
	if (notes_current_command())
		record(&text);
}

void misses_attach(struct kernel *kernel, const struct guest_tree *tree)
{
	misses.tree = tree;
	kernel->options.vfs->observer.missed = missed_path;
	kernel->hooks.loopback_refused = missed_port;
}

/* Other signals come from outside, or from a limit. */
static bool is_failure(int result)
{
	if (result < 0)
		return result == -ENOENT;
	return WIFEXITED(result) ? WEXITSTATUS(result) != 0
				 : WTERMSIG(result) == SIGABRT || WTERMSIG(result) == SIGSEGV;
}

/* A program often looks for a file in order to make it. */
static bool is_still_missing(struct caller *root, const struct miss *miss)
{
	AUTO(path) struct path found = {0};

	return miss->text[0] != '/' ||
	       path_lookup(root, NULL, miss->text, LOOKUP_FOLLOW, &found) < 0;
}

static bool belongs_to(const struct miss *miss, const struct command *command)
{
	return miss->owner == command->id || miss->owner == current_owner();
}

static void send_misses(const struct command *command)
{
	AUTO(setup_caller) struct caller root = {0};
	struct reply reply = reply_for(REPLY_MISSED, 0, NULL);
	char *lines = reply.error.message;
	size_t length = 0;

	if (setup_caller_init(&root, misses.tree->fs, 0, 0) < 0)
		return;
	for (size_t age = 1; age <= places_in_use(); age++) {
		const struct miss *miss = &misses.ring[(misses.count - age) % MAX_MISSES];

		if (!belongs_to(miss, command) || !is_still_missing(&root, miss))
			continue;
		if (length + strlen(miss->text) + 1 >= sizeof(reply.error.message)) {
			reply_try_send(command->connection->watch.fd, reply);
			length = 0;
		}
		length += snprintf(lines + length, sizeof(reply.error.message) - length, "%s\n",
				   miss->text);
	}
	if (length > 0)
		reply_try_send(command->connection->watch.fd, reply);
}

void misses_finish_command(const struct command *command, int result)
{
	if (!misses.tree)
		return;

	struct vfs_observer *observer = &command->container->kernel->options.vfs->observer;
	if (is_failure(result) && !command->timed_out && command->connection->watch.fd >= 0) {
		observer->missed = NULL;
		send_misses(command);
		observer->missed = missed_path;
	}
	for (size_t i = 0; i < places_in_use(); i++) {
		if (belongs_to(&misses.ring[i], command))
			misses.ring[i].owner = 0;
	}
}
