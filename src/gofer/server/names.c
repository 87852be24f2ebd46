/*
 * The requests that make, remove and rename names on a writable export. The rules at the top of
 * writing.c hold here too. A change to a protected name is held (held.h).
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/host_fd.h"
#include "gofer/held_layer.h"
#include "gofer/server/held.h"
#include "gofer/server/moves.h"
#include "gofer/server/request.h"
#include "gofer/server/writing.h"

/* A name that a request is about to change. */
struct entry {
	struct request *request;
	const struct node *directory;
	const char *name;
	struct node file; /* what the guest has there; empty if nothing */
	struct gofer_attributes attributes;
	bool is_held;	   /* the change goes to the directory's store */
	int store;	   /* that store, once it is open */
	bool is_tentative; /* this request began to hold the name, and has not yet succeeded */
};

#define ENTRY(request, directory, name)                                                            \
	{                                                                                          \
		request, directory, name, .store = -1                                              \
	}

static void entry_cleanup(struct entry *entry)
{
	if (entry->is_tentative)
		held_cancel(entry->request->server, entry->directory, entry->name);
	node_cleanup(&entry->file);
	fd_cleanup(&entry->store);
}

static bool entry_exists(const struct entry *entry)
{
	return entry->file.export;
}

static bool entry_ends_in_layer(const struct entry *entry)
{
	return entry->is_held || entry->directory->is_held;
}

/* It takes the place of what was found before. */
static int entry_find(struct entry *entry)
{
	node_cleanup(&entry->file);
	return node_step(entry->request->server, entry->directory, entry->name, &entry->file,
			 &entry->attributes);
}

/* The same for a name that may be free. It must not be one of the host's that is not shown. */
static int entry_find_target(struct entry *entry)
{
	const struct server *server = entry->request->server;
	const struct node *directory = entry->directory;
	struct statx status;

	if (hidden_name(&server->hidden, &directory->id, entry->name))
		return -EACCES;

	AUTO(fd) int store = held_open_name(server, directory, entry->name);
	if (statx(store >= 0 ? store : directory->fd, entry->name,
		  AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, 0, &status) < 0)
		return errno == ENOENT ? 0 : -errno;
	return entry_find(entry) < 0 ? -EACCES : 0;
}

/* Decides where the change goes, for a new file of this type or, with 0, for none. */
static int entry_route(struct entry *entry, mode_t type)
{
	entry->is_held = TRY(held_route(entry->request->server, entry->directory, entry->name,
					type)) == WRITE_HELD;
	return 0;
}

/* Whether what is there can go, without laying open a hidden path or losing credentials. */
static int entry_check_old_file(const struct entry *entry)
{
	const struct server *server = entry->request->server;

	if (!entry_exists(entry))
		return 0;
	if (hidden_below(&server->hidden, &entry->file.id))
		return -EBUSY;
	if (entry->file.type == S_IFDIR && held_adds_entries(server, &entry->file))
		return -ENOTEMPTY;
	return mask_permits_change(&server->masks, &entry->attributes) ? 0 : -GOFER_EMASKED;
}

/* The same for a file that gets new contents. Git's settings are merged, so they lose nothing. */
static int entry_check_replaced(struct entry *entry)
{
	int result = entry_check_old_file(entry);

	if (result != -GOFER_EMASKED || strcmp(entry->name, HELD_GIT_CONFIG) != 0 ||
	    !entry->directory->export->guard || !entry->request->server->config->held_layer)
		return result;
	entry->is_held = true;
	return 0;
}

/* Returns the directory in which to make the change, which `entry` owns. */
static int entry_open(struct entry *entry)
{
	const struct server *server = entry->request->server;

	if (!entry->is_held)
		return entry->directory->fd;
	entry->request->reply.was_held = true;
	entry->store = held_open_name(server, entry->directory, entry->name);
	if (entry->store < 0) {
		entry->store = TRY(held_begin(server, entry->directory, entry->name));
		entry->is_tentative = true;
	}
	return entry->store;
}

/* The guest knows what it writes, and must be able to read it back. */
static void entry_commit(struct entry *entry, const struct file_id *file)
{
	entry->is_tentative = false;
	if (file && credential_kind_of(entry->name) != CREDENTIAL_NONE)
		masks_note_guests_own(&entry->request->server->masks, file);
}

/* Tells the sentry which file the name has now. */
static int entry_give_attributes(const struct entry *entry)
{
	struct gofer_attributes attributes;

	TRY(node_peek(entry->request->server, entry->directory, entry->name, &attributes));
	request_give_attributes(entry->request, &attributes);
	return 0;
}

/* Making. */

/* The new descriptor is both given and kept: a name could lead elsewhere by the next call. */
static int create_regular(struct entry *entry, mode_t permissions, struct node *made)
{
	struct request *request = entry->request;
	bool exclusive = entry->name || (request->fields.flags & GOFER_NO_REPLACE);
	int flags = (entry->name ? O_CREAT : O_TMPFILE) | (exclusive ? O_EXCL : 0);
	int fd = TRY((int)host_result(openat(TRY(entry_open(entry)), entry->name ?: ".",
					     O_RDWR | O_CLOEXEC | flags, permissions)));
	struct node file = {request->subject->export, fd, S_IFREG,
			    .is_held = entry_ends_in_layer(entry)};

	request->descriptors.numbers[request->descriptors.count++] = fd;
	file.fd = TRY(
		(int)host_result(openat(AT_FDCWD, node_path(&file).text, O_PATH | O_CLOEXEC, 0)));
	*made = file;
	return 0;
}

static int create_other(struct entry *entry, mode_t type, mode_t permissions)
{
	if (!entry->name)
		return -EINVAL;
	if (type == S_IFDIR && entry->is_held &&
	    held_revive_directory(entry->request->server, entry->directory, entry->name)) {
		entry->request->reply.was_held = true;
		return 0;
	}

	int directory = TRY(entry_open(entry));
	switch (type) {
	case S_IFDIR:
		return (int)host_result(mkdirat(directory, entry->name, permissions));
	case S_IFLNK:
		return (int)host_result(symlinkat(entry->request->data, directory, entry->name));
	case S_IFIFO:
	case S_IFSOCK:
		return (int)host_result(mknodat(directory, entry->name, type | permissions, 0));
	default:
		return -EPERM;
	}
}

static int prepare_new_name(struct entry *entry, mode_t type)
{
	if (hidden_name(&entry->request->server->hidden, &entry->directory->id, entry->name))
		return -EACCES;
	TRY(entry_route(entry, type));
	if (entry->is_held)
		TRY(entry_find_target(entry));
	return entry_exists(entry) ? -EEXIST : 0;
}

int handle_create(struct request *request)
{
	const struct server *server = request->server;
	const struct gofer_request *fields = &request->fields;
	mode_t type = fields->mode & S_IFMT;
	mode_t permissions = fields->mode & (ACCESSPERMS | S_ISVTX);
	AUTO(entry) struct entry entry = ENTRY(request, request->subject, request->names[0]);
	struct node *made = type == S_IFREG ? &request->file : &entry.file;
	struct gofer_attributes attributes;

	if (entry.name)
		TRY(prepare_new_name(&entry, type));
	if (type == S_IFREG) {
		TRY(create_regular(&entry, permissions, made));
	} else {
		TRY(create_other(&entry, type, permissions));
		TRY(entry_find(&entry));
	}
	/* A filesystem that has no owners, or squashes them, refuses. The file is made even so. */
	if (server->config->maps_all_ids && (made->is_held || !entry.is_held))
		change_owner(server, made, fields->uid, fields->gid);
	if ((fields->mode & SET_ID_BITS) && made->export->keeps_set_id)
		change_mode(made, fields->mode & ALLPERMS);

	int watch = node_watch(server, made);
	TRY(node_attributes(server, made, &attributes));
	if (entry.name)
		entry_commit(&entry, &(struct file_id){attributes.device, attributes.number,
						       attributes.birth});
	attributes.watch = watch;
	request_give_attributes(request, &attributes);
	return 0;
}

int handle_link(struct request *request)
{
	const struct node *file = request->other;
	AUTO(entry) struct entry entry = ENTRY(request, request->subject, request->names[0]);
	struct gofer_attributes attributes;

	TRY(entry_find_target(&entry));
	TRY(prepare_new_name(&entry, file->type));
	/* It could be written under its other name. Programs that get this error copy the file. */
	if (check_changeable(request->server, file) < 0 ||
	    file->is_held != entry_ends_in_layer(&entry))
		return -EXDEV;
	TRY(node_attributes(request->server, file, &attributes));
	/* The link would keep a set-id program alive after the host has replaced it. */
	if ((attributes.mode & SET_ID_BITS) && !file->export->keeps_set_id)
		return -EPERM;
	TRY((int)host_result(linkat(AT_FDCWD, node_path(file).text, TRY(entry_open(&entry)),
				    entry.name, AT_SYMLINK_FOLLOW)));
	entry_commit(&entry,
		     &(struct file_id){attributes.device, attributes.number, attributes.birth});
	TRY(node_attributes(request->server, file, &attributes));
	request_give_attributes(request, &attributes);
	return 0;
}

/* Removing. */

static int remove_entry(struct entry *entry, int flags)
{
	const struct server *server = entry->request->server;
	bool is_directory = entry->file.type == S_IFDIR;

	if (!entry->is_held || entry->file.is_held) {
		int result = (int)host_result(unlinkat(TRY(entry_open(entry)), entry->name, flags));
		AUTO(fd)
		int store = result == -ENOTEMPTY ? held_open_store(server, &entry->file) : -1;

		/* Only what is held may be keeping it, and then its removal waits along. */
		if (store < 0 || !entry->directory->export->guard)
			return result;
		entry->is_held = true;
	}
	if (is_directory != !!(flags & AT_REMOVEDIR))
		return is_directory ? -EISDIR : -ENOTDIR;
	if (is_directory && !held_covers_entries(server, &entry->file))
		return -ENOTEMPTY;
	TRY(entry_open(entry));
	entry_commit(entry, NULL);
	return 0;
}

int handle_remove(struct request *request)
{
	AUTO(entry) struct entry entry = ENTRY(request, request->subject, request->names[0]);

	TRY(entry_find(&entry));
	TRY(entry_check_old_file(&entry));
	TRY(entry_route(&entry, entry.file.type == S_IFDIR ? S_IFDIR : 0));
	return remove_entry(&entry, request->fields.flags & GOFER_DIRECTORY ? AT_REMOVEDIR : 0);
}

/* Renaming. */

/* Puts a copy of `file` at the entry's name, and gives the sentry the copy to go on with. */
static int replace_with_copy(struct entry *entry, const struct node *file)
{
	struct request *request = entry->request;
	AUTO(fd) int opened = -1;

	TRY(held_copy(request->server, file, TRY(entry_open(entry)), entry->name, &opened));
	entry->is_tentative = false;
	TRY(entry_find(entry));
	entry_commit(entry, &entry->file.id);
	if (opened >= 0)
		request->descriptors.numbers[request->descriptors.count++] = fd_take(&opened);
	return entry_give_attributes(entry);
}

static int rename_on_host(struct entry *from, struct entry *to, unsigned flags)
{
	struct server *server = from->request->server;
	struct mask mask =
		mask_step(&server->masks, to->directory, to->name, from->file.type, &from->file.id);

	TRY(move_check(server, from->directory, &from->file, to->directory, to->name));
	if (flags & RENAME_EXCHANGE)
		TRY(move_check(server, to->directory, &to->file, from->directory, from->name));
	TRY(mask_restore_git_file(&server->masks, mask, &from->file));

	bool is_rewritten = mask.git_file;
	if (strcmp(to->name, GIT_INDEX_NAME) == 0)
		is_rewritten |= TRY(
			staging_leave_out_masked(server, to->directory, &to->file, &from->file));
	TRY((int)host_result(syscall(SYS_renameat2, from->directory->fd, from->name,
				     to->directory->fd, to->name, flags)));
	entry_commit(to, &from->file.id);
	if (is_rewritten)
		entry_give_attributes(to);
	return 0;
}

static int rename_in_layer(struct entry *from, struct entry *to, unsigned flags)
{
	struct statx status;

	/* Its entries would have to be merged with those that the host's directory keeps. */
	if (from->file.type == S_IFDIR && to->is_held &&
	    statx(to->directory->fd, to->name, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status) == 0 &&
	    S_ISDIR(status.stx_mode))
		return -EXDEV;
	if ((flags & RENAME_EXCHANGE) && !to->file.is_held)
		return -EXDEV;
	TRY((int)host_result(syscall(SYS_renameat2, TRY(entry_open(from)), from->name,
				     TRY(entry_open(to)), to->name, flags)));
	entry_commit(to, NULL);
	return 0;
}

/* For anything else, -EXDEV makes mv(1) move piece by piece, and each piece is judged. */
static int rename_by_copying(struct entry *from, struct entry *to, unsigned flags)
{
	if (from->file.type == S_IFDIR && from->file.place.is_git_link)
		return -GOFER_EPROTECTED;
	if (from->file.type == S_IFDIR || from->attributes.links > 1 || (flags & RENAME_EXCHANGE))
		return -EXDEV;
	TRY(replace_with_copy(to, &from->file));
	return remove_entry(from, 0);
}

static int as_target_error(int result)
{
	if (result == -GOFER_EPROTECTED)
		return -GOFER_EPROTECTED_TARGET;
	return result == -GOFER_EMASKED ? -GOFER_EMASKED_TARGET : result;
}

static int prepare_rename(struct entry *from, struct entry *to, unsigned flags)
{
	bool exchange = flags & RENAME_EXCHANGE;

	TRY(entry_find(from));
	TRY(entry_find_target(to));
	if (entry_exists(to) ? flags & RENAME_NOREPLACE : exchange)
		return exchange ? -ENOENT : -EEXIST;
	if (entry_exists(to) && !exchange &&
	    (to->file.type == S_IFDIR) != (from->file.type == S_IFDIR))
		return to->file.type == S_IFDIR ? -EISDIR : -ENOTDIR;

	/* What is held in a directory follows it. */
	int result = entry_check_old_file(from);
	TRY(result == -ENOTEMPTY ? 0 : result);
	TRY(entry_route(from, exchange && to->file.type == S_IFLNK ? S_IFLNK : 0));
	TRY(as_target_error(entry_route(to, from->file.type == S_IFLNK ? S_IFLNK : 0)));
	result = entry_check_replaced(to);
	return as_target_error(exchange && result == -ENOTEMPTY ? 0 : result);
}

int handle_rename(struct request *request)
{
	unsigned flags = (request->fields.flags & GOFER_NO_REPLACE ? RENAME_NOREPLACE : 0) |
			 (request->fields.flags & GOFER_EXCHANGE ? RENAME_EXCHANGE : 0);
	AUTO(entry) struct entry from = ENTRY(request, request->subject, request->names[0]);
	AUTO(entry) struct entry to = ENTRY(request, request->other, request->names[1]);

	if (to.directory->type != S_IFDIR)
		return -ENOTDIR;
	TRY(prepare_rename(&from, &to, flags));
	if (entry_exists(&to) && file_id_equal(&from.file.id, &to.file.id))
		return 0;
	if (!entry_ends_in_layer(&from) && !entry_ends_in_layer(&to))
		return rename_on_host(&from, &to, flags);
	if (from.file.is_held && entry_ends_in_layer(&to))
		return rename_in_layer(&from, &to, flags);
	return rename_by_copying(&from, &to, flags);
}

int handle_hold(struct request *request)
{
	AUTO(entry) struct entry entry = ENTRY(request, request->subject, request->names[0]);

	TRY(entry_find(&entry));
	TRY(entry_route(&entry, 0));
	TRY(entry_check_replaced(&entry));
	/* Its other names would go on showing the old contents. */
	if (!entry.is_held || entry.file.is_held || entry.attributes.links > 1)
		return -EXDEV;
	return replace_with_copy(&entry, &entry.file);
}
