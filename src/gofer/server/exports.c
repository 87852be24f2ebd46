/*
 * The gofer's whole view of the host: a read-only tmpfs that holds a bind mount for each export,
 * named by its index, "fd", the gofer's own /proc/self/fd, and "held", the layer of held writes.
 */
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>

#include "base/heap.h"
#include "base/host_fd.h"
#include "gofer/server/held.h"

#define DESCRIPTORS_DIRECTORY "fd"
#define HELD_DIRECTORY "held"

/* Something to place in the new root. All are gathered first, while host paths still resolve. */
struct piece {
	char place[NAME_MAX + 16];
	mode_t mode;
	int tree;     /* a detached mount, or -1 */
	char *target; /* of a symlink */
};

struct plan {
	struct piece *pieces;
	size_t count;
};

static void plan_cleanup(struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++) {
		fd_cleanup(&plan->pieces[i].tree);
		heap_free(plan->pieces[i].target);
	}
	heap_free(plan->pieces);
}

static struct piece *add_piece(struct plan *plan, const char *place, mode_t mode)
{
	struct piece *piece = &plan->pieces[plan->count++];

	snprintf(piece->place, sizeof(piece->place), "%s", place);
	piece->mode = mode;
	piece->tree = -1;
	return piece;
}

static int plan_mount(struct plan *plan, const char *place, int source, bool writable)
{
	struct mount_attr attributes = {
		.attr_set =
			MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (writable ? 0 : MOUNT_ATTR_RDONLY),
	};
	int whole = AT_EMPTY_PATH | AT_RECURSIVE;
	struct stat status;

	TRY((int)host_result(fstat(source, &status)));

	struct piece *piece = add_piece(plan, place, status.st_mode);
	piece->tree = TRY((int)host_result(
		syscall(SYS_open_tree, source, "", whole | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC)));
	return (int)host_result(syscall(SYS_mount_setattr, piece->tree, "", whole, &attributes,
					sizeof(attributes)));
}

static int plan_name(struct plan *plan, size_t index, int directory, const char *name)
{
	char place[sizeof(plan->pieces->place)];
	char target[PATH_MAX];

	if (strchr(name, '/') || strcmp(name, "..") == 0 || strlen(name) > NAME_MAX)
		return -EINVAL;
	snprintf(place, sizeof(place), "%zu/%s", index, name);

	AUTO(fd) int source = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (source < 0)
		return errno == ENOENT ? 0 : -errno;

	ssize_t length = readlinkat(source, "", target, sizeof(target));
	if (length < 0)
		return plan_mount(plan, place, source, false);

	struct piece *piece = add_piece(plan, place, S_IFLNK);
	piece->target = heap_strndup(target, length);
	return piece->target ? 0 : -ENOMEM;
}

static int plan_export(struct plan *plan, const struct server *server, size_t index)
{
	const struct gofer_export *export = &server->config->exports[index];
	struct statx status;
	char place[24];

	if (export->writable && (export->public_only || export->only_names))
		return -EINVAL;
	snprintf(place, sizeof(place), "%zu", index);

	/* The guard was made for this very path, and another sandbox may have changed it since. */
	struct open_how how = {O_PATH | O_CLOEXEC,
			       .resolve = export->guard ? RESOLVE_NO_SYMLINKS : 0};
	AUTO(fd)
	int source = (int)syscall(SYS_openat2, AT_FDCWD, export->host_path, &how, sizeof(how));
	if (source < 0)
		return -errno;
	if (!export->only_names)
		return plan_mount(plan, place, source, export->writable);

	TRY((int)host_result(statx(source, "", AT_EMPTY_PATH, STATX_WANTED, &status)));

	struct file_id id = file_id_of(&status);
	add_piece(plan, place, status.stx_mode);
	for (const char *const *name = export->only_names; *name; name++) {
		if (!hidden_name(&server->hidden, &id, *name))
			TRY(plan_name(plan, index, source, *name));
	}
	return 0;
}

static size_t count_pieces(const struct gofer_config *config)
{
	size_t count = config->export_count + 2;

	for (size_t i = 0; i < config->export_count; i++) {
		for (const char *const *name = config->exports[i].only_names; name && *name; name++)
			count++;
	}
	return count;
}

static int refuse_hidden(const struct gofer_config *config, const char *path, struct error *error)
{
	for (size_t i = 0; i < config->hidden_count; i++) {
		const char *hidden = config->hidden[i];
		size_t length = strcmp(hidden, "/") == 0 ? 0 : strlen(hidden);

		if (strncmp(path, hidden, length) == 0 && (!path[length] || path[length] == '/'))
			return error_set(error, -EACCES, "cannot share %s, since %s is hidden",
					 path, hidden);
	}
	return 0;
}

/* It lies in the state directory, which is about to be covered. */
static int plan_held_layer(struct plan *plan, const struct server *server, struct error *error)
{
	const char *path = server->config->held_layer;
	AUTO(fd) int layer = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (layer < 0 || plan_mount(plan, HELD_DIRECTORY, layer, server->has_writable_export) < 0)
		return error_from_errno(error, "cannot use %s for held writes", path);
	return 0;
}

static int make_plan(struct plan *plan, struct server *server, struct error *error)
{
	const struct gofer_config *config = server->config;

	plan->pieces = heap_alloc_array(count_pieces(config), sizeof(*plan->pieces));
	if (!plan->pieces)
		return error_set(error, -ENOMEM, "no memory for the gofer's mounts");
	if (config->held_layer)
		TRY(plan_held_layer(plan, server, error));
	TRY(hidden_files_cover(&server->hidden, config, error));

	for (size_t i = 0; i < config->export_count; i++) {
		const char *path = config->exports[i].host_path;

		TRY(refuse_hidden(config, path, error));
		int result = plan_export(plan, server, i);
		if (result < 0)
			return error_set(error, result, "cannot share %s: %s", path,
					 errno_text(result));
	}

	AUTO(fd) int descriptors = open("/proc/self/fd", O_PATH | O_CLOEXEC);
	if (descriptors < 0 || plan_mount(plan, DESCRIPTORS_DIRECTORY, descriptors, false) < 0)
		return error_from_errno(error, "the gofer needs /proc mounted, for /proc/self/fd");
	return 0;
}

/* Returns -1 and sets errno. */
static long place_piece(int root, const struct piece *piece)
{
	if (piece->target)
		return symlinkat(piece->target, root, piece->place);

	int made = S_ISDIR(piece->mode) ? mkdirat(root, piece->place, piece->mode & ACCESSPERMS)
					: mknodat(root, piece->place, S_IFREG, 0);
	if (made < 0 || piece->tree < 0)
		return made;
	return syscall(SYS_move_mount, piece->tree, "", root, piece->place,
		       MOVE_MOUNT_F_EMPTY_PATH);
}

static int open_roots(struct server *server, int root, struct error *error)
{
	for (size_t i = 0; i < server->config->export_count; i++) {
		const struct gofer_export *export = &server->config->exports[i];
		char place[24];

		snprintf(place, sizeof(place), "%zu", i);
		int fd = openat(root, place, O_PATH | O_CLOEXEC);
		if (fd < 0)
			return error_from_errno(error, "cannot share %s", export->host_path);
		TRY(node_for_root(server, export, fd, &server->handles[i], error));
	}
	return 0;
}

int server_enter_exports(struct server *server, struct error *error)
{
	AUTO(plan) struct plan plan = {0};

	TRY(masks_prepare(&server->masks, &server->config->masks, server->has_writable_export,
			  error));
	TRY(make_plan(&plan, server, error));

	/* Under a container's mappings, our own ids have no number, and can own no new file. */
	setfsgid(0);
	setfsuid(0);

	AUTO(fd) int root = confine_prepare_root(error);
	TRY(root);
	for (size_t i = 0; i < plan.count; i++) {
		if (place_piece(root, &plan.pieces[i]) < 0)
			return error_from_errno(error, "cannot mount %s in the gofer's root",
						plan.pieces[i].place);
	}
	TRY(open_roots(server, root, error));
	if (server->config->held_layer)
		TRY(held_adopt_layer(server, openat(root, HELD_DIRECTORY, O_PATH | O_CLOEXEC),
				     error));
	TRY(confine_enter_root(root, error));
	if (chdir("/" DESCRIPTORS_DIRECTORY) < 0)
		return error_from_errno(error, "the gofer cannot enter its /proc/self/fd");
	return 0;
}
